"""Real programs with one thing changed, and the wheels and npm tarballs that hold them."""

import base64
import gzip
import hashlib
import json
import struct
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from specimen.build import TARGETS, build
from tests.release.binary.inspecting import LINUX, compile_c
from tests.release.sources.helpers import member, sha256, tar_of, write, zip_of

ELF_MACHINES = {"loong64": 258, "mips64le": 8, "riscv64": 243, "bpf": 247}


@cache
def program(platform="linux-x64"):
    if (arch := platform.removeprefix("linux-")) in ELF_MACHINES:
        return static()[:18] + struct.pack("<H", ELF_MACHINES[arch]) + static()[20:]
    return build(target=TARGETS[platform]).read_bytes()


@cache
def compiled(source, *flags, **target):
    with tempfile.TemporaryDirectory() as folder:
        return compile_c(Path(folder, "out"), source, *flags, **target).read_bytes()


def static(target="x86_64-linux-none", *flags):
    return compiled("void _start(void) { for (;;); }", "-nostdlib", "-static", *flags, target=target)


def addon():
    return compiled("int puts(const char *); int f(void) { return puts(__FILE__); }", "-shared")


def needing_glibc(version, data=None):
    """`version` has the length of 2.2.5, or is padded to it."""
    return (data or program()).replace(b"GLIBC_2.2.5\0", f"GLIBC_{version}".encode().ljust(12, b"\0"))


def needing_macos(major, platform="macos-x64"):
    data = bytearray(program(platform))
    struct.pack_into("<I", data, data.index(struct.pack("<3I", 0x32, 32, 1)) + 12, major << 16)
    return bytes(data)


@cache
def needing(library, rpath=None, target=LINUX, *, is_library=False):
    """A program that is linked against a library of that name."""
    naming = f"-Wl,-install_name,{library}" if "macos" in target else f"-Wl,-soname,{library}"
    with tempfile.TemporaryDirectory() as folder:
        stub = Path(folder, "stub.dylib" if "macos" in target else "stub.so")
        compile_c(stub, "int f(void) { return 0; }", "-shared", naming, target=target)
        flags = [stub, f"-Wl,-rpath,{rpath}"] if rpath else [stub]
        source = "int f(void); int main(void) { return f(); }"
        return compile_c(
            Path(folder, "out"), source, *flags, *["-shared"] * is_library, target=target
        ).read_bytes()


def universal():
    table, body = struct.pack(">2I", 0xCAFEBABE, 2), b""
    for data in (program("macos-x64"), program("macos-arm64")):
        body += b"\0" * (-len(body) % 2**14)
        table += struct.pack(">5I", *struct.unpack_from("<2I", data, 4), 2**14 + len(body), len(data), 14)
        body += data
    return table.ljust(2**14, b"\0") + body


def tar_gz(files, mode=0o755):
    return gzip.compress(tar_of(*(member(name, data, mode) for name, data in files.items())), 1)


def wheel(tag, script=None, files=None, version="1.0", python="py3-none", requires=()):
    """{its name: its bytes}"""
    needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
    info = f"tool-{version}.dist-info"
    contents = {
        **({} if script is None else {f"tool-{version}.data/scripts/tool": script}),
        **(files or {}),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: tool\nVersion: {version}\n{needs}".encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\n",
        f"{info}/RECORD": b"",
    }
    return {f"tool-{version}-{python}-{tag}.whl": zip_of(*(member(*item) for item in contents.items()))}


def tarball(name, files=None, version="1.0.0", mode=0o755, **fields):
    """{its name: its bytes}"""
    contents = {
        "package.json": json.dumps({"name": name, "version": version, **fields}).encode(),
        **(files or {}),
    }
    data = tar_gz({f"package/{path}": data for path, data in contents.items()}, mode)
    return {f"{name.lstrip('@').replace('/', '-')}-{version}.tgz": data}


def serve_wheels(site, wheels, yanked=()):
    """As PyPI does: a JSON page, whose links hold no hash."""
    write(site.folder, wheels)
    files = [
        {"filename": name, "url": f"/{name}", "hashes": {"sha256": sha256(data)}, "yanked": name in yanked}
        for name, data in wheels.items()
    ]
    page = {"meta": {"api-version": "1.0"}, "name": "tool", "files": files}
    site.page_type = "application/vnd.pypi.simple.v1+json"
    write(site.folder, {"simple/tool/index.html": json.dumps(page).encode()})


def serve_npm(site, name, files=None, version="1.0.0", **fields):
    """Adds one version, which becomes the latest."""
    ((file, data),) = tarball(name, files, version, **fields).items()
    page = site.folder / name
    versions = json.loads(page.read_bytes())["versions"] if page.exists() else {}
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()
    dist = {"tarball": f"{site.url}/{file}", "integrity": integrity}
    versions[version] = {"name": name, "version": version, "dist": dist, **fields}
    document = {"name": name, "versions": versions, "dist-tags": {"latest": version}}
    write(site.folder, {file: data, name: json.dumps(document).encode()})


@cache
def needing_dll(library, *, is_program=False):
    """A DLL or a program for Windows that imports from a library of that name."""
    with tempfile.TemporaryDirectory() as folder:
        listing, stub = Path(folder, "stub.def"), Path(folder, "stub.lib")
        listing.write_text(f'LIBRARY "{library}"\nEXPORTS\nf\n')
        tool = [sys.executable, "-m", "ziglang", "dlltool", "-m", "i386:x86-64"]
        subprocess.run([*tool, "-d", listing, "-l", stub], check=True)
        source = "int f(void); __declspec(dllexport) int main(void) { return f(); }"
        output, flags = (
            (Path(folder, "out.exe"), []) if is_program else (Path(folder, "out.dll"), ["-shared"])
        )
        return compile_c(output, source, stub, *flags, target=TARGETS["windows-x64"]).read_bytes()
