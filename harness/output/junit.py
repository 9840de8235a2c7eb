"""A result as JUnit XML. Whatever keeps the run from being green is a <failure> or an <error> in it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.output.summary import effective_verdict, explain_case, explain_check, leading_check, run_checks
from harness.result import CaseResult, Check, Result
from harness.text import clip, inert

# A known issue is an expected failure, which JUnit files as skipped. The other verdicts pass.
_ELEMENTS = {"fail": "failure", "error": "error", "known": "skipped", "skipped": "skipped"}


class _Test(NamedTuple):
    group: str
    name: str
    verdict: str
    check: str  # the one that explains the verdict
    explanation: str
    seconds: float = 0
    stdout: str = ""
    stderr: str = ""


def render_junit(result: Result) -> bytes:
    tests = list(_tests_of(result))
    groups: dict[str, list[_Test]] = {}
    for test in tests:
        groups.setdefault(test.group, []).append(test)
    root = Element("testsuites", _totals(tests), name=inert(result.suite))
    for group, members in groups.items():
        name = inert(f"{result.suite}.{group}")
        suite = SubElement(
            root, "testsuite", _totals(members), name=name, timestamp=inert(result.started[:19])
        )
        uses: Counter[str] = Counter()
        for test in members:
            # Some readers keep one test of each name, and might drop the red one.
            uses[test.name] += 1
            suffix = f" ({uses[test.name]})" if uses[test.name] > 1 else ""
            _add_test(suite, name, test._replace(name=test.name + suffix))
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _tests_of(result: Result) -> Iterator[_Test]:
    for artifact in result.artifacts:
        for check in artifact.checks:
            yield _of_check(f"{artifact.platform}.file", check)
    for case in result.cases:
        yield _of_case(case)
    for check in run_checks(result):
        yield _of_check(result.command, check)


def _of_check(group: str, check: Check) -> _Test:
    explanation = "" if check.verdict == "pass" else explain_check(check)
    return _Test(group, check.check, check.verdict, check.check, explanation)


def _of_case(case: CaseResult) -> _Test:
    lead = leading_check(case.checks)
    explanation = explain_case(case)
    if case.verdict == "skipped":
        explanation = "\n".join(check.message for check in case.checks)
    return _Test(
        group=f"{case.platform}.{case.env}",
        name=case.title,
        verdict=effective_verdict(case),
        check=lead.check if lead else case.verdict,
        explanation=explanation,
        seconds=sum(run.seconds for run in case.runs),
        stdout=case.evidence.stdout if case.evidence else "",
        stderr=case.evidence.stderr if case.evidence else "",
    )


def _add_test(suite: Element, classname: str, test: _Test) -> None:
    element = SubElement(
        suite, "testcase", classname=classname, name=inert(test.name), time=f"{test.seconds:.3f}"
    )
    stdout = test.stdout
    if tag := _ELEMENTS.get(test.verdict):
        message = inert(clip(test.explanation.partition("\n")[0], 300))
        outcome = SubElement(element, tag, message=message)
        outcome.text = inert(test.explanation)
        if tag != "skipped":
            outcome.set("type", inert(test.check))
    elif test.explanation:
        stdout = f"{test.verdict.upper()} {test.explanation}\n{stdout}"
    for tag, text in (("system-out", stdout), ("system-err", test.stderr)):
        if text:
            SubElement(element, tag).text = inert(text.replace("\r\n", "\n"))


def _totals(tests: Sequence[_Test]) -> dict[str, str]:
    tags = Counter(_ELEMENTS.get(test.verdict) for test in tests)
    seconds = sum(test.seconds for test in tests)
    return {
        "tests": str(len(tests)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": f"{seconds:.3f}",
    }
