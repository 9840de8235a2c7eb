"""`check-report`: judges a report that some other job saved, before a pipeline acts on it."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from msgspec import structs

from harness.errors import NoVerdict, SuiteError
from harness.judge import sarif
from harness.judge.outcome import Observation, Reading, StepRun
from harness.judge.parsing import Malformed, parse_report
from harness.judge.registry import RULES, Holds
from harness.judge.report import NO_REPO, Repo, Report, is_blank
from harness.judge.report_checks import check_line_numbers
from harness.result import Check
from harness.suite.case import default_case
from harness.suite.load import Suite
from harness.suite.report import ReportSpec
from harness.text import count, format_size, nearest, parse_size, saved_text
from harness.tree import FOLDER, Entry

_WRONG_TREE = (
    "--repo must be the folder that was scanned, as it was then. Without it, no citation is checked."
)


def usable_spec(suite: Suite, fail_on: str | None) -> ReportSpec:
    spec = suite.report
    if spec is None or spec.findings is None:
        raise SuiteError(f"{suite.path}: report.findings: without this query, no report can be counted")
    if fail_on is not None and not spec.severities:
        raise SuiteError(f"{suite.path}: report.severities: --fail-on needs this list, lowest first")
    if fail_on is not None and fail_on not in spec.severities:
        hint = nearest(fail_on, spec.severities)
        raise SuiteError(f"--fail-on {fail_on!r} is none of {', '.join(spec.severities)}", hint)
    return structs.replace(spec, sampled=False)  # the report is of other input than any sample


def read_saved(suite: Suite, spec: ReportSpec, file: IO[bytes], name: str, repo: Path | None) -> Report:
    limit = parse_size(suite.table.run.max_output)
    content = file.read(limit + 1)
    if len(content) > limit:
        raise NoVerdict(f"{name} is larger than {format_size(limit)}", "Raise max_output under [run].")
    try:
        parsed = parse_report(saved_text(content).encode(errors="surrogatepass"), spec.format)
    except UnicodeDecodeError as error:
        raise NoVerdict(
            f"{name} is not {error.encoding} text: {error.reason} at byte {error.start}"
        ) from None
    except Malformed as fault:
        raise NoVerdict(f"{name} {fault.problem}", fault.hint) from None
    if repo is None:
        return Report(spec, parsed, NO_REPO)
    root = repo.resolve()
    scanned = Repo(str(root), partial(_read_below, root), windows=bool(root.drive), may_have_moved=True)
    return Report(spec, parsed, scanned)


def judge_saved(suite: Suite, report: Report, fail_on: str | None) -> list[Check]:
    """A report that fails a check has no verdict: its count of findings means nothing."""
    checks = []
    for check in _report_checks(suite, report):
        hint = check.hint  # the usual advice is on a case, and here there is none
        if check.check == "errors" and report.errors():
            hint = "A part of the scan failed. Run it again."
        elif check.check == "evidence" and report.repo is not NO_REPO:
            hint = _WRONG_TREE
        if check.blocks:
            return [structs.replace(check, verdict="error", hint=hint)]
        checks.append(check)
    if report.spec.format == "jsonl" and not report.document:
        hint = "A clean scan prints nothing, and so does one that crashed. Check the scanner's exit code too."
        checks.append(Check("json", "warn", "the report is empty", hint))
    return [*checks, _count_findings(report, fail_on)]


def _report_checks(suite: Suite, report: Report) -> Iterator[Check]:
    """The registry's checks of a report, as for a case that expects nothing."""
    case = default_case(suite.table, report.spec, "", {})
    seen, reading = Observation(command=(), exit_code=0), Reading(Check("json", "pass"), report)
    run = StepRun(case, case.steps[0], seen, reading, {})
    for rule in RULES:
        if rule.name == "evidence" and report.repo is NO_REPO:
            yield check_line_numbers(report) or Check("evidence", "skipped", "needs --repo")
        elif rule.reads_report and rule.holds > Holds.FOR_THE_CASE and (check := rule.judge(run)):
            yield check


def _count_findings(report: Report, fail_on: str | None) -> Check:
    spec = report.spec
    findings = report.findings
    if spec.is_sarif:
        findings = [finding for finding in findings if not sarif.is_dismissed(finding.value)]
    counts = Counter(str(finding.severity) for finding in findings if not is_blank(finding.severity))
    highest_first = spec.severities[::-1] or sorted(counts)
    tally = [f"{counts[severity]:,} {severity}" for severity in highest_first]
    unrated = len(findings) - counts.total() if spec.severity else 0
    if unrated:
        tally.append(f"{unrated:,} without a severity")
    if dismissed := len(report.findings) - len(findings):
        tally.append(f"{dismissed:,} suppressed, absent or passed")
    message = count(len(report.findings), "finding")
    if tally:
        message += f": {', '.join(tally)}"
    if fail_on is None:
        return Check("findings", "pass", message)
    failing = spec.severities[spec.severities.index(fail_on) :]
    if severe := sum(counts[severity] for severity in failing):
        return Check("findings", "fail", f"{message}\n{severe:,} at or above {fail_on}")
    if unrated:
        return Check("findings", "error", f"{message}\n--fail-on cannot rank a finding without a severity")
    return Check("findings", "pass", f"{message}; none at or above {fail_on}")


def _read_below(root: Path, cited: str) -> Entry | None:
    try:
        path = (root / cited).resolve()
        if not path.is_relative_to(root):
            return None
        if path.is_dir():
            return FOLDER
        return Entry(path.read_bytes()) if path.is_file() else None
    except (OSError, ValueError, RuntimeError):  # no file can have that name, or its links loop
        return None
