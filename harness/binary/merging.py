"""The needs of several parts, as one."""

from collections.abc import Iterable, Mapping

from harness.versions import version_key

_FIRST_MACOS_ON_ARM64 = "11.0"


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
