"""The files that go with a first suite: `.gitattributes`, `noxfile.py` and a GitHub workflow."""

import json
import os
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from harness.authoring.case_file import refuse_to_overwrite
from harness.ci.workflow import FILE_NAME, NO_ADDRESS, workflow_text
from harness.files import write_whole
from harness.suite.load import load_suite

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
