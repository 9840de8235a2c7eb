"""A release as platforms and promises, found from what it says of itself. Nothing in it is run."""

import os
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import NoVerdict, SuiteError
from harness.platforms import JVM, Claim, Target, parse_platform
from harness.progress import SILENT, Progress
from harness.redaction import without_credentials
from harness.release.artifact import Unpacked
from harness.release.binary.reading import is_wheel_script
from harness.release.description.builds import Build, builds_of
from harness.release.description.gathering import (
    Gathered,
    SharedProgress,
    gather,
    identity_of,
    is_npm,
)
from harness.release.description.naming import for_any_release, named_apart, templated, tool_in
from harness.release.sources import (
    Release,
    npm,
    open_release,
)
from harness.release.sources.checksums import GITHUB_DIGEST, FoundChecksums
from harness.release.sources.source import LATEST
from harness.result import Check, verdict_of
from harness.suite.model import Platform, ReleaseTable
from harness.text import decoded, some

__all__ = [
    "SCHEMES",
    "Build",
    "Description",
    "builds_named",
    "describe",
    "describe_release",
    "is_suite",
    "open_target",
    "passed_over_lines",
    "require_builds",
    "templated",
    "tool_in",
]

SCHEMES = ("pypi:", "npm:", "github:")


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
    if target == "npm":  # a folder, and not the registry
        target = "./npm"
    table = ReleaseTable(source=target, checksums=False)
    return open_release(table, [], folder=Path(), source=target, tag=tag, progress=SharedProgress(progress))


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
    has_failed = any(verdict_of(build.checks) in ("fail", "error") for build in description.builds)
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
    wanted = _parsed(platform) if platform else None
    files = gather(release, target, wanted, progress, spares=spares)
    builds, checks = builds_of(release, files)
    if wanted != JVM and all(build.platform.target == JVM for build in builds):
        builds = []
    builds = named_apart(builds, _project(target))
    builds = [for_any_release(build, target, files.tag) for build in builds]

    programs = []
    for build in builds:
        programs += [tool_in(posixpath.basename(path).removesuffix(".exe")) for path in build.programs]
    passed_over = {name: why for name, why in files.passed_over.items() if name not in files.checksums.files}
    found = Description(
        name=_project(target) or next(iter(programs), Path(target).name),
        tag=files.tag,
        release=_release_table(target, files.tag, builds, files.checksums),
        builds=[replace(build, checks=build.checks + _unlisted(build, files.checksums)) for build in builds],
        commands=programs,
        passed_over=passed_over,
        checks=checks,
    )
    if package := _installed_package(files, builds):
        found = _with_package(found, package)
    namesake = found.name.rpartition("/")[2]
    commands = sorted(dict.fromkeys(found.commands), key=lambda command: command != namesake)
    return replace(found, commands=commands)


def _parsed(platform: str) -> Target:
    try:
        return parse_platform(platform)
    except ValueError as error:
        raise SuiteError(str(error)) from None


def _project(target: str) -> str:
    return re.split(r"[:/]", target)[-1] if target.startswith(SCHEMES) else ""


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
    source = str(Path(target).parent) if Path(target).is_file() else target
    table = ReleaseTable(source=source, tag=tag or LATEST)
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


def _installed_package(files: Gathered, builds: Sequence[Build]) -> Unpacked | None:
    """Any wheel stands for its project. Of npm tarballs with no launcher, only a lone one does."""
    if files.launchers:
        return files.fetched[files.launchers[0]]
    packages: list[Unpacked] = [
        build.artifact for build in builds if build.artifact and build.artifact.packed
    ]
    packages = packages or [unpacked for unpacked in files.fetched.values() if unpacked.packed]
    if len({identity_of(package)[0] for package in packages}) == 1:
        return packages[0]
    return None


def _with_package(found: Description, package: Unpacked) -> Description:
    name = identity_of(package)[0]
    found = replace(found, name=name or found.name, package=name)
    if not is_npm(package):
        return replace(found, registry=f"pypi:{name}", commands=_wheel_commands(package))
    manifest = npm.manifest_of(package.root)
    if found.builds and not manifest.has_install_script:  # which may make a command's file
        found = replace(found, checks=found.checks + _missing_commands(package, manifest))
    return replace(
        found,
        registry=f"npm:{name}",
        commands=list(manifest.bin),
        has_install_script=manifest.has_install_script,
    )


def _missing_commands(package: Unpacked, manifest: npm.Manifest) -> list[Check]:
    folder = package.root / npm.top_folder(package.root)
    checks = []
    for command, path in manifest.bin.items():
        if not os.path.isfile(folder / path.replace("\\", "/").lstrip("/")):  # noqa: PTH113 - never raises
            message = f"the command {command} is to be {path}, which {manifest.name} lacks"
            checks.append(Check("claim", "fail", message, "Add that file to `files` in its package.json."))
    return checks


def _wheel_commands(package: Unpacked) -> list[str]:
    commands = [
        posixpath.basename(name).removesuffix(".exe") for name in package.files if is_wheel_script(name)
    ]
    for name in package.files:
        if re.fullmatch(r"[^/]+\.dist-info/entry_points\.txt", name):
            text = decoded((package.root / name).read_bytes())
            for section in re.findall(r"(?ms)^\[console_scripts\](.*?)(?=^\[|\Z)", text):
                commands += re.findall(r"(?m)^\s*([^\s=#;]+)\s*=", section)
    return commands
