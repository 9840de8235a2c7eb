"""Finds the report among what a run printed and wrote."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from harness.judge.crash import check_ending
from harness.judge.observation import Observation
from harness.judge.parsing import Malformed, parse_report
from harness.judge.report import Report
from harness.judge.step_run import read_report, report_bytes
from harness.suite.report import ReportSpec

_OPENS_LIKE_JSON = (
    rb'(?m)\A(?:\xef\xbb\xbf)?\s*(?:\{\s*(?:["}]|\Z)|\[\s*(?:["{\]]|\[\W|\Z))|^\[?\{\s*"|^\[\s+\{|^\[\]\r?$'
)
_ASKS_FOR_LINES = ("jsonl", "ndjson", "jsonlines", "json-lines")
_FORMAT_FLAG = r"-(?:[fo]|\S*(?:format|output|report)\S*)"
_ASKS_FOR_JSON = rf"(?i)(?:^| )(?:--?|{_FORMAT_FLAG}[= ])(?:[\w-]*json[\w-]*|sarif)(?: |$)"


def sample_of(stream: ReportSpec, seen: Observation) -> Report | None:
    """None unless the run ended by itself and its report is well-formed."""
    return None if check_ending(seen) else read_report(stream, seen).report


def find_stream(seen: Observation, args: Sequence[str], stdin: str = "") -> ReportSpec | None:
    """Where the report is, or where a broken or missing one was meant to be. None for a tool without one."""
    origins = ["stdout", "stderr"]
    if any("{report}" in word for word in args):
        if not (seen.report_file or b"").strip():
            return ReportSpec(origin="file")
        origins.insert(0, "file")
    wants_lines = any(word.lower().endswith(_ASKS_FOR_LINES) and "." not in word for word in args)
    for origin in origins:
        data = report_bytes(ReportSpec(origin=origin), seen) or b""
        whole, lines = _document(data, "json"), _document(data, "jsonl")
        has_lines = bool(lines) and all(type(line) is dict for line in lines)
        if has_lines and (whole is None or wants_lines):
            is_log = origin == "stderr" and seen.stdout.strip()
            return None if is_log else ReportSpec(origin=origin, format="jsonl")
        if type(whole) in (dict, list):
            return ReportSpec(origin=origin)
        if _is_several_documents(data):
            return None
        if _is_broken_json(data, seen, stdin):
            return ReportSpec(origin=origin)
    wrote_json = any(is_json(entry.data) for path, entry in seen.after.items() if path not in seen.before)
    if re.search(_ASKS_FOR_JSON, " ".join(args)) and not wrote_json:
        return ReportSpec(format="jsonl" if wants_lines else "json")
    return None


def _is_several_documents(data: bytes) -> bool:
    """As jq prints them."""
    try:
        return len(msgspec.json.Decoder(msgspec.Raw).decode_lines(data)) > 1
    except (msgspec.DecodeError, RecursionError):
        return False


def _is_broken_json(data: bytes, seen: Observation, stdin: str) -> bool:
    """Not if a formatter or a search only echoes such text from its input."""
    opening = re.search(_OPENS_LIKE_JSON, data)
    if not opening:
        return False
    echoed = b"".join(data[opening.start() : opening.end() + 200].split())[:16]
    inputs = [stdin.encode(), *(entry.data for entry in seen.before.values())]
    return len(echoed) < 8 or not any(echoed in b"".join(given.split()) for given in inputs)


def is_json(data: bytes) -> bool:
    return type(_document(data, "json")) in (dict, list)


def _document(data: bytes, report_format: str) -> Any:
    try:
        return parse_report(data, report_format).document
    except Malformed:
        return None
