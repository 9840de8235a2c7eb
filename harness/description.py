"""A release as platforms and promises, found from what it says of itself. Nothing in it is run."""

import itertools
import os
import posixpath
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.artifact import Artifact, Unpacked
from harness.binary import Facts, check_format, promises_of, read_facts
from harness.binary.claims import serves
from harness.binary.facts import union
from harness.binary.reading import files_for, is_test_data, is_wheel_script, native_files, target_of
from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.platforms import JVM, SYSTEMS, Claim, Target, claim_in_name, parse_platform, without_platform
from harness.progress import SILENT, Progress
from harness.result import Check
from harness.sources import (
    Release,
    claims_of_wheel,
    npm,
    open_release,
    programs_of,
    pypi,
    without_credentials,
)
from harness.sources.checksums import GITHUB_DIGEST, FoundChecksums
from harness.sources.source import LATEST
from harness.suite.model import Platform, ReleaseTable
from harness.text import decoded, some
from harness.versions import version_key, version_of

MAX_ASSETS = 500
MAX_TOTAL_BYTES = 32 * 1024**3
DOWNLOADS_AT_ONCE = 6
SCHEMES = ("pypi:", "npm:", "github:")
_ARCHIVE_ENDING = r"(?i)(\.tar)?\.(zip|whl|tar|t?gz|t?xz|t?bz2?|t?zstd?|exe|appimage)$"
_INNER_ARCHIVE = (
    r"(?<!\.[0-9])\.(zip|whl|tar|t?gz|t?xz|t?bz2?|t?zstd?|br|7z|deb|rpm|msi|dmg|pkg)$"  # no man page
)
_OTHER_CODE = r"\.(wasm|jar|a|lib)$"
_SMALLEST_PACKED_PROGRAM = 100_000
_OTHER_SYSTEM = "for a system that is not read"


class Build(Struct, frozen=True, kw_only=True):
    """One platform's file."""

    platform: Platform  # with the promises that it keeps today
    artifact: Artifact | None = None  # None if it is missing or unusable, and `checks` then says why
    facts: Facts | None = None
    checks: list[Check] = []
    programs: list[str] = []  # paths in the asset, the main one first
    is_spare: bool = False  # no suite needs it: a library, or a twin for another Python or archive format

    @property
    def plain_name(self) -> str:
        """Without the words that tell it from another file for the same platform."""
        target = self.platform.target
        return str(target._replace(suffix="musl" if target.suffix.startswith("musl") else ""))


class Description(Struct, frozen=True, kw_only=True):
    name: str
    tag: str | None
    release: ReleaseTable  # as a suite would write it
    builds: list[Build]
    commands: list[str]  # that it installs, the likeliest first
    package: str | None = None  # what users install, if it is a wheel or an npm package
    registry: str | None = None  # the source that has that package's releases
    has_install_script: bool = False
    passed_over: dict[str, str] = {}  # each file, and why
    checks: list[Check] = []  # on files whose platform cannot be told

    @property
    def platforms(self) -> list[Platform]:
        return [build.platform for build in self.builds if not build.is_spare]


def is_suite(target: str) -> bool:
    path = Path(target)
    if target.startswith(SCHEMES):
        return False
    if path.suffix == ".toml" or os.path.lexists(path / "smoke.toml"):
        return True
    with suppress(OSError, ValueError):  # a suite's file may have any name
        if path.is_file():
            with path.open("rb") as file:
                return bool(re.match(rb"[^\0]*?\[platforms", file.read(64 * 1024)))
    return False


def describe(
    target: str,
    tag: str | None = None,
    *,
    platform: str | None = None,
    progress: Progress = SILENT,
    spares: bool = True,
) -> Description:
    """Raises a SmokeError if the release has nothing to describe."""
    description = describe_release(
        open_target(target, tag, progress), target, platform, progress, spares=spares
    )
    description = replace(description, builds=builds_named(description.builds, platform))
    require_builds(description, platform)
    return description


def open_target(target: str, tag: str | None, progress: Progress) -> Release:
    if not target.startswith(SCHEMES) and "{" not in target and not Path(target).exists():
        raise SuiteError(
            f"there is no suite at {without_credentials(target)}, nor a folder or a file",
            "Name a suite, pypi:NAME, npm:NAME, github:OWNER/REPO, a folder of built files, or one file.",
        )
    if not target.startswith(SCHEMES):
        target = os.path.join(".", target) if target == "npm" else target  # noqa: PTH118 - keeps the dot
    table = ReleaseTable(source=target, checksums=False)
    return open_release(table, [], folder=Path(), source=target, tag=tag, progress=_Shared(progress))


def builds_named(builds: Sequence[Build], name: str | None) -> list[Build]:
    """linux-x64 also means its spares. It means linux-x64-musl only if there is no other."""
    if name is None:
        return list(builds)
    wanted = _parsed(name)
    named = [build for build in builds if name in (build.platform.name, build.plain_name)]
    if named or wanted.suffix:
        return named
    claim = Claim("name", name, wanted.os, wanted.arch)
    return [build for build in builds if claim.could_be(build.platform.target)]


def require_builds(description: Description, platform: str | None) -> None:
    has_failed = any(check.blocks for build in description.builds for check in build.checks)
    if has_failed or description.checks or any(build.artifact for build in description.builds):
        return
    title = f"{description.release.source} {description.tag or ''}".rstrip()
    seen = "".join(f"\n  {line}" for line in passed_over_lines(description.passed_over))
    if platform:
        raise SuiteError(
            f"{title} has no file for {platform}{seen}", "Leave out --platform to see what it has."
        )
    if description.has_install_script:
        hint = "Its install script may download one. Name that source instead, such as github:OWNER/REPO."
    elif description.package:
        hint = "If a package that it depends on holds the program, name that package."
    else:
        hint = (
            "Name the folder of built files, or one file. "
            "Programs are read bare, or in a zip, tar, wheel or npm tarball."
        )
    error = NoVerdict if description.release.source.startswith(SCHEMES) else SuiteError
    raise error(f"{title} has no native file for Linux, macOS or Windows{seen}", hint)


def passed_over_lines(passed_over: dict[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in passed_over.items():
        by_reason.setdefault(reason, []).append(name)
    return [f"{some(names, 6)}: {reason}" for reason, names in by_reason.items()]


def describe_release(
    release: Release, target: str, platform: str | None, progress: Progress, *, spares: bool = True
) -> Description:
    """`platform` saves the downloads that cannot be for it. `builds_named` then chooses among the rest."""
    offer = release.offer()
    passed_over = dict(offer.passed_over)
    wanted = _parsed(platform) if platform else None
    launcher = target.removeprefix("npm:") if target.startswith("npm:") else None
    names = [name for name in offer.names if name == launcher or _is_wanted(name, wanted, passed_over)]
    if not spares:
        names = _without_other_pythons(names)
    if len(names) > MAX_ASSETS:
        raise SuiteError(
            f"{release.source} has {len(names):,} files to inspect, and the limit is {MAX_ASSETS}",
            "Choose some with --platform, or name a folder with fewer.",
        )
    checksums = FoundChecksums(release.asset_names() or [], release.read)
    fetched, failed = _fetch_all(release, names, checksums, progress)
    tag = release.tag
    if release.folder or Path(target).is_file():
        fetched, tag = _one_version(fetched, tag, passed_over)
    manifests = {name: npm.manifest_of(one.root) for name, one in fetched.items() if _is_npm(one)}
    launchers = [name for name, manifest in manifests.items() if npm.platform_packages(manifest).names]
    release.launchers = [fetched[name] for name in launchers]
    if release.folder:
        for name in launchers:
            failed |= _left_out_of_folder(name, manifests, failed, wanted)

    builds, checks = [], []
    for name, unpacked in fetched.items():
        builds += _builds_in(
            release, name, unpacked, is_launcher=name in (launcher, *launchers), notes=passed_over
        )
    for name, check in (failed | _hollow(fetched, builds, [launcher, *launchers], passed_over)).items():
        if place := _target_in_name(name):
            builds.append(Build(platform=Platform(name=str(place), asset=name), checks=[check]))
        else:
            checks.append(check)
    if wanted != JVM and all(build.platform.target == JVM for build in builds):
        builds = []
    builds = [_for_any_release(build, target, tag) for build in _named_apart(builds, _project(target))]

    entry = launcher or next(iter(launchers), None)
    main = fetched[entry] if entry in fetched else _installed_package(fetched, builds)
    package = _identity(main)[0] if main else None
    if main and _is_npm(main) and builds:
        checks += _missing_commands(main)
    programs = [posixpath.basename(name).removesuffix(".exe") for build in builds for name in build.programs]
    name = package or _project(target) or next((tool_in(program) for program in programs), Path(target).name)
    commands = _commands_of(main) if main else [tool_in(program) for program in programs]
    return Description(
        name=name,
        tag=tag,
        release=_release_table(target, tag, builds, checksums),
        builds=[replace(build, checks=build.checks + _unlisted(build, checksums)) for build in builds],
        commands=sorted(dict.fromkeys(commands), key=lambda command: command != name.rpartition("/")[2]),
        package=package,
        registry=_registry_of(main) if main else None,
        has_install_script=bool(main and _is_npm(main) and npm.manifest_of(main.root).has_install_script),
        passed_over={name: reason for name, reason in passed_over.items() if name not in checksums.files},
        checks=checks,
    )


def _parsed(platform: str) -> Target:
    try:
        return parse_platform(platform)
    except ValueError as error:
        raise SuiteError(str(error)) from None


def _project(target: str) -> str:
    return re.split(r"[:/]", target)[-1] if target.startswith(SCHEMES) else ""


def tool_in(program: str) -> str:
    """tool, of tool-1.2-linux-x64."""
    words = re.split(r"([-_])", program)
    for index in range(2, len(words), 2):
        named = claim_in_name(f"-{words[index]}")
        if named.os or named.arch or re.match(r"v?[0-9]+\.", words[index]):
            return "".join(words[: index - 1])
    return program


# What to fetch


def _claims_by_name(name: str) -> list[Claim]:
    if name.endswith(".whl"):
        return claims_of_wheel(name)
    claim = claim_in_name(name)
    return [claim] if claim.os else []


def _target_in_name(name: str) -> Target | None:
    for claim in _claims_by_name(name):
        if claim.arch and claim.os in SYSTEMS:
            return _target_claimed(claim)
    return None


def _target_claimed(claim: Claim) -> Target:
    return Target(claim.os, claim.arch, "musl" if claim.libc == "musl" else "")


def _is_wanted(name: str, wanted: Target | None, passed_over: dict[str, str]) -> bool:
    claims = _claims_by_name(name)
    if claims and not any(claim.os in SYSTEMS for claim in claims):
        if wanted is None:
            passed_over[name] = _OTHER_SYSTEM
        return False
    return wanted is None or not claims or any(claim.could_be(wanted) for claim in claims)


def _without_other_pythons(names: Sequence[str]) -> list[str]:
    best: dict[object, str] = {}
    for name in sorted(names, key=pypi.preference):
        wheel = pypi.wheel_named(name)
        best[(wheel.project, wheel.version, *wheel.platforms) if wheel else name] = name
    return sorted(best.values())


class _Shared(Progress):
    """For downloads that run side by side: they show no bars of their own, and can be stopped."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._owner = threading.current_thread()
        self.stop = threading.Event()

    def note(self, message: str) -> None:
        self._progress.note(message)

    @contextmanager
    def task(
        self, label: str, total: int | None = None, *, in_bytes: bool = False
    ) -> Iterator[Callable[[int], None]]:
        if threading.current_thread() is self._owner:
            with self._progress.task(label, total, in_bytes=in_bytes) as advance:
                yield advance
        else:
            yield self._go_on

    def _go_on(self, amount: int) -> None:
        if self.stop.is_set():
            raise KeyboardInterrupt


def _fetch_all(
    release: Release, names: Sequence[str], checksums: FoundChecksums, progress: Progress
) -> tuple[dict[str, Unpacked], dict[str, Check]]:
    def fetch(name: str) -> Unpacked:
        unpacked = release.package(name, checksums.stated_for)
        native_files(unpacked)  # read the headers while others download
        return unpacked

    fetched, failed, total = {}, {}, 0
    pool = ThreadPoolExecutor(DOWNLOADS_AT_ONCE)
    try:
        with progress.task(f"{release.source} {release.tag or ''}", len(names)) as advance:
            jobs = {pool.submit(fetch, name): name for name in names}
            for job in as_completed(jobs):
                advance(1)
                try:
                    fetched[jobs[job]] = unpacked = job.result()
                except (BrokenRelease, NoVerdict) as error:
                    failed[jobs[job]] = Check.from_error(error, "download")
                    continue
                total += sum(member.stamp[0] for member in unpacked.files.values())
                if total > MAX_TOTAL_BYTES:
                    message = f"{release.source} unpacks past {MAX_TOTAL_BYTES // 1024**3} GiB"
                    raise SuiteError(message, "Choose one platform with --platform.")
    except BaseException:
        if isinstance(release.progress, _Shared):
            release.progress.stop.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return dict(sorted(fetched.items())), dict(sorted(failed.items()))


def _unlisted(build: Build, checksums: FoundChecksums) -> list[Check]:
    if not build.artifact or build.is_spare or build.platform.target == JVM:
        return []
    if checksums.listing.get(build.artifact.asset) or not any(checksums.listing.values()):
        return []
    message = f"no checksum file lists {build.artifact.asset}, though others are listed"
    return [Check("checksum", "warn", message, "An installer that verifies it will stop. List it too.")]


def _release_table(
    target: str, tag: str | None, builds: Sequence[Build], checksums: FoundChecksums
) -> ReleaseTable:
    """A suite can name one checksum file, or one for each asset. It must list every platform's file."""
    table = ReleaseTable(
        source=str(Path(target).parent) if Path(target).is_file() else target, tag=tag or LATEST
    )
    artifacts = [build.artifact for build in builds if build.artifact and not build.is_spare]
    forms = []
    for artifact in artifacts:
        files = checksums.listing.get(artifact.asset, [])
        forms.append({templated(file.replace(artifact.asset, "{asset}"), tag) for file in files})
    if forms and (common := set.intersection(*forms)):
        return replace(table, checksums=min(common))
    has_digests = all(GITHUB_DIGEST in artifact.verified_by for artifact in artifacts)
    if target.startswith("github:") and not has_digests:
        return replace(table, checksums=False)
    return table


# A folder of packages


def _is_npm(unpacked: Unpacked) -> bool:
    return bool(unpacked.packed) and not unpacked.asset.endswith(".whl")


def _identity(package: Unpacked) -> tuple[str, str]:
    """A package's project and version."""
    if wheel := pypi.wheel_named(package.asset):
        return wheel.project, wheel.version
    manifest = npm.manifest_of(package.root) if _is_npm(package) else npm.Manifest()
    return manifest.name, manifest.version


def _one_version(
    fetched: dict[str, Unpacked], tag: str | None, passed_over: dict[str, str]
) -> tuple[dict[str, Unpacked], str | None]:
    """Old builds pile up in dist. Keeps the packages of the version that was asked for, or the newest."""
    identities = {}
    for name, unpacked in fetched.items():
        if unpacked.packed:
            project, version = _identity(unpacked)
            is_alias = claim_in_name(version).os  # tool@1.2.0-linux-x64 is a part of tool@1.2.0
            identities[name] = project, version.partition("-")[0] if is_alias else version
    newest: dict[str, str] = {}
    for project, version in sorted(identities.values(), key=lambda identity: version_key(identity[1])):
        newest[project] = version
    kept = dict(fetched)
    for name, (project, version) in identities.items():
        if version_key(version) != version_key(tag or newest[project]):
            passed_over[name] = "of another version"
            del kept[name]
    return kept, tag or max(newest.values(), key=version_key, default=None)


def _left_out_of_folder(
    launcher: str, manifests: dict[str, npm.Manifest], failed: dict[str, Check], wanted: Target | None
) -> dict[str, Check]:
    present = {manifest.name for manifest in manifests.values()}
    present |= {f"{manifest.name}@{manifest.version}" for manifest in manifests.values()}
    missing = {}
    for name in npm.platform_packages(manifests[launcher]).names:
        package, version = manifests[launcher].wants(name)
        spec = f"{package}@{version}" if npm.is_exact(version) else package
        is_damaged = any(npm.is_tarball_of(posixpath.basename(file), package, None) for file in failed)
        if spec not in present and not is_damaged and _is_wanted(name, wanted, {}):
            message = f"{launcher} names {spec}, which is not in the folder"
            missing[name] = Check("asset", "fail", message, "Pack it too, or choose another with --platform.")
    return missing


# From a file to its platforms


def _builds_in(
    release: Release, name: str, unpacked: Unpacked, *, is_launcher: bool, notes: dict[str, str]
) -> list[Build]:
    if not unpacked.is_archive and name.lower().endswith(".jar"):
        return _jar(release, name, unpacked, notes)
    files = native_files(unpacked)
    claims = list(unpacked.claims) if unpacked.packed else _claims_by_name(name)
    if not unpacked.is_archive and not _may_be_a_program(name, unpacked, claims):
        notes[name] = "no native file"
        return []
    if is_launcher:  # its name is that of the tool
        claims = [claim for claim in claims if claim.kind != "name"]
    if claims and not any(claim.os in SYSTEMS for claim in claims):
        notes[name] = _OTHER_SYSTEM
        return []
    if claims:
        targets = _claimed_targets(claims, files)
    else:  # it may hold a file for each platform, and each one's path is then its claim
        claims = [claim for claim in map(claim_in_name, files) if claim.os in SYSTEMS and claim.arch]
        targets = _targets_by_header(files)
        targets += filter(None, (_target_in_name(file) for file in files if files[file].problem))
    targets = _macs_joined_or_apart(targets, claims)
    notes |= _not_inspected(unpacked, targets)
    builds = [_build(release, name, replace(unpacked, claims=tuple(claims)), target) for target in targets]
    if name.endswith(".whl") and not unpacked.claims and len(builds) == 1:
        return [replace(builds[0], checks=[*builds[0].checks, _untagged(name, targets[0], files)])]
    return builds


def _not_inspected(unpacked: Unpacked, targets: Sequence[Target]) -> dict[str, str]:
    """What in an archive is native code, or may hide some, and belongs to none of its platforms."""
    if not unpacked.is_archive:
        return {}
    files = native_files(unpacked)
    used = {file for target in targets for file in files_for(target, files)}
    notes = {}
    for file, member in unpacked.files.items():
        if used and file in files and file not in used:
            notes[file] = "for another platform, inside a package"
        elif member.is_native and is_test_data(file):
            notes[file] = "among tests or examples"
        elif re.search(_INNER_ARCHIVE, file) and member.stamp[0] > _SMALLEST_PACKED_PROGRAM:
            notes[file] = "an archive inside another, which is not opened"
    return notes


def _untagged(wheel: str, target: Target, files: Mapping[str, Facts]) -> Check:
    """A library may be a mere speed-up, or a helper for one system. A command has to run."""
    hint = "Build it with the tag of its platform."
    if not pypi.wheel_named(wheel):
        return Check("claim", "fail", f"{wheel} is not a wheel's name, so pip refuses it", hint)
    message = f"its tag says any platform, and {some(list(files), 3)} is for {target} alone"
    return Check("claim", "fail" if any(map(is_wheel_script, files)) else "warn", message, hint)


def _may_be_a_program(name: str, bare: Unpacked, claims: Sequence[Claim]) -> bool:
    """An empty tool-linux-x64 is a broken program. An empty tool-linux-x64.provenance is none at all."""
    if any(member.is_native for member in bare.files.values()):
        return True
    ending = re.search(r"\.[a-z][a-z0-9]*$", _stem(name).lower())
    named = claim_in_name(ending[0] if ending else "")
    return bool(claims) and (ending is None or bool(named.os or named.arch))


def _claimed_targets(claims: Sequence[Claim], files: Mapping[str, Facts]) -> list[Target]:
    """A package's claim makes a platform even if no file keeps it. A mere name gives way to the header."""
    targets = []
    for claim in _with_the_name_worked_in(claims):
        own = [facts for facts in files.values() if serves(facts, claim)]
        largest = max((facts.size for facts in own), default=0)
        for facts in own:
            is_helper = not claim.arch and facts.size * 4 < largest
            if not is_helper and (target := target_of(facts)):
                targets.append(_refined(target, claim, facts))
        if own or not files or claim.os not in SYSTEMS:
            continue
        by_header = _targets_by_header(files)
        if by_header and (claim.kind == "name" or not claim.arch):
            targets += by_header
        elif claim.arch:
            targets.append(_target_claimed(claim))
    return targets


def _with_the_name_worked_in(claims: Sequence[Claim]) -> list[Claim]:
    """An npm package's name often says more than its fields: musl, or which arm."""
    stated = [claim for claim in claims if claim.kind != "name"]
    named = next((claim for claim in claims if claim.kind == "name"), None)
    if not stated or named is None:
        return list(claims)
    merged = []
    for claim in stated:
        if named.could_be(Target(claim.os, claim.arch or named.arch)):
            arch = named.arch if named.arch.startswith("armv") else claim.arch or named.arch
            claim = claim._replace(arch=arch, libc=claim.libc or named.libc)
        merged.append(claim)
    return merged


def _targets_by_header(files: Mapping[str, Facts]) -> list[Target]:
    targets = []
    for name, facts in files.items():
        named = claim_in_name(name)
        if (target := target_of(facts)) and named.os in ("", *SYSTEMS):
            targets.append(_refined(target, named, facts))
    return targets


def _refined(target: Target, claim: Claim, facts: Facts) -> Target:
    """A claim settles what a header cannot: that a static file is meant for musl, or for the older arm."""
    if not serves(facts, claim._replace(os=claim.os or target.os)):
        return target
    if claim.arch.startswith("armv"):
        target = target._replace(arch=claim.arch)
    if claim.libc and target.os == "linux":
        target = target._replace(suffix=_target_claimed(claim).suffix)
    return target


def _macs_joined_or_apart(targets: list[Target], claims: Sequence[Claim]) -> list[Target]:
    """It is macos-universal if all its files are, and it is not meant for one processor alone."""
    universal = Target("macos", "universal")
    macs = {target for target in targets if target.os == "macos"}
    claimed = {claim.arch for claim in claims if claim.os == "macos"}
    is_for_one = claimed in ({"x64"}, {"arm64"})
    if universal in macs and (is_for_one or len(macs) > 1):
        apart = [Target("macos", arch) for arch in (claimed if is_for_one else ("x64", "arm64"))]
        targets = [target for target in targets if target != universal] + apart
    return list(dict.fromkeys(targets))


def _build(release: Release, name: str, unpacked: Unpacked, target: Target) -> Build:
    platform = Platform(name=str(target), asset=name)
    programs = programs_of(unpacked, platform, release.source) or list(unpacked.files)
    if unpacked.is_archive and not unpacked.packed:
        platform = replace(platform, binary=programs[0])
    try:
        artifact = replace(release.choose(unpacked, platform), is_whole=True)
    except BrokenRelease as error:
        return Build(platform=platform, checks=[Check.from_error(error, "asset")])
    facts = read_facts(artifact)
    own = files_for(target, native_files(unpacked))
    return Build(
        platform=promises_of(platform, artifact, facts),
        artifact=artifact,
        facts=facts,
        programs=[program for program in programs if program in own and not own[program].is_library],
        is_spare=facts.is_library and not unpacked.packed,
    )


def _jar(release: Release, name: str, unpacked: Unpacked, notes: dict[str, str]) -> list[Build]:
    platform = Platform(name=str(JVM), asset=name)
    artifact = release.choose(unpacked, platform)
    facts = read_facts(artifact)
    if not facts.problem and check_format(platform, artifact, facts).verdict != "pass":
        notes[name] = "a jar that cannot be started"
        return []
    return [Build(platform=platform, artifact=artifact, facts=facts)]


def _hollow(
    fetched: dict[str, Unpacked],
    builds: Sequence[Build],
    launchers: Sequence[str | None],
    notes: dict[str, str],
) -> dict[str, Check]:
    """Among files that hold programs, one that claims a platform and holds none has lost it."""
    used = {build.platform.asset for build in builds}
    families = {without_platform(_stem(name)) for name in used}
    hollow = {}
    for name, unpacked in fetched.items():
        if name in used or name in notes or (name in launchers and builds):
            continue
        claims = unpacked.claims if unpacked.packed else _claims_by_name(name)
        files = native_files(unpacked)
        damaged = [file for file, facts in files.items() if facts.problem and not facts.other_system]
        has_siblings = bool(unpacked.packed) or without_platform(_stem(name)) in families
        if damaged:
            place = f"{damaged[0]} in {name}" if unpacked.is_archive else name
            message = f"{place} is {files[damaged[0]].problem}"
            hollow[name] = Check("format", "fail", message, "Check the build job that makes it.")
        elif any(facts.other_system for facts in files.values()):
            notes[name] = _OTHER_SYSTEM
        elif files:
            processors = union(facts.architectures for facts in files.values())
            notes[name] = f"its platform cannot be told, as its header says {some(processors)}"
        elif builds and claims and (has_siblings or claims[0].arch):
            hollow[name] = _holds_nothing(unpacked, claims[0], has_siblings)
        else:
            notes[name] = "no native file"
    return hollow


def _holds_nothing(unpacked: Unpacked, claim: Claim, has_siblings: bool) -> Check:
    message = f"{claim.by} says {claim.platform}, and it holds no native file"
    if unpacked.is_archive:
        message += f"\n  It holds: {some(sorted(unpacked.files), 8)}"
    if any(re.search(f"{_INNER_ARCHIVE}|{_OTHER_CODE}", file) for file in unpacked.files):
        return Check("claim", "warn", message, "If the program is packed inside, unpack it and inspect that.")
    return Check("claim", "fail" if has_siblings else "warn", message, "Check the step that packs it.")


def _named_apart(builds: Sequence[Build], project: str) -> list[Build]:
    """The likeliest file for a platform gets its plain name, and each other one a suffix."""

    def rank(build: Build) -> tuple[object, ...]:
        asset = build.platform.asset
        floors = [version_key(claim.floor) for claim in _claims_by_name(asset) if claim.floor]
        is_namesake = tool_in(_stem(posixpath.basename(asset))) == project
        is_usual = not (build.platform.target.os == "windows" and "gnu" in asset)
        # pip takes the wheel with the highest floor that fits.
        return not build.is_spare, pypi.preference(asset), floors, is_namesake, is_usual, -len(_stem(asset))

    firsts: dict[str, Build] = {}
    named: dict[str, Build] = {}
    for build in sorted(builds, key=rank, reverse=True):
        name, asset = build.platform.name, build.platform.asset
        first = firsts.setdefault(name, build).platform.asset
        if name == str(JVM) and first != asset:
            continue
        if name in named:
            is_twin = _stem(asset) == _stem(first) or pypi.preference(asset) != pypi.preference(first)
            is_twin |= len({claim.libc for claim in _claims_by_name(asset)}) > 1  # it is the musl wheel too
            suffixed = f"{name}-{_difference(asset, first, build.platform.target)}".rstrip("-")
            names = (f"{suffixed}-{number}" if number > 1 else suffixed for number in itertools.count(1))
            name = next(name for name in names if name not in named)
            build = replace(
                build, platform=replace(build.platform, name=name), is_spare=build.is_spare or is_twin
            )
        named[name] = build
    order = [*SYSTEMS, JVM.os]
    return sorted(
        named.values(), key=lambda build: (order.index(build.platform.target.os), build.platform.name)
    )


def _stem(asset: str) -> str:
    return re.sub(_ARCHIVE_ENDING, "", asset)


def _difference(asset: str, first: str, target: Target) -> str:
    """The words that tell one file from the first for its platform."""
    wheel, other = pypi.wheel_named(asset), pypi.wheel_named(first)
    if wheel and other and wheel.project == other.project:
        if wheel.pythons != other.pythons:
            interpreter, abi = wheel.pythons[-1]
            return interpreter if abi == "none" else abi
        floors = [claim.floor for claim in claims_of_wheel(asset) if claim.floor]
        return floors[0] if floors else ""
    known = set(re.findall(r"[a-z0-9]+", first.lower()))
    words = [word for word in re.findall(r"[a-z0-9]+", asset.lower()) if word not in known]
    return "-".join(word for word in words if word != "musl" or "musl" in target.suffix)


def _for_any_release(build: Build, target: str, tag: str | None) -> Build:
    """With `asset` and `binary` as a suite writes them, so that they fit the next release too."""
    platform = build.platform
    asset = platform.asset if target.startswith("npm:") else templated(platform.asset, tag)
    if target.startswith("pypi:"):
        libc = "musl" if "musl" in platform.target.suffix else "glibc"
        claims = [claim for claim in claims_of_wheel(platform.asset) if claim.could_be(platform.target)]
        claims.sort(key=lambda claim: (claim.libc != libc, platform.target.arch not in claim.text))
        asset = claims[0].text if claims else "any"
    binary = platform.binary and templated(platform.binary, tag)
    return replace(build, platform=replace(platform, asset=asset, binary=binary))


def templated(name: str, tag: str | None) -> str:
    version = version_of(tag)
    if not version or len(version) < 3:  # a lone number is part of too many words
        return name
    return re.sub(rf"(?<![0-9]){re.escape(version)}(?![0-9])", "{version}", name)


# What it installs


def _installed_package(fetched: dict[str, Unpacked], builds: Sequence[Build]) -> Unpacked | None:
    """Any wheel stands for its project. Of npm tarballs with no launcher, only a lone one does."""
    packages: list[Unpacked] = [
        build.artifact for build in builds if build.artifact and build.artifact.packed
    ]
    packages = packages or [unpacked for unpacked in fetched.values() if unpacked.packed]
    if len({_identity(package)[0] for package in packages}) == 1:
        return packages[0]
    return None


def _missing_commands(package: Unpacked) -> list[Check]:
    manifest = npm.manifest_of(package.root)
    if manifest.has_install_script:  # it may make the file
        return []
    folder = package.root / npm.top_folder(package.root)
    checks = []
    for command, path in manifest.bin.items():
        if not os.path.isfile(folder / path.replace("\\", "/").lstrip("/")):  # noqa: PTH113 - never raises
            message = f"the command {command} is to be {path}, which {manifest.name} lacks"
            checks.append(Check("claim", "fail", message, "Add that file to `files` in its package.json."))
    return checks


def _registry_of(package: Unpacked) -> str:
    return f"{'npm' if _is_npm(package) else 'pypi'}:{_identity(package)[0]}"


def _commands_of(package: Unpacked) -> list[str]:
    if _is_npm(package):
        return list(npm.manifest_of(package.root).bin)
    commands = [
        posixpath.basename(name).removesuffix(".exe") for name in package.files if is_wheel_script(name)
    ]
    for name in package.files:
        if re.fullmatch(r"[^/]+\.dist-info/entry_points\.txt", name):
            text = decoded((package.root / name).read_bytes())
            for section in re.findall(r"(?ms)^\[console_scripts\](.*?)(?=^\[|\Z)", text):
                commands += re.findall(r"(?m)^\s*([^\s=#;]+)\s*=", section)
    return commands
