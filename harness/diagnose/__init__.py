"""From a symptom to its likely cause and fix. A new message is a row in one of the tables."""

import json
import re
from collections.abc import Callable, Iterable

from msgspec import Struct

from harness.diagnose import graalvm, java, quoting, runtimes, silent, system, traces
from harness.diagnose.signature import Signature
from harness.text import clip

# The first row that matches wins, so the most specific come first.
MESSAGES = (
    *system.LOADERS,
    *java.SIGNATURES,
    *graalvm.SIGNATURES,
    *runtimes.SIGNATURES,
    *system.SURROUNDINGS,
)
TRACES = traces.SIGNATURES

_PACKAGE_NAME = "abcdefghijklmnopqrstuvwxyz0123456789_."
_ERROR_LEAD = r"(?i)^\s*$|error|fatal|exception|caused by|fail|panic"
_LOG_LEAD = r"(?i)\b(?:warn|warning|info|debug|trace|note|hint|help)\b|\.[a-z]\w*:\d+:"

Quoted = Callable[[str], bool]
_Found = tuple[Signature, re.Match[str]]


class Diagnosis(Struct, frozen=True):
    quote: str  # the binary's own error
    hint: str
    blames_machine: bool = False  # the test machine is at fault, not the release


def find_crash(text: str, quoted: Quoted = lambda line: False) -> Diagnosis | None:
    """A stack trace or a known runtime error, which fails a case whatever its exit code.

    `quoted` is asked about the rest of a match's line. True means that the tool is quoting its input.
    """
    if not text:
        return None
    if fatal := _first((row for row in MESSAGES if row.fatal != "never"), text, quoted, as_crash=True):
        return _diagnosis(fatal, quoting.matched_lines(fatal[1]))
    if trace := _first(TRACES, text, quoted, as_crash=True):
        return _diagnose_trace(trace, quoted)
    return None


def explain(text: str) -> str:
    """The hint for a run that has already failed. It heeds messages that a healthy tool may print too."""
    if crash := find_crash(text):
        return crash.hint
    found = _first(MESSAGES, text, lambda line: False)
    return _hint(found) if found else ""


def explain_signal(name: str) -> str:
    """`name` is a signal, or a Windows status with or without its number."""
    known = silent.SIGNALS.get(name.partition(" ")[0])
    return _cause_and_fix(*known) if known else ""


def explain_hollow(graalvm: bool | None) -> str:
    """Why findings come out as `{}`. `graalvm` is true for a file that is known to be such an image."""
    return _cause_and_fix(*(silent.HOLLOW_IN_GRAALVM if graalvm else silent.HOLLOW))


def _first(rows: Iterable[Signature], text: str, quoted: Quoted, *, as_crash: bool = False) -> _Found | None:
    for row in rows:
        for found in row.matches(text):
            if as_crash and row.fatal == "as-error" and not _is_shown_as_error(found):
                continue
            if not quoted(quoting.rest_of_line(text, found.start()).strip()):
                return row, found
    return None


def _is_shown_as_error(found: re.Match[str]) -> bool:
    """Not in a log line of a lower level, a remark on FILE:LINE:, or the middle of a sentence."""
    lead = quoting.before_on_line(found).rstrip(_PACKAGE_NAME)
    if lead.endswith(("]", "}")):  # straight after a report
        return True
    return bool(re.search(_ERROR_LEAD, lead)) and not re.search(_LOG_LEAD, lead)


def _diagnose_trace(trace: _Found, quoted: Quoted) -> Diagnosis:
    """A message that is harmless by itself may still name the cause of the trace that it is part of."""
    lines = quoting.trace_lines(*trace)
    text, frame = trace[1].string, trace[1].start()
    message = text.rfind(lines[0], max(0, frame - quoting.NEAR), frame + len(lines[0]))
    start = frame if message < 0 else message
    cause = _first(MESSAGES, text[start : frame + quoting.NEAR], quoted)
    if not cause:
        return _diagnosis(trace, lines)
    telling = quoting.matched_lines(cause[1])
    if not any(cause[1][0] in line for line in lines[: quoting.MAX_LINES]):
        lines = [*lines[:2], *telling]
    return _diagnosis(cause, lines)


def _diagnosis(found: _Found, lines: list[str]) -> Diagnosis:
    return Diagnosis(quoting.fit(lines), _hint(found), found[0].blames_machine)


def _hint(found: _Found) -> str:
    row, match = found
    names = {group: clip(value, 200) for group, value in match.groupdict("").items()}
    hint = _cause_and_fix(row.cause.format_map(names), row.fix.format_map(names))
    if row.entry and (entry := row.entry(match)):
        hint += f"\nAdd to reachability-metadata.json:\n{json.dumps(entry)}"
    return hint


def _cause_and_fix(cause: str, fix: str) -> str:
    return f"Likely cause: {cause}\nFix: {fix}"
