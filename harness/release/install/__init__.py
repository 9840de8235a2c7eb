"""`[install]`: a release's packages, installed as a user would install them, with the user's pip or npm."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import structs

from harness.errors import NoVerdict, SuiteError
from harness.files import hash_file
from harness.progress import Progress
from harness.release.artifact import Artifact
from harness.release.install.installer import Installer, files_in
from harness.release.sources import Release
from harness.run import require_runnable
from harness.run.program import Program
from harness.run.scratch import new_scratch, programs_parent, remove_scratch
from harness.suite.load import Suite
from harness.suite.model import Environment, Platform

__all__ = ["Installer", "installed", "installer_for"]

_LARGEST_SCRIPT = 1024**2


def installer_for(suite: Suite, release: Release, platform: Platform, artifact: Artifact) -> Installer:
    """Fetches the other packages of the release that the platform's package goes with."""
    if artifact.packed is None:
        raise SuiteError(
            f"{suite.path}: install: {artifact.asset} is neither a wheel nor a tarball from `npm pack`",
            "Name such packages in [platforms], or take out [install].",
        )
    if artifact.asset.endswith(".whl"):
        from harness.release.install.pip import PipInstaller

        return PipInstaller(suite, release, platform, artifact)
    from harness.release.install.npm import NpmInstaller

    return NpmInstaller(suite, release, platform, artifact)


@contextmanager
def installed(installer: Installer, environment: Environment, progress: Progress) -> Iterator[Program]:
    """Raises BrokenRelease if users could not install it, and NoVerdict if only this machine cannot."""
    require_runnable(installer.target, environment)
    folders: list[str] = []
    try:
        try:
            for _ in range(2):
                folders.append(new_scratch(programs_parent()))
            root, work = map(Path, folders)
            with progress.task(f"Installing {installer.name}"):
                program = _install(installer, environment, root, work, progress)
        except OSError as error:
            hint = "Check the free space and the permissions in the temp folder."
            raise NoVerdict(f"this machine could not install {installer.name}: {error}", hint) from error
        yield program
    finally:
        for folder in folders:
            remove_scratch(folder)


def _install(
    installer: Installer, environment: Environment, root: Path, work: Path, progress: Progress
) -> Program:
    place = installer.find_place(environment, work, progress)
    for package in installer.packages:
        if hash_file(shutil.copyfile(package.file, work / package.file.name)) != package.sha256:
            raise NoVerdict(
                f"{package.file} changed since it was read", "Let the build finish, then run again."
            )
    program = installer.install(place, root, work)
    if place.is_emulated:
        installer.emulate(place, root)
    return structs.replace(program, anchored=_anchored(program, place.is_emulated))


def _anchored(program: Program, has_forwarders: bool) -> tuple[str, ...]:
    """Commands name their interpreter by its full path, and so do forwarders to the emulator."""
    root = program.root
    paths: list[Path] = []
    for folder in program.first_on_path:
        paths += files_in(root / folder)
    if has_forwarders:
        paths += [path.with_suffix("") for path in files_in(root) if path.suffix == ".emulated"]
    anchor = os.fsencode(root)
    names = []
    for path in dict.fromkeys(paths):
        if path.stat().st_size < _LARGEST_SCRIPT and anchor in path.read_bytes():
            names.append(path.relative_to(root).as_posix())
    return tuple(names)
