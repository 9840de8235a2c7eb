"""The promises of a `[platforms.NAME]` table, each checked under its key's name."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from harness.platforms import cpu_arch
from harness.release.binary.facts import Facts, beyond, is_newer, level_of, shuts_out_macs
from harness.result import Check
from harness.suite.model import Platform
from harness.text import format_size, matches, parse_size, some
from harness.versions import version_key


def promised(platform: Platform) -> list[str]:
    """The keys that need a native program to check."""
    return [key for key in _PROMISES if getattr(platform, key) not in (None, False)]


def check_promise(
    key: str, platform: Platform, facts: Facts, says: str = "{} is promised", way_out: str = ""
) -> Check:
    """`says` tells who promised the value at its {}, and `way_out` what to do instead of keeping it."""
    check, only_for = _PROMISES[key]
    if only_for not in (None, facts.format):
        return unverifiable(key, f"it does not apply to {facts.format} files")
    result = check(platform, facts, says.replace("{}", str(getattr(platform, key))))
    if result.verdict == "fail":
        return replace(result, hint=f"{result.hint}, or {way_out or f'change `{key}`'}.")
    if facts.packed:  # what a packed file shows is only part of its needs
        hint = f"Release it unpacked, or drop {key} and run the cases in an old or bare container."
        return unverifiable(key, f"the file is packed with {facts.packer}, which hides what it needs", hint)
    return result


def unverifiable(key: str, reason: str, hint: str = "") -> Check:
    hint = hint or f"Remove {key} from this platform, or point `binary` at a file that can show it."
    return Check(key, "error", f"{key} cannot be verified: {reason}", hint)


def check_size(platform: Platform, facts: Facts) -> list[Check]:
    if platform.max_size is None:
        return []
    limit = parse_size(platform.max_size)
    size, most = format_size(facts.size), format_size(limit)
    if facts.size <= limit:
        return [Check("max_size", "pass", f"{size}, within {most}")]
    message = f"the binary is {size}, {format_size(facts.size - limit)} over the promised {most}"
    hint = "Look for debug symbols or newly bundled data, or raise max_size."
    return [Check("max_size", "fail", message, hint)]


def file_settles_cpu(level: str, facts: Facts) -> bool:
    """An ISA note can only disprove: most compilers leave it at the baseline whatever they emit."""
    return cpu_arch(level) in facts.cpu_features or (facts.isa_level or "") > level


def _min_glibc(platform: Platform, facts: Facts, said: str) -> Check:
    promise = str(platform.min_glibc)
    if facts.libc == "musl":
        message = f"it needs musl's loader ({facts.loader}), which a glibc system lacks"
        return Check("min_glibc", "fail", message, "Link it statically, build it for glibc")
    newer = sorted((need for need in facts.glibc_symbols if is_newer(need, promise)), key=version_key)
    if not newer:
        needs = f"glibc {facts.min_glibc}" if facts.min_glibc else "no particular glibc"
        return Check("min_glibc", "pass", f"needs {needs}; {said}")
    lines = "".join(f"\n  {need}: {some(facts.glibc_symbols[need])}" for need in newer[::-1][:4])
    message = f"it needs glibc {facts.min_glibc}, and {said}{lines}"
    hint = f"Build on a system with glibc {promise}, link statically with musl"
    return Check("min_glibc", "fail", message, hint)


def _static(platform: Platform, facts: Facts, said: str) -> Check:
    if facts.static is not False:
        return Check("static", "pass", "needs no loader and no library")
    needs = filter(None, [facts.loader, *facts.system_libraries, *facts.shipped_libraries, *facts.libraries])
    hint = "Link it statically (GraalVM: --static --libc=musl, Go: CGO_ENABLED=0, Rust: a musl target)"
    return Check("static", "fail", f"it is linked dynamically, and needs {some(list(needs))}", hint)


def _min_macos(platform: Platform, facts: Facts, said: str) -> Check:
    promise, target = str(platform.min_macos), platform.target.arch
    architectures = [target] if target in facts.architectures else facts.architectures
    floors = {architecture: facts.macos_by_architecture.get(architecture) for architecture in architectures}
    for architecture, floor in floors.items():
        if floor and is_newer(floor, promise) and (len(floors) == 1 or shuts_out_macs(architecture, floor)):
            message = f"it needs macOS {floor} on {architecture}, and {said}"
            hint = f"Build with MACOSX_DEPLOYMENT_TARGET={promise} (-mmacosx-version-min)"
            return Check("min_macos", "fail", message, hint)
    if None in floors.values():
        return unverifiable("min_macos", "the file states no oldest macOS")
    needs = ", ".join(f"{floor} on {architecture}" for architecture, floor in floors.items())
    return Check("min_macos", "pass", f"needs macOS {needs}; {said}")


def libraries_beyond(patterns: Iterable[str], facts: Facts) -> list[str]:
    """The needed libraries that match no pattern, by their whole name or its last part."""
    fold: Callable[[str], str] = str.lower if facts.format == "PE" else str
    allowed = [fold(pattern) for pattern in patterns]
    extra = [name for name in facts.libraries if not matches(fold(name), allowed)]
    return [name for name in extra if not matches(fold(name).rpartition("/")[2], allowed)]


def _libraries(platform: Platform, facts: Facts, said: str) -> Check:
    if extra := libraries_beyond(platform.libraries or [], facts):
        message = f"it needs {some(extra, 10)}, beyond the system's own libraries and those promised"
        hint = "A CI runner may have what users lack. Link it statically, ship it in the archive"
        return Check("libraries", "fail", message, hint)
    needs = some(facts.libraries, 10) or "nothing"
    return Check("libraries", "pass", f"needs {needs} beyond the system's own")


def _min_cpu(platform: Platform, facts: Facts, said: str) -> Check:
    promise = str(platform.min_cpu)
    architecture = cpu_arch(promise)
    if not architecture or not file_settles_cpu(promise, facts):
        reason = "the file does not state its needs, and only Linux programs run on an emulated processor"
        return unverifiable("min_cpu", reason, "Remove min_cpu from this platform.")
    hint = "Build with an older -march (for GraalVM, -march=compatibility)"
    if (facts.isa_level or "") > promise:
        return Check("min_cpu", "fail", f"its ISA note asks for {facts.isa_level}, and {said}", hint)
    features = facts.cpu_features[architecture]
    level = level_of(architecture, features)
    if extra := beyond(promise, architecture, features):
        message = f"it needs {level or 'a particular processor'} ({some(extra, 10)}), and {said}"
        return Check("min_cpu", "fail", message, hint)
    return Check("min_cpu", "pass", f"needs {level}; {said}")


# Each one's check, and the only format that it applies to.
_PROMISES = {
    "min_glibc": (_min_glibc, "ELF"),
    "static": (_static, "ELF"),
    "min_macos": (_min_macos, "Mach-O"),
    "libraries": (_libraries, None),
    "min_cpu": (_min_cpu, None),
}
