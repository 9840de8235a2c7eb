import json
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.errors import NoVerdict, SuiteError
from harness.progress import Progress
from harness.release.sources import http, list_releases, open_release
from harness.suite.model import ReleaseTable
from specimen.release_server import ReleaseServer
from tests.release.sources.helpers import GITHUB, PROGRAM, broken, fetch, platform, release, sha256

TOKEN = "test-token-123"
SUMS = "checksums.txt"


@pytest.fixture(autouse=True)
def published(server):
    server.publish("v1.0.0", {"tool": PROGRAM})


@pytest.fixture
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr(http, "time", SimpleNamespace(**vars(time) | {"sleep": pauses.append}))
    return pauses


def listed():
    return list_releases(ReleaseTable(source=GITHUB), [], folder=Path())


def test_latest_and_by_tag(server):
    server.publish("cli/v2.0.0-rc.1", {"tool": b"next"}, prerelease=True)
    assert release(GITHUB).tag == "v1.0.0"
    assert fetch(GITHUB, checksums=SUMS).verified_by == (SUMS, "GitHub's digest")
    assert fetch(GITHUB, tag="cli/v2.0.0-rc.1").binary.read_bytes() == b"next"


def test_a_draft_is_found_on_a_later_page_with_a_token_alone(server, monkeypatch):
    server.page_size = 1
    server.publish("v2.0.0", {"tool": b"draft"}, draft=True)
    server.publish("v1.1.0", {})
    with pytest.raises(NoVerdict, match=r"no release v2.0.0\n.*v1.1.0, v1.0.0"):
        release(GITHUB, tag="v2.0.0")
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    assert fetch(GITHUB, tag="v2.0.0").binary.read_bytes() == b"draft"
    server.publish("v2.0.0", {"tool": b"again"}, draft=True)
    with pytest.raises(NoVerdict, match="2 drafts"):
        release(GITHUB, tag="v2.0.0")


def test_releases_are_listed_across_pages(server, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    server.page_size = 2
    for tag in ("v1.10.0", "v1.2.0", "nightly", "v2.0.0-beta"):
        server.publish(tag, {})
    server.publish("v3.0.0", {}, draft=True)
    server.publish("v4.0.0", {}, prerelease=True)
    assert listed() == (["v1.0.0", "v1.2.0", "v1.10.0"], ["nightly", "v2.0.0-beta", "v4.0.0"])


def test_assets_are_listed_across_pages(server):
    server.publish("v2.0.0", {f"file-{number}": b"" for number in range(120)} | {"tool": b"last"})
    assert fetch(GITHUB, checksums=SUMS).binary.read_bytes() == b"last"
    assert len(release(GITHUB).asset_names()) == 122


def test_a_private_repository_and_where_its_token_goes(server, monkeypatch, tmp_path):
    server.token = TOKEN
    (tmp_path / "netrc").write_text("default login someone password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with pytest.raises(NoVerdict, match="does not exist, or is private"):
        release(GITHUB)
    server.requests.clear()
    monkeypatch.setenv("GH_TOKEN", f" {TOKEN}\r\n")
    monkeypatch.setenv("GITHUB_TOKEN", "second choice")
    assert fetch(GITHUB, checksums=SUMS).binary.read_bytes() == PROGRAM
    sent = {(seen.host, seen.headers.get("authorization")) for seen in server.requests}
    assert sent == {("api", f"Bearer {TOKEN}"), ("storage", None)}


def test_a_link_or_an_asset_on_another_host_gets_no_token(server, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    with ReleaseServer("acme/tool") as other:
        other.publish("v0.1.0", {"tool": PROGRAM})
        server.releases[0].uploads["tool"].url = f"{other.storage_url}/download/v0.1.0/tool"
        server.inject("per_page", headers={"Link": f'<{other.api_url}/repos/acme/tool/releases>; rel="next"'})
        assert listed().stable == ["v0.1.0", "v1.0.0"]
        assert fetch(GITHUB).sha256 == sha256(PROGRAM)
    assert [seen.headers.get("authorization") for seen in other.requests] == [None, None]


def test_a_moved_repository_keeps_the_token(server, monkeypatch):
    server.token = TOKEN
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    server.inject("/old/", status=301, headers={"Location": "/repos/acme/tool/releases/latest"})
    assert release("github:acme/old").tag == "v1.0.0"


@pytest.mark.parametrize(("token", "error"), [(TOKEN, NoVerdict), (f"{TOKEN}\nmore", SuiteError)])
def test_a_bad_token_is_not_quoted(server, monkeypatch, token, error):
    server.token = "another"
    monkeypatch.setenv("GH_TOKEN", token)
    with pytest.raises(error) as caught:
        release(GITHUB)
    said = caught.value.message + caught.value.hint
    assert "GH_TOKEN" in said
    assert TOKEN not in said


@pytest.mark.parametrize("digests", [True, False])
def test_an_asset_uploaded_again_is_never_served_from_the_cache(server, digests):
    server.digests = digests
    server.publish("v1.0.0", {"tool": b"old"})
    assert fetch(GITHUB, checksums=SUMS) == fetch(GITHUB, checksums=SUMS)
    assert server.downloads("tool") == 1
    server.upload("v1.0.0", "tool", b"new")
    with broken("checksum", f"differs from {SUMS}"):
        fetch(GITHUB, checksums=SUMS)
    assert fetch(GITHUB, checksums=False).binary.read_bytes() == b"new"


def test_an_asset_that_nothing_identifies_is_fetched_every_time(server):
    asset = {"name": "tool", "size": 3, "url": f"{server.storage_url}/download/v1.0.0/tool"}
    server.inject("latest", times=2, body=json.dumps({"tag_name": "v1.0.0", "assets": [asset]}).encode())
    for content in (b"old", b"new"):
        server.upload("v1.0.0", "tool", content)
        assert fetch(GITHUB, checksums=False).binary.read_bytes() == content


def test_a_server_without_the_assets_route_is_taken_at_its_embedded_list(server):
    server.publish("v2.0.0", {"tool": b"first"} | {f"file-{number}": b"" for number in range(30)})
    server.inject("/assets?", status=404)
    assert fetch(GITHUB).binary.read_bytes() == b"first"
    server.inject("/assets?", status=403)
    with pytest.raises(NoVerdict, match="403"):
        fetch(GITHUB)


def test_every_means_of_verifying_is_applied(server):
    with broken("checksum", "the suite's sha256"):
        fetch(GITHUB, platform(sha256="0" * 64), checksums=SUMS)
    with broken("checksum", "no checksum file SHA256SUMS\n.*checksums.txt"):
        fetch(GITHUB, checksums="SHA256SUMS")
    server.releases[0].uploads["tool"].digest = "sha256:" + "0" * 64
    for checksums in (SUMS, False):
        with broken("checksum", "GitHub's digest"):
            fetch(GITHUB, checksums=checksums)


def test_a_download_that_nothing_verifies_is_refused(server):
    server.releases[0].uploads["tool"].digest = None
    with pytest.raises(SuiteError, match="nothing verifies"):
        fetch(GITHUB)
    assert server.downloads("tool") == 0
    assert fetch(GITHUB, checksums=False).verified_by == ()


def test_a_missing_or_unfinished_asset(server):
    with broken("asset", "no asset other\n.*checksums.txt, tool"):
        fetch(GITHUB, platform("other"))
    server.releases[0].uploads["tool"].state = "starter"
    with broken("asset", "never finished"):
        fetch(GITHUB)
    assert release(GITHUB, also=["tool"]).check_also().verdict == "fail"


@pytest.mark.parametrize("fault", [{"status": 502}, {"cut_at": 4}, {"body": b"short"}])
@pytest.mark.parametrize("file", ["/tool?", f"/{SUMS}?"])
def test_retries_are_bounded(server, file, fault):
    server.inject(file, times=4, **fault)
    with pytest.raises(NoVerdict, match="in 4 tries") as caught:
        fetch(GITHUB, checksums=SUMS)
    assert "signed" not in caught.value.message
    server.inject(file, times=3, **fault)
    assert fetch(GITHUB, checksums=SUMS).binary.read_bytes() == PROGRAM


def test_a_short_rate_limit_is_waited_out(server, pauses):
    server.inject("latest", status=429, headers={"Retry-After": "7"})
    server.inject("latest", status=403, headers={"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1"})
    assert release(GITHUB).tag == "v1.0.0"
    assert pauses == [7, 0]


@pytest.mark.parametrize(
    "fault",
    [
        {"headers": {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 7200)}},
        {"headers": {"Retry-After": "3600"}},
        {"body": b'{"message": "You have exceeded a secondary rate limit"}'},
    ],
)
def test_a_long_rate_limit_says_when_it_ends(server, pauses, fault):
    server.inject("latest", status=403, **fault)
    with pytest.raises(NoVerdict, match=r"rate limit .* until 2\d+-.* UTC"):
        release(GITHUB)
    assert pauses == []


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"body": b"<html>Sign in</html>"}, "does not answer as GitHub"),
        ({"status": 302, "headers": {"Location": "latest"}}, "redirects without end"),
        ({"status": 302, "headers": {"Location": "ftp://127.0.0.1/tool"}}, "not https"),
    ],
)
def test_a_strange_answer_is_no_verdict(server, fault, message):
    server.inject("latest", times=99, **fault)
    with pytest.raises(NoVerdict, match=message):
        release(GITHUB)


def test_progress_is_reported_in_bytes():
    seen = []

    class Recorder(Progress):
        @contextmanager
        def task(self, label, total=None, *, in_bytes=False):
            seen.append((label, total, in_bytes))
            yield seen.append

    open_release(ReleaseTable(source=GITHUB), [], folder=Path(), progress=Recorder()).fetch(platform())
    assert seen == [("tool", len(PROGRAM), True), len(PROGRAM)]


def test_a_repository_with_more_releases_than_github_lists(server):
    for number in range(1001):
        server.publish(f"v1.{number}", {}, checksums=None)
    server.inject("&page=11", status=422, body=b'{"message": "Only the first 1000 results are available."}')
    listing = list_releases(ReleaseTable(source=GITHUB), [platform()], folder=Path())
    assert (len(listing.stable), listing.stable[-1]) == (1000, "v1.1000")
