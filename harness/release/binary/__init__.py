"""Facts read from ELF, Mach-O and PE files on any host, and the checks that every file gets."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from harness.file_format import NATIVE_FORMAT
from harness.platforms import JVM
from harness.release.artifact import Artifact
from harness.release.binary import claims, libraries, promises
from harness.release.binary.facts import Facts, describe_facts, is_newer, kind_of, level_of
from harness.release.binary.reading import fits, has_library_name, read_facts
from harness.result import Check
from harness.suite.model import Platform
from harness.text import decoded, matches

__all__ = ["Facts", "check_binary", "describe_facts", "needs_emulated_run", "promises_of", "read_facts"]

_SMALLEST_SAFE_ALIGNMENT = 16 * 1024
_WRONG_FILE = "Check the build job that makes this asset, and the platform's `asset` and `binary` keys."
_MAX_MANIFEST_BYTES = 1024**2
_PYTHON_DLL = "python3[0-9]*.dll"  # its name changes with the Python that an extension module is for


def check_binary(platform: Platform, artifact: Artifact, facts: Facts) -> list[Check]:
    format_check = check_format(platform, artifact, facts)
    checks = [format_check]
    keys = promises.promised(platform)
    if artifact.is_whole:
        checks += claims.check_damage(platform, artifact)
    checks += claims.check_claims(platform, artifact)
    if _is_loadable(platform, artifact, facts):
        checks += _check_start(artifact.binary.name, facts)
        checks += libraries.check_libraries(platform, artifact, facts)
        if needs_emulated_run(platform, facts):
            keys.remove("min_cpu")
        checks += [promises.check_promise(key, platform, facts) for key in keys]
    elif format_check.verdict == "fail":
        checks += [Check(key, "skipped", "the file is not this platform's program") for key in keys]
    else:
        checks += [promises.unverifiable(key, f"{artifact.binary.name} is no native program") for key in keys]
    return checks + promises.check_size(platform, facts)


def promises_of(platform: Platform, artifact: Artifact, facts: Facts) -> Platform:
    """The platform with the promises that its files keep today. A wheel's floor is that of its tag."""
    bare = replace(platform, min_glibc=None, min_macos=None, min_cpu=None, static=False, libraries=None)
    if facts.packed or not _is_loadable(platform, artifact, facts):
        return bare
    target = platform.target
    tagged = claims.tagged_floor(artifact, target)
    needs = ["python3*.dll" if matches(need.lower(), [_PYTHON_DLL]) else need for need in facts.libraries]
    lost = {need for _, need, fault in libraries.faults_of(bare, artifact, facts) if fault.is_certain}
    needs = [need for need in needs if need not in lost and not libraries.is_build_path(need)]
    promised = replace(bare, libraries=sorted(set(needs)))
    if features := facts.cpu_features.get(target.arch):
        promised = replace(promised, min_cpu=level_of(target.arch, features))
    if target.os == "macos":
        need = facts.macos_by_architecture.get(target.arch, facts.min_macos)
        if need and tagged and not (is_newer(need, tagged) and claims.shares_the_tag(need, tagged)):
            need = tagged
        return replace(promised, min_macos=need)
    if facts.static:
        return replace(promised, static=True, libraries=None)
    if facts.libc == "glibc":
        return replace(promised, min_glibc=tagged or facts.min_glibc)
    return promised


def needs_emulated_run(platform: Platform, facts: Facts) -> bool:
    """Whether `min_cpu` is left to a run of the cases on that processor. Only Linux can be emulated."""
    if platform.min_cpu is None or platform.target.os != "linux" or not fits(facts, "linux", ""):
        return False
    return not promises.file_settles_cpu(platform.min_cpu, facts)


def _is_loadable(platform: Platform, artifact: Artifact, facts: Facts) -> bool:
    return fits(facts, platform.target.os, "") and (not facts.is_library or _may_be_library(artifact))


def _may_be_library(artifact: Artifact) -> bool:
    """An addon or an extension module, or a library that was found and not named as the program."""
    return bool(artifact.packed or artifact.is_whole) and has_library_name(artifact.binary.name)


def check_format(platform: Platform, artifact: Artifact, facts: Facts) -> Check:
    name, target = artifact.binary.name, platform.target
    if facts.problem:
        return Check("format", "fail", f"{name} is {facts.problem}", _WRONG_FILE)
    if target == JVM:
        # A jar may begin with a script that starts it. A suite's own command may start anything.
        if facts.format == "zip" or (facts.format != "script" and platform.command is None):
            return _check_jar(artifact.binary, needs_main_class=platform.command is None)
        return Check("format", "skipped", f"{name} is no jar, so only running it can tell")
    if name.lower().endswith((".bat", ".cmd")) if target.os == "windows" else facts.format == "script":
        hint = "If it is a launcher, point `binary` at the program that it starts."
        return Check("format", "warn", f"{name} is a script, so its platform cannot be checked", hint)
    own_claims = [claim for claim in artifact.claims if artifact.is_whole and claim.could_be(target)]
    is_emulated = any(claims.is_emulated(claim, facts) for claim in own_claims)  # the claim's check says so
    if not fits(facts, target.os, target.arch) and not is_emulated:
        wanted = "x64 and arm64" if target.arch == "universal" else target.arch
        needs = f"{target} needs {NATIVE_FORMAT[target.os]} for {wanted}"
        return Check("format", "fail", f"{name} is {kind_of(facts)}, and {needs}", _WRONG_FILE)
    if facts.is_library and not _may_be_library(artifact):
        return Check("format", "fail", f"{name} is a shared library, not a program", _WRONG_FILE)
    libc = target.libc
    if facts.libc not in (libc, None) and (libc == "musl" or "gnu" in target.suffix):
        message = f"{name} needs {facts.libc} ({facts.loader}), and {target} has {libc}"
        return Check("format", "fail", message, f"Link it statically, or build it for {libc}.")
    if libc == "musl" and facts.packer == "UPX":
        message = f"{name} is packed with UPX, which hides whether it needs glibc"
        return Check("format", "warn", message, "Release it unpacked, or run it in a musl container.")
    return Check("format", "pass", kind_of(facts))


def _check_jar(path: Path, *, needs_main_class: bool) -> Check:
    import zipfile

    try:
        with zipfile.ZipFile(path) as jar:
            names = set(jar.namelist())
            manifest = b""
            if "META-INF/MANIFEST.MF" in names:
                with jar.open("META-INF/MANIFEST.MF") as stream:
                    manifest = stream.read(_MAX_MANIFEST_BYTES)
    except (zipfile.BadZipFile, ValueError, NotImplementedError, RuntimeError) as error:
        return Check("format", "fail", f"{path.name} is no jar, or a damaged one: {error}", _WRONG_FILE)
    headers: dict[str, str] = {}
    # A long line goes on after a space.
    for line in "\n".join(decoded(manifest).splitlines()).replace("\n ", "").splitlines():
        key, _, value = line.partition(":")
        headers.setdefault(key.lower(), value.strip())
    main_class = headers.get("main-class", "")
    if main_class and "class-path" in headers:
        return Check("format", "pass", "a jar")  # its classes may all lie in the jars that it names
    if not any(name.endswith(".class") for name in names):
        return Check("format", "fail", f"{path.name} is a zip archive with no Java class in it", _WRONG_FILE)
    file = f"/{main_class.replace('.', '/')}.class"
    if main_class and not any(f"/{name}".endswith(file) for name in names):
        return Check("format", "fail", f"{path.name} does not hold its Main-Class, {main_class}", _WRONG_FILE)
    if not main_class and needs_main_class:
        hint = "Release the runnable jar, or say how to start this one with the platform's `command`."
        return Check("format", "fail", f"{path.name} names no Main-Class, so `java -jar` refuses it", hint)
    return Check("format", "pass", "a jar")


def _check_start(name: str, facts: Facts) -> Iterator[Check]:
    """What keeps a program of the right format from starting on some machines."""
    if facts.signature_problem:
        hint = "Sign it last, after stripping or patching: `codesign --force --sign - FILE` is enough."
        yield Check("signature", "fail", f"macOS on arm64 will kill {name}: {facts.signature_problem}", hint)
    elif facts.format == "Mach-O" and "arm64" in facts.architectures:
        yield Check("signature", "pass", "signed, and every page matches its hash")
    if facts.fallback:
        message = "this is a GraalVM fallback image: it starts a JDK, which users may not have"
        hint = "Build with --no-fallback, and add the metadata that the build then asks for."
        yield Check("fallback", "warn", message, hint)
    alignment = facts.heap_alignment
    if facts.architectures == ["arm64"] and alignment and alignment < _SMALLEST_SAFE_ALIGNMENT:
        message = f"its heap is aligned to {alignment:,} bytes, so it may not start with 16 or 64 KiB pages"
        hint = "Build with -H:PageSize=65536, the default from GraalVM for JDK 23 on."
        yield Check("page-size", "warn", message, hint)
