"""`accept`: takes over the changed snapshots, findings, exit codes and promises of a healthy release."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.files import write_whole
from harness.interrupts import uninterrupted
from harness.judge import masks
from harness.judge.attempt import judge
from harness.judge.outcome import StepRun
from harness.judge.registry import RULES
from harness.judge.side_effects import check_side_effects, files_of
from harness.judge.snapshots import snapshot_diff
from harness.platforms import SYSTEMS, Claim, Target
from harness.progress import Progress
from harness.record import recording
from harness.record.case_file import saved_like, value_text
from harness.record.new_snapshots import Capture
from harness.record.recording import Refusal, passes_idle, refuse_failures
from harness.record.revision import Revision, editable, revise, revised_file, update_table
from harness.release.binary.promises import promised
from harness.release.discovery import discover_in
from harness.release.discovery.gathering import claims_by_name
from harness.release.inventory import resolve, take_inventory
from harness.release.requirements import check_build
from harness.release.source_name import parse_source
from harness.release.sources import Release
from harness.release.sources.source import LATEST
from harness.result import Check
from harness.run.session import Session
from harness.suite.case import Case, Snapshot, load_case
from harness.suite.load import Suite, case_digest, meets_tripwire, tripwire_is_off
from harness.suite.model import Platform
from harness.suite.report import ReportReader
from harness.suite.selection import Options, choose_cases
from harness.text import as_text
from harness.tree import FOLDER, Entry, Tree, as_stored, write_tree

SHOWN_LINES = 40  # of one snapshot's diff
_PROMISES = ("static", "min_glibc", "min_macos", "min_cpu", "libraries")


class CaseRevision(NamedTuple):
    case: Case
    revised: Case  # as it will load
    steps: list[Revision]
    files: dict[Path, Entry | None]  # snapshots and the files of after/; None for one that goes
    lines: list[str]  # the changes, for the user


class Review(Struct):
    suite: Suite  # with its promises revised
    suite_file: bytes | None = None  # smoke.toml, if it changes
    changes: list[str] = []  # of smoke.toml, for the user
    revisions: list[CaseRevision] = []  # of the cases that change
    unchanged: int = 0
    left_alone: dict[str, str] = {}  # the name of a platform or a case, and why
    still_failing: list[tuple[str, Check]] = []  # what only the suite's author can settle


def review(suite: Suite, options: Options, progress: Progress) -> Review:
    """Runs the cases and writes nothing. Raises BrokenRelease if any of them shows an unhealthy binary."""
    found = Review(suite) if options.cases else _review_promises(suite, options, progress)
    chosen = choose_cases(suite, options.cases)
    with recording.open_host(found.suite, options, progress) as session:
        if options.release or suite.table.release.tag not in (LATEST, session.binary.tag):
            refuse_failures([session.check_version()])  # the suite is about to bear that name
        if not any(map(session.takes, chosen)):
            raise NoVerdict("no case ran", "Check the cases' platforms, environments and releases.")
        cases = []
        for case in chosen:
            if not session.takes(case):
                found.left_alone[case.name] = "not for this platform, environment or release"
            elif session.known_issue(case):
                found.left_alone[case.name] = "a known issue"
            else:
                cases.append(case)
        for revision, checks in session.each(cases, lambda case: _review_case(session, case)):
            if revision.lines or revision.files:
                found.revisions.append(revision)
            found.still_failing += [(revision.case.name, check) for check in checks]
    found.unchanged = len(cases) - len(found.revisions)
    return found


def _review_case(session: Session, case: Case) -> tuple[CaseRevision, list[Check]]:
    capture = Capture(session, case)
    revisions, steps, lines = [], [], []
    files: dict[Path, Entry | None] = {}
    for index, run in enumerate(capture.first.runs):
        revision, stale = revise(run, session.suite.cases), _stale_snapshots(run)
        if stale or not revision.is_empty:
            _refuse_bad_ending(run, revision, session.suite)
        snapshots, shown = dict(run.step.snapshots), revision.describe()
        for name, old in stale.items():
            new = snapshots[name] = old._replace(text=capture.snapshot(index, name, old.text))
            path = (case.folder / old.file).resolve()
            files[path] = Entry(saved_like(path.read_bytes(), new.text))
            shown += [old.file, *masks.diff(old.text, new.text, SHOWN_LINES)]
        if shown and run.step.number:
            shown = [f"step {run.step.number}", *(f"  {line}" for line in shown)]
        revisions.append(revision)
        steps.append(replace(revision.revised_step, snapshots=snapshots))
        lines += shown

    revised = replace(case, steps=tuple(steps))
    last = capture.first.runs[-1]
    if "side-effects" not in last.step.skip and check_side_effects(last).blocks:
        after, may_write, facts = capture.end_state()
        table = replace(case.table, may_write=[*case.table.may_write, *may_write], files=facts)
        revised = replace(revised, table=table, end_state=after)
        lines += [f"may write {pattern}" for pattern in may_write]
        for name in sorted(case.table.files.keys() | facts.keys()):
            if (was := case.table.files.get(name, "none")) != (now := facts.get(name, "none")):
                lines.append(f"[files] {name}: {was} -> {now}")
        if after is not None:
            files |= _changes_of_after(case, after)
            lines += _describe_after(files_of(case.files_after() or case.files()), after)

    if lines and passes_idle(revised) and not passes_idle(case):
        hint = "Likely cause: the binary has stopped doing its work."
        raise Refusal("tripwire", "a program that does nothing would then pass", hint, case.name)
    revision_of_case = CaseRevision(case, revised, revisions, files, lines + capture.notes)
    for attempt in capture.attempts if files else [capture.first]:
        again = judge(revised, [run.seen for run in attempt.runs], last.graalvm, last.tag)
        if again.failure:
            return revision_of_case, [check for check in again.checks if check.blocks]
    return revision_of_case, []


def _refuse_bad_ending(run: StepRun, revision: Revision, suite: Suite) -> None:
    label = f"{run.case.name}, step {run.step.number}" if run.step.number else run.case.name
    if revision.exit_code != run.step.table.exit_code:
        recording.refuse_signal_exit(run.seen, label)
    if not revision.is_empty:
        recording.refuse_new_ending(run, suite, label)
    # What a tool gives after it has listed a failure of its own is no result.
    alone = replace(run.case, steps=(replace(run.step, number=None),))
    unfinished = judge(alone, [run.seen], run.graalvm, only=[rule.name for rule in RULES if rule.fatal])
    refuse_failures(unfinished.checks, case=label)


def _stale_snapshots(run: StepRun) -> dict[str, Snapshot]:
    """A case may say that the output equals a file of repo/ or after/. That file is not to be overwritten."""
    inputs = [(run.case.folder / name).resolve() for name in ("repo", "after", "case.toml")]
    stale = {}
    for name, snapshot in run.step.snapshots.items():
        can_compare = "output" not in run.step.skip and (name != "report" or run.report)
        is_input = any(map((run.case.folder / snapshot.file).resolve().is_relative_to, inputs))
        if can_compare and not is_input and snapshot_diff(name, snapshot.text, run):
            stale[name] = snapshot
    return stale


def _changes_of_after(case: Case, after: Tree) -> dict[Path, Entry | None]:
    folder, stored = (case.folder / "after").resolve(), case.files_after()
    old, new = files_of(as_stored(stored or {})), as_stored(after)
    changes: dict[Path, Entry | None] = {folder: FOLDER} if stored is None else {}
    changes |= {folder / name: entry for name, entry in new.items() if old.get(name) != entry}
    return changes | {folder / name: None for name in old if name not in new}


def _describe_after(old: Tree, new: Tree) -> Iterator[str]:
    yield from (f"LOST  after/{name}" for name in old if name not in new)
    for name, entry in new.items():
        if name not in old:
            yield f"new   after/{name}"
        elif old[name] != entry:
            yield f"after/{name}"
            if old[name].executable != entry.executable:
                yield "     now executable" if entry.executable else "     no longer executable"
            yield from masks.diff(as_text(old[name].data) or "", as_text(entry.data) or "", SHOWN_LINES)


def take_over(found: Review, *, dry_run: bool) -> None:
    """No file is touched until all of them are ready, and then each is replaced whole."""
    revised = {revision.case.name: revision.revised for revision in found.revisions}
    cases = [revised.get(case.name, case) for case in found.suite.cases]
    _refuse_disarming(found.suite, cases)
    _refuse_conflicts(cases)
    _refuse_edited(found)
    with ExitStack() as cleanup:
        moves = []
        for revision in found.revisions:
            files, case, table = dict(revision.files), revision.case, revision.revised.table
            if table != case.table or not all(step.is_empty for step in revision.steps):
                path = (case.folder / "case.toml").resolve()
                files[path] = Entry(revised_file(path, revision.steps, table.may_write, table.files))
            if not dry_run:
                # Beside the cases, where what a kill leaves behind is part of none.
                holder = tempfile.TemporaryDirectory(prefix=".accept-", dir=case.folder.resolve().parent)
                folder = Path(cleanup.enter_context(holder))
                for number, (path, entry) in enumerate(files.items()):
                    moves.append((entry and _stage(entry, folder / str(number), path), path))
        with uninterrupted():
            _refuse_edited(found)
            for staged, path in sorted(moves, key=lambda move: move[0] is not None):
                _move(staged, path)
            if found.suite_file and not dry_run:
                write_whole(found.suite.path, found.suite_file)


def _stage(entry: Entry, staged: Path, path: Path) -> Path:
    """With the mode of the file that it is to replace."""
    write_tree({staged.name: entry}, staged.parent)
    if entry.kind == "file" and path.is_file() and bool(path.stat().st_mode & 0o100) == entry.executable:
        staged.chmod(path.stat().st_mode & 0o777)
    return staged


def _move(staged: Path | None, path: Path) -> None:
    if staged is None:
        path.unlink()
        with suppress(OSError):  # a file may be about to take its folder's name
            while path.parent.name != "after":
                path = path.parent
                path.rmdir()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(path)


def _refuse_edited(found: Review) -> None:
    """The changes were worked out for the case as it was when the run began."""
    for case in (revision.case for revision in found.revisions):
        now = load_case(case.folder, found.suite.table, found.suite.report, ReportReader())
        if now.table != case.table or case_digest(now) != found.suite.case_sha256[case.name]:
            message = f"{case.folder} was changed while accept ran, so nothing was written"
            raise SuiteError(message, "Run accept again.")


def _refuse_conflicts(cases: Sequence[Case]) -> None:
    """Steps and cases may share a snapshot, as long as they agree on it."""
    texts: dict[Path, str] = {}
    for case in cases:
        for step in case.steps:
            for snapshot in step.snapshots.values():
                path = (case.folder / snapshot.file).resolve()
                if texts.setdefault(path, snapshot.text) != snapshot.text:
                    message = f"{path} is shared by runs that no longer agree, so nothing was written"
                    raise SuiteError(message, "Give each a file of its own, or accept all of them together.")


def _refuse_disarming(suite: Suite, after: Sequence[Case]) -> None:
    hint = "Likely cause: the binary has stopped finding things.\nIf it is right, first add a case with {}."
    if any(case.findings for case in suite.cases) and not any(case.findings for case in after):
        raise Refusal("tripwire", "every finding of the suite would be lost", hint.format("a finding"))
    if not tripwire_is_off(suite) and meets_tripwire(suite, suite.cases) and not meets_tripwire(suite, after):
        message = "no case would be left with a finding on two different lines"
        raise Refusal("tripwire", message, hint.format("such a finding"))


def _review_promises(suite: Suite, options: Options, progress: Progress) -> Review:
    """A promise that is kept stays as it is, even if the file could promise more."""
    before = suite.path.read_bytes()
    document = editable(before)
    release = resolve(suite, options, [], progress)
    changes, left_alone, failing = [], {}, []
    platforms = dict(suite.platforms)
    for old in suite.platforms_of(release.tag):
        if not promised(old) or options.platform not in (None, old.name):
            continue
        if options.from_one_file and len(platforms) > 1 and not options.platform:
            left_alone[old.name] = "--platform must say whose file this is"
            continue
        try:
            platforms[old.name], faults = _as_kept(suite, release, old)
        except (BrokenRelease, NoVerdict) as error:
            left_alone[old.name] = error.message.splitlines()[0]
            continue
        failing += [(old.name, check) for check in faults]
        for key in ("asset", *_PROMISES):
            if (was := getattr(old, key)) != (now := getattr(platforms[old.name], key)):
                changes.append(_change(document["platforms"], old.name, key, was, now))

    if not options.platform:
        left_alone |= _new_platforms(suite, release)

    # The cases are about to expect what this release does, so a suite that names its release moves on.
    named = suite.table.release.tag
    if release.tag and named not in (LATEST, release.tag):
        changes.append(_change(document, "release", "tag", named, release.tag))
    content = saved_like(before, document.as_string()) if changes else None
    revised = replace(suite, platforms=platforms)
    return Review(revised, content, changes, left_alone=left_alone, still_failing=failing)


def _new_platforms(suite: Suite, release: Release) -> dict[str, str]:
    """By the names of the release's files, so that none is fetched for this."""
    new: dict[str, str] = {}
    listed = [platform.target for platform in suite.platforms.values()]
    with suppress(SuiteError, NoVerdict):  # not every source lists its files
        for name in [] if release.is_one_file else release.offer().names:
            claims = [claim for claim in claims_by_name(name) if claim.os in SYSTEMS and claim.arch]
            if claims and not any(_is_served(claim, listed) for claim in claims):
                advice = f"it is new to the suite. To test it, give {name} a platform"
                new.setdefault(str(claims[0].target), advice)
    return new


def _is_served(claim: Claim, targets: Sequence[Target]) -> bool:
    return any(claim.could_be(one) and (claim.libc != "musl" or one.libc == "musl") for one in targets)


def _as_kept(suite: Suite, release: Release, platform: Platform) -> tuple[Platform, list[Check]]:
    """The platform with each broken promise as the file keeps it, and the faults that this cannot mend."""
    (build,) = take_inventory(suite, release, [platform]).builds
    if build.artifact is None:
        (build,) = take_inventory(suite, release, [_with_new_wheel_tag(release, platform)]).builds
    if build.facts is None:
        raise NoVerdict(build.checks[0].message)
    broken = {check.check for check in check_build(build).checks if check.verdict == "fail"}
    if "static" in broken:  # now it needs a loader and libraries, and those are promised instead
        broken |= {"min_glibc", "libraries"}
    kept = {key: getattr(build.kept_promises, key) for key in _PROMISES if key in broken}
    revised = replace(build.platform, **{key: value for key, value in kept.items() if value is not None})
    checks = check_build(replace(build, platform=revised)).checks
    return revised, [check for check in checks if check.verdict == "fail"]


def _with_new_wheel_tag(release: Release, platform: Platform) -> Platform:
    """A wheel's name holds its floor, so the file has another name once that rises."""
    if platform.asset.endswith(".whl") or parse_source(release.source).kind == "pypi":
        with suppress(SuiteError):
            for build in discover_in(release, platform.name, spares=False).builds:
                if build.platform.name == platform.name:
                    return replace(platform, asset=build.platform.asset)
    return platform


def _change(tables: Any, name: str, key: str, old: Any, new: Any) -> str:
    """Makes the change, and describes it. False takes the key out."""
    update_table(tables[name], {key: None if new is False else new})
    return f"{name}  {key} {'none' if old is None else value_text(old)} -> {value_text(new)}"
