"""A case that expects what the binary did, proved before it is written."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.errors import BrokenRelease, SuiteError
from harness.judge.attempt import judge
from harness.judge.expectations import absent_signs
from harness.judge.mask_values import A_MASK
from harness.judge.masks import GAP, plain_stream
from harness.judge.outcome import Observation, StepRun, read_report, report_bytes
from harness.judge.registry import UNIVERSAL_CHECKS
from harness.judge.replies import PUBLISH, PULL
from harness.judge.report_checks import check_schema
from harness.judge.side_effects import files_of
from harness.query import query
from harness.record import recording
from harness.record.case_file import Keys, saved_like, write_case
from harness.record.infer.findings import spec_of
from harness.record.infer.report_table import fit_report
from harness.record.new_snapshots import Capture, cites_nothing
from harness.record.revision import finding_table, revise
from harness.run.session import Session
from harness.suite.case import Case, load_case
from harness.suite.load import Suite
from harness.suite.report import ReportReader, ReportSpec
from harness.text import count, decoded, some
from harness.tree import FOLDER, Entry, Tree, as_stored

_MOST_FILES = 20  # whose diagnostics are recorded
_FIRST_ERROR = 400  # of the statuses
_SNAPSHOT_FILES = {"stdout": "expected.txt", "stderr": "expected-stderr.txt", "report": "expected.json"}
_FIXED_DATE = {"SOURCE_DATE_EPOCH": "1000000000"}
_HEADING = """\
# The binary runs in a fresh copy of repo/. This is what it did then: check that it was right.
# After a change that is meant, update this file with: native-smoke accept
"""


class NewCase(NamedTuple):
    table: Keys
    beside: Tree  # the snapshots and after/
    case: Case  # as it loads
    notes: list[str]  # for the user: what it cannot check

    def write(self, folder: Path) -> None:
        write_case(folder, self.table, self.case.files(), heading=_HEADING, beside=self.beside)

    @property
    def held_to_size(self) -> int:
        """How many of its snapshots check no content."""
        return sum(entry.data.startswith(b"{~about ") for entry in self.beside.values())

    @property
    def summary(self) -> str:
        case = self.case
        parts = []
        for table in (step.table for step in case.steps):
            if table.protocol:
                methods = list(dict.fromkeys(request.method for request in table.request))
                parts.append(f"answers to {some(methods)} over {table.protocol.upper()}")
            elif table.http:
                parts.append(f"status {table.status} for {table.http}")
            elif not table.background:
                parts.append(f"exit code {table.exit_code}")
        if any(spec.findings for spec in case.reports):
            parts.append(count(len(case.findings), "finding"))
            if places := set().union(*(finding.at or () for finding in case.findings)):
                parts[-1] += f" in {count(len(places), 'place')}"
        if case.has_background:
            parts.append("the answer" if len(case.steps) == 2 else "each answer")
        for name, snapshot in case.steps[0].snapshots.items():
            kind = "the text on" if snapshot.text else "nothing on"
            parts.append("the whole report" if name == "report" else f"{kind} {name}")
        if case.table.stdout_matches or case.table.stderr_matches:
            parts.append("text that fits a pattern")
        if (after := case.files_after()) is not None:
            parts.append(f"{count(len(files_of(after)), 'file')} as in after/")
        if masked := sum(len(re.findall(A_MASK.encode(), entry.data)) for entry in self.beside.values()):
            parts.append(f"{count(masked, 'value')} masked")
        if case.table.may_write:
            parts.append(f"may write {some(case.table.may_write)}")
        return ", ".join(parts)


def load_draft(suite: Suite, table: Keys, files: Tree | None = None, beside: Tree | None = None) -> Case:
    """The case that this table would be in the suite."""
    with tempfile.TemporaryDirectory() as holder:
        write_case(Path(holder, "draft"), table, {}, beside=beside)
        case = load_case(Path(holder, "draft"), suite.table, suite.report, ReportReader())
    return replace(case, name="", fixture=files)


def record_case(session: Session, given: Keys, files: Tree, earlier: Sequence[Observation] = ()) -> NewCase:
    """`given` holds the keys that are known beforehand, and `earlier` any runs of the same call.

    Raises BrokenRelease unless the runs are healthy and agree, and SuiteError for a case that cannot fail.
    """
    if "protocol" in given:
        given = given | _requests_for(session, given, files)
    elif "step" in given:
        given = given | {"step": _with_responses(session, given, files)}
    new = _record(session, given, files, earlier)
    if new.held_to_size:  # often for the date in it, which many tools let the caller fix
        with suppress(BrokenRelease):
            dated = _record(session, given | {"env": _FIXED_DATE}, files, earlier)
            if dated.held_to_size < new.held_to_size:
                return dated
    return new


def _record(session: Session, given: Keys, files: Tree, earlier: Sequence[Observation]) -> NewCase:
    suite = session.suite
    capture = Capture(session, load_draft(suite, given, files))
    table = deepcopy(given)
    steps = table.get("step", [table])
    beside: dict[str, Entry] = {}
    for index, own in enumerate(steps):
        beside |= _record_output(capture, index, own)
    after, may_write, facts = capture.end_state()
    table |= {"may_write": may_write or None, "files": facts or None}
    for index, step in enumerate(load_draft(suite, table, files, beside).steps):
        runs = [attempt.runs[index]._replace(step=step) for attempt in capture.attempts]
        if not capture.case.has_server:  # what a server logs depends on when it is stopped
            steps[index]["forbid"] = absent_signs(runs) or None
        if report := runs[0].report:
            steps[index]["errors"] = len(report.errors()) or None
            added = revise(runs[0], suite.cases, [each.report for each in runs[1:] if each.report]).added
            steps[index]["finding"] = list(map(finding_table, added)) or None
    case = replace(load_draft(suite, table, files, beside), end_state=after)
    if after is not None:
        beside |= {"after": FOLDER} | {f"after/{path}": entry for path, entry in as_stored(after).items()}

    run = capture.first.runs[-1]
    at_odds = [[seen] for seen in earlier if seen.exit_code != run.seen.exit_code]
    _prove(case, [*([each.seen for each in one.runs] for one in capture.attempts), *at_odds], session)
    if not (run.report or run.seen.stdout or run.seen.stderr or after or facts or case.has_server):
        capture.notes.append("It printed and wrote nothing, so the case checks little but the exit code.")
    for check in capture.first.checks:
        if (check.check, check.verdict) == ("protocol", "warn"):
            capture.notes.append(f"WARNING: {check.message}.")
    if errors := sum(own.get("errors") or 0 for own in steps):
        capture.notes.append(f"WARNING: its report lists {count(errors, 'error')}, which the case expects.")
    return NewCase(table, beside, case, capture.notes)


def _record_output(capture: Capture, index: int, table: Keys) -> Tree:
    """Adds to that step's table how it ended and what it printed. Returns its snapshots."""
    runs = [attempt.runs[index] for attempt in capture.attempts] if table.get("background") else []
    run = capture.first.runs[index]
    recording.refuse_signal_exit(run.seen)
    if not (run.step.table.stdout_matches or run.step.table.stderr_matches):  # a help may exit 1 or 2
        recording.refuse_new_ending(run, capture.session.suite)
    if not run.step.number:
        table["exit_code"] = run.seen.exit_code
    # A server's log has addresses of this machine, and lines that race with its end. Silence has neither.
    names = [] if any(each.seen.stdout for each in runs) else _worth_a_snapshot(run)
    files = {}
    for name in names:
        snapshot = capture.snapshot(index, name)
        if snapshot.strip() != GAP:  # which anything would match
            prefix = f"{run.step.number}-" if run.step.number else ""
            file = table[f"{name}_file"] = prefix + _SNAPSHOT_FILES[name]
            files[file] = Entry(saved_like(b"", snapshot))
    return files


def _worth_a_snapshot(run: StepRun) -> list[str]:
    """Left to `forbid` are the log beside findings, and an empty stderr, where a JVM may yet warn."""
    spec, table, seen = run.step.report, run.step.table, run.seen
    if spec and spec.findings:
        return ["report"] if cites_nothing(run) else []
    report = report_bytes(spec, seen) if spec else None
    names = []
    if table.stdout_matches is None and seen.stdout != report and (seen.stdout or not spec):
        names.append("stdout")
    has_stderr = seen.stderr != report and plain_stream(decoded(seen.stderr), "stderr")
    if table.stderr_matches is None and has_stderr and not run.case.has_server:
        names.append("stderr")
    return [*names, "report"] if spec else names


def _prove(case: Case, runs: Sequence[Sequence[Observation]], session: Session) -> None:
    """It is green on every run that was seen, and red on a program that does nothing."""
    for seen in runs:
        if check := judge(case, seen, session.binary.is_graalvm, session.binary.tag).failure:
            message = f"two runs on the same files differ\n{check.check}: {check.message}"
            raise recording.Refusal(
                "flaky", message, "A case needs arguments and files that give one result."
            )
    if recording.passes_idle(case):
        raise SuiteError(
            "the case would check nothing, and nothing was written: a program that does nothing would pass",
            "Give it files that it has work to do on, or arguments that make it print its result.",
        )


def _requests_for(session: Session, given: Keys, files: Tree) -> Keys:
    """Its tools, or the diagnostics of each file that has some. Failing those, what it says of itself."""
    seen = recording.healthy_attempt(session, load_draft(session.suite, given, files)).seen
    requests: dict[str, Keys] = {}
    for reply in seen.replies:
        uri = f"file://{{repo}}/{reply.path.replace('%', '%25')}"
        if reply.method == "tools/list":
            requests[reply.method] = {"method": reply.method}
        elif reply.path in seen.before and query("$['items', 'diagnostics'][*]").values(reply.value):
            params = {PULL: {"textDocument": {"uri": uri}}, PUBLISH: {"uri": uri}}.get(reply.method)
            requests.setdefault(reply.path, {"method": reply.method, "params": params})
    if requests:
        return {"request": [requests[name] for name in sorted(requests)[:_MOST_FILES]]}
    report = given.get("report", {}) | {"volatile": ["$[*].serverInfo.version"]}
    return {"report": report, "request": [{"method": "initialize"}]}


def _with_responses(session: Session, given: Keys, files: Tree) -> list[Keys]:
    """The steps, with the statuses and the reports that a first run shows."""
    suite, steps = session.suite, [dict(step) for step in given["step"]]
    observations = [run.seen for run in session.attempt(load_draft(suite, given, files), (), keep=False).runs]
    for step, seen in zip(steps, observations, strict=False):
        if seen.status and 200 < seen.status < _FIRST_ERROR:
            step["status"] = seen.status
    # Any JSON is read as such, and not yet as the suite's report.
    draft = load_draft(replace(suite, report=None), given | {"step": steps})
    judged = judge(draft, observations, session.binary.is_graalvm, only=UNIVERSAL_CHECKS)
    recording.refuse_failures(judged.checks)
    usual = suite.report and replace(suite.report, origin="stdout")
    for step, seen in zip(steps[1:], observations[1:], strict=True):
        step["report"] = step.get("report") or own_report(session, usual, seen.command, seen)
    return steps


def own_report(session: Session, usual: ReportSpec | None, args: Sequence[str], seen: Observation) -> Any:
    """A step's `report`, or None where the suite's fits. Another command may print other JSON, or text."""
    graalvm = session.binary.is_graalvm is not False
    is_usual_call = not args or _command(args, seen) == _command(session.suite.table.run.args, seen)
    if usual and (is_usual_call or _is_of_suite(usual, seen)):
        return fit_report(usual, seen, graalvm) or None
    for origin in ("file", "stdout") if args else ():
        report = read_report(ReportSpec(origin=origin), seen).report
        if report and report.document and isinstance(report.document, dict | list):
            unset = [key for key in ("schema", "findings", "errors", "volatile") if getattr(usual, key, None)]
            own = {"from": origin, "format": "json"} | dict.fromkeys(unset, False)
            return own | fit_report(spec_of(own, usual), seen, graalvm)
    return False if usual else None


def _command(args: Sequence[str], seen: Observation) -> list[str]:
    """The words, but for what it is run on."""
    return [word for word in args if word not in seen.before and not word.startswith(("{repo}", "."))]


def _is_of_suite(spec: ReportSpec, seen: Observation) -> bool:
    """A damaged report counts too, so that it is refused and not recorded as text."""
    report, data = read_report(spec, seen).report, (report_bytes(spec, seen) or b"").strip()
    if report is None:
        is_other_json = read_report(replace(spec, format="json"), seen).report is not None
        return bool(re.match(rb'\[?\s*\{\s*"', data)) and not is_other_json
    if not data or not spec.findings:
        return False
    if not report.findings:
        return check_schema(report).verdict == "pass" or (not spec.schema and report.document == [])
    if not all(finding.value for finding in report.findings):
        return True
    if not (spec.severity or spec.path):
        return check_schema(report).verdict != "fail"
    return any(finding.severity is not None or report.places(finding) for finding in report.findings)
