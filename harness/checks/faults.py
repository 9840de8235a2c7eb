"""Gathers faults by kind, so that 4,000 findings with the same one give one message with a count."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from harness.checks.report import Report
from harness.result import Check
from harness.text import count

KINDS_SHOWN = 3


class Fault(NamedTuple):
    noun: str  # what is counted
    problem: str  # follows the count: "without a severity"
    hint: str = ""


class Faults:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._counts: Counter[Fault] = Counter()
        self._first: dict[Fault, tuple[int, str]] = {}

    def add(self, fault: Fault, finding_index: int, describe: Callable[..., str], *seen: object) -> None:
        """Only the first of a kind is described, by `describe(*seen)`."""
        self._counts[fault] += 1
        if fault not in self._first:
            self._first[fault] = finding_index, describe(*seen)

    def failure(self, check: str) -> Check | None:
        lines = []
        for fault, (index, example) in list(self._first.items())[:KINDS_SHOWN]:
            lines.append(f"{count(self._counts[fault], fault.noun)} {fault.problem}")
            lines.append(f"  {self._report.address(index)}  {example}{and_more(self._counts[fault])}")
        return Check(check, "fail", "\n".join(lines), next(iter(self._first)).hint) if lines else None


def and_more(total: int) -> str:
    return f"   (and {total - 1:,} more)" if total > 1 else ""
