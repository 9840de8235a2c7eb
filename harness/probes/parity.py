"""`parity`: the binary and its reference run on the same input, and must agree. It needs no expectations."""

import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from msgspec import structs

from harness import engine
from harness.checks.expectations import check_output
from harness.checks.populated import check_hollow
from harness.errors import NoVerdict, SuiteError
from harness.pipeline.recording import recorded_in, recording
from harness.pipeline.selection import ALL, Options, choose_cases
from harness.pipeline.station import Attempt, Station, open_station
from harness.pipeline.subject import Subject
from harness.probes.comparison import compare
from harness.progress import SILENT, Progress
from harness.result import CaseResult, Check, Result
from harness.runners.base import Observation
from harness.suite.case import Case, default_case
from harness.suite.load import Suite
from harness.suite.model import HOST
from harness.text import count, decoded, first_lines
from harness.tree import Tree, read_tree
from harness.versions import version_of

_CITED_NAME = re.compile(r"(?<![\w.-])([\w.-]+)[:(][0-9]")


def reference_of(subject: Subject, against: str | None, result: Result, progress: Progress) -> Subject:
    suite = subject.suite
    if against:  # --from names the new build; the old one comes from the suite's source
        source = subject.options.source if "{tag}" in (subject.options.source or "") else None
        options = Options(release=against, source=source, platform=subject.platform.name)
    else:
        source = None if subject.options.from_one_file else subject.options.source
        options = Options(release=subject.tag, source=source, platform=suite.table.reference)
    with recording("parity", suite, options) as fetched:
        reference = engine.prepare(suite, options, fetched, progress)
    checks = [*fetched.checks, *fetched.file_checks]
    if reference is None:
        problem = next(check for check in checks if check.verdict in ("fail", "error"))
        raise NoVerdict(f"the reference cannot be had: {problem.message}", problem.hint)
    if reference.artifact.binary_sha256 == subject.artifact.binary_sha256:
        raise NoVerdict(
            f"the reference, {reference.artifact.asset} {reference.tag or ''}, is the very same file"
        )
    result.checks.append(
        Check("reference", "pass", f"{reference.artifact.asset} {reference.tag or ''}".strip())
    )
    return reference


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
    if seen.exit_code not in codes or is_mute or check_output(case, seen).verdict == "fail":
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
    cases = [default_case(suite.table, suite.report, repo)] if repo else choose_cases(suite, options.cases)
    files = read_tree(repo, leave_out=[".git"]) if repo else None
    with recording("parity", suite, options) as result:
        subject = engine.prepare(suite, options, result, progress)
        if subject is None:
            return result
        reference = reference_of(subject, against, result, progress)
        environment = suite.environments[options.environment]
        with (
            open_station(subject, environment, progress) as ours,
            open_station(reference, environment if against else suite.environments[HOST], progress) as theirs,
        ):
            pair = Pair(ours, theirs, files)
            try:
                result.cases = ours.each(cases, pair.compare)
            except KeyboardInterrupt:
                theirs.runner.abort()
                raise
        engine.require_a_case(result)
        result.checks.append(pair.conclusion([case for case in cases if pair.takes(case)], result))
    return result


class Pair:
    def __init__(self, ours: Station, theirs: Station, files: Tree | None) -> None:
        self.ours, self.theirs, self.files = ours, theirs, files
        versions = {version_of(station.subject.tag) for station in (ours, theirs)}
        # A version as short as "2" would blank every such digit.
        self.versions = [v for v in versions if v and len(v) > 3] if len(versions) == 2 else []
        self.findings_compared: list[int] = []

    def takes(self, case: Case) -> bool:
        reference = self.theirs.subject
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
                ours.checks.extend(compare(case, ours, theirs, self.versions))
            self.findings_compared += [len(theirs.report.findings)] if theirs.report else []
            result = self.ours.result_of(case, ours)
            result.rerun = ""
            return result
        return structs.replace(self.ours.result_without_run(case, errors), rerun="")

    def conclusion(self, cases: list[Case], result: Result) -> Check:
        if any(case.report for case in cases) and not self.findings_compared:
            # Whatever it printed in the cases without a report is then its own failure to start.
            result.cases = [case for case in result.cases if case.verdict == "error"]
            return Check("parity", "error", "the reference gave no report in any case")
        total = sum(self.findings_compared)
        message = f"{count(total, 'finding')} compared in {count(len(cases), 'case')}"
        if not total and any(case.report and case.report.findings for case in cases):
            return Check(
                "parity", "warn", message, "Agreeing on nothing proves little. Use input that has findings."
            )
        return Check("parity", "pass", message)

    def _exit_codes(self, case: Case) -> set[int]:
        if self.files is None:
            return {case.table.exit_code}
        cases = self.ours.suite.cases
        return {other.table.exit_code for other in cases if other.args == case.args and other.files()}

    def _attempt(self, station: Station, case: Case) -> Attempt:
        invocation = station.invocation(case)
        if self.files is not None:
            invocation = structs.replace(invocation, files=self.files)
        attempt = station.attempt(case, invocation, _SOUNDNESS)
        # Whatever a case skips `populated` for, agreement on hollow reports is none.
        if attempt.report and "populated" in case.table.skip:
            hollow = check_hollow(attempt.report, station.subject.is_graalvm)
            attempt.checks.extend([hollow] if hollow else [])
        return attempt
