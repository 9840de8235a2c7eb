"""Files into and out of a container as tar streams, so that the engine need not see this machine's."""

import io
import os
import posixpath
import tarfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from docker import APIClient
from docker.errors import DockerException

from harness import tree
from harness.artifact import Artifact
from harness.runners.layout import Layout, with_folders
from harness.tree import FOLDER, Entry, Tree

_TAR_TYPES = {"file": tarfile.REGTYPE, "folder": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}


def pack_release(artifact: Artifact, into: IO[bytes]) -> None:
    """Readable by any user, whatever this machine's umask was."""
    binary = f"./{artifact.binary.relative_to(artifact.root).as_posix()}"

    def for_everyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
        runs = member.isdir() or member.mode & 0o100 or (os.name == "nt" and member.name == binary)
        member.mode = 0o755 if runs else 0o644
        member.uid = member.gid = 0
        return member

    with tarfile.open(fileobj=into, mode="w") as archive:
        archive.add(artifact.root.resolve(), ".", filter=for_everyone)


def pack_scratch(layout: Layout, files: Tree, owner: tuple[int, int]) -> bytes:
    """To be unpacked in the folder that holds the scratch folder."""
    entries = dict.fromkeys((layout.home, layout.temp, layout.repo), FOLDER)
    entries |= {f"{layout.repo}/{name}": entry for name, entry in files.items()}
    holder = posixpath.dirname(layout.scratch) + "/"
    relative = {path.removeprefix(holder): entry for path, entry in entries.items()}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, entry in with_folders(relative).items():
            member = tarfile.TarInfo(name)
            member.type = _TAR_TYPES[entry.kind]
            member.uid, member.gid = owner
            member.mtime = int(time.time())
            member.mode = 0o755 if entry.executable or entry.kind == "folder" else 0o644
            if holder + name == layout.temp:  # a tmpfs mounted here takes this mode, and is root's
                member.mode = 0o1777
            if entry.kind == "link":
                member.linkname = os.fsdecode(entry.data)
            else:
                member.size = len(entry.data)
            archive.addfile(member, io.BytesIO(entry.data))
    return packed.getvalue()


def fetch_tree(api: APIClient, container: str, folder: str) -> Tree | None:
    """Empty if the folder is gone, None if it has outgrown the limit."""
    entries: dict[str, Entry] = {}
    size = 0
    with _download(api, container, folder) as members:
        for member, content in members:
            if (size := size + member.size) > tree.MAX_TREE_BYTES:
                return None
            name = member.name.partition("/")[2]
            if member.islnk():
                entries[name] = entries[member.linkname.partition("/")[2]]
            elif name:
                entries[name] = _entry(member, content)
    return dict(sorted(entries.items()))


def fetch_file(api: APIClient, container: str, path: str, limit: int) -> bytes | None:
    """At most one byte past the limit. None unless it is a plain file."""
    with _download(api, container, path) as members:
        _, content = next(members, (None, None))
        return content.read(limit + 1) if content else None


def _entry(member: tarfile.TarInfo, content: IO[bytes] | None) -> Entry:
    if content:
        return Entry(content.read(), "file", bool(member.mode & 0o100))
    if member.issym():
        return Entry(os.fsencode(member.linkname), "link")
    return FOLDER if member.isdir() else Entry(kind="special")


@contextmanager
def _download(
    api: APIClient, container: str, path: str
) -> Iterator[Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]]:
    # Not get_archive: its stream cannot be closed early, and the engine locks the container until it is.
    url = f"{api.base_url}/v{api.api_version}/containers/{container}/archive"
    headers = {"Accept-Encoding": "identity"}
    with api.get(url, params={"path": path}, headers=headers, stream=True, timeout=api.timeout) as response:
        if response.status_code == 404:
            api.inspect_container(container)  # raises if it is the container that is missing
            yield iter(())
            return
        response.raise_for_status()
        try:
            with tarfile.open(fileobj=response.raw, mode="r|") as archive:
                yield (
                    (member, archive.extractfile(member) if member.isreg() else None) for member in archive
                )
        except tarfile.TarError as error:
            raise DockerException(f"the archive of {path} is damaged") from error
