"""The text of a first `smoke.toml`. Its comments are fixed: nothing that a binary printed gets into one."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from harness.authoring.toml_text import LINE_WIDTH, pair_text, value_text

_REPORT_COMMENTS = {
    "schema": "Inferred from the reports that init saw. Tighten it as you learn what is always true.",
    "from": "Where the binary puts its report.",
    "format": "One JSON document a line, read as a list.",
    "preset": "Fills in the queries for findings, severity and evidence.",
    "findings": "Queries are JSONPath. This one starts from the report.",
    "severity": "From a finding.",
    "severities": "Lowest first; any other value fails. Take out the words that your tool never uses.",
    "evidence": 'From a finding to its locations; "$" if it is its own location.',
    "path": "From a location. What it cites must really be in the fixture.",
    "snippet_context": "A snippet may begin above the cited line.",
    "optional": "Absent from a report that init saw, so checked only where present.",
    "allow_empty": "Where {} is legitimate. Anywhere else it fails as a hollow object.",
    "volatile": "These change from run to run, and are ignored when two reports are compared.",
    "tripwire": "Waived: no case has a finding in two places, so a crash on one would go unseen.\n"
    "# Add such a case with `native-smoke add`, then remove this line.",
}
_NO_LADDER = """\
# List every severity, lowest first, to catch unknown ones and to use check-report --fail-on.
# severities = ["low", "medium", "high"]
"""
_NO_REPORT = """\
# There is no [report], since the binary printed no JSON: only crashes, exit codes, text and
# side effects are checked. If it has a JSON format, run init again with that flag.
"""
_JAR_COMMAND = """\
# Without this property, Java 24 and later print warnings on stderr for many libraries.
command = ["java", "-Dsun.misc.unsafe.memory.access=allow", "-jar", "{binary}"]
"""
_VERSION = """\
# To check that the binary knows its own version, take the # off the two lines below and name the
# release on each run: native-smoke run --release v1.2.3
# (A version written here would go stale, and pass a build whose version was not raised.)
# [version]
# args = ["--version"]
"""


class Outline(NamedTuple):
    name: str
    source: str
    platform: str
    asset: str
    cases: str = "."
    timeout: int = 30


def suite_text(outline: Outline, args: Sequence[str] = (), report: Mapping[str, Any] | None = None) -> str:
    command = _JAR_COMMAND if outline.platform == "jvm" else ""
    return f"""\
# Run this suite with: native-smoke run
name = {value_text(outline.name)}
cases = {value_text(outline.cases)}  # each folder in it that has a case.toml is a case

[release]
# The folder that holds the binary. For published releases: github:OWNER/REPO, npm, pypi:NAME or a URL.
source = {value_text(outline.source)}

# Add a table like this for each platform that you ship.
[platforms.{outline.platform}]
asset = {value_text(outline.asset)}
{command}# max_size = "80 MB"  # a promise to users, like min_glibc, min_macos, min_cpu and libraries

{_VERSION}
[run]
# The binary starts in a fresh copy of the case's repo/ folder. {{repo}} is that copy's path.
{pair_text("args", args)}timeout = {outline.timeout}  # seconds

{_NO_REPORT if report is None else _report_text(report)}"""


def _ladder_text(words: Sequence[str]) -> str:
    lines = textwrap.wrap(" ".join(f"{value_text(word)}," for word in words), LINE_WIDTH)
    return "severities = [\n" + "".join(f"  {line}\n" for line in lines) + "]\n"


def _report_text(report: Mapping[str, Any]) -> str:
    text = "[report]\n"
    for key, value in report.items():
        if key in _REPORT_COMMENTS:
            text += f"# {_REPORT_COMMENTS[key]}\n"
        text += _ladder_text(value) if key == "severities" else pair_text(key, value)
        if key == "severity" and "severities" not in report:
            text += _NO_LADDER
    return text
