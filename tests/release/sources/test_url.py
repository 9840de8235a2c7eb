import gzip

import pytest

from harness.errors import NoVerdict, SuiteError
from harness.release.sources.http import is_secure
from specimen.release_server import ReleaseServer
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
)

SUMS = "checksums.txt"


def test_names_are_encoded_and_an_etag_saves_the_download(server):
    name = "my tool#1%é"
    server.publish("v1+2", {name: PROGRAM})
    for _ in range(2):
        assert fetch(server.download_url, platform(name), tag="v1+2", checksums=SUMS).verified_by == (SUMS,)
    assert server.downloads(name) == 1
    server.upload("v1+2", name, PROGRAM.upper())
    with broken("checksum", "differs"):
        fetch(server.download_url, platform(name), tag="v1+2", checksums=SUMS)


def test_without_an_etag_a_replaced_file_fails_its_pin(site):
    pinned = platform(sha256=sha256(b"old"))
    write(site.folder, {"tool": b"old"})
    assert fetch(site.url + "/{asset}", pinned).binary.read_bytes() == b"old"
    write(site.folder, {"tool": b"new"})
    with broken("checksum", "the suite's sha256"):
        fetch(site.url + "/{asset}", pinned)


def test_a_missing_asset_is_told_from_a_missing_release(server):
    server.publish("v1", {"other": PROGRAM})
    with broken("asset", "no asset tool"):
        fetch(server.download_url, tag="v1", checksums=SUMS)
    with broken("asset", "no asset tool"):
        fetch(server.download_url, platform(), platform("other"), tag="v1")
    with broken("checksum", "no checksum file other.sha256"):
        fetch(server.download_url, platform("other"), tag="v1", checksums="{asset}.sha256")
    with pytest.raises(NoVerdict, match="release not found"):
        fetch(server.download_url, tag="v2", checksums=SUMS)


def test_a_server_that_refuses_head_and_labels_a_tarball_as_encoded(server):
    data = gzip.compress(tar_of(member("tool")))
    server.publish("v1", {"t.tgz": data})
    server.inject("t.tgz", status=405)
    server.inject("t.tgz", times=2, headers={"Content-Encoding": "gzip"})
    assert fetch(server.download_url, platform("t.tgz"), tag="v1", checksums=SUMS).sha256 == sha256(data)


def test_a_login_is_sent_and_never_shown(server):
    server.publish("v1", {"tool": PROGRAM})
    source = server.download_url.replace("//", "//me:s%40cret@") + "?key=cret"
    assert release(source, tag="v1").source == server.download_url
    with pytest.raises(NoVerdict) as caught:
        fetch(source, tag="v2")
    assert "cret" not in caught.value.message
    assert server.requests[0].headers["authorization"] == "Basic bWU6c0BjcmV0"


def test_also_is_never_a_pass_when_it_cannot_be_checked(server):
    server.publish("v1", {"sbom": b""})
    there, absent, glob = (release(server.download_url, tag="v1", also=[one]) for one in ("sbom", "sig", "*"))
    assert (there.check_also().verdict, absent.check_also().verdict) == ("pass", "fail")
    server.inject("sbom", times=9, status=503)
    for unknown in (glob, there):
        with pytest.raises(NoVerdict):
            unknown.check_also()
    assert there.asset_names() is None


def test_a_wrong_suite(server):
    server.publish("v1", {"tool": PROGRAM})
    for source, asset, tag, message in [
        (server.download_url, "tool", "v1", "nothing verifies"),
        (server.download_url, "tool", "latest", "needs the release's tag"),
        (server.download_url, "to*", "v1", "lists no files"),
        (server.storage_url, "tool", "v1", "has no {asset}"),
        ("http://127.0.0.1:port/{asset}", "tool", "v1", "not a valid https URL"),
    ]:
        with pytest.raises(SuiteError, match=message):
            fetch(source, platform(asset), tag=tag)


def test_plain_http_is_for_loopback_alone():
    assert all(
        map(is_secure, ["https://a.invalid/", "http://localhost:1/", "http://[::1]/", "http://127.0.0.1/"])
    )
    refused = ["http://a.invalid/", "http://127.0.0.1.invalid/", "http://localhost@a.invalid/", "https:///x"]
    assert not any(map(is_secure, [*refused, "http://a.invalid\\@localhost/"]))


def test_a_server_that_is_gone():
    with ReleaseServer("acme/tool") as server:
        source = server.download_url
    with pytest.raises(NoVerdict, match=r"in 4 tries: .*refused"):
        fetch(source, tag="v1", checksums=False)
