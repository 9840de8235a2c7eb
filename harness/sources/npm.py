"""Packages on an npm registry. `npm pack` fetches the tarball, checks its integrity and runs no script."""

import json
import re
from pathlib import Path
from typing import Any

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.sources.source import (
    Asset,
    PackageSource,
    Reply,
    missing_asset,
    require,
    run_tool,
    tool_failed,
    variables,
)
from harness.versions import fill_release

_NAME = r"(@[A-Za-z0-9][\w.-]*/[\w.-]*\w[\w.-]*|[A-Za-z0-9][\w.-]*)"
_VERSION = r"[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?"
_ABSENT = ("E404", "ETARGET", "ENOVERSIONS")
_SETTINGS = {
    "npm_config_update_notifier": "false",
    # npm would wait over a minute for a registry that is down.
    "npm_config_fetch_retry_mintimeout": "500",
    "npm_config_fetch_retry_maxtimeout": "3000",
}


class NpmSource(PackageSource):
    version_form = _VERSION

    def check_asset(self, asset: str) -> None:
        require(asset, _NAME, "an npm package's name", "tool-linux-x64 or @scope/tool-linux-x64")

    def checked_by(self, asset: Asset, sha256: str) -> tuple[str, ...]:
        return ("the registry's integrity hash",)

    def configuration(self) -> object:
        return variables(lambda name: re.fullmatch("npm_config_.*(registry|userconfig|globalconfig)", name))

    def latest(self) -> str:
        return self._about_first("dist-tags.latest")[-1]

    def tags(self) -> list[str]:
        return self._about_first("versions")

    def download(self, asset: str, folder: Path) -> Path:
        spec = f"{asset}@{self.version}"
        reply = _npm("pack", "--dry-run=false", f"--pack-destination={folder}", "--", spec)
        tarballs = list(folder.glob("*.tgz"))
        if reply.ok and len(tarballs) == 1:
            return tarballs[0]
        code = _error_code(reply)
        if code == "EINTEGRITY":
            raise BrokenRelease(
                "checksum",
                f"the tarball of {spec} differs from the registry's integrity checksum",
                "If a mirror serves it, clear the mirror's copy. Otherwise publish a new version.",
            )
        if code not in _ABSENT:
            raise tool_failed("npm", f"fetch {spec}", reply.stderr)
        if sibling := next(filter(self._is_published, self._siblings(asset)), None):
            raise missing_asset(spec, self, [f"{sibling}@{self.version}"])
        raise NoVerdict(
            f"release not found: npm has no {spec}", "Check the name and the version, and your npm login."
        )

    def _siblings(self, asset: str) -> list[str]:
        names = {fill_release(platform.asset, self.tag) for platform in self.request.platforms}
        return sorted(names - {asset})

    def _is_published(self, package: str) -> bool:
        self.check_asset(package)
        return bool(_view(f"{package}@{self.version}", "version"))

    def _about_first(self, field: str) -> list[str]:
        if not self.request.platforms:
            raise SuiteError("no platform names an npm package", "Select a platform.")
        package = fill_release(self.request.platforms[0].asset, None)
        self.check_asset(package)
        if values := _view(package, field):
            return values
        raise NoVerdict(
            f"release not found: npm has no package {package}", "Check the name, and your npm login."
        )


def is_tarball_of(file: str, package: str, version: str | None) -> bool:
    """Whether `npm pack` gives the package this file name."""
    stem = re.escape(package.removeprefix("@").replace("/", "-"))
    return bool(re.fullmatch(rf"{stem}-{re.escape(version) if version else _VERSION}\.tgz", file))


def _view(spec: str, field: str) -> list[str]:
    reply = _npm("view", "--", spec, field)
    if not reply.ok and _error_code(reply) not in _ABSENT:
        raise tool_failed("npm", f"look up {spec}", reply.stderr)
    answer = _answer(reply)
    return [value for value in (answer if isinstance(answer, list) else [answer]) if isinstance(value, str)]


def _npm(verb: str, *arguments: str) -> Reply:
    import shutil

    npm = shutil.which("npm")  # npm.cmd on Windows
    if not npm:
        raise NoVerdict("npm is not on the PATH", "Install Node.js with npm, or pass the file with --from.")
    options = ["--json", "--ignore-scripts", "--prefer-online", "--loglevel=error", "--color=false"]
    return run_tool([npm, verb, *options, *arguments], _SETTINGS)


def _answer(reply: Reply) -> Any:
    try:
        return json.loads(reply.stdout)
    except ValueError:
        return None


def _error_code(reply: Reply) -> str | None:
    found = re.search(r"^npm (?:error|ERR!) code (\w+)", reply.stderr, re.MULTILINE)
    return found[1] if found else None
