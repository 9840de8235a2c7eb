"""Sources, archives, promises, installed packages, and `inspect` and `init` with no suite."""

import gzip
import hashlib
import json
import sys
import tomllib

from specimen.build import TARGETS, build
from specimen.packages import Registry, tar_of, tarball, wheel, zip_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CASE = {"args": ["--version"], "stdout_matches": "docswatcher"}
MANYLINUX = "manylinux_2_17_x86_64"
LAUNCHER = b"""#!/usr/bin/env node
const program = require.resolve("@acme/tool-linux-x64/tool");
process.exit(require("child_process").spawnSync(program, process.argv.slice(2), {stdio: "inherit"}).status);
"""


def _program(platform="linux-x64", fault=None, version="0.3.1"):
    return build(fault, target=TARGETS[platform], version=version).read_bytes()


def _needing_new_glibc(data):
    return data.replace(b"GLIBC_2.2.5\0", b"GLIBC_2.34\0\0")


def _needing_library(data):
    return data.replace(b"libc.so.6\0", b"libq.so.6\0")


def _suite(user, name, release, platform, files=None, **tables):
    user.enter(name)
    suite = {"release": release, "platforms": {"linux-x64": platform}, **tables}
    user.write_all({"smoke.toml": suite, "one/case.toml": CASE, **(files or {})})


def _registry(user):
    registry = user.cleanup.enter_context(Registry())
    user.export(**registry.variables(user.folder.parent / "npm"))
    return registry


def _note_suite(user):
    suite = tomllib.loads((user.folder / "smoke.toml").read_text())
    user.note("suite", {key: suite.get(key) for key in ("release", "platforms", "install")})
    user.note_files("*/case.toml")


def archives(user):
    tool = _program()
    inside = {"tool-1/bin/tool": tool, "tool-1/README": b"text"}
    for note, (asset, data, binary) in {
        "zip": ("t.zip", zip_of(inside), "*/bin/tool"),
        "tar": ("t.tar", tar_of(inside, compression=""), "tool"),
        "gz": ("t.tar.gz", tar_of(inside), None),
        "xz": ("t.tar.xz", tar_of(inside, compression="xz"), "tool-1/bin/tool"),
        "bz2": ("t.tar.bz2", tar_of(inside, compression="bz2"), None),
        "zstd": ("t.tar.zst", zstd.compress(tar_of(inside, compression="")), None),
        "one compressed file": ("tool.gz", gzip.compress(tool), None),
        "not at the top": ("t.zip", zip_of(inside), "./tool"),
        "no exec bit": ("t.tar.gz", tar_of(inside, 0o644), "tool"),
        "a path that leaves": ("t.tar.gz", tar_of({"../tool": tool}), "tool"),
        "cut short": ("t.tar.gz", tar_of(inside)[:2000], "tool"),
        "another content": ("t.zip", tool, "tool"),
    }.items():
        platform = {"asset": asset} | ({"binary": binary} if binary else {})
        _suite(user, note, {"source": "dist"}, platform, {f"dist/{asset}": data})
        user.judge(f"run  # {note}")


def sources(user):
    tool = _program()
    sha256, sha512 = hashlib.sha256(tool).hexdigest(), hashlib.sha512(tool).hexdigest()
    for note, (release, platform, files) in {
        "BSD style": ({"checksums": "sums"}, {}, {"sums": f"SHA512 (tool) = {sha512.upper()}\r\n"}),
        "a bare hash": ({"checksums": "{asset}.sha256"}, {"asset": "tool*"}, {"tool.sha256": sha256}),
        "not listed": ({"checksums": "sums"}, {}, {"sums": f"{sha256}  other\n"}),
        "pinned": ({}, {"sha256": sha256}, {}),
        "pinned to other bytes": ({}, {"sha256": "0" * 64}, {}),
        "also": ({"also": ["*.sbom.json"]}, {}, {"a.sbom.json": "{}"}),
        "also is missing": ({"also": ["*.sbom.json"]}, {}, {}),
        "two match": ({}, {"asset": "t*"}, {"two": tool}),
    }.items():
        _suite(user, note, {"source": "dist", **release}, {"asset": "tool", **platform})
        user.write_all({"tool": tool, **files}, under="dist")
        user.judge(f"run  # {note}")

    tags = ["v0.3.1", "v0.10.0", "v0.9.0", "v1.0.0-rc.1", "nightly"]
    files = {f"all/{tag}/tool-{tag.lstrip('v')}": tool for tag in tags}
    _suite(user, "tags", {"source": "all/{tag}"}, {"asset": "tool-{version}"}, files | {"any name": tool})
    user.judge("run  # the latest folder")
    user.judge("run --release v1.0.0-rc.1")
    user.judge("run --release v7")
    user.judge("run --from 'any name'")

    user.publish()
    url = user.server.download_url
    _suite(user, "url", {"source": url, "tag": "v0.3.1", "checksums": "checksums.txt"}, {"asset": "tool"})
    user.judge("run  # a URL")
    user.command("run --release latest  # a URL")
    user.command("run --release v7  # a URL")
    user.edit("smoke.toml", 'checksums = "checksums.txt"', "")
    user.command("run  # nothing verifies it")
    user.edit("smoke.toml", "[release]", "[release]\nchecksums = false")
    user.judge("run  # checksums = false")

    _suite(user, "github", {"source": "github:example/specimen"}, {"asset": "to*"})
    user.server.publish("v0.4.0", {"tool": tool}, prerelease=True)
    user.server.publish("v0.5.0", {"tool": tool}, draft=True)
    user.judge("run  # GitHub's latest, by its digest")
    user.command("run --release v0.5.0  # a draft")
    user.server.token = "t0ken"
    user.command("run  # private")
    for variable in ("GH_TOKEN", "GITHUB_TOKEN"):
        user.command(f"run --release v0.5.0  # with {variable}", env={variable: "t0ken"})


def promises(user):
    user.enter("promises")
    linux, mac = _program(), _program("macos-arm64")
    middle = len(mac) // 2
    files = {
        "linux-x64-kept": (linux, {"min_glibc": "2.17", "libraries": [], "max_size": "1 MB"}),
        "linux-x64-glibc": (_needing_new_glibc(linux), {"min_glibc": "2.28"}),
        "linux-x64-dynamic": (linux, {"static": True}),
        "linux-x64-big": (linux, {"max_size": "1 kB"}),
        "linux-x64-library": (_needing_library(linux), {"libraries": []}),
        "linux-x64-listed": (_needing_library(linux), {"libraries": ["libq.so.*"]}),
        "linux-x64-path": (linux.replace(b"/lib64/ld-linux-x86-64.so.2", b"/home/runner/ld-x86-64.so.2"), {}),
        "linux-x64-cut": (linux[:3000], {}),
        "linux-x64-script": (b"#!/bin/sh\n", {"min_glibc": "2.28"}),
        "linux-x64-musl": (linux, {}),
        "linux-arm64": (linux, {}),
        "macos-arm64": (mac, {"min_macos": "99.0"}),
        "macos-arm64-old": (mac, {"min_macos": "10.9"}),
        "macos-arm64-changed": (mac[:middle] + bytes([mac[middle] ^ 1]) + mac[middle + 1 :], {}),
        "macos-universal": (mac, {}),
        "windows-x64": (_program("windows-x64"), {"libraries": []}),
        "jvm": (zip_of({"README": b"text"}), {"asset": "tool.jar"}),
    }
    platforms = {name: {"asset": name, **keys} for name, (_, keys) in files.items()}
    user.write_all({platforms[name]["asset"]: data for name, (data, _) in files.items()}, under="dist")
    user.write_all(
        {"smoke.toml": {"release": {"source": "dist"}, "platforms": platforms}, "one/case.toml": CASE}
    )
    user.judge("inspect")
    user.judge("inspect . --platform linux-x64-kept")
    user.judge("inspect . --platform linux-x64-script")
    user.command("run --platform macos-arm64")


def inspect_with_no_suite(user):
    user.enter("folders")
    linux, mac, windows = _program(), _program("macos-arm64"), _program("windows-x64")
    healthy = {
        "tool-linux-amd64.tar.gz": tar_of({"tool": linux}),
        "tool-darwin-arm64": mac,
        "tool-windows-x86_64.zip": zip_of({"tool.exe": windows}),
    }
    user.write_all(healthy | {"tool.msi": b"!<arch>\n"}, under="old")
    user.judge("inspect old --html page.html")
    user.note_files("*.html")
    user.judge("inspect old/tool-darwin-arm64")
    for name, change in {
        "glibc": {"tool-linux-amd64.tar.gz": tar_of({"tool": _needing_new_glibc(linux)})},
        "library": {"tool-linux-amd64.tar.gz": tar_of({"tool": _needing_library(linux)})},
        "larger": {"tool-linux-amd64.tar.gz": tar_of({"tool": _program(fault="large")}, compression="gz")},
        "lost": {"tool-linux-amd64.tar.gz": tar_of({"README": b"text"})},
        "misnamed": {"tool-linux-amd64.tar.gz": tar_of({"tool": mac})},
        "gone": {"tool-darwin-arm64": None},
    }.items():
        user.write_all({file: data for file, data in (healthy | change).items() if data}, under=name)
        user.judge(f"inspect {name} --against old")
    user.judge("inspect glibc")
    user.write("text/README", "text")
    user.command("inspect text")
    user.write_all(wheel("tool", "1.0", MANYLINUX, {"tool": _needing_new_glibc(linux)}), under="wheels")
    user.write_all(wheel("tool", "1.0", "macosx_14_5_arm64", {"tool": mac}), under="wheels")
    user.write_all(wheel("tool", "0.9", MANYLINUX, {"tool": linux}), under="wheels")
    user.judge("inspect wheels")
    user.judge("inspect wheels --release 0.9")

    user.server.publish("v0.3.0", healthy)
    user.server.publish(
        "v0.3.1", healthy | {"tool-linux-amd64.tar.gz": tar_of({"tool": _needing_new_glibc(linux)})}
    )
    target = "inspect github:example/specimen"
    for flags in ("", "--against none", "--against v0.3.0", "--against v7", "--release v0.3.0"):
        user.judge(f"{target} {flags}".strip())
    user.server.upload("v0.3.0", "tool-darwin-arm64", mac + b"\0")
    user.judge(f"{target} --release v0.3.0  # another checksum")


def init_on_releases(user):
    files = {"tool-linux-amd64": _program(), "tool-darwin-arm64": _program("macos-arm64")}
    user.server.publish("v0.3.1", files)
    user.enter("folder")
    user.write_all(files, under="dist")
    user.command("init dist")
    _note_suite(user)
    user.command("run")
    user.write("dist/tool-linux-amd64", _needing_new_glibc(_program()))
    user.judge("inspect  # it needs more")
    user.enter("github")
    user.command("init github:example/specimen --release v0.3.1 --workflow")
    _note_suite(user)
    user.note_files(".github/workflows/*")
    user.command("run  # GitHub")
    user.server.publish("v0.3.2", files | {"tool-linux-amd64": _program(version="0.3.2")})
    user.command("accept --release v0.3.2")
    _note_suite(user)


def pypi(user):
    registry, linux = _registry(user), _program()
    registry.add_wheels(wheel("tool", "0.3.1", MANYLINUX, {"tool": linux}))
    registry.add_wheels(wheel("tool", "0.3.1", "win_amd64", {"tool.exe": _program("windows-x64")}))
    registry.add_wheels(wheel("tool", "0.3.2", "manylinux_2_28_x86_64", {"tool": linux}, ["absent"]))
    registry.add_wheels(wheel("tool", "0.4.0rc1", MANYLINUX, {"tool": linux}))
    user.enter("pypi")
    user.judge("inspect pypi:tool")
    user.command("inspect pypi:absent")
    user.command("init pypi:tool --release 0.3.1 --entry tool")
    _note_suite(user)

    release = {"source": "pypi:tool", "tag": "0.3.1"}
    _suite(user, "install", release, {"asset": MANYLINUX}, install={"command": "tool", "with": ["extra"]})
    registry.add_wheels(wheel("extra", "1.0", "any", {}))
    user.note("installed", list(user.judge("run").result["artifacts"][0]["installed"]))
    user.write_all(wheel("tool", "0.3.3", MANYLINUX, {"tool": linux}, ["absent"]), under="dist")
    user.judge("run --from dist --release 0.3.3  # a dependency does not exist")
    user.judge("inspect dist --against 0.3.1")
    _suite(user, "bare", release, {"asset": MANYLINUX})
    user.judge("run  # with no [install]")


def npm(user):
    registry = _registry(user)

    def packages(version, cpu="x64"):
        native = {"name": "@acme/tool-linux-x64", "version": version, "os": ["linux"], "cpu": [cpu]}
        launcher = {"name": "tool", "version": version, "bin": {"tool": "cli.js"}}
        launcher["optionalDependencies"] = {native["name"]: version}
        return [(native, {"tool": _program()}), (launcher, {"cli.js": LAUNCHER})]

    for package in [*packages("0.3.1"), *packages("0.3.2", "amd64"), packages("0.3.3")[1]]:
        registry.add_npm(*package)
    user.enter("npm")
    user.judge("inspect npm:tool --release 0.3.1")
    user.judge("inspect npm:tool --release 0.3.2 --against none  # no such processor")
    user.judge("inspect npm:tool --against none  # a package is not there")
    user.command("init npm:tool --release 0.3.1")
    _note_suite(user)

    platform = {"asset": "@acme/tool-linux-x64"}
    _suite(user, "bare", {"source": "npm", "tag": "0.3.1"}, platform | {"binary": "package/tool"})
    user.judge("run  # source npm")
    install = {"command": "tool", "package": "tool", "scripts": False}
    _suite(user, "install", {"source": "npm:tool", "tag": "0.3.1"}, platform, install=install)
    for package in packages("0.4.0"):
        user.write_all(tarball(*package), under="dist")
    user.command("run --from dist --release 0.4.0 --json result.json")
    user.note(
        "installed",
        sorted(json.loads((user.folder / "result.json").read_bytes())["artifacts"][0]["installed"]),
    )
    user.command("gate . result.json --from dist")
    user.write_all(tarball(packages("0.4.0")[1][0], {"cli.js": LAUNCHER + b"\n"}), under="dist")
    user.command("gate . result.json --from dist  # another launcher")
    user.edit("smoke.toml", 'command = "tool"', 'command = "absent"')
    user.judge("run  # the command is missing")
