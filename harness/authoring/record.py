"""Runs the binary for `init`, `add` and `accept`, and refuses a run that must not become an expectation."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath

from harness.checks.registry import ALL_CHECKS
from harness.checks.report import Report
from harness.checks.side_effects import changed_paths
from harness.diagnose import explain
from harness.errors import BrokenRelease, NoVerdict
from harness.pipeline import Pipeline
from harness.progress import Progress
from harness.result import Check
from harness.runners.base import Observation
from harness.selection import Options
from harness.session import Session
from harness.suite.load import Suite
from harness.suite.model import HOST
from harness.text import brief, decoded, first_lines

_ERROR_KEYS = ("error", "errors", "fatal", "exception")
_SIGNAL_EXITS = range(132, 140)  # 128 plus SIGILL to SIGSEGV, as a shell or a launcher passes them on
_BY_HAND = "If that is right, write the case by hand, with exit_code = {}."


@contextmanager
def open_host(suite: Suite, options: Options, progress: Progress) -> Iterator[Session]:
    with Pipeline(suite, options, progress) as pipeline:
        if pipeline.binary is None:
            checks = [*pipeline.result.file_checks, *pipeline.result.checks]
            refuse_failures(checks, {check.check for check in checks})
            raise NoVerdict("there is no binary to run")
        yield pipeline.open(suite.environments[HOST])


def refuse_failures(checks: Sequence[Check], names: Collection[str] = ALL_CHECKS, case: str = "") -> None:
    for check in checks:
        if check.check not in names:
            continue
        if check.verdict == "fail":
            raise refusal(check.check, check.message, check.hint, case)
        if check.verdict == "error":
            raise NoVerdict(check.message, check.hint)


def refusal(check: str, message: str, hint: str, case: str = "") -> BrokenRelease:
    where = f" in the case {case}" if case else ""
    return BrokenRelease(check, f"refused{where}, and nothing was written\n{check}: {message}", hint)


def refuse_silent_failure(seen: Observation, case: str = "") -> None:
    """Without a report, a failure that prints no result cannot be told from a crash."""
    stdout, stderr = decoded(seen.stdout), decoded(seen.stderr)
    if seen.exit_code and (not stdout.strip() or re.search(r"(?im)^usage:", stdout)):
        raise refusal(
            "crash",
            f"it exited {seen.exit_code} without a report{first_lines(stderr or stdout)}",
            explain(stderr)
            or "Likely cause: it crashed or gave up, or the arguments are wrong.\n"
            "It runs alone in a copy of the folder, with none of your variables but PATH.",
            case,
        )


def refuse_signal_exit(seen: Observation, case: str = "") -> None:
    if seen.exit_code in _SIGNAL_EXITS:
        message = f"it exited {seen.exit_code}{first_lines(decoded(seen.stderr))}"
        cause = "Likely cause: it is a launcher, and the program that it started died of a signal."
        raise refusal("crash", message, f"{cause}\n{_BY_HAND.format(seen.exit_code)}", case)


def refuse_giving_up(
    seen: Observation, report: Report, case: str = "", *, for_any_input: bool = False
) -> None:
    """A tool may fail in JSON too. Without a findings query, it takes another sign that nothing was found."""
    document = report.document
    is_error = document == [] or (type(document) is dict and any(map(document.get, _ERROR_KEYS)))
    if seen.exit_code and not report.findings and (report.spec.findings or is_error or for_any_input):
        message = f"it exited {seen.exit_code}, and its report holds no finding: {brief(document, 300)}"
        stderr = decoded(seen.stderr)
        cause = explain(stderr) or "Likely cause: it gave up, or the arguments are wrong."
        raise refusal(
            "crash", message + first_lines(stderr), f"{cause}\n{_BY_HAND.format(seen.exit_code)}", case
        )


def written_paths(runs: Sequence[Observation]) -> list[str]:
    """Globs for `may_write` that cover what the runs changed in the copy."""
    each = [{_new_root(path, seen) for path in changed_paths(seen.before, seen.after, ())} for seen in runs]
    always = set.intersection(*each)
    patterns = set(map(glob.escape, always))
    varying: dict[tuple[PurePosixPath, str], list[str]] = {}  # names with a time or a random part
    for path in map(PurePosixPath, set.union(*each) - always):
        varying.setdefault((path.parent, path.suffix), []).append(str(path))
    for (_, suffix), paths in varying.items():
        shared = os.path.commonprefix(paths).removesuffix(suffix)  # noqa: RUF071 - of names, not folders
        stem = re.sub(r"[0-9][^/]*$|(?<=[._-])[^/._-]*$", "", shared)
        patterns.add(f"{glob.escape(stem)}*{glob.escape(suffix)}")
    return sorted(patterns)


def _new_root(path: str, seen: Observation) -> str:
    """A new folder stands for all that is in it."""
    folders = map(str, reversed(PurePosixPath(path).parents[:-1]))
    return next((folder for folder in folders if folder not in seen.before), path)
