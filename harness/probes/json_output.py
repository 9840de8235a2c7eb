"""Finds the JSON of a run that no [report] describes, and says whether it is whole."""

import re
from itertools import product

from msgspec.structs import replace

from harness.judge.attempt import Attempt
from harness.judge.diagnose import explain_hollow
from harness.judge.outcome import StepRun, read_report
from harness.judge.parsing import Malformed, count_documents, parse_report
from harness.judge.side_effects import changed_paths
from harness.result import Check
from harness.suite.report import ReportSpec

WELL_FORMED = Check("json", "pass")
_ORIGINS = {"the report file": "file", "stdout": "stdout", "stderr": "stderr"}
_JSON_START = re.compile(rb'(?m)^[ \t]*+(?:\[\s*+)*+(?:\{\s*+(?:["}]|\Z)|(?<=\[)\s*+(?:["\]]|\Z))')


def has_json(output: bytes) -> bool:
    """Some line begins like a JSON object or list, whether or not it goes on like one."""
    return bool(_JSON_START.search(output))


def has_hollow_list(output: bytes, graalvm: bool | None) -> bool:
    """Outside a GraalVM image, only the whole document counts: a field may rightly hold `[{}]`."""
    start = rb'(?:\A|[^\\]":)' if graalvm else rb"\A"
    return bool(re.search(start + rb"\s*+\[(?:\s*+\{\s*+\}\s*+,?)++\]", output))


def may_be_hollow(run: StepRun) -> bool:
    """It has `{}` where another release may have had fields: as the whole, or as an item of a list."""
    before = rb'(?:\A|[\[,]|[^\\]":)' if run.graalvm else rb"(?:\A|[\[,])"
    return any(re.search(before + rb"\s*+\{\s*+\}\s*+(?:[,\]}]|\Z)", data) for data in _outputs(run).values())


def keys_in(run: StepRun) -> set[bytes]:
    return {key for data in _outputs(run).values() for key in re.findall(rb'"([\w$-]{1,80})"\s*:', data)}


def may_be_silent(run: StepRun) -> bool:
    """It printed JSON lines, of which there may rightly be none on other input."""
    try:
        lines = parse_report(run.seen.stdout, "jsonl").document
    except Malformed:
        return False
    if len(lines) == 1 and type(lines[0]) is dict:  # unless that holds the list of findings
        lists = [value for value in lines[0].values() if type(value) is list]
        return not any(all(type(item) is dict for item in one) for one in lists)
    return len(lines) != 1


def _outputs(run: StepRun, *, files: bool = True) -> dict[str, bytes]:
    """Where JSON may have gone, likeliest first."""
    seen = run.seen
    outputs = {"the report file": seen.report_file or b"", "stdout": seen.stdout, "stderr": seen.stderr}
    for path in changed_paths(seen.before, seen.after, ()) if files else ():
        if path.endswith((".json", ".sarif")) and path in seen.after and "/." not in f"/{path}":
            outputs[path] = seen.after[path].data
    return {name: data for name, data in outputs.items() if has_json(data)}


def check_json(run: StepRun, *, files: bool = True) -> Check | None:
    """None if nothing looks like JSON. One document or several may follow each other."""
    if run.outcome in ("crashed", "hung"):
        return None
    problems = []
    for name, data in _outputs(run, files=files).items():
        try:
            parse_report(data, "json")
        except Malformed as fault:
            if not count_documents(data):
                problems.append(Check("json", "fail", f"{name} {fault.problem}", fault.hint))
                continue
        has_empty_finding = run.report and any(finding.value == {} for finding in run.report.findings)
        if has_empty_finding or has_hollow_list(data, run.graalvm):
            problem = f"{name} holds a list of empty objects"
            return Check("json", "fail", problem, explain_hollow(run.graalvm or None))
        return WELL_FORMED
    return problems[0] if problems else None


def with_json(ours: Attempt, theirs: Attempt | None, option: str) -> Attempt:
    """With the report that a saved case must expect, unless it has one. `option` asked for it."""
    origin = next(iter(_outputs((theirs or ours).runs[-1])), "stdout")
    if ours.runs[-1].step.report or origin not in _ORIGINS:
        return ours
    is_lines = any(word in option.lower() for word in ("jsonl", "lines", "ndjson", "stream"))
    return _with_report(ours, ReportSpec(origin=_ORIGINS[origin], format="jsonl" if is_lines else "json"))


def read_as_json(attempt: Attempt, known: ReportSpec | None) -> Attempt:
    """So that it is compared by its content, less what the suite knows to be volatile."""
    volatile = known.volatile if known else ()
    for origin, layout in product(_ORIGINS.values(), ("json", "jsonl")):
        read = _with_report(attempt, ReportSpec(origin=origin, format=layout, volatile=volatile))
        if read.report and read.report.document:
            return read
    return attempt


def _with_report(attempt: Attempt, spec: ReportSpec) -> Attempt:
    run = attempt.runs[-1]
    run = run._replace(step=replace(run.step, report=spec), reading=read_report(spec, run.seen))
    return attempt._replace(runs=(*attempt.runs[:-1], run))
