"""Writes an archive's members into one folder, which none of them can leave, and records each."""

import hashlib
import os
import posixpath
import shutil
import stat
import time
from pathlib import Path
from typing import IO

from harness.errors import BrokenRelease
from harness.file_format import format_of, is_native_code
from harness.files import hash_file, rename
from harness.interrupts import raise_if_stopped
from harness.release.artifact import Unpacked, UnpackedFile, is_system_package, stamp_of
from harness.release.binary.reading import is_named_as_native

MAX_UNPACKED_BYTES = 4 * 1024**3
MAX_MEMBERS = 100_000
MAX_DEPTH = 100
MAX_LINK_HOPS = 40
CHUNK = 1024**2

_ZEROS = bytes(CHUNK)
_FOLDER_ACCESS = stat.S_IRUSR | stat.S_IXUSR


class Unpacker:
    """Symbolic links are made last, so nothing is ever written through one.

    With `in_part`, a member that no check opens is read to its end and listed, but not written.
    """

    def __init__(self, root: Path, asset: str, *, in_part: bool = False) -> None:
        root.mkdir(parents=True)
        self._root = root
        self._asset = asset
        self._in_part = in_part
        self._files: dict[str, UnpackedFile] = {}
        self._links: dict[str, str] = {}
        self._shut: dict[str, int] = {}
        self._size = 0
        self._members = 0

    def unsafe(self, problem: str) -> BrokenRelease:
        hint = "Pack only plain files, folders and links, with paths that stay inside the archive."
        return BrokenRelease("archive", f"the archive {self._asset} {problem}", hint)

    def check_limits(self, size: int, members: int) -> None:
        if size > MAX_UNPACKED_BYTES or members > MAX_MEMBERS:
            message = f"the archive {self._asset} unpacks past 4 GiB, or has over {MAX_MEMBERS:,} members"
            raise BrokenRelease("archive", message, "Check what the packing step took in.")

    def adopt(self, name: str, file: Path) -> None:
        """Take over a bare file. A download has no mode, so it gets its exec bit here."""
        name = self._admit(name)
        self._seal(name, hash_file(rename(file, self._place(name))), executable=True)

    def add_folder(self, name: str, mode: int | None) -> None:
        """`mode` is None where the archive stores none."""
        name = self._admit(name)
        if not self._in_part:
            self._place(name).mkdir(exist_ok=True)
        self._note_access(f"{name or '.'}/", mode, _FOLDER_ACCESS)

    def add_file(self, name: str, stream: IO[bytes], size: int | None, mode: int | None) -> None:
        name = self._admit(name)
        self._note_access(name, mode, stat.S_IRUSR)
        self.check_limits(self._size + (size or 0), 0)
        executable, start = bool((mode or 0) & stat.S_IXUSR), self._size
        chunk = self._next_chunk(stream)
        # The checks open a wheel's metadata, its native files, and what may be a damaged one.
        may_be_native = (
            "." not in posixpath.basename(name) or is_native_code(chunk) or is_named_as_native(name)
        )
        if self._in_part and not may_be_native and ".dist-info/" not in name:
            while chunk:
                chunk = self._next_chunk(stream)
            self._files[name] = UnpackedFile(self._size - start, executable)
            return
        digest = hashlib.sha256()
        with self._place(name).open("wb") as file:
            while chunk:
                digest.update(chunk)
                if chunk == _ZEROS:  # a hole keeps a bomb of zeros off the disk
                    file.seek(CHUNK, os.SEEK_CUR)
                else:
                    file.write(chunk)
                chunk = self._next_chunk(stream)
            file.truncate()
        self._seal(name, digest.hexdigest(), executable=executable)

    def _next_chunk(self, stream: IO[bytes]) -> bytes:
        raise_if_stopped()
        chunk = stream.read(CHUNK)
        self._size += len(chunk)
        self.check_limits(self._size, 0)
        return chunk

    def _note_access(self, name: str, mode: int | None, needed: int) -> None:
        self._shut.pop(name, None)  # the last entry of a name wins
        if mode is not None and mode & needed != needed:
            self._shut[name] = stat.S_IMODE(mode)

    def add_hardlink(self, name: str, target: str) -> None:
        target = self._inside(target)
        if target not in self._files:
            raise self.unsafe(f"links {name!r} to {target!r}, which is no file in it")
        if self._inside(name) != target:
            with (self._root / target).open("rb") as stream:
                self.add_file(name, stream, None, 0o755 if self._files[target].executable else 0o644)

    def add_symlink(self, name: str, target: str) -> None:
        name = self._admit(name)
        if target.startswith("/") and is_system_package(self._asset):  # which is installed at the root
            target = posixpath.relpath(target, posixpath.dirname(f"/{name}"))
        self._links[name] = target

    def finish(self, sha256: str) -> Unpacked:
        ends = {link: self._follow(link) for link in self._links}
        root, files = self._root, self._files
        if not files:
            raise BrokenRelease("archive", f"{self._asset} holds no files", "Check the packing step.")
        places = {link: self._place(link) for link in self._links}  # all folders, before any link
        for link, target in self._links.items():
            path = places[link]
            if link in files or os.path.lexists(path):
                raise self.unsafe(f"stores {link!r} as a link and writes to it or through it")
            if os.name != "nt":
                path.symlink_to(target)
            elif ends[link] in files and files[ends[link]].stamp:  # on Windows a link takes a privilege
                self._size += files[ends[link]].size
                self.check_limits(self._size, 0)
                shutil.copyfile(root / ends[link], path)
        return Unpacked(asset=self._asset, sha256=sha256, root=root, files=files, links=ends, shut=self._shut)

    def _admit(self, name: str) -> str:
        self._members += 1
        self.check_limits(0, self._members)
        return self._inside(name)

    def _place(self, name: str) -> Path:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _inside(self, name: str) -> str:
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if _is_absolute(name) or _is_absolute("/".join(parts)) or ".." in name.replace("\\", "/").split("/"):
            raise self.unsafe(f"escapes its folder with the path {name!r}")
        if len(parts) > MAX_DEPTH:
            raise self.unsafe(f"nests folders more than {MAX_DEPTH} deep")
        if os.name == "nt" and ":" in name:
            raise self.unsafe(f"holds {name!r}, which Windows cannot store")
        return "/".join(parts)

    def _follow(self, link: str) -> str:
        """Where a link ends, walked as the kernel would: a chain of harmless links can lead outside."""
        reached: list[str] = []
        ahead = link.split("/")[::-1]
        hops = 0
        escape = f"escapes its folder with the link {link!r} to {self._links[link]!r}"
        while ahead:
            part = ahead.pop()
            if part == "..":
                if not reached:
                    raise self.unsafe(escape)
                reached.pop()
            elif (target := self._links.get("/".join([*reached, part]))) is not None:
                if _is_absolute(target):
                    raise self.unsafe(escape)
                if (hops := hops + 1) > MAX_LINK_HOPS or not 0 < len(target) <= 4096:
                    raise self.unsafe(f"holds the link {link!r}, which leads nowhere")
                ahead += target.split("/")[::-1]
            elif part not in ("", "."):
                reached.append(part)
        return "/".join(reached)

    def _seal(self, name: str, sha256: str, *, executable: bool) -> None:
        path = self._root / name
        with path.open("rb") as file:
            head = file.read(64)
            file.seek(int.from_bytes(head[60:], "little"))
            is_pe = format_of(head) == "PE" and file.read(4) == b"PE\0\0"
        is_unix = format_of(head) in ("ELF", "Mach-O")
        path.chmod(0o755 if executable else 0o644)
        earlier = time.time() - 10  # so that a write within the same clock tick still moves the stamp
        os.utime(path, (earlier, earlier))
        is_program = is_unix or (executable and format_of(head) == "script")
        stamp = stamp_of(path)
        self._files[name] = UnpackedFile(stamp[0], executable, sha256, stamp, is_program, is_unix or is_pe)


def _is_absolute(path: str) -> bool:
    """On any system."""
    return path.startswith(("/", "\\")) or (path[:1].isalpha() and path[1:2] == ":")
