"""Real images, and real defects in them."""

import json
import re
import shutil
import zipfile
from functools import cache

import pytest

from harness.graalvm.image import read_image
from testkit.command import CLOSURE
from testkit.suites import HERE, write_files
from tests.graalvm.auditing import audit, closure, from_wheel, in_process, missing, write_jar

pytestmark = pytest.mark.registry
SUITE = """
[release]
source = "dist"
tag = "2.0"

[platforms.linux-x64]
asset = "compiler"

[platforms.jvm]
asset = "app.jar"
command = ["echo", "{binary}"]

[audit]
"""
FLAGS = "com.google.javascript.jscomp.CommandLineRunner$Flags"
WAIVER = '[[audit.waive]]\nreason = "it is mended in 3.0"\n'


@pytest.fixture(autouse=True)
def _read_each_image_once(monkeypatch, read=cache(read_image)):  # noqa: B008
    monkeypatch.setattr("harness.graalvm.audit.read_image", lambda path: read(path.resolve()))


def certain(done, file=0):
    return {name for name, is_certain in missing(done, file).items() if is_certain}


def test_closure_20260830_is_red_on_every_system_with_nothing_written(tmp_path):
    platforms = (CLOSURE / "smoke.toml").read_text().partition("[version]")[0]
    platforms = re.sub(r"(?s)\[platforms.linux-arm64\].*?\n\n", "", platforms)
    done = audit(write_files(tmp_path, {"smoke.toml": platforms, "one/case.toml": ""}))
    done.expect(
        1, "Requirement.", "-> RequirementScopeEntry", 'missing method "newBuilder"', "1 certain cause"
    )
    files = done.result["artifacts"]
    assert [file["platform"] for file in files] == ["linux-x64", "macos-arm64", "windows-x64"]
    assert [certain(done, index) for index in range(3)] == [{"RequirementScopeEntry"}] * 3
    assert done.text.count("FAIL  protobuf") == 1
    assert len(done.text[done.text.index("WARN") :].splitlines()) <= 25


def test_closure_20250518_lacks_a_resource_and_20250519_does_not(tmp_path):
    arguments = [CLOSURE, "--platform", "linux-x64", "--release"]
    broken = audit(*arguments, "20250518.0.0", "--save", tmp_path)
    broken.expect(1, "Compiler.initRuntimeLibraryTypedAsts -> /runtime_libs.typedast", "resource-config.json")
    mended = audit(*arguments, "20250519.0.0").expect(0, "Waived: a known issue")
    assert certain(broken) - certain(mended) == {"runtime_libs.typedast"}
    assert certain(mended) == {"Requirement$WhitelistEntry$Builder", "Requirement$WhitelistEntry$Reason"}
    audit(*arguments, "20250518.0.0", "--metadata", tmp_path).expect(0, "nothing was found missing")


def test_the_jar_of_the_next_day_is_of_another_build():
    audit(closure("java", "20250519.0.0"), closure("linux", "20250518.0.0")).expect(3, "of different builds")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Closure's image, and as little of its jar as still shows the defect."""
    folder = tmp_path_factory.mktemp("dist")
    (folder / "compiler").symlink_to(closure("linux"))
    wanted = re.compile(r"com/google/javascript/jscomp/[^/]*class")
    with zipfile.ZipFile(closure("java")) as jar:
        write_jar(folder / "app.jar", {name: jar.read(name) for name in filter(wanted.match, jar.namelist())})
    return folder


def suite_with(text, release, folder):
    shutil.copytree(release, folder / "dist", symlinks=True)
    return write_files(folder, {"smoke.toml": SUITE + text, "one/case.toml": 'args = ["--version"]'})


def test_a_waiver_that_matches_nothing_is_an_error(release, tmp_path):
    waivers = ['missing = "*ScopeEntry"', 'missing = "a.Gone"', 'missing = "a.Old"\nreleases = "<2.0"']
    done = audit(suite_with("\n".join(WAIVER + waiver for waiver in waivers), release, tmp_path))
    done.expect(3, "Waived: it is mended in 3.0", "a.Gone matches nothing")
    assert "a.Old" not in done.text


def test_a_file_that_the_release_lacks_is_named(release, tmp_path):
    suite = suite_with(WAIVER + 'missing = "*"\n[platforms.windows-x64]\nasset = "a.exe"', release, tmp_path)
    audit(suite).expect(1, "FAIL  windows-x64  asset:", "no verdict on the rest")


@pytest.mark.skipif(HERE != "linux-x64", reason="it runs the linux-x64 file")
@pytest.mark.parametrize(("waiver", "code"), [("", 1), (WAIVER + 'missing = "*"', 0)], ids=["red", "waived"])
def test_the_gate_counts_the_audit(waiver, code, release, tmp_path):
    suite = suite_with(waiver, release, tmp_path)
    for platform in ("linux-x64", "jvm"):
        result = in_process("run", suite, "--platform", platform).expect(0).result
        write_files(tmp_path, {f"results/{platform}.json": json.dumps(result)})
    in_process("gate", suite, tmp_path / "results", "--from", suite / "dist").expect(
        code, "RequirementScopeEntry"
    )


def test_inspect_counts_and_warns_of_lost_members():
    arguments = ["inspect", "npm:google-closure-compiler-linux", "--release", "20260830.0.0"]
    done = in_process(*arguments, "--against", "20250519.0.0")
    done.expect(0, "1,510 registered members", "180 resources", "had registered members in 20250519.0.0")


@pytest.mark.parametrize(
    ("image", "owner", "member"),
    [
        (lambda: closure("windows", "20220601.0.0"), FLAGS, "compilationLevel"),
        (lambda: closure("windows", "20230802.0.0"), FLAGS, "compilationLevel"),
        (
            lambda: from_wheel("mesmo==0.1.0rc8", "mesmo/_libs/libmesmo.so"),
            "com.bloxbean.cardano.client.address.Address",
            "<init>(java.lang.String,byte[])",
        ),
        (
            lambda: from_wheel("h2gis==0.0.3", "h2gis/lib/h2gis.dll"),
            "net.postgis.jdbc.DriverWrapper",
            "<init>()",
        ),
    ],
    ids=["Community 22.0", "Community 22.3", "Oracle 25.3", "Enterprise 22.3"],
)
def test_the_other_layouts(image, owner, member):
    found = read_image(image())
    assert member in found.members[owner]
    assert owner in found.by_name
    assert found.resources
    assert {"UTF-8", "ISO-8859-1"} < found.charsets
