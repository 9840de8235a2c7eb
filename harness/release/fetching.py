"""From a suite to the release that it means, and from a platform's file to a program that can be run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from harness.errors import SuiteError
from harness.platforms import JVM
from harness.progress import Progress
from harness.redaction import without_credentials
from harness.release.artifact import Artifact
from harness.release.binary import needs_emulated_run
from harness.release.inventory import Build
from harness.release.source_name import TOKENS, parse_source
from harness.release.sources import Release, open_release
from harness.result import Result
from harness.suite.load import Suite
from harness.suite.model import Platform
from harness.suite.selection import Options

if TYPE_CHECKING:
    from harness.release.install.installer import Installer


class Binary(Struct, frozen=True, kw_only=True):
    """One platform's program, ready to run."""

    source: str
    tag: str | None
    platform: Platform
    artifact: Artifact
    is_graalvm: bool | None  # None if a packer hides it
    cpu_is_unproven: bool  # min_cpu is promised, and only running it can tell
    installer: "Installer | None" = None  # with one, cases run the installed command


def empty_result(command: str, subject: Suite | str, options: Options) -> Result:
    if isinstance(subject, str):
        return Result.begin(command, without_credentials(subject), "", without_credentials(subject))
    source = without_credentials(options.source or subject.table.release.source)
    return Result.begin(command, subject.name, subject.sha256, source)


def resolve(suite: Suite, options: Options, platforms: Sequence[Platform], progress: Progress) -> Release:
    """`platforms` are those that the call is about, if it is not about all."""
    leaked = {name.upper() for name in suite.table.run.pass_env}.intersection(TOKENS)
    if leaked and parse_source(options.source or suite.table.release.source).kind == "github":
        problem = f"{min(leaked)} is for the download, and never goes to the binary"
        hint = "Give the binary a token of its own, under another name."
        raise SuiteError(f"{suite.path}: run.pass_env: {problem}", hint)
    platforms = [*platforms, *(other for other in suite.platforms.values() if other not in platforms)]
    table, source, tag = suite.table.release, options.source, options.release
    return open_release(table, platforms, folder=suite.folder, source=source, tag=tag, progress=progress)


def binary_of(suite: Suite, release: Release, build: Build) -> Binary:
    platform, artifact, facts = build.platform, build.artifact, build.facts
    assert artifact
    assert facts
    return Binary(
        source=release.source,
        tag=release.tag,
        platform=platform,
        artifact=artifact,
        is_graalvm=None if facts.packed and not facts.graalvm else facts.graalvm is not None,
        cpu_is_unproven=needs_emulated_run(platform, facts),
        installer=installer_for(suite, release, platform, artifact),
    )


def installer_for(suite: Suite, release: Release, platform: Platform, file: Artifact) -> "Installer | None":
    """Fetches what is installed with it. A jar, and a bare program that --from names, run as they are."""
    if not suite.table.install or platform.target == JVM or (release.is_one_file and not file.packed):
        return None
    if file.is_npm:
        from harness.release.install.npm import NpmInstaller

        return NpmInstaller(suite, release, platform, file)
    if file.packed:
        from harness.release.install.pip import PipInstaller

        return PipInstaller(suite, release, platform, file)
    message = f"{suite.path}: install: {file.asset} is neither a wheel nor a tarball from `npm pack`"
    raise SuiteError(message, "Name such packages in [platforms], or take out [install].")
