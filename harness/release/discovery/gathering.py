"""Choosing the files of a release that may hold native code, and fetching them side by side."""

import posixpath
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.platforms import SYSTEMS, Claim, Target, claim_in_name
from harness.progress import Progress
from harness.release.artifact import Unpacked
from harness.release.binary.reading import native_files
from harness.release.inventory import Inventory
from harness.release.source_name import parse_source
from harness.release.sources import Release, claims_of_wheel, npm, pypi
from harness.release.sources.checksums import FoundChecksums
from harness.result import Check
from harness.versions import version_key

MAX_ASSETS = 500
MAX_TOTAL_BYTES = 32 * 1024**3
DOWNLOADS_AT_ONCE = 6
OTHER_SYSTEM = "for a system or a processor that is not read"


def gather(
    release: Release, wanted: Target | None, *, spares: bool
) -> tuple[Inventory, dict[str, Unpacked], dict[str, Check]]:
    """An inventory with no builds yet, the files that were fetched, and those that could not be."""
    offer, source = release.offer(), parse_source(release.source)
    passed_over = dict(offer.passed_over)
    named = source.name if source.kind == "npm" else None
    names = [name for name in offer.names if name == named or _is_wanted(name, wanted, passed_over)]
    if not spares:
        names = without_other_builds(names)
    if len(names) > MAX_ASSETS:
        raise SuiteError(
            f"{release.source} has {len(names):,} files to inspect, and the limit is {MAX_ASSETS}",
            "Choose some with --platform, or name a folder with fewer.",
        )
    checksums = FoundChecksums(release.asset_names() or [], release.read)
    fetched, failed = _fetch_all(release, names, checksums)
    tag = release.tag
    if release.folder or release.is_one_file:
        tag = _keep_one_version(fetched, tag, passed_over)
    manifests = {name: npm.manifest_of(one.root) for name, one in fetched.items() if is_npm(one)}
    launchers = [name for name, manifest in manifests.items() if npm.platform_packages(manifest).names]
    release.launchers = [fetched[named]] if named in fetched else [fetched[name] for name in launchers]
    if release.folder:
        for name in launchers:
            failed |= _left_out_of_folder(name, manifests, failed, wanted)
    found = Inventory(
        source=release.source,
        tag=tag,
        builds=[],
        is_discovered=True,
        passed_over={name: why for name, why in passed_over.items() if name not in checksums.files},
        checksum_files=checksums.listing,
    )
    return found, fetched, failed


def claims_by_name(name: str) -> list[Claim]:
    if name.endswith(".whl"):
        return claims_of_wheel(name)
    claim = claim_in_name(name)
    return [claim] if claim.os else []


def _is_wanted(name: str, wanted: Target | None, passed_over: dict[str, str]) -> bool:
    claims = claims_by_name(name)
    if claims and not any(claim.os in SYSTEMS for claim in claims):
        if wanted is None:
            passed_over[name] = OTHER_SYSTEM
        return False
    return wanted is None or not claims or any(claim.could_be(wanted) for claim in claims)


def without_other_builds(names: Iterable[str]) -> list[str]:
    """Of wheels that differ only in their Python or their build tag, keeps the one that pip takes."""
    alike: dict[object, list[str]] = {}
    for name in names:
        wheel = pypi.wheel_named(name)
        alike.setdefault((wheel.project, wheel.version, *wheel.platforms) if wheel else name, []).append(name)
    return sorted(pypi.best_of(group) if len(set(group)) > 1 else group[0] for group in alike.values())


class SharedProgress(Progress):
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
    release: Release, names: Sequence[str], checksums: FoundChecksums
) -> tuple[dict[str, Unpacked], dict[str, Check]]:
    def fetch(name: str) -> Unpacked:
        unpacked = release.package(name, checksums.stated_for)
        native_files(unpacked)  # read the headers while others download
        return unpacked

    fetched, failed, total = {}, {}, 0
    pool = ThreadPoolExecutor(DOWNLOADS_AT_ONCE)
    try:
        with release.progress.task(f"{release.source} {release.tag or ''}", len(names)) as advance:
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
        if isinstance(release.progress, SharedProgress):
            release.progress.stop.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return dict(sorted(fetched.items())), dict(sorted(failed.items()))


def is_npm(unpacked: Unpacked) -> bool:
    return bool(unpacked.packed) and not unpacked.asset.endswith(".whl")


def identity_of(package: Unpacked) -> tuple[str, str]:
    """A package's project and version."""
    if wheel := pypi.wheel_named(package.asset):
        return wheel.project, wheel.version
    manifest = npm.manifest_of(package.root) if is_npm(package) else npm.Manifest()
    return manifest.name, manifest.version


def _keep_one_version(
    fetched: dict[str, Unpacked], tag: str | None, passed_over: dict[str, str]
) -> str | None:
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
