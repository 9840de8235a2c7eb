"""`coverage`: what the schemas allow and no case has shown. Each gap is an untested serialiser path."""

from harness.errors import SuiteError
from harness.pipeline.station import Attempt, Station
from harness.probes.schema_points import Point, SchemaPoints
from harness.query import path_text
from harness.result import CaseResult, Check
from harness.suite.case import Case
from harness.suite.load import Suite


class CoverageProbe:
    """A probe for the engine. Afterwards, `checks` lists the gaps."""

    def __init__(self, suite: Suite, minimum: float | None) -> None:
        specs = [suite.report, *(case.report for case in suite.cases)]
        schemas = dict.fromkeys(spec.schema for spec in specs if spec and spec.schema)
        if not schemas:
            raise SuiteError(f"{suite.path}: report.schema: coverage needs a schema to measure against")
        self._points = {schema: SchemaPoints(schema) for schema in schemas}
        self._minimum = minimum

    def __call__(self, station: Station, case: Case, attempt: Attempt) -> list[CaseResult]:
        if attempt.report and attempt.report.spec.schema and "schema" not in case.table.skip:
            self._points[attempt.report.spec.schema].observe(attempt.report.document)
        return []

    def checks(self) -> list[Check]:
        gaps = {schema.path: points.gaps() for schema, points in self._points.items()}
        total = sum(len(points.points) for points in self._points.values())
        if not total:
            return [
                Check("coverage", "error", "the schema names no property, enum, branch or array to measure")
            ]
        checks = [
            Check("gaps", "warn", "\n  ".join([f"in {path.name}", *_describe_gaps(found)]))
            for path, found in gaps.items()
            if found
        ]
        shown = total - sum(map(len, gaps.values()))
        message = f"{1000 * shown // total / 10:g}%: the cases show {shown:,} of the {total:,} things allowed"
        if self._minimum is not None and 100 * shown < self._minimum * total:
            hint = "Add cases that close the gaps, or narrow the schema to what the tool can print."
            return [*checks, Check("coverage", "fail", f"{message}; --min is {self._minimum:g}%", hint)]
        return [*checks, Check("coverage", "pass", message)]


def _describe_gaps(gaps: list[Point]) -> list[str]:
    """A line a path. What lies under a property that was never populated goes without saying."""
    empty = {gap.at for gap in gaps if gap.gap == "never populated"}
    by_path: dict[str, list[str]] = {}
    for gap in gaps:
        within = any(
            gap.at[:length] in empty for length in range(len(gap.at) + (gap.gap != "never populated"))
        )
        if not within:
            by_path.setdefault(path_text(gap.at), []).append(gap.gap)
    return [f"{path}  {'; '.join(dict.fromkeys(found))}" for path, found in sorted(by_path.items())]
