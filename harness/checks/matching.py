"""Pairs expected findings with reported ones, one to one, in any order."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from harness.checks.report import Finding, Report
from harness.query import Query, same_value
from harness.suite.case import ExpectedFinding, Place


def pair_findings(expected: Sequence[ExpectedFinding], report: Report) -> dict[int, int]:
    """As many pairs as there can be: an expectation's index to a finding's."""
    indexes: dict[Hashable, dict[Hashable, list[int]]] = {}
    known: dict[str, list[int]] = {}

    def candidates(wanted: ExpectedFinding) -> list[int]:
        shape, key, key_of = _index_by(wanted, report)
        if shape not in indexes:
            indexes[shape] = defaultdict(list)
            for index, finding in enumerate(report.findings):
                indexes[shape][key_of(finding)].append(index)
        if (text := repr(wanted)) not in known:
            known[text] = [i for i in indexes[shape].get(key, ()) if fits(wanted, report.findings[i], report)]
        return known[text]

    return largest_matching([candidates(wanted) for wanted in expected])


def fits(wanted: ExpectedFinding, finding: Finding, report: Report) -> bool:
    if wanted.severity is not None and (finding.severity is None or wanted.severity != str(finding.severity)):
        return False
    if not all(all_equal(query.values(finding.value), value) for query, value in wanted.where):
        return False
    places = report.places(finding)
    return (
        len(places) >= (wanted.min_locations or 0)
        and _includes(places, wanted.at_least)
        and (wanted.at is None or (_includes(places, wanted.at) and _within(places, wanted.at)))
    )


def all_equal(matches: list[Any], value: Any) -> bool:
    return bool(matches) and all(same_value(match, value) for match in matches)


def largest_matching(candidates: Sequence[Sequence[int]]) -> dict[int, int]:
    """Kuhn's algorithm. First come, first served would let a loose expectation starve a strict one."""
    owner: dict[int, int] = {}
    taken: dict[int, int] = {}
    unclaimed: dict[int, Iterator[int]] = {}  # shared by equal expectations, so that they stay linear
    dead_ends: set[int] = set()
    for start, options in enumerate(candidates):
        remaining = unclaimed.setdefault(id(options), iter(options))
        free = next((option for option in remaining if option not in owner), None)
        if free is not None:
            owner[free], taken[start] = start, free
        elif id(options) not in dead_ends and not _make_room(start, candidates, owner, taken):
            dead_ends.add(id(options))
    return taken


def _make_room(
    start: int, candidates: Sequence[Sequence[int]], owner: dict[int, int], taken: dict[int, int]
) -> bool:
    reached_from: dict[int, int] = {}
    searched: set[int] = set()
    queue = [start]
    for wanted in queue:
        if id(candidates[wanted]) in searched:
            continue
        searched.add(id(candidates[wanted]))
        for option in candidates[wanted]:
            if option in reached_from:
                continue
            reached_from[option] = wanted
            if option in owner:
                queue.append(owner[option])
                continue
            freed: int | None = option
            while freed is not None:
                mover = reached_from[freed]
                given_up = taken.get(mover)
                owner[freed], taken[mover] = mover, freed
                freed = given_up
            return True
    return False


def _includes(places: frozenset[Place], wanted: frozenset[Place]) -> bool:
    """A wanted place without a line stands for any lines of its file."""
    return wanted <= places or wanted <= places | {Place(place.path, None) for place in places}


def _within(places: frozenset[Place], wanted: frozenset[Place]) -> bool:
    return all(place in wanted or Place(place.path, None) in wanted for place in places)


def _index_by(
    wanted: ExpectedFinding, report: Report
) -> tuple[Hashable, Hashable, Callable[[Finding], Hashable]]:
    """A key that any fitting finding shares, so that thousands of expectations need not try every one."""
    if wanted.at and all(place.line for place in wanted.at):
        return "places", wanted.at, report.places
    if wanted.at:
        paths = frozenset(place.path for place in wanted.at)
        return "paths", paths, lambda finding: frozenset(place.path for place in report.places(finding))
    texts = [(query, value) for query, value in wanted.where if isinstance(value, str)]
    queries = tuple(query for query, _ in texts)
    return queries, tuple(value for _, value in texts), lambda finding: _texts(queries, finding)


def _texts(queries: tuple[Query, ...], finding: Finding) -> Hashable:
    return tuple(str(query.first(finding.value)) for query in queries)
