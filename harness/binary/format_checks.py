"""The checks that every binary gets, whatever is promised."""

from harness.artifact import Artifact
from harness.binary.facts import Facts
from harness.platforms import JVM, Target
from harness.result import Check

FORMATS = {"linux": "ELF", "macos": "Mach-O", "windows": "PE"}
_SMALLEST_SAFE_ALIGNMENT = 16 * 1024
_WRONG_FILE = "Check the build job that makes this asset, and the platform's `asset` and `binary` keys."


def check_format(target: Target, artifact: Artifact, facts: Facts) -> Check:
    name = artifact.binary.name
    if facts.problem:
        return Check("format", "fail", f"{name} is {facts.problem}", _WRONG_FILE)
    if target == JVM:
        if facts.format == "zip":
            return Check("format", "pass", "a jar")
        return Check("format", "skipped", f"{name} is no jar, so only running it can tell")
    if name.lower().endswith((".bat", ".cmd")) if target.os == "windows" else facts.format == "script":
        hint = "If it is a launcher, point `binary` at the program that it starts."
        return Check("format", "warn", f"{name} is a script, so its platform cannot be checked", hint)
    wanted = ["x64", "arm64"] if target.arch == "universal" else [target.arch]
    if facts.format != FORMATS[target.os] or not set(wanted) <= set(facts.architectures):
        message = (
            f"{name} is {_kind(facts)}, and {target} needs {FORMATS[target.os]} for {' and '.join(wanted)}"
        )
        return Check("format", "fail", message, _WRONG_FILE)
    if facts.is_library:
        return Check("format", "fail", f"{name} is a shared library, not a program", _WRONG_FILE)
    return _check_libc(target, name, facts) or Check("format", "pass", _kind(facts))


def _kind(facts: Facts) -> str:
    if facts.architectures:
        return f"{facts.format} for {' and '.join(facts.architectures)}"
    return {"zip": "a zip archive", "script": "a #! script"}.get(facts.format, "not a program")


def _check_libc(target: Target, name: str, facts: Facts) -> Check | None:
    wanted = "musl" if "musl" in target.suffix else "glibc" if "gnu" in target.suffix else None
    if wanted and facts.libc not in (wanted, None):
        message = f"{name} needs {facts.libc} ({facts.loader}), and {target} has {wanted}"
        return Check("format", "fail", message, f"Link it statically, or build it for {wanted}.")
    if wanted == "musl" and facts.packer == "UPX":
        message = f"{name} is packed with UPX, which hides whether it needs glibc"
        return Check("format", "warn", message, "Release it unpacked, or run it in a musl container.")
    return None


def check_signature(artifact: Artifact, facts: Facts) -> list[Check]:
    if facts.format != "Mach-O" or "arm64" not in facts.architectures:
        return []
    if not facts.signature_problem:
        return [Check("signature", "pass", "signed, and every page matches its hash")]
    message = f"macOS on arm64 will kill {artifact.binary.name}: {facts.signature_problem}"
    hint = (
        "Sign it as the last step, after stripping or patching: `codesign --force --sign - FILE` is enough."
    )
    return [Check("signature", "fail", message, hint)]


def warn_of_graalvm_traps(facts: Facts) -> list[Check]:
    warnings = []
    if facts.fallback:
        message = "this is a GraalVM fallback image: it starts a JDK, which users may not have"
        hint = "Build with --no-fallback, and add the metadata that the build then asks for."
        warnings.append(Check("fallback", "warn", message, hint))
    alignment = facts.heap_alignment
    if facts.architectures == ["arm64"] and alignment and alignment < _SMALLEST_SAFE_ALIGNMENT:
        message = (
            f"the image's heap is aligned to {alignment:,} bytes, "
            "so it may not start on arm64 systems with 16 or 64 KiB pages"
        )
        hint = "Build with -H:PageSize=65536, the default from GraalVM for JDK 23 on."
        warnings.append(Check("page-size", "warn", message, hint))
    return warnings
