"""`schema`: the report validates, formats included."""

from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from harness.judge.report import KINDS_SHOWN, Report, and_more
from harness.query import path_text
from harness.result import Check
from harness.text import brief, clip

if TYPE_CHECKING:
    from harness.suite.schema import ReportSchema

MAX_ERRORS = 100_000


def check_schema(report: Report, terse: bool = False) -> Check:
    schema = report.spec.schema
    if schema is None:
        return Check("schema", "skipped", "no schema")
    if not report.spec.sampled:
        schema = schema.relaxed
    try:
        if schema.fast.is_valid(report.document):
            return Check("schema", "pass")
        lines = ["not explained"] if terse else _explain_refusal(schema, report.document)
    except ValueError:  # a lone surrogate is valid JSON, but Rust cannot hold it
        lines = _explain(schema, report.document)
    if not lines:
        return Check("schema", "pass")
    message = "\n  ".join([f"the report does not match {schema.path.name}", *lines])
    hint = f"If the change is meant, update {schema.path}."
    with suppress(ValueError):
        if schema.relaxed is not schema and schema.relaxed.fast.is_valid(report.document):
            hint += "\nThese rules are known only from a sample. sampled = false under [report] lifts them."
    return Check("schema", "fail", message, hint)


def _explain(schema: "ReportSchema", document: Any) -> list[str]:
    from jsonschema.exceptions import best_match

    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], str] = {}
    for found in islice(schema.explainer.iter_errors(document), MAX_ERRORS):
        error = best_match([found]) if found.context else found
        at = tuple(error.absolute_path)
        rule = error.message if error.validator == "required" else error.validator  # each key is a kind
        kind = (path_text(at, any_index=True), str(rule))
        counts[kind] += 1
        if kind not in examples and len(examples) < KINDS_SHOWN:
            problem = error.message.replace(repr(error.instance), brief(error.instance, 60), 1)
            examples[kind] = f"{path_text(at)}  {clip(problem, 200)}"
    return [example + and_more(counts[kind]) for kind, example in examples.items()]


def _explain_refusal(schema: "ReportSchema", document: Any) -> list[str]:
    """The refusal stands even where jsonschema disagrees, or cannot read a pattern such as \\p{L}."""
    with suppress(Exception):
        if lines := _explain(schema, document):
            return lines
    error = next(schema.fast.iter_errors(document))
    return [f"{path_text(tuple(error.instance_path))}  {clip(error.message, 200)}"]
