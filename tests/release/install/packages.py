"""Wheels and npm tarballs around the specimen, and suites that install them from dist/."""

import io
import json
import tarfile
import zipfile

import pytest

from harness.platforms import Target, this_machine
from testkit.command import smoke_json
from testkit.suites import write_files

linux_x64 = pytest.mark.skipif(this_machine() != Target("linux", "x64"), reason="made for linux-x64")
SCAN = 'args = ["match", ".", "--format", "json"]\nstdout_matches = \'\\[\\s*\\]\'\n'


def write_suite(folder, source, asset, install="", platform="linux-x64", case=SCAN, more=""):
    suite = f'[release]\nsource = "{source}"\ntag = "0.3.1"\n[platforms.{platform}]\nasset = "{asset}"\n'
    suite += f'[install]\ncommand = "tool"\n{install}\n{more}'
    files = {"smoke.toml": suite, "one/case.toml": case, "one/repo/app.py": "print('hello')\n"}
    return write_files(folder, files)


def run(folder, *options, **keywords):
    return smoke_json("run", folder, "--from", folder / "dist", *options, **keywords)


def write_tarball(folder, manifest, files):
    manifest = {"version": "0.3.1"} | manifest
    path = folder / "dist" / f"{manifest['name']}-{manifest['version']}.tgz"
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, content in {"package.json": json.dumps(manifest), **files}.items():
            data = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(f"package/{name}")
            member.size, member.mode = len(data), 0o755
            archive.addfile(member, io.BytesIO(data))
    return path


def write_wheel(folder, name, tag, files, requires=()):
    info = f"{name}-0.3.1.dist-info"
    needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
    files = {path.replace("INFO", info): content for path, content in files.items()} | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 0.3.1\n{needs}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
        f"{info}/RECORD": "",
    }
    path = folder / "dist" / f"{name}-0.3.1-{tag}.whl"
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in files.items():
            entry = zipfile.ZipInfo(member)
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, content)
    return path
