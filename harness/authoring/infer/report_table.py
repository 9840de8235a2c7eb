"""From sample reports to a `[report]` table and a schema."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from harness.authoring.infer.findings import (
    findings_query,
    guess_list,
    guess_severity,
    is_keyed_by_file,
    ladder_of,
)
from harness.authoring.infer.locations import guess_locations
from harness.authoring.infer.sample import Sample
from harness.authoring.infer.schema import infer_schema
from harness.authoring.infer.shape import (
    ITEM,
    MEMBER,
    IsMap,
    Route,
    Shape,
    last_name,
    route_text,
    shape_of,
    words_of,
)
from harness.checks.report import Report, is_blank
from harness.query import query
from harness.suite.model import ReportTable
from harness.suite.report import PRESETS, ReportReader, ReportSpec

_SARIF_CORE = {
    "version",
    "runs",
    "tool",
    "driver",
    "name",
    "results",
    "ruleId",
    "message",
    "uri",
    "startLine",
}
# Names of maps that hold whatever there is, and so may hold nothing.
_BAGS = {
    *("properties", "extra", "extras", "metadata", "meta", "labels", "annotations", "tags"),
    *("attributes", "options", "params", "parameters", "env", "headers", "metavars"),
}
_CLOCK_WORDS = {"duration", "elapsed", "timestamp", "time", "took", "ms", "millis", "nanos", "seconds"}


class Inferred(NamedTuple):
    keys: dict[str, Any]
    schema: dict[str, Any]


def infer_report(runs: Sequence[Sample], blank: Sample | None) -> Inferred:
    """`runs` are on the fixture. `blank` is on emptied files, which shows how a clean report looks."""
    sample = runs[0]
    keys: dict[str, Any] = (
        {"preset": "sarif"} if _is_sarif(sample.document) else _guess_queries(sample, blank)
    )
    report = sample.through(spec_of(keys))
    if blank and not _is_clean(blank, report):
        blank = None
    samples = [*runs, blank] if blank else list(runs)
    optional = _absent_parts(report)
    if blank and report.spec.findings and _lacks_list(report.spec.findings.text, blank):
        optional.append("findings")
    if set(optional) - report.spec.optional:
        keys["optional"] = sorted({*optional, *report.spec.optional})
    is_map = _map_test(samples, report)
    shape = shape_of([each.document for each in samples], is_map)
    if empty := _may_be_empty(shape, sample, is_map, "preset" in keys):
        keys["allow_empty"] = [*PRESETS.get(keys.get("preset", ""), {}).get("allow_empty", ()), *empty]
    if volatile := _volatile(runs, is_map):
        keys["volatile"] = volatile
    return Inferred(keys, infer_schema(shape, _SARIF_CORE if "preset" in keys else None))


def spec_of(keys: dict[str, Any]) -> ReportSpec:
    return ReportReader().read(msgspec.convert(keys, ReportTable), Path())


def _is_sarif(document: Any) -> bool:
    return (
        type(document) is dict
        and type(document.get("runs")) is list
        and (document.get("version") == "2.1.0" or "sarif" in str(document.get("$schema")).lower())
    )


def _is_clean(blank: Sample, report: Report) -> bool:
    is_alike = type(blank.document) is type(report.document) and blank.document != {}
    return is_alike and not blank.through(report.spec).findings


def _guess_queries(sample: Sample, blank: Sample | None) -> dict[str, Any]:
    route = guess_list(sample)
    if route is None:
        return {}
    keys: dict[str, Any] = {"findings": findings_query(route, sample)}
    findings = query(keys["findings"]).values(sample.document)
    cites = guess_locations(findings, sample)
    if severity := guess_severity(findings):
        keys["severity"] = route_text(severity)
        values = [query(keys["severity"]).first(finding) for finding in findings]
        if not cites and values == ["info"] and blank and blank.document == sample.document:
            return {}  # one remark, made of any input: the summary of a clean report
        if ladder := ladder_of([value for value in values if not is_blank(value)]):
            keys["severities"] = ladder
    return keys | cites


def _absent_parts(report: Report) -> list[str]:
    """What some findings lack, and others have or the format lets them lack."""
    spec, findings = report.spec, report.findings
    cited = [at for finding in findings for at in finding.locations if not is_blank(at.path)]
    unplaced = any(not f.locations or any(is_blank(at.path) for at in f.locations) for f in findings)
    absent = {
        "severity": spec.severity and any(is_blank(finding.severity) for finding in findings),
        "location": cited and unplaced,
        "line": spec.line and any(is_blank(at.line) for at in cited),
        "snippet": spec.snippet and any(is_blank(at.snippet) for at in cited),
    }
    return [part for part, is_absent in absent.items() if is_absent]


def _lacks_list(findings: str, clean: Sample) -> bool:
    holder = findings.removesuffix("[*]")
    return "*" not in holder and "[?" not in holder and query(holder).first(clean.document) is None


def _map_test(samples: Sequence[Sample], report: Report) -> IsMap:
    """Keys are data if they are file names, or words that the findings give as values, as in a tally."""
    shape = shape_of(finding.value for finding in report.findings)
    said = {value for values in shape.values() for value in values if type(value) is str}

    def is_map(value: dict[str, Any]) -> bool:
        is_tally = bool(value) and value.keys() <= said and all(type(n) is int for n in value.values())
        is_by_code = bool(value) and all(key in said and not key.isalpha() for key in value)
        return is_tally or is_by_code or any(is_keyed_by_file(value, sample) for sample in samples)

    return is_map


def _may_be_empty(shape: Shape, sample: Sample, is_map: IsMap, is_sarif: bool) -> list[str]:
    """A class that cannot be serialised is hollow everywhere, so one that is filled elsewhere is not it."""
    own = shape_of([sample.document], is_map)

    def is_legitimate(route: Route) -> bool:
        if (*route, MEMBER) in shape:
            return True
        if not route or route[-1] == ITEM or {} not in shape[route]:
            return False
        is_filled = any(type(value) is dict and value for value in own.get(route, ()))
        return is_filled or last_name(route) in _BAGS

    routes = [route for route in shape if not (is_sarif and route[-1:] == ("properties",))]
    return [route_text(route) for route in routes if is_legitimate(route)]


def _volatile(runs: Sequence[Sample], is_map: IsMap) -> list[str]:
    """Values that differ between runs in more than order. Clocks count too: runs may share a second."""
    shapes = [shape_of([run.document], is_map) for run in runs]
    today = time.strftime("%Y-%m-%d", time.gmtime())
    found = []
    for route, values in shapes[0].items():
        tallies = [_tally(shape.get(route, []), run) for shape, run in zip(shapes, runs, strict=True)]
        is_clock = any(
            (type(value) is str and re.match(rf"{today}[T ]\d", value))
            or (type(value) in (int, float) and _CLOCK_WORDS & set(words_of(route)))
            for value in values
        )
        if is_clock or any(tally != tallies[0] for tally in tallies):
            found.append(route_text(route))
    return found


def _tally(values: list[Any], run: Sample) -> Counter[Any]:
    return Counter(
        run.repo.relative(value) if run.is_file(value) else value
        for value in values
        if type(value) not in (dict, list)
    )
