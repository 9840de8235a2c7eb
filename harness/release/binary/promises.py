"""The promises of a `[platforms.NAME]` table, each checked under its key's name."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from harness.file_format import NATIVE_FORMAT
from harness.platforms import cpu_arch
from harness.release.binary.facts import Facts, beyond, is_newer, level_of, matches, shuts_out_macs
from harness.result import Check
from harness.suite.model import Platform
from harness.text import format_size, parse_size, some
from harness.versions import version_key


class Promiser(NamedTuple):
    """Who made a promise, in the words of a message."""

    says: str  # with {} for the value
    way_out: str  # ends a hint: what to do instead of keeping it. {} is the key

    def said(self, value: str) -> str:
        return self.says.replace("{}", value)

    def hint(self, fix: str, key: str) -> str:
        return f"{fix}, or {self.way_out.replace('{}', key)}."


SUITE = Promiser("{} is promised", "raise {}")


def promised(platform: Platform) -> list[str]:
    """The keys that need a native program to check."""
    return [key for key in _PROMISES if getattr(platform, key) not in (None, False)]


def check_promise(key: str, platform: Platform, facts: Facts, by: Promiser = SUITE) -> Check:
    check, formats = _PROMISES[key]
    if facts.format not in formats:
        return unverifiable(key, f"it does not apply to {facts.format} files")
    result = check(platform, facts, by)
    if facts.packed and result.verdict != "fail":  # what a packed file shows is only part of its needs
        hint = (
            f"Release it unpacked, or drop {key} and run the cases in a container that is that old or bare."
        )
        return unverifiable(key, f"the file is packed with {facts.packer}, which hides what it needs", hint)
    return result


def unverifiable(key: str, reason: str, hint: str = "") -> Check:
    hint = hint or f"Remove {key} from this platform, or point `binary` at a file that can show it."
    return Check(key, "error", f"{key} cannot be verified: {reason}", hint)


def check_size(platform: Platform, facts: Facts) -> list[Check]:
    if platform.max_size is None:
        return []
    limit = parse_size(platform.max_size)
    if facts.size <= limit:
        return [Check("max_size", "pass", f"{format_size(facts.size)}, within {format_size(limit)}")]
    message = (
        f"the binary is {format_size(facts.size)}, "
        f"{format_size(facts.size - limit)} over the promised {format_size(limit)}"
    )
    hint = "Look for debug symbols or newly bundled data, or raise max_size."
    return [Check("max_size", "fail", message, hint)]


def file_settles_cpu(level: str, facts: Facts) -> bool:
    """An ISA note can only disprove: most compilers leave it at the baseline whatever they emit."""
    return cpu_arch(level) in facts.cpu_features or (facts.isa_level or "") > level


def _min_glibc(platform: Platform, facts: Facts, by: Promiser) -> Check:
    promise = str(platform.min_glibc)
    if facts.libc == "musl":
        message = f"it needs musl's loader ({facts.loader}), which a glibc system lacks"
        return Check("min_glibc", "fail", message, "Link it statically, or build it for glibc.")
    newer = sorted((need for need in facts.glibc_symbols if is_newer(need, promise)), key=version_key)
    if not newer:
        needs = f"glibc {facts.min_glibc}" if facts.min_glibc else "no particular glibc"
        return Check("min_glibc", "pass", f"needs {needs}; {by.said(promise)}")
    lines = "".join(f"\n  {need}: {some(facts.glibc_symbols[need])}" for need in newer[::-1][:4])
    message = f"it needs glibc {facts.min_glibc}, and {by.said(promise)}{lines}"
    hint = by.hint(f"Build on a system with glibc {promise}, link statically with musl", "min_glibc")
    return Check("min_glibc", "fail", message, hint)


def _static(platform: Platform, facts: Facts, by: Promiser) -> Check:
    if facts.static is not False:
        return Check("static", "pass", "needs no loader and no library")
    needs = [*facts.system_libraries, *facts.shipped_libraries, *facts.libraries]
    if facts.loader:
        needs.insert(0, facts.loader)
    message = f"it is linked dynamically, and needs {some(needs)}"
    hint = (
        "Link it statically: --static --libc=musl for GraalVM, CGO_ENABLED=0 for Go, a musl target for Rust."
    )
    return Check("static", "fail", message, hint)


def _min_macos(platform: Platform, facts: Facts, by: Promiser) -> Check:
    promise, target = str(platform.min_macos), platform.target.arch
    architectures = [target] if target in facts.architectures else facts.architectures
    floors = {architecture: facts.macos_by_architecture.get(architecture) for architecture in architectures}
    for architecture, floor in floors.items():
        if floor and is_newer(floor, promise) and (len(floors) == 1 or shuts_out_macs(architecture, floor)):
            message = f"it needs macOS {floor} on {architecture}, and {by.said(promise)}"
            hint = by.hint(
                f"Build with MACOSX_DEPLOYMENT_TARGET={promise} (-mmacosx-version-min)", "min_macos"
            )
            return Check("min_macos", "fail", message, hint)
    if None in floors.values():
        return unverifiable("min_macos", "the file states no oldest macOS")
    needs = ", ".join(f"{floor} on {architecture}" for architecture, floor in floors.items())
    return Check("min_macos", "pass", f"needs macOS {needs}; {by.said(promise)}")


def libraries_beyond(patterns: Iterable[str], facts: Facts) -> list[str]:
    """The needed libraries that match no pattern, by their whole name or its last part."""
    fold: Callable[[str], str] = str.lower if facts.format == "PE" else str
    allowed = [fold(pattern) for pattern in patterns]
    extra = [name for name in facts.libraries if not matches(fold(name), allowed)]
    return [name for name in extra if not matches(fold(name).rpartition("/")[2], allowed)]


def _libraries(platform: Platform, facts: Facts, by: Promiser) -> Check:
    if extra := libraries_beyond(platform.libraries or [], facts):
        message = f"it needs {some(extra, 10)}, beyond the system's own libraries and those promised"
        fix = "Link it statically, ship it in the archive, or add it to `libraries`."
        return Check("libraries", "fail", message, f"A CI runner may have what users lack. {fix}")
    needs = some(facts.libraries, 10) or "nothing"
    return Check("libraries", "pass", f"needs {needs} beyond the system's own")


def _min_cpu(platform: Platform, facts: Facts, by: Promiser) -> Check:
    promise = str(platform.min_cpu)
    architecture = cpu_arch(promise)
    if not architecture or not file_settles_cpu(promise, facts):
        reason = "the file does not state its needs, and only Linux programs run on an emulated processor"
        return unverifiable("min_cpu", reason, "Remove min_cpu from this platform.")
    hint = by.hint("Build with an older -march (for GraalVM, -march=compatibility)", "min_cpu")
    if (facts.isa_level or "") > promise:
        message = f"its ISA note asks for {facts.isa_level}, and {by.said(promise)}"
        return Check("min_cpu", "fail", message, hint)
    features = facts.cpu_features[architecture]
    level = level_of(architecture, features)
    if extra := beyond(promise, architecture, features):
        message = f"it needs {level or 'a particular processor'} ({some(extra, 10)}), and {by.said(promise)}"
        return Check("min_cpu", "fail", message, hint)
    return Check("min_cpu", "pass", f"needs {level}; {by.said(promise)}")


_NATIVE = tuple(NATIVE_FORMAT.values())
_PROMISES: dict[str, tuple[Callable[[Platform, Facts, Promiser], Check], tuple[str, ...]]] = {
    "min_glibc": (_min_glibc, ("ELF",)),
    "static": (_static, ("ELF",)),
    "min_macos": (_min_macos, ("Mach-O",)),
    "libraries": (_libraries, _NATIVE),
    "min_cpu": (_min_cpu, _NATIVE),
}
