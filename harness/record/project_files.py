"""The files of a first suite: `smoke.toml`, `.gitattributes`, `noxfile.py` and a GitHub workflow.

Their comments are fixed: nothing that a binary printed gets into one.
"""

import json
import os
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tomlkit
from msgspec import Struct
from tomlkit.items import Table

from harness.ci.workflow import FILE_NAME, NO_ADDRESS, workflow_text
from harness.files import write_whole
from harness.record.case_file import refuse_to_overwrite
from harness.record.toml_text import LINE_WIDTH, item, text_of, value_text
from harness.suite.load import load_suite

Keys = Mapping[str, Any]


class Outline(Struct, frozen=True, kw_only=True):
    """The tables of a suite, as plain values."""

    name: str
    release: Keys
    platforms: Mapping[str, Keys]
    cases: str = "."
    install: Keys | None = None
    has_install_script: bool = False
    version: Keys | None = None
    run: Keys = {}
    report: Keys | None = None


# Above a key, in whichever table has it.
_COMMENTS = {
    "cases": "Each folder in it that has a case.toml is a case.",
    "release.source": "A folder, github:OWNER/REPO, npm:NAME, pypi:NAME or a URL. --from overrides it.",
    "release.tag": "The release to test. Name another with: native-smoke run --release TAG",
    "platform.command": "Without this property, Java 24 and later print warnings for many libraries.",
    "platform.inspect_only": "No CI runner can run this one, so only its file is checked.",
    "install.command": "The package is installed afresh, and {binary} is this command of it.",
    "version.args": "What it then prints must name the release.",
    "version.or_later": "Without --release, a later version than the tag above only warns.",
    "run.args": "The binary starts in a fresh copy of the case's repo/ folder. {repo} is that copy's path.",
    "run.timeout": "In seconds.",
    "report.schema": "Inferred from the reports that init saw. Tighten it as you learn what is always true.",
    "report.from": "Where the binary puts its report.",
    "report.format": "One JSON document a line, read as a list.",
    "report.preset": "Fills in the queries for findings, severity and evidence.",
    "report.findings": "Queries are JSONPath. This one starts from the report.",
    "report.errors": "Where the tool lists its own failures. One there fails a case that does not expect it.",
    "report.severity": "From a finding.",
    "report.severities": "Lowest first; any other value fails. Take out the words that your tool never uses.",
    "report.parent": "From the report, to what holds the findings of one file and names it.",
    "report.evidence": 'From a finding to its locations; "$" if it is its own location.',
    "report.path": "What it cites must really be in the fixture.",
    "report.snippet_context": "A snippet may begin above the cited line.",
    "report.optional": "Absent from a report that init saw, so checked only where present.",
    "report.allow_empty": "Where {} is legitimate. Anywhere else it fails as a hollow object.",
    "report.volatile": "These change from run to run, and are ignored when two reports are compared.",
    "report.tripwire": "No case has a finding in two places, so a crash on one would go unseen.\n"
    "Add such a case with `native-smoke add`, then remove this line.",
}
_PROMISES = """\
One table a platform. min_glibc, min_macos, static and libraries are promises: what the file needs today.
A release that needs more fails. If that is meant, take it over with: native-smoke accept"""
_INSTALL_SCRIPT = """\
The package has an install script. To let it run:
scripts = true"""
_NO_VERSION = """\
The version is not checked: init found no argument that makes the binary name its release.
[version]
args = ["--version"]"""
_NO_LADDER = """\
List every severity, lowest first, to catch unknown ones and to use check-report --fail-on.
severities = ["low", "medium", "high"]"""


def suite_text(outline: Outline) -> str:
    document = tomlkit.document()
    _comment(document, "Run this suite with: native-smoke run")
    document["name"] = outline.name
    _comment(document, _COMMENTS["cases"])
    document["cases"] = outline.cases
    document["release"] = _table("release", outline.release)
    if outline.install:
        install = _table("install", outline.install)
        if outline.has_install_script:
            _comment(install, _INSTALL_SCRIPT)
        document["install"] = install

    document.add(tomlkit.nl())
    _comment(document, _PROMISES)
    platforms = tomlkit.table(is_super_table=True)
    for name, keys in outline.platforms.items():
        platforms[name] = _table("platform", keys)
    document["platforms"] = platforms

    if outline.version:
        document["version"] = _table("version", outline.version)
    else:
        document.add(tomlkit.nl())
        _comment(document, _NO_VERSION)
    document["run"] = _table("run", outline.run)
    if outline.report is not None:
        document["report"] = _table("report", outline.report)
    return text_of(document)


def _table(name: str, keys: Keys) -> Table:
    table = tomlkit.table()
    for key, value in keys.items():
        _comment(table, _COMMENTS.get(f"{name}.{key}", ""))
        table[key] = _ladder(value) if key == "severities" else item(value)
        if key == "severity" and "severities" not in keys:
            _comment(table, _NO_LADDER)
    return table


def _ladder(words: list[str]) -> Any:
    """Several words to a line."""
    array = tomlkit.array()
    line: list[str] = []
    for word in words:
        if len(value_text([*line, word])) > LINE_WIDTH:
            array.add_line(*line)
            line = []
        line.append(word)
    array.add_line(*line)
    array.add_line(indent="")
    return array


def _comment(section: Table | tomlkit.TOMLDocument, text: str) -> None:
    for line in text.splitlines():
        section.add(tomlkit.comment(line))


_FROM_ORIGIN = '''\
import nox


@nox.session
def smoke(session):
    """Run the smoke suite. Arguments after -- go to `native-smoke run`."""
    # By its address: a package of the same name in an index may be anyone's.
    session.install({requirement!r})
    session.run("native-smoke", "run", *session.posargs)
'''
_AS_INSTALLED = '''\
import shutil
import sys

import nox


@nox.session(venv_backend="none")
def smoke(session):
    """Run the smoke suite. Arguments after -- go to `native-smoke run`."""
    # Install native-smoke from its source: a package of the same name in an index may be anyone's.
    # Where it is not on PATH, this uses the one that is installed beside nox.
    installed = shutil.which("native-smoke")
    command = [installed] if installed else [sys.executable, "-P", "-m", "harness"]
    session.run(*command, "run", *session.posargs, external=True)
'''


def gitattributes_text(cases: str) -> str:
    prefix = "" if cases == "." else f"{cases}/"
    patterns = "".join(f"{prefix}*/{folder}/** -text\n" for folder in ("repo", "after"))
    return f"# Fixtures stay byte for byte the same on every system.\n{patterns}"


def noxfile_text() -> str:
    try:
        recorded = metadata.distribution("native-smoke").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        recorded = None
    if requirement := remote_origin(recorded):
        return _FROM_ORIGIN.format(requirement=requirement)
    return _AS_INSTALLED


def remote_origin(direct_url: str | None) -> str | None:
    """A requirement that other machines can install, from the installer's record (PEP 610)."""
    record = json.loads(direct_url or "{}")
    url = urlsplit(record.get("url", ""))
    if url.scheme in ("", "file"):
        return None
    user = "git@" if url.scheme == "ssh" and url.username == "git" else ""  # the one name that is no secret
    address = f"{url.scheme}://{user}{url.netloc.rpartition('@')[2]}{url.path}"
    if vcs := record.get("vcs_info"):
        address = f"{vcs['vcs']}+{address}@{vcs['commit_id']}"
    subdirectory = f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else ""
    return f"native-smoke @ {address}{subdirectory}"


def workflow_path() -> Path:
    """At the root of the repository that holds the current folder."""
    path = Path(os.path.relpath(_repository_root() / ".github" / "workflows" / FILE_NAME))
    refuse_to_overwrite(path)
    return path


def write_workflow(path: Path) -> list[str]:
    """For the suite in the current folder. Returns what to tell the user."""
    text = workflow_text(load_suite(Path()), Path.cwd().relative_to(_repository_root()).as_posix())
    write_whole(path, text.encode())
    lines = [f"Wrote {path.as_posix()}."]
    if NO_ADDRESS in text:
        lines.append(f"In it, replace {NO_ADDRESS} with the repository that you get native-smoke from.")
    if "./build.sh" in text:
        lines.append("In it, replace ./build.sh with your build.")
    return lines


def _repository_root() -> Path:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
