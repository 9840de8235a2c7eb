"""`--save-variants`: a failing variant as a case of its own, which then runs without --variants."""

import os
from typing import Any

import msgspec

from harness.authoring.case_file import write_case
from harness.checks.judge import Attempt
from harness.checks.report import Report, sorted_places
from harness.session import Session
from harness.suite.case import Case
from harness.suite.toml_file import read_toml

_OF_THE_ORIGINAL_FILES = ("finding", "expect", "stdout_matches", "stderr_matches")


def save_variant(session: Session, case: Case, name: str, base: Attempt, varied: Case) -> str:
    folder = session.suite.cases_folder / f"{case.name}-{name}"
    if folder.exists():
        return f"Not saved: {folder} exists."
    table = read_toml(case.folder / "case.toml")
    for key in ("known_issue", "stdout_file"):
        table.pop(key, None)
    table |= {"description": f"The {name} variant of {case.name}", "variants": []}
    if isinstance(report := table.get("report"), dict) and report.get("schema"):
        report["schema"] = os.path.relpath(case.folder / report["schema"], folder).replace(os.sep, "/")
    if case.files_after() is not None:
        table["may_write"] = ["*"]
    if varied.steps[0].timeout != case.steps[0].timeout:
        table["timeout"] = varied.steps[0].timeout
    if varied.fixture is not None:
        _loosen(table, base.report)
    table |= _surroundings(case, varied)
    write_case(folder, table, varied.files())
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


def _surroundings(case: Case, varied: Case) -> dict[str, Any]:
    original = case.steps[0].env
    changed = {name: value for name, value in varied.steps[0].env.items() if original.get(name) != value}
    tables = {
        "env": case.table.env | changed,
        "surroundings": {
            key: value for key, value in msgspec.to_builtins(varied.surroundings).items() if value
        },
    }
    return {key: table for key, table in tables.items() if table}
