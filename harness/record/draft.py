"""A first suite as it grows in memory. `init` writes it down, and `run TARGET` only runs it."""

import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import SuiteError
from harness.judge.outcome import Observation
from harness.judge.report import Report
from harness.record.case_file import Keys, folded_text, key_text
from harness.record.discover import Survey, Version, WrongVersion, find_help, find_version, survey
from harness.record.infer.shape import has_word, last_name, shape_of
from harness.record.inputs import take_inputs
from harness.release.source_name import parse_source
from harness.run.session import Session
from harness.suite.load import Suite, load_suite
from harness.suite.toml_file import read_toml
from harness.text import count
from harness.tree import Tree

SUITE_FILE, SCHEMA_FILE, FIRST_CASE = "smoke.toml", "report.schema.json", "first"
# The comments are fixed, so nothing that a binary printed gets into one.
TEMPLATES = read_toml(Path(__file__).with_name("project_files.toml"))
_TIMEOUT_MARGIN = 10  # a CI runner may be this many times slower


class FirstCall(Struct, frozen=True, kw_only=True):
    """What the command line says of how to call a tool, where no case does yet."""

    target: str = ""  # a suite names its own
    release: str | None = None
    entry: str | None = None
    repo: Path | None = None
    args: tuple[str, ...] = ()
    stdin: str = ""
    timeout: int = 30
    allow_empty: tuple[str, ...] = ()
    no_report: bool = False
    protocol: str | None = None
    http: tuple[str, ...] = ()

    @property
    def is_server(self) -> bool:
        return bool(self.protocol or self.http)

    @property
    def has_input(self) -> bool:
        return bool(self.args or self.repo or self.stdin or self.is_server)

    def server_keys(self, args: list[str], stdin: str) -> Keys:
        """Of a case that talks to it. What is piped in is the body of the last request."""
        if self.protocol and (self.http or stdin):
            hint = "To ask more than is recorded, add a [[request]] to the case, and run accept."
            raise SuiteError("--protocol goes with neither --http nor text that is piped in", hint)
        if self.protocol:
            return {"args": args or None, "protocol": self.protocol}
        steps: list[Keys] = [{"args": args or None, "background": True}]
        steps += [{"http": line} for line in self.http]
        steps[-1]["stdin"] = stdin or None
        return {"step": steps}


class PlannedCase(NamedTuple):
    given: Keys  # the keys that are known before it is recorded
    files: Tree = {}
    earlier: Sequence[Observation] = ()


class Draft(Struct):
    """Its tables are plain values."""

    call: FirstCall
    name: str
    tag: str | None  # None if only the binary can tell
    release: Keys
    platforms: dict[str, Keys]
    install: Keys | None = None
    load_case: Keys | None = None  # for a package whose command is the runtime itself
    has_install_script: bool = False
    is_plain: bool = False  # a package with no native file
    cases: str = "."
    version: Keys | None = None
    run: Keys = {}  # empty until a call with input is planned
    report: Keys | None = None
    notes: list[str] = []  # what the release holds
    caveats: list[str] = []  # what the suite leaves out
    texts: dict[str, str] = {}  # the files beside smoke.toml
    plans: dict[str, PlannedCase] = {}
    asked_before: dict[str, list[str]] = {}  # how the previous release gave its version and its help

    def files(self) -> dict[str, bytes]:
        """Those of a suite that has no case yet, and works in any folder."""
        source = self.release["source"]
        if parse_source(source).kind == "local":
            source = Path(source).absolute().as_posix()
        anywhere = replace(self, release={**self.release, "source": source}, cases=".")
        if self.report and self.report.keys() & {"findings", "preset"}:
            anywhere.report = {**self.report, "tripwire": False}
        texts = self.texts | {SUITE_FILE: suite_text(anywhere)}
        return {name: text.encode() for name, text in texts.items()}

    def load(self) -> Suite:
        """The suite as it will load, without touching the current folder."""
        with tempfile.TemporaryDirectory() as holder:
            for name, data in self.files().items():
                Path(holder, name).write_bytes(data)
            try:
                return replace(load_suite(holder), path=Path(self.name))
            except SuiteError as error:  # the user wrote no such file
                raise SuiteError(error.message.rpartition(f"{SUITE_FILE}: ")[2], error.hint) from None

    def load_for(self, platform: str) -> Suite:
        """With only the file that runs there. One plain package serves every platform."""
        name, keys = min(self.platforms.items(), key=lambda entry: "inspect_only" in entry[1])
        self.platforms = {platform if self.is_plain else name: keys}
        return self.load()

    def plan_text_case(self, name: str, keys: Keys) -> None:
        self.plans[name] = PlannedCase(keys | {"report": False})

    def learn_version(self, session: Session) -> Version | WrongVersion | None:
        found = find_version(session, self.tag)
        if found and self.tag:
            self.version = found.table
        return found

    def plan_version_and_help(self, session: Session, version: Version | WrongVersion | None) -> None:
        if isinstance(version, Version):
            self.plan_text_case("version", {"description": "It prints a version", **version.case})
        if keys := find_help(session):
            self.plan_text_case("help", {"description": "It prints its help", **keys})

    def plan_server(self, session: Session) -> None:
        """In place of `plan_first`."""
        call = self.call
        inputs = take_inputs(call.repo, call.args, call.stdin, session.binary.artifact.binary)
        self.run = {"args": inputs.args, "timeout": call.timeout}
        self.caveats += inputs.notes
        keys: Keys = {"description": "What the server did at first"} | call.server_keys([], inputs.stdin)
        if call.allow_empty:
            for step in keys["step"][1:] if call.http else [keys]:
                step["report"] = {"allow_empty": list(call.allow_empty)}
        self.plans[FIRST_CASE] = PlannedCase(keys, inputs.files)

    def plan_first(self, session: Session) -> Survey:
        """Raises Refusal for a crash, and for a report that is malformed or hollow."""
        call = self.call
        inputs = take_inputs(call.repo, call.args, call.stdin, session.binary.artifact.binary)
        given = {"description": "What the binary did at first"}
        if call.stdin:
            given["stdin"] = inputs.stdin
            self.caveats.append(f"Its stdin is the {count(len(call.stdin.splitlines()), 'line')} piped in.")
        self.run = {"args": inputs.args, "timeout": call.timeout}
        self.plans[FIRST_CASE] = PlannedCase(given, inputs.files)
        found = survey(session, inputs, call.allow_empty, as_text=call.no_report)
        self.plans[FIRST_CASE] = PlannedCase(given, inputs.files, found.runs)
        timeout = max(call.timeout, math.ceil(found.runs[0].seconds) * _TIMEOUT_MARGIN)
        self.run = {"args": found.args, "timeout": min(timeout, 86_400)}
        self.caveats += inputs.notes
        if found.report:
            self.report = {"schema": SCHEMA_FILE, **found.keys}
            self.texts[SCHEMA_FILE] = json.dumps(found.schema, indent=2) + "\n"
            self.caveats += _caveats(found.report)
        if optional := found.keys.get("optional"):
            self.caveats.append(f"Sometimes absent, so checked only where present: {', '.join(optional)}.")
        return found


def _caveats(report: Report) -> Iterator[str]:
    """What the first case does not check, said plainly."""
    spec, shape = report.spec, shape_of(finding.value for finding in report.findings)
    if not spec.findings:
        yield "The JSON is no list of findings, so no severity or place is checked in it."
    elif not report.findings:
        yield "It found nothing, so the shape of a finding is unknown. Try a folder with findings."
    elif not spec.line:
        part, words = ("line", "line-words") if spec.path else ("file", "path-words")
        lead = "WARNING: no" if any(has_word(route[-1:], words) for route in shape) else "No"
        yield f"{lead} field gives a {part} of the sample, so that is not checked."
    elif not spec.snippet and any(last_name(route) == "snippet" and any(shape[route]) for route in shape):
        yield "WARNING: its snippets are not on the lines that it cites, so they are not checked."


def suite_text(draft: Draft) -> str:
    sections = [_table("", {"name": draft.name, "cases": draft.cases})]
    sections.append(_table("release", draft.release))
    if draft.install:
        scripts = _comment("alone", "scripts") if draft.has_install_script else ""
        sections.append(_table("install", draft.install) + scripts)
    sections.append(_comment("alone", "promises"))
    sections += [_table(f"platforms.{key_text(name)}", keys) for name, keys in draft.platforms.items()]
    sections.append(_table("version", draft.version) if draft.version else _comment("alone", "version"))
    sections.append(_table("run", draft.run or {"timeout": draft.call.timeout}))
    if draft.report is not None:
        sections.append(_table("report", draft.report))
    return "\n".join(sections)


def _table(name: str, keys: Keys) -> str:
    text = f"[{name}]\n" if name else ""
    for key, value in keys.items():
        text += _comment("above", f"{name.partition('.')[0]}.{key}".lstrip("."))
        text += f"{key} = {folded_text(value)}\n"
        if key == "severity" and "severities" not in keys:
            text += _comment("alone", "severities")
    return text


def _comment(kind: str, key: str) -> str:
    return "".join(f"# {line}\n" for line in TEMPLATES[kind].get(key, "").splitlines())
