"""`parity`: the binary and its reference run on the same input, and must agree. It needs no expectations."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from harness.errors import NoVerdict, SuiteError
from harness.judge.attempt import Attempt, in_step
from harness.judge.observation import Observation
from harness.judge.populated import check_hollow
from harness.judge.registry import RULES, Holds
from harness.judge.side_effects import changed_paths
from harness.judge.snapshots import check_output
from harness.judge.step_run import StepRun, report_bytes
from harness.pipeline import Pipeline
from harness.probes.comparison import Comparison
from harness.progress import SILENT, Progress
from harness.record.reruns import further_runs
from harness.record.sample_folder import read_sample
from harness.release.fetching import Binary
from harness.result import CaseResult, Check, Result, recorded_in
from harness.run.session import Session
from harness.suite.case import Case, default_case
from harness.suite.load import Suite
from harness.suite.model import HOST
from harness.suite.selection import ALL, Options
from harness.text import count, decoded, first_lines, without_colour
from harness.versions import version_of

# The checks that the reference must pass, and those that the binary must before it is compared.
_FINISHED = frozenset(rule.name for rule in RULES if rule.fatal and rule.holds == Holds.FOR_ANY_INPUT)
_SOUND = _FINISHED | {rule.name for rule in RULES if rule.substance}
_CITED_NAME = re.compile(r"(?<![\w.-])([\w.-]+)[:(][0-9]")
_USAGE = re.compile(
    r"(?i)^\W*(?:usage(?: of \S+)?(?::|\s*$)|synopsis\s*$)|\b(?:try|see|run|use)\b.{0,80}--help\b"
)
_OPTION = re.compile(r"\s{1,8}(?:-\w, )?--?[a-zA-Z][\w-]*(?:[ =]\S+)?\s{2,}\w")
_ASKS_FOR_HELP = {"--help", "-help", "-h", "-?", "/?", "help"}


def parity(
    suite: Suite, options: Options, against: str | None, repo: Path | None, progress: Progress = SILENT
) -> Result:
    if against is not None and not against.strip():
        raise SuiteError(
            "--against is empty", "Name a release, or leave it out to use the reference platform."
        )
    if not against and not suite.table.reference:
        raise SuiteError(f"{suite.path}: reference: parity needs this key, or --against RELEASE")
    if options.environment == ALL or (repo and options.cases):
        raise SuiteError("parity takes one environment, and either --repo or --case")
    checks: list[Check] = []
    outcomes: list[Outcome] = []
    with Pipeline(suite, options, progress, "parity") as pipeline, ExitStack() as cleanup:
        cases = pipeline.cases
        if repo:
            files = read_sample(repo, suite.table.run.args).files
            cases = [default_case(suite.table, suite.report, repo.resolve().name, files)]
        if pipeline.binary is None:
            return pipeline.result
        with recorded_in(checks, "parity"):
            theirs = open_reference(pipeline, against, cleanup)
            pair = Pair(pipeline.open(suite.environments[options.environment]), theirs)
            rerun_flags = ["--against", against] if against else []
            outcomes = pair.ours.each(cases, partial(_run_case, pair, rerun_flags))
            taken = [outcome for outcome in outcomes if outcome.result.verdict != "skipped"]
            if any(outcome.reference for outcome in taken):
                checks.append(Check("reference", "pass", _name_of(theirs.binary)))
            if taken and _never_started(taken):
                checks.append(Check("parity", "error", "the reference gave no report in any case"))
                # What it printed in cases without a report is its own failure to start.
                outcomes = [outcome for outcome in taken if not outcome.reference]
            elif taken:
                checks.append(_conclusion(taken))
        return pipeline.summarise([outcome.result for outcome in outcomes], checks)


def open_reference(ours: Pipeline, against: str | None, cleanup: ExitStack) -> Session:
    """The suite's reference platform, or the release `against`. Raises NoVerdict if it cannot be had."""
    suite, asked, binary = ours.suite, ours.options, ours.binary
    assert binary
    if against:  # --from names the new build; the old one comes from the suite's source
        source = asked.source if "{tag}" in (asked.source or "") else None
        options = Options(release=against, source=source, platform=binary.platform.name)
    else:
        source = None if asked.from_one_file else asked.source
        options = Options(release=binary.tag, source=source, platform=suite.table.reference)
    theirs = cleanup.enter_context(Pipeline(suite, options, ours.progress, "parity"))
    if theirs.binary is None:
        problem = next(check for check in (*theirs.result.checks, *theirs.result.file_checks) if check.blocks)
        raise NoVerdict(f"the reference cannot be had: {problem.message}", problem.hint)
    if theirs.binary.artifact.binary_sha256 == binary.artifact.binary_sha256:
        raise NoVerdict(f"the reference, {_name_of(theirs.binary)}, is the very same file")
    environment = asked.environment if against else HOST
    return theirs.open(suite.environments[environment])


def _name_of(binary: Binary) -> str:
    return f"{binary.artifact.asset} {binary.tag or ''}".strip()


class Pair:
    """A binary and its reference. When the first is interrupted, so is the second."""

    def __init__(self, ours: Session, theirs: Session) -> None:
        self.ours, self.theirs = ours, theirs
        ours.companions.append(theirs)
        versions = {version_of(session.binary.tag) for session in (ours, theirs)}
        self._versions = []  # to blank on both sides
        if len(versions) == 2:
            # A version as short as "2" would blank every such digit.
            self._versions = [version for version in versions if version and len(version) > 3]

    def takes(self, case: Case) -> bool:
        reference = self.theirs.binary
        return self.ours.takes(case) and case.applies_to(
            reference.platform.name, self.ours.environment.name, reference.tag
        )

    def run_reference(self, case: Case) -> Attempt:
        """It fails only where the reference did not finish: it crashed, or left no well-formed report."""
        return self.theirs.attempt(case, _FINISHED, keep=False)

    def compare(self, case: Case, ours: Attempt, theirs: Attempt) -> list[Check]:
        """Step by step, up to the first that differs."""

        rerun = cache(partial(further_runs, self.theirs, case, theirs, _FINISHED))

        def reruns_of(index: int) -> list[Observation]:
            return [attempt.runs[index].seen for attempt in rerun()]

        checks: list[Check] = []
        for index, (mine, other) in enumerate(zip(ours.runs, theirs.runs, strict=False)):
            comparison = Comparison(mine, other, self._versions, partial(reruns_of, index))
            checks += [in_step(check, mine.step.number) for check in comparison.checks()]
            if any(check.blocks for check in checks):
                break
        return checks


class Outcome(NamedTuple):
    case: Case
    result: CaseResult
    reference: Counter[str]  # how much it put out, by noun; empty unless it ran


def _run_case(pair: Pair, rerun_flags: Sequence[str], case: Case) -> Outcome:
    session = pair.ours
    if not pair.takes(case):
        whose = "the reference's" if session.takes(case) else "this"
        reason = Check("selection", "skipped", f"not for {whose} platform, environment or release")
        return Outcome(case, session.result_without_run(case, [reason]), Counter())
    errors: list[Check] = []
    output: Counter[str] = Counter()
    with recorded_in(errors, "reference"):
        theirs = pair.run_reference(case)
        if failure := theirs.failure:
            raise NoVerdict(f"the reference does not run: {failure.message}", failure.hint)
        ours = _sound_attempt(session, case)
        for run, mine in zip(theirs.runs, ours.runs, strict=False):
            _require_working(session.suite, run, mine.seen)
        if not ours.failure:  # a crash or a hollow report says more than a list of differences
            ours = ours.plus(*pair.compare(case, ours, theirs))
        for run in theirs.runs:
            output.update(_count_output(run))
        if ours.failure and ours.failure.step:  # a result shows the output of its last step
            ours = ours._replace(runs=ours.runs[: ours.failure.step])
        result = session.result_of(case, ours)
    if errors:
        result = session.result_without_run(case, errors)
    rerun = ""
    if result.rerun and case.fixture is None:  # a --repo tree is no case that could be named
        rerun = session.rerun("parity", case, *rerun_flags)
    return Outcome(case, structs.replace(result, rerun=rerun), output)


def _sound_attempt(session: Session, case: Case) -> Attempt:
    attempt = session.attempt(case, _SOUND)
    if attempt.failure:
        return attempt
    for run in attempt.runs:  # two hollow reports never agree, even where the case skips that check
        if run.report and (hollow := check_hollow(run.report, run.graalvm)):
            return attempt.plus(in_step(hollow, run.step.number))
    return attempt


def _require_working(suite: Suite, theirs: StepRun, ours: Observation) -> None:
    """With no report to vouch for it, a usage error or a launcher's complaint looks like any other output."""
    seen, step = theirs.seen, theirs.step
    if _shows_work(theirs):
        return
    where = f"in step {step.number} " if step.number else ""
    said = first_lines(decoded(seen.stderr or seen.stdout))
    if seen.exit_code == 0 and _is_usage(seen) and not _asks_for_usage(theirs):
        raise NoVerdict(
            f"the reference does not run: {where}it only prints its usage{said}",
            "Check args. If that text is meant, say so with stdout_matches or stderr_matches.",
        )
    if seen.exit_code == 0:
        return
    is_silent = bool(ours.stdout) and not seen.stdout
    if seen.exit_code not in _exit_codes(suite, theirs) or is_silent or check_output(theirs).blocks:
        raise NoVerdict(
            f"the reference does not run: {where}it exited {seen.exit_code} with no sign of work{said}",
            "If that is how it ends on such input, a case must say so with exit_code.\n"
            "--repo takes its args from [run], and its exit codes from cases with files and those args.",
        )


def _exit_codes(suite: Suite, run: StepRun) -> set[int]:
    """Those that the suite knows a working run to have."""
    if run.case.fixture is None:
        return {run.step.table.exit_code}
    codes: set[int] = set()
    for case in suite.cases:
        if case.files():
            codes.update(step.table.exit_code for step in case.steps if step.args == run.step.args)
    return codes


def _has_report(run: StepRun) -> bool:
    """Empty output is valid JSON Lines, so a report that parses may still be none."""
    return bool(run.report and (report_bytes(run.report.spec, run.seen) or b"").strip())


def _files_written(run: StepRun) -> int:
    changes = changed_paths(run.seen.before, run.seen.after, run.case.table.may_write)
    entries = [run.seen.after.get(path) or run.seen.before[path] for path in changes]
    return sum(entry.kind != "folder" for entry in entries)


def _shows_work(run: StepRun) -> bool:
    """It gave a report, changed the copy, or cited a line of a file in it."""
    seen = run.seen
    if _has_report(run) or _files_written(run):
        return True
    if seen.after != seen.before and not _is_usage(seen):  # a tool may set up its cache before it gives up
        return True
    cited = set(_CITED_NAME.findall(decoded(seen.stdout + b"\n" + seen.stderr)))
    return any(posixpath.basename(path) in cited for path in seen.before)


def _is_usage(seen: Observation) -> bool:
    """A line that is also in the input does not count: a formatter may print a script's own help."""
    for stream in (seen.stdout, seen.stderr):
        lines = [line for line in without_colour(decoded(stream[:20_000])).splitlines() if line.strip()]
        options = [line for line in lines if _OPTION.match(line)]
        signs = [line for line in lines[:12] if _USAGE.search(line)]
        if len(options) >= 3:
            signs.append(options[2])
        for sign in signs:
            words = " ".join(sign.split()[:2]).encode()
            if not any(words in entry.data for entry in seen.before.values()):
                return True
    return False


def _asks_for_usage(run: StepRun) -> bool:
    return check_output(run).verdict == "pass" or not _ASKS_FOR_HELP.isdisjoint(run.step.args)


def _count_output(run: StepRun) -> Counter[str]:
    seen = run.seen
    if run.report and run.report.spec.findings:
        return Counter({"step": 1, "finding": len(run.report.findings), "report": _has_report(run)})
    if _has_report(run):
        return Counter({"step": 1, "report": 1, "written file": _files_written(run)})
    if not _shows_work(run) and _is_usage(seen):
        is_wrong_call = bool(run.step.table.args and run.step.table.exit_code)  # on purpose
        return Counter({"step": 1, "refusal": not (is_wrong_call or _asks_for_usage(run))})
    lines = sum(len(stream.splitlines()) for stream in (seen.stdout, seen.stderr, seen.report_file or b""))
    return Counter({"step": 1, "line": lines, "written file": _files_written(run)})


def _never_started(outcomes: Sequence[Outcome]) -> bool:
    with_reports = [outcome for outcome in outcomes if outcome.case.reports]
    return bool(with_reports) and not any(outcome.reference for outcome in with_reports)


def _conclusion(outcomes: Sequence[Outcome]) -> Check:
    cases = count(len(outcomes), "case")
    if failed := sum(outcome.result.verdict == "fail" for outcome in outcomes):
        return Check("parity", "fail", f"no agreement with the reference in {failed:,} of {cases}")
    if untried := sum(outcome.result.verdict == "error" for outcome in outcomes):
        return Check("parity", "error", f"{untried:,} of {cases} could not be compared")
    total: Counter[str] = Counter()
    for outcome in outcomes:
        total.update(outcome.reference)
    has_findings = "finding" in total  # even if it counted none
    nouns = [noun for noun in ("report", "line") if total[noun]]
    if has_findings:
        nouns = ["finding"]
    if total["written file"]:
        nouns.append("written file")
    compared = " and ".join(count(total[noun], noun) for noun in nouns) or "only exit codes"
    message = f"{compared} compared in {cases}"
    if any(total[noun] for noun in nouns):
        return Check("parity", "pass", message)
    if total["refusal"]:
        hint = "Check args, or add a case in which the tool does its work."
        return Check("parity", "error", "both sides print their usage, and no case shows more", hint)
    wanted = "has findings" if has_findings else "makes the tool print or write something"
    return Check("parity", "warn", message, f"Agreeing on nothing proves little. Use input that {wanted}.")
