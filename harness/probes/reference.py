"""What `parity` compares with: how it is had, and whether a run of it is worth comparing with."""

import posixpath
import re
from collections.abc import Collection

from harness import engine
from harness.checks.expectations import check_output
from harness.errors import NoVerdict
from harness.pipeline.recording import recording
from harness.pipeline.selection import Options
from harness.pipeline.station import Attempt
from harness.pipeline.subject import Subject
from harness.progress import Progress
from harness.result import Check, Result
from harness.runners.base import Observation
from harness.suite.case import Case
from harness.text import decoded, first_lines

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
