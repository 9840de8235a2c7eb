"""`fetch`, and the `smoke` fixture's first step: a verified command, unpacked or installed into a folder."""

import os
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.interrupts import uninterrupted
from harness.pipeline import Pipeline, read_suite
from harness.platforms import this_machine
from harness.progress import Progress
from harness.record.draft import FirstCall, draft_as_it_is, draft_of, require_program
from harness.release.discovery import discover, open_target
from harness.release.inventory import empty_result
from harness.release.requirements import check_release
from harness.release.sources.cache import in_full
from harness.result import Check, worst_of
from harness.run import why_not_runnable
from harness.run.host import copy_program
from harness.run.launch import Program
from harness.suite.load import Suite, is_suite
from harness.suite.model import Environment, Platform, RunTable
from harness.suite.report import ReportSpec
from harness.suite.selection import Options
from harness.text import some
from harness.versions import fill_release

_RECEIPT = ".native-smoke-fetch"  # lists what an earlier fetch put into the folder


class Fetched(Struct, frozen=True, kw_only=True):
    """All that it takes to run it. Another process can be handed this."""

    program: Program
    platform: Platform
    environment: Environment
    tag: str | None
    is_graalvm: bool | None
    defaults: RunTable  # with the platform's command
    report: ReportSpec  # only where it is, and its format


def _subject_of(
    target: str, entry: str | None, options: Options, progress: Progress
) -> tuple[Suite, Options]:
    """A target becomes a suite with no case."""
    if is_suite(target):
        if entry:
            raise SuiteError("a suite names its own command, so it takes no entry")
        return read_suite(Path(target)), options
    if options.source:
        raise SuiteError(f"{target} is no suite, so it cannot be taken from another source")
    platform = options.platform or str(this_machine())
    call = FirstCall(target=target, release=options.release, entry=entry)
    if not (draft := draft_as_it_is(call)):
        found = discover(open_target(target, options.release, progress), platform, spares=False)
        result = check_release(empty_result("fetch", target, options), found)
        _require_sound(*result.file_checks, *result.checks)
        require_program(found, platform)
        draft = draft_of(found, call)
    suite = draft.load_for(platform)
    return suite, replace(options, release=draft.tag, platform=next(iter(suite.platforms)))


def fetch_into(folder: Path, target: str, entry: str | None, options: Options, progress: Progress) -> Fetched:
    """Raises BrokenRelease for what `run` would fail of the file itself, such as its version."""
    suite, options = _subject_of(target, entry, options, progress)
    with Pipeline(suite, options, progress, "fetch") as pipeline:
        _require_sound(*pipeline.result.file_checks, *pipeline.result.checks)
        binary = pipeline.binary
        if binary is None:
            raise NoVerdict("the release has no program for this platform")
        (environment,) = pipeline.environments
        if binary.installer or not why_not_runnable(binary.platform.target, environment):
            session = pipeline.open(environment)
            _require_sound(session.check_version())
            program = session.runner.program
        else:
            artifact = in_full(binary.artifact)
            program = Program(root=artifact.root.absolute(), binary=artifact.binary.absolute())
        command = tuple(fill_release(word, binary.tag) for word in suite.command_of(binary.platform))
        report = suite.report or ReportSpec()
        return Fetched(
            program=_placed(program, folder.absolute()),
            platform=binary.platform,
            environment=environment,
            tag=binary.tag,
            is_graalvm=binary.is_graalvm,
            defaults=replace(suite.table.run, command=command),
            report=ReportSpec(origin=report.origin, format=report.format),
        )


def _require_sound(*checks: Check) -> None:
    worst = worst_of(checks)
    if worst.verdict == "fail":
        raise BrokenRelease(worst.check, f"{worst.check}: {worst.message}", worst.hint)
    if worst.blocks:
        raise NoVerdict(worst.message, worst.hint)


def _placed(program: Program, folder: Path) -> Program:
    """It takes the place of what an earlier fetch put there, and of nothing else."""
    receipt = folder / _RECEIPT
    listed = set(receipt.read_bytes().split(b"\0")) if receipt.is_file() else set()
    earlier = {path.name for path in folder.glob("*") if os.fsencode(path.name) in listed}
    names = sorted(path.name for path in program.root.iterdir() if path.name != _RECEIPT)
    if taken := [path for path in _paths_in(folder, {*names, *earlier}) if os.fsencode(path) not in listed]:
        message = f"{folder} has {some(taken)}, which fetch did not put there, and nothing is overwritten"
        raise SuiteError(message, "Move that away, or name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".fetch-", dir=folder) as holder:
        new, old = Path(holder, "new"), Path(holder, "old")
        copy_program(program, str(new), seen_as=str(folder))
        old.mkdir()
        with uninterrupted():
            for name in earlier:
                (folder / name).rename(old / name)
            receipt.write_bytes(os.fsencode("\0".join(_paths_in(new, names))))
            for name in names:
                (new / name).rename(folder / name)
    root, binary = str(program.root), program.binary
    if binary.is_relative_to(root):
        binary = folder / binary.relative_to(root)
    variables = {name: text.replace(root, str(folder)) for name, text in program.variables.items()}
    return replace(program, root=folder, binary=binary, variables=variables)


def _paths_in(folder: Path, names: Collection[str]) -> Iterator[str]:
    """Those entries with all that is in them, but for the bytecode that running Python leaves."""
    for name in sorted(names):
        path = folder / name
        if os.path.lexists(path) and path.name != "__pycache__":
            yield name
            if path.is_dir() and not path.is_symlink():
                yield from _paths_in(folder, [f"{name}/{child.name}" for child in path.iterdir()])
