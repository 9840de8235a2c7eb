"""Wheels on a Python index. `pip download` fetches one, checks the index's hash and builds nothing."""

import os
import re
import sys
from pathlib import Path
from urllib.parse import unquote

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.files import hash_file
from harness.sources import cache
from harness.sources.source import (
    Asset,
    PackageSource,
    Reply,
    Request,
    missing_asset,
    require,
    run_tool,
    tool_failed,
    variables,
)
from harness.versions import stable_tags, version_key

_INDEX_VARIABLES = (
    "pip_index_url",
    "pip_extra_index_url",
    "pip_find_links",
    "pip_no_index",
    "pip_config_file",
)
_NOTHING_FITS = "No matching distribution"
_HASH_MATCHES = r"against 1 hashes \([1-9][0-9]* matches"
_UNREACHABLE = r"Could not fetch URL \S+ (?!404)(.*)"


class PypiSource(PackageSource):
    version_form = r"[0-9][0-9A-Za-z.!+_-]*"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._project = request.source.removeprefix("pypi:")
        require(self._project, r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", "a PyPI project's name", "pypi:tool")

    def check_asset(self, asset: str) -> None:
        require(asset, r"[a-z]\w*(\.[a-z]\w*)*", "a wheel's platform tag", "manylinux_2_28_x86_64")

    def checked_by(self, asset: Asset, sha256: str) -> tuple[str, ...]:
        return ("the index's hash",) if cache.is_remembered(self._hash_fact(asset.name, sha256)) else ()

    def configuration(self) -> object:
        # Unlike an index, a local folder of wheels can get new bytes under an old version.
        folders = [
            Path(link.removeprefix("file://")) for link in os.environ.get("PIP_FIND_LINKS", "").split()
        ]
        local = [
            (wheel.name, wheel.stat().st_size, wheel.stat().st_mtime_ns)
            for folder in folders
            for wheel in sorted(folder.glob("*.whl"))
            if is_wheel_of(wheel.name, self._project)
        ]
        return variables(_INDEX_VARIABLES.__contains__), local

    def tags(self) -> list[str]:
        return self._versions()[0]

    def latest(self) -> str:
        # A newest version that forgot this platform's wheel must fail, not give way to an older one.
        stable = stable_tags(version for group in self._versions() for version in group)
        if not stable:
            raise self._not_found(f"no wheel of {self._project}")
        return stable[-1]

    def download(self, asset: str, folder: Path) -> Path:
        spec = f"{self._project}=={self.version}"
        reply, log = self._pip(["download", "--no-deps", f"--dest={folder}"], asset, spec)
        wheels = list(folder.glob("*.whl"))
        # pip settles for an older platform tag, or for `any`.
        if reply.ok and len(wheels) == 1 and is_wheel_of(wheels[0].name, self._project, tag=asset):
            sha256 = hash_file(wheels[0])
            if self._index_states(sha256, wheels[0], asset, log):
                cache.remember(self._hash_fact(asset, sha256))
            return wheels[0]
        if "DO NOT MATCH THE HASHES" in reply.stderr:
            raise BrokenRelease(
                "checksum",
                f"the {asset} wheel of {spec} differs from the index's checksum",
                "If a mirror serves it, clear the mirror's copy. Otherwise publish a new version.",
            )
        if re.search(r"Wheel '.*' located at .* is invalid", reply.stderr):
            raise BrokenRelease("archive", f"the {asset} wheel of {spec} is damaged", "Build it again.")
        if not reply.ok:
            _raise_unless_absent(reply, log, f"fetch {spec}")
        seen = {*_wheels_in(log), *(wheel.name for wheel in wheels)}
        present = [name for name in seen if is_wheel_of(name, self._project, self.version)]
        if any(is_wheel_of(name, self._project, tag=asset) for name in present):
            raise NoVerdict(
                f"pip passes over the {asset} wheel of {spec}, which is built for another Python",
                "Put the pip of that Python first on the PATH, or pass the wheel with --from.",
            )
        if present:
            raise missing_asset(f"for {asset}", self, present)
        raise self._not_found(f"no wheel of {spec}")

    def _index_states(self, sha256: str, wheel: Path, asset: str, log: str) -> bool:
        """pip checks a hash only if the index states one, and does not say whether it did."""
        if re.search(rf"/{re.escape(wheel.name)}#(md5|sha[0-9]+)=", unquote(log)):
            return True
        # A JSON index has no hash in its links. Given one, pip logs how many files the index lists with it.
        pinned = wheel.with_name("pinned.txt")
        pinned.write_text(f"{self._project}=={self.version} --hash=sha256:{sha256}\n", "ascii")
        verb = ["download", "--no-deps", f"--dest={wheel.parent}", f"--requirement={pinned}"]
        return bool(re.search(_HASH_MATCHES, self._pip(verb, asset)[1]))

    def _hash_fact(self, asset: str, sha256: str) -> str:
        return f"hashed {self._identity(asset)} {sha256}"

    def _versions(self) -> tuple[list[str], list[str]]:
        """Those with a wheel for the first platform, and those with a wheel for another."""
        if not self.request.platforms:
            raise SuiteError("no platform names a wheel", "Select a platform.")
        asset = self.request.platforms[0].asset
        self.check_asset(asset)
        reply, log = self._pip(["index", "versions"], asset, self._project)
        if not reply.ok:
            _raise_unless_absent(reply, log, f"list the versions of {self._project}")
        listed = re.search(r"^Available versions: (.*)", reply.stdout, re.MULTILINE)
        unfit = "\n".join(line for line in log.splitlines() if "none of the wheel's tags" in line)
        others = [name.split("-")[1] for name in _wheels_in(unfit) if is_wheel_of(name, self._project)]
        if not listed and not others:
            raise self._not_found(f"no wheel of {self._project}")
        return listed[1].strip().split(", ") if listed else [], others

    def _pip(self, verb: list[str], asset: str, *subjects: str) -> tuple[Reply, str]:
        """Also returns pip's log, which names the files that it passed over and the pages that failed."""
        import tempfile

        options = ["--only-binary=:all:", "--ignore-requires-python", "--no-input", "--no-color"]
        options += ["--disable-pip-version-check", *(f"--platform={tag}" for tag in asset.split("."))]
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "pip.log")
            log.touch()
            command = [*_pip_command(), *verb, *options, f"--log={log}", "--", *subjects]
            return run_tool(command, {"PIP_RETRIES": "3"}), log.read_text("utf-8", "replace")

    def _not_found(self, what: str) -> NoVerdict:
        return NoVerdict(
            f"release not found: the index has {what}", "Check the name, the version and pip's index."
        )


def is_wheel_of(file: str, project: str, version: str | None = None, tag: str | None = None) -> bool:
    parts = file.removesuffix(".whl").split("-")
    return (
        file.endswith(".whl")
        and len(parts) in (5, 6)
        and _canonical(parts[0]) == _canonical(project)
        and (version is None or version_key(parts[1]) == version_key(version))
        and (tag is None or set(tag.split(".")) <= set(parts[-1].split(".")))
    )


def _canonical(project: str) -> str:
    return re.sub(r"[-_.]+", "-", project).lower()


def _wheels_in(log: str) -> list[str]:
    return [unquote(name) for name in re.findall(r"/([\w.!+%-]+\.whl)\b", log)]


def _raise_unless_absent(reply: Reply, log: str, doing: str) -> None:
    """pip ends with the same words for a missing wheel and for an index that is down."""
    if unreachable := re.search(_UNREACHABLE, log):
        raise tool_failed("pip", doing, unreachable[1])
    if _NOTHING_FITS not in reply.stderr:
        raise tool_failed("pip", doing, "\n".join(reply.stderr.strip().splitlines()[-3:]))


def _pip_command() -> list[str]:
    import importlib.util
    import shutil

    if pip := shutil.which("pip") or shutil.which("pip3"):
        return [pip]
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    raise NoVerdict("pip is not on the PATH", "Install pip, or pass the wheel with --from.")
