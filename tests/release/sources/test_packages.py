"""The real npm, and the PyPI source, against registries on loopback."""

import base64
import gzip
import hashlib
import json
import shutil
import sys
from pathlib import Path

import pytest

from harness.errors import NoVerdict, SuiteError
from harness.release.sources import list_releases
from harness.suite.model import ReleaseTable
from tests.release.sources.helpers import (
    PROGRAM,
    broken,
    fetch,
    member,
    platform,
    release,
    sha256,
    tar_of,
    write,
    zip_of,
)

LINUX = "manylinux_2_28_x86_64"
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")


def publish_npm(site, name, *versions):
    described = {}
    for version in versions:
        scripts = dict.fromkeys(["prepare", "prepack", "postinstall"], "exit 1")
        manifest = {"name": name, "version": version, "scripts": scripts}
        files = member("package/tool"), member("package/package.json", json.dumps(manifest).encode(), 0o644)
        data = gzip.compress(tar_of(*files))
        write(site.folder, {f"{name}-{version}.tgz": data})
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()
        dist = {"tarball": f"{site.url}/{name}-{version}.tgz", "integrity": integrity}
        described[version] = manifest | {"dist": dist}
    document = {"name": name, "versions": described, "dist-tags": {"latest": versions[0]}}
    write(site.folder, {name: json.dumps(document).encode()})


def publish_wheels(site, *builds):
    links = ""
    for version, tag in builds:
        info, name = f"tool-{version}.dist-info", f"tool-{version}-py3-none-{tag}.whl"
        data = zip_of(
            member(f"tool-{version}.data/scripts/tool"),
            member(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tool\nVersion: {version}\n".encode()),
            member(f"{info}/WHEEL", b"Wheel-Version: 1.0\n"),
        )
        write(site.folder, {name: data})
        links += f'<a href="/{name}#sha256={sha256(data)}">{name}</a>\n'
    write(site.folder, {"simple/tool/index.html": f"<!DOCTYPE html>{links}".encode()})


def listed(source, asset):
    return list_releases(ReleaseTable(source=source), [platform(asset)], folder=Path()).stable


@needs_npm
def test_npm_latest_listing_and_a_warm_cache_without_npm(registries, monkeypatch):
    publish_npm(registries, "tool", "1.9.0", "1.10.0", "2.0.0-rc.1")
    assert listed("npm", "tool") == ["1.9.0", "1.10.0"]
    artifact = fetch("npm")
    assert (artifact.asset, artifact.binary.read_bytes()) == ("tool-1.9.0.tgz", PROGRAM)
    monkeypatch.setenv("PATH", "")
    assert fetch("npm", tag="v1.9.0") == artifact
    monkeypatch.setenv("npm_config_registry", f"{registries.url}/other")
    with pytest.raises(NoVerdict, match="npm is not on the PATH"):
        fetch("npm", tag="1.9.0")


@needs_npm
def test_npm_tells_a_missing_package_from_a_missing_release_and_an_outage(registries):
    publish_npm(registries, "tool", "1.0.0")
    publish_npm(registries, "tool-mac", "1.0.0", "2.0.0")
    with broken("asset", "no asset tool@2.0.0"):
        fetch("npm", platform(), platform("tool-mac"), tag="2.0.0")
    with pytest.raises(NoVerdict, match="release not found"):
        fetch("npm", platform(), platform("tool-mac"), tag="3.0.0")
    registries.is_down = True
    with pytest.raises(NoVerdict, match="npm could not fetch"):
        fetch("npm", tag="1.0.0")


@needs_npm
def test_npm_with_other_bytes_than_the_registry_states(registries):
    publish_npm(registries, "tool", "1.0.0")
    write(registries.folder, {"tool-1.0.0.tgz": gzip.compress(tar_of(member("package/tool", b"other")))})
    with broken("checksum", "integrity"):
        fetch("npm", tag="1.0.0")


@needs_npm
def test_npm_inside_a_project_that_demands_pnpm_and_names_its_own_registry(registries, monkeypatch):
    publish_npm(registries, "tool", "1.0.0")
    monkeypatch.delenv("npm_config_registry")
    project = {"name": "mine", "devEngines": {"packageManager": {"name": "pnpm", "onFail": "error"}}}
    write(
        ".", {"package.json": json.dumps(project).encode(), ".npmrc": f"registry={registries.url}".encode()}
    )
    assert fetch("npm").asset == "tool-1.0.0.tgz"


def test_pips_rules_for_installing_do_not_stop_a_download(registries, monkeypatch):
    publish_wheels(registries, ("1.0", LINUX))
    monkeypatch.setenv("PIP_REQUIRE_HASHES", "1")
    assert fetch("pypi:tool", platform(LINUX), tag="1.0").binary.read_bytes() == PROGRAM


def test_a_wheel_and_a_warm_cache_without_the_index(registries, monkeypatch):
    publish_wheels(registries, ("1.0", LINUX), ("1.0", "win_amd64"))
    artifact = fetch("pypi:tool", platform(LINUX), tag="1.0")
    assert (artifact.asset, artifact.binary.read_bytes()) == (f"tool-1.0-py3-none-{LINUX}.whl", PROGRAM)
    assert release("pypi:tool", tag="1.0", also=["win_amd64"]).check_also().verdict == "pass"
    registries.is_down = True
    assert fetch("pypi:tool", platform(LINUX), tag="1.0") == artifact
    assert release("pypi:tool", tag="1.0", also=["win_amd64"]).check_also().verdict == "pass"
    monkeypatch.setenv("PIP_INDEX_URL", f"{registries.url}/other")
    with pytest.raises(NoVerdict, match="other/tool/ answers HTTP 403"):
        fetch("pypi:tool", platform(LINUX), tag="1.0")


@pytest.mark.parametrize("has_hash", [True, False])
@pytest.mark.parametrize("page_type", ["text/html", "application/vnd.pypi.simple.v1+json"])
def test_only_an_index_that_states_a_hash_verifies_a_wheel(registries, page_type, has_hash):
    publish_wheels(registries, ("1.0", LINUX))
    wheel = next(registries.folder.glob("*.whl"))
    digest = sha256(wheel.read_bytes())
    if page_type == "text/html":
        page = f'<!DOCTYPE html><a href="/{wheel.name}{f"#sha256={digest}" * has_hash}">wheel</a>'
    else:
        file = {
            "filename": wheel.name,
            "url": f"/{wheel.name}",
            "hashes": {"sha256": digest} if has_hash else {},
        }
        page = json.dumps({"meta": {"api-version": "1.0"}, "name": "tool", "files": [file]})
    registries.page_type = page_type
    write(registries.folder, {"simple/tool/index.html": page.encode()})
    for registries.is_down in (False, True):
        assert fetch("pypi:tool", platform(LINUX), tag="1.0").verified_by == ("the index's hash",) * has_hash


def test_the_latest_version_without_this_platforms_wheel_is_broken(registries):
    publish_wheels(registries, ("1.9", LINUX), ("1.10", LINUX), ("2.0", "win_amd64"), ("3.0rc1", "win_amd64"))
    assert listed("pypi:tool", LINUX) == ["1.9", "1.10"]
    with broken("asset", f"2.0 has no asset for {LINUX}\n.*win_amd64"):
        fetch("pypi:tool", platform(LINUX))
    with pytest.raises(NoVerdict, match="release not found"):
        fetch("pypi:tool", platform(LINUX), tag="4.0")


def test_a_wheel_of_another_tag_or_with_other_bytes(registries):
    publish_wheels(registries, ("1.0", "any"), ("2.0", LINUX))
    with broken("asset", "none-any.whl"):
        fetch("pypi:tool", platform(LINUX), tag="1.0")
    write(registries.folder, {f"tool-2.0-py3-none-{LINUX}.whl": zip_of(member("tool"))})
    with broken("checksum", "differs from the index's hash"):
        fetch("pypi:tool", platform(LINUX), tag="2.0")


def test_a_wheel_is_fetched_without_pip(registries, monkeypatch):
    publish_wheels(registries, ("1.0", LINUX))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "pip", None)
    assert fetch("pypi:tool", platform(LINUX)).binary.read_bytes() == PROGRAM


@pytest.mark.parametrize(
    ("source", "asset", "tag"),
    [
        *[("npm", name, "1.0.0") for name in ("--force", "../a", "a/b", "a.tgz", "a@1", "a&b", "a*")],
        *[("npm", "tool", tag) for tag in ("1", "1.x", "next", "1.0.0 || 2.0.0", "1.0.0-a.tgz")],
        *[("pypi:tool", name, "1.0") for name in ("--pre", "win*", "a b")],
        *[("pypi:tool", LINUX, tag) for tag in ("1.*", "1.0;x", "1/../a", "1+a.zip")],
        ("pypi:a.whl", LINUX, "1.0"),
    ],
)
def test_words_that_a_tool_could_misread_are_refused(registries, source, asset, tag):
    with pytest.raises(SuiteError, match="is not a"):
        fetch(source, platform(asset), tag=tag)


def test_a_checksum_file_cannot_be_asked_of_a_registry(registries):
    with pytest.raises(SuiteError, match="no checksum files"):
        fetch("npm", tag="1.0.0", checksums="SUMS")


@pytest.mark.registry
@pytest.mark.parametrize(
    ("source", "asset", "tag", "binary"),
    [
        ("npm", "google-closure-compiler-linux", "20260830.0.0", "package/compiler"),
        ("pypi:zizmor", LINUX, "1.33.1", "*/scripts/zizmor"),
    ],
)
def test_a_real_release(source, asset, tag, binary):
    artifact = fetch(source, platform(asset, binary=binary), tag=tag)
    content = artifact.binary.read_bytes()
    assert (content[:4], sha256(content)) == (b"\x7fELF", artifact.binary_sha256)
