"""From sample reports to a `[report]` table and a schema, or to a refusal if they are hollow.

The schema requires what the samples always had, and that what they always filled is filled. Another kind of
finding may rightly lack a field, so each is marked `x-sampled`, unless no finding can do without it.
"""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec.structs import replace

from harness.judge.diagnose import explain_hollow
from harness.judge.expectations import check_errors_can_be_seen
from harness.judge.outcome import Observation, check_ending, read_report
from harness.judge.report import Report, is_blank
from harness.judge.report_checks import check_hollow, check_schema, lacks
from harness.query import query
from harness.record.infer import findings as infer
from harness.record.infer.shape import (
    ITEM,
    JSON_TYPES,
    MEMBER,
    IsMap,
    Route,
    Shape,
    is_named,
    names,
    route_text,
    shape_of,
    varying,
)
from harness.record.recording import Refusal
from harness.suite.report import ReportSpec
from harness.text import brief

_SARIF_RESULTS: Route = ("runs", ITEM, "results", ITEM)
_VARIANT_NAME = r"(?:[A-Z][a-z]+)+"
_NOTE = (
    "Inferred by native-smoke init. Each field that the samples always had is required, and must be filled "
    "if it always was. A field marked x-sampled may be absent, null or empty on other input: "
    "in variants, explore, check-report, and a case with sampled = false under [report]."
)


def infer_report(
    runs: Sequence[Report], blank: Report | None, graalvm: bool | None = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys and the schema. `runs` are on the fixture, and `blank` is on emptied files: a clean report."""
    sample = runs[0]
    is_sarif = _is_sarif(sample.document)
    route = _SARIF_RESULTS if is_sarif else infer.guess_list(sample)
    keys: dict[str, Any] = {}
    if is_sarif:
        keys = {"preset": "sarif"}
    elif route:
        keys = _guess_queries(route, sample, blank)
    report = sample.through(infer.spec_of(keys))
    spec = report.spec

    is_alike = blank and type(blank.document) is type(report.document) and blank.document != {}
    clean = blank if blank and is_alike and spec.findings and not blank.through(spec).findings else None
    samples = [*runs, clean] if clean else list(runs)
    if (optional := _optional_parts(report, samples, clean)) != spec.optional:
        keys["optional"] = sorted(optional)

    is_map = _map_test(samples, report)
    shape = shape_of([each.document for each in samples], is_map)
    empty = list(_may_be_empty(shape, shape_of([sample.document], is_map), bool(spec.findings), graalvm))
    if empty and (not is_sarif or check_hollow(report, graalvm)):  # the preset knows the standard's maps
        keys["allow_empty"] = empty
    if volatile := _volatile(runs, is_map):
        keys["volatile"] = volatile

    message = infer.guess_message([finding.value for finding in report.findings]) or ()
    return keys, _infer_schema(shape, route if spec.findings else None, message, is_sarif)


def fit_report(spec: ReportSpec, seen: Observation, graalvm: bool | None) -> dict[str, Any]:
    """The `[report]` keys that a new case needs, where its report shows what the suite's sample did not."""
    report = sample_of(spec, seen)
    if report is None:
        return {}
    keys: dict[str, Any] = {}
    is_refused = check_schema(report).verdict == "fail"
    if is_refused and check_schema(report.through(replace(spec, sampled=False))).verdict == "pass":
        keys["sampled"] = False
    elif is_refused and not spec.findings:  # a converter's output has its input's shape, and gets a snapshot
        keys["schema"] = False
    if check_hollow(report, graalvm):
        shape = shape_of([report.document], _map_test([report], report))
        allowed = [place.text for place in spec.allow_empty]
        empty = _may_be_empty(shape, shape, bool(spec.findings), graalvm)
        if more := [text for text in empty if text not in allowed]:
            keys["allow_empty"] = allowed + more
    return keys


def sample_of(stream: ReportSpec, seen: Observation) -> Report | None:
    """None unless the run ended by itself and its report is well-formed."""
    return None if check_ending(seen) else read_report(stream, seen).report


def _is_sarif(document: Any) -> bool:
    if type(document) is not dict or type(document.get("runs")) is not list:
        return False
    return document.get("version") == "2.1.0" or "sarif" in str(document.get("$schema")).lower()


def _guess_queries(route: Route, sample: Report, blank: Report | None) -> dict[str, Any]:
    keys: dict[str, Any] = {"findings": infer.findings_query(route, sample)}
    if errors := infer.guess_errors(route, keys["findings"], sample):
        keys["errors"] = errors
    findings = query(keys["findings"]).values(sample.document)
    cites = infer.guess_locations(findings, sample) or infer.guess_parent(route, findings, sample)
    if severity := infer.guess_severity(findings):
        keys["severity"] = route_text(severity)
        values = [query(keys["severity"]).first(finding) for finding in findings]
        if not cites and values == ["info"] and blank and blank.document == sample.document:
            return {}  # one remark, made of any input: the summary of a clean report
        ladders = infer.ladders_with([value for value in values if not is_blank(value)])
        if len(ladders) == 1:
            keys["severities"] = ladders[0]
    return keys | cites


def _optional_parts(report: Report, samples: Sequence[Report], clean: Report | None) -> frozenset[str]:
    """The parts that the checks would miss in these healthy reports."""
    spec = report.spec
    for part in ("severity", "location", "line", "snippet"):  # without a location, a line is not missed
        if lacks(report, part):
            spec = replace(spec, optional=spec.optional | {part})
            report = report.through(spec)
    optional = spec.optional
    if clean and spec.findings:
        holder = spec.findings.text.removesuffix("[*]")
        if "*" not in holder and "[?" not in holder and query(holder).first(clean.document) is None:
            optional |= {"findings"}
    # Unless it was seen to print an empty list of errors, a tool may well print none.
    is_unseen = any(check_errors_can_be_seen(each.through(spec)) for each in samples)
    if not spec.is_sarif and (is_unseen or report.errors()):
        optional |= {"errors"}
    return optional


def _map_test(samples: Sequence[Report], report: Report) -> IsMap:
    """Keys are data if they are file names, or words that the findings give as values, as in a tally."""
    shape = shape_of(finding.value for finding in report.findings)
    said = {value for value in chain.from_iterable(shape.values()) if type(value) is str}

    def is_map(value: dict[str, Any]) -> bool:
        is_tally = bool(value) and value.keys() <= said and all(type(n) is int for n in value.values())
        is_by_code = bool(value) and all(key in said and not key.isalpha() for key in value)
        return is_tally or is_by_code or any(infer.is_keyed_by_file(value, sample) for sample in samples)

    return is_map


def _volatile(runs: Sequence[Report], is_map: IsMap) -> list[str]:
    """Values that differ between runs in more than order, and times of today, as runs may share a minute."""
    shapes = []
    for run in runs:
        shapes.append(shape := shape_of([run.document], is_map))
        for values in shape.values():  # each run has a folder of its own
            values[:] = [run.repo.relative(value) if run.repo.is_file(value) else value for value in values]
    found = set(varying(shapes))
    today = time.strftime("%Y-%m-%d", time.gmtime())
    for route, values in shapes[0].items():
        if any(type(value) is str and value.startswith((f"{today}T", f"{today} ")) for value in values):
            found.add(route)
    return [route_text(route) for route in shapes[0] if route in found]


def _infer_schema(shape: Shape, findings: Route | None, message: Route, is_sarif: bool) -> dict[str, Any]:
    """A finding has its `message` on any input."""
    essential = (findings or ()) + message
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
        if is_field and not (is_in_finding and route == essential[: len(route)]):
            schema["x-sampled"] = True

        fields = [step for step in steps[route] if isinstance(step, str)]
        objects = [value for value in values if type(value) is dict]
        always = [name for name in fields if len(shape[(*route, name)]) == len(objects)]
        required = [name for name in always if not is_sarif or name in names("sarif-core")]
        if required and not (route and all(map(_is_variant, objects))):
            schema["required"] = required
        if fields:
            schema["properties"] = {name: describe((*route, name)) for name in fields}
        for step, keyword in ((ITEM, "items"), (MEMBER, "additionalProperties")):
            if shape.get((*route, step)):
                schema[keyword] = describe((*route, step))
        return schema

    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "description": _NOTE, **describe(())}


def _type_of(route: Route, values: list[Any]) -> dict[str, Any]:
    types = {JSON_TYPES[type(value)] for value in values if value is not None}
    if not types:  # a null says nothing of what the field holds at other times
        return {}
    if route and any(_is_variant(value) for value in values):
        types |= {"string", "object"}
    allowed = [*sorted(types), "null"] if None in values else sorted(types)
    return {"type": allowed[0] if len(allowed) == 1 else allowed}


def _is_variant(value: Any) -> bool:
    """`"Plain"` or `{"Range": ...}`: one choice of an enum, whose others have other names and forms."""
    name = next(iter(value)) if type(value) is dict and len(value) == 1 else value
    return type(name) is str and bool(re.fullmatch(_VARIANT_NAME, name))


def _may_be_empty(shape: Shape, own: Shape, has_findings: bool, graalvm: bool | None) -> Iterator[str]:
    """Queries for where `{}` is legitimate. `shape` is of all samples, and `own` of the run on the sample."""
    for route, values in shape.items():
        is_map = (*route, MEMBER) in shape  # other input may leave it empty
        is_seen_empty = bool(route) and {} in values
        if is_map or (is_seen_empty and _is_rightly_empty(route, own.get(route, []), has_findings, graalvm)):
            yield route_text(route)


def _is_rightly_empty(route: Route, values: list[Any], has_findings: bool, graalvm: bool | None) -> bool:
    # A class that cannot be serialised is hollow everywhere, so one that is filled elsewhere is not it.
    is_filled_elsewhere = any(type(value) is dict and value for value in values)
    if route[-1] == ITEM:
        return is_filled_elsewhere and not has_findings
    if is_filled_elsewhere or is_named(route, "maps"):
        return True
    # Only in a GraalVM image can any class come out as {}.
    is_substance = is_named(route, "findings", "severity", "evidence", "place", "substance")
    return not graalvm and not (has_findings and is_substance)


def refuse_hollow(report: Report, graalvm: bool | None, allow_empty: Collection[str]) -> None:
    """No query is guessed from a null, so no later check would notice these."""
    cause = explain_hollow(graalvm)
    for index, finding in enumerate(report.findings):
        if finding.value and not any(_leaves(finding.value)):
            example = f"{report.address(index)}  {brief(finding.value)}"
            raise Refusal("populated", f"a finding has no value in any field\n  {example}", cause)
    for what, place in _null_places(report):
        if place not in allow_empty:
            hint = f"{cause}\nIf null is right there, pass --allow-empty {brief(place, 300)}."
            raise Refusal("populated", f"{what} is null\n  {place}  in {brief(report.document, 300)}", hint)


def _null_places(report: Report) -> Iterator[tuple[str, str]]:
    """What is null, and the query for it."""
    for route, values in shape_of([report.document]).items():
        is_list = route == (ITEM,) or (route[-1:] == (ITEM,) and is_named(route, "findings"))
        if is_list and None in values and all(value is None or type(value) is dict for value in values):
            yield "a finding", route_text(route)
    spec = report.spec
    if not spec.findings:
        return
    for route, values in shape_of(finding.value for finding in report.findings).items():
        path = route_text(route)
        place = spec.findings.text + path[1:]
        is_severity = path == spec.severity.text if spec.severity else is_named(route, "severity")
        # Some findings may have no place, as long as others show that the tool can name one.
        needs_one = is_named(route, "evidence", "place") and not spec.evidence
        if is_severity and None in values:
            yield "a severity", place
        elif route[-1:] == (ITEM,) and is_named(route, "evidence") and any(map(_is_null, values)):
            yield "a location", place
        elif needs_one and values and all(_is_null(value) and type(value) is not list for value in values):
            yield "every location", place


def _is_null(value: Any) -> bool:
    leaves = _leaves(value)
    return None in leaves and not any(leaves)


def _leaves(value: Any) -> list[Any]:
    inside = chain.from_iterable(shape_of([value]).values())
    return [item for item in inside if type(item) not in (dict, list)]
