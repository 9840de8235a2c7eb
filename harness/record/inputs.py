"""What the user gave, made to work in a fresh copy: the sample, the arguments and stdin.

A suite gets committed, so what git keeps private is left out.
"""

import os
import queue
import re
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, CalledProcessError, check_output
from typing import NamedTuple

from harness.errors import NoVerdict, SuiteError
from harness.paths import leads_outside, name_below, paths_in, with_paths
from harness.redaction import redacted, without_credentials
from harness.text import decoded, format_size, some
from harness.tree import FOLDER, MAX_TREE_BYTES, Entry, Tree, read_tree

MAX_STDIN_BYTES = 1_000_000
_STDIN_PATIENCE = 2  # seconds for the first byte: a CI job's stdin may be a pipe that nobody writes to
MAX_GIT_BYTES = 5_000_000
_NO_FIXTURE = (".git", ".hg", ".svn", ".nox")
_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
_HISTORY = r"HEAD|index|sharedindex\.\w+|packed-refs|shallow|(?:refs|reftable)(?:/(?!stash$).*)?"
_HARMLESS_SETTING = (
    r"(core|extensions|user|init|(?:remote|branch)\.[\w./-]+)\."
    r"(repositoryformatversion|filemode|bare|ignorecase|symlinks|autocrlf|eol|precomposeunicode"
    r"|objectformat|refstorage|name|email|defaultbranch|url|fetch|remote|merge)\n([^\n\"\\]*)"
)


class Inputs(NamedTuple):
    """Nothing in them names a file of the user's."""

    args: list[str]
    stdin: str
    files: Tree
    notes: list[str]


def take_inputs(
    repo: Path | None,
    args: Sequence[str],
    stdin: str,
    binary: Path,
    leave_out: Collection[Path] = (),
    usual_args: Sequence[str] = (),
) -> Inputs:
    """Each path comes to name the same in the copy. Raises SuiteError for one that cannot.

    `usual_args` are the suite's, which the case runs with if it has none.
    """
    for text in (*args, stdin):
        if redacted(text) != text:
            raise SuiteError(
                f"the case would store a value that pass_env keeps secret: {redacted(text)[:100]}",
                "Let the tool read it from its variable.",
            )
    files: dict[str, Entry] = {}
    notes = []
    if repo:
        sample, ignored = _read_sample(repo, args or usual_args, leave_out)
        program = binary.read_bytes()
        files = {name: entry for name, entry in sample.items() if entry.data != program}
        if ignored:
            notes.append(f"Left out, since git ignores them: {some(ignored)}. An argument may name one.")
        if (repo / ".git").exists():
            files |= _read_repository(repo.absolute() / ".git", notes)
    copier = _Copier(repo, files, has_stdin=bool(stdin))
    args = [with_paths(word, copier.in_copy) for word in args]
    # A list of files may be piped in, as from find.
    lines = [copier.in_copy(line) if copier.is_own_file(line) else line for line in stdin.split("\n")]
    if repo and copier.copied:
        notes.append(f"Copied into the case from outside the sample: {some(copier.copied)}.")
    return Inputs(args, "\n".join(lines), files, notes)


class _Copier:
    """Adds to `files` what an argument names and the sample lacks."""

    def __init__(self, repo: Path | None, files: dict[str, Entry], *, has_stdin: bool) -> None:
        self.copied: list[str] = []
        self._repo, self._files, self._has_stdin = repo, files, has_stdin
        self._root = (repo or Path()).resolve()

    def is_own_file(self, line: str) -> bool:
        """Piped text may also be about paths, such as /etc/passwd or /tmp."""
        is_of_system = line.startswith(("/etc/", "/usr/")) or len(Path(line).parts) < 3
        return leads_outside(line) and os.path.lexists(line) and not is_of_system

    def in_copy(self, value: str) -> str:
        if value.startswith("{repo}/") and leads_outside(value.removeprefix("{repo}/")):
            raise _not_in_copy(value)
        is_query = self._has_stdin and value in (".", "..")  # beside piped text, as for jq
        if not value or value.startswith(("-", "{")) or "://" in value or "\0" in value or is_query:
            return value
        typed, is_outside = Path(value), leads_outside(value)
        if not self._repo and value.startswith(".") and os.path.isdir(value):  # noqa: PTH112 - any word
            raise _not_in_copy(value)
        name = name_below(self._root, typed)
        if typed == Path() or (typed.as_posix() in self._files and name != "."):  # it starts in the copy
            return value
        is_file = os.path.isfile(value)  # noqa: PTH113
        if name and self._repo:
            is_word = not is_outside and not os.path.lexists(value) and Path.cwd().is_relative_to(self._root)
            return value if is_word else Path("{repo}", name).as_posix()
        if name and is_file:
            self._files[name] = _read_file(typed)
            return f"{{repo}}/{name}" if is_outside else value
        if is_file and (is_outside or (not typed.anchor and (typed.suffix or len(typed.parts) > 1))):
            return f"{{repo}}/{self._copy(typed)}"
        if is_outside:
            raise _not_in_copy(value)
        return value

    def _copy(self, path: Path) -> str:
        """It keeps its name, by which a tool may know its kind."""
        entry, name, number = _read_file(path), path.name, 1
        while self._files.get(name, entry) != entry:
            number += 1
            name = f"outside-{number}/{path.name}"
        self._files[name] = entry
        self.copied.append(str(path))
        return name


def _read_file(path: Path) -> Entry:
    if path.stat().st_size > MAX_TREE_BYTES:
        raise SuiteError(f"{path} holds more than {format_size(MAX_TREE_BYTES)}", "Use a smaller file.")
    return Entry(path.read_bytes(), "file", os.name != "nt" and bool(path.stat().st_mode & 0o100))


def _not_in_copy(path: str) -> SuiteError:
    return SuiteError(
        f"the arguments name {path}, which lies outside the sample and is no file that can be copied",
        "The tool runs only on a copy. Give a folder with --repo, and name an output such as out.txt.\n"
        "If it is no path, record the case with another word, put this one in args, and run accept.",
    )


def _read_sample(folder: Path, args: Sequence[str], leave_out: Collection[Path]) -> tuple[Tree, list[str]]:
    """Without its `.git`, and the names of what git ignores. What `args` name is kept all the same."""
    root = folder.resolve()
    named = _named_in(root, args)
    ignored = _ignored_in(root) - named
    inside = [path.resolve() for path in leave_out if root in path.resolve().parents]
    own = {path.relative_to(root).as_posix() for path in inside}
    files = read_tree(folder, _NO_FIXTURE, skip=ignored | own)
    for name in named:  # it may lie in an ignored folder
        path = root / name
        if name not in files and not ignored.isdisjoint(parent.as_posix() for parent in Path(name).parents):
            if path.is_dir():
                files |= {f"{name}/{inner}": entry for inner, entry in _read_sample(path, (), ())[0].items()}
            elif path.is_file():
                files[name] = _read_file(path)
    return {name: entry for name, entry in files.items() if entry.kind != "special"}, sorted(ignored - own)


def _named_in(root: Path, args: Sequence[str]) -> set[str]:
    """A path counts from the sample, or else from the current folder."""
    named = set()
    for value in filter(None, paths_in(args)):
        for path in (root / value.removeprefix("{repo}/"), Path(value)):
            if os.path.lexists(path) and (name := name_below(root, path)):
                named.add(name)
                break
    return named


def hidden_from_git(folders: Iterable[Path]) -> Iterator[str]:
    """A warning for each case of which `git add` would leave files out. It would then fail in a clone."""
    for folder in folders:
        if names := _names(_git(folder, *_LIST_IGNORED)):
            advice = "A clone needs them: if they hold no secret, add an exception to .gitignore."
            yield f"WARNING: git ignores {some(names)} in {folder}. {advice}"


def _ignored_in(root: Path) -> set[str]:
    """git does not look into a nested repository, so each is asked for itself."""
    ignored: set[str] = set()
    for top, folders, files in os.walk(root):
        prefix = "" if Path(top) == root else f"{Path(top).relative_to(root).as_posix()}/"
        if not prefix or ".git" in folders + files:
            ignored.update(prefix + name.rstrip("/") for name in _ask_for_ignored(Path(top)))
        folders[:] = [name for name in folders if name not in _NO_FIXTURE and prefix + name not in ignored]
    return ignored


def _ask_for_ignored(folder: Path) -> list[str]:
    is_ignored = _git(folder, "check-ignore", "-q", f"../{folder.name}") is not None
    listed = None if is_ignored else _git(folder, *_LIST_IGNORED, "--directory")
    if listed is None:  # it is in no repository, or is ignored as a whole: the rules count for what is in it
        words = ["--work-tree=.", *_LIST_IGNORED, "--directory"]
        for parent in reversed(folder.parents) if is_ignored else ():
            if (file := parent / ".gitignore").is_file() and b"*" not in file.read_bytes().split():
                words.append(f"--exclude-from={file}")
        with tempfile.TemporaryDirectory() as empty:
            _git(folder, "init", "--bare", empty)
            listed = _git(folder, f"--git-dir={empty}", *words)
    if listed is None and any(folder.rglob(".gitignore")):
        raise NoVerdict(f"it takes git to tell which files of {folder} are ignored", "Install git.")
    return _names(listed)


def _names(listed: bytes | None) -> list[str]:
    return os.fsdecode(listed or b"").split("\0")[:-1]


def _git(folder: Path, *words: str, stdin: bytes = b"") -> bytes | None:
    """None if it fails, or there is no git. In a hook, GIT_DIR and its kind would name another repository."""
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {name: value for name, value in os.environ.items() if name not in local}
    with suppress(OSError, CalledProcessError):
        return check_output(["git", *words], cwd=folder, env=env, input=stdin, stderr=DEVNULL)
    return None


def _read_repository(git: Path, notes: list[str]) -> Tree:
    """An empty one stands in for one that cannot be kept, as many tools seek the root."""
    tree = {"HEAD": Entry(b"ref: refs/heads/main\n"), "objects": FOLDER, "refs": FOLDER}
    if git.is_file() or sum(path.lstat().st_size for path in git.rglob("*")) > MAX_GIT_BYTES:
        notes.append("The sample's .git is large, or points elsewhere, so the copy has an empty repository.")
    else:
        tree |= {name: entry for name, entry in read_tree(git).items() if re.fullmatch(_HISTORY, name)}
        tree |= _reachable_objects(git)
        if packed := tree.get("packed-refs"):
            tree["packed-refs"] = Entry(re.sub(rb"(?m)^\w+ refs/stash\n", b"", packed.data))
        if config := _harmless_config(git):
            tree["config"] = Entry(config.encode())
    return {".git": FOLDER} | {f".git/{name}": entry for name, entry in tree.items()}


def _reachable_objects(git: Path) -> Tree:
    """A stash, or a file that was added and taken back, was never meant to be pushed."""
    here = f"--git-dir={git}"
    wanted = _git(git, here, "rev-list", "--objects", "--exclude=refs/stash", "--all", "--indexed-objects")
    with tempfile.TemporaryDirectory() as holder:
        # Given a file's name, git would write the pack in the user's repository and then move it.
        if pack := wanted and _git(git, here, "pack-objects", "-q", "--stdout", stdin=wanted):
            file = Path(holder, "pack-history.pack")
            file.write_bytes(pack)
            _git(git, here, "index-pack", str(file))
        return {f"objects/pack/{name}": entry for name, entry in read_tree(holder).items()}


def _harmless_config(git: Path) -> str:
    lines = []
    for setting in decoded(_git(git, "config", "--file=config", "--list", "-z") or b"").split("\0"):
        if found := re.fullmatch(_HARMLESS_SETTING, setting):
            section, _, name = found[1].partition(".")
            lines.append(f'[{section} "{name}"]' if name else f"[{section}]")
            lines.append(f'\t{found[2]} = "{without_credentials(found[3])}"')
    return "".join(f"{line}\n" for line in lines)


def read_stdin() -> str:
    """What is piped in. Empty for a terminal, and for a pipe that stays silent."""
    if os.isatty(0):
        return ""
    chunks: queue.Queue[bytes] = queue.Queue(maxsize=1)
    threading.Thread(target=_pump_stdin, args=(chunks,), daemon=True).start()
    data = bytearray()
    with suppress(queue.Empty):
        while chunk := chunks.get(timeout=None if data else _STDIN_PATIENCE):
            data += chunk
            if len(data) > MAX_STDIN_BYTES:
                raise SuiteError(f"stdin holds more than {format_size(MAX_STDIN_BYTES)}", "Pipe in less.")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise SuiteError(
            f"stdin is not UTF-8 at byte {error.start}, and a case holds it as text",
            "Put the bytes in a file of the sample, and name that file in the arguments.",
        ) from None


def _pump_stdin(chunks: "queue.Queue[bytes]") -> None:
    with suppress(OSError):  # it is closed
        while chunk := os.read(0, 65_536):
            chunks.put(chunk)
    chunks.put(b"")
