"""The GitHub workflow that `init --workflow` writes. It calls .github/workflows/smoke.yml."""

import json
import re
from importlib import metadata
from pathlib import Path

from harness.errors import SuiteError
from harness.release.source_name import parse_source
from harness.suite.load import Suite

FILE_NAME = "native-smoke.yml"
NO_ADDRESS = "OWNER/native-smoke"


def workflow_text(suite: Suite, suite_path: str) -> str:
    """`suite_path` leads from the repository's root to the suite."""
    if "${{" in suite_path:
        raise SuiteError(f"GitHub would read {suite_path} as an expression", "Give the suite another folder.")
    repository, ref = _own_address()
    is_published = parse_source(suite.table.release.source).is_registry
    template = Path(__file__).with_name("after_publishing.yml" if is_published else "before_publishing.yml")
    text = template.read_text().replace("@WORKFLOW@", f"{repository}/.github/workflows/smoke.yml@{ref}")
    return text.replace("@SUITE@", json.dumps(suite_path, ensure_ascii=False))


def _own_address() -> tuple[str, str]:
    """The repository and commit that this copy was installed from, by the installer's record (PEP 610)."""
    try:
        record = json.loads(metadata.distribution("native-smoke").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        record = {}
    found = re.fullmatch(
        r"\w+://(?:[^/]*@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?", record.get("url", "")
    )
    if found and "vcs_info" in record:
        return found[1], record["vcs_info"]["commit_id"]
    return NO_ADDRESS, "main"
