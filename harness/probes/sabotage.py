"""`sabotage`: corrupts what a green run recorded and judges it again, to prove that the suite can fail."""

import json
from collections.abc import Callable, Collection, Iterator
from textwrap import indent
from typing import Any, NamedTuple

from msgspec import structs

from harness.checks.judge import judge, report_bytes
from harness.checks.report import Report
from harness.pipeline.station import Attempt, Station
from harness.probes.corruptions import corruptions
from harness.probes.presumed import presume_report
from harness.query import same_value
from harness.result import CaseResult, Check
from harness.runners.base import Observation
from harness.suite.case import Case
from harness.text import count, some

NOISE = b"INFO loading configuration\n"
_FIELDS = {"stdout": "stdout", "stderr": "stderr", "file": "report_file"}
_LAYOUTS: tuple[dict[str, Any], ...] = ({"indent": 2}, {"separators": (",", ":")}, {}, {"indent": 4})


class Sabotaged(NamedTuple):
    name: str
    seen: Observation
    remedy: str
    vital: bool = False


class Outcome(NamedTuple):
    case: str
    caught: bool
    vital: bool
    remedy: str


class Saboteur:
    """A probe for the engine. Afterwards, `checks` says what survived."""

    def __init__(self) -> None:
        self._outcomes: list[tuple[str, Outcome]] = []
        self._idle_passes: list[str] = []

    def __call__(self, station: Station, case: Case, attempt: Attempt) -> list[CaseResult]:
        seen = attempt.seen
        report, missing_keys = presume_report(station.suite, case, seen)
        has_reports = any(other.report for other in station.suite.cases)
        sabotages = [*_of_process(case, seen, report, has_reports)]
        if report:
            sabotages += _of_report(case, seen, report, missing_keys)
        for name, corrupted, remedy, vital in sabotages:
            if corrupted != seen:
                self._outcomes.append((name, Outcome(case.name, _fails(case, corrupted), vital, remedy)))
        idle = structs.replace(seen, exit_code=0, stdout=b"", stderr=b"", report_file=None, after=seen.before)
        if not _fails(case, idle):
            self._idle_passes.append(case.name)
        return []

    def checks(self) -> list[Check]:
        by_name: dict[str, list[Outcome]] = {}
        for name, outcome in sorted(self._outcomes, key=lambda pair: pair[1].case):
            by_name.setdefault(name, []).append(outcome)
        if not by_name:
            return [Check("sabotage", "error", "no case passed, so there was nothing to corrupt")]
        survivors = {name: found for name, found in by_name.items() if not any(one.caught for one in found)}
        checks = [
            _survivor(name, found) for name, found in survivors.items() if not _is_within(name, survivors)
        ]
        checks.sort(key=lambda check: check.verdict != "fail")
        if self._idle_passes:
            message = (
                f"still passing with a binary that does nothing: {some(sorted(set(self._idle_passes)), 20)}"
            )
            checks.append(
                Check("idle", "warn", message, "Give each a report, a stdout_matches or an after/ folder.")
            )
        caught = f"{len(by_name) - len(survivors):,} of {count(len(by_name), 'fault')} caught"
        return [
            *checks,
            Check("sabotage", "pass", f"{caught}, in {count(len(self._outcomes), 'corrupted run')}"),
        ]


def _is_within(name: str, survivors: Collection[str]) -> bool:
    """Where nothing notices the loss of a whole field, the fields inside it go without saying."""
    holders = (name[:index] for index, character in enumerate(name) if character in ".[")
    return any(f"{holder} nulled" in survivors for holder in holders)


def _survivor(name: str, outcomes: list[Outcome]) -> Check:
    shown = next((outcome for outcome in outcomes if outcome.vital), outcomes[0])
    message = f"{name}, in {count(len({outcome.case for outcome in outcomes}), 'case')}"
    hint = f"Add to {shown.case}/case.toml:\n{indent(shown.remedy, '  ')}"
    return Check("survivor", "fail" if shown.vital else "warn", message, hint)


def _fails(case: Case, seen: Observation) -> bool:
    return any(check.verdict == "fail" for check in judge(case, seen).checks)


def _of_process(
    case: Case, seen: Observation, report: Report | None, has_reports: bool
) -> Iterator[Sabotaged]:
    wrong_code = structs.replace(seen, exit_code=0 if seen.exit_code else 1)
    remedy = f"exit_code = {seen.exit_code}  # and take exit-code out of skip"
    yield Sabotaged("a wrong exit code", wrong_code, remedy, vital=True)
    origin = report.spec.origin if report else "stdout" if seen.stdout else "stderr"
    data = (report_bytes(report.spec, seen) if report else getattr(seen, origin)) or b""
    if not data.strip() or (has_reports and not report):
        return
    remedy = '[report]\nformat = "json"' if report else f'{origin}_matches = "what it must print"'
    # Where plain text is all that a tool yields, losing it is how findings get lost.
    is_the_product = bool(report) or (origin == "stdout" and case.files_after() is None)
    for name, corrupted in {
        "an empty stream": b"",
        "a cut stream": data[: len(data) // 2],
        "noise before the output": NOISE + data,
        "noise after the output": data + NOISE,
    }.items():
        yield Sabotaged(name, _with_stream(seen, origin, corrupted), remedy, is_the_product and not corrupted)


def _of_report(case: Case, seen: Observation, report: Report, missing_keys: str) -> Iterator[Sabotaged]:
    write = _writer(case, seen, report)
    original = json.dumps(report.document)
    for name, change, remedy, vital in corruptions(report):
        document = json.loads(original)
        change(document)
        if not same_value(document, report.document):
            prelude = f"[report]\n{missing_keys}\n" * bool(missing_keys and vital)
            yield Sabotaged(name, write(document), prelude + remedy, vital)


def _writer(case: Case, seen: Observation, report: Report) -> Callable[[Any], Observation]:
    """Writes a report in a layout that the case passes with, so that only the corruption can fail it."""

    def in_layout(layout: dict[str, Any]) -> Callable[[Any], Observation]:
        def write(document: Any) -> Observation:
            if report.spec.format == "jsonl":
                text = "".join(json.dumps(line, **layout).replace("\n", "") + "\n" for line in document)
            else:
                text = json.dumps(document, **layout) + "\n"
            return _with_stream(seen, report.spec.origin, text.encode(errors="replace"))

        return write

    writers = [
        in_layout(layout | {"ensure_ascii": escaped}) for layout in _LAYOUTS for escaped in (False, True)
    ]
    return next((write for write in writers if not _fails(case, write(report.document))), writers[0])


def _with_stream(seen: Observation, origin: str, data: bytes) -> Observation:
    return structs.replace(seen, **{_FIELDS[origin]: data})
