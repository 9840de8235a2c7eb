"""`--save-variants`: a failing variant as a case of its own, which then runs without --variants."""

import os
from typing import Any

import msgspec

from harness.authoring.case_file import write_case
from harness.checks.report import Report, sorted_places
from harness.pipeline.station import Attempt, Station
from harness.runners.base import Invocation
from harness.suite.case import Case
from harness.suite.toml_file import read_toml

_OF_THE_ORIGINAL_FILES = ("finding", "expect", "stdout_matches", "stderr_matches")


def save_variant(station: Station, case: Case, name: str, base: Attempt, invocation: Invocation) -> str:
    folder = station.suite.cases_folder / f"{case.name}-{name}"
    if folder.exists():
        return f"Not saved: {folder} exists."
    original = station.invocation(case)
    table = read_toml(case.folder / "case.toml")
    for key in ("known_issue", "stdout_file"):
        table.pop(key, None)
    table |= {"description": f"The {name} variant of {case.name}", "variants": []}
    if isinstance(report := table.get("report"), dict) and report.get("schema"):
        report["schema"] = os.path.relpath(case.folder / report["schema"], folder).replace(os.sep, "/")
    if case.files_after() is not None:
        table["may_write"] = ["*"]
    if invocation.timeout != original.timeout:
        table["timeout"] = invocation.timeout
    if invocation.files != original.files:
        _loosen(table, base.report)
    table |= _surroundings(case, original, invocation)
    write_case(folder, table, invocation.files)
    return f"Saved as the case {folder}."


def _loosen(table: dict[str, Any], base: Report | None) -> None:
    """What a healthy tool says of the changed files is not known yet: expect what the variant did."""
    for key in _OF_THE_ORIGINAL_FILES:
        table.pop(key, None)
    table["skip"] = table.get("skip", {}) | {"exit-code": "not known until a healthy build has run"}
    if base and base.spec.findings:
        table["other_findings"] = True
        table["finding"] = [
            {"at_least": sorted_places(places)} if (places := base.places(finding)) else {}
            for finding in base.findings
        ]


def _surroundings(case: Case, original: Invocation, varied: Invocation) -> dict[str, Any]:
    changed = {name: value for name, value in varied.env.items() if original.env.get(name, "") != value}
    surroundings = msgspec.to_builtins(case.table.surroundings) | {
        "unset_env": [name for name, value in varied.env.items() if value is None],
        "parent_folder": varied.parent_folder,
        "slow_reader": varied.slow_reader,
    }
    tables = {
        "env": case.table.env | {name: value for name, value in changed.items() if value is not None},
        "surroundings": {key: value for key, value in surroundings.items() if value},
    }
    return {key: table for key, table in tables.items() if table}
