"""From a symptom to its likely cause and fix. A new message is a row in one of the tables."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec import Struct

from harness.judge.diagnose import java, system
from harness.judge.diagnose.signature import NEAR, Found, Signature
from harness.judge.diagnose.traces import TRACES, without_relayed_status
from harness.text import clip, without_colour

# The first row that matches wins, so the most specific come first.
MESSAGES = (
    *system.PAGE_SIZE,
    *system.LOADERS,
    *java.LEFT_OUT,
    *java.IMAGE_BUILD,
    *system.RUNTIMES,
    *system.SURROUNDINGS,
)

_MAX_LINES = 4
_MAX_CHARACTERS = 600
_PACKAGE_NAME = "abcdefghijklmnopqrstuvwxyz0123456789_."
_ERROR_LEAD = r"(?i)^\s*$|error|fatal|exception|caused by|fail|panic"
_LOG_LEAD = r"(?i)\b(?:warn|warning|info|debug|trace|note|hint|help)\b|\.[a-z]\w*:\d+:"
_LOGGED_STRING = r'(?:(?<=[=:])|(?<=: ))"(?:[^"\\\n]|\\.)*+"?'

Quoted = Callable[[str], bool]


class Diagnosis(Struct, frozen=True):
    quote: str  # the binary's own error
    hint: str
    known_message: str = ""  # what names the cause within a stack trace, whichever way led there
    blames_machine: bool = False  # the test machine is at fault, not the release
    page_size: bool = False  # the message says that the binary cannot run with pages of this size


def find_crash(text: str, quoted: Quoted = lambda line: False) -> Diagnosis | None:
    """A stack trace or a known runtime error, which fails a case whatever its exit code.

    `quoted` is asked about the rest of a match's line. True means that the tool is quoting its input.
    """
    if not text:
        return None
    text = without_relayed_status(without_colour(text))
    if fatal := _first((row for row in MESSAGES if row.fatal != "never"), text, quoted, as_crash=True):
        return _diagnosis(fatal, fatal.lines())
    if trace := _first(TRACES, text, quoted, as_crash=True):
        return _diagnose_trace(trace, quoted)
    return None


def with_logged_lines(log: str) -> str:
    """A JSON or logfmt logger puts a whole trace in one quoted string. This adds the lines of each."""
    if "\\n" not in log:
        return log
    texts = [log]
    for string in re.finditer(_LOGGED_STRING, log):
        if "\\n" in string[0]:
            with suppress(ValueError):
                texts.append(json.loads(string[0], strict=False))
    return "\n".join(texts)


def explain(text: str) -> str:
    """The hint for a run that has already failed. It heeds messages that a healthy tool may print too."""
    if crash := find_crash(text):
        return crash.hint
    found = _first(MESSAGES, without_colour(text), lambda line: False)
    return _hint(found) if found else ""


def explain_signal(name: str) -> str:
    """`name` is a signal, or a Windows status with or without its number."""
    known = system.SIGNALS.get(name.partition(" ")[0])
    return _cause_and_fix(*known) if known else ""


def explain_hollow(graalvm: bool | None) -> str:
    """Why a report holds `{}`. `graalvm` says whether the file is such an image, and is None if unknown."""
    if graalvm:
        return _cause_and_fix(
            "the finding's class is not registered for reflection in this GraalVM image.",
            "add the class and its accessors to reachability-metadata.json.",
        )
    if graalvm is None:
        return _cause_and_fix(
            "the serialiser sees no fields: a class not registered for reflection in a GraalVM image, "
            "properties trimmed from a .NET build, or unexported fields in Go.",
            "add the class and its accessors to reachability-metadata.json; "
            "in .NET use a JsonSerializerContext; in Go export the fields.",
        )
    return _cause_and_fix(
        "the tool has nothing to put there, or its serialiser sees no fields, "
        "as with properties trimmed from a .NET build or unexported fields in Go.",
        "if fields are missing, in .NET use a JsonSerializerContext, and in Go export them.",
    )


def _first(rows: Iterable[Signature], text: str, quoted: Quoted, *, as_crash: bool = False) -> Found | None:
    for row in rows:
        for found in row.search(text):
            if as_crash and row.fatal == "as-error" and not _is_shown_as_error(found):
                continue
            if not quoted(found.to_end_of_line()):
                return found
    return None


def _is_shown_as_error(found: Found) -> bool:
    """Not in a log line of a lower level, a remark on FILE:LINE:, or the middle of a sentence."""
    if found.prefix:
        return not re.search(_LOG_LEAD, found.prefix)
    lead = found.before_on_line().rstrip(_PACKAGE_NAME)
    if lead.endswith(("]", "}")):  # straight after a report
        return True
    return bool(re.search(_ERROR_LEAD, lead)) and not re.search(_LOG_LEAD, lead)


def _diagnose_trace(trace: Found, quoted: Quoted) -> Diagnosis:
    """A message that is harmless by itself may still name the cause of the trace that it is part of."""
    lines = trace.trace_lines()
    text, frame = trace.match.string, trace.match.start()
    start = text.rfind(lines[0], max(0, frame - NEAR), frame + len(lines[0]))
    if start < 0:
        start = frame
    cause = _first(MESSAGES, text[start : frame + NEAR], quoted)
    if not cause:
        return _diagnosis(trace, lines)
    if not any(cause.match[0] in line for line in lines[:_MAX_LINES]):
        lines = [*lines[:2], *cause.lines()]
    return _diagnosis(cause, lines, cause.to_end_of_line())


def _diagnosis(found: Found, lines: list[str], known_message: str = "") -> Diagnosis:
    return Diagnosis(_fit(lines), _hint(found), known_message, found.row.blames_machine, found.row.page_size)


def _fit(lines: list[str]) -> str:
    """Cut the longest lines first, so that every line keeps its start."""
    lines = lines[:_MAX_LINES]
    width = _MAX_CHARACTERS
    while sum(min(len(line), width) + 1 for line in lines) > _MAX_CHARACTERS:
        width -= 1
    return "\n".join(clip(line, width) for line in lines)


def _hint(found: Found) -> str:
    row, match = found
    names = {group: clip(value, 200) for group, value in match.groupdict("").items()}
    hint = _cause_and_fix(row.cause.format_map(names), row.fix.format_map(names))
    if row.entry and (entry := row.entry(match)):
        hint += f"\nAdd to reachability-metadata.json:\n{json.dumps(entry)}"
    return hint


def _cause_and_fix(cause: str, fix: str) -> str:
    return f"Likely cause: {cause}\nFix: {fix}"
