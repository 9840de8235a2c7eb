"""`parity`: the binary and its reference run on the same input, and must agree. It needs no expectations."""

import posixpath
import re
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from msgspec import structs

from harness.checks.judge import Attempt
from harness.checks.populated import check_hollow
from harness.checks.snapshots import check_output
from harness.errors import NoVerdict, SuiteError
from harness.fetching import Binary
from harness.pipeline import Pipeline
from harness.probes.comparison import compare
from harness.progress import SILENT, Progress
from harness.result import CaseResult, Check, Result, recorded_in
from harness.runners.base import Observation
from harness.selection import ALL, Options
from harness.session import Session
from harness.suite.case import Case, default_case
from harness.suite.load import Suite
from harness.suite.model import HOST
from harness.text import count, decoded, first_lines
from harness.tree import read_tree
from harness.versions import version_of

_CITED_NAME = re.compile(r"(?<![\w.-])([\w.-]+)[:(][0-9]")


def open_reference(ours: Pipeline, against: str | None, cleanup: ExitStack) -> Session:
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
    return theirs.open(suite.environments[asked.environment if against else HOST])


def _name_of(binary: Binary) -> str:
    return f"{binary.artifact.asset} {binary.tag or ''}".strip()


def require_working(case: Case, theirs: Attempt, ours: Attempt, codes: Collection[int]) -> None:
    """`codes` are the exit codes that the suite knows a working run to have."""
    for check in theirs.checks:
        if check.verdict in ("fail", "error") and check.check != "populated":
            raise NoVerdict(f"the reference does not run: {check.message}", check.hint)
    seen = theirs.seen
    if theirs.report or seen.exit_code == 0 or _shows_work(seen):
        return
    # With no report to vouch for it, a usage error or a launcher's complaint looks like any other output.
    is_mute = bool(ours.seen.stdout) and not seen.stdout
    if seen.exit_code not in codes or is_mute or check_output(theirs.runs[-1]).verdict == "fail":
        said = first_lines(decoded(seen.stderr or seen.stdout))
        raise NoVerdict(
            f"the reference does not run: it exited {seen.exit_code} with no sign of work{said}",
            "If that is how it ends on such input, a case must say so with exit_code.\n"
            "--repo takes its args from [run], and its exit codes from cases with files and those args.",
        )


def _shows_work(seen: Observation) -> bool:
    """It changed the copy, or cited a line of a file in it."""
    cited = set(_CITED_NAME.findall(decoded(seen.stdout + b"\n" + seen.stderr)))
    return seen.after != seen.before or any(posixpath.basename(path) in cited for path in seen.before)


_SOUNDNESS = ("crash", "json", "populated")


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
    results: list[CaseResult] = []
    with Pipeline(suite, options, progress, "parity") as pipeline, ExitStack() as cleanup:
        cases = pipeline.cases
        if repo:
            files = read_tree(repo, leave_out=[".git"])
            cases = [default_case(suite.table, suite.report, repo.resolve().name, files)]
        if pipeline.binary is None:
            return pipeline.result
        with recorded_in(checks, "parity"):
            theirs = open_reference(pipeline, against, cleanup)
            checks.append(Check("reference", "pass", _name_of(theirs.binary)))
            pair = Pair(pipeline.open(suite.environments[options.environment]), theirs)
            try:
                results = pair.ours.each(cases, pair.compare)
            except KeyboardInterrupt:
                theirs.runner.abort()
                raise
            if taken := [case for case in cases if pair.takes(case)]:
                checks.append(pair.conclusion(taken))
                if checks[-1].blocks:  # what it printed in cases without a report is its own failure to start
                    results = [case for case in results if case.verdict == "error"]
        return pipeline.summarise(results, checks)


class Pair:
    def __init__(self, ours: Session, theirs: Session) -> None:
        self.ours, self.theirs = ours, theirs
        versions = {version_of(session.binary.tag) for session in (ours, theirs)}
        # A version as short as "2" would blank every such digit.
        self.versions = [v for v in versions if v and len(v) > 3] if len(versions) == 2 else []
        self.findings_compared: list[int] = []

    def takes(self, case: Case) -> bool:
        reference = self.theirs.binary
        return self.ours.takes(case) and case.applies_to(
            reference.platform.name, self.ours.environment.name, reference.tag
        )

    def compare(self, case: Case) -> CaseResult:
        if not self.takes(case):
            whose = "the reference's" if self.ours.takes(case) else "this"
            reason = Check("selection", "skipped", f"not for {whose} platform, environment or release")
            return self.ours.result_without_run(case, [reason])
        errors: list[Check] = []
        with recorded_in(errors, "reference"):
            theirs, ours = self._attempt(self.theirs, case), self._attempt(self.ours, case)
            require_working(case, theirs, ours, self._exit_codes(case))
            # A crash is no difference of detail, and two hollow reports do not agree.
            if ours.verdict != "fail":
                ours = ours.plus(*compare(case, ours, theirs, self.versions))
            self.findings_compared += [len(theirs.report.findings)] if theirs.report else []
            return structs.replace(self.ours.result_of(case, ours), rerun="")
        return structs.replace(self.ours.result_without_run(case, errors), rerun="")

    def conclusion(self, cases: list[Case]) -> Check:
        if any(case.reports for case in cases) and not self.findings_compared:
            return Check("parity", "error", "the reference gave no report in any case")
        total = sum(self.findings_compared)
        message = f"{count(total, 'finding')} compared in {count(len(cases), 'case')}"
        if not total and any(spec.findings for case in cases for spec in case.reports):
            return Check(
                "parity", "warn", message, "Agreeing on nothing proves little. Use input that has findings."
            )
        return Check("parity", "pass", message)

    def _exit_codes(self, case: Case) -> set[int]:
        step = case.steps[-1]
        if case.fixture is None:
            return {step.table.exit_code}
        with_files = [other for other in self.ours.suite.cases if other.files()]
        return {
            known.table.exit_code for other in with_files for known in other.steps if known.args == step.args
        }

    def _attempt(self, session: Session, case: Case) -> Attempt:
        attempt = session.attempt(case, _SOUNDNESS)
        # Whatever a case skips `populated` for, agreement on hollow reports is none.
        is_skipped = "populated" in attempt.runs[-1].step.skip
        if (
            is_skipped
            and attempt.report
            and (hollow := check_hollow(attempt.report, session.binary.is_graalvm))
        ):
            return attempt.plus(hollow)
        return attempt
