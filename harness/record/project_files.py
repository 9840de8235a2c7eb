"""The files of a first suite: `smoke.toml`, `.gitattributes`, `noxfile.py` and a GitHub workflow.

Their comments are fixed, in `project_files.toml`: nothing that a binary printed gets into one.
"""

import json
import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from harness.ci.workflow import FILE_NAME, NO_ADDRESS, workflow_text
from harness.files import write_whole
from harness.record.case_file import refuse_to_overwrite
from harness.record.toml_text import folded_text, key_text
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


@cache
def _texts() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def suite_text(outline: Outline) -> str:
    sections = [_keys("", {"name": outline.name, "cases": outline.cases}), _table("release", outline.release)]
    if outline.install:
        scripts = _comment("alone", "scripts") if outline.has_install_script else ""
        sections.append(_table("install", outline.install) + scripts)
    sections.append(_comment("alone", "promises"))
    for name, keys in outline.platforms.items():
        sections.append(f"[platforms.{key_text(name)}]\n{_keys('platforms.', keys)}")
    sections.append(_table("version", outline.version) if outline.version else _comment("alone", "version"))
    sections.append(_table("run", outline.run))
    if outline.report is not None:
        sections.append(_table("report", outline.report))
    return "\n".join(sections)


def _table(name: str, keys: Keys) -> str:
    return f"[{name}]\n{_keys(f'{name}.', keys)}"


def _keys(prefix: str, keys: Keys) -> str:
    text = ""
    for key, value in keys.items():
        text += f"{_comment('above', prefix + key)}{key} = {folded_text(value)}\n"
        if key == "severity" and "severities" not in keys:
            text += _comment("alone", "severities")
    return text


def _comment(kind: str, key: str) -> str:
    return "".join(f"# {line}\n" for line in _texts()[kind].get(key, "").splitlines())


def companion_files(cases: str) -> dict[str, str]:
    """The text of each, for a suite with this folder of cases."""
    files = _texts()["files"]
    requirement = None
    with suppress(metadata.PackageNotFoundError):
        requirement = remote_origin(metadata.distribution("native-smoke").read_text("direct_url.json"))
    noxfile = files["installing-noxfile" if requirement else "noxfile"].format(requirement=requirement)
    attributes = files["gitattributes"].format(cases="" if cases == "." else f"{cases}/")
    return {".gitattributes": attributes, "noxfile.py": noxfile}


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
    text = workflow_text(load_suite(Path()), _repository_root())
    write_whole(path, text.encode())
    lines = [f"Wrote {path.as_posix()}."]
    if NO_ADDRESS in text:
        lines.append(f"In it, replace {NO_ADDRESS} with the repository that you get native-smoke from.")
    if "./build.sh" in text:
        lines.append("In it, replace ./build.sh with your build.")
    if "goreleaser-action" in text:
        lines.append("It runs goreleaser, so it takes the place of the workflow that does that today.")
    return lines


def _repository_root() -> Path:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
