"""`populated`: the findings can be found, and nothing in the report is hollow."""

from collections.abc import Iterator
from typing import Any

from harness.judge.diagnose import explain_hollow
from harness.judge.json_diff import leaves
from harness.judge.report import Fault, Finding, Report, and_more, failure_of, is_blank
from harness.query import Location, Query, path_text, query, selectors_of, short_text
from harness.result import Check
from harness.text import brief, count

_IF_OPTIONAL = 'If a healthy build may leave it out, add "{}" to optional under [report].'
NOT_AN_OBJECT = Fault("finding", "not given as an object", "A query for a list's items ends in [*].")
NO_SEVERITY = Fault("finding", "without a severity", _IF_OPTIONAL.format("severity"), "severity")
UNKNOWN_SEVERITY = Fault("finding", "with an unknown severity", "If it is a real one, add it to severities.")
NO_LOCATION = Fault("finding", "without a location", _IF_OPTIONAL.format("location"), "location")
NULL_LOCATION = Fault("finding", "with null for a location", _IF_OPTIONAL.format("location"))
NO_PATH = Fault("location", "without a path", _IF_OPTIONAL.format("location"), "location")
NO_LINE = Fault("location", "without a line number", _IF_OPTIONAL.format("line"), "line")
NO_SNIPPET = Fault("location", "without a snippet", _IF_OPTIONAL.format("snippet"), "snippet")


def check_hollow(report: Report, graalvm: bool | None) -> Check | None:
    """Fails if `{}` stands anywhere outside `allow_empty`. A finding may never be one."""
    if not report.has_empty_object:
        return None
    hollow = [index for index, finding in enumerate(report.findings) if finding.value == {}]
    if hollow:
        total = len(report.findings)
        share = f"all {total:,}" if len(hollow) == total else f"{len(hollow):,} of {total:,}"
        what = "the only finding is an empty object" if total == 1 else f"{share} findings are empty objects"
        message = f"{what}\n  {report.address(hollow[0])}  {{}}{and_more(len(hollow))}"
        # A packed GraalVM image is not recognised as one, so False counts as unknown here.
        return Check("populated", "fail", message, explain_hollow(graalvm or None))
    allowed: set[int] = set()
    for allow in report.spec.allow_empty:
        allowed.update(map(id, allow.values(report.document)))
    places = [at[1:] for at, value in leaves([report.document]) if value == {} and id(value) not in allowed]
    if report.spec.is_implied:
        places = [at for at in places if not at or isinstance(at[-1], int)]
    if not places:
        return None
    example = f"{path_text(places[0])}  {{}}{and_more(len(places))}"
    message = f"the report holds {count(len(places), 'empty object')}\n  {example}"
    return Check("populated", "fail", message, hollow_hint(graalvm, places[0]))


def hollow_hint(graalvm: bool | None, at: Location) -> str:
    setting = f"allow_empty = [{brief(path_text(at, any_index=True), 300)}]"
    return f"{explain_hollow(graalvm)}\nIf {{}} is right there, set {setting} under [report]."


def check_populated(report: Report) -> Check:
    spec = report.spec
    if not spec.findings:
        return Check("populated", "pass", "no empty object")
    problem = _absent_list(spec.findings, report.document, "findings" in spec.optional)
    if not problem and spec.is_sarif and not query("$.runs[*]").values(report.document):
        problem = "there is no run, so nothing was scanned"
    if problem:
        message = f"the findings cannot be found at {spec.findings.text}: {problem}"
        message += f"\n  $  {brief(report.document)}"
        return Check("populated", "fail", message, _IF_OPTIONAL.format("findings"))
    faults = []
    for index, finding in enumerate(report.findings):
        for fault in _faults_of(finding, report):
            shown = finding.severity if fault is UNKNOWN_SEVERITY else finding.value
            faults.append((fault, index, shown))
    passed = Check("populated", "pass", count(len(report.findings), "finding"))
    return failure_of("populated", report, faults) or passed


def lacks(report: Report, part: str) -> bool:
    """Whether `populated` fails for want of this part. A null among the locations does not count."""
    return any(fault.optional == part for finding in report.findings for fault in _faults_of(finding, report))


def _faults_of(finding: Finding, report: Report) -> Iterator[Fault]:
    spec, optional = report.spec, report.spec.optional
    if type(finding.value) is not dict:
        yield NOT_AN_OBJECT
        return
    severity, known = finding.severity, spec.severities
    if is_blank(severity):
        if spec.severity and "severity" not in optional:
            yield NO_SEVERITY
    elif type(severity) not in (str, int, float) or (known and str(severity) not in known):
        yield UNKNOWN_SEVERITY
    if spec.evidence and not finding.locations and "location" not in optional:
        yield NO_LOCATION
    elif finding.has_null_location and (spec.is_sarif or "location" not in optional):
        yield NULL_LOCATION
    for location in finding.locations:
        path, line, snippet = location.path, location.line, location.snippet
        if spec.path and not _is_text(path) and not ("path" in optional and is_blank(path)):
            yield NO_PATH
        if spec.line and report.line_of(location) is None and not ("line" in optional and is_blank(line)):
            yield NO_LINE
        if spec.snippet and not _is_text(snippet) and not ("snippet" in optional and is_blank(snippet)):
            yield NO_SNIPPET


def _is_text(value: Any) -> bool:
    return type(value) is str and bool(value.strip())


def _absent_list(findings: Query, document: Any, may_be_absent: bool) -> str | None:
    """Walk the query a segment at a time: matching nothing must mean an empty list, not a missing one."""
    prefix, parents = "$", [document]
    for segment in findings.segments:
        is_slice = segment[1:].lstrip("-0123456789").startswith(":")
        if is_slice or segment.startswith(("[*", "[?")):
            kinds = (list, dict) if ".*" in findings.text else (list,)
            for parent in parents:
                if type(parent) not in kinds and not (may_be_absent and parent is None):
                    return f"{short_text(prefix)} is {brief(parent, 40)}, not a list"
        elif not may_be_absent:
            wanted = 1 if segment.startswith("..") else len(parents)
            for selector in selectors_of(segment):
                if len(query(prefix + selector).values(document)) < wanted:
                    return f"there is no {short_text(prefix + selector)}"
        prefix += segment
        parents = query(prefix).values(document)
    return None
