"""Small releases and archives to test with."""

import hashlib
import io
import stat
import tarfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.errors import BrokenRelease
from harness.release.sources import open_release
from harness.suite.model import Platform, ReleaseTable

PROGRAM = b"\x7fELF the program"
GITHUB = "github:acme/tool"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def platform(asset="tool", name="linux-x64", **keys):
    return Platform(name=name, asset=asset, **keys)


def release(source, *platforms, override=None, **keys):
    table = ReleaseTable(source=str(source), **keys)
    return open_release(table, platforms or [platform()], folder=Path(), source=override)


def fetch(source, wanted=None, *others, **keys):
    wanted = wanted or platform()
    return release(source, wanted, *others, **keys).fetch(wanted)


def write(folder, files):
    for name, data in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return folder


@contextmanager
def broken(check, match):
    with pytest.raises(BrokenRelease, match=match) as caught:
        yield
    assert caught.value.check == check


def member(name, data=PROGRAM, mode=0o755, **fields):
    info = tarfile.TarInfo(name)
    info.mode, info.size = mode, len(data)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


WHEEL_METADATA = [
    member("t.dist-info/METADATA", b"Name: t"),
    member("t.dist-info/WHEEL", b"Wheel-Version: 1"),
]


def symlink(name, target):
    return member(name, b"", type=tarfile.SYMTYPE, linkname=target)


def hardlink(name, target):
    return member(name, b"", type=tarfile.LNKTYPE, linkname=target)


def tar_of(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for info, data in members:
            tar.addfile(info, io.BytesIO(data))
    return packed.getvalue()


def zip_of(*members, system=3):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for info, data in members:
            entry = zipfile.ZipInfo(info.name)
            entry.create_system = system
            entry.external_attr = (info.mode | (stat.S_IFLNK if info.issym() else stat.S_IFREG)) << 16
            archive.writestr(entry, info.linkname or data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
