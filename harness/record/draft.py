"""A target as a first suite in memory. `init` writes it down, and `run TARGET` only runs it."""

import json
import math
import posixpath
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from harness.ci.matrix import hosted_runner
from harness.errors import SuiteError
from harness.file_format import format_of, start_of
from harness.judge.outcome import Observation
from harness.judge.report import Report
from harness.platforms import is_native, this_machine
from harness.progress import Progress
from harness.record.case_file import Keys, folded_text, key_text
from harness.record.discover import Survey, Version, WrongVersion, find_help, find_version, survey
from harness.record.infer.shape import has_word, last_name, shape_of
from harness.record.inputs import take_inputs
from harness.record.recording import refuse_failures
from harness.release import discovery
from harness.release.artifact import is_system_package
from harness.release.binary.reading import base_name, is_wheel_script, shipped_names
from harness.release.discovery.builds import for_any_release, is_a_copy, templated
from harness.release.entry_points import commands_of, loading_args, runtime_of
from harness.release.inventory import Build, Inventory
from harness.release.requirements import check_beside, check_build
from harness.release.source_name import SourceName, parse_source
from harness.release.sources import npm
from harness.release.sources.checksums import GITHUB_DIGEST
from harness.release.sources.source import LATEST
from harness.run.session import Session
from harness.suite.load import Suite, load_suite
from harness.suite.model import Platform, PlatformTable
from harness.suite.toml_file import read_toml
from harness.text import count, nearest, some
from harness.tree import Tree

SUITE_FILE, SCHEMA_FILE, FIRST_CASE = "smoke.toml", "report.schema.json", "first"
# The comments are fixed, so nothing that a binary printed gets into one.
TEMPLATES = read_toml(Path(__file__).with_name("project_files.toml"))
_TIMEOUT_MARGIN = 10  # a CI runner may be this many times slower
_JAR_COMMAND = ["java", "-Dsun.misc.unsafe.memory.access=allow", "-jar", "{binary}"]
_COMMON_PLATFORMS = ("linux-x64", "macos-arm64", "windows-x64")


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


def find_target(typed: str) -> str:
    """It may be a command on PATH. A link is not followed: it may point at a newer build tomorrow."""
    if parse_source(typed).is_registry or "{" in typed or Path(typed).exists():
        return typed
    if found := shutil.which(typed):
        return str(Path(found).absolute())
    raise SuiteError(
        f"{typed!r} is neither a file nor a command on PATH",
        "Build it first, and give its path. Or name a release: pypi:NAME, npm:NAME or github:OWNER/REPO.",
    )


def draft_as_it_is(call: FirstCall) -> Draft | None:
    """For a jar or a script, which has no header to read a platform and promises from."""
    file = Path(call.target)
    if parse_source(call.target).is_registry or not file.is_file():
        return None
    if file.suffix.lower() == ".jar":
        platforms = {"jvm": {"asset": file.name, "command": _JAR_COMMAND}}
    elif format_of(start_of(file)) == "script" or file.suffix.lower() in (".bat", ".cmd"):
        platforms = {str(this_machine()): {"asset": file.name}}
    else:
        return None
    release = {"source": _source_text(call.target)} | ({"tag": call.release} if call.release else {})
    return Draft(call, file.stem, call.release, release, platforms)


def read_target(call: FirstCall, progress: Progress) -> Draft:
    """A release that is named stays named in the suite. Otherwise the suite follows the newest."""
    if draft := draft_as_it_is(call):
        return draft
    found = discovery.discover(discovery.open_target(call.target, call.release, progress), spares=False)
    require_program(found, None)
    can_follow = parse_source(call.target).is_registry or "{" in call.target or found.has_manifest
    return draft_of(found, call, is_pinned=call.release not in (None, LATEST) or not can_follow)


def require_program(found: Inventory, platform: str | None) -> None:
    if not is_plain_package(found):
        discovery.require_builds(found, platform)


def is_plain_package(found: Inventory) -> bool:
    """It installs a command, and has no native file of its own, nor a script that would fetch one."""
    package = found.package
    if found.builds or found.checks or package is None or discovery.has_install_script(found):
        return False
    has_parts = package.is_npm and npm.platform_packages(npm.manifest_of(package.root)).names
    return bool(commands_of(package)) and not has_parts


def draft_of(found: Inventory, call: FirstCall, *, is_pinned: bool = True) -> Draft:
    builds = _builds_to_list(found)
    package, entry = found.package, call.entry
    commands = commands_of(package) if package else list(discovery.programs_in(builds))
    commands.sort(key=lambda command: command != found.name.rpartition("/")[2])
    command = _choose_command(found, commands or list(discovery.programs_in(builds)), entry)
    notes = []
    if others := [other for other in commands if other != command and entry is None]:
        notes.append(f"It tests the command {command}. --entry chooses another: {some(others)}.")

    install = load_case = None
    if package and command in (*commands, runtime_of(package)):
        install = {"command": command}
        if package.is_npm and not parse_source(found.source).is_package:
            install["package"] = found.name
        if command not in commands:
            args = loading_args(package, next(build.artifact for build in builds if build.artifact))
            load_case = {"description": "The native part loads", "args": args, "stdout_matches": "^loaded$"}
    else:
        builds = _builds_of(command, builds, is_chosen=entry is not None)
    platforms = _platforms_of(found, builds, command if install else None)

    release: Keys = {"source": _source_text(found.source)}
    if is_pinned and found.tag:
        release["tag"] = found.tag
    release |= _checksums_key(found)
    if not parse_source(found.source).is_package and (unread := discovery.unread_programs(found)):
        release["also"] = [templated(name, found.tag) for name in sorted(unread)]
    draft = Draft(call, found.name, found.tag, release, platforms, install, load_case)
    draft.has_install_script, draft.is_plain = discovery.has_install_script(found), is_plain_package(found)
    draft.notes = _platform_notes(found, builds, platforms) + notes
    return draft


def _builds_to_list(found: Inventory) -> list[Build]:
    if found.package and is_plain_package(found):  # one file serves every platform
        source = parse_source(found.source)
        asset = source.name if source.kind == "npm" else found.package.asset
        builds = []
        for name in dict.fromkeys([*_COMMON_PLATFORMS, str(this_machine())]):
            build = Build(platform=Platform(name=name, asset=asset), asset=asset)
            builds.append(for_any_release(build, source.kind, found.tag))
        return builds
    builds = [build for build in found.builds if not build.is_spare]
    if any(build.artifact for build in builds):
        return builds
    for checks in (found.checks, *(build.checks for build in builds)):
        refuse_failures(checks)
    raise SuiteError(
        f"{found.source} holds libraries, and no program to run",
        "To check its files without a suite: native-smoke inspect TARGET",
    )


def _source_text(target: str) -> str:
    """As a suite in the current folder names it. One file's source is its folder."""
    if parse_source(target).is_registry:
        return target
    folder = Path(target).parent if Path(target).is_file() else Path(target)
    if folder.is_relative_to(Path.cwd()):
        folder = folder.relative_to(Path.cwd())
    return str(SourceName("local", folder.as_posix()))


def _checksums_key(found: Inventory) -> Keys:
    """A suite can name one checksum file, or one for each asset. It must list every platform's file."""
    artifacts = [build.artifact for build in found.builds if build.artifact and not build.is_spare]
    forms = []
    for artifact in artifacts:
        files = found.checksum_files.get(artifact.asset, [])
        forms.append({templated(file.replace(artifact.asset, "{asset}"), found.tag) for file in files})
    if forms and (common := set.intersection(*forms)):
        return {"checksums": min(common)}
    has_digests = all(GITHUB_DIGEST in artifact.verified_by for artifact in artifacts)
    return {"checksums": False} if parse_source(found.source).kind == "github" and not has_digests else {}


def _choose_command(found: Inventory, commands: list[str], entry: str | None) -> str:
    """Of a package that installs no command, a program in it. Failing that, its runtime."""
    known = [*commands, runtime_of(found.package)] if found.package else commands
    if entry is None:
        return known[0] if known else found.name
    if entry not in known:
        raise SuiteError(f"--entry {entry!r}: {found.name} has only {some(known, 20)}", nearest(entry, known))
    return entry


def _builds_of(command: str, builds: list[Build], *, is_chosen: bool) -> list[Build]:
    """A release may hold several programs, in one archive or in a file each."""
    chosen: dict[str, Build] = {}
    for build in builds:
        names = discovery.programs_in([build])
        platform = build.platform
        if names and command not in names and (is_chosen or platform.name != build.plain_name):
            continue
        if command in names and names[command] != build.programs[0]:
            platform = replace(platform, binary=posixpath.basename(names[command]))
        if is_chosen and build.plain_name not in chosen:
            platform = replace(platform, name=build.plain_name)
        chosen[platform.name] = replace(build, platform=platform)
    return list(chosen.values())


def _platforms_of(found: Inventory, builds: list[Build], installed_command: str | None) -> dict[str, Keys]:
    companions: set[str] = set()  # npm packages that a platform's depends on. They are run along with it
    for manifest in map(_manifest_of, builds):
        if len(manifest.os) == 1:  # which a launcher's is not
            companions.update(manifest.dependencies, manifest.optional_dependencies)
    platforms, defaults = {}, asdict(PlatformTable(asset=""))
    for build in builds:
        values = asdict(_promises_of(build, builds))
        if not _can_be_run(build, installed_command) or _manifest_of(build).name in companions:
            values["inspect_only"] = True
        copies = [one.platform.asset for one in found.builds if one.is_spare and is_a_copy(one, build)]
        values["copies"] = sorted(copies)
        keys = {key: values[key] for key in defaults if values[key] != defaults[key]}
        if values["name"] == "jvm":
            keys["command"] = _JAR_COMMAND
        platforms[values["name"]] = keys
    return platforms


def _can_be_run(build: Build, installed_command: str | None) -> bool:
    """An emulator runs a program, with glibc. A runner's Node or Python is built for glibc too."""
    target, facts = build.platform.target, build.facts
    is_musl = target.libc == "musl"
    is_emulated = target.os == "linux" and target.arch not in ("x64", "arm64")
    if is_emulated and facts and (facts.is_library or (is_musl and not facts.static)):
        return False
    is_relocatable = not facts or not facts.shipped_libraries or "ORIGIN" in "".join(facts.search_paths)
    if is_system_package(build.asset) and not is_relocatable:
        return False
    files = build.artifact.files if build.artifact else {}
    scripts = [posixpath.basename(name) for name in files if is_wheel_script(name)]
    if is_musl and installed_command and installed_command not in scripts:
        return False
    return bool(hosted_runner(target)) or is_native(target)


def _promises_of(build: Build, builds: list[Build]) -> Platform:
    """A library that another file of the release brings may have any version in the next one."""
    platform, shipped = build.kept_promises, set()
    for other in builds:
        if other.artifact and other.plain_name == build.plain_name:
            shipped |= shipped_names(other.artifact)
    libraries = []
    for name in platform.libraries or ():
        libraries.append(re.sub(r"(\.[0-9]+)+", ".*", name) if base_name(name) in shipped else name)
    return replace(platform, libraries=libraries) if libraries else platform


def _manifest_of(build: Build) -> npm.Manifest:
    artifact = build.artifact
    return npm.manifest_of(artifact.root) if artifact and artifact.is_npm else npm.Manifest()


def _platform_notes(found: Inventory, builds: list[Build], platforms: Keys) -> list[str]:
    title = f"{found.name} {found.tag or ''}".strip()
    names = [f"{name} (not run)" if "inspect_only" in keys else name for name, keys in platforms.items()]
    notes = [f"{title} has {count(len(platforms), 'platform')}: {', '.join(names)}."]
    notes += [f"Passed over: {line}." for line in discovery.passed_over_lines(found)]
    faults = [check for check in check_beside(found) if check.blocks]
    for build in builds:
        faults += [check for check in check_build(build).checks if check.blocks]
    if faults:
        notes.append(f"WARNING: `inspect` finds faults, such as: {faults[0].message.splitlines()[0]}")
    if discovery.has_install_script(found):
        notes.append("Its install script is not run. If it needs that, set scripts = true under [install].")
    return notes
