"""A case that expects what the binary did, tried against the recorded runs before it is written."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.authoring.case_file import write_case
from harness.authoring.expected import expectation_of, finding_table, naming_fields
from harness.authoring.record import (
    refusal,
    refuse_failures,
    refuse_giving_up,
    refuse_signal_exit,
    refuse_silent_failure,
    written_paths,
)
from harness.checks.judge import judge
from harness.checks.registry import UNIVERSAL_CHECKS
from harness.runners.base import Observation
from harness.suite.case import Case, load_case
from harness.suite.load import Suite
from harness.suite.report import ReportReader
from harness.text import count, decoded, some
from harness.tree import Entry, Tree

_STDOUT_FILE = "expected.txt"
_HEADING = """\
# The binary runs in a fresh copy of repo/. This is what it did then: check that it was right.
# After a change that is meant, update this file with: native-smoke accept
"""


class NewCase(NamedTuple):
    table: dict[str, Any]
    beside: Tree
    case: Case  # as it loads

    def write(self, folder: Path, files: Tree) -> None:
        write_case(folder, self.table, files, heading=_HEADING, beside=self.beside)

    @property
    def summary(self) -> str:
        places = {place for finding in self.case.findings for place in finding.at or ()}
        parts = [f"exit code {self.case.table.exit_code}"]
        if any(spec.findings for spec in self.case.reports):
            found = count(len(self.case.findings), "finding")
            parts.append(f"{found} in {count(len(places), 'place')}" if places else found)
        parts += ["the text on stdout"] * bool(self.beside)
        parts += [f"may write {some(self.case.table.may_write)}"] * bool(self.case.table.may_write)
        return ", ".join(parts)


def load_draft(suite: Suite, table: dict[str, Any], beside: Tree | None = None) -> Case:
    """The case that this table would be in the suite. It has no files."""
    with tempfile.TemporaryDirectory() as holder:
        write_case(Path(holder, "draft"), table, {}, beside=beside)
        return load_case(Path(holder, "draft"), suite.table, suite.report, ReportReader())


def describe_runs(suite: Suite, given: dict[str, Any], runs: Sequence[Observation], graalvm: bool) -> NewCase:
    """`given` holds the keys that are known beforehand. Raises BrokenRelease unless the runs are healthy."""
    draft = load_draft(suite, given)
    judged = [judge(draft, [seen], graalvm, only=UNIVERSAL_CHECKS) for seen in runs]
    for judgement in judged:
        refuse_failures(judgement.checks)
    refuse_signal_exit(runs[0])
    table = given | {"exit_code": runs[0].exit_code, "may_write": written_paths(runs) or None}
    beside = {}
    if reports := [judgement.report for judgement in judged if judgement.report]:
        refuse_giving_up(runs[0], reports[0])
        fields = naming_fields(reports, suite.cases)
        expected = [expectation_of(finding, reports[0], fields, runs[0]) for finding in reports[0].findings]
        table["finding"] = [finding_table(finding) for finding in expected] or None
    else:
        refuse_silent_failure(runs[0])
        texts = set(map(_stdout_text, runs))
        if len(texts) == 1 and "\0" not in (text := texts.pop()) and not text.startswith("\ufeff"):
            table["stdout_file"], beside[_STDOUT_FILE] = _STDOUT_FILE, Entry(text.encode())
    case = load_draft(suite, table, beside)
    for seen in runs:
        for check in judge(case, [seen], graalvm).checks:
            if check.verdict == "fail":
                message = f"two runs on the same files differ\n{check.check}: {check.message}"
                raise refusal("flaky", message, "A case needs arguments and files that give one result.")
    return NewCase(table, beside, case)


def _stdout_text(seen: Observation) -> str:
    text = decoded(seen.stdout).replace("\r\n", "\n")
    for spelling in (seen.repo, seen.repo.replace("\\", "/"), seen.repo.replace("\\", "\\\\")):
        text = text.replace(spelling, "{repo}")
    return text
