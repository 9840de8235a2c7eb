"""`add`, and the cases of `init`: a case that expects what the binary did, proved before it is written."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.errors import BrokenRelease, SuiteError
from harness.judge.attempt import judge
from harness.judge.forbidden import absent_signs
from harness.judge.mask_values import A_MASK
from harness.judge.masks import GAP, plain_stream
from harness.judge.outcome import Observation, StepRun, read_report, report_bytes
from harness.judge.schema import check_schema
from harness.judge.side_effects import files_of
from harness.progress import Progress
from harness.record import recording
from harness.record.case_file import hidden_from_git, refuse_to_overwrite, saved_like, write_case
from harness.record.expectations import finding_table, revise
from harness.record.infer.report_table import fit_report
from harness.record.inputs import take_inputs
from harness.record.new_snapshots import Capture, cites_nothing
from harness.record.recording import Refusal
from harness.record.toml_text import value_text
from harness.run.session import Session
from harness.suite.case import Case, load_case
from harness.suite.load import Suite
from harness.suite.report import ReportReader, ReportSpec
from harness.suite.selection import Options
from harness.suite.tripwire import meets_tripwire, tripwire_is_off
from harness.text import count, decoded, some
from harness.tree import FOLDER, Entry, Tree, as_stored

_SNAPSHOT_FILES = {"stdout": "expected.txt", "stderr": "expected-stderr.txt", "report": "expected.json"}
_NAME = r"(?i)(?!(?:con|prn|aux|nul|com[0-9]|lpt[0-9])(?:\.|$))\w(?:[\w .+@=,-]{0,78}[\w+-])?"
_FIXED_DATE = {"SOURCE_DATE_EPOCH": "1000000000"}
_HEADING = """\
# The binary runs in a fresh copy of repo/. This is what it did then: check that it was right.
# After a change that is meant, update this file with: native-smoke accept
"""


class NewCase(NamedTuple):
    table: dict[str, Any]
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
        parts = [f"exit code {case.table.exit_code}"]
        if any(spec.findings for spec in case.reports):
            parts.append(count(len(case.findings), "finding"))
            if places := set().union(*(finding.at or () for finding in case.findings)):
                parts[-1] += f" in {count(len(places), 'place')}"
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


def load_draft(suite: Suite, table: dict[str, Any], beside: Tree | None = None) -> Case:
    """The case that this table would be in the suite. It has no files."""
    with tempfile.TemporaryDirectory() as holder:
        write_case(Path(holder, "draft"), table, {}, beside=beside)
        case = load_case(Path(holder, "draft"), suite.table, suite.report, ReportReader())
    return replace(case, name="")


def record_case(
    session: Session, given: dict[str, Any], files: Tree, earlier: Sequence[Observation] = ()
) -> NewCase:
    """`given` holds the keys that are known beforehand, and `earlier` any runs of the same call.

    Raises BrokenRelease unless the runs are healthy and agree, and SuiteError for a case that cannot fail.
    """
    new = _record(session, given, files, earlier)
    if new.held_to_size:  # often for the date in it, which many tools let the caller fix
        with suppress(BrokenRelease):
            dated = _record(session, given | {"env": _FIXED_DATE}, files, earlier)
            if dated.held_to_size < new.held_to_size:
                return dated
    return new


def _record(session: Session, given: dict[str, Any], files: Tree, earlier: Sequence[Observation]) -> NewCase:
    suite = session.suite
    draft = replace(load_draft(suite, given), fixture=files)
    capture = Capture(session, draft, recording.healthy_attempt(session, draft))
    run = capture.first.runs[0]
    recording.refuse_signal_exit(run.seen)
    if not (run.step.table.stdout_matches or run.step.table.stderr_matches):  # a help may exit 1 or 2
        recording.refuse_new_ending(run, suite)

    table = given | {"exit_code": run.seen.exit_code}
    beside = {}
    for name in _worth_a_snapshot(run):
        snapshot = capture.snapshot(0, name)
        if snapshot.strip() != GAP:  # which anything would match
            file = table[f"{name}_file"] = _SNAPSHOT_FILES[name]
            beside[file] = Entry(saved_like(b"", snapshot))
    after, may_write, facts = capture.end_state()
    table["may_write"] = [*given.get("may_write", ()), *may_write] or None
    table["files"] = facts or None
    step = load_draft(suite, table, beside).steps[0]
    runs = [attempt.runs[0]._replace(step=step) for attempt in capture.attempts]
    table["forbid"] = absent_signs(runs) or None
    if run.report:
        table["errors"] = len(run.report.errors()) or None
        added = revise(run, suite.cases, [each.report for each in runs[1:] if each.report]).added
        table["finding"] = list(map(finding_table, added)) or None
    case = replace(load_draft(suite, table, beside), fixture=files, end_state=after)
    if after is not None:
        beside |= {"after": FOLDER} | {f"after/{path}": entry for path, entry in as_stored(after).items()}

    at_odds = [seen for seen in earlier if seen.exit_code != run.seen.exit_code]
    _prove(case, [*(each.seen for each in runs), *at_odds], session)
    if not (run.report or run.seen.stdout or run.seen.stderr or after or facts):
        capture.notes.append("It printed and wrote nothing, so the case checks little but the exit code.")
    if errors := table.get("errors"):
        capture.notes.append(f"WARNING: its report lists {count(errors, 'error')}, which the case expects.")
    return NewCase(table, beside, case, capture.notes)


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
    if table.stderr_matches is None and has_stderr:
        names.append("stderr")
    return [*names, "report"] if spec else names


def _prove(case: Case, runs: Sequence[Observation], session: Session) -> None:
    """It is green on every run that was seen, and red on a program that does nothing."""
    for seen in runs:
        if check := judge(case, [seen], session.binary.is_graalvm, session.binary.tag).failure:
            message = f"two runs on the same files differ\n{check.check}: {check.message}"
            raise Refusal("flaky", message, "A case needs arguments and files that give one result.")
    if recording.passes_idle(case):
        raise SuiteError(
            "the case would check nothing, and nothing was written: a program that does nothing would pass",
            "Give it files that it has work to do on, or arguments that make it print its result.",
        )


def add_case(
    suite: Suite,
    name: str,
    repo: Path | None,
    args: Sequence[str],
    options: Options,
    progress: Progress,
    stdin: str = "",
) -> list[str]:
    """Returns what to tell the user."""
    if not re.fullmatch(_NAME, name):
        hint = "Use up to 80 letters, digits and hyphens, such as two-places."
        raise SuiteError(f"{name!r} cannot be a case's name, which is a folder's name on every system", hint)
    folder = suite.cases_folder / name
    refuse_to_overwrite(folder)
    own = [suite.folder, suite.path, *(case.folder for case in suite.cases)]  # the sample may hold the suite
    if suite.report and suite.report.schema:
        own.append(suite.report.schema.path)
    with recording.open_host(suite, options, progress) as session, progress.task(f"running {name}"):
        inputs = take_inputs(repo, args, stdin, session.binary.artifact.binary, own, suite.table.run.args)
        given: dict[str, Any] = {"args": inputs.args or None, "stdin": inputs.stdin or None}
        report = given["report"] = _own_report(session, given, inputs.files)
        new = record_case(session, given, inputs.files)
    new.write(folder)

    lines = [f"Wrote {folder}. It expects: {new.summary}.", *new.notes, *inputs.notes]
    if suite.report and report is not None:
        lines.append(f"The suite's [report] does not fit this output, so: report = {value_text(report)}.")
    if report and "sampled" in report:
        lines.append("WARNING: a field that the suite's sample always filled is absent or empty here.")
    lines += [*hidden_from_git([folder]), f"Check {folder / 'case.toml'}."]
    is_met = meets_tripwire(suite, [*suite.cases, new.case])
    if is_met and tripwire_is_off(suite):
        lines.append(f"The cases now have enough findings: remove tripwire = false from {suite.path}.")
    elif not is_met and not tripwire_is_off(suite):
        lines.append("The tripwire still needs a case with a finding in two places. Add one.")
    return lines


def _own_report(session: Session, given: dict[str, Any], files: Tree) -> Any:
    """The case's `report`. None where the suite's fits as it is."""
    suite = session.suite
    draft = replace(load_draft(suite, given | {"report": False}), fixture=files)
    seen = session.attempt(draft, (), keep=False).seen
    own = _other_report(suite, given["args"], seen) if given["args"] else {}
    if own is None:
        return False if suite.report else None
    if spec := load_draft(suite, given | {"report": own or True}).steps[0].report:
        own |= fit_report(spec, seen, session.binary.is_graalvm is not False)
    return own or None


def _other_report(suite: Suite, args: Sequence[str], seen: Observation) -> dict[str, Any] | None:
    """Another command of the tool may print the suite's report, JSON of its own, or text, which is None."""
    spec = suite.report
    if spec and (_command(args, seen) == _command(suite.table.run.args, seen) or _is_of_suite(spec, seen)):
        return {}
    for origin in ("file", "stdout"):
        report = read_report(ReportSpec(origin=origin), seen).report
        if report and report.document and isinstance(report.document, dict | list):
            unset = [key for key in ("schema", "findings", "errors", "volatile") if getattr(spec, key, None)]
            return {"from": origin, "format": "json"} | dict.fromkeys(unset, False)
    return None


def _command(args: Sequence[str], seen: Observation) -> list[str]:
    """The words, but for what it is run on."""
    return [word for word in args if word not in seen.before and not word.startswith(("{repo}", "."))]


def _is_of_suite(spec: ReportSpec, seen: Observation) -> bool:
    """A damaged report counts too, so that it is refused and not recorded as text."""
    reading, data = read_report(spec, seen), (report_bytes(spec, seen) or b"").strip()
    report = reading.report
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
