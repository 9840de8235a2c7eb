"""The GitHub workflow that `init --workflow` writes. It calls .github/workflows/smoke.yml."""

import json
import posixpath
import re
from importlib import metadata
from pathlib import Path
from typing import Any

from harness.errors import SuiteError
from harness.release.source_name import parse_source
from harness.release.sources.manifests import GORELEASER
from harness.suite.load import Suite

FILE_NAME = "native-smoke.yml"
NO_ADDRESS = "OWNER/native-smoke"


def workflow_text(suite: Suite, root: Path) -> str:
    """`root` is that of the repository."""
    suite_path = suite.folder.absolute().relative_to(root).as_posix()
    if "${{" in suite_path + suite.table.release.source:
        raise SuiteError(f"GitHub would read {suite_path} as an expression", "Give the suite another folder.")
    repository, ref = _own_address(install_record())
    source = parse_source(suite.table.release.source)
    name = "after_publishing.yml" if source.is_registry else "before_publishing.yml"
    built = suite.folder / source.name
    if source.kind == "local" and (any(root.glob(".goreleaser.y*ml")) or (built / GORELEASER).is_file()):
        name = "around_goreleaser.yml"
    template = Path(__file__).with_name(name)
    text = template.read_text().replace("@WORKFLOW@", f"{repository}/.github/workflows/smoke.yml@{ref}")
    dist = posixpath.normpath(posixpath.join(suite_path, source.name))
    text = text.replace("@DIST@", json.dumps(dist, ensure_ascii=False))
    return text.replace("@SUITE@", json.dumps(suite_path, ensure_ascii=False))


def install_record() -> dict[str, Any]:
    """Where this copy was installed from (PEP 610)."""
    try:
        return dict(json.loads(metadata.distribution("native-smoke").read_text("direct_url.json") or "{}"))
    except metadata.PackageNotFoundError:
        return {}


def _own_address(record: dict[str, Any]) -> tuple[str, str]:
    """The repository and the commit."""
    found = re.fullmatch(
        r"\w+://(?:[^/]*@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?", record.get("url", "")
    )
    if found and "vcs_info" in record:
        return found[1], record["vcs_info"]["commit_id"]
    return NO_ADDRESS, "main"
