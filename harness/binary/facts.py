"""What a file says about itself."""

from typing import Literal

from msgspec import Struct

FACTS_VERSION = 1  # raise it when a reader changes, so that cached facts are read again

Format = Literal["ELF", "Mach-O", "PE", "zip", "script", "other"]


class Facts(Struct, frozen=True, kw_only=True):
    format: Format
    size: int = 0
    architectures: list[str] = []
    problem: str | None = None  # why it cannot be used at all; completes "the file is …"
    is_library: bool = False
    packed: bool = False  # the real program is inside, so the needs below may not be all
    packer: str | None = None

    libraries: list[str] = []  # needed, and neither the system's own nor shipped with it
    system_libraries: list[str] = []
    shipped_libraries: list[str] = []
    search_paths: list[str] = []  # its rpath
    passes_on_search_paths: bool = True  # to its libraries; ELF's RUNPATH does not

    static: bool | None = None
    loader: str | None = None
    libc: Literal["glibc", "musl"] | None = None
    min_glibc: str | None = None
    glibc_symbols: dict[str, list[str]] = {}  # by the version that they need

    min_macos: str | None = None
    macos_by_architecture: dict[str, str] = {}
    signature_problem: str | None = None  # of the arm64 code

    cpu_features: dict[str, list[str]] = {}  # all that it needs, by architecture
    isa_level: str | None = None  # from an ELF note: a lower bound only

    graalvm: str | None = None
    fallback: bool = False
    heap_alignment: int | None = None


class Damaged(Exception):
    """Its message completes "the file is …"."""


def require_length(needed: int, size: int) -> None:
    if needed > size:
        raise Damaged(f"cut short: its header describes {needed:,} bytes, and it has {size:,}")


def as_text(name: str | bytes) -> str:
    """lief gives bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode("utf-8", "replace")
