"""Which files of a release hold programs, which is a platform's own, and whether users could start it."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.errors import BrokenRelease, SuiteError
from harness.file_format import is_native_code, start_of
from harness.platforms import claim_in_name
from harness.release.artifact import Artifact, Unpacked
from harness.release.binary import reading
from harness.release.binary.promises import promised
from harness.release.binary.reading import files_for, has_library_name, is_wheel_script, native_files
from harness.release.source_name import parse_source
from harness.suite.model import Platform
from harness.text import count, some

NOT_OPENED = "a format that is not opened"
_CHECKSUM = "a checksum or a signature"
_NO_PROGRAM = {
    _CHECKSUM: (
        r"\.(sha[0-9]+(sum)?|md5|b3|sig|asc|minisig|pem|cert|crt|pub|sigstore|bundle|att)$"
        r"|(^|[-_./])(sha[0-9]*sums?|checksums?)([-_.]|$)"
    ),
    "no native file": r"\.(txt|md|jsonl?|ya?ml|toml|xml|html|pdf|spdx|sbom|[dh]|wasm|zsync|sh|ps1|rb|js)$",
    NOT_OPENED: (r"\.(apk|msi|msix|dmg|pkg|snap|nupkg|7z|rar|lz4?|lzma|br|pkg\.tar\.\w+)$"),
    "debug symbols": r"\.(pdb|dwp|debug|dsym)(\.|/|$)|[-_.](dsym|pdb|debuginfo|dbgsym|symbols)[-_.]",
    "source code": r"(^|[-_./])(src|sources?|vendor(ed)?)(-[0-9.]+)?\.(tar|tgz|zip|jar|rpm)",
    "a static library or an object file": r"\.(a|lib|rlib|rmeta|o|obj)$",
}
_CODE_NAME = r"(?i)\.(exe|zip|whl|jar|deb|rpm|tar|t?gz|t?xz|t?bz2?|t?zstd?)$"
_SHUT_HINT = "Likely cause: a chmod 644 that also hit folders. Run chmod -R u+rwX,go+rX just before packing."
_EXEC_BIT_HINT = (
    "Likely cause: it passed through actions/upload-artifact, or was packed on Windows. "
    "Run chmod +x on it just before packing."
)

Launchers = Callable[[], list[Unpacked]]  # they are fetched only if an exec bit is missing


class Offer(NamedTuple):
    """The files of a release that may hold native code, before any is fetched."""

    names: list[str]  # each as `find` takes it
    passed_over: dict[str, str]  # the others, and why


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def matching(pattern: str, names: Collection[str]) -> list[str]:
    pattern = pattern.removeprefix("./")
    if pattern in names:
        return [pattern]
    return sorted(name for name in names if fnmatchcase(name, pattern))


def offer_by_name(names: Iterable[str]) -> Offer:
    """What may be a program or an archive of one, and what cannot."""
    offer = Offer([], {})
    for name in names:
        if reason := next((why for why, form in _NO_PROGRAM.items() if re.search(form, name, re.I)), None):
            offer.passed_over[name] = reason
        else:
            offer.names.append(name)
    return offer


def offer_in_folder(folder: Path, paths: Mapping[str, Path]) -> Offer:
    """A build folder holds much else, so only what begins like a program or is named as code is taken."""
    candidates, passed_over = offer_by_name(paths)
    # A program may be named like a checksum file.
    doubtful = [name for name, reason in passed_over.items() if reason == _CHECKSUM]
    files = {name for name in candidates + doubtful if paths[name].is_file()}
    natives = {name for name in files if is_native_code(start_of(paths[name]))}
    taken = natives | reading.lost_siblings(candidates, natives)
    wanted = []
    for name in sorted(taken.union(candidates)):
        path, claim = paths[name], claim_in_name(posixpath.basename(name))
        # A file that is named for a platform is taken whatever it holds, so that an empty one is noticed.
        is_named_as_code = (claim.os and claim.arch) or re.search(_CODE_NAME, name)
        if path.is_symlink() and path.resolve().is_relative_to(folder.resolve()):
            passed_over[name] = "a link"
        elif name in files and (name in taken or is_named_as_code):
            wanted.append(name)
            passed_over.pop(name, None)
        else:
            passed_over[name] = "no native file"
    return Offer(wanted, passed_over)


def choose_program(unpacked: Unpacked, platform: Platform, source: str, launchers: Launchers) -> Artifact:
    """Fails if users could not start it."""
    # With `npm`, a suite may run a package's script that loads its addon.
    is_whole = platform.binary is None and bool(unpacked.packed) and source != "npm"
    if platform.binary:
        names = [_named(unpacked, platform.binary)]
    elif is_whole and native_files(unpacked):
        names = programs_of(unpacked, platform, source)
    elif is_whole and promised(platform):
        message = f"{unpacked.asset} holds no native file\n  It holds: {some(sorted(unpacked.files), 8)}"
        raise BrokenRelease("asset", message, "Check the step that packs it.")
    else:
        names = [_obvious(unpacked, platform)]
    # pip and npm set the modes themselves. tar and unzip keep them.
    if unpacked.shut and not unpacked.packed and platform.target.os != "windows":
        modes = some([f"{name} ({mode:04o})" for name, mode in unpacked.shut.items()])
        message = f"once {unpacked.asset} is unpacked, no user but root can open {modes}"
        raise BrokenRelease("archive", message, _SHUT_HINT)
    for name in names if platform.target.os in ("linux", "macos") else ():
        is_beside = posixpath.dirname(name) == posixpath.dirname(names[0])
        is_loaded = name != names[0] and native_files(unpacked)[name].is_library  # whatever its name
        if is_beside and not is_loaded and _lacks_exec_bit(unpacked, name, source, launchers):
            stored = f"{name} is stored in {unpacked.asset} without its exec bit"
            raise BrokenRelease("exec-bit", f"{stored}, so users get 'Permission denied'", _EXEC_BIT_HINT)
    return replace(unpacked.as_artifact(platform.name, names[0]), is_whole=is_whole)


def programs_of(unpacked: Unpacked, platform: Platform, source: str) -> list[str]:
    """The platform's native files, the main one first. With none that fits, the one to blame."""
    natives = native_files(unpacked)
    files = files_for(platform.target, natives) or natives
    project = parse_source(source).name.rpartition("/")[2]
    largest = max((facts.size for facts in files.values()), default=0)

    def rank(name: str) -> tuple[bool, bool, bool, int]:
        is_program = not files[name].is_library and not has_library_name(name)
        is_namesake = posixpath.basename(name).partition(".")[0] == project
        # An addon of 20 MB is the tool, and a program of 200 kB beside it is a helper.
        is_large = files[name].size * 10 > largest
        return is_wheel_script(name), is_namesake, is_program and is_large, files[name].size

    return sorted(files, key=rank, reverse=True)


def _lacks_exec_bit(unpacked: Unpacked, name: str, source: str, launchers: Launchers) -> bool:
    """npm sets it on a `bin`, and many a launcher sets it before it starts the program."""
    if unpacked.member(name).executable or has_library_name(name):
        return False
    if not unpacked.packed or is_wheel_script(name) or source == "npm":
        return True
    if unpacked.is_wheel:
        return not unpacked.mentions("chmod")
    from harness.release.sources.npm import manifest_of

    is_bin = name.partition("/")[2] in map(posixpath.normpath, manifest_of(unpacked.root).bin.values())
    return not is_bin and not any(package.mentions("chmod") for package in [unpacked, *launchers()])


def _named(unpacked: Unpacked, pattern: str) -> str:
    linked = {link: unpacked.files[end] for link, end in unpacked.links.items() if end in unpacked.files}
    members = unpacked.files | linked
    namesakes = [name for name in members if name.rpartition("/")[2] == pattern]
    matches = matching(pattern, members) or namesakes
    if len(matches) == 1:
        return matches[0]
    if matches:
        problem = f"{len(matches)} files in {unpacked.asset} match {pattern}: {some(sorted(matches), 12)}"
    else:
        programs_first = sorted(members, key=lambda name: (not members[name].is_program, name))
        content = f"It holds: {some(programs_first, 12)}" if unpacked.is_archive else "It is no archive."
        problem = f"{unpacked.asset} holds no {pattern}\n  {content}"
    raise BrokenRelease("asset", problem, "Correct the archive's layout, or `binary` in the suite.")


def _obvious(unpacked: Unpacked, platform: Platform) -> str:
    names = sorted(unpacked.files)
    if len(names) == 1:
        return names[0]
    if suffix := {"jvm": ".jar", "windows": ".exe"}.get(platform.target.os):
        programs = [name for name in names if name.lower().endswith(suffix)]
    else:
        programs = [name for name in names if unpacked.files[name].is_program and not has_library_name(name)]
    if len(programs) == 1:
        return programs[0]
    message = f"{unpacked.asset} holds {count(len(names), 'file')}, and which is the program is not obvious"
    hint = f"Name it with `binary` in [platforms.{platform.name}]."
    raise SuiteError(f"{message}: {some(programs or names, 12)}", hint)
