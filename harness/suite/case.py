"""Loads a case folder as a `Case`, with the suite's defaults applied."""

import json
import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import Struct, structs

from harness.query import Query, path_text, query
from harness.suite.model import HOST, CaseFile, FindingTable, KnownIssue, StepTable, SuiteFile, Surroundings
from harness.suite.report import ReportReader, ReportSpec
from harness.suite.servers import as_reply, check_server_keys, check_server_steps, inherited_report
from harness.suite.toml_file import BadKey, at_key, in_file, read_table, read_text, read_toml, require_known
from harness.suite.variants import VARIANTS
from harness.tree import Tree, as_used, read_tree
from harness.versions import in_releases


class Confinement(Struct, frozen=True, kw_only=True):
    """The run writes only to its own folders, and signals and reaches nothing but what is listed here."""

    network: bool = False  # all of it
    ports: frozenset[int] = frozenset()
    sockets: tuple[str, ...] = ()  # paths of Unix sockets
    # A JVM ignores HOME and TMPDIR. False gives it throwaway layers over the real home and /tmp, where the
    # system has those. True names the run's own folders to it in properties.
    java_properties: bool = False


class Slowdown(Struct, frozen=True, kw_only=True):
    """Makes timings and thread counts move, so that a recording can tell them from results."""

    pauses: tuple[tuple[float, float], ...] = ()  # in turn, seconds to run and seconds to stand still
    other_cores: bool = False  # one in place of several, or the reverse

    @property
    def seconds(self) -> float:
        return sum(still for _, still in self.pauses)


# A step's keys that may also stand at the top of a case with steps.
_SHARED_KEYS = ("description", "env", "timeout", "skip")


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


class Snapshot(NamedTuple):
    file: str  # as the case names it
    text: str


class Step(Struct, frozen=True, kw_only=True):
    """One run of a case."""

    number: int | None  # from 1; None in a plain case
    table: StepTable  # as written; the fields below have the case's and the suite's defaults applied
    args: tuple[str, ...]
    timeout: float
    env: dict[str, str] = {}  # the case's and its own, which go over the suite's
    skip: dict[str, str] = {}
    report: ReportSpec | None
    findings: tuple[ExpectedFinding, ...] = ()
    snapshots: dict[str, Snapshot] = {}  # of "stdout", "stderr" and "report"

    @property
    def key(self) -> str:
        """What stands before the name of one of its keys, in a message."""
        return f"step[{self.number - 1}]." if self.number else ""


class Case(Struct, frozen=True, kw_only=True):
    """A probe derives a case by replacing its steps, surroundings or fixture."""

    name: str
    folder: Path
    table: CaseFile
    steps: tuple[Step, ...]  # a plain case has one
    variants: tuple[str, ...] = ()
    surroundings: Surroundings = Surroundings()
    fixture: Tree | None = None  # in place of repo/
    end_state: Tree | None = None  # in place of after/
    confinement: Confinement | None = None  # of a run that nobody wrote
    slowdown: Slowdown = Slowdown()
    may_reject: bool = False  # nobody vouches for its input or options, so a stack may be an ordinary error
    is_made_up: bool = False  # nor for any code in its input, which the tool may run
    usual_error: str = ""  # the exception with which this tool is known to reject what is wrong

    @property
    def findings(self) -> list[ExpectedFinding]:
        """The expected findings of every step that does not skip them."""
        return [finding for step in self.steps if "findings" not in step.skip for finding in step.findings]

    @property
    def reports(self) -> list[ReportSpec]:
        return [step.report for step in self.steps if step.report]

    @property
    def has_background(self) -> bool:
        return any(step.table.background for step in self.steps)

    @property
    def has_server(self) -> bool:
        return any(step.table.background or step.table.protocol for step in self.steps)

    def with_steps(self, **changes: Any) -> Self:
        """A copy in which every step has these changes."""
        return structs.replace(self, steps=tuple(structs.replace(step, **changes) for step in self.steps))

    def files(self) -> Tree:
        return self._tree("repo", self.fixture) or {}

    def files_after(self) -> Tree | None:
        return self._tree("after", self.end_state)

    def _tree(self, name: str, in_memory: Tree | None) -> Tree | None:
        folder = f"{self.folder}/{name}"
        if in_memory is None and os.path.isdir(folder):  # noqa: PTH112 - it is faster
            return as_used(read_tree(folder))
        return in_memory

    def applies_to(self, platform: str, environment: str, tag: str | None) -> bool:
        return (
            platform in (self.table.platforms or [platform])
            and environment in (self.table.environments or [environment])
            and in_releases(self.table.releases, tag)
        )


def load_case(folder: Path, suite: SuiteFile, suite_report: ReportSpec | None, reports: ReportReader) -> Case:
    path = folder / "case.toml"
    table = read_table(path, CaseFile)

    def load_step(own: StepTable, number: int | None) -> Step:
        check_server_keys(own)
        report = inherited_report(own, suite, suite_report) if own.report else None
        if not isinstance(own.report, bool):
            report = reports.read(own.report, folder, report)
        report = report and as_reply(own, report)
        args = own.args
        if args is None:
            args = [] if own.command or own.http else suite.run.args
        findings = []
        for index, finding in enumerate(own.finding):
            with at_key(f"finding[{index}]"):
                findings.append(_expected(finding, report))
        _check_step(own, report)
        return Step(
            number=number,
            table=own,
            args=tuple(args),
            timeout=own.timeout or table.timeout or suite.run.timeout,
            env=table.env | own.env,
            skip=table.skip | own.skip,
            report=report,
            findings=tuple(findings),
            snapshots=_read_snapshots(folder, own),
        )

    with in_file(path):
        _check_case(table, suite)
        for key in read_toml(path) if table.step else ():
            if key in StepTable.__struct_encode_fields__ and key not in _SHARED_KEYS:
                raise BadKey(key, "describes one run, and this case has [[step]]", "Move it into a step.")
        steps = [] if table.step else [load_step(table, None)]
        for index, own in enumerate(table.step):
            with at_key(f"step[{index}]"):
                steps.append(load_step(own, index + 1))
        check_server_steps(table, suite)
        for platform in table.platforms or suite.platforms:
            _check_commands(steps, platform, suite)
    variants = suite.run.variants if table.variants is None else table.variants
    return Case(
        name=folder.name,
        folder=folder,
        table=table,
        steps=tuple(steps),
        variants=tuple(VARIANTS if variants is None else variants),
        surroundings=table.surroundings,
    )


def default_case(suite: SuiteFile, report: ReportSpec | None, name: str, files: Tree) -> Case:
    """A case with no case.toml: the suite's defaults, and no expectations."""
    table, run = CaseFile(), suite.run
    step = Step(number=None, table=table, args=tuple(run.args), timeout=run.timeout, report=report)
    return Case(name=name, folder=Path(os.devnull), table=table, steps=(step,), fixture=files)


def _parse_place(text: str) -> Place:
    path, _, digits = text.rpartition(":")
    line = int(digits) if path and digits.isascii() and digits.isdigit() else None
    if not text or line == 0:
        raise ValueError(f"{text!r} is not PATH or PATH:LINE; lines count from 1")
    return Place(posixpath.normpath(path if line else text), line)


def _expected(finding: FindingTable, report: ReportSpec | None) -> ExpectedFinding:
    at = None if finding.at is None else frozenset(map(_parse_place, finding.at))
    at_least = frozenset(map(_parse_place, finding.at_least))
    where = []
    with at_key("where"):
        for name, value in finding.where.items():
            text = name if name.startswith(("$.", "$[")) else path_text((name,))
            where.append((query(text), msgspec.to_builtins(value)))  # a bare TOML date becomes its text
    severity = None if finding.severity is None else str(finding.severity)
    needs = {
        "findings": True,
        "severity": severity is not None,
        "path": at is not None or at_least or finding.min_locations,
        "line": any(place.line for place in at_least.union(at or ())),
    }
    for name, needed in needs.items():
        if needed and not getattr(report, name, None):
            raise ValueError(f"needs the {name!r} query, which [report] does not give this case")
    if severity is not None and report and report.severities:
        require_known("severity", [severity], report.severities, "severity")
    return ExpectedFinding(severity, tuple(where), at, finding.min_locations, at_least)


def _read_snapshots(folder: Path, table: StepTable) -> dict[str, Snapshot]:
    files = {"stdout": table.stdout_file, "stderr": table.stderr_file, "report": table.report_file}
    snapshots = {}
    for name, file in files.items():
        if file is None:
            continue
        if not (folder / file).is_file():
            hint = "To record it, create the file empty and run: native-smoke accept"
            raise BadKey(f"{name}_file", f"there is no file {folder / file}", hint)
        text = read_text(folder / file).replace("\r\n", "\n")
        if name == "report":
            text = text.strip() or "null"
            try:
                json.loads(text)
            except (ValueError, RecursionError) as error:
                raise BadKey("report_file", f"{folder / file} is not JSON: {error}") from None
        snapshots[name] = Snapshot(file, text)
    return snapshots


def _check_case(table: CaseFile, suite: SuiteFile) -> None:
    _check_selectors(table, suite)
    check_variables("env", table.env)
    for name, facts in table.files.items():
        if (name == "*") != ("world" in facts) or (name == "*" and "," in facts):
            raise BadKey("files", '"*" takes "not world-writable", and no other name does')
    if issue := table.known_issue:
        with at_key("known_issue"):
            if not issue.check and not issue.matches:
                raise ValueError("needs check or matches, or it would excuse any failure")
            if issue.step and issue.step > len(table.step):
                raise BadKey("step", f"the case has no step {issue.step}")
            _check_selectors(issue, suite)
            _check_pattern("matches", issue.matches)


def _check_selectors(table: CaseFile | KnownIssue, suite: SuiteFile) -> None:
    require_known("platforms", table.platforms, suite.platforms, "platform")
    require_known("environments", table.environments, [HOST, *suite.environments], "environment")
    require_known("variants", table.variants, VARIANTS, "variant")
    check_releases("releases", table.releases)


def _check_commands(steps: list[Step], platform: str, suite: SuiteFile) -> None:
    runs_binary = False
    for step in steps:
        if step.table.http:
            continue
        command = step.table.command or suite.platforms[platform].command or suite.run.command
        line = " ".join([*command, *step.args, *(suite.run.env | step.env).values()])  # each may hold {…}
        if step.report and step.report.origin == "file" and "{report}" not in line:
            raise BadKey(f"{step.key}args", 'from = "file" needs {report} among them')
        runs_binary |= "{binary}" in line
    if not runs_binary:
        problem = f"neither they nor the command of {platform} hold {{binary}}, so it would not run"
        raise BadKey(f"{steps[0].key}args", problem)


def _check_step(table: StepTable, report: ReportSpec | None) -> None:
    check_variables("env", table.env)
    _check_pattern("ready", table.ready)
    _check_pattern("stdout_matches", table.stdout_matches)
    _check_pattern("stderr_matches", table.stderr_matches)
    if table.errors and not (report and report.errors):
        raise BadKey("errors", "needs the 'errors' query, which [report] does not give this case")
    if report is None and (table.expect or table.report_file):
        raise BadKey("expect[0]" if table.expect else "report_file", "needs a report, and this case has none")
    for index, expect in enumerate(table.expect):
        if expect.equals is msgspec.UNSET and expect.count is None:
            raise BadKey(f"expect[{index}]", "needs equals or count")
        with at_key(f"expect[{index}].query"):
            query(expect.query)
            if expect.count == 0 and report and report.schema:
                from harness.suite.dead_query import refuse_dead_query

                refuse_dead_query(expect.query, report.schema)


def check_releases(key: str, releases: str | None) -> None:
    if releases is None:
        return
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        SpecifierSet(releases)
    except InvalidSpecifier:
        raise BadKey(key, f'{releases!r} is not a filter such as ">=0.3.1,<2"') from None


def check_variables(key: str, names: Iterable[str]) -> None:
    for name in names:
        if not name or "=" in name or "\0" in name:
            raise BadKey(key, f"{name!r} is not a variable's name")


def _check_pattern(key: str, pattern: str | None) -> None:
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise BadKey(key, f"{pattern!r} is not a regular expression: {error}") from None
