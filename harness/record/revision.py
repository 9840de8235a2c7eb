"""Revises what a step expects, and then its `case.toml`, with as little changed as possible."""

import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from msgspec.structs import replace
from tomlkit.items import AoT, InlineTable, SingleKey

from harness.errors import SuiteError
from harness.judge.expectations import describe_expected
from harness.judge.matching import fits, pair_findings
from harness.judge.outcome import Observation, StepRun
from harness.judge.report import Finding, Report, is_blank, sorted_places
from harness.query import Query, path_text, query
from harness.record.case_file import document_text, folded_text, is_writable, key_text, saved_like, value_text
from harness.record.infer.findings import guess_rule
from harness.record.infer.shape import fields_of, route_text, varying
from harness.redaction import redacted
from harness.suite.case import Case, ExpectedFinding, Place, Step
from harness.text import saved_text


class Revision(NamedTuple):
    step: Step
    exit_code: int
    changed: dict[int, ExpectedFinding]  # by index in the step, like `lost`
    lost: list[int]
    added: list[ExpectedFinding]

    @property
    def is_empty(self) -> bool:
        return self.exit_code == self.step.table.exit_code and not (self.changed or self.lost or self.added)

    @property
    def revised_step(self) -> Step:
        lost = set(self.lost)
        kept = [self.changed.get(i, old) for i, old in enumerate(self.step.findings) if i not in lost]
        table = replace(self.step.table, exit_code=self.exit_code)
        return replace(self.step, table=table, findings=(*kept, *self.added))

    @property
    def shrunk(self) -> int:
        """How many findings are in fewer places than they were."""
        return sum(_extent(new) < _extent(self.step.findings[i]) for i, new in self.changed.items())

    def describe(self) -> list[str]:
        old, before = self.step.findings, self.step.table.exit_code
        lines = []
        if self.exit_code != before:
            lines.append(f"exit code {before} -> {self.exit_code}")
        lines += [f"LOST  {describe_expected(old[index])}" for index in self.lost]
        for index, new in self.changed.items():
            lines += [f"was   {describe_expected(old[index])}", f"now   {describe_expected(new)}"]
        return lines + [f"new   {describe_expected(new)}" for new in self.added]


def revise(run: StepRun, others: Sequence[Case], reruns: Sequence[Report] = ()) -> Revision:
    """`others` lend their choice of `where` fields to a case that has none. `reruns` show which vary."""
    case, step, report = run.case, run.step, run.report
    # What a step skips is not taken over either.
    exit_code = step.table.exit_code if "exit-code" in step.skip else run.seen.exit_code or 0
    if report is None or not report.spec.findings or "findings" in step.skip:
        return Revision(step, exit_code, {}, [], [])
    waiting, spare = dict(enumerate(step.findings)), report.findings
    changed = {}
    # What still holds is paired first; then the same finding elsewhere, or with another severity, or both.
    for moved, regraded in ((False, False), (False, True), (True, False), (True, True)):
        indexes, rest = list(waiting), copy(report)
        rest.findings = spare
        pairs = pair_findings([_loosened(waiting[index], moved, regraded) for index in indexes], rest)
        for position, match in pairs.items():
            old = waiting.pop(indexes[position])
            if (new := _fitted(old, spare[match], report)) != old:
                changed[indexes[position]] = new
        paired = set(pairs.values())
        spare = [finding for index, finding in enumerate(spare) if index not in paired]
    added = []
    if spare and not step.table.other_findings:
        like = [case] if any(finding.where for finding in case.findings) else others
        fields = _naming_fields([report, *reruns], like)
        added = [_expecting(finding, report, fields, run.seen) for finding in spare]
    return Revision(step, exit_code, dict(sorted(changed.items())), list(waiting), added)


def _loosened(old: ExpectedFinding, moved: bool, regraded: bool) -> ExpectedFinding:
    if moved and regraded and not old.where:  # nothing would be left to know it by
        return old
    loose = replace(old, at=None, min_locations=None) if moved else old
    return replace(loose, severity=None) if regraded else loose


def _fitted(old: ExpectedFinding, finding: Finding, report: Report) -> ExpectedFinding:
    """It gains no key, and a file given without lines stays so."""
    new, places = old, _places_of(finding, report)
    if old.severity is not None:
        new = replace(new, severity=None if is_blank(finding.severity) else str(finding.severity))
    if old.at is not None and not fits(ExpectedFinding(None, (), old.at, None), finding, report):
        whole_files = {place.path for place in old.at if place.line is None}
        at = {place for place in places if place.path not in whole_files}
        at |= {Place(place.path, None) for place in places if place.path in whole_files}
        new = replace(new, at=frozenset(at))
    if old.min_locations and len(places) < old.min_locations:
        new = replace(new, min_locations=len(places) or None)
    return new


def _extent(expected: ExpectedFinding) -> int:
    return max(len(expected.at or ()), expected.min_locations or 0)


def _naming_fields(reports: Sequence[Report], like: Sequence[Case]) -> list[Query]:
    """The `where` fields: those that the cases in `like` use most, or else a stable rule id."""
    spec = reports[0].spec
    findings = [finding.value for finding in reports[0].findings]
    runs = [fields_of(finding.value for finding in report.findings) for report in reports]
    unstable = set(map(route_text, varying(runs)))

    def is_usable(field: Query) -> bool:
        return field.text not in unstable and any(map(field.values, findings))

    habits: Counter[tuple[Query, ...]] = Counter()
    for case in like:
        habits.update(tuple(dict(expected.where)) for expected in case.findings)
    for fields, _ in habits.most_common():
        if fields and all(map(is_usable, fields)):
            return list(fields)
    taken = {field.text for field in (spec.severity, spec.path, spec.line, spec.snippet) if field}
    rule = guess_rule(findings, taken | unstable)
    return [query(route_text(rule))] if rule else []


def _expecting(finding: Finding, report: Report, fields: list[Query], seen: Observation) -> ExpectedFinding:
    where = []
    for field in fields:
        if _is_repeatable(values := field.values(finding.value), seen):
            where.append((field, values[0]))
    severity = None if is_blank(finding.severity) else str(finding.severity)
    at = _places_of(finding, report) if report.spec.path else None
    return ExpectedFinding(severity, tuple(where), at, min_locations=None)


def _places_of(finding: Finding, report: Report) -> frozenset[Place]:
    """A line below 1 stands for the whole file."""
    return frozenset(Place(path, max(line or 0, 0) or None) for path, line in report.places(finding) if path)


def finding_table(expected: ExpectedFinding) -> dict[str, Any]:
    """As `[[finding]]` holds it."""
    table = {
        "severity": expected.severity,
        "where": {_field_name(field): value for field, value in expected.where} or None,
        "at": None if expected.at is None else sorted_places(expected.at),
        "min_locations": expected.min_locations,
    }
    return {key: value for key, value in table.items() if value is not None}


def _field_name(field: Query) -> str:
    name = field.text.removeprefix("$.")
    return name if path_text((name,)) == field.text else field.text


def _is_repeatable(values: list[Any], seen: Observation) -> bool:
    if not values or type(values[0]) not in (str, int, float, bool) or values.count(values[0]) < len(values):
        return False
    text = str(values[0])
    folders = [folder.replace("\\", "/") for folder in (seen.scratch, seen.release) if folder]
    names_folder = any(folder in text.replace("\\", "/") for folder in folders)
    return is_writable(text) and redacted(text) == text and not names_folder


def editable(content: bytes) -> tomlkit.TOMLDocument:
    return tomlkit.parse(saved_text(content).replace("\r\n", "\n"))


def revised_file(
    path: Path, revisions: Sequence[Revision], may_write: list[str], facts: dict[str, str]
) -> bytes:
    """`revisions` has one for each step. `may_write` is added to, and `facts` take the place of [files]."""
    content = path.read_bytes()
    document = editable(content)
    for pattern in may_write:
        patterns = document.setdefault("may_write", tomlkit.array())
        if pattern not in patterns:
            patterns.append(tomlkit.value(value_text(pattern)))
    if facts or "files" in document:
        table = document.setdefault("files", tomlkit.table())
        update_table(table, dict.fromkeys(table) | facts)
    text = _verified(tomlkit.dumps(document), document, path)
    for revision in revisions:
        if not revision.is_empty:
            document = tomlkit.parse(text)
            text = _verified(_edit(document, revision), document, path)
    return saved_like(content, text)


def update_table(table: Any, values: Mapping[str, Any]) -> None:
    """Of a tomlkit document. A key whose value is None goes."""
    for name, value in values.items():
        if value is None:
            del table[name]
        elif table.get(name) != value:
            key = name if name in table else SingleKey(name, original=key_text(name))
            table[key] = tomlkit.value(folded_text(value))


def _edit(document: Any, revision: Revision) -> str:
    """Revises the document, and returns its text with each comment above the table that it was about."""
    step = revision.step
    own = document["step"][step.number - 1] if step.number else document
    if revision.exit_code != step.table.exit_code:
        own["exit_code"] = revision.exit_code
    if revision.added:
        own.setdefault("finding", tomlkit.array() if isinstance(own, InlineTable) else tomlkit.aot())
    tables = own.get("finding", [])
    for index, finding in revision.changed.items():
        old, new = finding_table(step.findings[index]), finding_table(finding)
        update_table(tables[index], {key: new.get(key) for key in old if old[key] != new.get(key)})
    added = [finding_table(finding) for finding in revision.added]
    text = None
    if isinstance(tables, AoT):
        text = _with_tables(document, tables, revision.lost, added, "step." if step.number else "")
    for index in reversed(revision.lost):
        del tables[index]
    for table in added:
        tables.append(table if isinstance(tables, AoT) else tomlkit.value(value_text(table)))
    return tomlkit.dumps(document) if text is None else text


def _with_tables(
    document: Any, tables: AoT, lost: list[int], added: list[dict[str, Any]], prefix: str
) -> str:
    """To tomlkit the comments above a table are the end of the one before, so this edits marked lines."""
    gone, new = os.urandom(8).hex(), os.urandom(8).hex()
    for index in lost:
        tables[index].clear()
        tables[index].comment(gone)
    if added:
        tables.append(tomlkit.table().comment(new))
    text = tomlkit.dumps(document)
    if added:
        del tables[-1]
        above, _, below = text.partition(new)
        lines = above.rpartition("\n")[0].rstrip("\n").split("\n")
        end = len(lines)
        while below.strip() and end and lines[end - 1].lstrip().startswith("#"):
            end -= 1
        blocks = [
            "\n".join(lines[:end]),
            document_text({"finding": added}, prefix),
            "\n".join(lines[end:]) + below,
        ]
        text = "\n\n".join(block.strip("\n") for block in blocks if block.strip()) + "\n"
    text = re.sub(rf"(?m)^.*{gone}.*(?:\n+|\Z)", "", text)
    return text.rstrip("\n") + "\n" if lost else text


def _verified(text: str, document: tomlkit.TOMLDocument, path: Path) -> str:
    """The text must say what the document holds."""
    with suppress(tomllib.TOMLDecodeError):
        if _meaning(tomllib.loads(text)) == _meaning(document.unwrap()):
            return text
    raise SuiteError(
        f"{path} cannot be updated without changing more than its findings",
        "Write each finding as a [[finding]] table, or edit the file by hand.",
    )


def _meaning(table: dict[str, Any]) -> str:
    """As JSON, in which nan equals itself."""
    for own in (table, *table.get("step", ())):
        own.setdefault("finding", [])
    return json.dumps(table, sort_keys=True, default=str)
