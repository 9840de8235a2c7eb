"""What a file says about itself, as values and as rows for people to read."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from harness.file_format import Format
from harness.platforms import CPU_LEVELS
from harness.text import format_size, some
from harness.versions import version_key

FACTS_VERSION = 5  # raise it when a reader changes, so that cached facts are read again
_FIRST_MACOS_ON_ARM64 = "11.0"


class Facts(Struct, frozen=True, kw_only=True):
    format: Format | Literal["other"]
    size: int = 0
    architectures: list[str] = []
    problem: str | None = None  # why it cannot be used at all; completes "the file is …"
    is_library: bool = False
    is_inert: bool = False  # an object file, debug symbols or .NET code, which no system loads as native code
    other_system: str | None = None  # such as FreeBSD
    packed: bool = False  # the real program is inside, so the needs below may not be all
    packer: str | None = None

    libraries: list[str] = []  # needed, and neither the system's own nor shipped with it
    system_libraries: list[str] = []
    shipped_libraries: list[str] = []
    delayed_libraries: list[str] = []  # those of `libraries` that Windows loads at their first use
    search_paths: list[str] = []  # its rpath
    passes_on_search_paths: bool = True  # to its libraries; ELF's RUNPATH does not

    static: bool | None = None
    loader: str | None = None
    libc: Literal["glibc", "musl"] | None = None
    min_glibc: str | None = None
    glibc_symbols: dict[str, list[str]] = {}  # by the version that they need
    min_glibcxx: str | None = None  # of libstdc++
    symbol_versions: dict[str, list[str]] = {}  # that the loader requires, by library
    unportable_symbols: list[str] = []  # that it imports, and some wheel's tag rules out

    min_macos: str | None = None
    macos_by_architecture: dict[str, str] = {}
    signature_problem: str | None = None  # of the arm64 code

    cpu_features: dict[str, list[str]] = {}  # all that it needs, by architecture
    isa_level: str | None = None  # from an ELF note: a lower bound only

    graalvm: str | None = None
    fallback: bool = False
    heap_alignment: int | None = None

    native_files: list[str] = []  # of a package, where these are the facts of several together


@cache
def systems() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("systems.toml").read_text("utf-8"))


def union(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(item for items in lists for item in items))


def is_newer(version: str, than: str) -> bool:
    return version_key(version) > version_key(than)


def shuts_out_macs(architecture: str, floor: str) -> bool:
    """No arm64 Mac runs anything older than macOS 11, so arm64 code that needs 11 shuts none out."""
    return architecture != "arm64" or is_newer(floor, _FIRST_MACOS_ON_ARM64)


def macos_floor(floors: Mapping[str, str]) -> str | None:
    telling = [floor for architecture, floor in floors.items() if shuts_out_macs(architecture, floor)]
    return max(telling or floors.values(), key=version_key, default=None)


def kind_of(facts: Facts) -> str:
    if facts.architectures:
        return f"{facts.format} for {' and '.join(facts.architectures)}"
    return {"zip": "a zip archive", "script": "a #! script"}.get(facts.format, "not a program")


def describe_facts(facts: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Labels and texts, from facts as a result stores them. What is not known gets no row."""
    get = facts.get
    linking = "static" if get("static") else ", ".join(filter(None, ["dynamic", get("libc")]))
    no_libraries = get("system_libraries") and not get("packed") and "only the system's own"
    stated = (get("cpu_features") or {}).items()
    levels = ", ".join(level_of(architecture, names) or " ".join(names) for architecture, names in stated)
    rows = {
        "Format": " ".join([get("format") or "", " + ".join(get("architectures") or [])]).strip(),
        "Problem": get("problem"),
        "Size": format_size(facts["size"]) if get("size") else None,
        "Packed": get("packed") and f"with {get('packer') or 'a packer'}, which hides what it needs",
        "Linking": get("static") is not None and linking,
        "glibc": get("min_glibc"),
        "macOS": get("min_macos"),
        "Libraries": ", ".join(get("libraries") or []) or no_libraries,
        "Shipped": ", ".join(get("shipped_libraries") or []),
        "Files": some(get("native_files") or [], 12),
        "Changed": ", ".join(get("changes") or []),
        "Processor": levels or (get("isa_level") and f"{get('isa_level')} at least"),
        "GraalVM": f"{get('graalvm')} (fallback image)" if get("fallback") else get("graalvm"),
        "Image": image_counts(facts),
    }
    return [(label, str(text)) for label, text in rows.items() if text]


def image_counts(facts: Mapping[str, Any]) -> str:
    return ", ".join(f"{number:,} {what}" for what, number in (facts.get("image") or {}).items())


def floor_of(facts: Mapping[str, Any]) -> str:
    """The least that it asks of a system, in a word or two."""
    if facts.get("packed"):
        return f"hidden by {facts.get('packer')}"
    if facts.get("static"):
        return "static"
    if facts.get("min_glibc"):
        return f"glibc {facts['min_glibc']}"
    if facts.get("min_macos"):
        return f"macOS {facts['min_macos']}"
    return facts.get("libc") or "-"


def beyond(level: str, architecture: str, features: Sequence[str]) -> list[str]:
    """The features that a processor of this level may lack."""
    levels = CPU_LEVELS[architecture]
    present = union(systems()["cpu_features"][older] for older in levels[: levels.index(level) + 1])
    return [name for name in features if name not in present]


def level_of(architecture: str, features: Sequence[str]) -> str | None:
    """The oldest level that has them all. After -march=native there may be none."""
    levels = CPU_LEVELS.get(architecture, ())
    return next((level for level in levels if not beyond(level, architecture, features)), None)
