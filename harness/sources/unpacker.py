"""Writing an archive's members under one folder, and refusing those that would leave it."""

import os
import re
import shutil
import time
from pathlib import Path
from typing import IO

from harness.errors import BrokenRelease
from harness.files import hash_file
from harness.sources.contents import Member, stamp_of

MAX_UNPACKED_BYTES = 4 * 1024**3
MAX_MEMBERS = 100_000
MAX_DEPTH = 100
MAX_LINK_HOPS = 40
CHUNK = 1024**2

_ZEROS = bytes(CHUNK)
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")
_NATIVE_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


class Unpacker:
    """Symbolic links are made last, so nothing is ever written through one."""

    def __init__(self, root: Path, asset: str) -> None:
        root.mkdir(parents=True)
        self._root = root
        self._asset = asset
        self._executable: dict[str, bool] = {}
        self._links: dict[str, str] = {}
        self._size = 0
        self._members = 0

    def unsafe(self, problem: str) -> BrokenRelease:
        hint = "Pack only plain files, folders and links, with paths that stay inside the archive."
        return BrokenRelease("archive", f"the archive {self._asset} {problem}", hint)

    def check_limits(self, size: int, members: int) -> None:
        if size > MAX_UNPACKED_BYTES or members > MAX_MEMBERS:
            excess = (
                "unpacks past 4 GiB" if size > MAX_UNPACKED_BYTES else f"has over {MAX_MEMBERS:,} members"
            )
            raise BrokenRelease(
                "archive", f"the archive {self._asset} {excess}", "Check what the packing step took in."
            )

    def adopt(self, name: str, file: Path) -> None:
        """Take over a bare file. A download has no mode, so it gets its exec bit here."""
        name = self._admit(name)
        file.rename(self._root / name)
        self._executable[name] = True

    def add_folder(self, name: str) -> None:
        (self._root / self._admit(name)).mkdir(exist_ok=True)

    def add_file(self, name: str, stream: IO[bytes], size: int | None, executable: bool) -> None:
        name = self._admit(name)
        self.check_limits(self._size + (size or 0), 0)
        with (self._root / name).open("wb") as file:
            while chunk := stream.read(CHUNK):
                self._size += len(chunk)
                self.check_limits(self._size, 0)
                if chunk == _ZEROS:  # a hole keeps a bomb of zeros off the disk
                    file.seek(CHUNK, os.SEEK_CUR)
                else:
                    file.write(chunk)
            file.truncate()
        self._executable[name] = executable

    def add_hardlink(self, name: str, target: str) -> None:
        target = self._inside(target)
        if target not in self._executable:
            raise self.unsafe(f"links {name!r} to {target!r}, which is no file in it")
        if self._inside(name) != target:
            with (self._root / target).open("rb") as stream:
                self.add_file(name, stream, None, self._executable[target])

    def add_symlink(self, name: str, target: str) -> None:
        self._links[self._admit(name)] = target

    def finish(self) -> tuple[dict[str, Member], dict[str, str]]:
        ends = {link: self._follow(link) for link in self._links}
        if not self._executable:
            raise BrokenRelease("archive", f"{self._asset} holds no files", "Check the packing step.")
        files = {name: self._seal(name, executable) for name, executable in self._executable.items()}
        for link, target in self._links.items():
            path = self._root / link
            if os.path.lexists(path):
                raise self.unsafe(f"stores {link!r} as a link and writes to it or through it")
            if os.name != "nt":
                path.symlink_to(target)
            elif ends[link] in files:  # on Windows a link takes a privilege
                self._size += files[ends[link]].stamp[0]
                self.check_limits(self._size, 0)
                shutil.copyfile(self._root / ends[link], path)
        return files, ends

    def _admit(self, name: str) -> str:
        self._members += 1
        self.check_limits(0, self._members)
        name = self._inside(name)
        (self._root / name).parent.mkdir(parents=True, exist_ok=True)
        return name

    def _inside(self, name: str) -> str:
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if _ABSOLUTE.match("/".join(parts)) or name.startswith("/") or ".." in re.split(r"[/\\]", name):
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
                if _ABSOLUTE.match(target):
                    raise self.unsafe(escape)
                if (hops := hops + 1) > MAX_LINK_HOPS or not 0 < len(target) <= 4096:
                    raise self.unsafe(f"holds the link {link!r}, which leads nowhere")
                ahead += target.split("/")[::-1]
            elif part not in ("", "."):
                reached.append(part)
        return "/".join(reached)

    def _seal(self, name: str, executable: bool) -> Member:
        path = self._root / name
        with path.open("rb") as file:
            head = file.read(4)
        is_native = head in _NATIVE_MAGIC and not name.endswith(".class")
        path.chmod(0o755 if executable else 0o644)
        earlier = time.time() - 10  # so that a write within the same clock tick still moves the stamp
        os.utime(path, (earlier, earlier))
        is_program = is_native or (executable and head.startswith(b"#!"))
        return Member(hash_file(path), executable, is_program, stamp_of(path))
