"""Loads `smoke.toml` and the case folders beside it as a `Suite`, and refuses what is wrong in them."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msgspec import Struct, structs

from harness.errors import NoVerdict, SuiteError
from harness.platforms import CPU_LEVELS
from harness.redaction import hide_variables
from harness.suite.case import Case, ExpectedFinding, check_releases, check_variables, load_case
from harness.suite.model import HOST, Environment, Platform, SuiteFile
from harness.suite.report import ReportReader, ReportSpec
from harness.suite.toml_file import BadKey, at_key, in_file, read_table, read_text, require_known
from harness.suite.variants import VARIANTS
from harness.text import parse_size
from harness.tree import Entry, read_tree
from harness.versions import in_releases

_PROMISE_SYSTEMS = {
    "min_glibc": ("linux",),
    "static": ("linux",),
    "min_macos": ("macos",),
    "min_cpu": ("linux", "macos", "windows"),
    "libraries": ("linux", "macos", "windows"),
}
_FIXTURES = ("repo", "after")
# Files that mark another suite, a virtual environment or a build tool's cache.
_NOT_OURS = {"smoke.toml", "pyvenv.cfg", "CACHEDIR.TAG"}
_NOT_HASHED = ("__pycache__", ".DS_Store", "Thumbs.db")


def _check_suite(table: SuiteFile) -> None:
    if table.reference:
        require_known("reference", [table.reference], table.platforms, "platform")
    require_known("run.variants", table.run.variants, VARIANTS, "variant")
    check_variables("run.env", table.run.env)
    _check_size("run.max_output", table.run.max_output)
    if table.audit is None:
        return
    natives = [name for name in table.platforms if name != "jvm"]
    if "jvm" not in table.platforms or not natives:
        raise BadKey("audit", "needs a platform named jvm, for the jar, and a native one")
    for index, waiver in enumerate(table.audit.waive):
        require_known(f"audit.waive[{index}].platforms", waiver.platforms, natives, "native platform")
        check_releases(f"audit.waive[{index}].releases", waiver.releases)


def _check_platform(platform: Platform) -> None:
    target = platform.target
    for promise, systems in _PROMISE_SYSTEMS.items():
        if getattr(platform, promise) not in (None, False) and target.os not in systems:
            raise BadKey(promise, f"applies only to {', '.join(systems)}")
    if platform.min_cpu:
        require_known("min_cpu", [platform.min_cpu], CPU_LEVELS.get(target.arch, ()), "processor level")
    check_releases("releases", platform.releases)
    _check_size("max_size", platform.max_size)


def _check_environment(environment: Environment, platforms: dict[str, Platform]) -> None:
    if environment.name in (HOST, "all"):
        raise ValueError("this name is reserved")
    if bool(environment.image) == bool(environment.cpu):
        raise ValueError("needs either image or cpu")
    if environment.cpu:
        require_known("cpu", [environment.cpu], list(chain(*CPU_LEVELS.values())), "processor level")
        for option in ("user", "read_only", "noexec_tmp", "memory"):
            if (value := getattr(environment, option)) is not None and value is not False:
                raise BadKey(option, "needs image")
    _check_size("memory", environment.memory)
    require_known("platforms", environment.platforms, platforms, "platform")
    for name in environment.platforms or ():
        if not environment.can_apply_to(platforms[name].target):
            raise BadKey("platforms", f"{name} cannot run in this environment")
    if not any(environment.applies_to(platform) for platform in platforms.values()):
        raise ValueError("applies to none of the suite's platforms")


def _check_size(key: str, size: str | int | None) -> None:
    if size is not None:
        with at_key(key):
            parse_size(size)


def digest(parts: Iterable[bytes]) -> str:
    """CRLF counts as LF, since git may convert either way."""
    total = hashlib.sha256()
    for part in parts:
        plain = part.replace(b"\r\n", b"\n")
        total.update(b"%d:" % len(plain))
        total.update(plain)
    return total.hexdigest()


def case_digest(case: Case) -> str:
    """Empty folders, modes and whether a file is a link are left out: not every checkout keeps them."""
    tree = read_tree(case.folder, _NOT_HASHED)
    for link in ("case.toml", *_FIXTURES):  # a run follows these, so the hash does too
        if link not in tree or tree[link].kind != "link":
            continue
        if (case.folder / link).is_dir():
            del tree[link]
            for path, entry in read_tree(case.folder / link, _NOT_HASHED).items():
                tree[f"{link}/{path}"] = entry
        elif (case.folder / link).is_file():
            tree[link] = Entry((case.folder / link).read_bytes())
    files = {}
    for path, entry in tree.items():
        if entry.kind != "folder":
            files[unicodedata.normalize("NFC", path).encode(errors="surrogateescape")] = entry.data
    parts = list(chain.from_iterable(sorted(files.items())))
    for step in case.steps:  # a snapshot may lie outside the folder
        # Stored results hold hashes in which stdout always counts.
        texts = {"stdout": ""} | {name: snapshot.text for name, snapshot in step.snapshots.items()}
        parts += [text.encode() for text in texts.values()]
    return digest(parts)


class Suite(Struct, frozen=True, kw_only=True):
    name: str
    path: Path  # of smoke.toml
    table: SuiteFile
    platforms: dict[str, Platform]
    environments: dict[str, Environment]  # the host first
    report: ReportSpec | None
    cases: tuple[Case, ...]
    sha256: str
    case_sha256: dict[str, str]
    schema_files: tuple[Path, ...] = ()

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def cases_folder(self) -> Path:
        return self.folder / self.table.cases

    @property
    def reports(self) -> list[ReportSpec]:
        """Its own, and each step's."""
        own = [self.report] if self.report else []
        return own + [spec for case in self.cases for spec in case.reports]

    def platforms_of(self, tag: str | None) -> list[Platform]:
        """The platforms that a release has."""
        return [platform for platform in self.platforms.values() if in_releases(platform.releases, tag)]

    def require_platforms_of(self, tag: str | None) -> list[Platform]:
        if platforms := self.platforms_of(tag):
            return platforms
        raise NoVerdict(f"by their releases filters, none of the platforms is in {tag}")

    def environments_of(self, platform: Platform) -> list[Environment]:
        return [environment for environment in self.environments.values() if environment.applies_to(platform)]

    def command_of(self, platform: Platform) -> tuple[str, ...]:
        if not platform.command and platform.name == "jvm" and self.table.run.command[0] == "{binary}":
            return ("java", "-jar", *self.table.run.command)
        return platform.command or self.table.run.command


def is_suite(target: str) -> bool:
    """Whether a suite is meant, and not a release's files. A folder of cases may have lost its smoke.toml."""
    path = Path(target)
    if path.suffix == ".toml" and ":" not in target[2:]:  # not pypi:ruamel.toml
        return True
    with suppress(OSError, ValueError):
        if path.is_file():  # a suite's file may have any name
            with path.open("rb") as file:
                return b"[platforms" in file.read(64 * 1024).partition(b"\0")[0]
        has_case = (path / "case.toml").exists() or any(path.glob("*/case.toml"))
        return has_case or os.path.lexists(path / "smoke.toml")
    return False


def load_suite(given: Path | str) -> Suite:
    """`given` is a smoke.toml or its folder. Raises SuiteError for anything wrong in the suite."""
    path = Path(given, "smoke.toml") if Path(given).is_dir() else Path(given)
    if not path.is_file():
        hint = "Write one with: native-smoke init BINARY --repo DIR"
        raise SuiteError(f"there is no suite at {path}", hint)
    table = read_table(path, SuiteFile)
    hide_variables(table.run.pass_env)
    reports = ReportReader()
    platforms = {name: Platform(name=name, **structs.asdict(row)) for name, row in table.platforms.items()}
    jvm = platforms.get("jvm")
    if jvm and not jvm.command and table.run.command[0] != "{binary}":  # `java -jar` is not what starts it
        platforms["jvm"] = structs.replace(jvm, command=table.run.command)
    environments = {HOST: Environment(name=HOST)}
    with in_file(path):
        _check_suite(table)
        for name, platform in platforms.items():
            with at_key(f"platforms.{name}"):
                _check_platform(platform)
        for name, row in table.environments.items():
            environments[name] = Environment(name=name, **structs.asdict(row))
            with at_key(f"environments.{name}"):
                _check_environment(environments[name], platforms)
        report = reports.read(table.report, path.parent) if table.report else None
        folders = _case_folders(path.parent / table.cases)
    cases = tuple(load_case(folder, table, report, reports) for folder in folders)
    case_sha256 = {case.name: case_digest(case) for case in cases}
    texts = [read_text(path), *(text for schema in reports.schemas.values() for text in schema.texts)]
    texts += sorted(unicodedata.normalize("NFC", name) + sha256 for name, sha256 in case_sha256.items())
    return Suite(
        name=table.name or path.resolve().parent.name,
        path=path,
        table=table,
        platforms=platforms,
        environments=environments,
        report=report,
        cases=cases,
        sha256=digest(text.encode(errors="surrogateescape") for text in texts),
        case_sha256=case_sha256,
        schema_files=tuple(file for schema in reports.schemas.values() for file in schema.files),
    )


def _case_folders(parent: Path) -> list[Path]:
    """Raises SuiteError for anything that looks like a case and would never run."""
    if not parent.is_dir():
        raise BadKey("cases", f"there is no folder {parent}")
    if os.path.lexists(parent / "case.toml"):
        raise SuiteError(f"{parent / 'case.toml'} would never run", "Move it into a folder of its own.")
    folders = []
    for folder in sorted(parent.iterdir(), key=lambda path: path.name):
        if not folder.is_dir():
            if not folder.name.startswith("."):
                _refuse_dangling(folder)
            continue
        names = os.listdir(folder)  # noqa: PTH208 - a Path for each is slower
        if "case.toml" in names:
            folders.append(folder)
            for name in _FIXTURES:
                if name in names:
                    _refuse_dangling(folder / name)
            inner = [folder / name for name in names if name not in ("case.toml", *_FIXTURES)]
        elif "repo" in names or any(name.lower().startswith("case.toml") for name in names):
            has = "repo/" if "repo" in names else "a file of nearly that name"
            problem = f"{folder} has {has} but no case.toml, so it would never run"
            raise SuiteError(problem, "Add case.toml, or move it away.")
        else:
            inner = [folder]
        for top in inner:
            _refuse_nested_case(top, parent)
    return folders


def _refuse_dangling(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        hint = "Mend it or remove it: a case or its files may be missing."
        raise SuiteError(f"{path} is a link to {path.readlink()}, which is not there", hint)


def _refuse_nested_case(top: Path, parent: Path) -> None:
    for folder, subfolders, files in os.walk(top):
        name = os.path.basename(folder)  # noqa: PTH119
        if name.startswith(".") or name == "node_modules" or not _NOT_OURS.isdisjoint(files):
            subfolders.clear()
        elif "case.toml" in files:
            raise SuiteError(
                f"the case {folder} lies too deep, so it would never run",
                f"Move it up into {parent}, or point `cases` at a folder that holds only this suite's cases.",
            )
        subfolders.sort()


def check_tripwire(suite: Suite) -> None:
    """Refuses a suite that would pass a binary with hollow findings, or one that dies on a second place."""
    _require_findings(suite, suite.cases, "case")


def check_tripwire_on(suite: Suite, platform: Platform, tag: str | None) -> None:
    """A case guards only the platforms and releases that it runs on."""
    environments = [environment.name for environment in suite.environments_of(platform)]
    cases = []
    for case in suite.cases:
        if any(case.applies_to(platform.name, name, tag) for name in environments):
            cases.append(case)
    if cases:  # otherwise no case runs, which is no verdict
        _require_findings(suite, cases, f"case that runs on {platform.name} {tag or ''}".rstrip())


def tripwire_is_off(suite: Suite) -> bool:
    """The suite says `tripwire = false`, so none of its cases has to expect a finding."""
    return suite.report is not None and not suite.report.tripwire


def meets_tripwire(suite: Suite, cases: Sequence[Case]) -> bool:
    """Whether these cases would be enough with `tripwire = true`."""
    return not _missing(suite, cases)


def _require_findings(suite: Suite, cases: Sequence[Case], which: str) -> None:
    if not tripwire_is_off(suite) and (missing := _missing(suite, cases)):
        raise SuiteError(
            f"{suite.path}: tripwire: no {which} expects {missing} would pass",
            'Add a case with a [[finding]] in two places: at = ["a.py:1", "b.py:2"] or min_locations = 2. '
            "To leave this unchecked, set tripwire = false under [report].",
        )


def _missing(suite: Suite, cases: Sequence[Case]) -> str:
    specs = structs.replace(suite, cases=tuple(cases)).reports
    expected = [finding for case in cases for finding in case.findings]
    if any(spec.findings for spec in specs) and not expected:
        return "a finding, so a binary that finds nothing"
    lists_locations = any(spec.evidence and spec.evidence.text != "$" for spec in specs)
    if lists_locations and not any(map(_spans_two_lines, expected)):
        return "a finding on two different lines, so a binary that crashes on a second location"
    return ""


def _spans_two_lines(finding: ExpectedFinding) -> bool:
    places = finding.at_least.union(finding.at or ())
    paths = {place.path for place in places}
    lines = {place for place in places if place.line}
    return max(len(paths), len(lines), finding.min_locations or 0) >= 2
