"""`init` and `add`: write a first suite or a further case, from what a release holds and its binary does."""

import json
import os
import posixpath
import re
import shutil
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from harness.errors import SuiteError
from harness.files import write_whole
from harness.judge.outcome import crash_in
from harness.platforms import this_machine
from harness.progress import Progress
from harness.record.case_file import Keys, refuse_to_overwrite, value_text
from harness.record.discover import Version, WrongVersion
from harness.record.draft import (
    FIRST_CASE,
    SUITE_FILE,
    TEMPLATES,
    Draft,
    FirstCall,
    find_target,
    read_target,
    suite_text,
)
from harness.record.inputs import hidden_from_git, take_inputs
from harness.record.new_case import NewCase, load_draft, own_report, record_case
from harness.record.recording import Refusal, open_host, refuse_failures, refuse_hang
from harness.release.discovery.builds import templated
from harness.release.source_name import parse_source
from harness.release.sources.manifests import GORELEASER
from harness.run.session import Session
from harness.suite.load import Suite, load_suite, meets_tripwire, tripwire_is_off
from harness.suite.selection import Options, candidate_platforms
from harness.text import decoded, first_lines, some

_NAME = r"(?i)(?!(?:con|prn|aux|nul|com[0-9]|lpt[0-9])(?:\.|$))\w(?:[\w .+@=,-]{0,78}[\w+-])?"
_LIKE_A_CASE = ("*/repo", "*/case.toml", "*/*/case.toml", "version", "help")  # beside it, cases need a folder
_ADD = "Add a case with: native-smoke add . NAME --repo DIR -- ARGS"
_NO_TRIPWIRE = f"No case has a finding in two places, so the suite says tripwire = false.\n{_ADD}"
NO_ADDRESS = "OWNER/native-smoke"
_WORKFLOW_ADVICE = {
    NO_ADDRESS: f"In it, replace {NO_ADDRESS} with the repository that you get native-smoke from.",
    "./build.sh": "In it, replace ./build.sh with your build.",
    "goreleaser-action": "It runs goreleaser, so it takes the place of the workflow that does that today.",
}


def init_suite(call: FirstCall, progress: Progress) -> list[str]:
    """Returns what to tell the user. Nothing is written until all of the suite has been proved."""
    refuse_to_overwrite(Path(SUITE_FILE))
    draft = read_target(replace(call, target=find_target(call.target)), progress)
    if any(any(Path().glob(pattern)) for pattern in _LIKE_A_CASE):
        draft.cases = "smoke-cases"
    suite = draft.load()
    if not candidate_platforms(suite, Options()):
        problem = f"None of its platforms ({some(list(suite.platforms))}) is this {this_machine()} machine"
        if call.has_input:
            hint = "Run init on a machine that can run it. Or leave out --repo and ARGS, for promises alone."
            raise SuiteError(f"{problem}, so no case can be recorded here", hint)
        draft.caveats.append(f"{problem}, so the suite has promises and no case. Use add on one of them.")
        return _write(draft, {})

    with open_host(suite, Options(release=draft.tag), progress) as session, progress.task("running it"):
        is_usage = False
        if call.is_server:
            draft.plan_server(session)
        elif call.has_input:
            is_usage = draft.plan_first(session).is_usage
        if draft.load_case:  # the command is Python or Node, whose version and help are not the package's
            draft.plan_text_case("load", draft.load_case)
        else:
            _plan_version_and_help(draft, session, is_usage)
    suite = draft.load()
    with open_host(suite, Options(release=draft.tag), progress) as session, progress.task("recording"):
        cases = _record(draft, session)
    if draft.report is not None and not meets_tripwire(suite, [new.case for new in cases.values()]):
        draft.report["tripwire"] = False
        draft.caveats.append(_NO_TRIPWIRE)
    return _write(draft, cases)


def _plan_version_and_help(draft: Draft, session: Session, first_is_usage: bool) -> None:
    """They are cases only if no arguments were given."""
    version = draft.learn_version(session)
    if isinstance(version, WrongVersion):
        draft.caveats.append(f"WARNING: {version.problem}. If that is right, set expect under [version].")
    elif version and not draft.tag:
        _name_the_release(draft, version)
    if not draft.version:
        draft.caveats.append("The version is not checked. If the binary can print it, fill in [version].")
    if draft.call.args:
        return
    draft.plan_version_and_help(session, version)
    help_case = draft.plans.get("help")
    if first_is_usage and help_case and ("version" in draft.plans or help_case.given["exit_code"] == 0):
        del draft.plans[FIRST_CASE]
        draft.caveats.append(f"With no arguments it prints its usage, so the sample is not used. {_ADD}")
    if not draft.plans:  # it may be too broken to start
        seen = session.ask(["--help"])
        if crash := crash_in(seen):
            refuse_failures([crash])
        said = first_lines(decoded(seen.stderr or seen.stdout))
        raise SuiteError(
            f"it prints neither a version nor a help, so the suite would check nothing{said}",
            "Give it something to do: native-smoke init TARGET --repo DIR -- ARGS",
        )


def _name_the_release(draft: Draft, version: Version) -> None:
    """For local files, whose version only the binary can tell. The next build will take their place."""
    draft.tag = version.tag
    draft.platforms = {name: _templated(keys, version.tag) for name, keys in draft.platforms.items()}
    draft.release = {**_templated(draft.release, version.tag), "tag": version.tag}
    draft.version = version.table | {"or_later": True}
    draft.caveats.append(f"It says that it is {version.tag}. Test another build with --release TAG.")


def _templated(keys: Keys, tag: str) -> Keys:
    table = dict(keys)
    for key in keys.keys() & {"asset", "binary", "copies", "checksums", "also"}:
        if isinstance(keys[key], str):
            table[key] = templated(keys[key], tag)
        elif keys[key]:
            table[key] = [templated(name, tag) for name in keys[key]]
    return table


def _record(draft: Draft, session: Session) -> dict[str, NewCase]:
    cases = {}
    for name, plan in draft.plans.items():
        try:
            cases[name] = record_case(session, *plan)
        except Refusal as error:
            if "allow_empty" in error.hint:
                error.hint += "\nTo have init do so, pass that query with --allow-empty."
            if name != "help" or not cases:
                raise
            draft.caveats.append(f"WARNING: there is no case help: {error.reason.message}")
    return cases


def _write(draft: Draft, cases: dict[str, NewCase]) -> list[str]:
    texts = {**draft.texts, SUITE_FILE: suite_text(draft)}
    advice = []
    for name, text in _companion_files(draft.cases).items():
        if os.path.lexists(name):
            advice.append(f"\n{name} exists and was left alone. Add this to it:\n\n{text}")
        else:
            texts[name] = text
    folders = [Path(draft.cases, name) for name in cases]
    for path in [*folders, *map(Path, texts)]:
        refuse_to_overwrite(path)
    with ExitStack() as undo:
        for name, text in texts.items():
            with Path(name).open("xb") as file:
                undo.callback(Path(name).unlink)
                file.write(text.encode())
        Path(draft.cases).mkdir(exist_ok=True)
        for folder in folders:
            cases[folder.name].write(folder)
            undo.callback(shutil.rmtree, folder)
        undo.pop_all()

    names = [*sorted(texts), *(f"{folder.as_posix()}/" for folder in folders)]
    lines = [f"Wrote {', '.join(names[:-1])} and {names[-1]}."]
    for name, new in cases.items():
        lines += [f"The case {name} expects: {new.summary}.", *new.notes]
    next_step = "Check its promises with: native-smoke inspect"
    if folders:
        next_step = f"Check {folders[0].as_posix()}/case.toml, then run: native-smoke run"
    return [*draft.notes, *lines, *draft.caveats, *hidden_from_git(folders), *advice, next_step]


def add_case(suite: Suite, name: str, call: FirstCall, options: Options, progress: Progress) -> list[str]:
    """Returns what to tell the user."""
    if not re.fullmatch(_NAME, name):
        hint = "Use up to 80 letters, digits and hyphens, such as two-places."
        raise SuiteError(f"{name!r} cannot be a case's name, which is a folder's name on every system", hint)
    folder = suite.cases_folder / name
    refuse_to_overwrite(folder)
    own = [suite.folder, suite.path, *(case.folder for case in suite.cases)]  # the sample may hold the suite
    if suite.report and suite.report.schema:
        own.append(suite.report.schema.path)
    with open_host(suite, options, progress) as session, progress.task(f"running {name}"):
        binary = session.binary.artifact.binary
        inputs = take_inputs(call.repo, call.args, call.stdin, binary, own, suite.table.run.args)
        report = None
        if call.is_server:
            given = call.server_keys(inputs.args, inputs.stdin)
        else:
            given = {"args": inputs.args or None, "stdin": inputs.stdin or None}
            draft = load_draft(suite, given | {"report": False}, inputs.files)
            seen = session.attempt(draft, (), keep=False).seen
            refuse_hang(seen)
            report = given["report"] = own_report(session, suite.report, inputs.args, seen)
        new = record_case(session, given, inputs.files)
    new.write(folder)

    lines = [f"Wrote {folder}. It expects: {new.summary}.", *new.notes, *inputs.notes]
    if suite.report and report is not None:
        lines.append(f"The suite's [report] does not fit this output, so: report = {value_text(report)}.")
    if report and "sampled" in report:
        lines.append("WARNING: a field that the suite's sample always filled is absent or empty here.")
    lines += [*hidden_from_git([folder]), f"Check {folder / 'case.toml'}."]
    is_met = meets_tripwire(suite, [*suite.cases, new.case])
    if is_met and tripwire_is_off(suite):
        lines.append(f"The cases now have enough findings: remove tripwire = false from {suite.path}.")
    elif not is_met and not tripwire_is_off(suite):
        lines.append("The tripwire still needs a case with a finding in two places. Add one.")
    return lines


def _companion_files(cases: str) -> dict[str, str]:
    """The text of each, for a suite with this folder of cases."""
    files = TEMPLATES["files"]
    requirement = remote_origin(install_record())
    noxfile = files["installing-noxfile" if requirement else "noxfile"].format(requirement=requirement)
    attributes = files["gitattributes"].format(cases="" if cases == "." else f"{cases}/")
    return {".gitattributes": attributes, "noxfile.py": noxfile}


def remote_origin(record: Keys) -> str | None:
    """A requirement that other machines can install, from the installer's record."""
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
    path = Path(os.path.relpath(_repository_root() / ".github" / "workflows" / "native-smoke.yml"))
    refuse_to_overwrite(path)
    return path


def write_workflow(path: Path) -> list[str]:
    """For the suite in the current folder. Returns what to tell the user."""
    text = workflow_text(load_suite(Path()), _repository_root())
    write_whole(path, text.encode())
    return [f"Wrote {path.as_posix()}.", *(line for sign, line in _WORKFLOW_ADVICE.items() if sign in text)]


def _repository_root() -> Path:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def workflow_text(suite: Suite, root: Path) -> str:
    """What `init --workflow` writes. It calls .github/workflows/smoke.yml. `root` is the repository's."""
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


def install_record() -> Keys:
    """Where this copy was installed from (PEP 610)."""
    try:
        return dict(json.loads(metadata.distribution("native-smoke").read_text("direct_url.json") or "{}"))
    except metadata.PackageNotFoundError:
        return {}


def _own_address(record: Keys) -> tuple[str, str]:
    """The repository and the commit."""
    found = re.fullmatch(
        r"\w+://(?:[^/]*@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?", record.get("url", "")
    )
    if found and "vcs_info" in record:
        return found[1], record["vcs_info"]["commit_id"]
    return NO_ADDRESS, "main"
