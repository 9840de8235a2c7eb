"""The releases on the scoreboard. Each comes with the least suite that its project could have."""

import gzip
import io
import subprocess
import tarfile
import zipfile
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass

from specimen.release_server import ReleaseServer
from testkit.command import CLOSURE, ROOT
from testkit.suites import ONE_PLACE, REPORT, RUN, SCHEMA, write_files

TAG = "v0.3.1"


@dataclass(frozen=True)
class Served:
    """A specimen, released on a loopback server as GitHub would."""

    content: Callable[[], bytes]
    platform: str = "linux-x64"
    asset: str = "tool"
    uploaded_as: str | None = None
    listed_content: Callable[[], bytes] | None = None  # what the checksum file was made from

    @property
    def is_archive(self):
        return self.asset.endswith(".tar.gz")

    def suite(self, promise):
        binary = 'binary = "tool"' if self.is_archive else ""
        settings = f"""
name = "specimen"
[release]
source = "github:example/tool"
tag = "{TAG}"
checksums = "checksums.txt"
[platforms.{self.platform}]
asset = "{self.asset}"
{binary}
{promise}
[version]
args = ["--version"]
{RUN}{REPORT}schema = "{SCHEMA}"
tripwire = false
"""
        return ONE_PLACE | {"smoke.toml": settings}

    @contextmanager
    def published(self):
        name = self.uploaded_as or self.asset
        with ReleaseServer("example/tool") as server:
            server.publish(TAG, {name: (self.listed_content or self.content)()})
            server.upload(TAG, name, self.content())
            yield {"GITHUB_API_URL": server.api_url, "GH_TOKEN": "", "GITHUB_TOKEN": ""}

    def install(self, folder):
        """As a CI script would. What goes wrong shows when the binary is started."""
        write_files(folder, {self.uploaded_as or self.asset: self.content()})
        command = ["tar", "-xzf", self.asset] if self.is_archive else ["chmod", "+x", self.asset]
        subprocess.run(command, cwd=folder, capture_output=True)
        return folder / "tool"


@dataclass(frozen=True)
class Closure:
    """A real release of Closure Compiler, from npm."""

    version: str
    platform: str = "linux-x64"

    @property
    def package(self):
        suffix = {"linux-x64": "linux", "macos-arm64": "macos", "windows-x64": "windows"}
        return f"google-closure-compiler-{suffix.get(self.platform, self.platform)}"

    def suite(self, promise):
        bundled = (CLOSURE / "smoke.toml").read_text()
        shared = bundled[bundled.index("[version]") : bundled.index("[environments.")]
        if self.platform == "linux-arm64":  # emulated, the other variants would take minutes
            shared = shared.replace("[run]\n", '[run]\nvariants = ["large-pages"]\n')
        settings = f"""
name = "closure-compiler"
[release]
source = "npm"
tag = "{self.version}"
[platforms.{self.platform}]
asset = "{self.package}"
binary = "package/compiler*"
{promise}
{shared.replace("../..", ROOT.as_posix())}
"""
        return closure_case("unreachable-code") | {"smoke.toml": settings}

    @contextmanager
    def published(self):
        yield {}

    def install(self, folder):
        folder.mkdir(parents=True)
        fetch = ["npm", "pack", "--ignore-scripts", "--silent", f"{self.package}@{self.version}"]
        packed = subprocess.run(fetch, cwd=folder, check=True, capture_output=True, text=True)
        subprocess.run(["tar", "-xzf", packed.stdout.strip()], cwd=folder, check=True)
        return folder / "package" / "compiler"


def closure_case(name):
    files = (path for path in (CLOSURE / name).rglob("*") if path.is_file())
    # The scoreboard excuses nothing.
    return {
        path.relative_to(CLOSURE).as_posix(): path.read_bytes().partition(b"[known_issue]")[0]
        for path in files
    }


def as_tar(files, mode=0o755):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), mode
            archive.addfile(member, io.BytesIO(data))
    return gzip.compress(packed.getvalue(), mtime=0)


def as_zip(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100755 << 16
            archive.writestr(member, data)
    return packed.getvalue()
