"""Installs a package for one environment: finds its runtime there, and puts its programs under qemu."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from harness.errors import NoVerdict
from harness.files import hash_file
from harness.platforms import is_native, this_machine
from harness.progress import Progress
from harness.release.install.installer import Installer, Runtime, files_in, write_forwarder
from harness.release.sources.source import run_tool
from harness.run import needs_qemu, open_runner, require_runnable
from harness.run.emulator import qemu_for
from harness.run.host import new_scratch, programs_parent, remove_scratch
from harness.run.launch import Invocation, MissingProgram, Program, facts_if_runs_on
from harness.suite.model import Environment
from harness.text import decoded, first_lines

_LARGEST_SCRIPT = 1024**2


@contextmanager
def installed(installer: Installer, environment: Environment, progress: Progress) -> Iterator[Program]:
    """Raises BrokenRelease if users could not install it, and NoVerdict if only this machine cannot."""
    require_runnable(installer.target, environment)
    with ExitStack() as cleanup:
        try:
            scratch = new_scratch(programs_parent())
            cleanup.callback(remove_scratch, scratch)
            with progress.task(f"Installing {installer.name}"):
                program = _install(installer, environment, Path(scratch), progress)
        except OSError as error:
            hint = "Check the free space and the permissions in the temp folder."
            raise NoVerdict(f"this machine could not install {installer.name}: {error}", hint) from error
        yield program


def _install(installer: Installer, environment: Environment, work: Path, progress: Progress) -> Program:
    root = work / "installed"
    root.mkdir(0o700)
    if environment.image:
        runtime = _runtime_in_image(installer, environment, root, progress)
    else:
        runtime = _runtime_here(installer, environment)
    for file, sha256 in installer.packages.items():
        if hash_file(shutil.copyfile(file, work / file.name)) != sha256:
            raise NoVerdict(f"{file} changed since it was read", "Let the build finish, then run again.")
    command, variables, first_on_path = installer.install(runtime, root, work)
    # Commands name their interpreter by its full path, and forwarders their program.
    scripts = []
    if needs_qemu(installer.target, environment):
        scripts += _emulate(installer, runtime, environment, root)
    for folder in first_on_path:
        scripts += files_in(root / folder)
    anchored = set()
    for path in scripts:
        if path.stat().st_size < _LARGEST_SCRIPT and os.fsencode(root) in path.read_bytes():
            anchored.add(path.relative_to(root).as_posix())
    return Program(
        root=root,
        binary=command,
        is_installed=True,
        variables=variables,
        first_on_path=first_on_path,
        anchored=tuple(sorted(anchored)),
    )


def _runtime_here(installer: Installer, environment: Environment) -> Runtime:
    def ask(command: Sequence[str]) -> Runtime:
        reply = run_tool([*command, *installer.question], {})
        return replace(_answer(command[-1], reply.stdout, reply.stderr), is_elsewhere=not is_native(target))

    target = installer.target
    own = ask([installer.own_runtime()])
    if not needs_qemu(target, environment):
        return own
    others = [shutil.which(installer.runtime_name, path=folder) for folder in os.get_exec_path()]
    for path in filter(None, [own.path, *others]):
        if facts := facts_if_runs_on(target, Path(path)):
            emulator = qemu_for(target, environment.cpu, facts.loader)
            return replace(ask([*emulator, os.path.realpath(path)]), emulator=emulator)
    return replace(own, stands_in=True)


def _runtime_in_image(
    installer: Installer, environment: Environment, empty: Path, progress: Progress
) -> Runtime:
    if this_machine().os == "windows":
        raise NoVerdict("on Windows, no package can be installed for a container", "Use a Linux machine.")
    name, where = installer.runtime_name, f"the image {environment.image}"
    nothing = Program(root=empty, binary=empty / "nothing", is_installed=True)
    runner = open_runner(nothing, installer.target, environment, progress)
    with runner, runner.open({}) as workspace, suppress(MissingProgram):
        # Through env, as the first line of a launcher asks for it.
        seen = workspace.run(Invocation(command=("/usr/bin/env", name, *installer.question)))
        if seen.exit_code != 127:
            runtime = _answer(f"{name} in {where}", decoded(seen.stdout), decoded(seen.stderr))
            return replace(runtime, where=where, is_elsewhere=True)
    hint = "Choose an image that has it, and /usr/bin/env."
    raise NoVerdict(f"{where} has no {name}, which {installer.name} needs", hint)


def _answer(who: str, stdout: str, stderr: str) -> Runtime:
    try:
        return msgspec.json.decode(stdout.strip().rpartition("\n")[2], type=Runtime)
    except msgspec.DecodeError:
        raise NoVerdict(f"{who} does not work{first_lines(stderr)}", "Install it again.") from None


def _emulate(installer: Installer, runtime: Runtime, environment: Environment, root: Path) -> list[Path]:
    """Puts a forwarder in each program's place, or a launcher would start it outside qemu, unnoticed."""
    target, forwarders = installer.target, []
    for path in list(files_in(root)):
        facts = facts_if_runs_on(target, path)
        if not facts:
            continue
        if not facts.is_library and not installer.is_loaded_by_runtime(path):
            real = path.rename(path.with_name(f"{path.name}.emulated"))
            write_forwarder(path, qemu_for(target, environment.cpu, facts.loader), [str(real)])
            shutil.copymode(real, path)  # a missing exec bit must show, and a launcher may add it
            real.chmod(0o755)
            forwarders.append(path)
        elif runtime.stands_in and installer.is_loaded_by_runtime(path):
            name = installer.runtime_name
            raise NoVerdict(
                f"only a {name} for {target} can load {path.name}, and the PATH has none",
                f"Add the folder of such a {name} to the end of the PATH, or run on that processor.",
            )
    return forwarders
