"""What a release holds: a file for each platform, fetched, read and made ready. Nothing in it is run."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import SuiteError
from harness.platforms import JVM, Target
from harness.progress import Progress
from harness.redaction import without_credentials
from harness.release.artifact import Artifact, Unpacked, holds_the_same
from harness.release.binary import Facts, needs_emulated_run, promises_of, read_facts
from harness.release.binary.claims import tagged_floor
from harness.release.binary.promises import promised
from harness.release.binary.reading import files_for, native_files
from harness.release.source_name import TOKENS, parse_source
from harness.release.sources import Release, open_release
from harness.result import Check, Result, recorded_in
from harness.suite.load import Suite
from harness.suite.model import Platform
from harness.suite.selection import Options

if TYPE_CHECKING:
    from harness.release.install.installer import Installer


class Build(Struct, frozen=True, kw_only=True):
    """One platform's file."""

    platform: Platform  # with the suite's promises, if a suite lists it
    asset: str  # its name in the release
    artifact: Artifact | None = None  # None if it is missing or unusable, and `checks` then says why
    facts: Facts | None = None
    checks: list[Check] = []
    programs: list[str] = []  # paths in an asset that no suite describes, the main one first
    is_spare: bool = False  # no suite needs it: a library, or a twin for another Python or archive format
    is_plain_package: bool = False  # it holds no native file, and only installing it can show anything

    @property
    def plain_name(self) -> str:
        """Without the words that tell it from another file for the same platform."""
        target = self.platform.target
        return str(target._replace(suffix="musl" if target.suffix.startswith("musl") else ""))

    @property
    def kept_promises(self) -> Platform:
        """Its platform with what the file needs today."""
        if self.artifact and self.facts:
            return promises_of(self.platform, self.artifact, self.facts)
        return self.platform


class Inventory(Struct, frozen=True, kw_only=True):
    source: str
    tag: str | None
    builds: list[Build]
    checks: list[Check] = []  # about no one platform
    packages: list[Unpacked] = []  # wheels and npm tarballs that are no platform's file, such as a launcher
    is_discovered: bool = False  # not listed by a suite. Only then is the rest known
    name: str = ""
    package: Unpacked | None = None  # what users install, if it is a wheel or an npm package
    passed_over: dict[str, str] = {}  # each file, and why
    has_manifest: bool = False  # which names its tag
    checksum_files: dict[str, list[str]] = {}  # for each asset, those that list it


class NativeFile(NamedTuple):
    """A build that could be read, and is what its name says."""

    build: Build
    artifact: Artifact
    facts: Facts
    release: Inventory
    target: Target
    members: dict[str, Facts]  # all that is native in it, for its platform
    size: int  # of those together
    tagged_floor: str | None


def native_file(build: Build, release: Inventory) -> NativeFile | None:
    artifact, target = build.artifact, build.platform.target
    members = files_for(target, native_files(artifact)) if artifact else {}
    if artifact is None or build.facts is None or artifact.binary_name not in members:
        return None
    size = sum(facts.size for facts in members.values())
    floor = tagged_floor(artifact, target)
    return NativeFile(build, artifact, build.facts, release, target, members, size, floor)


def take_inventory(suite: Suite, release: Release, platforms: Sequence[Platform]) -> Inventory:
    """The files of the platforms that a suite lists."""
    builds = []
    for platform in platforms:
        build = Build(platform=platform, asset=platform.asset)
        with recorded_in([], "download") as errors:
            plain = _plain_package(suite, release, platform)
            artifact = plain or release.fetch(platform)
            build = replace(build, asset=artifact.asset, artifact=artifact, is_plain_package=bool(plain))
            build = replace(build, facts=read_facts(artifact))
        builds.append(replace(build, checks=errors))
    with recorded_in([], "also") as checks:
        if also := release.check_also():
            checks.append(also)
    packages = []
    if any(build.artifact for build in builds) and not release.is_one_file:
        with recorded_in(checks, "download"):
            packages = beside_builds(release.installed_by_users(), builds)
    return Inventory(source=release.source, tag=release.tag, builds=builds, checks=checks, packages=packages)


def with_copies(inventory: Inventory, release: Release) -> Inventory:
    builds = [replace(one, checks=one.checks + _check_copies(one, release)) for one in inventory.builds]
    return replace(inventory, builds=builds)


def _check_copies(build: Build, release: Release) -> list[Check]:
    """No job runs a platform's `copies`, so they must hold the program that one does."""
    if not (build.artifact and build.platform.copies) or release.is_one_file:
        return []
    faults: list[Check] = []
    for pattern in build.platform.copies:
        with recorded_in(faults, "copies"):
            copy = release.package(release.filled(pattern), lambda name: [])
            if not holds_the_same(copy, build.artifact):
                message = f"{copy.asset} does not hold the programs of {build.artifact.asset}"
                hint = "Pack both from one build. If they may differ, give it a platform of its own."
                faults.append(Check("copies", "fail", message, hint))
    return faults or [Check("copies", "pass", "each holds the same program")]


def beside_builds(files: Iterable[Unpacked], builds: Sequence[Build]) -> list[Unpacked]:
    taken = {build.artifact.sha256 for build in builds if build.artifact}
    return [file for file in files if file.packed and file.sha256 not in taken]


def _plain_package(suite: Suite, release: Release, platform: Platform) -> Artifact | None:
    """The package that users install, if the suite names it as one for any platform, with no promises."""
    install = suite.table.install
    if not install or promised(platform) or platform.binary or platform.sha256:
        return None
    is_npm = release.home.kind == "npm" or platform.asset.endswith(".tgz")
    if not (is_npm or platform.asset == "any" or platform.asset.endswith("-any.whl")):
        return None
    package = release.package("" if release.is_one_file else release.filled(platform.asset))
    if not package.packed or package.claims:
        return None
    if files_for(platform.target, native_files(package)):  # it may hold helpers for other platforms
        return None
    if is_npm:
        from harness.release.sources import npm

        manifest = npm.manifest_of(package.root)
        launcher = install.package or (release.home.name if release.home.kind == "npm" else "")
        if npm.claims_of(manifest) or manifest.name != launcher or npm.platform_packages(manifest).names:
            return None
    return package.as_artifact(platform.name, min(name for name, file in package.files.items() if file.stamp))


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
