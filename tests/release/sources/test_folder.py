import gzip
import os
from pathlib import Path

import pytest

from harness.errors import NoVerdict, SuiteError
from harness.release.sources import list_releases, open_release
from harness.suite.model import ReleaseTable
from tests.release.sources.helpers import (
    GITHUB,
    PROGRAM,
    WHEEL_METADATA,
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


def test_a_file_is_copied_and_the_original_left_alone(cache):
    original = Path(write("dist", {"tool": PROGRAM}), "tool")
    mode = original.stat().st_mode
    artifact = fetch("dist")
    assert artifact.binary.is_relative_to(cache)
    assert os.access(artifact.binary, os.X_OK)
    assert (original.stat().st_mode, release("dist").tag, artifact.verified_by) == (mode, None, ())


def test_a_rebuilt_file_of_the_same_size_and_time_is_noticed():
    for content in (b"old", b"new"):
        os.utime(Path(write("dist", {"tool": content}), "tool"), (1, 1))
        assert fetch("dist").binary.read_bytes() == content


def test_the_suites_source_is_relative_to_the_suite_and_an_override_to_the_caller():
    write(".", {"suite/dist/tool": b"suite", "dist/tool": b"caller"})
    for override, content in ((None, b"suite"), ("dist", b"caller")):
        opened = open_release(
            ReleaseTable(source="dist"), [platform()], folder=Path("suite"), source=override
        )
        assert opened.fetch(platform()).binary.read_bytes() == content


def test_an_asset_matches_exactly_one_file():
    write("dist", {"tool-1.2-x64": PROGRAM, "tool-1.2-arm64": b"arm", "job/tool[1]": b"nested"})
    assert fetch("dist", platform("tool-{version}-x*"), tag="v1.2").asset == "tool-1.2-x64"
    assert fetch("dist", platform("job/tool[1]")).binary.read_bytes() == b"nested"
    with broken("asset", "2 assets .* tool-1.2-arm64, tool-1.2-x64"):
        fetch("dist", platform("tool-*"))
    with broken("asset", "no asset tool\n.*tool-1.2-arm64"):
        fetch("dist")
    assert fetch("dist", platform("tool-{version}-x64")).asset == "tool-1.2-x64"
    write("dist", {"tool-1.3-x64": PROGRAM})
    with pytest.raises(SuiteError, match="needs the release's version"):
        fetch("dist", platform("tool-{version}-x64"))


@pytest.mark.parametrize(
    ("file", "checksums"),
    [
        ("tool-x64.sha256", "{asset}.sha256"),
        ("tool-x64.sha256", False),
        ("tool_1_sums", "tool_{version}_sums"),
    ],
)
def test_a_glob_passes_over_checksum_files(server, file, checksums):
    files = {"tool-x64": PROGRAM, file: sha256(PROGRAM).encode()}
    server.publish("v1", files)
    for source in (write("dist", files), GITHUB):
        assert fetch(source, platform("tool*"), checksums=checksums, tag="v1").asset == "tool-x64"
    Path("dist/tool-x64").unlink()
    with broken("asset", "has no asset"):
        fetch("dist", platform("tool*"), checksums=checksums, tag="v1")


def test_checksums_apply_once_they_are_there_even_to_a_warm_cache():
    write("dist", {"tool": PROGRAM})
    assert fetch("dist", checksums="{asset}.sha256").verified_by == ()
    write("dist", {"tool.sha256": sha256(PROGRAM).encode()})
    assert fetch("dist", checksums="{asset}.sha256").verified_by == ("tool.sha256",)
    write("dist", {"tool.sha256": sha256(b"stale").encode()})
    with broken("checksum", "differs from tool.sha256"):
        fetch("dist", checksums="{asset}.sha256")


def test_a_pin():
    write("dist", {"tool": PROGRAM})
    assert fetch("dist", platform(sha256=sha256(PROGRAM).upper())).verified_by == ("the suite's sha256",)
    with broken("checksum", "the suite's sha256"):
        fetch("dist", platform(sha256="0" * 64))


def test_folders_by_tag_are_listed_in_version_order():
    tags = ["v1.10.0", "v1.9.0", "v2.0.0-rc.1", "nightly"]
    write("releases", {f"{tag}/bin/tool": tag.encode() for tag in tags} | {"v3.0.0/notes": b""})
    source = "releases/{tag}/bin"
    assert list_releases(ReleaseTable(source=source), [], folder=Path()).stable == ["v1.9.0", "v1.10.0"]
    assert release(source).tag == "v1.10.0"
    assert fetch(source, tag="nightly").binary.read_bytes() == b"nightly"
    with pytest.raises(SuiteError, match="cannot be listed"):
        list_releases(ReleaseTable(source="releases"), [], folder=Path())


@pytest.mark.parametrize("tags", [("s3sync-v1.9.0", "s3sync-v1.10.0"), ("2025-12-31", "2026-01-05")])
def test_the_latest_of_prefixed_and_dated_folders(tags):
    write("releases", {f"{tag}/tool": PROGRAM for tag in tags})
    assert release("releases/{tag}").tag == tags[-1]


@pytest.mark.parametrize("source", ["absent", "absent/{tag}", "{tag}"])
def test_a_missing_folder_is_no_verdict(source):
    with pytest.raises(NoVerdict, match="release not found"):
        release(source)


@pytest.mark.parametrize(
    "source",
    ["gitlab:a/b", "ftp://u:secret@h/{asset}", "npm:", "github:a", "github:a/..", "pypi:", "pypi:-r"],
)
def test_a_malformed_source(source):
    with pytest.raises(SuiteError, match="is not a") as caught:
        release(source)
    assert "secret" not in caught.value.message


def test_further_assets_and_support_files():
    write("dist", dict.fromkeys(["tool", "tool.sha256", "a.sbom.json", "extra/deb", ".DS_Store"], b""))
    opened = release("dist", checksums="{asset}.sha256", also=["*.sbom.json"])
    assert opened.check_also().verdict == "pass"
    assert opened.asset_names() == ["a.sbom.json", "extra/deb", "tool", "tool.sha256"]
    assert opened.support_files() == {"a.sbom.json", "tool.sha256"}
    missing = release("dist", also=["*.sbom.json", "*.sig"]).check_also()
    assert (missing.verdict, missing.message) == ("fail", "dist has no asset *.sig")
    assert release("dist").check_also() is None


@pytest.mark.parametrize(
    "data", [PROGRAM, zip_of(member("bin/tool")), gzip.compress(tar_of(member("bin/tool")))], ids=range(3)
)
def test_one_file_of_any_name_is_the_asset_and_nothing_vouches_for_it(data):
    write(".", {"a.out": data})
    wanted = platform("tool-{version}.zip", binary="bin/tool", sha256="0" * 64)
    opened = release(GITHUB, wanted, override="a.out", checksums="SUMS", also=["*.sig"])
    assert opened.fetch(wanted).binary.read_bytes() == PROGRAM
    assert (opened.tag, opened.check_also(), opened.asset_names()) == (None, None, ["a.out"])


def test_a_wheel_spells_a_pre_release_in_its_own_way():
    write("dist", {"t-1.2rc1-py3-none-any.whl": zip_of(member("tool"), *WHEEL_METADATA)})
    assert "1.2rc1" in fetch("dist", platform("t-{version}-*.whl"), tag="v1.2-rc.1").asset


def test_a_jar_of_any_name_stays_whole():
    jar = zip_of(member("META-INF/MANIFEST.MF"), member("Main.class"))
    write(".", {"built": jar})
    for wanted in (platform(name="jvm"), platform(name="jvm", binary="package/tool.jar")):
        assert fetch(GITHUB, wanted, override="built").binary.read_bytes() == jar


def test_package_suites_find_their_files_in_a_folder():
    tarball, wheel = gzip.compress(tar_of(member("package/tool"))), zip_of(member("tool"), *WHEEL_METADATA)
    linux = "my_tool-1.2.0-py3-none-manylinux_2_17_x86_64.manylinux2014_x86_64.whl"
    write("dist", dict.fromkeys(["acme-linux-1.2.0.tgz", "acme-linux-arm64-1.2.0.tgz"], tarball))
    write("dist", dict.fromkeys([linux, "my_tool-1.2.0-py3-none-win_amd64.whl"], wheel))
    assert fetch("npm", platform("@acme/linux"), override="dist").asset == "acme-linux-1.2.0.tgz"
    assert fetch("pypi:My-Tool", platform("manylinux2014_x86_64"), override="dist", tag="v1.2").asset == linux
    with broken("asset", "has no asset"):
        fetch("npm", platform("@acme/linux"), override="dist", tag="1.3.0")
