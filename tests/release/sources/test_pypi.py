"""Which wheel the PyPI source takes, and that it finds it wherever the user's pip would."""

import base64
import hashlib
import json
import ssl
import sys
from pathlib import Path

import pytest

from harness.errors import NoVerdict
from harness.progress import SILENT
from harness.release.sources import list_releases, pip_settings
from harness.release.sources.index import Index
from harness.release.sources.pip_settings import PipSettings
from harness.release.sources.pypi import best_of
from harness.suite.model import ReleaseTable
from testkit.command import smoke
from testkit.suites import write_files
from tests.release.sources.helpers import PROGRAM, broken, fetch, member, platform, release, write, zip_of
from tests.release.sources.packages import program, wheel

LINUX = "manylinux_2_28_x86_64"
JSON = "application/vnd.pypi.simple.v1+json"
HERE = f"cp3{sys.version_info.minor}"
both_forms = pytest.mark.parametrize("form", ["text/html", JSON])
needs_posix = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's paths and shell scripts")

pytestmark = pytest.mark.usefixtures("registries")


def built(version="1.0", python="py3-none", script=PROGRAM):
    """`python` may begin with a build tag."""
    return wheel(LINUX, script, version=version, python=python)


def serve(site, wheels, form="text/html", *, yanked=(), mark='data-yanked=""', algorithm="sha256", at=""):
    files, anchors = [], ""
    for name, data in wheels.items():
        url, value = f"/{at}{name}", hashlib.new(algorithm, data).hexdigest()
        files.append({"filename": name, "url": url, "hashes": {algorithm: value}, "yanked": name in yanked})
        anchors += f'<a href="{url}#{algorithm}={value}" {mark * (name in yanked)}>{name}</a>\n'
    page = json.dumps({"meta": {"api-version": "1.0"}, "name": "tool", "files": files})
    site.page_type = form
    write(site.folder / at, wheels)
    write(site.folder, {"simple/tool/index.html": (page if form == JSON else anchors).encode()})


def fetched(**keys):
    return fetch("pypi:tool", platform(LINUX), **keys)


def refusal(match, **keys):
    with pytest.raises(NoVerdict, match=match) as caught:
        fetched(**keys)
    return caught.value.message + caught.value.hint


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def script_on_path(monkeypatch, name, body):
    Path(write("env/bin", {name: f"#!/bin/sh\n{body}\n".encode()}), name).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("env/bin").absolute()))


@both_forms
def test_the_highest_build_tag_is_taken(site, form):
    best = built(python="10-py3-none")
    serve(site, built() | built(python="9-py3-none") | best, form)
    assert [fetched(tag="1.0").asset] == release("pypi:tool").offer().names == [*best]
    assert [fetched(override=str(site.folder)).asset] == [*best]


def test_a_later_build_replaces_a_cached_latest(site):
    for wheels in (built(), built() | built(python="1-py3-none", script=PROGRAM + b"!")):
        serve(site, wheels)
        assert fetched().asset == [*wheels][-1]


def test_the_gate_sees_that_a_later_build_replaced_the_tested_wheel(site):
    suite = f'[release]\nsource = "pypi:tool"\ntag = "1.0"\n[platforms.linux-x64]\nasset = "{LINUX}"\n'
    write_files(".", {"smoke.toml": suite, "one/case.toml": 'args = ["--help"]\nstdout_matches = "."\n'})
    serve(site, built(script=program()))
    smoke("run", "--json", "results/one.json").expect(0)
    smoke("gate", ".", "results", "--release", "1.0").expect(0)
    serve(site, built(script=program()) | built(python="1-py3-none", script=program() + b"!"))
    assert smoke("gate", ".", "results", "--release", "1.0").code == 1


@pytest.mark.parametrize(
    "best_first",
    [
        [f"{HERE}-{HERE}", f"9-{HERE}-abi3", "cp38-abi3", "py3-none", "py2-none"],
        ["cp38-abi3", "cp399-abi3", "cp398-cp398", "cp398-cp398t", "cp37-cp37m", "pp310-pypy310_pp73"],
    ],
)
def test_the_python_counts_before_the_build_tag(best_first):
    names = [f"tool-1.0-{python}-{LINUX}.whl" for python in best_first]
    assert [best_of(names[start:]) for start in range(len(names))] == names


@needs_posix
def test_the_wheel_is_for_the_python_that_pip_installs_for(site, monkeypatch):
    serve(site, built(python=f"{HERE}-{HERE}") | built(python="cp39-cp39"))
    script_on_path(monkeypatch, "pip", "echo 'pip 25.0 from /lib/python3.9/pip (python 3.9)'")
    assert "cp39" in fetched(tag="1.0").asset
    script_on_path(monkeypatch, "pip", f"echo 'pip 25.0 from /pip (python 3.{sys.version_info[1]})'")
    pip_settings._python_of.cache_clear()
    assert HERE in fetched(tag="1.0").asset  # and not the one in the cache


def test_a_local_version_is_taken_as_pip_takes_it(site):
    serve(site, built() | built("1.0+cpu") | built("1.0+gpu"))
    assert [fetched(tag=tag).asset.split("-")[1] for tag in ("1.0", "1.0+cpu")] == ["1.0+gpu", "1.0+cpu"]


@pytest.mark.parametrize(
    ("form", "mark"),
    [(JSON, ""), *[("text/html", mark) for mark in ('data-yanked="a bug"', 'data-yanked=""', "data-yanked")]],
)
def test_a_yanked_release_is_taken_only_by_name(site, form, mark):
    yanked = built("2.0") | wheel("win_amd64", PROGRAM, version="2.0") | built(python="1-py3-none")
    serve(site, built() | yanked, form, yanked=yanked, mark=mark)
    assert [fetched().asset] == [*built()]
    for platforms in ([], [platform(LINUX)]):
        assert list_releases(ReleaseTable(source="pypi:tool"), platforms, folder=Path()).stable == ["1.0"]
    assert [fetched(tag="2.0").asset] == [*built("2.0")]


@both_forms
@pytest.mark.parametrize("algorithm", ["md5", "sha512"])
def test_any_hash_that_an_index_states_is_checked(site, form, algorithm):
    serve(site, built() | built("2.0"), form, algorithm=algorithm)
    write(site.folder, built("2.0", script=b"other"))
    assert fetched(tag="1.0").verified_by == ("the index's hash",)
    with broken("checksum", algorithm):
        fetched(tag="2.0")


@pytest.mark.parametrize("data", [zip_of(member("tool")), b"PK"], ids=["no metadata", "no zip"])
def test_a_wheel_that_pip_refuses_fails(site, data):
    serve(site, dict.fromkeys(built(), data))
    with broken("archive", "damaged|promises zip"):
        fetched()


def test_a_path_with_an_at_sign(site):
    serve(site, built(), at="feed@Release/")
    assert fetched().binary.read_bytes() == PROGRAM


@pytest.mark.parametrize("page", [b"<html>", b"[]", b'{"files": [1]}'])
def test_a_malformed_page_is_no_verdict(site, page):
    site.page_type = JSON
    write(site.folder, {"simple/tool/index.html": page})
    refusal("does not answer as a package index does")


def test_an_extra_index_and_its_outage(site, other_site, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{site.url}/absent {other_site.url}/simple")
    serve(site, built() | wheel("win_amd64", PROGRAM, version="1.5"))
    serve(other_site, built("1.5") | built("2.0"))
    assert [fetched().asset] == [*built("2.0")]
    other_site.is_down = True
    assert [fetched(tag="1.0").asset] == [*built()]
    for tag in ("latest", "1.5", "3.0"):
        refusal("403", tag=tag)


@pytest.mark.parametrize("place", ["folder", "page", "wheel", "remote page", "remote wheel"])
def test_find_links_without_an_index(site, other_site, monkeypatch, place):
    (name,) = built()
    write(other_site.folder, built() | {"links.html": f'<a href="{name}">wheel</a>'.encode()})
    root = other_site.url if "remote" in place else other_site.folder
    file = {"folder": "", "page": "links.html", "wheel": name}[place.split()[-1]]
    monkeypatch.setenv("PIP_FIND_LINKS", f"absent {root}/{file}")
    monkeypatch.setenv("PIP_NO_INDEX", "yes")
    artifact = fetched()
    assert (artifact.asset, artifact.verified_by, site.logins) == (name, (), [])


def test_an_index_in_a_folder(monkeypatch):
    (name,) = built()
    write("simple/tool", built() | {"index.html": f'<a href="{name}">wheel</a>'.encode()})
    monkeypatch.setenv("PIP_INDEX_URL", Path("simple").absolute().as_uri())
    assert fetched().asset == name


def test_a_wheel_rebuilt_in_a_folder_that_pip_conf_names(monkeypatch):
    write(".", {"pip.conf": b"[global]\nno_index = true\nfind-links =\n  absent\n  wheels\n"})
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    for script in (PROGRAM, PROGRAM + b" again"):
        write("wheels", built(script=script))
        assert fetched(tag="1.0").binary.read_bytes() == script


@needs_posix
def test_each_place_for_a_setting_overrides_those_before_it(site, monkeypatch, tmp_path):
    script_on_path(monkeypatch, "pip", "exit 1")
    for name, folder in {"XDG_CONFIG_DIRS": "system", "HOME": "home", "XDG_CONFIG_HOME": "user"}.items():
        monkeypatch.setenv(name, str(Path(folder).absolute()))
    monkeypatch.setenv("PIP_CONFIG_FILE", "named/pip.conf")
    monkeypatch.setenv("PIP_INDEX_URL", "")
    site.is_down = True
    # This machine's /etc/pip.conf comes in between, and must lead nowhere.
    monkeypatch.setenv("PIP_PROXY", site.url)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "absent")
    monkeypatch.setenv("PIP_FIND_LINKS", "absent")
    write("system/pip", {"pip.conf": f"[download]\nindex-url = {site.url}/system\n".encode()})
    refusal("/system/tool/")
    for folder in ("home/.pip", "user/pip", "env", "named"):
        settings = f"[download]\nindex-url = {site.url}/{folder}\n[global]\nindex-url = {site.url}/global\n"
        write(folder, {"pip.conf": settings.encode()})
        refusal(f"/{folder}/tool/")
    monkeypatch.setenv("PIP_INDEX_URL", f"{site.url}/variable")
    refusal("/variable/tool/")


@pytest.mark.parametrize(("written", "sent"), [("me:s%40cret", "me:s@cret"), ("secret", "secret:")])
def test_a_login_in_the_url_reaches_its_host_alone_and_is_never_shown(
    site, other_site, monkeypatch, written, sent
):
    (elsewhere,) = built("2.0")
    write(site.folder, built())
    write(other_site.folder, built("2.0"))
    anchors = f'<a href="{site.url}/{min(built())}"></a><a href="{other_site.url}/{elsewhere}"></a>'
    write(site.folder, {"simple/tool/index.html": f'{anchors}<a href="{min(built("3.0"))}"></a>'.encode()})
    monkeypatch.setenv("PIP_INDEX_URL", site.url.replace("//", f"//{written}@") + "/simple")
    site.login = basic(sent)
    assert [fetched(tag=tag).asset for tag in ("1.0", "2.0")] == [*built(), elsewhere]
    assert other_site.logins == [None]
    assert "cret" not in refusal("404")
    site.login = basic("another:one")
    assert "cret" not in refusal("401")
    monkeypatch.setenv("PIP_INDEX_URL", site.url.replace("//", "//me:renewed@") + "/simple")
    assert fetched(tag="1.0").verified_by == ()  # from the cache


def test_each_index_on_a_host_gets_its_own_login(site, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", site.url.replace("//", "//a:one@") + "/a")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", site.url.replace("//", "//b:two@") + "/b")
    write(
        site.folder / "b", built() | {"tool/index.html": f'<a href="{site.url}/b/{min(built())}">'.encode()}
    )
    fetched()
    assert site.logins == [basic("a:one"), basic("b:two"), basic("b:two")]


@needs_posix
def test_a_netrc_that_others_can_read(site, monkeypatch):
    serve(site, built())
    Path(write("home", {".netrc": b"machine 127.0.0.1 login me password secret\n"}), ".netrc").chmod(0o644)
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    monkeypatch.delenv("NETRC", raising=False)
    site.login = basic("me:secret")
    assert fetched().binary.read_bytes() == PROGRAM


@needs_posix
def test_the_keyring_is_asked_only_if_pip_is_set_to(site, monkeypatch):
    serve(site, built())
    monkeypatch.setitem(sys.modules, "keyring", None)
    script_on_path(monkeypatch, "keyring", 'test "$1" = --mode=password && echo secret')
    monkeypatch.setenv("PIP_INDEX_URL", site.url.replace("//", "//me@") + "/simple")
    site.login = basic("me:secret")
    refusal("401")
    monkeypatch.setenv("PIP_KEYRING_PROVIDER", "subprocess")
    assert fetched().binary.read_bytes() == PROGRAM


@pytest.mark.parametrize("variable", ["PIP_INDEX_URL", "PIP_PROXY"])
def test_a_malformed_url_is_refused_without_its_password(monkeypatch, variable):
    monkeypatch.setenv(variable, "http://me:secret/secret@127.0.0.1:1/")
    assert "secret" not in refusal("no valid URL")


def test_a_malformed_pip_conf_is_not_quoted(monkeypatch):
    write(".", {"pip.conf": b"index-url = http://me:secret@127.0.0.1:1/\n"})
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    assert "secret" not in refusal("pip.conf are malformed")


def test_a_plain_http_index_behind_a_proxy_must_be_trusted(site, monkeypatch):
    """The site is the proxy, so the name is never looked up."""
    serve(site, built())
    monkeypatch.setenv("PIP_INDEX_URL", "http://index.invalid:8080/simple")
    monkeypatch.setenv("PIP_PROXY", site.url.replace("http://", "me:secret@"))
    monkeypatch.setenv("PIP_TRUSTED_HOST", "index.invalid:80")
    refusal("no wheel of tool")
    assert not site.logins
    monkeypatch.setenv("PIP_TRUSTED_HOST", "index.invalid")
    assert fetched().binary.read_bytes() == PROGRAM


@pytest.mark.parametrize("variable", ["PIP_CERT", "PIP_TRUSTED_HOST", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_an_index_with_a_certificate_of_its_own(tls_site, monkeypatch, variable):
    if variable == "SSL_CERT_FILE" and sys.platform != "linux":
        pytest.skip("it stands for the system's certificates on Linux alone")
    serve(tls_site, built())
    tls_site.authority.cert_pem.write_to_path("authority.pem")
    monkeypatch.setenv("PIP_INDEX_URL", f"{tls_site.url}/simple")
    refusal("(?i)certificate")
    monkeypatch.setenv(variable, "127.0.0.1" if variable == "PIP_TRUSTED_HOST" else "authority.pem")
    assert fetched().binary.read_bytes() == PROGRAM


@pytest.mark.parametrize(("variable", "value"), [("PIP_CERT", "ca.pem"), ("PIP_TRUSTED_HOST", "127.0.0.1")])
def test_an_index_that_demands_a_client_certificate(tls_site, monkeypatch, variable, value):
    serve(tls_site, built())
    tls_site.tls.verify_mode = ssl.CERT_REQUIRED
    tls_site.authority.cert_pem.write_to_path("ca.pem")
    tls_site.authority.issue_cert("me.invalid").private_key_and_cert_chain_pem.write_to_path("me.pem")
    monkeypatch.setenv("PIP_INDEX_URL", f"{tls_site.url}/simple")
    monkeypatch.setenv(variable, value)
    refusal("cannot fetch")
    monkeypatch.setenv("PIP_CLIENT_CERT", "me.pem")
    assert fetched().binary.read_bytes() == PROGRAM


@pytest.mark.parametrize(
    ("tag", "own"), [("v1.0.0-beta", "1.0.0b0"), ("1.2.0-dev", "1.2.0.dev0"), ("1.1.0-1", "1.1.0.post1")]
)
def test_a_version_is_spelt_as_pip_allows(site, tag, own):
    serve(site, built(own) | built("1.1.0"))
    assert [fetched(tag=tag).asset] == [*built(own)]


def test_the_query_of_a_find_links_page_may_choose_the_build(site, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    for build in (b"1", b"2"):
        serve(site, built(script=PROGRAM + build))
        monkeypatch.setenv("PIP_FIND_LINKS", f"{site.url}/simple/tool/?build={build.decode()}")
        assert fetched(tag="1.0").binary.read_bytes() == PROGRAM + build


@needs_posix
def test_the_login_of_an_https_index_never_goes_over_plain_http(monkeypatch):
    monkeypatch.setenv("NETRC", str(Path(write(".", {"netrc": b"default login me password x\n"}), "netrc")))
    index = Index(PipSettings(index_url="https://me:s%C3%A9cret@index.invalid/simple"), SILENT)
    assert index._authorization_for("http://index.invalid/tool.whl") is None
    assert index._authorization_for("https://index.invalid/tool.whl") == "Basic bWU6c+ljcmV0"  # in Latin-1
