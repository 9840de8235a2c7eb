"""A case folder to a `Case`, with the suite's defaults applied."""

import os
import posixpath
import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from harness.query import Query, path_text, query
from harness.suite.model import CASE_CHECKS, HOST, VARIANTS, CaseFile, FindingTable, ReportTable, SuiteFile
from harness.suite.report import ReportReader, ReportSpec
from harness.suite.toml_file import (
    BadKey,
    at_key,
    check_releases,
    check_variables,
    in_file,
    read_table,
    read_text,
    require_known,
)
from harness.tree import Tree, read_tree
from harness.versions import in_releases


class Place(NamedTuple):
    path: str  # relative to the copy
    line: int | None  # from 1

    def __str__(self) -> str:
        return self.path if self.line is None else f"{self.path}:{self.line}"


class ExpectedFinding(Struct, frozen=True):
    severity: str | None
    where: tuple[tuple[Query, Any], ...]
    at: frozenset[Place] | None
    min_locations: int | None
    at_least: frozenset[Place] = frozenset()


class Case(Struct, frozen=True, kw_only=True):
    name: str
    folder: Path
    table: CaseFile  # as written; the fields below have the suite's defaults applied
    args: tuple[str, ...]
    timeout: float
    env: dict[str, str]
    variants: tuple[str, ...]
    report: ReportSpec | None
    findings: tuple[ExpectedFinding, ...]
    stdout_text: str | None

    def files(self) -> Tree:
        return self._tree("repo") or {}

    def files_after(self) -> Tree | None:
        return self._tree("after")

    def _tree(self, name: str) -> Tree | None:
        folder = f"{self.folder}/{name}"
        return read_tree(folder) if os.path.isdir(folder) else None  # noqa: PTH112 - a Path is slower

    def applies_to(self, platform: str, environment: str, tag: str | None) -> bool:
        return (
            platform in (self.table.platforms or [platform])
            and environment in (self.table.environments or [environment])
            and in_releases(self.table.releases, tag)
        )


def load_case(folder: Path, suite: SuiteFile, suite_report: ReportSpec | None, reports: ReportReader) -> Case:
    path = folder / "case.toml"
    table = read_table(path, CaseFile)
    with in_file(path):
        if isinstance(table.report, ReportTable):
            report: ReportSpec | None = reports.read(table.report, folder, suite_report)
        else:
            report = suite_report if table.report else None
        variants = suite.run.variants if table.variants is None else table.variants
        case = Case(
            name=folder.name,
            folder=folder,
            table=table,
            args=tuple(suite.run.args if table.args is None else table.args),
            timeout=table.timeout or suite.run.timeout,
            env=suite.run.env | table.env,
            variants=VARIANTS if variants is None else tuple(variants),
            report=report,
            findings=tuple(
                _expected(finding, report, f"finding[{index}]") for index, finding in enumerate(table.finding)
            ),
            stdout_text=_stdout_text(folder, table.stdout_file),
        )
        _check_selectors(table, suite)
        _check_command(case, suite)
        _check_expectations(case)
        _check_known_issue(table, suite)
    return case


def default_case(suite: SuiteFile, report: ReportSpec | None, folder: Path) -> Case:
    """A case with no case.toml: the suite's defaults, and no expectations. It brings no files."""
    return Case(
        name=folder.resolve().name,
        folder=Path(os.devnull),
        table=CaseFile(),
        args=tuple(suite.run.args),
        timeout=suite.run.timeout,
        env=suite.run.env,
        variants=(),
        report=report,
        findings=(),
        stdout_text=None,
    )


def parse_place(text: str) -> Place:
    found = re.fullmatch(r"(.+):([0-9]+)", text, re.DOTALL)
    if not text or (found and int(found[2]) == 0):
        raise ValueError(f"{text!r} is not PATH or PATH:LINE; lines count from 1")
    return Place(posixpath.normpath(found[1] if found else text), int(found[2]) if found else None)


def _expected(finding: FindingTable, report: ReportSpec | None, key: str) -> ExpectedFinding:
    with at_key(f"{key}.at"):
        at = None if finding.at is None else frozenset(map(parse_place, finding.at))
    with at_key(f"{key}.at_least"):
        at_least = frozenset(map(parse_place, finding.at_least))
    with at_key(f"{key}.where"):
        where = tuple(
            (query(name if name.startswith(("$.", "$[")) else path_text((name,))), msgspec.to_builtins(value))
            for name, value in finding.where.items()
        )
    severity = None if finding.severity is None else str(finding.severity)
    needs = {
        "findings": True,
        "severity": severity is not None,
        "path": at is not None or at_least or finding.min_locations,
        "line": any(place.line for place in at_least.union(at or ())),
    }
    for name, needed in needs.items():
        if needed and not getattr(report, name, None):
            raise BadKey(key, f"needs the {name!r} query, which [report] does not give this case")
    if severity is not None and report and report.severities:
        require_known(f"{key}.severity", [severity], report.severities, "severity")
    return ExpectedFinding(severity, where, at, finding.min_locations, at_least)


def _stdout_text(folder: Path, name: str | None) -> str | None:
    if name and not (folder / name).is_file():
        raise BadKey("stdout_file", f"there is no file {folder / name}")
    return read_text(folder / name).replace("\r\n", "\n") if name else None


def _check_selectors(table: CaseFile, suite: SuiteFile) -> None:
    require_known("platforms", table.platforms, suite.platforms, "platform")
    require_known("environments", table.environments, [HOST, *suite.environments], "environment")
    require_known("variants", table.variants, VARIANTS, "variant")
    require_known("skip", table.skip, CASE_CHECKS, "check")
    check_releases("releases", table.releases)


def _check_command(case: Case, suite: SuiteFile) -> None:
    check_variables("env", case.table.env)
    words = [*case.args, *case.env.values()]
    if any("\0" in word for word in words + [word for step in case.table.setup for word in step]):
        raise BadKey("args", "a command cannot hold a NUL character")
    for name in case.table.platforms or suite.platforms:
        line = " ".join([*(suite.platforms[name].command or suite.run.command), *words])
        if "{binary}" not in line:
            raise BadKey(
                "args", f"neither they nor the command of {name} hold {{binary}}, so it would not run"
            )
        if case.report and case.report.origin == "file" and "{report}" not in line:
            raise BadKey("args", 'from = "file" needs {report} among them')


def _check_expectations(case: Case) -> None:
    for index, expect in enumerate(case.table.expect):
        key = f"expect[{index}]"
        if case.report is None:
            raise BadKey(key, "needs a report, and this case has none")
        if expect.equals is msgspec.UNSET and expect.count is None:
            raise BadKey(key, "needs equals or count")
        with at_key(f"{key}.query"):
            query(expect.query)
    _check_pattern("stdout_matches", case.table.stdout_matches)
    _check_pattern("stderr_matches", case.table.stderr_matches)


def _check_known_issue(table: CaseFile, suite: SuiteFile) -> None:
    if not (issue := table.known_issue):
        return
    if not issue.check and not issue.matches:
        raise BadKey("known_issue", "needs check or matches, or it would excuse any failure")
    require_known("known_issue.check", [issue.check] if issue.check else [], CASE_CHECKS, "check")
    require_known("known_issue.platforms", issue.platforms, suite.platforms, "platform")
    require_known("known_issue.environments", issue.environments, [HOST, *suite.environments], "environment")
    require_known("known_issue.variants", issue.variants, VARIANTS, "variant")
    check_releases("known_issue.releases", issue.releases)
    _check_pattern("known_issue.matches", issue.matches)


def _check_pattern(key: str, pattern: str | None) -> None:
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError) as error:
        raise BadKey(key, f"{pattern!r} is not a regular expression: {error}") from None
