"""A result as JUnit XML. Whatever keeps the run from being green is a <failure> or an <error> in it."""

from collections import Counter, defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.output.summary import effective_verdict, explain_case, explain_check, run_checks
from harness.result import CaseResult, Check, Evidence, Result, worst_of
from harness.text import clip, inert

# A known issue is an expected failure, which JUnit files as skipped. The other verdicts pass.
_ELEMENTS = {"fail": "failure", "error": "error", "known": "skipped", "skipped": "skipped"}
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(result: Result) -> bytes:
    groups: defaultdict[str, list[Element]] = defaultdict(list)
    for artifact in result.artifacts:
        for check in artifact.checks:
            groups[f"{artifact.platform}.file"].append(_of_check(check))
    for case in result.cases:
        groups[f"{case.platform}.{case.env}"].append(_of_case(case))
    for check in run_checks(result):
        groups[result.command].append(_of_check(check))
    root = Element("testsuites", name=inert(result.suite))
    for group, tests in groups.items():
        classname = inert(f"{result.suite}.{group}")
        SubElement(root, "testsuite", name=classname, timestamp=inert(result.started[:19])).extend(tests)
        uses: Counter[str] = Counter()
        for test in tests:
            test.set("classname", classname)
            # Some readers keep one test of each name, and might drop the red one.
            name = test.attrib["name"]
            uses[name] += 1
            if uses[name] > 1:
                test.set("name", f"{name} ({uses[name]})")
    for element in [root, *root]:
        for total, tag in _TOTALS.items():
            element.set(total, str(len(element.findall(f".//{tag}"))))
        seconds = sum(float(test.attrib["time"]) for test in element.iter("testcase"))
        element.set("time", f"{seconds:.3f}")
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _of_check(check: Check) -> Element:
    explanation = "" if check.verdict == "pass" else explain_check(check)
    return _test(check.check, check.verdict, check.check, explanation)


def _of_case(case: CaseResult) -> Element:
    explanation = explain_case(case)
    if case.verdict == "skipped":
        explanation = "\n".join(check.message for check in case.checks)
    test = _test(case.title, effective_verdict(case), worst_of(case.checks).check, explanation, case.evidence)
    test.set("time", f"{sum(run.seconds for run in case.runs):.3f}")
    return test


def _test(name: str, verdict: str, check: str, explanation: str, seen: Evidence | None = None) -> Element:
    test = Element("testcase", name=inert(name), time="0.000")
    stdout, stderr = (seen.stdout, seen.stderr) if seen else ("", "")
    if tag := _ELEMENTS.get(verdict):
        outcome = SubElement(test, tag, message=inert(clip(explanation.partition("\n")[0], 300)))
        outcome.text = inert(explanation)
        if tag != "skipped":
            outcome.set("type", inert(check))
    elif explanation:
        stdout = f"{verdict.upper()} {explanation}\n{stdout}"
    for tag, text in (("system-out", stdout), ("system-err", stderr)):
        if text:
            SubElement(test, tag).text = inert(text.replace("\r\n", "\n"))
    return test
