"""From sample reports to a `[report]` table and a schema.

The schema requires what the samples always had, and that what they always filled is filled. Another kind of
finding may rightly lack a field, so each is marked `x-sampled`, unless no finding can do without it.
"""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from harness.judge.observation import Observation
from harness.judge.own_errors import check_errors_can_be_seen
from harness.judge.populated import check_hollow
from harness.judge.report import Report, is_blank
from harness.judge.schema import check_schema
from harness.query import query
from harness.record.infer.findings import (
    findings_query,
    guess_errors,
    guess_list,
    guess_message,
    guess_severity,
    is_keyed_by_file,
    ladder_of,
)
from harness.record.infer.hollow import may_be_empty
from harness.record.infer.locations import guess_locations, guess_parent
from harness.record.infer.sample import Sample, sample_of
from harness.record.infer.shape import ITEM, MEMBER, IsMap, Route, Shape, route_text, shape_of
from harness.suite.model import ReportTable
from harness.suite.report import ReportReader, ReportSpec

_SARIF_CORE = {
    *("version", "runs", "tool", "driver", "name", "results"),
    "ruleId",
    "message",
    "uri",
    "startLine",
}
_SARIF_RESULTS: Route = ("runs", ITEM, "results", ITEM)
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_VARIANT_NAME = r"(?:[A-Z][a-z]+)+"
_NOTE = (
    "Inferred by native-smoke init. Each field that the samples always had is required, and must be filled "
    "if it always was. A field marked x-sampled may be absent, null or empty on other input: "
    "in variants, explore, check-report, and a case with sampled = false under [report]."
)


class Inferred(NamedTuple):
    keys: dict[str, Any]
    schema: dict[str, Any]


def infer_report(runs: Sequence[Sample], blank: Sample | None, graalvm: bool | None = False) -> Inferred:
    """`runs` are on the fixture. `blank` is on emptied files, which shows how a clean report looks."""
    sample = runs[0]
    is_sarif = _is_sarif(sample.document)
    route = _SARIF_RESULTS if is_sarif else guess_list(sample)
    keys: dict[str, Any] = {}
    if is_sarif:
        keys = {"preset": "sarif"}
    elif route:
        keys = _guess_queries(route, sample, blank)
    report = sample.through(spec_of(keys))
    spec = report.spec

    samples = list(runs)
    optional = _absent_parts(report)
    if blank and spec.findings and _is_clean(blank, report):
        samples.append(blank)
        if _lacks_list(spec.findings.text, blank):
            optional.append("findings")
    if "errors" in keys and _may_omit_errors(report, samples):
        optional.append("errors")
    if set(optional) - spec.optional:
        keys["optional"] = sorted({*optional, *spec.optional})

    is_map = _map_test(samples, report)
    shape = shape_of([each.document for each in samples], is_map)
    empty = may_be_empty(shape, shape_of([sample.document], is_map), bool(spec.findings), graalvm)
    if empty and (not is_sarif or check_hollow(report, graalvm)):  # the preset knows the standard's maps
        keys["allow_empty"] = [route_text(place) for place in empty]
    if volatile := _volatile(runs, is_map):
        keys["volatile"] = volatile

    if not (route and spec.findings):
        return Inferred(keys, _infer_schema(shape, None, (), None))
    message = guess_message([finding.value for finding in report.findings]) or ()
    essential = [route + message[: length + 1] for length in range(len(message))]
    may_require = _SARIF_CORE if is_sarif else None
    return Inferred(keys, _infer_schema(shape, route, essential, may_require))


def fit_report(spec: ReportSpec, seen: Observation, graalvm: bool | None) -> dict[str, Any]:
    """The `[report]` keys that a new case needs, where its report shows what the suite's sample did not."""
    sample = sample_of(spec, seen)
    if sample is None:
        return {}
    report = sample.through(spec)
    keys: dict[str, Any] = {}
    is_refused = check_schema(report).verdict == "fail"
    if is_refused and check_schema(sample.through(replace(spec, sampled=False))).verdict == "pass":
        keys["sampled"] = False
    elif is_refused and not spec.findings:  # a converter's output has its input's shape, and gets a snapshot
        keys["schema"] = False
    if check_hollow(report, graalvm):
        shape = shape_of([sample.document], _map_test([sample], report))
        allowed = [place.text for place in spec.allow_empty]
        empty = may_be_empty(shape, shape, bool(spec.findings), graalvm)
        if more := [text for text in map(route_text, empty) if text not in allowed]:
            keys["allow_empty"] = allowed + more
    return keys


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


def _guess_queries(route: Route, sample: Sample, blank: Sample | None) -> dict[str, Any]:
    keys: dict[str, Any] = {"findings": findings_query(route, sample)}
    if errors := guess_errors(route, keys["findings"], sample):
        keys["errors"] = errors
    findings = query(keys["findings"]).values(sample.document)
    cites = guess_locations(findings, sample) or guess_parent(route, findings, sample)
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
    cited, unplaced = [], False
    for finding in findings:
        with_a_path = [at for at in finding.locations if not is_blank(at.path)]
        cited += with_a_path
        if not with_a_path or len(with_a_path) < len(finding.locations):
            unplaced = True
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


def _may_omit_errors(report: Report, samples: Sequence[Sample]) -> bool:
    """Unless it was seen to print an empty list, a tool may well print none."""
    return bool(report.errors()) or any(
        check_errors_can_be_seen(each.through(report.spec)) for each in samples
    )


def _map_test(samples: Sequence[Sample], report: Report) -> IsMap:
    """Keys are data if they are file names, or words that the findings give as values, as in a tally."""
    shape = shape_of(finding.value for finding in report.findings)
    said = {value for value in chain.from_iterable(shape.values()) if type(value) is str}

    def is_map(value: dict[str, Any]) -> bool:
        is_tally = bool(value) and value.keys() <= said and all(type(n) is int for n in value.values())
        is_by_code = bool(value) and all(key in said and not key.isalpha() for key in value)
        return is_tally or is_by_code or any(is_keyed_by_file(value, sample) for sample in samples)

    return is_map


def _volatile(runs: Sequence[Sample], is_map: IsMap) -> list[str]:
    """Values that differ between runs in more than order, and times of today, as runs may share a minute."""
    shapes = [shape_of([run.document], is_map) for run in runs]
    today = time.strftime("%Y-%m-%d", time.gmtime())
    found = []
    for route, values in shapes[0].items():
        is_clock = any(type(value) is str and re.match(rf"{today}[T ]\d", value) for value in values)
        tallies = [_tally(shape.get(route, []), run) for shape, run in zip(shapes, runs, strict=True)]
        if is_clock or any(tally != tallies[0] for tally in tallies):
            found.append(route_text(route))
    return found


def _tally(values: list[Any], run: Sample) -> Counter[Any]:
    tally: Counter[Any] = Counter()
    for value in values:
        if run.is_file(value):
            tally[run.repo.relative(value)] += 1
        elif type(value) not in (dict, list):
            tally[value] += 1
    return tally


def _infer_schema(
    shape: Shape, findings: Route | None, essential: Collection[Route], may_require: Collection[str] | None
) -> dict[str, Any]:
    """`essential` fields hold on any input. `may_require` is for a standard that makes the rest optional."""
    steps: dict[Route, list[str | int]] = defaultdict(list)
    for route in filter(None, shape):
        steps[route[:-1]].append(route[-1])

    def describe(route: Route) -> dict[str, Any]:
        values = shape[route]
        schema = _type_of(route, values)
        is_field = bool(route) and isinstance(route[-1], str)
        is_in_finding = findings is not None and route[: len(findings)] == findings
        if is_field and all(value != "" for value in values) and str in map(type, values):
            schema["minLength"] = 1
        if is_field and is_in_finding and [] not in values and list in map(type, values):
            schema["minItems"] = 1
        if is_field and route not in essential:
            schema["x-sampled"] = True

        names = [step for step in steps[route] if isinstance(step, str)]
        objects = [value for value in values if type(value) is dict]
        always = [name for name in names if len(shape[(*route, name)]) == len(objects)]
        required = [name for name in always if may_require is None or name in may_require]
        if required and not (route and all(map(_is_variant, objects))):
            schema["required"] = required
        if names:
            schema["properties"] = {name: describe((*route, name)) for name in names}
        for step, keyword in ((ITEM, "items"), (MEMBER, "additionalProperties")):
            if shape.get((*route, step)):
                schema[keyword] = describe((*route, step))
        return schema

    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "description": _NOTE, **describe(())}


def _type_of(route: Route, values: list[Any]) -> dict[str, Any]:
    types = {_TYPES[type(value)] for value in values if value is not None}
    if not types:  # a null says nothing of what the field holds at other times
        return {}
    if route and any(_is_variant(value) for value in values):
        types |= {"string", "object"}
    names = sorted(types)
    if None in values:
        names.append("null")
    return {"type": names[0] if len(names) == 1 else names}


def _is_variant(value: Any) -> bool:
    """`"Plain"` or `{"Range": ...}`: one choice of an enum, whose others have other names and forms."""
    name = next(iter(value)) if type(value) is dict and len(value) == 1 else value
    return type(name) is str and bool(re.fullmatch(_VARIANT_NAME, name))
