"""Where the cache is, a file's hash, and how a file is written whole or not at all."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

_RENAME_PAUSES = (0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0) if os.name == "nt" else ()


def cache_folder() -> Path:
    if moved := os.environ.get("NATIVE_SMOKE_CACHE"):
        return Path(moved).absolute()
    import platformdirs

    return platformdirs.user_cache_path("native-smoke", appauthor=False)


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def write_whole(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, never a part. It keeps its mode."""
    if path.exists() and not path.is_file():  # /dev/stdout or a pipe must not be replaced
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}.part")
    try:
        with partial.open("wb") as file:
            with suppress(OSError):  # the file is new, or its file system has no modes
                partial.chmod(path.stat().st_mode & 0o777)
            file.write(data)
        rename(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def rename(path: Path, to: Path) -> Path:
    """On Windows a virus scanner holds a new file open for a moment, and that stops its folder's rename."""
    for pause in _RENAME_PAUSES:
        with suppress(PermissionError):
            return path.replace(to)
        time.sleep(pause)
    return path.replace(to)
