"""Where the cache is, and how a file is written whole or not at all."""

import os
from pathlib import Path


def cache_folder() -> Path:
    if moved := os.environ.get("NATIVE_SMOKE_CACHE"):
        return Path(moved).absolute()
    import platformdirs

    return platformdirs.user_cache_path("native-smoke", appauthor=False)


def write_whole(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    if path.exists() and not path.is_file():  # /dev/stdout or a pipe must not be replaced
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}.part")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
