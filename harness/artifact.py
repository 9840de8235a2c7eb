"""What a source hands to the later stages."""

from pathlib import Path

from msgspec import Struct


class Artifact(Struct, frozen=True, kw_only=True):
    """One platform's released file, verified and ready to run."""

    platform: str
    asset: str  # the file's name in the release
    sha256: str  # of the asset, as users download it
    root: Path  # a folder in the cache that holds the binary, and the rest of its archive
    binary: Path
    binary_sha256: str
    verified_by: tuple[str, ...] = ()  # in words: "checksums.txt", "GitHub's digest"
