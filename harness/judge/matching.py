"""Pairs expected findings with reported ones, one to one, in any order."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from harness.judge.report import Finding, Report
from harness.query import same_value
from harness.suite.case import ExpectedFinding, Place

FEW = 3


def pair_findings(expected: Sequence[ExpectedFinding], report: Report) -> dict[int, int]:
    """As many pairs as there can be: an expectation's index to a finding's."""
    index = _index(expected, report) if len(expected) > FEW else None  # for a few it costs more than it saves
    shared: dict[str, list[int]] = {}  # equal expectations get the same list
    candidates = []
    for wanted in expected:
        key = repr(wanted)
        if key not in shared:
            listed = [index[feature] for feature in _features(wanted)] if index is not None else []
            likely = min(listed, key=len, default=range(len(report.findings)))
            shared[key] = [number for number in likely if fits(wanted, report.findings[number], report)]
        candidates.append(shared[key])
    return largest_matching(candidates)


def fits(wanted: ExpectedFinding, finding: Finding, report: Report) -> bool:
    if wanted.severity is not None and (finding.severity is None or wanted.severity != str(finding.severity)):
        return False
    if not all(all_equal(query.values(finding.value), value) for query, value in wanted.where):
        return False
    places = report.places(finding)
    if len(places) < (wanted.min_locations or 0) or not _includes(places, wanted.at_least):
        return False
    if wanted.at is None:
        return True
    has_no_other = all(place in wanted.at or Place(place.path, None) in wanted.at for place in places)
    return has_no_other and _includes(places, wanted.at)


def all_equal(matches: list[Any], value: Any) -> bool:
    return bool(matches) and all(same_value(match, value) for match in matches)


def largest_matching(candidates: Sequence[Sequence[int]]) -> dict[int, int]:
    """Kuhn's algorithm. First come, first served would let a loose expectation starve a strict one."""
    owner: dict[int, int] = {}  # a finding to its expectation
    unclaimed: dict[int, Iterator[int]] = {}  # shared by equal expectations, so that they stay linear
    dead_ends: set[int] = set()
    for start, options in enumerate(candidates):
        remaining = unclaimed.setdefault(id(options), iter(options))
        free = next((option for option in remaining if option not in owner), None)
        if free is not None:
            owner[free] = start
        elif id(options) not in dead_ends and not _make_room(start, candidates, owner):
            dead_ends.add(id(options))
    return dict(sorted((wanted, found) for found, wanted in owner.items()))


def _make_room(start: int, candidates: Sequence[Sequence[int]], owner: dict[int, int]) -> bool:
    """Search breadth first for a free finding, then move each expectation on the way to it along by one."""
    reached_from: dict[int, int | None] = {}  # a finding to the one whose owner would move to it
    searched: set[int] = set()
    queue: list[int | None] = [None]  # `start` owns none
    for held in queue:
        options = candidates[start if held is None else owner[held]]
        if id(options) in searched:
            continue
        searched.add(id(options))
        for option in options:
            if option in reached_from:
                continue
            reached_from[option] = held
            if option not in owner:
                while (given_up := reached_from[option]) is not None:
                    owner[option], option = owner[given_up], given_up
                owner[option] = start
                return True
            queue.append(option)
    return False


def _includes(places: frozenset[Place], wanted: frozenset[Place]) -> bool:
    """A wanted place without a line stands for any lines of its file."""
    return wanted <= places or wanted <= _with_files(places)


def _with_files(places: frozenset[Place]) -> frozenset[Place]:
    return places | {Place(place.path, None) for place in places}


def _features(wanted: ExpectedFinding) -> list[Hashable]:
    """Every finding that fits has each of these."""
    fields = [(field, value) for field, value in wanted.where if isinstance(value, Hashable)]
    return [*wanted.at_least, *(wanted.at or ()), *fields]


def _index(expected: Sequence[ExpectedFinding], report: Report) -> defaultdict[Hashable, list[int]]:
    """Findings by place and by field, so that thousands of expectations need not try every one."""
    fields = {field for wanted in expected for field, _ in wanted.where}
    index: defaultdict[Hashable, list[int]] = defaultdict(list)
    for number, finding in enumerate(report.findings):
        for place in _with_files(report.places(finding)):
            index[place].append(number)
        for field in fields:
            if isinstance(value := field.first(finding.value), Hashable):
                index[field, value].append(number)
    return index
