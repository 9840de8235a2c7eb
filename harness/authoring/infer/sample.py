"""Finds the report among what a run printed and wrote."""

import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from harness.checks.crash import check_ending
from harness.checks.parsing import Malformed, Parsed, parse_report
from harness.checks.report import Repo, Report
from harness.checks.step_run import read_report, report_bytes
from harness.runners.base import Observation
from harness.suite.report import ReportSpec
from harness.tree import look_up

_OPENS_LIKE_JSON = (
    rb'(?m)\A(?:\xef\xbb\xbf)?\s*(?:\{\s*(?:["}]|\Z)|\[\s*(?:["{\[\]]|\Z))|^\[?\{\s*"|^\[\s+\{|^\[\]\r?$'
)
_ASKS_FOR_LINES = r"(?i)(?:^|[=-])(?:jsonl|ndjson|json-?lines)$"
_ASKS_FOR_JSON = r"(?i)(?:^|=|^--?)(?:[\w-]*json[\w-]*|sarif)$"


class Sample(NamedTuple):
    """One run's well-formed report."""

    seen: Observation
    parsed: Parsed
    repo: Repo

    @property
    def document(self) -> Any:
        return self.parsed.document

    def through(self, spec: ReportSpec) -> Report:
        return Report(spec, self.parsed, self.repo)

    def is_file(self, cited: Any) -> bool:
        if type(cited) is not str:
            return False
        entry = self.repo.look_up(self.repo.relative(cited))
        return entry is not None and entry.kind == "file"


def sample_of(stream: ReportSpec, seen: Observation) -> Sample | None:
    report = None if check_ending(seen) else read_report(stream, seen).report
    if report is None:
        return None
    repo = Repo(seen.repo, cache(partial(look_up, seen.before)), windows=seen.windows)
    return Sample(seen, Parsed(report.document, report.has_empty_object), repo)


def find_stream(seen: Observation, args: Sequence[str]) -> ReportSpec | None:
    """Where the report is, or where a broken or missing one was meant to be. None for a tool without one."""
    wants_file = any("{report}" in word for word in args)
    if wants_file and not (seen.report_file or b"").strip():
        return ReportSpec(origin="file")
    wants_lines = any(re.search(_ASKS_FOR_LINES, word) for word in args)
    for origin in ["file"] * wants_file + ["stdout", "stderr"]:
        data = report_bytes(ReportSpec(origin=origin), seen) or b""
        whole, lines = (_document(data, name) for name in ("json", "jsonl"))
        has_lines = bool(lines) and all(type(line) is dict for line in lines)
        if has_lines and (whole is None or wants_lines):
            is_log = origin == "stderr" and seen.stdout.strip()
            return None if is_log else ReportSpec(origin=origin, format="jsonl")
        if type(whole) in (dict, list) or re.search(_OPENS_LIKE_JSON, data):
            return ReportSpec(origin=origin)
    if any(re.search(_ASKS_FOR_JSON, word) for word in args):
        return ReportSpec(format="jsonl" if wants_lines else "json")
    return None


def is_json(data: bytes) -> bool:
    return type(_document(data, "json")) in (dict, list)


def _document(data: bytes, report_format: str) -> Any:
    try:
        return parse_report(data, report_format).document
    except Malformed:
        return None
