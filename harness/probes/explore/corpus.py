"""Real files of the sample's kind, to take its place: as they are, and with seeded small changes."""

import os
import posixpath
import random
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.progress import Progress
from harness.release.discovery import open_target
from harness.release.source_name import parse_source
from harness.release.sources import npm, pypi
from harness.release.sources.cache import in_full
from harness.result import Check
from harness.text import count, format_size, some

MAX_FILE_BYTES = 100_000  # a larger file is left out: it takes long, and is mostly generated
MAX_FILES = 20_000  # of the sample's kind
MAX_BYTES = 200_000_000  # of those together
MAX_ENTRIES = 200_000  # files and folders of any kind
_SMALLER = "Name a smaller folder or package."
_WIDE = ["—", "é", "日本", "😀", "\u00a0", "“", "ß", "İ", "\u0301"]


class CorpusFile(NamedTuple):
    name: str
    data: bytes
    replaces: str  # a file of the sample
    is_rare: bool = False  # it was written to hold syntax that few real files have


def kind_of(path: str) -> str:
    """Its extension, or the name of a file such as Dockerfile."""
    name = posixpath.basename(path).lower()
    extension = name.rpartition(".")[2]
    return next((kind for kind, row in _defaults().items() if extension in row.get("also", ())), extension)


@cache
def _defaults() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def require_sources(sources: Sequence[str]) -> None:
    """Before anything is fetched."""
    if "none" in sources and len(set(sources)) > 1:
        raise SuiteError("the corpus is none, and another is named as well")
    for source in sources:
        if source != "none" and not parse_source(source).is_package and not Path(source or "\0").is_dir():
            hint = "Name a folder, pypi:NAME, npm:NAME or none."
            raise SuiteError(f"the corpus {source!r} is no folder", hint)


def named_corpus(
    sources: Sequence[str], kinds: Mapping[str, str], progress: Progress, checks: list[Check]
) -> list[CorpusFile]:
    """`kinds` has the file of each kind that may be replaced. Each source must have some of those kinds."""
    if not kinds:
        problem = "a corpus takes the place of a file of the sample, and there is none"
        raise SuiteError(problem, "Give --repo DIR.")
    files: list[CorpusFile] = []
    too_large = 0
    for source in dict.fromkeys(sources):
        found, large, others = _read(source, kinds, progress)
        if not found:
            problem = f"has no file like {some(list(kinds.values()))}" if others or large else "is empty"
            problem += f" of at most {format_size(MAX_FILE_BYTES)}" if large else ""
            hint = "Its files must have the extension of one that the tool reads in the sample."
            raise SuiteError(f"the corpus {source} {problem}", hint)
        files, too_large = files + found, too_large + large
    left_out = f"; {too_large:,} left out for being over {format_size(MAX_FILE_BYTES)}" if too_large else ""
    checks.append(Check("corpus", "pass", f"{count(len(files), 'file')} from {', '.join(sources)}{left_out}"))
    return files


def default_corpus(kinds: Mapping[str, str], progress: Progress, checks: list[Check]) -> list[CorpusFile]:
    files, sources = [], []
    for kind, path in kinds.items():
        row = _defaults().get(kind, {})
        for number, text in enumerate(row.get("rare", ()), 1):
            files.append(CorpusFile(f"rare-{number}.{kind}", text.encode(), path, is_rare=True))
        for source in row.get("packages", ()):
            try:
                files += named_corpus([source], {kind: path}, progress, [])
                sources.append(source)
            except (NoVerdict, SuiteError) as error:
                checks.append(Check("corpus", "warn", error.message, "--corpus names another, or none."))
    if any(file.is_rare for file in files):
        sources.append("rare syntax of our own")
    if files:
        checks.append(Check("corpus", "pass", f"{count(len(files), 'file')} from {', '.join(sources)}"))
    elif kinds:
        message = f"there is no default corpus for a file like {some(list(kinds.values()))}"
        checks.append(Check("corpus", "skipped", f"{message}: name one with --corpus"))
    return files


def in_order(files: Sequence[CorpusFile], seed: int) -> list[CorpusFile]:
    """Without twins, and the rare ones first."""
    unique = list({(file.replaces, file.data): file for file in reversed(files)}.values())
    random.Random(seed).shuffle(unique)
    return sorted(unique, key=lambda file: not file.is_rare)


def _read(source: str, kinds: Mapping[str, str], progress: Progress) -> tuple[list[CorpusFile], int, int]:
    """The files that fit, how many are too large, and how many are of another kind."""
    root = _fetch(source, progress) if parse_source(source).is_package else Path(source)
    paths, size, too_large, others = [], 0, 0, 0
    for entry in _walk(source, root):
        own = entry.stat().st_size
        if kind_of(entry.name) not in kinds or not own:
            others += bool(own)
        elif own > MAX_FILE_BYTES:
            too_large += 1
        else:
            paths.append(Path(entry.path))
            size += own
        if len(paths) > MAX_FILES or size > MAX_BYTES:
            limit = f"{MAX_FILES:,} files or {format_size(MAX_BYTES)}"
            raise SuiteError(f"the corpus {source} has more than {limit} of the sample's kind", _SMALLER)
    files = []
    for path in sorted(paths):
        name = path.relative_to(root).as_posix()
        if parse_source(source).kind == "npm":
            name = f"{npm.split_spec(parse_source(source).name)[0]}/{name.partition('/')[2]}"
        try:
            files.append(CorpusFile(name, path.read_bytes(), kinds[kind_of(name)]))
        except OSError as error:
            raise SuiteError(f"cannot read {path} of the corpus: {error.strerror}") from error
    return files, too_large, others


def _walk(source: str, root: Path) -> Iterator["os.DirEntry[str]"]:
    """A link may lead to a secret, so none is followed."""
    folders, entries = [str(root)], 0
    while folders:
        with os.scandir(folders.pop()) as found:
            for entry in found:
                entries += 1
                if entries > MAX_ENTRIES:
                    raise SuiteError(f"the corpus {source} has more than {MAX_ENTRIES:,} entries", _SMALLER)
                if entry.is_file(follow_symlinks=False):
                    yield entry
                elif entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                    folders.append(entry.path)


def _fetch(source: str, progress: Progress) -> Path:
    """The package is unpacked, and nothing in it is installed."""
    kind, spec = parse_source(source)
    name, version = npm.split_spec(spec.replace("==", "@"))
    try:
        release = open_target(f"{kind}:{name}", version or None, progress)
        try:
            package = release.package(name if kind == "npm" else "any")
        except BrokenRelease:
            if kind == "npm":
                raise
            package = release.package(pypi.best_of(release.offer().names))
        return in_full(package).root
    except (NoVerdict, BrokenRelease) as error:
        raise NoVerdict(f"the corpus {source} cannot be had: {error.message}", error.hint) from error


def changed(file: CorpusFile, chance: random.Random) -> CorpusFile:
    """Half of the time with wide characters, since a cut through one is the commonest panic on text."""
    tokens = re.findall(r"\w+|\s|[^\w\s]", file.data.decode(errors="surrogateescape"))
    change = chance.choice(["wide"] * 6 + ["drop", "drop", "repeat", "swap", "cut", "line ends"])
    if change == "wide":
        sign, share = chance.choice(_WIDE), chance.choice([0.02, 0.1, 0.3])
        between = [" "] if chance.random() < 2 / 3 else None  # which keeps more of the syntax
        for index, token in enumerate(tokens):
            if token in (between or [token]) and chance.random() < share:
                tokens[index] = chance.choice([f"{token}{sign}", f"{sign}{token}", f"{token}{sign}{token}"])
    elif change == "cut":
        del tokens[chance.randrange(len(tokens)) :]
    elif change == "line ends":
        tokens = [chance.choice(["\r\n", "\r", "\n"]) if token == "\n" else token for token in tokens]
    else:
        for _ in range(chance.randint(1, 3)):
            start = chance.randrange(len(tokens) + 1)
            end = start + chance.choice([1, 1, 2, 8])
            elsewhere = chance.choices(tokens) if tokens else []
            tokens[start:end] = {"drop": [], "repeat": tokens[start:end] * 2, "swap": elsewhere}[change]
    data = "".join(tokens).encode(errors="surrogateescape")
    return file._replace(name=f"{file.name} (change {chance.getrandbits(16):04x})", data=data)
