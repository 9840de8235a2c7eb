"""`output`: the streams match their patterns, and they and the report equal their snapshots."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from harness.judge import masks
from harness.judge.json_diff import comparable, differences, json_with_masks_of, map_text
from harness.judge.masks import ARCHIVE, EXACT, MAX_SNAPSHOT, Spelling
from harness.judge.outcome import Observation, StepRun
from harness.judge.report import Report
from harness.query import Query, same_value
from harness.redaction import MARK, redacted
from harness.result import Check
from harness.text import as_text, count, decoded, first_lines, format_size

ACCEPT = "If the change is meant, take it over with: native-smoke accept"
_SHOWN = 6  # of the values in which a report differs
_STAND_IN = (
    r"\{~(?:any|sha256 (?P<hash>[0-9a-f]{64})|about (?P<size>[0-9]{1,15}) bytes"
    r"(?:, (?P<packed>[0-9]{1,15}) packed)?"
    r"(?:, starts (?P<start>(?:[0-9a-f]{2})+))?(?:, ends (?P<end>(?:[0-9a-f]{2})+))?)\}\s*"
)


def check_output(run: StepRun) -> Check:
    step, seen = run.step, run.seen
    patterns = {"stdout": step.table.stdout_matches, "stderr": step.table.stderr_matches}
    if not step.snapshots and set(patterns.values()) == {None}:
        return Check("output", "skipped", "not asked for")
    for name, pattern in patterns.items():
        if pattern is None:
            continue
        text = decoded(getattr(seen, name)).replace("\r\n", "\n")
        if not re.search(pattern, text, re.MULTILINE):
            message = f"{name} does not match {pattern!r}{first_lines(text) or '; it is empty'}"
            return Check("output", "fail", message)
    for name, snapshot in step.snapshots.items():
        if name == "report" and run.report is None:
            return Check("output", "fail", f"there is no report to compare with {snapshot.file}")
        if diff := snapshot_diff(name, snapshot.text, run):
            return Check("output", "fail", "\n".join([f"{name} differs from {snapshot.file}", *diff]), ACCEPT)
    return Check("output", "pass")


def snapshot_diff(name: str, snapshot: str, run: StepRun) -> list[str]:
    """Empty if the stream of that name, or else the report, matches."""
    if name == "report":
        assert run.report
        return _report_diff(json.loads(snapshot), run.report, run.seen)
    return stream_content(getattr(run.seen, name), run.seen, name).diff(masks.plain_stream(snapshot, name))


class Content(NamedTuple):
    """A stream or a file that a run produced."""

    data: bytes
    text: str  # as any platform would have it; empty for a binary file
    is_text: bool
    seen: Observation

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
            return self._replace(text=Spelling(self.seen).of_output(decoded(self.data), exact=True))
        if heading == ARCHIVE:
            from harness.judge.binary_content import archive_listing

            listing = archive_listing(self.data)
            text = Spelling(self.seen).of_output(listing or "no archive, or a damaged one\n", exact=True)
            return Content(text.encode(), text, listing is not None, self.seen)
        return self

    def matches(self, snapshot: str) -> bool:
        content, body = self._beside(snapshot)
        stand_in = re.fullmatch(_STAND_IN, body)
        if not stand_in:
            return masks.matches(*(content.without_secrets() if MARK in body else content)._sides(body))
        if digest := stand_in["hash"]:
            return digest in content.by_hash or digest in content.without_secrets().by_hash
        if stand_in["size"]:
            from harness.judge.binary_content import has_outline

            return has_outline(content.data, stand_in)
        return bool(content.data)

    def diff(self, snapshot: str) -> list[str]:
        """Empty if it matches."""
        if self.matches(snapshot):
            return []
        content, body = self._beside(snapshot)
        if split_heading(snapshot)[0] == ARCHIVE and not content.is_text:
            return [f"     it is {content.text.strip()}"]
        content = content.without_secrets()
        if content.is_text and not is_stand_in(body):
            return _text_diff(*content._sides(redacted(body)))
        found = f"{content.by_hash.strip()}, {format_size(len(content.data))}"
        if not content.is_text:
            found += f", starts {content.data[:4].hex()}"
        return [f"     - {body.strip() if is_stand_in(body) else 'text'}", f"     + {found}"]

    def _beside(self, snapshot: str) -> tuple["Content", str]:
        """Both as they are to be compared."""
        heading, body = split_heading(snapshot)
        content = self.viewed(heading)
        if self.seen.windows and heading == ARCHIVE:  # as in any file that is written there
            unix_only = re.compile(r"(?m)(?:\{~cr\}| \(executable\))$")
            return content._replace(text=unix_only.sub("", content.text)), unix_only.sub("", body)
        # Windows has line ends and colours of its own. But a tool must not hand back its input as it was.
        is_loose = self.seen.windows and heading == EXACT and not is_stand_in(body)
        if is_loose and all(self.data != entry.data for entry in self.seen.before.values()):
            return self, masks.plain_stream(masks.with_codes(body))
        return content, body

    def _sides(self, snapshot: str) -> tuple[str, str]:
        spelling = Spelling(self.seen)
        return spelling.for_comparing(spelling.of_snapshot(snapshot)), spelling.for_comparing(self.text)


def _text_diff(wanted: str, text: str) -> list[str]:
    if max(len(wanted), len(text)) > 2 * MAX_SNAPSHOT:
        return [f"     {format_size(len(text))} for {format_size(len(wanted))}, too much for a diff"]
    if masks.matches(wanted.replace("\r\n", "\n"), text.replace("\r\n", "\n")):
        more = "CRLF, not LF" if text.count("\r\n") > wanted.count("\r\n") else "LF, not CRLF"
        return [f"     only in line ends: it wrote {more}"]
    if masks.matches(wanted.removesuffix("\n"), text.removesuffix("\n")):
        return ["     only at the end: one of the two has a last line end, which the other lacks"]
    masked = masks.with_masks_of(wanted, text)
    return masks.diff(wanted, masked) or masks.diff(wanted, text) or ["     in a mask"]


def split_heading(snapshot: str) -> tuple[str, str]:
    """The first line, if it says how the content is to be read, and the rest."""
    first, _, rest = snapshot.partition("\n")
    return (first, rest) if first in (EXACT, ARCHIVE) else ("", snapshot)


def is_stand_in(snapshot: str) -> bool:
    """It stands for the whole content: its hash, its size, or anything at all."""
    return bool(re.fullmatch(_STAND_IN, snapshot))


def stream_content(data: bytes, seen: Observation, name: str) -> Content:
    text = Spelling(seen).of_output(masks.plain_stream(decoded(data), name))
    return Content(data, text, as_text(data) is not None, seen)


def file_content(data: bytes, seen: Observation) -> Content:
    text = as_text(data)
    if text and seen.windows:
        text = text.replace("\r\n", "\n")
    return Content(data, Spelling(seen).of_output(text or ""), text is not None, seen)


def json_content(value: Any, seen: Observation) -> Content:
    text = json.dumps(value, sort_keys=True)
    return Content(text.encode(), text, True, seen)


def unmasked(volatile: Sequence[Query], snapshot: Any) -> list[Query]:
    """The volatile values that are left out. One for which the snapshot has masks is held to those."""

    def is_masked(query: Query) -> bool:
        values = query.values(snapshot)
        return bool(values) and all(isinstance(value, str) and "{~" in value for value in values)

    return [query for query in volatile if not is_masked(query)]


def report_value(report: Report, seen: Observation, volatile: Sequence[Query]) -> Any:
    """The report as its snapshot holds it."""
    spelling = Spelling(seen)
    return comparable(report.document, lambda text: spelling.of_output(masks.plain_stream(text)), volatile)


def _report_diff(snapshot: Any, report: Report, seen: Observation) -> list[str]:
    volatile = unmasked(report.spec.volatile, snapshot)
    value, spelling = report_value(report, seen, volatile), Spelling(seen)
    if isinstance(snapshot, str) and is_stand_in(snapshot):
        return json_content(value, seen).diff(snapshot)
    wanted = comparable(snapshot, lambda text: spelling.of_snapshot(masks.plain_stream(text)), volatile)
    wanted = map_text(wanted, spelling.for_comparing)
    for change in (spelling.for_comparing, lambda text: spelling.for_comparing(redacted(text))):
        masked = json_with_masks_of(wanted, map_text(value, change))
        if same_value(wanted, masked):
            return []
    found = list(differences(masked, wanted))
    lines = [f"  {difference}" for difference in found[:_SHOWN]]
    if len(found) > _SHOWN:
        lines.append(f"  and {count(len(found) - _SHOWN, 'more value')}")
    return lines or ["  in the order of some items"]
