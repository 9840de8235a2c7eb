"""`parity`: the binary and its reference run on the same input, and must agree. It needs no expectations."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.errors import NoVerdict, SuiteError
from harness.judge import masks
from harness.judge.attempt import Attempt, in_step
from harness.judge.json_diff import Difference, differences
from harness.judge.outcome import Observation, StepRun, report_bytes
from harness.judge.registry import RULES, Holds
from harness.judge.replies import offers_of
from harness.judge.report_checks import check_hollow
from harness.judge.side_effects import changed_paths, may_write
from harness.judge.snapshots import check_output
from harness.pipeline import Pipeline
from harness.probes.comparison import FILE, Mismatch, StepComparison, Tolerance
from harness.probes.previous import Previous
from harness.probes.variant_checks import cites_a_line
from harness.progress import SILENT, Progress
from harness.query import path_text
from harness.record.inputs import take_inputs
from harness.record.recording import further_runs
from harness.redaction import redacted
from harness.result import CaseResult, Check, Result, recorded_in
from harness.run.session import Session
from harness.suite.case import Case, default_case
from harness.suite.load import Suite
from harness.suite.selection import ALL, Options
from harness.text import as_text, brief, count, decoded, excerpts, first_lines, some
from harness.versions import version_of

GROUPS_SHOWN = 8
# The checks that the reference must pass, and those that the binary must before it is compared.
_FINISHED = frozenset(rule.name for rule in RULES if rule.fatal and rule.holds == Holds.FOR_ANY_INPUT)
_COMPARABLE = _FINISHED | {rule.name for rule in RULES if rule.substance}
_NO_WORD = r"[^A-Za-z]+|\b[mnu]?s\b"
_VOLATILE_HINT = "If a value may differ from run to run, add its query to volatile under [report]."


def parity(suite: Suite, options: Options, repo: Path | None, progress: Progress = SILENT) -> Result:
    against = options.against
    if against is not None and not against.strip():
        raise SuiteError("--against is empty", "Name a release, or leave it out for the reference platform.")
    if not against and not suite.table.reference:
        raise SuiteError(f"{suite.path}: reference: parity needs this key, or --against RELEASE")
    if options.environment == ALL or (repo and options.cases):
        raise SuiteError("parity takes one environment, and either --repo or --case")
    checks: list[Check] = []
    compared: list[Compared] = []
    with Pipeline(suite, options, progress, "parity") as pipeline, ExitStack() as cleanup:
        if pipeline.binary is None:
            return pipeline.result
        cases = pipeline.cases
        if repo:
            binary, args = pipeline.binary.artifact.binary, suite.table.run.args
            files = take_inputs(repo, (), "", binary, usual_args=args).files
            cases = [default_case(suite.table, suite.report, repo.resolve().name, files)]
        with recorded_in(checks, "parity"):
            reference = Previous(pipeline, against, cleanup)
            pair = Pair(pipeline.open(suite.environments[options.environment]), reference)
            compared = pair.ours.each(cases, partial(_run_case, pair))
            taken = [one for one in compared if one.result.verdict != "skipped"]
            if any(one.reference for one in taken):
                name = f"{reference.binary.artifact.asset} {reference.binary.tag or ''}"
                checks.append(Check("reference", "pass", name.strip()))
            has_run = [bool(one.reference) for one in taken if one.case.reports]
            if has_run and not any(has_run):
                checks.append(Check("parity", "error", "the reference gave no report in any case"))
                # What it printed in cases without a report is its own failure to start.
                compared = [one for one in taken if not one.reference]
            elif taken:
                checks.append(_conclusion(taken))
        return pipeline.summarise([one.result for one in compared], checks)


class Pair:
    """A binary and its reference."""

    def __init__(self, ours: Session, previous: Previous) -> None:
        self.ours, self.previous, self.theirs = ours, previous, previous.beside(ours)
        versions = {version_of(tag) for tag in (ours.binary.tag, previous.binary.tag)}
        # A version as short as "2" would blank every such digit.
        blanked = [version for version in versions if len(versions) == 2 and version and len(version) > 3]
        self._tolerance = Tolerance(versions=blanked)

    def takes(self, case: Case) -> bool:
        other, environment = self.theirs.binary, self.ours.environment.name
        return self.ours.takes(case) and case.applies_to(other.platform.name, environment, other.tag)

    def compare(self, case: Case, ours: Attempt, theirs: Attempt) -> list[Check]:
        """Step by step, up to the first that differs."""
        reruns = cache(partial(further_runs, self.theirs, case, theirs, _FINISHED))
        checks: list[Check] = []
        for index, run in enumerate(ours.runs[: len(theirs.runs)]):
            comparison = StepComparison(ours, theirs, index, reruns, self._tolerance)
            checks += [in_step(check, run.step.number) for check in _checks_of(comparison)]
            if any(check.blocks for check in checks):
                break
        return checks


def _checks_of(comparison: StepComparison) -> Iterator[Check]:
    ours, theirs = comparison.ours.run.seen.exit_code, comparison.theirs.run.seen.exit_code
    if ours == theirs:
        yield Check("exit-code", "pass", str(ours))
    else:
        yield Check("exit-code", "fail", f"it exited {ours}, the reference {theirs}")
    offered, due = offers_of(comparison.ours.run.seen), offers_of(comparison.theirs.run.seen)
    if lost := sorted(due - offered):
        yield Check("parity", "fail", f"only the reference has {some(lost)}")
    elif new := sorted(offered - due):
        yield Check("parity", "fail", f"the reference lacks {some(new)}")
    for name in comparison.streams():
        yield _check_reports(comparison) if name == "report" else _check_stream(comparison, name)
    yield from _check_files(comparison)


def _check_stream(comparison: StepComparison, name: str) -> Check:
    rerun = True
    if name == "stderr":  # it holds a JVM's warnings and a logger's lines, so only numbers are worth a rerun
        words = {re.sub(_NO_WORD, "", side.text(name)) for side in (comparison.ours, comparison.theirs)}
        rerun = len(words) == 1
    difference = comparison.problem(name, _where_it_differs, rerun=rerun)
    if not difference:
        return Check(name, "pass")
    hint = "If that may differ, mask it in the case's stdout_file." if name == "stdout" else ""
    return Check(name, "warn" if name == "stderr" else "fail", f"it {difference}", hint)


def _where_it_differs(mismatch: Mismatch) -> str:
    data = [text.encode(errors="surrogateescape") for text in (mismatch.found, mismatch.reference)]
    if None in map(as_text, data):
        return f"differs in its bytes: it has {len(data[0]):,}, the reference {len(data[1]):,}"
    theirs, ours = mismatch.expected, masks.with_masks_of(mismatch.expected, mismatch.found)
    if ours == theirs:
        theirs, ours = mismatch.reference, mismatch.found
    pairs = enumerate(zip_longest(theirs.split("\n"), ours.split("\n")), 1)
    number, lines = next((number, pair) for number, pair in pairs if pair[0] != pair[1])
    due, found = (redacted(line) if line is not None else "(the end)" for line in lines)
    shown = excerpts(due, found)
    return f"differs at line {number}\n  reference  {shown[0]!r}\n  this one   {shown[1]!r}"


def _check_files(comparison: StepComparison) -> Iterator[Check]:
    ours, theirs = comparison.ours.run, comparison.theirs.run
    free, changes = ours.case.table.may_write, {}
    for name in comparison.files():
        path = name.removeprefix(FILE)
        if not may_write(path, free) and (difference := _file_difference(comparison, name)):
            changes[path] = difference
    if changes:
        first = min(changes)
        message = f"it leaves other files than the reference: {some(list(changes))}\n{first} {changes[first]}"
        hint = f"If they may differ, set may_write = [{brief(first)}] in a case (native-smoke add makes one)."
        yield Check("side-effects", "fail", message, hint)
    for pattern in free:
        if _writes_to(pattern, theirs.seen) and not _writes_to(pattern, ours.seen):
            yield Check("side-effects", "warn", f"only the reference writes {pattern}")


def _file_difference(comparison: StepComparison, name: str) -> str | None:
    ours, theirs = comparison.ours.files.get(name), comparison.theirs.files.get(name)
    if ours is None:
        return "is missing" if theirs else None
    if theirs is None:
        return "is only here"
    if (ours.kind, ours.executable) != (theirs.kind, theirs.executable):
        return "differs in its type or its exec bit"
    return comparison.problem(name, _where_it_differs)


def _writes_to(pattern: str, seen: Observation) -> bool:
    return any(may_write(path, [pattern]) for path, _ in seen.before.items() ^ seen.after.items())


def _check_reports(comparison: StepComparison) -> Check:
    groups: defaultdict[tuple[str, str], list[Difference]] = defaultdict(list)
    if not comparison.agree("report"):
        for difference in differences(comparison.ours.document, comparison.theirs.document):
            groups[path_text(difference.at, any_index=True), difference.kind].append(difference)
    if not groups:
        return Check("parity", "pass", "the reports agree")
    lines = []
    for (path, kind), group in list(groups.items())[:GROUPS_SHOWN]:
        verb = kind if kind == "differs" else f"is {kind}"
        lines.append(f"{path} {verb} in {count(len(group), 'place')}\n  {group[0]}")
    if len(groups) > GROUPS_SHOWN:
        lines.append(f"and {count(len(groups) - GROUPS_SHOWN, 'more path')}")
    kinds = {kind for _, kind in groups}
    hint = _VOLATILE_HINT if "differs" in kinds else ""
    return Check("parity", "warn" if kinds == {"reordered"} else "fail", "\n".join(lines), hint)


class Compared(NamedTuple):
    case: Case
    result: CaseResult
    reference: Counter[str]  # how much it put out, by noun; empty unless it ran


def _run_case(pair: Pair, case: Case) -> Compared:
    session = pair.ours
    if not pair.takes(case):
        reason = Check("selection", "skipped", "not for the platform, environment or release of both sides")
        return Compared(case, session.result_without_run(case, [reason]), Counter())
    output: Counter[str] = Counter()
    with recorded_in([], "reference") as errors:
        theirs = pair.theirs.attempt(case, _FINISHED, keep=False)
        if failure := theirs.failure:
            raise NoVerdict(f"the reference does not run: {failure.message}", failure.hint)
        ours = session.attempt(case, _COMPARABLE)
        for run, mine in zip(theirs.runs, ours.runs, strict=False):
            _require_working(session.suite, run, mine.seen)
            output.update(_count_output(run))
            # Two hollow reports never agree, even where the case skips that check.
            if mine.report and not ours.failure and (hollow := check_hollow(mine.report, mine.graalvm)):
                ours = ours.plus(in_step(hollow, mine.step.number))
        if not ours.failure:  # a crash or a hollow report says more than a list of differences
            ours = ours.plus(*pair.compare(case, ours, theirs))
        if ours.failure and ours.failure.step:  # a result shows the output of its last step
            ours = ours._replace(runs=ours.runs[: ours.failure.step])
        result = session.result_of(case, ours)
    if errors:
        result, output = session.result_without_run(case, errors), Counter()
    is_named = case.fixture is None  # a --repo tree is not
    rerun = session.rerun("parity", case) if result.rerun and is_named else ""
    return Compared(case, replace(result, rerun=rerun), output)


def _require_working(suite: Suite, theirs: StepRun, ours: Observation) -> None:
    """With no report to vouch for it, a usage error or a launcher's complaint looks like any other output."""
    seen = theirs.seen
    if _has_report(theirs) or _files_written(theirs) or theirs.step.table.background:
        return
    # A tool may set up its cache before it refuses the call.
    if theirs.outcome != "refused" and (seen.after != seen.before or cites_a_line(seen)):
        return
    is_silent = bool(ours.stdout) and not seen.stdout
    has_failed = seen.exit_code and (is_silent or not _ends_as_expected(suite, theirs))
    if has_failed or (seen.exit_code == 0 and _is_unwanted_usage(theirs)):
        where = f"in step {theirs.step.number} " if theirs.step.number else ""
        said = first_lines(decoded(seen.stderr or seen.stdout))
        raise NoVerdict(
            f"the reference does not run: {where}it exited {seen.exit_code} with no sign of work{said}",
            "Check args. If that is meant, a case with those args must say so: exit_code, stdout_matches.",
        )


def _ends_as_expected(suite: Suite, run: StepRun) -> bool:
    """A --repo tree has no expectations, so it may end as any case with files and the same args does."""
    steps = [run.step]
    if run.case.fixture is not None:
        steps = [step for case in suite.cases if case.files() for step in case.steps]
    codes = {step.table.exit_code for step in steps if step.args == run.step.args}
    return run.seen.exit_code in codes and not check_output(run).blocks


def _has_report(run: StepRun) -> bool:
    """Empty output is valid JSON Lines, so a report that parses may still be none."""
    return bool(run.report and (report_bytes(run.report.spec, run.seen) or b"").strip())


def _files_written(run: StepRun) -> int:
    changes = changed_paths(run.seen.before, run.seen.after, run.case.table.may_write)
    entries = [run.seen.after.get(path) or run.seen.before[path] for path in changes]
    return sum(entry.kind != "folder" for entry in entries)


def _is_unwanted_usage(run: StepRun) -> bool:
    """A case may expect that text, or make a wrong call on purpose."""
    is_wrong_call = run.step.table.args and run.step.table.exit_code and run.seen.exit_code
    return run.outcome == "refused" and not is_wrong_call and check_output(run).verdict != "pass"


def _count_output(run: StepRun) -> Counter[str]:
    seen, written = run.seen, _files_written(run)
    if run.report and run.report.spec.findings:
        return Counter({"finding": len(run.report.findings)})
    if not (_has_report(run) or written) and (run.outcome == "refused" or "--help" in run.step.args):
        return Counter({"refusal": _is_unwanted_usage(run)})
    lines = sum(len(stream.splitlines()) for stream in (seen.stdout, seen.stderr, seen.report_file or b""))
    return Counter({"line": lines, "written file": written})


def _conclusion(compared: Sequence[Compared]) -> Check:
    cases = count(len(compared), "case")
    if failed := sum(one.result.verdict == "fail" for one in compared):
        return Check("parity", "fail", f"no agreement with the reference in {failed:,} of {cases}")
    if untried := sum(one.result.verdict == "error" for one in compared):
        return Check("parity", "error", f"{untried:,} of {cases} could not be compared")
    total: Counter[str] = Counter()
    for one in compared:
        total.update(one.reference)
    noun = "finding" if "finding" in total else "line"  # even if it counted none
    files = f" and {count(total['written file'], 'written file')}" if total["written file"] else ""
    message = f"{count(total[noun], noun)}{files} compared in {cases}"
    if total[noun] or files:
        return Check("parity", "pass", message)
    if total["refusal"]:
        hint = "Check args, or add a case in which the tool does its work."
        return Check("parity", "error", "both sides print their usage, and no case shows more", hint)
    hint = "Agreeing on nothing proves little. Use input that gives it work."
    return Check("parity", "warn", message, hint)
