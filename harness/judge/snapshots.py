"""`output`: the streams match their patterns, and they and the report equal their snapshots."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from harness.judge import masks
from harness.judge.json_diff import differences
from harness.judge.mask_values import fits, is_mask, is_number_mask, kind_of
from harness.judge.masks import ANY, ANY_ORDER, ARCHIVE, EXACT, MAX_SNAPSHOT, Spelling
from harness.judge.report import Report
from harness.judge.step_run import StepRun
from harness.query import Query, members, path_text, same_value
from harness.redaction import MARK, redacted
from harness.result import Check
from harness.text import as_text, brief, clip, count, decoded, first_lines, format_size

ACCEPT = "If the change is meant, take it over with: native-smoke accept"
_STAND_IN = re.compile(
    r"\{~(?:any|sha256 (?P<hash>[0-9a-f]{64})|about (?P<size>[0-9]{1,15}) bytes"
    r"(?:, (?P<packed>[0-9]{1,15}) packed)?"
    r"(?:, starts (?P<start>(?:[0-9a-f]{2})+))?(?:, ends (?P<end>(?:[0-9a-f]{2})+))?)\}\s*"
)


def check_output(run: StepRun) -> Check:
    step, seen = run.step, run.seen
    streams = {"stdout": seen.stdout, "stderr": seen.stderr}
    patterns = {"stdout": step.table.stdout_matches, "stderr": step.table.stderr_matches}
    if not step.snapshots and set(patterns.values()) == {None}:
        return Check("output", "skipped", "not asked for")
    for name, pattern in patterns.items():
        if pattern is None:
            continue
        text = decoded(streams[name]).replace("\r\n", "\n")
        if not re.search(pattern, text, re.MULTILINE):
            message = f"{name} does not match {pattern!r}{first_lines(text) or '; it is empty'}"
            return Check("output", "fail", message)
    for name, snapshot in step.snapshots.items():
        if name not in streams and run.report is None:
            return Check("output", "fail", f"there is no report to compare with {snapshot.file}")
        if diff := snapshot_diff(name, snapshot.text, run):
            return Check("output", "fail", "\n".join([f"{name} differs from {snapshot.file}", *diff]), ACCEPT)
    return Check("output", "pass")


def snapshot_diff(name: str, snapshot: str, run: StepRun) -> list[str]:
    """Empty if the stream of that name, or else the report, matches."""
    spelling = Spelling(run.seen)
    if name == "report":
        assert run.report
        return _report_diff(json.loads(snapshot), run.report, spelling)
    content = stream_content(getattr(run.seen, name), spelling, name)
    snapshot = masks.plain_stream(snapshot, name)
    return [] if content.matches(snapshot) else content.diff(snapshot)


class Content(NamedTuple):
    """A stream or a file that a run produced."""

    data: bytes
    text: str  # as any platform would have it; empty for a binary file
    is_text: bool
    spelling: Spelling

    @property
    def fits_a_snapshot(self) -> bool:
        return self.is_text and len(self.data) <= MAX_SNAPSHOT

    @property
    def by_hash(self) -> str:
        data = self.text.encode() if self.is_text else self.data
        return f"{{~sha256 {hashlib.sha256(data).hexdigest()}}}\n"

    def without_secrets(self) -> "Content":
        return self._replace(text=redacted(self.text))

    def viewed(self, heading: str) -> "Content":
        """As a snapshot with that first line holds it."""
        if heading == EXACT:
            return self._replace(text=self.spelling.of_output(decoded(self.data), exact=True))
        if heading == ARCHIVE:
            from harness.judge.binary_content import archive_listing

            listing = archive_listing(self.data)
            text = self.spelling.of_output(listing or "no archive, or a damaged one\n", exact=True)
            return Content(text.encode(), text, listing is not None, self.spelling)
        return self

    def _beside(self, snapshot: str) -> tuple["Content", str]:
        """Both as they are to be compared."""
        heading, body = split_heading(snapshot)
        if not self.spelling.seen.windows:
            return self.viewed(heading), body
        if heading == ARCHIVE:  # as in any file that is written there
            content = self.viewed(heading)
            text, body = (
                re.sub(r"(?m)(?:\{~cr\}| \(executable\))$", "", one) for one in (content.text, body)
            )
            return content._replace(text=text), body
        # Windows has line ends and colours of its own. But a tool must not hand back its input as it was.
        is_input = any(self.data == entry.data for entry in self.spelling.seen.before.values())
        if heading == EXACT and not is_input and not is_stand_in(body):
            return self, masks.plain_stream(masks.with_codes(body))
        return self.viewed(heading), body

    def matches(self, snapshot: str) -> bool:
        content, snapshot = self._beside(snapshot)
        if stand_in := _STAND_IN.fullmatch(snapshot):
            if stand_in["hash"]:
                return (
                    stand_in["hash"] in content.by_hash
                    or stand_in["hash"] in content.without_secrets().by_hash
                )
            if stand_in["size"]:
                from harness.judge.binary_content import has_outline

                return has_outline(content.data, stand_in)
            return bool(content.data)
        return masks.matches(*(content.without_secrets() if MARK in snapshot else content)._sides(snapshot))

    def diff(self, snapshot: str) -> list[str]:
        content, body = self._beside(snapshot)
        if split_heading(snapshot)[0] == ARCHIVE and not content.is_text:
            return [f"     it is {content.text.strip()}"]
        return content.without_secrets()._diff(redacted(body))

    def _diff(self, snapshot: str) -> list[str]:
        if is_stand_in(snapshot) or not self.is_text:
            expected = snapshot.strip() if is_stand_in(snapshot) else "text"
            found = f"{self.by_hash.strip()}, {format_size(len(self.data))}"
            if not self.is_text:
                found += f", starts {self.data[:4].hex()}"
            return [f"     - {expected}", f"     + {found}"]
        wanted, text = self._sides(snapshot)
        if max(len(wanted), len(text)) > 2 * MAX_SNAPSHOT:
            return [f"     {format_size(len(text))} for {format_size(len(wanted))}, too much for a diff"]
        if masks.matches(wanted.replace("\r\n", "\n"), text.replace("\r\n", "\n")):
            return [f"     only in line ends: it wrote {_line_ends(text)}, not {_line_ends(wanted)}"]
        if masks.matches(wanted + "\n", text):
            return ["     only at the end: it wrote a last line end, which the snapshot lacks"]
        if masks.matches(wanted, text + "\n"):
            return ["     only at the end: the snapshot has a last line end, which it did not write"]
        return (
            masks.diff(wanted, masks.with_masks_of(wanted, text))
            or masks.diff(wanted, text)
            or ["     in a mask"]
        )

    def _sides(self, snapshot: str) -> tuple[str, str]:
        spelling = self.spelling
        return spelling.for_comparing(spelling.of_snapshot(snapshot)), spelling.for_comparing(self.text)


def split_heading(snapshot: str) -> tuple[str, str]:
    """The first line, if it says how the content is to be read, and the rest."""
    first, _, rest = snapshot.partition("\n")
    return (first, rest) if first in (EXACT, ARCHIVE) else ("", snapshot)


def is_stand_in(snapshot: str) -> bool:
    """It stands for the whole content: its hash, its size, or anything at all."""
    return bool(_STAND_IN.fullmatch(snapshot))


def _line_ends(text: str) -> str:
    ends = {"CRLF": "\r\n" in text, "LF": "\n" in text.replace("\r\n", "")}
    return " and ".join(name for name, is_used in ends.items() if is_used)


def stream_content(data: bytes, spelling: Spelling, name: str) -> Content:
    text = spelling.of_output(masks.plain_stream(decoded(data), name))
    return Content(data, text, as_text(data) is not None, spelling)


def file_content(data: bytes, spelling: Spelling) -> Content:
    text = as_text(data)
    if text and spelling.seen.windows:
        text = text.replace("\r\n", "\n")
    return Content(data, spelling.of_output(text or ""), text is not None, spelling)


def unmasked(volatile: Sequence[Query], snapshot: Any) -> list[Query]:
    """The volatile values that are left out. One for which the snapshot has masks is held to those."""

    def is_masked(query: Query) -> bool:
        values = query.values(snapshot)
        return bool(values) and all(isinstance(value, str) and "{~" in value for value in values)

    return [query for query in volatile if not is_masked(query)]


def report_value(report: Report, spelling: Spelling, volatile: Sequence[Query]) -> Any:
    """The report as its snapshot holds it."""
    plain = map_text(report.document, lambda text: spelling.of_output(masks.plain_stream(text)))
    return without_volatile(plain, volatile)


def without_volatile(document: Any, volatile: Sequence[Query]) -> Any:
    """Changes the document. In a list, a value gives way to null, so that the others keep their places."""
    for at, _ in list(chain.from_iterable(query.nodes(document) for query in volatile)):
        parent = document
        with suppress(LookupError, TypeError):  # it lay within a value that has gone already
            for step in at[:-1]:
                parent = parent[step]
            if isinstance(parent, dict):
                del parent[at[-1]]
            else:
                parent[at[-1]] = None
    return document


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy, with every string and key changed."""
    if isinstance(value, dict):
        return {change(key): map_text(child, change) for key, child in value.items()}
    if isinstance(value, list):
        return [map_text(child, change) for child in value]
    return change(value) if isinstance(value, str) else value


def _report_diff(snapshot: Any, report: Report, spelling: Spelling) -> list[str]:
    volatile = unmasked(report.spec.volatile, snapshot)
    value = report_value(report, spelling, volatile)
    if isinstance(snapshot, str) and is_stand_in(snapshot):
        content = json_content(value, spelling)
        return [] if content.matches(snapshot) else content.diff(snapshot)
    wanted = map_text(
        snapshot, lambda text: spelling.for_comparing(spelling.of_snapshot(masks.plain_stream(text)))
    )
    wanted = without_volatile(wanted, volatile)

    def diff_to(found: Any) -> list[str]:
        return json_diff(wanted, json_with_masks_of(wanted, map_text(found, spelling.for_comparing)))

    return diff_to(value) and diff_to(map_text(value, redacted))


def json_content(value: Any, spelling: Spelling) -> Content:
    text = json.dumps(value, sort_keys=True)
    return Content(text.encode(), text, True, spelling)


def json_with_masks_of(snapshot: Any, value: Any) -> Any:
    """The value, masked wherever the snapshot's masks still fit it."""
    if snapshot == ANY:
        return snapshot
    if is_mask(snapshot) and type(value) in (int, float):
        return (
            snapshot
            if kind_of(snapshot) in ("number", "year", "date") and fits(snapshot, str(value))
            else value
        )
    if isinstance(snapshot, str) and isinstance(value, str):
        # A number that has turned into a string is a change.
        return value if is_number_mask(snapshot) else masks.with_masks_of(snapshot, value)
    if isinstance(snapshot, dict) and isinstance(value, dict):
        return {key: json_with_masks_of(snapshot.get(key), child) for key, child in value.items()}
    if not (isinstance(snapshot, list) and isinstance(value, list)):
        return value
    if snapshot[:1] == [ANY_ORDER]:
        items = snapshot[1:]
        places = _pair_items(items, value)
        order = sorted(range(len(value)), key=lambda index: places.get(index, len(items)))
        return [ANY_ORDER, *(_fit_item(items, places.get(index), value[index]) for index in order)]
    places = (
        dict(enumerate(range(len(value)))) if len(snapshot) == len(value) else _pair_items(snapshot, value)
    )
    return [_fit_item(snapshot, places.get(index), item) for index, item in enumerate(value)]


def _fit_item(items: Sequence[Any], place: int | None, value: Any) -> Any:
    return value if place is None else json_with_masks_of(items[place], value)


def _pair_items(wanted: Sequence[Any], values: Sequence[Any]) -> dict[int, int]:
    """A value's index to that of the item it stands for: one that it matches, or else one left over."""
    masked: set[tuple[str, ...]] = set()
    for item in wanted:
        masked.update(_masked_routes(item, ()))
    waiting: defaultdict[str, dict[int, Any]] = defaultdict(dict)
    for place, item in enumerate(wanted):
        waiting[_unmasked_part(item, (), masked)][place] = item
    places = {}
    for index, value in enumerate(values):
        alike = waiting[_unmasked_part(value, (), masked)]
        for place, item in islice(alike.items(), masks.MAX_TRIES):
            if same_value(item, json_with_masks_of(item, value)):
                places[index] = place
                del alike[place]
                break
    spare = sorted(set(range(len(wanted))) - set(places.values()))
    return places | dict(zip((n for n in range(len(values)) if n not in places), spare, strict=False))


def _masked_routes(value: Any, route: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(value, str) and "{~" in value:
        yield route[:-1] if value == ANY_ORDER else route
    for key, child in members(value):
        step = key if isinstance(key, str) else "*"
        yield from _masked_routes(child, (*route, step))


def _unmasked_part(value: Any, route: tuple[str, ...], masked: set[tuple[str, ...]]) -> str:
    if route in masked:
        return "?"
    if isinstance(value, dict):
        return repr([(key, _unmasked_part(value[key], (*route, key), masked)) for key in sorted(value)])
    if isinstance(value, list):
        return repr([_unmasked_part(child, (*route, "*"), masked) for child in value])
    if type(value) is float and value.is_integer():
        return str(int(value))
    return str(value)


def json_diff(old: Any, new: Any, most: int = 6) -> list[str]:
    if same_value(old, new):
        return []
    lines = []
    for difference in differences(new, old):
        was, now = brief(difference.reference, 70), brief(difference.subject, 70)
        words = {
            "missing": f"{was} is gone",
            "added": f"{now} is new",
            "differs": f"is {now}, not {was}",
            "reordered": "has its items in another order",
        }
        lines.append(f"  {clip(path_text(difference.at), 100)}  {words[difference.kind]}")
    if len(lines) > most:
        lines[most:] = [f"  and {count(len(lines) - most, 'more value')}"]
    return lines or ["  in the order of some items"]
