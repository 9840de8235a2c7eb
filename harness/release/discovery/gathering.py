"""Choosing the files of a release that may hold native code, and fetching them side by side."""

import posixpath
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.interrupts import stop_this_thread_at
from harness.platforms import SYSTEMS, Claim, Target, claim_in_name, loosely_named
from harness.release.artifact import Unpacked
from harness.release.binary.reading import native_files
from harness.release.inventory import Inventory
from harness.release.source_name import parse_source
from harness.release.sources import Release, npm, pypi
from harness.release.sources.checksums import FoundChecksums
from harness.release.sources.program import NOT_OPENED, offer_by_name
from harness.result import Check, recorded_in
from harness.text import some
from harness.versions import version_key, version_of

MAX_ASSETS = 500
MAX_TOTAL_BYTES = 32 * 1024**3
DOWNLOADS_AT_ONCE = 6
_QUIET_SECONDS = 2
OTHER_SYSTEM = "for a system or a processor that is not read"

Fetched = dict[str, Unpacked]  # each by its name in the release
Failed = dict[str, Check]


def gather(release: Release, wanted: Target | None, *, spares: bool) -> tuple[Inventory, Fetched, Failed]:
    """An inventory with no builds yet, the files that were fetched, and those that could not be."""
    offer, source = release.offer(), parse_source(release.source)
    passed_over = dict(offer.passed_over)
    named = source.name if source.kind == "npm" else None
    names = [one for one in offer.names if one == named or _is_wanted(one, wanted, passed_over, offer.names)]
    if not spares:
        names = pypi.without_other_builds(names)
    if len(names) > MAX_ASSETS:
        message = f"{release.source} has {len(names):,} files to inspect, and the limit is {MAX_ASSETS}"
        raise SuiteError(message, "Choose some with --platform, or name a folder with fewer.")
    checksums = release.found_checksums()
    fetched, failed = _fetch_all(release, names, checksums)
    tag = release.tag
    if release.folder or release.is_one_file:
        tag = _keep_one_version(fetched, tag, passed_over)
    manifests = {name: npm.manifest_of(one.root) for name, one in fetched.items() if one.is_npm}
    launchers = [name for name, manifest in manifests.items() if npm.platform_packages(manifest).names]
    release.launchers = [fetched[named]] if named in fetched else [fetched[name] for name in launchers]
    if release.folder:
        for name in launchers:
            failed |= _left_out_of_folder(name, manifests, failed, wanted)
    found = Inventory(
        source=release.source,
        tag=tag,
        builds=[],
        checks=_check_the_rest(release, checksums, fetched, names) if spares and not wanted else [],
        is_discovered=True,
        passed_over={name: why for name, why in passed_over.items() if name not in checksums.files},
        checksum_files=checksums.listing,
        has_manifest=release.manifest is not None,
    )
    return found, fetched, failed


def _check_the_rest(
    release: Release, checksums: FoundChecksums, fetched: Fetched, opened: list[str]
) -> list[Check]:
    """What only the whole release shows: its manifest, its checksum files, and what is not opened."""
    names = release.asset_names() or []
    checks: list[Check] = []
    members = [item for unpacked in fetched.values() for item in unpacked.files.items() if item[1].is_native]
    hashes = {member.sha256 for _, member in members} | {unpacked.sha256 for unpacked in fetched.values()}
    with recorded_in(checks, "checksum"):
        checks += checksums.faults({posixpath.basename(name) for name, _ in members}, hashes)
    for name in sorted(set(names).difference(opened, checksums.files)):
        with recorded_in(checks, "checksum"):
            for expected in checksums.stated_for(name):
                expected.verify(name, release.hash_of(name, expected.algorithm))
    installers = [name for name, why in offer_by_name(names).passed_over.items() if why == NOT_OPENED]
    left_out = [one for one in installers if not checksums.lists(one)]
    if left_out and any(checksums.listing.values()):
        message = f"no checksum file lists {some(left_out)}, though others are listed"
        checks.append(Check("checksum", "warn", message, "It may be cut short. List them too."))
    if not (manifest := release.manifest):
        return checks
    if absent := sorted(set(manifest.files).difference(names)):
        message = f"{manifest.name} lists {some(absent, 8)}, which the release lacks"
        checks.append(Check("manifest", "fail", message, "Look for a failed build or upload."))
    elif unlisted := [name for name in manifest.hashed if not checksums.lists(name)]:
        message = f"{manifest.name} says that a checksum file lists {some(unlisted, 6)}, and none does"
        checks.append(Check("checksum", "fail", message, "It may be cut short. Build the release again."))
    if manifest.tag and version_of(manifest.tag) != version_of(release.tag):
        message = f"{manifest.name} is that of {manifest.tag}, not of {release.tag}"
        checks.append(Check("manifest", "fail", message, "Build the release again, or correct --release."))
    return checks


def claims_by_name(name: str) -> list[Claim]:
    if name.endswith(".whl"):
        return pypi.claims_of_wheel(name)
    claim = claim_in_name(name)
    return [claim] if claim.os else []


def _is_wanted(name: str, wanted: Target | None, passed_over: dict[str, str], others: list[str]) -> bool:
    claims = claims_by_name(name)
    if claims and not any(claim.os in SYSTEMS for claim in claims):
        if wanted is None:
            passed_over[name] = OTHER_SYSTEM
        return False
    if wanted and claims and loosely_named(claims[0], others) == wanted.arch:
        return claims[0].os == wanted.os
    return wanted is None or not claims or any(claim.could_be(wanted) for claim in claims)


def _fetch_all(release: Release, names: list[str], checksums: FoundChecksums) -> tuple[Fetched, Failed]:
    def fetch(name: str) -> Unpacked:
        unpacked = release.package(name, checksums.stated_for)
        native_files(unpacked)  # read the headers while others download
        return unpacked

    fetched, failed, total = {}, {}, 0
    stop, started = threading.Event(), time.monotonic()
    pool = ThreadPoolExecutor(DOWNLOADS_AT_ONCE, initializer=stop_this_thread_at, initargs=(stop,))
    try:
        with release.progress.task(release.title, len(names)) as advance:
            jobs = {pool.submit(fetch, name): name for name in names}
            for done, job in enumerate(as_completed(jobs), 1):
                advance(1)
                if done < len(names) and time.monotonic() - started > _QUIET_SECONDS:
                    release.progress.log(f"{done} of {len(names)}: {jobs[job]}")
                try:
                    fetched[jobs[job]] = unpacked = job.result()
                except (BrokenRelease, NoVerdict) as error:
                    failed[jobs[job]] = Check.from_error(error, "download")
                    continue
                total += sum(member.size for member in unpacked.files.values())
                if total > MAX_TOTAL_BYTES:
                    message = f"{release.source} unpacks past {MAX_TOTAL_BYTES // 1024**3} GiB"
                    raise SuiteError(message, "Choose one platform with --platform.")
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return dict(sorted(fetched.items())), dict(sorted(failed.items()))


def identity_of(package: Unpacked) -> tuple[str, str]:
    """A package's project and version."""
    if wheel := pypi.wheel_named(package.asset):
        return wheel.project, wheel.version
    manifest = npm.manifest_of(package.root) if package.is_npm else npm.Manifest()
    return manifest.name, manifest.version


def _keep_one_version(fetched: Fetched, tag: str | None, passed_over: dict[str, str]) -> str | None:
    """Old builds pile up in dist. Keeps the packages of the version that was asked for, or the newest."""
    packages = []
    for name, unpacked in fetched.items():
        if unpacked.packed:
            project, version = identity_of(unpacked)
            if claim_in_name(version).os:  # tool@1.2.0-linux-x64 is a part of tool@1.2.0
                version = version.partition("-")[0]
            packages.append((version_key(version), version, project, name))
    newest = {project: version for _, version, project, _ in sorted(packages)}
    for key, _, project, name in packages:
        if key != version_key(tag or newest[project]):
            passed_over[name] = "of another version"
            del fetched[name]
    return tag or max(newest.values(), key=version_key, default=None)


def _left_out_of_folder(
    launcher: str, manifests: dict[str, npm.Manifest], failed: Failed, wanted: Target | None
) -> Failed:
    present = {manifest.name for manifest in manifests.values()}
    present |= {f"{manifest.name}@{manifest.version}" for manifest in manifests.values()}
    missing = {}
    for name in npm.platform_packages(manifests[launcher]).names:
        package, version = manifests[launcher].wants(name)
        spec = f"{package}@{version}" if npm.is_exact(version) else package
        is_damaged = any(npm.is_tarball_of(posixpath.basename(file), package, None) for file in failed)
        if spec not in present and not is_damaged and _is_wanted(name, wanted, {}, []):
            message = f"{launcher} names {spec}, which is not in the folder"
            missing[name] = Check("asset", "fail", message, "Pack it too, or choose another with --platform.")
    return missing
