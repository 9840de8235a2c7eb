"""`init`: a first suite in the current folder, from what a release holds and what its binary does."""

import json
import math
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import BrokenRelease, SuiteError
from harness.judge.observation import Observation
from harness.platforms import this_machine
from harness.progress import Progress
from harness.query import query
from harness.record.case_file import hidden_from_git, refuse_to_overwrite
from harness.record.discover import Survey, Version, find_help, find_version, refuse_mute, survey
from harness.record.infer.locations import has_snippet_field
from harness.record.inputs import take_inputs
from harness.record.new_case import NewCase, record_case
from harness.record.project_files import gitattributes_text, noxfile_text, suite_text
from harness.record.recording import open_host
from harness.record.target import Target, read_target
from harness.release.description import templated
from harness.run.session import Session
from harness.suite.load import Suite, load_suite
from harness.suite.selection import Options, candidate_platforms
from harness.suite.tripwire import meets_tripwire
from harness.text import count, some
from harness.tree import Tree

SUITE_FILE, SCHEMA_FILE, FIRST_CASE = "smoke.toml", "report.schema.json", "first"
_LAUNCHER = "It is a script, and runs alone. If it is a package's launcher, name that: npm:NAME or pypi:NAME."
_TIMEOUT_MARGIN = 10  # a CI runner may be this many times slower


class Request(Struct, frozen=True, kw_only=True):
    """The command line of `init`."""

    target: str
    release: str | None = None
    entry: str | None = None
    repo: Path | None = None
    args: tuple[str, ...] = ()
    stdin: str = ""
    timeout: int = 30
    allow_empty: tuple[str, ...] = ()
    no_report: bool = False

    @property
    def has_input(self) -> bool:
        return bool(self.args or self.repo or self.stdin)


class _Plan(NamedTuple):
    """A case that is yet to be recorded."""

    name: str
    given: dict[str, Any]
    files: Tree = {}
    is_optional: bool = False
    earlier: Sequence[Observation] = ()


class _Draft:
    """The suite as it grows. Nothing of it is written until all of it has been proved."""

    def __init__(self, target: Target, request: Request) -> None:
        self.outline = replace(target.outline, cases=_cases_folder(), run={"timeout": request.timeout})
        self.tag = target.tag
        self.about = target.notes
        self.notes: list[str] = []
        self.texts: dict[str, str] = {}  # the files beside smoke.toml
        self.plans: list[_Plan] = []
        self.cases: list[tuple[_Plan, NewCase]] = []

    def change(self, **tables: Any) -> None:
        self.outline = replace(self.outline, **tables)

    def load(self) -> Suite:
        """The suite as it will load, without a case and without touching the current folder."""
        source = self.outline.release["source"]
        if Path(source).is_dir():
            source = Path(source).absolute().as_posix()
        anywhere = replace(self.outline, release={**self.outline.release, "source": source}, cases=".")
        with tempfile.TemporaryDirectory() as holder:
            for name, text in {**self.texts, SUITE_FILE: suite_text(anywhere)}.items():
                Path(holder, name).write_bytes(text.encode())
            return load_suite(holder)


def init_suite(request: Request, progress: Progress) -> list[str]:
    """Returns what to tell the user. On any error the folder is left as it was."""
    refuse_to_overwrite(Path(SUITE_FILE))
    _check_queries(request.allow_empty)
    target = read_target(request.target, request.release, request.entry, progress)
    draft = _Draft(target, request)
    suite = draft.load()
    if not candidate_platforms(suite, Options()):
        _explain_no_cases(draft, request)
        return _write(draft)

    with (
        open_host(suite, Options(release=draft.tag), progress) as session,
        progress.task(f"running {draft.outline.name}"),
    ):
        try:
            _discover(draft, session, request, target)
        except BrokenRelease as error:
            if target.is_script and error.check == "crash":
                error.hint += f"\n{_LAUNCHER}"
            raise
    suite = draft.load()
    with open_host(suite, Options(release=draft.tag), progress) as session, progress.task("recording"):
        _record(draft, session)
    _waive_tripwire_if_unmet(draft, suite)
    return _write(draft)


def _check_queries(texts: tuple[str, ...]) -> None:
    try:
        for text in texts:
            query(text)
    except ValueError as error:
        raise SuiteError(f"--allow-empty: {error}") from None


def _cases_folder() -> str:
    """A folder of their own, if a neighbour would be taken for a case."""
    for pattern in ("*/repo", "*/case.toml", "*/*/case.toml", "version", "help"):
        if any(Path().glob(pattern)):
            return "smoke-cases"
    return "."


def _explain_no_cases(draft: _Draft, request: Request) -> None:
    problem = (
        f"None of its platforms ({some(list(draft.outline.platforms))}) is this {this_machine()} machine"
    )
    if request.has_input:
        raise SuiteError(
            f"{problem}, so no case can be recorded here",
            "Run init on a machine that can run it. Or leave out --repo and ARGS, for its promises alone.",
        )
    draft.notes.append(f"{problem}, so the suite has promises and no case.")
    draft.notes.append("On a machine that can run it, add one with: native-smoke add . help -- --help")


def _discover(draft: _Draft, session: Session, request: Request, target: Target) -> None:
    """Learns the rest of smoke.toml, and which cases there will be."""
    first = _discover_first(draft, session, request) if request.has_input else None
    if target.load_case:  # the command is Python or Node, whose version and help say nothing of the package
        draft.plans.append(_Plan("load", {**target.load_case, "report": False}))
        return
    version = _discover_version(draft, session)
    if request.args:
        return
    asks_for_help = find_help(session)
    ever_succeeds = version or (asks_for_help and asks_for_help["exit_code"] == 0)
    if first and first.is_usage and asks_for_help and ever_succeeds:
        draft.plans.clear()
        draft.notes.append("With no arguments it prints its usage, so the sample is not used.")
        draft.notes.append("Record a command with: native-smoke add . NAME --repo DIR -- ARGS")
    if version:
        given = {"description": "It prints a version", **version.case, "report": False}
        draft.plans.append(_Plan("version", given))
    if asks_for_help:
        given = {"description": "It prints its help", **asks_for_help, "report": False}
        draft.plans.append(_Plan("help", given, is_optional=bool(draft.plans)))
    if not draft.plans:
        refuse_mute(session, draft.outline.name)


def _discover_version(draft: _Draft, session: Session) -> Version | None:
    found = find_version(session, draft.tag)
    if isinstance(found, Version):
        draft.change(version=found.table)
        if draft.tag is None:
            _name_the_release(draft, found)
        return found
    if found and draft.tag:
        draft.change(version=found.table)
        draft.notes.append(f"WARNING: {found.problem}. The suite fails until it gives its release.")
        if found.stated:
            setting = f'expect = "{found.stated}"'
            draft.notes.append(f"If the tool counts apart from its package, set {setting} under [version].")
        return None
    if found:
        draft.notes.append(f"WARNING: {found.problem}.")
    draft.notes.append("The version is not checked. If the binary can print it, fill in [version].")
    return None


def _name_the_release(draft: _Draft, version: Version) -> None:
    """For local files, whose version only the binary can tell. The next build will take their place."""
    draft.tag = version.tag
    platforms = {}
    for name, keys in draft.outline.platforms.items():
        names = {key: templated(keys[key], version.tag) for key in ("asset", "binary") if key in keys}
        platforms[name] = {**keys, **names}
    draft.change(
        release={**draft.outline.release, "tag": version.tag},
        platforms=platforms,
        version=version.table | {"or_later": True},
    )
    draft.notes.append(f"It says that it is {version.tag}. Test another build with --release TAG.")


def _discover_first(draft: _Draft, session: Session, request: Request) -> Survey:
    refuse_to_overwrite(Path(draft.outline.cases, FIRST_CASE))
    binary = session.binary.artifact.binary
    args, stdin, files, notes = take_inputs(request.repo, request.args, request.stdin, binary)
    found = survey(session, args, files, stdin, request.allow_empty, as_text=request.no_report)

    timeout = max(request.timeout, math.ceil(found.runs[0].seconds) * _TIMEOUT_MARGIN)
    draft.change(run={"args": found.args, "timeout": min(timeout, 86_400)})
    if found.keys is not None:
        keys = {"schema": SCHEMA_FILE, **found.keys}
        if request.allow_empty:
            keys["allow_empty"] = [*keys.get("allow_empty", ()), *request.allow_empty]
        draft.change(report=keys)
        refuse_to_overwrite(Path(SCHEMA_FILE))
        draft.texts[SCHEMA_FILE] = json.dumps(found.schema, indent=2) + "\n"
    given = {"description": "What the binary did at first"}
    if request.stdin:
        given["stdin"] = stdin
        draft.notes.append(
            f"Its stdin is the {count(len(request.stdin.splitlines()), 'line')} piped into init."
        )
    draft.plans.append(_Plan(FIRST_CASE, given, files, earlier=found.runs))
    draft.notes += [*notes, *_caveats(found)]
    return found


def _record(draft: _Draft, session: Session) -> None:
    for plan in draft.plans:
        try:
            draft.cases.append((plan, record_case(session, plan.given, plan.files, plan.earlier)))
        except BrokenRelease as error:
            if "allow_empty" in error.hint:
                error.hint += "\nTo have init do so, pass that query with --allow-empty."
            if not plan.is_optional:
                raise
            why = " ".join(error.message.splitlines()[1:3] or [error.message])
            draft.notes.append(f"WARNING: there is no case {plan.name}: {why}")


def _waive_tripwire_if_unmet(draft: _Draft, suite: Suite) -> None:
    cases = [new.case for _, new in draft.cases]
    if draft.outline.report is None or meets_tripwire(suite, cases):
        return
    draft.change(report={**draft.outline.report, "tripwire": False})
    seen = "no finding in two places" if any(case.findings for case in cases) else "no finding"
    draft.notes.append(f"The tripwire is waived (tripwire = false), since it saw {seen}.")
    draft.notes.append("Add a case that has one with: native-smoke add . NAME --repo DIR")


def _caveats(found: Survey) -> Iterator[str]:
    """What the first case does not check, said plainly."""
    if found.keys is None or found.report is None:
        return
    spec, findings = found.report.spec, [finding.value for finding in found.report.findings]
    if not spec.findings:
        yield "The JSON is no list of findings, so it is compared as a whole."
    elif not findings:
        yield "It found nothing, so the shape of a finding is unknown. Try a folder with findings."
    elif not spec.evidence:
        yield "No field of a finding names a file of the fixture, so citations are not checked."
    elif not spec.line:
        yield "No field gives a line that the cited file has, so lines are not checked."
    elif not spec.snippet and has_snippet_field(findings):
        yield "WARNING: its snippets are not on the lines that it cites, so they are not checked."
    if "optional" in found.keys:
        yield f"Sometimes absent, so checked only where present: {', '.join(found.keys['optional'])}."


def _write(draft: _Draft) -> list[str]:
    texts = {**draft.texts, SUITE_FILE: suite_text(draft.outline)}
    advice = []
    project_files = {".gitattributes": gitattributes_text(draft.outline.cases), "noxfile.py": noxfile_text()}
    for name, text in project_files.items():
        if Path(name).exists() or Path(name).is_symlink():
            advice.append(f"\n{name} exists and was left alone. Add this to it:\n\n{text}")
        else:
            texts[name] = text
    folders = [Path(draft.outline.cases, plan.name) for plan, _ in draft.cases]
    for folder in folders:
        refuse_to_overwrite(folder)

    written: list[Path] = []
    try:
        for name, text in texts.items():
            with Path(name).open("xb") as file:
                written.append(Path(name))
                file.write(text.encode())
        Path(draft.outline.cases).mkdir(exist_ok=True)
        for folder, (plan, new) in zip(folders, draft.cases, strict=True):
            new.write(folder, plan.files)
            written.append(folder)
    except BaseException:
        _remove(written)
        raise

    names = [*sorted(texts), *(f"{folder.as_posix()}/" for folder in folders)]
    lines = [*draft.about, f"Wrote {', '.join(names[:-1])} and {names[-1]}."]
    for plan, new in draft.cases:
        lines += [f"The case {plan.name} expects: {new.summary}.", *new.notes]
    next_step = "Check its promises with: native-smoke inspect"
    if folders:
        next_step = f"Check {folders[0].as_posix()}/case.toml, then run: native-smoke run"
    return [*lines, *draft.notes, *hidden_from_git(folders), *advice, next_step]


def _remove(paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
