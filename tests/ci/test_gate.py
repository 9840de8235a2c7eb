"""The whole pipeline: matrix, a run for each row, gate."""

import hashlib
import json
import shutil
from shutil import which

import pytest

from specimen.build import build
from specimen.release_server import ReleaseServer
from testkit.command import DOCSWATCHER, smoke, smoke_json
from testkit.services import need
from testkit.suites import HERE, ONE_PLACE, REPORT, RUN, specimen_suite, write_files
from tests.release.sources.packages import needing, program, tar_gz

SUITE = f"""
[release]
source = "github:owner/tool"
checksums = "checksums.txt"

[platforms.{HERE}]
asset = "tool"

[platforms.{HERE}-lite]
asset = "tool-lite"
runner = "my-runner"

[version]
{RUN}{REPORT}tripwire = false
"""
FROM_DIST = ["--from", "dist", "--release", "v0.3.1"]
LITE = f"{HERE}-lite"


def run_row(folder, name, *arguments):
    return smoke("run", ".", *FROM_DIST, "--json", f"results/{name}.json", *arguments, cwd=folder)


def write_checksums(folder):
    files = [path for path in (folder / "dist").iterdir() if path.name != "checksums.txt"]
    lines = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in files]
    (folder / "dist/checksums.txt").write_text("".join(lines))


def gate(folder, *results, release=FROM_DIST, env=None):
    return smoke_json("gate", ".", *(results or ["results"]), *release, cwd=folder, env=env)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    files = {"smoke.toml": SUITE, "clean/case.toml": "", "dist/tool-lite": build("drops-column").read_bytes()}
    folder = specimen_suite(tmp_path_factory.mktemp("pipeline"), files=files)
    for row in json.loads(smoke("matrix", folder).expect(0).stdout)["include"]:
        run_row(folder, row["platform"], "--platform", row["platform"], "--env", row["env"]).expect(0)
    write_checksums(folder)  # last, as a release pipeline does
    return folder


@pytest.fixture
def folder(played, tmp_path):
    return shutil.copytree(played, tmp_path / "elsewhere")


def test_the_matrix_has_every_platform_and_environment_of_the_release():
    rows = json.loads(smoke("matrix", DOCSWATCHER).expect(0).stdout)["include"]
    assert [tuple(row.values()) for row in rows] == [
        ("linux-x64", "host", "ubuntu-24.04"),
        ("linux-x64", "debian", "ubuntu-24.04"),
        ("linux-x64", "haswell", "ubuntu-24.04"),
        ("macos-arm64", "host", "macos-26"),
        ("windows-x64", "host", "windows-2025"),
        ("jvm", "host", "ubuntu-24.04"),
    ]
    assert "windows" not in smoke("matrix", DOCSWATCHER, "--release", "v0.3.0").expect(0, "macos").stdout


def test_a_platform_may_name_its_runner(folder):
    smoke("matrix", folder).expect(0, '"runner": "my-runner"')


def test_every_row_green_for_these_bytes_opens_the_gate(folder):
    done = gate(folder).expect(0, "4 passed")
    assert (done.result["verdict"], len(done.result["artifacts"])) == ("pass", 2)


def test_the_release_is_taken_from_the_results_if_not_given(folder):
    assert gate(folder, release=["--from", "dist"]).expect(0).result["release"] == "v0.3.1"


def test_the_gate_must_see_the_release(folder):
    gate(folder, release=[]).expect(2, "--from")


def test_a_missing_job_is_named(folder):
    gate(folder, f"results/{HERE}.json").expect(3, f"{LITE} host is missing")
    gate(folder, "results", "results/never-written.json").expect(3, "never-written.json")
    (folder / "empty").mkdir()
    gate(folder, "empty").expect(3, f"{HERE} host is missing")


def test_a_red_job_closes_the_gate_even_beside_a_green_one(folder):
    (folder / "dist/tool-lite").write_bytes(build("flaky").read_bytes())
    write_checksums(folder)
    write_files(folder, {"smoke.toml": SUITE.replace("[run]", '[run]\npass_env = ["SPECIMEN_COUNTER"]')})
    run_row(folder, HERE).expect(0)
    for name, case, code in [(LITE, "one", 0), ("red", "clean", 1), ("retry", "clean", 0)]:
        arguments = ["--platform", LITE, "--case", case, "--json", f"results/{name}.json"]
        smoke("run", *FROM_DIST, *arguments, cwd=folder, env={"SPECIMEN_COUNTER": folder / "count"}).expect(
            code
        )
    gate(folder).expect(1, f"clean  {LITE}  host")
    (folder / "results/red.json").unlink()
    gate(folder).expect(0)


def test_swapped_bytes_close_the_gate(folder):
    shutil.copy(folder / "dist/tool", folder / "dist/tool-lite")
    write_checksums(folder)
    gate(folder).expect(1, "tool-lite is not the file that was tested")


def test_a_file_that_is_not_shipped_closes_the_gate(folder):
    (folder / "dist/tool-lite").unlink()
    gate(folder).expect(1, "tool-lite")


def test_results_split_by_case_add_up(folder):
    run_row(folder, HERE, "--case", "one").expect(0)
    gate(folder).expect(3, f"{HERE} host is partial: no result for clean")
    run_row(folder, "rest", "--case", "clean").expect(0)
    gate(folder).expect(0)


@pytest.mark.parametrize("name", ["smoke.toml", "one/repo/app.py"])
def test_a_result_for_other_suite_content_is_stale(folder, name):
    write_files(folder, {name: (folder / name).read_text() + "# changed\n"})
    gate(folder).expect(3, f"{HERE}.json is stale")


def test_a_result_for_another_tag_is_stale(folder):
    gate(folder, release=["--from", "dist", "--release", "v0.3.2"]).expect(3, "tested the release v0.3.1")


@pytest.mark.parametrize("command", ["inspect", "sabotage"])
def test_only_a_run_counts(folder, command):
    smoke(command, *FROM_DIST, "--platform", HERE, "--json", f"results/{HERE}.json", cwd=folder).expect(0)
    gate(folder).expect(3, f"is {command}-only", f"{HERE} host is missing")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:200],
        lambda text: "[]",
        lambda text: "[" * 100_000,
        lambda text: text.replace('"format": 1', '"format": 2'),
        lambda text: text.replace('"verdict": "pass"', '"verdict": "fail"', 1),
        lambda text: text.replace(
            '"check": "json",\n          "verdict": "pass"', '"check": "json", "verdict": "fail"'
        ),
    ],
)
def test_a_damaged_result_is_refused_by_name(folder, damage):
    (folder / "results/extra.json").write_text(damage((folder / f"results/{HERE}.json").read_text()))
    gate(folder).expect(3, "extra.json")


def test_known_issues_alone_do_not_open_the_gate(tmp_path):
    case = ONE_PLACE["one/case.toml"] + '[known_issue]\nreason = "x"\ncheck = "crash"'
    specimen_suite(tmp_path, "segfault", {"one/case.toml": case})
    run_row(tmp_path, "only").expect(0)
    gate(tmp_path).expect(3, f"no case passed on {HERE}")


def test_a_draft_is_gated_and_its_untested_files_are_listed(folder):
    assets = {path.name: path.read_bytes() for path in (folder / "dist").glob("tool*")} | {"tool.msi": b"x"}
    with ReleaseServer("owner/tool", token="t") as server:
        server.publish("v0.3.1", assets, draft=True, checksums="checksums.txt")
        variables = {"GITHUB_API_URL": server.api_url, "GH_TOKEN": "t"}
        gate(folder, release=["--release", "v0.3.1"], env=variables).expect(
            0, "tested by nothing: tool.msi\n"
        )


@pytest.mark.qemu
def test_an_environment_is_a_row_of_its_own_and_emulation_is_listed(tmp_path):
    need(HERE == "linux-x64" and which("qemu-x86_64"), "needs qemu-user on x64")
    suite = ONE_PLACE["smoke.toml"] + '[environments.old]\ncpu = "x86-64-v2"'
    specimen_suite(tmp_path, files={"smoke.toml": suite})
    run_row(tmp_path, "host").expect(0)
    gate(tmp_path).expect(3, f"{HERE} old is missing")
    run_row(tmp_path, "old", "--env", "old").expect(0)
    gate(tmp_path).expect(0, f"not run on real hardware: {HERE} old")


def test_an_absent_checksum_file_closes_the_gate(folder):
    (folder / "dist/checksums.txt").unlink()
    gate(folder).expect(1, "has no checksum file checksums.txt")


@pytest.mark.parametrize("also", ['also = ["notes.*"]', ""], ids=["also", "unnamed"])
@pytest.mark.parametrize("checksums", ["checksums.txt", "{asset}.sha256"])
def test_a_wrong_hash_for_any_other_file_closes_the_gate(tmp_path, checksums, also):
    toml = ONE_PLACE["smoke.toml"].replace("[release]", f'[release]\nchecksums = "{checksums}"\n{also}')
    specimen_suite(tmp_path, files={"smoke.toml": toml, "dist/notes.txt": "first"})
    run_row(tmp_path, "only").expect(0)
    for name in ("tool", "notes.txt"):
        sha256 = hashlib.sha256((tmp_path / "dist" / name).read_bytes()).hexdigest()
        with (tmp_path / "dist" / checksums.format(asset=name)).open("a") as file:
            file.write(f"{sha256}  {name}\n")
    write_files(tmp_path, {"dist/notes.sig": "made later, so not listed"})
    gate(tmp_path).expect(0)
    write_files(tmp_path, {"dist/notes.txt": "second"})
    gate(tmp_path).expect(1, "checksum of notes.txt differs")


def test_a_drafts_other_files_are_held_to_its_checksum_file(folder):
    write_files(folder, {"dist/tool.msi": "first"})
    write_checksums(folder)
    assets = {path.name: path.read_bytes() for path in (folder / "dist").iterdir()} | {"tool.msi": b"second"}
    with ReleaseServer("owner/tool") as server:
        server.publish("v0.3.1", assets, checksums=None)
        done = gate(folder, release=["--release", "v0.3.1"], env={"GITHUB_API_URL": server.api_url})
    done.expect(1, "checksum of tool.msi differs")


def test_one_file_cannot_stand_for_a_release_of_several(tmp_path):
    toml = ONE_PLACE["smoke.toml"].replace("[release]", '[release]\nalso = ["notes.txt"]')
    specimen_suite(tmp_path, files={"smoke.toml": toml, "dist/notes.txt": "x"})
    run_row(tmp_path, "only").expect(0)
    gate(tmp_path, release=["--from", "dist/tool"]).expect(3, "alone cannot show")


def test_every_installed_package_must_be_the_releases(folder):
    path = folder / f"results/{HERE}.json"
    result = json.loads(path.read_text())
    tested, rebuilt = (tar_gz({"launcher.js": text}) for text in (b"tested", b"rebuilt"))
    result["artifacts"][0]["installed"] = {"launcher.tgz": hashlib.sha256(tested).hexdigest()}
    path.write_text(json.dumps(result))
    gate(folder).expect(1, "launcher.tgz")
    write_files(folder, {"dist/launcher.tgz": rebuilt})
    gate(folder).expect(1, "launcher.tgz is not the file that was tested")
    write_files(folder, {"dist/launcher.tgz": tested})
    assert gate(folder).expect(0).result["verdict"] == "pass"


def test_a_platform_that_is_inspected_only_has_no_job_and_is_judged_by_the_gate(tmp_path):
    other = f'[platforms.{LITE}]\nasset = "tool-lite"\ninspect_only = true\nmax_size = "5 MB"\n'
    toml = ONE_PLACE["smoke.toml"].replace("[platforms.", f"{other}[platforms.")
    specimen_suite(tmp_path, files={"smoke.toml": toml, "dist/tool-lite": build("segfault").read_bytes()})
    done = smoke("matrix", tmp_path).expect(0, f"{LITE} has no job")
    assert [row["platform"] for row in json.loads(done.stdout)["include"]] == [HERE]
    run_row(tmp_path, "only").expect(0)
    gate(tmp_path).expect(0, f"inspected only, and never run: {LITE}")
    write_files(tmp_path, {"dist/tool-lite": build().read_bytes() + bytes(5_000_000)})
    gate(tmp_path).expect(1, "max_size")
    (tmp_path / "dist/tool-lite").unlink()
    gate(tmp_path).expect(1, "tool-lite")


def test_inspection_alone_does_not_open_the_gate(tmp_path):
    toml = ONE_PLACE["smoke.toml"].replace('asset = "tool"', 'asset = "tool"\ninspect_only = true')
    (specimen_suite(tmp_path, files={"smoke.toml": toml}) / "results").mkdir()
    gate(tmp_path).expect(3, "every platform is inspect_only")


def matrix_of(folder, platforms, more=""):
    tables = "".join(f'[platforms.{name}]\nasset = "a"\n{keys}\n' for name, keys in platforms.items())
    write_files(folder, {"smoke.toml": f'[release]\nsource = "dist"\n{tables}{more}', "one/case.toml": ""})
    return smoke("matrix", folder, "--apt")


def test_each_row_has_a_runner_that_can_run_it_and_the_packages_for_that(tmp_path):
    platforms = dict.fromkeys(["linux-x64", "linux-x64-musl", "linux-armv7", "windows-x86", "jvm"], "")
    platforms |= {"linux-arm64": 'runner = "ubuntu-24.04"', "linux-s390x": 'runner = "mainframe"'}
    more = '[environments.old]\ncpu = "x86-64-v2"\nplatforms = ["linux-x64"]'
    rows = json.loads(matrix_of(tmp_path, platforms, more).expect(0).stdout)["include"]
    assert [tuple(row.values()) for row in rows] == [
        ("linux-x64", "host", "ubuntu-24.04", ""),
        ("linux-x64", "old", "ubuntu-24.04", "qemu-user"),
        ("linux-x64-musl", "host", "ubuntu-24.04", "musl"),
        ("linux-armv7", "host", "ubuntu-24.04", "qemu-user libstdc++6-armhf-cross"),
        ("windows-x86", "host", "windows-2025", ""),
        ("jvm", "host", "ubuntu-24.04", ""),
        ("linux-arm64", "host", "ubuntu-24.04", "qemu-user libstdc++6-arm64-cross"),
        ("linux-s390x", "host", "mainframe", ""),
    ]


def test_a_platform_that_no_runner_can_run_gets_none(tmp_path):
    matrix_of(tmp_path, {"windows-armv7": ""}).expect(2, "can run windows-armv7", "inspect_only")


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (lambda: {"tool-linux-arm64": program("linux-x64")}, "tool-linux-arm64: the name"),
        (lambda: {"tool-macos-arm64": program("macos-arm64")[:9000]}, "cut short"),
        (lambda: {"tool.sha256": "0" * 64}, "tool.sha256"),
        (lambda: {"helper": needing("/home/runner/libx.so")}, "helper: helper needs /home/runner/libx.so"),
    ],
)
def test_a_folder_that_inspect_fails_closes_the_gate(folder, files, said):
    write_files(folder / "dist", files())
    write_checksums(folder)
    smoke("inspect", "dist", cwd=folder).expect(1)
    gate(folder).expect(1, said)


def test_a_healthy_file_that_no_platform_lists_only_warns(folder):
    write_files(folder / "dist", {"tool-linux-arm64": program("linux-arm64")})
    write_checksums(folder)
    assert gate(folder).expect(0, "tested by nothing: tool-linux-arm64").result["verdict"] == "warn"


def test_what_the_suite_allows_a_file_the_gate_allows_too(tmp_path):
    other = '[platforms.linux-x64-extra]\nasset = "extra"\ninspect_only = true\nlibraries = ["/opt/v/*"]\n'
    toml = ONE_PLACE["smoke.toml"].replace("[platforms.", f"{other}[platforms.")
    specimen_suite(tmp_path, files={"smoke.toml": toml, "dist/extra": needing("/opt/v/libv.so")})
    run_row(tmp_path, "only").expect(0)
    assert gate(tmp_path).expect(0).result["verdict"] == "pass"
    write_files(tmp_path / "dist", {"extra-linux-x64.tar.gz": tar_gz({"extra": needing("/opt/v/libv.so")})})
    gate(tmp_path).expect(0)


def test_one_file_is_inspected_too(tmp_path):
    specimen_suite(tmp_path, files={"tool-linux-riscv64": build().read_bytes()})
    one = ["--from", "tool-linux-riscv64", "--release", "v0.3.1"]
    smoke("run", ".", *one, "--json", "results/one.json", cwd=tmp_path).expect(0)
    gate(tmp_path, release=one).expect(1, "tool-linux-riscv64: the name")
