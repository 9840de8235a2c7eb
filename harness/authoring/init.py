"""`init`: a first suite in the current folder, from what a binary does on one folder."""

import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.authoring.case_file import refuse_to_overwrite
from harness.authoring.discover import Survey, survey
from harness.authoring.infer.locations import has_snippet_field
from harness.authoring.inputs import (
    files_outside,
    find_binary,
    keeps_history,
    point_into_copy,
    read_fixture,
    source_of,
)
from harness.authoring.new_case import NewCase, load_draft, record_case
from harness.authoring.project_files import gitattributes_text, noxfile_text
from harness.authoring.record import open_host
from harness.authoring.suite_text import Outline, suite_text
from harness.errors import BrokenRelease, SuiteError
from harness.platforms import this_machine
from harness.progress import Progress
from harness.query import query
from harness.runners.base import Observation
from harness.selection import Options
from harness.suite.load import Suite, load_suite
from harness.suite.tripwire import meets_tripwire
from harness.text import some
from harness.tree import Tree

SUITE_FILE, SCHEMA_FILE, FIRST_CASE = "smoke.toml", "report.schema.json", "first"
_TIMEOUT_MARGIN = 10  # a CI runner may be this many times slower


def init_suite(
    typed: str, repo: Path, args: Sequence[str], timeout: int, allow_empty: Sequence[str], progress: Progress
) -> list[str]:
    """Returns what to tell the user. On any error the folder is left as it was."""
    binary = find_binary(typed)
    platform = "jvm" if binary.suffix.lower() == ".jar" else str(this_machine())
    outline = Outline(binary.stem, source_of(binary), platform, binary.name, _cases_folder(), timeout)
    folder = Path(outline.cases, FIRST_CASE)
    for path in (Path(SUITE_FILE), Path(SCHEMA_FILE), folder):
        refuse_to_overwrite(path)
    _check_queries(allow_empty)
    files = read_fixture(repo, binary)
    found, _ = _survey(outline, point_into_copy(args, repo, files), files, allow_empty, progress)

    keys = None if found.keys is None else {"schema": SCHEMA_FILE, **found.keys}
    if keys and allow_empty:
        keys["allow_empty"] = [*keys.get("allow_empty", ()), *allow_empty]
    texts = {SCHEMA_FILE: json.dumps(found.schema, indent=2) + "\n"} if found.schema else {}
    suite = _load_draft(outline, keys, found.args, texts)
    first = _first_case(suite, files, found, progress)
    if keys and not meets_tripwire(suite, [first.case]):
        keys["tripwire"] = False
    needed = math.ceil(max(seen.seconds for seen in found.runs)) * _TIMEOUT_MARGIN
    outline = outline._replace(timeout=min(max(timeout, needed), 86_400))
    texts[SUITE_FILE] = suite_text(outline, found.args, keys)

    companions = {".gitattributes": gitattributes_text(outline.cases), "noxfile.py": noxfile_text()}
    kept = {name: text for name, text in companions.items() if Path(name).exists() or Path(name).is_symlink()}
    texts |= {name: text for name, text in companions.items() if name not in kept}
    _write_all(texts, first, folder, files)
    return [
        f"Wrote {', '.join(sorted(texts))} and {folder.as_posix()}/.",
        f"The case {FIRST_CASE} expects: {first.summary}.",
        *first.notes,
        *_caveats(found, keys, repo),
        *(f"\n{name} exists and was left alone. Add this to it:\n\n{text}" for name, text in kept.items()),
        f"Check {folder.as_posix()}/case.toml, then run: native-smoke run",
    ]


def _cases_folder() -> str:
    """A folder of their own, if a neighbour would be taken for a case."""
    crowded = any(any(Path().glob(pattern)) for pattern in ("*/repo", "*/case.toml", "*/*/case.toml"))
    return "smoke-cases" if crowded else "."


def _check_queries(texts: Sequence[str]) -> None:
    try:
        list(map(query, texts))
    except ValueError as error:
        raise SuiteError(f"--allow-empty: {error}") from None


def _load_draft(
    outline: Outline, keys: dict[str, Any] | None, args: Sequence[str], texts: dict[str, str]
) -> Suite:
    """The suite as it will load, without a case and without touching the current folder."""
    anywhere = outline._replace(source=Path(outline.source).absolute().as_posix(), cases=".")
    with tempfile.TemporaryDirectory() as holder:
        for name, text in {**texts, SUITE_FILE: suite_text(anywhere, args, keys)}.items():
            Path(holder, name).write_bytes(text.encode())
        return load_suite(holder)


def _survey(
    outline: Outline, args: list[str], files: Tree, allow_empty: Sequence[str], progress: Progress
) -> tuple[Survey, bool]:
    """Also says whether the binary is a GraalVM image."""
    suite = _load_draft(outline, None, args, {})
    plain = load_draft(suite, {})
    with open_host(suite, Options(), progress) as session, progress.task(f"running {outline.asset}"):

        def run(words: Sequence[str], tree: Tree) -> Observation:
            return session.attempt(replace(plain.with_steps(args=tuple(words)), fixture=tree), ()).seen

        graalvm = session.binary.is_graalvm
        return survey(run, plain, args, files, graalvm, allow_empty), graalvm


def _first_case(suite: Suite, files: Tree, found: Survey, progress: Progress) -> NewCase:
    try:
        with open_host(suite, Options(), progress) as session:
            return record_case(session, {"description": "What the binary did at first"}, files, found.runs)
    except BrokenRelease as error:
        if "allow_empty" in error.hint:
            error.hint += "\nTo have init do so, pass that query with --allow-empty."
        raise


def _write_all(texts: dict[str, str], first: NewCase, folder: Path, files: Tree) -> None:
    written = []
    try:
        for name, text in texts.items():
            with Path(name).open("xb") as file:
                written.append(Path(name))
                file.write(text.encode())
        first.write(folder, files)
    except BaseException:
        for path in written:
            path.unlink()
        raise


def _caveats(found: Survey, keys: dict[str, Any] | None, repo: Path) -> Iterator[str]:
    """What the suite does not check, said plainly."""
    if (repo / ".git").exists() and not keeps_history(repo):
        yield "The sample's .git is large, or points elsewhere. The copy has an empty repository instead."
    if outside := files_outside(found.args):
        yield f"The arguments name files outside the fixture, which other machines may lack: {some(outside)}"
    if keys is None or found.report is None:
        yield "The binary printed no JSON, so the suite has no [report] and checks no findings."
        return
    spec, findings = found.report.spec, [finding.value for finding in found.report.findings]
    if not spec.findings:
        yield "No list of findings was recognised, so none is checked. Set findings under [report],"
        yield "or run init on a folder in which the binary finds something."
    elif not findings:
        yield "It found nothing, so the shape of a finding is unknown. Try a folder with findings."
    elif not spec.path:
        yield "No field of a finding names a file of the fixture, so citations are not checked."
    elif not spec.line:
        yield "No field gives a line that the cited file has, so lines are not checked."
    elif not spec.snippet and has_snippet_field(findings):
        yield "WARNING: its snippets are not on the lines that it cites, so they are not checked."
    if "optional" in keys:
        yield f"Sometimes absent, so checked only where present: {', '.join(keys['optional'])}."
    if keys.get("tripwire") is False:
        seen = "no finding in two places" if findings else "no finding"
        yield f"The tripwire is waived (tripwire = false), since it saw {seen}."
        yield "Add a case that has one with: native-smoke add . NAME --repo DIR"
