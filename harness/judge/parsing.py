"""Parses a stream as exactly one JSON document, or says why it is not one."""

import json
import re
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from harness.query import MAX_DEPTH, refuse_repeats
from harness.redaction import excerpt
from harness.text import clip, count, decoded

PIPE_BUFFER = 65_536
_WHITESPACE = " \t\r\n"
_NOISE_HINT = "Likely cause: logs or warnings share the report's stream.\nFix: send them to another stream."
_CUT_HINT = "Likely cause: it ends early, or exits while the pipe is full.\nFix: flush, with blocking calls."
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is no JSON value")


_DECODER = json.JSONDecoder(object_pairs_hook=refuse_repeats, parse_constant=_refuse_constant)


class Parsed(NamedTuple):
    document: Any
    has_empty_object: bool


class Malformed(Exception):
    """`problem` completes "stdout ...". `stray` is the text outside any well-formed report."""

    def __init__(self, problem: str, stray: str, hint: str = "") -> None:
        self.problem, self.stray, self.hint = problem, stray, hint


def parse_report(data: bytes, report_format: str) -> Parsed:
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        place = len(decoded(data[: error.start]))
        near = excerpt(decoded(data), max(0, place - 30), place + 30)
        raise Malformed(
            f"is not UTF-8: byte {error.start} is 0x{data[error.start]:02x}, in {near!r}",
            decoded(data),
            "Likely cause: the report is written in the platform's default encoding.\nFix: write UTF-8.",
        ) from None
    document = _parse_lines(text) if report_format == "jsonl" else _parse(text)
    level, has_empty_object = [document], False
    for _ in range(MAX_DEPTH + 1):
        containers = [value for value in level if type(value) is dict or type(value) is list]
        if not containers:
            return Parsed(document, has_empty_object)
        level, has_empty_object = [], has_empty_object or {} in containers
        for value in containers:
            level += value.values() if type(value) is dict else value
    raise Malformed(_TOO_DEEP, "")


def _parse_lines(text: str) -> list[Any]:
    documents = []
    first_fault = None
    strays = []
    for number, line in enumerate(text.split("\n"), 1):
        if first_fault and not line.startswith(("{", "[")):  # only the first fault is explained
            strays.append(line)
        elif line.strip(_WHITESPACE):
            try:
                documents.append(_parse(line))
            except Malformed as fault:
                first_fault = first_fault or Malformed(f"line {number} {fault.problem}", "", fault.hint)
                strays.append(fault.stray)
    if first_fault:
        raise Malformed(first_fault.problem, "\n".join(strays), first_fault.hint)
    return documents


def _parse(text: str) -> Any:
    start = len(text) - len(text.lstrip(_WHITESPACE))
    if start == len(text):
        raise Malformed("is empty", "")
    try:
        document, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise _explain(text, start, error) from None
    except RecursionError:
        raise Malformed(_TOO_DEEP, "") from None
    except ValueError as error:
        raise Malformed(f"is not valid JSON: {clip(str(error))}", "") from None
    if rest := text[end:].lstrip(_WHITESPACE):
        if not isinstance(document, dict | list):  # a log line that opens with a number
            raise _not_json(text)
        hint = 'If it prints a document a line, set format = "jsonl".' if rest[0] in "[{" else _NOISE_HINT
        raise Malformed(f"has text after the report: {_first_line(rest)}", rest, hint)
    return document


def _explain(text: str, start: int, error: json.JSONDecodeError) -> Malformed:
    if text.startswith("\ufeff"):
        return Malformed("starts with a byte order mark", "", "Fix: write UTF-8 without one.")
    opens_with_log_tag = re.match(r"\[ ?\w[\w:. -]*\]:? ", text[start : start + 80])  # such as [INFO]
    if text[start] not in "[{" or opens_with_log_tag:
        return _not_json(text)
    ends_mid_value = len(text) - error.pos < 8 and not text.rstrip().endswith(("]", "}"))
    if error.pos == len(text) or ends_mid_value or error.msg.startswith("Unterminated string"):
        size = count(len(text.encode()), "byte")
        ending = excerpt(text, max(0, len(text) - 40), len(text))
        return Malformed(f"is cut off after {size}: …{ending!r}", "", _CUT_HINT)
    near = excerpt(text, max(0, error.pos - 30), error.pos + 30)
    stray = text[text.rfind("\n", 0, error.pos) + 1 :]
    return Malformed(f"is not valid JSON at line {error.lineno}: {error.msg}, in {near!r}", stray)


def _not_json(text: str) -> Malformed:
    """Tells a report that follows some noise from no report at all."""
    for opening in islice(re.finditer(r"(?m)^(?:\{|\[(?![\w ]))", text), 20):
        try:
            _, end = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        stray = text[: opening.start()] + text[end:]
        return Malformed(f"has text before the report: {_first_line(text)}", stray, _NOISE_HINT)
    return Malformed(f"is not JSON: {_first_line(text)}", text)


def _first_line(text: str) -> str:
    return repr(clip(excerpt(text.lstrip(), 0, 400).partition("\n")[0].rstrip()))


def count_documents(data: bytes) -> int:
    """How many JSON documents follow one another in it. 0 if it holds anything else."""
    try:
        return len(msgspec.json.Decoder(msgspec.Raw).decode_lines(data.decode().replace("\x1e", "\n")))
    except (ValueError, RecursionError):
        return 0
