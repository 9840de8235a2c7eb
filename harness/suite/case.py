"""Loads a case folder as a `Case`, with the suite's defaults applied."""

import json
import os
import posixpath
import re
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import Struct, structs

from harness.query import Query, path_text, query
from harness.suite.dead_query import why_dead
from harness.suite.model import (
    HOST,
    CaseFile,
    FindingTable,
    ReportTable,
    StepTable,
    SuiteFile,
    Surroundings,
)
from harness.suite.report import ReportReader, ReportSpec
from harness.suite.restraints import Confinement, Slowdown
from harness.suite.toml_file import (
    BadKey,
    at_key,
    below_key,
    check_releases,
    check_variables,
    in_file,
    read_table,
    read_text,
    read_toml,
    require_known,
)
from harness.suite.variants import VARIANTS
from harness.tree import Tree, as_used, read_tree
from harness.versions import in_releases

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
    env: dict[str, str]  # the case's and its own, which go over the suite's
    skip: dict[str, str]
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

    @property
    def findings(self) -> list[ExpectedFinding]:
        """The expected findings of every step that does not skip them."""
        findings: list[ExpectedFinding] = []
        for step in self.steps:
            if "findings" not in step.skip:
                findings += step.findings
        return findings

    @property
    def reports(self) -> list[ReportSpec]:
        return [step.report for step in self.steps if step.report]

    def with_steps(self, **changes: Any) -> Self:
        """A copy in which every step has these changes."""
        return structs.replace(self, steps=tuple(structs.replace(step, **changes) for step in self.steps))

    def files(self) -> Tree:
        if self.fixture is not None:
            return self.fixture
        return self._tree("repo") or {}

    def files_after(self) -> Tree | None:
        if self.end_state is not None:
            return self.end_state
        return self._tree("after")

    def _tree(self, name: str) -> Tree | None:
        folder = f"{self.folder}/{name}"
        return as_used(read_tree(folder)) if os.path.isdir(folder) else None  # noqa: PTH112 - it is faster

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
        report = suite_report if own.report else None
        if isinstance(own.report, ReportTable):
            report = reports.read(own.report, folder, suite_report)
        args = own.args
        if args is None:
            args = [] if own.command else suite.run.args
        findings = [_expected(one, report, f"finding[{index}]") for index, one in enumerate(own.finding)]
        step = Step(
            number=number,
            table=own,
            args=tuple(args),
            timeout=own.timeout or table.timeout or suite.run.timeout,
            env=table.env | own.env,
            skip=table.skip | own.skip,
            report=report,
            findings=tuple(findings),
            snapshots=_read_snapshots(folder, own, report),
        )
        _check_command(step, table, suite)
        _check_expectations(step)
        return step

    with in_file(path):
        _check_selectors(table, suite)
        steps = []
        if table.step:
            _check_keys_beside_steps(path)
        else:
            steps.append(load_step(table, None))
        for index, own in enumerate(table.step):
            with below_key(f"step[{index}]."):
                steps.append(load_step(own, index + 1))
        _check_runs_binary(steps, table, suite)
        _check_known_issue(table, suite)
        for name, facts in table.files.items():
            if (name == "*") != ("world" in facts) or (name == "*" and "," in facts):
                raise BadKey("files", '"*" takes "not world-writable", and no other name does')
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
    table, args = CaseFile(), tuple(suite.run.args)
    step = Step(
        number=None, table=table, args=args, timeout=suite.run.timeout, env={}, skip={}, report=report
    )
    return Case(name=name, folder=Path(os.devnull), table=table, steps=(step,), fixture=files)


def parse_place(text: str) -> Place:
    path, line = text, None
    if found := re.fullmatch(r"(.+):([0-9]+)", text, re.DOTALL):
        path, line = found[1], int(found[2])
    if not path or line == 0:
        raise ValueError(f"{text!r} is not PATH or PATH:LINE; lines count from 1")
    return Place(posixpath.normpath(path), line)


def _expected(finding: FindingTable, report: ReportSpec | None, key: str) -> ExpectedFinding:
    with at_key(f"{key}.at"):
        at = None if finding.at is None else frozenset(map(parse_place, finding.at))
    with at_key(f"{key}.at_least"):
        at_least = frozenset(map(parse_place, finding.at_least))
    where = []
    with at_key(f"{key}.where"):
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
            raise BadKey(key, f"needs the {name!r} query, which [report] does not give this case")
    if severity is not None and report and report.severities:
        require_known(f"{key}.severity", [severity], report.severities, "severity")
    return ExpectedFinding(severity, tuple(where), at, finding.min_locations, at_least)


def _read_snapshots(folder: Path, table: StepTable, report: ReportSpec | None) -> dict[str, Snapshot]:
    files = {"stdout": table.stdout_file, "stderr": table.stderr_file, "report": table.report_file}
    snapshots = {}
    for name, file in files.items():
        if file is None:
            continue
        if not (folder / file).is_file():
            hint = "To record it, create the file empty and run: native-smoke accept"
            raise BadKey(f"{name}_file", f"there is no file {folder / file}", hint)
        snapshots[name] = Snapshot(file, read_text(folder / file).replace("\r\n", "\n"))
    if snapshot := snapshots.get("report"):
        if report is None:
            raise BadKey("report_file", "needs a report, and this case has none")
        snapshots["report"] = snapshot._replace(text=snapshot.text.strip() or "null")
        try:
            json.loads(snapshots["report"].text)
        except (ValueError, RecursionError) as error:
            raise BadKey("report_file", f"{folder / snapshot.file} is not JSON: {error}") from None
    return snapshots


def _check_selectors(table: CaseFile, suite: SuiteFile) -> None:
    require_known("platforms", table.platforms, suite.platforms, "platform")
    require_known("environments", table.environments, [HOST, *suite.environments], "environment")
    require_known("variants", table.variants, VARIANTS, "variant")
    check_releases("releases", table.releases)


def _check_keys_beside_steps(path: Path) -> None:
    for key in read_toml(path):
        if key in StepTable.__struct_encode_fields__ and key not in _SHARED_KEYS:
            raise BadKey(key, "describes one run, and this case has [[step]]", "Move it into a step.")


def _command_lines(step: Step, table: CaseFile, suite: SuiteFile) -> dict[str, str]:
    """By platform, all the text in which a placeholder may stand."""
    lines = {}
    for name in table.platforms or suite.platforms:
        command = step.table.command or suite.platforms[name].command or suite.run.command
        lines[name] = " ".join([*command, *step.args, *(suite.run.env | step.env).values()])
    return lines


def _check_command(step: Step, table: CaseFile, suite: SuiteFile) -> None:
    check_variables("env", step.env)
    has_nul_in_setup = any("\0" in " ".join(command) for command in table.setup)
    for line in _command_lines(step, table, suite).values():
        if "\0" in line or has_nul_in_setup:
            raise BadKey("args", "a command cannot hold a NUL character")
        if step.report and step.report.origin == "file" and "{report}" not in line:
            raise BadKey("args", 'from = "file" needs {report} among them')


def _check_runs_binary(steps: list[Step], table: CaseFile, suite: SuiteFile) -> None:
    lines = [_command_lines(step, table, suite) for step in steps]
    for name in lines[0]:
        if not any("{binary}" in by_platform[name] for by_platform in lines):
            problem = f"neither they nor the command of {name} hold {{binary}}, so it would not run"
            raise BadKey(f"{steps[0].key}args", problem)


def _check_expectations(step: Step) -> None:
    for index, expect in enumerate(step.table.expect):
        key = f"expect[{index}]"
        if step.report is None:
            raise BadKey(key, "needs a report, and this case has none")
        if expect.equals is msgspec.UNSET and expect.count is None:
            raise BadKey(key, "needs equals or count")
        with at_key(f"{key}.query"):
            wanted = query(expect.query)
        if expect.count == 0 and step.report.schema and (why := why_dead(wanted, step.report.schema)):
            problem = f"by {step.report.schema.path.name}, this can never match: {why}"
            raise BadKey(
                f"{key}.query", problem, "So count = 0 would check nothing. Correct it, or take it out."
            )
    if step.table.errors and not (step.report and step.report.errors):
        raise BadKey("errors", "needs the 'errors' query, which [report] does not give this case")
    _check_pattern("stdout_matches", step.table.stdout_matches)
    _check_pattern("stderr_matches", step.table.stderr_matches)


def _check_known_issue(table: CaseFile, suite: SuiteFile) -> None:
    if not (issue := table.known_issue):
        return
    if not issue.check and not issue.matches:
        raise BadKey("known_issue", "needs check or matches, or it would excuse any failure")
    if issue.step and issue.step > len(table.step):
        raise BadKey("known_issue.step", f"the case has no step {issue.step}")
    require_known("known_issue.platforms", issue.platforms, suite.platforms, "platform")
    require_known("known_issue.environments", issue.environments, [HOST, *suite.environments], "environment")
    require_known("known_issue.variants", issue.variants, VARIANTS, "variant")
    check_releases("known_issue.releases", issue.releases)
    _check_pattern("known_issue.matches", issue.matches)


def _check_pattern(key: str, pattern: str | None) -> None:
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise BadKey(key, f"{pattern!r} is not a regular expression: {error}") from None
