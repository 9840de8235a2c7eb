"""Container images made from local files, so that no test needs a registry."""

import io
import platform
import shutil
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import docker

from testkit import conda
from testkit.services import need

OPEN_FOLDER = object()
PASSWD = b"root:x:0:0::/root:/bin/sh\nscanner:x:1234:1234::/nowhere:/bin/sh\n"
GLIBC_LIBRARIES = [
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libnss_files.so.2",
]


def image(docker_host, kind):
    """The name of an image of that kind, built on first use. The kinds are the keys of CONTENTS."""
    name = f"native-smoke-test/{kind}:local"
    with closing(docker.APIClient(docker_host)) as api:
        if not api.images(name):
            import_image(api, name, CONTENTS[kind]())
    return name


def import_image(api, name, files, changes=None):
    """`files` maps a path to bytes, a local file, OPEN_FOLDER, or a string that is a link's target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.mode = 0o755
            if content is OPEN_FOLDER:
                member.type, member.mode = tarfile.DIRTYPE, 0o1777
                archive.addfile(member)
            elif isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                archive.addfile(member)
            else:
                data = content if isinstance(content, bytes) else content.read_bytes()
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    repository, _, tag = name.rpartition(":")
    api.import_image_from_data(packed.getvalue(), repository, tag, changes=changes)


def static_busybox():
    found = shutil.which("busybox")
    is_static = found and subprocess.run(["ldd", found], capture_output=True).returncode != 0
    need(is_static, "busybox-static is not installed")
    return Path(found)


def _busybox():
    # The file in tmp leaves that folder with mode 755, as in a carelessly made image.
    return {"bin/busybox": static_busybox(), "bin/sh": "busybox", "etc/passwd": PASSWD, "tmp/old": b""}


def _musl():
    loader = Path(f"/lib/ld-musl-{platform.machine()}.so.1")
    need(loader.exists(), "musl is not installed")
    return {f"lib/{loader.name}": loader, "etc/passwd": PASSWD}


def _glibc(folder):
    need(platform.machine() == "x86_64", "the glibc images are made for x86-64")
    need((folder / "libc.so.6").exists(), f"{folder} holds no glibc")
    files = {f"lib64/{name}": folder / name for name in ["ld-linux-x86-64.so.2", *GLIBC_LIBRARIES]}
    return files | {"lib/x86_64-linux-gnu": "../lib64", "etc/passwd": PASSWD, "var/tmp": OPEN_FOLDER}


def _old_glibc(version):
    def install(folder):
        conda.install(folder, "linux-64", "--no-deps", f"sysroot_linux-64={version}")

    sysroot = conda.cached(f"glibc-{version}", install) / "x86_64-conda-linux-gnu/sysroot"
    # Every distribution has zlib, and without it the loader stops before it compares glibc's versions.
    return _glibc(sysroot / "lib64") | {"lib64/libz.so.1": Path("/lib/x86_64-linux-gnu/libz.so.1")}


CONTENTS = {
    "empty": dict,
    "busybox": _busybox,
    "musl": _musl,
    "glibc": lambda: _glibc(Path("/lib/x86_64-linux-gnu")),
    "glibc-2.17": lambda: _old_glibc("2.17"),
    "glibc-2.28": lambda: _old_glibc("2.28"),
}
