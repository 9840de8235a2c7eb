"""A suite that names no findings must not escape sabotage for it: presume them from the output's shape."""

from typing import Any, NamedTuple

from msgspec import structs

from harness.checks.judge import read_report
from harness.checks.report import Report
from harness.query import Location, members, path_text, query
from harness.runners.base import Observation
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.report import ReportSpec
from harness.text import brief

_SEVERITY_KEYS = ("severity", "level", "priority")


class Presumed(NamedTuple):
    report: Report | None
    missing_keys: str = ""  # the lines of [report] that were presumed


def presume_report(suite: Suite, case: Case, seen: Observation) -> Presumed:
    has_findings = any(other.report and other.report.findings for other in suite.cases)
    specs = (
        [case.report]
        if case.report or has_findings
        else [ReportSpec(origin=o) for o in ("stdout", "stderr", "file")]
    )
    report = next((found for spec in specs if (found := read_report(spec, seen).report)), None)
    if report is None or (has_findings and not report.spec.findings):
        return Presumed(report)
    spec, queries = report.spec, {}
    findings = spec.findings.text if spec.findings else _first_list_of_objects(report.document)
    sample = query(findings).first(report.document) if findings else None
    if findings and isinstance(sample, dict):
        severity = next((path_text((key,)) for key in sample if key.lower() in _SEVERITY_KEYS), None)
        guesses = {"findings": findings, "severity": severity, "evidence": _first_list_of_objects(sample)}
        queries = {key: text for key, text in guesses.items() if text and not getattr(spec, key)}
    if not queries:
        return Presumed(report)
    lines = [f"from = {brief(spec.origin)}"] * (not case.report) + [
        f"{key} = {brief(text, 500)}" for key, text in queries.items()
    ]
    presumed = structs.replace(spec, **{key: query(text) for key, text in queries.items()})
    return Presumed(read_report(presumed, seen).report, "\n".join(lines))


def _first_list_of_objects(document: Any) -> str | None:
    queue: list[tuple[Location, Any]] = [((), document)]
    for at, value in queue:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return path_text((*at, None))
        if isinstance(value, dict):
            queue += [((*at, key), child) for key, child in members(value)]
    return None
