"""`init`: a first suite in the current folder, from what a release holds and what its binary does."""

import shutil
from contextlib import suppress
from pathlib import Path

from harness.errors import BrokenRelease, SuiteError
from harness.platforms import this_machine
from harness.progress import Progress
from harness.record.case_file import hidden_from_git, refuse_to_overwrite
from harness.record.discover import Version, WrongVersion, refuse_mute
from harness.record.draft import FIRST_CASE, SUITE_FILE, Draft, FirstCall
from harness.record.new_case import NewCase, record_case
from harness.record.project_files import gitattributes_text, noxfile_text, suite_text
from harness.record.proposal import Proposal, find_target, read_target
from harness.record.recording import open_host
from harness.release.discovery.naming import templated
from harness.run.session import Session
from harness.suite.load import Suite
from harness.suite.selection import Options, candidate_platforms
from harness.suite.tripwire import meets_tripwire
from harness.text import some

_LAUNCHER = "It is a script, and runs alone. If it is a package's launcher, name that: npm:NAME or pypi:NAME."


def init_suite(call: FirstCall, progress: Progress) -> list[str]:
    """Returns what to tell the user. Nothing is written until all of the suite has been proved."""
    refuse_to_overwrite(Path(SUITE_FILE))
    proposal = read_target(find_target(call.target), call.release, call.entry, progress)
    draft = Draft(proposal, call)
    draft.change(cases=_cases_folder())
    suite = draft.load()
    if not candidate_platforms(suite, Options()):
        notes = _explain_no_cases(draft)
        return [*proposal.notes, *_write(draft, {}, notes)]

    with (
        open_host(suite, Options(release=draft.tag), progress) as session,
        progress.task(f"running {draft.outline.name}"),
    ):
        try:
            notes = _plan_cases(draft, session, proposal)
        except BrokenRelease as error:
            if proposal.is_script and error.check == "crash":
                error.hint += f"\n{_LAUNCHER}"
            raise
    suite = draft.load()
    with open_host(suite, Options(release=draft.tag), progress) as session, progress.task("recording"):
        cases = _record(draft, session, notes)
    notes += _turn_off_tripwire_if_unmet(draft, suite, cases)
    return [*proposal.notes, *_write(draft, cases, [*draft.caveats, *notes])]


def _cases_folder() -> str:
    """A folder of their own, if a neighbour would be taken for a case."""
    for pattern in ("*/repo", "*/case.toml", "*/*/case.toml", "version", "help"):
        if any(Path().glob(pattern)):
            return "smoke-cases"
    return "."


def _explain_no_cases(draft: Draft) -> list[str]:
    problem = (
        f"None of its platforms ({some(list(draft.outline.platforms))}) is this {this_machine()} machine"
    )
    if draft.call.has_input:
        raise SuiteError(
            f"{problem}, so no case can be recorded here",
            "Run init on a machine that can run it. Or leave out --repo and ARGS, for its promises alone.",
        )
    return [
        f"{problem}, so the suite has promises and no case.",
        "On a machine that can run it, add one with: native-smoke add . help -- --help",
    ]


def _plan_cases(draft: Draft, session: Session, proposal: Proposal) -> list[str]:
    """Also learns the rest of smoke.toml. Returns what to tell the user."""
    first = draft.plan_first(session) if draft.call.has_input else None
    if proposal.load_case:  # the command is Python or Node, whose version and help are not the package's
        draft.plan_text_case("load", proposal.load_case)
        return []
    version = draft.learn_version(session)
    notes = _settle_version(draft, version)
    if draft.call.args:
        return notes
    draft.plan_version_and_help(session, version)
    help_case = draft.plans.get("help")
    ever_succeeds = help_case and ("version" in draft.plans or help_case.given["exit_code"] == 0)
    if first and first.is_usage and ever_succeeds:
        del draft.plans[FIRST_CASE]
        notes.append("With no arguments it prints its usage, so the sample is not used.")
        notes.append("Record a command with: native-smoke add . NAME --repo DIR -- ARGS")
    if not draft.plans:
        refuse_mute(session, draft.outline.name)
    return notes


def _settle_version(draft: Draft, found: Version | WrongVersion | None) -> list[str]:
    if isinstance(found, Version):
        return [] if draft.tag else [_name_the_release(draft, found)]
    if found and draft.tag:
        notes = [f"WARNING: {found.problem}. The suite fails until it gives its release."]
        if found.stated:
            setting = f'expect = "{found.stated}"'
            notes.append(f"If the tool counts apart from its package, set {setting} under [version].")
        return notes
    notes = [f"WARNING: {found.problem}."] if found else []
    return [*notes, "The version is not checked. If the binary can print it, fill in [version]."]


def _name_the_release(draft: Draft, version: Version) -> str:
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
    return f"It says that it is {version.tag}. Test another build with --release TAG."


def _record(draft: Draft, session: Session, notes: list[str]) -> dict[str, NewCase]:
    cases = {}
    for name, plan in draft.plans.items():
        try:
            cases[name] = record_case(session, *plan)
        except BrokenRelease as error:
            if "allow_empty" in error.hint:
                error.hint += "\nTo have init do so, pass that query with --allow-empty."
            if name != "help" or not cases:
                raise
            why = " ".join(error.message.splitlines()[1:3] or [error.message])
            notes.append(f"WARNING: there is no case {name}: {why}")
    return cases


def _turn_off_tripwire_if_unmet(draft: Draft, suite: Suite, recorded: dict[str, NewCase]) -> list[str]:
    cases = [new.case for new in recorded.values()]
    if draft.outline.report is None or meets_tripwire(suite, cases):
        return []
    draft.change(report={**draft.outline.report, "tripwire": False})
    missing = "a finding in two places" if any(case.findings for case in cases) else "a finding"
    return [
        f"No case has {missing}, so a crash on one would go unseen. The suite says tripwire = false.",
        "Add a case that has one with: native-smoke add . NAME --repo DIR",
    ]


def _write(draft: Draft, cases: dict[str, NewCase], notes: list[str]) -> list[str]:
    texts = {**draft.texts, SUITE_FILE: suite_text(draft.outline)}
    advice = []
    project_files = {".gitattributes": gitattributes_text(draft.outline.cases), "noxfile.py": noxfile_text()}
    for name, text in project_files.items():
        if Path(name).exists() or Path(name).is_symlink():
            advice.append(f"\n{name} exists and was left alone. Add this to it:\n\n{text}")
        else:
            texts[name] = text
    folders = [Path(draft.outline.cases, name) for name in cases]
    for path in [*folders, *map(Path, texts)]:
        refuse_to_overwrite(path)

    written: list[Path] = []
    try:
        for name, text in texts.items():
            with Path(name).open("xb") as file:
                written.append(Path(name))
                file.write(text.encode())
        Path(draft.outline.cases).mkdir(exist_ok=True)
        for folder, new in zip(folders, cases.values(), strict=True):
            new.write(folder, draft.plans[folder.name].files)
            written.append(folder)
    except BaseException:
        _remove(written)
        raise

    names = [*sorted(texts), *(f"{folder.as_posix()}/" for folder in folders)]
    lines = [f"Wrote {', '.join(names[:-1])} and {names[-1]}."]
    for name, new in cases.items():
        lines += [f"The case {name} expects: {new.summary}.", *new.notes]
    next_step = "Check its promises with: native-smoke inspect"
    if folders:
        next_step = f"Check {folders[0].as_posix()}/case.toml, then run: native-smoke run"
    return [*lines, *notes, *hidden_from_git(folders), *advice, next_step]


def _remove(paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
