"""Packages on an npm registry. `npm pack` fetches the tarball, checks its integrity and runs no script."""

import itertools
import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from harness.errors import BrokenRelease, NoVerdict, SuiteError
from harness.platforms import Claim, arch_named, claim_in_name
from harness.redaction import without_credentials
from harness.release.sources.cache import Asset, obtain, was_fetched
from harness.release.sources.program import Offer
from harness.release.sources.source import Release, Reply, is_plain, not_found, require, run_tool, tool_failed
from harness.text import saved_text
from harness.versions import fill_release, version_key, version_of

_NAME = r"(@[A-Za-z0-9][\w.-]*/[\w.-]*\w[\w.-]*|[A-Za-z0-9][\w.-]*)"
_VERSION = r"[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?"
_RANGE = r"(?!\.)[\w.^~<>=|*+ -]*"  # or a dist-tag. No address and no path: npm would run their scripts
ABSENT = ("E404", "ETARGET", "ENOVERSIONS")
_NODE_SYSTEMS = {"macos": "darwin", "windows": "win32"}
_NODE_PROCESSORS = {
    "x86": "ia32",
    "armv7": "arm",
    "armv6": "arm",
    "ppc64le": "ppc64",
    "mips64le": "mips64el",
    "mipsle": "mipsel",
}
SETTINGS = {
    "npm_config_update_notifier": "false",
    # npm would wait over a minute for a registry that is down.
    "npm_config_fetch_retry_mintimeout": "500",
    "npm_config_fetch_retry_maxtimeout": "3000",
    "COREPACK_ENABLE_STRICT": "0",  # its npm refuses to start in a project that names another package manager
}


class Manifest(Struct, frozen=True, kw_only=True, rename="camel"):
    """What matters here of a package.json."""

    name: str = ""
    version: str = ""
    bin: dict[str, str] = {}
    os: list[str] = []
    cpu: list[str] = []
    libc: list[str] = []
    dependencies: dict[str, str] = {}
    optional_dependencies: dict[str, str] = {}
    peer_dependencies: dict[str, str] = {}
    scripts: dict[str, str] = {}
    gypfile: Any = True
    main: Any = None
    exports: Any = None

    @property
    def install_scripts(self) -> dict[str, str]:
        events = ("preinstall", "install", "postinstall")
        return {event: self.scripts[event] for event in events if event in self.scripts}

    def wants(self, dependency: str) -> tuple[str, str]:
        return unaliased(dependency, (self.dependencies | self.optional_dependencies)[dependency])


def unaliased(dependency: str, wanted: str) -> tuple[str, str]:
    """The package and the version or range behind a dependency's name, which may be an alias."""
    return split_spec(wanted.removeprefix("npm:")) if wanted.startswith("npm:") else (dependency, wanted)


def split_spec(spec: str) -> tuple[str, str]:
    """Of NAME@VERSION."""
    name, _, version = spec[1:].partition("@")  # a scope begins with one too
    return spec[:1] + name, version


def is_on_a_registry(package: str, wanted: str) -> bool:
    return is_plain(package, _NAME) and is_plain(wanted, _RANGE)


def is_exact(version: str) -> bool:
    return bool(re.fullmatch(_VERSION, version))


def top_folder(root: Path) -> str:
    """npm takes off the one folder that a tarball holds, whatever its name."""
    return next((path.parent.name for path in sorted(root.glob("*/package.json"))), "package")


def manifest_of(root: Path) -> Manifest:
    """`root` holds an unpacked tarball. As lenient as npm is with the forms of a field."""
    try:
        stated = json.loads(saved_text((root / top_folder(root) / "package.json").read_bytes()))
        fields = {key: value for key, value in stated.items() if value or key in ("gypfile", "exports")}
        for key in ("os", "cpu", "libc"):
            if isinstance(fields.get(key), str):
                fields[key] = [fields[key]]
        if isinstance(fields.get("bin"), str):
            fields["bin"] = {fields.get("name", "").rpartition("/")[2]: fields["bin"]}
        elif isinstance(fields.get("bin"), list):
            fields["bin"] = {path.rpartition("/")[2]: path for path in fields["bin"]}
        return msgspec.convert(fields, Manifest)
    except (FileNotFoundError, ValueError, AttributeError, RecursionError, msgspec.ValidationError) as error:
        reason = getattr(error, "strerror", error)
        message = f"the tarball has no usable package.json: {reason}"
        raise BrokenRelease("archive", message, "Pack it with `npm pack`.") from error


def claims_of(manifest: Manifest) -> list[Claim]:
    """A package for several systems holds, builds or downloads what each needs, so it claims no file."""
    systems = [word for word in manifest.os if not word.startswith("!") and word != "any"]
    named = claim_in_name(manifest.name)
    claims = [named] if named.os and (named.arch or systems) else []
    if len(systems) != 1:
        return claims
    fields = {"os": systems, "cpu": manifest.cpu, "libc": manifest.libc}
    text = "; ".join(f"{key} {', '.join(words)}" for key, words in fields.items() if words)
    system = claim_in_name(systems[0]).os or systems[0]
    arches = [arch_named(word) for word in manifest.cpu if not word.startswith("!") and arch_named(word)]
    libcs = [word for word in manifest.libc if word in ("glibc", "musl") and system == "linux"]
    stated = []
    for arch, libc in itertools.product(arches or [""], libcs or [""]):
        claim = Claim("npm", text, system, arch, libc)
        stated.append(claim._replace(misspelt=_misspelling(claim, manifest)))
    return stated + claims


def node_words(system: str, arch: str) -> tuple[str, str]:
    """As process.platform and process.arch have them."""
    return _NODE_SYSTEMS.get(system, system), _NODE_PROCESSORS.get(arch, arch)


def _misspelling(claim: Claim, manifest: Manifest) -> str:
    """npm compares these fields to node's own words, letter by letter."""
    system, processor = node_words(claim.os, claim.arch)
    if system not in manifest.os:
        return f"os {system}"
    if claim.arch not in ("", "universal") and processor not in manifest.cpu:
        return f"cpu {processor}"
    if manifest.libc and claim.os != "linux":
        return "no libc"
    if not claim.libc and any(word != "any" and not word.startswith("!") for word in manifest.libc):
        return "libc glibc or musl"
    return ""


def platform_packages(launcher: Manifest) -> Offer:
    """Those of its dependencies that are its own native parts."""
    offer = Offer([], {})
    for name, wanted in (launcher.dependencies | launcher.optional_dependencies).items():
        named = claim_in_name(name)
        is_in_step = wanted.lstrip("^~=") == launcher.version
        is_kin = name.startswith(launcher.name.partition("/")[0]) or launcher.name.rpartition("/")[2] in name
        is_optional = name in launcher.optional_dependencies
        if (named.os and named.arch) or (is_optional and (is_in_step or (named.os and is_kin))):
            offer.names.append(name)
        elif is_optional:
            offer.passed_over[name] = "another project's package"
    return offer


class NpmRelease(Release):
    """With `npm:NAME`, the launcher NAME decides which version of each platform's package is meant."""

    def _set_up(self) -> None:
        if self.source != "npm":
            require(self.name, _NAME, "a source's npm package", "npm:tool, and the version in --release")

    def _open(self) -> None:
        self.tag = self.tag or self._about_first("dist-tags.latest")[-1]
        self.version = version_of(self.tag) or self.tag
        require(self.version, _VERSION, f"an exact version on {self.source}", "1.2.3")

    def offer(self) -> Offer:
        if not self.name:
            return super().offer()
        parts = platform_packages(self._launchers_manifest())
        return Offer([self.name, *parts.names], parts.passed_over)

    def tags(self) -> list[str]:
        return self._about_first("versions")

    def find(self, pattern: str) -> Asset:
        _require_name(pattern)
        if self.name in ("", pattern):
            return self._asset(pattern, self.version)
        launcher = self._launchers_manifest()
        if pattern not in launcher.dependencies | launcher.optional_dependencies:
            raise self._missing(pattern, platform_packages(launcher).names)
        package, wanted = launcher.wants(pattern)
        if not is_on_a_registry(package, wanted):
            place = f"from {without_credentials(wanted)!r}, and not from the registry"
            hint = "Publish the launcher with a version in its place. `pnpm publish` fills in workspace:*."
            raise BrokenRelease("asset", f"{self.title} takes {pattern} {place}", hint)
        return self._asset(package, wanted if is_exact(wanted) else self._version_in(package, wanted))

    def _asset(self, package: str, version: str) -> Asset:
        """A published version never changes, so one that is cached is served without asking again."""
        require(version, _VERSION, f"a version of {package}", "1.2.3")
        spec, by = f"{package}@{version}", ("the registry's integrity hash",)
        return Asset("", partial(self._pack, spec), ascii((spec, _registry_variables())), checked_by=by)

    def _version_in(self, package: str, wanted: str) -> str:
        """The launcher's own version if the range admits it: a later one belongs to a later release."""
        if wanted.lstrip("^~") == self.version and was_fetched(self._asset(package, self.version)):
            return self.version
        versions = _view(f"{package}@{wanted or '*'}", "version")
        if not versions:
            raise self._not_published(f"{package}@{wanted}")
        return self.version if self.version in versions else max(versions, key=version_key)

    def _launchers_manifest(self) -> Manifest:
        return manifest_of(obtain(self.find(self.name)).root)

    def _not_published(self, spec: str) -> BrokenRelease:
        hint = "npm passes over it in silence, and users get no program. Publish it, or check your mirror."
        return BrokenRelease("asset", f"{self.title} names {spec}, which the registry does not have", hint)

    def _pack(self, spec: str, folder: Path) -> Path:
        with self.progress.task(spec):
            reply = run_npm("pack", "--dry-run=false", f"--pack-destination={folder}", "--", spec)
        tarballs = list(folder.glob("*.tgz"))
        if not reply.returncode and len(tarballs) == 1:
            return tarballs[0]
        if error_code(reply) == "EINTEGRITY":
            message = f"the tarball of {spec} differs from the registry's integrity checksum"
            raise BrokenRelease("checksum", message, "Clear a mirror's copy, or else publish a new version.")
        if error_code(reply) not in ABSENT:
            raise tool_failed("npm", f"fetch {spec}", reply.stderr)
        if not self.name:  # another platform's package shows that the release exists
            for other in sorted({fill_release(one.asset, self.tag) for one in self.platforms}):
                _require_name(other)
                if other != split_spec(spec)[0] and _view(f"{other}@{self.version}", "version"):
                    raise self._missing(spec, [f"{other}@{self.version}"])
        elif spec != f"{self.name}@{self.version}":
            raise self._not_published(spec)
        raise not_found(f"npm has no {spec}")

    def _about_first(self, field: str) -> list[str]:
        if not self.name and not self.platforms:
            raise SuiteError("no platform names an npm package", "Select a platform.")
        package = self.name or fill_release(self.platforms[0].asset, None)
        _require_name(package)
        if values := _view(package, field):
            return values
        raise not_found(f"npm has no package {package}")


def is_tarball_of(file: str, package: str, version: str | None) -> bool:
    """Whether `npm pack` gives the package this file name."""
    stem = package.removeprefix("@").replace("/", "-")
    named = file.removeprefix(f"{stem}-").removesuffix(".tgz")
    return file == f"{stem}-{named}.tgz" and (named == version if version else is_exact(named))


def _require_name(package: str) -> None:
    require(package, _NAME, "an npm package's name", "tool or @scope/tool-linux-x64")


def _registry_variables() -> list[tuple[str, str]]:
    """Those that decide which registry answers."""
    own = sorted((name.lower(), value) for name, value in os.environ.items())
    endings = ("registry", "userconfig", "globalconfig")
    return [pair for pair in own if pair[0].startswith("npm_config_") and pair[0].endswith(endings)]


def _view(spec: str, field: str) -> list[str]:
    reply = run_npm("view", "--", spec, field)
    if reply.returncode and error_code(reply) not in ABSENT:
        raise tool_failed("npm", f"look up {spec}", reply.stderr)
    try:
        answer = json.loads(reply.stdout)
    except ValueError:
        return []
    values = answer if isinstance(answer, list) else [answer]
    return [value for value in values if isinstance(value, str)]


def find_npm() -> str:
    npm = shutil.which("npm")  # npm.cmd on Windows
    if not npm:
        raise NoVerdict("npm is not on the PATH", "Install Node.js with npm, or pass the file with --from.")
    return str(Path(npm).absolute())


def run_npm(verb: str, *arguments: str) -> Reply:
    options = ["--json", "--ignore-scripts", "--prefer-online", "--loglevel=error", "--color=false"]
    options.append("--force")  # or npm refuses to work in a project whose devEngines names another tool
    return run_tool([find_npm(), verb, *options, *arguments], SETTINGS)


def run_in_project(root: Path, *arguments: str, forced: Mapping[str, str] = {}) -> Reply:
    """From inside it: on Windows, npm 10 takes `install --prefix` to mean the working folder's package."""
    with ExitStack() as cleanup:
        # The project that the command was given in may name a private registry.
        for folder in (Path.cwd(), *Path.cwd().parents):
            is_project = folder == Path.cwd() or (folder / "package.json").exists()
            if is_project and (folder / ".npmrc").is_file():
                cleanup.callback(shutil.copyfile(folder / ".npmrc", root / ".npmrc").unlink)
                break
        return run_tool([find_npm(), *arguments], SETTINGS, forced, cwd=root)


def error_code(reply: Reply) -> str | None:
    found = re.search(r"^npm (?:error|ERR!) code (\w+)", reply.stderr, re.MULTILINE)
    return found[1] if found else None
