"""`smoke.toml` and the case folders beside it to a `Suite`."""

import os
import unicodedata
from pathlib import Path

from msgspec import Struct, structs

from harness.errors import SuiteError
from harness.suite.case import Case, load_case
from harness.suite.digest import case_digest, digest
from harness.suite.model import HOST, Environment, Platform, SuiteFile
from harness.suite.report import ReportReader, ReportSpec
from harness.suite.rules import check_environment, check_platform, check_suite
from harness.suite.toml_file import BadKey, in_file, read_table, read_text
from harness.versions import in_releases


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

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def cases_folder(self) -> Path:
        return self.folder / self.table.cases

    def platforms_of(self, tag: str | None) -> list[Platform]:
        """The platforms that a release has."""
        return [platform for platform in self.platforms.values() if in_releases(platform.releases, tag)]

    def environments_of(self, platform: Platform) -> list[Environment]:
        return [environment for environment in self.environments.values() if environment.applies_to(platform)]

    def command_of(self, platform: Platform) -> tuple[str, ...]:
        if not platform.command and platform.name == "jvm" and self.table.run.command[0] == "{binary}":
            return ("java", "-jar", *self.table.run.command)
        return platform.command or self.table.run.command


def load_suite(given: Path | str) -> Suite:
    """`given` is a smoke.toml or its folder. Raises SuiteError for anything wrong in the suite."""
    path = Path(given, "smoke.toml") if Path(given).is_dir() else Path(given)
    if not path.is_file():
        raise SuiteError(
            f"there is no suite at {path}", "Write one with: native-smoke init BINARY --repo DIR"
        )
    table = read_table(path, SuiteFile)
    reports = ReportReader()
    platforms = {name: Platform(name=name, **structs.asdict(row)) for name, row in table.platforms.items()}
    environments = {
        name: Environment(name=name, **structs.asdict(row)) for name, row in table.environments.items()
    }
    with in_file(path):
        check_suite(table)
        for platform in platforms.values():
            check_platform(platform)
        for environment in environments.values():
            check_environment(environment, platforms)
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
        environments={HOST: Environment(name=HOST), **environments},
        report=report,
        cases=cases,
        sha256=digest(text.encode(errors="surrogateescape") for text in texts),
        case_sha256=case_sha256,
    )


def _case_folders(parent: Path) -> list[Path]:
    if not parent.is_dir():
        raise BadKey("cases", f"there is no folder {parent}")
    folders = []
    with os.scandir(parent) as items:
        names = sorted(item.name for item in items if item.is_dir())
    for folder in (parent / name for name in names):
        if os.path.lexists(folder / "case.toml"):
            folders.append(folder)
        elif os.path.lexists(folder / "repo"):
            raise SuiteError(
                f"{folder} has repo/ but no case.toml, so it would never run",
                "Add case.toml, or move it away.",
            )
        elif not os.path.lexists(folder / "smoke.toml") and (nested := sorted(folder.glob("*/case.toml"))):
            raise SuiteError(
                f"the case {nested[0].parent} lies too deep, so it would never run",
                f"Move it up into {parent}, or point `cases` at a folder that holds only this suite's cases.",
            )
    return folders
