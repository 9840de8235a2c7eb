"""Runs an unknown binary a few times, to learn how it is called and what it reports."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness.authoring.infer.findings import is_one_finding
from harness.authoring.infer.hollow import refuse_hollow
from harness.authoring.infer.report_table import infer_report, spec_of
from harness.authoring.infer.sample import find_stream, is_json, sample_of
from harness.authoring.inputs import split_flag
from harness.authoring.record import refusal, refuse_failures, refuse_giving_up, refuse_silent_failure
from harness.checks.crash import check_ending
from harness.checks.judge import judge
from harness.checks.report import Report
from harness.checks.step_run import report_bytes
from harness.runners.base import Observation
from harness.suite.case import Case
from harness.suite.report import ReportSpec
from harness.tree import Entry, Tree

Run = Callable[[Sequence[str], Tree], Observation]


class Survey(NamedTuple):
    args: list[str]
    runs: list[Observation]
    keys: dict[str, Any] | None = None  # of [report]; None for a binary that prints none
    schema: dict[str, Any] | None = None
    report: Report | None = None


def survey(
    run: Run, plain: Case, args: list[str], files: Tree, graalvm: bool, allow_empty: Sequence[str]
) -> Survey:
    """`plain` is a case that expects nothing. Raises BrokenRelease for a crash or a malformed report."""
    seen = run(args, files)
    stream = find_stream(seen, args)
    has_report = stream and (report_bytes(stream, seen) or b"").strip()
    if not has_report and not check_ending(seen) and (other := _other_args(args, seen)):
        again = run(other, files)
        if found := find_stream(again, other):
            args, seen, stream = other, again, found
    _refuse_unsound(plain, stream, seen)
    runs = [seen, run(args, files)]
    _refuse_unsound(plain, stream, runs[1])
    if stream is None:
        return Survey(args, runs)
    first = sample_of(stream, seen)
    if first and b"\n" not in (report_bytes(stream, seen) or b"").strip() and is_one_finding(first):
        stream = replace(stream, format="jsonl")
    samples = [sample for each in runs if (sample := sample_of(stream, each))]
    emptied = {name: Entry() if entry.kind == "file" else entry for name, entry in files.items()}
    blank = run(args, emptied)
    keys, schema = infer_report(samples, sample_of(stream, blank) if blank.exit_code == 0 else None, graalvm)
    report = samples[0].through(spec_of(keys))
    refuse_hollow(report, graalvm, allow_empty)
    is_unmoved = (blank.exit_code, report_bytes(stream, blank)) == (
        seen.exit_code,
        report_bytes(stream, seen),
    )
    refuse_giving_up(seen, report, for_any_input=is_unmoved)
    place = {"from": stream.origin} | ({"format": "jsonl"} if stream.format == "jsonl" else {})
    return Survey(args, runs, place | keys, schema, report)


def _other_args(args: list[str], seen: Observation) -> list[str] | None:
    """What the user may have meant, when their arguments gave no report."""
    if not args:
        return ["{repo}"]
    for index, word in enumerate(args):
        flag, value = split_flag(word)
        name = value.removeprefix("{repo}/").removeprefix("./")
        if name in seen.after and name not in seen.before and is_json(seen.after[name].data):
            return [*args[:index], flag + "{report}", *args[index + 1 :]]
    return None


def _refuse_unsound(plain: Case, stream: ReportSpec | None, seen: Observation) -> None:
    checks = judge(plain.with_steps(report=stream), [seen], only=("crash", "json")).checks
    refuse_failures(checks, ["crash"])
    if stream is None or not (report_bytes(stream, seen) or b"").strip():
        refuse_silent_failure(seen)
    for check in checks:  # the usual advice on case.toml would not help yet
        if check.verdict == "fail":
            raise refusal(check.check, check.message, check.hint.partition("\nIf this run prints none")[0])
