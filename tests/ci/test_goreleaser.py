"""A gate that `init` wrote for what the real goreleaser builds, over three releases."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from testkit import conda
from testkit.command import smoke, smoke_json
from testkit.services import need
from testkit.suites import HERE, write_files
from tests.release.sources.helpers import sha256
from tests.release.sources.packages import program

pytestmark = pytest.mark.registry
PROJECT = {
    "go.mod": "module hello\ngo 1.21\n",
    ".gitignore": "dist\nsmoke\n",
    # It imports next to nothing, so that it builds in seconds.
    "main.go": """
package main
import "syscall"
var version string
func main() { syscall.Write(1, []byte("hello " + version + "\\n")) }
""",
    ".goreleaser.yaml": """
version: 2
project_name: hello
builds: [{env: [CGO_ENABLED=0], targets: [linux_amd64]}]
archives: [{formats: [tar.gz]}, {id: bare, formats: [binary]}]
nfpms:
  - maintainer: Acme <acme@example.invalid>
    formats: [deb, rpm, apk]
    contents: [{src: /usr/bin/hello, dst: /usr/local/bin/hi, type: symlink}]
    rpm: {compression: zstd}
source: {enabled: true}
""",
}
TAGS = ["v1.0.0", "v1.1.0", "v2.0.0"]
STEM, SUMS = "hello_2.0.0_linux_amd64", "hello_2.0.0_checksums.txt"


def build_releases(folder):
    tools = conda.cached("goreleaser", lambda into: conda.install(into, "linux-64", "goreleaser", "go-nocgo"))
    variables = os.environ | {
        "PATH": f"{tools / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "GOCACHE": str(conda.CACHE / "go"),
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
    }
    git = ["git", "-c", "user.name=Acme", "-c", "user.email=acme@example.invalid"]
    commands = [[*git, "init"], [*git, "remote", "add", "origin", "https://example.invalid/acme/hello.git"]]
    commands.append([*git, "add", "."])
    for tag in TAGS:
        commands += [[*git, "commit", "--allow-empty", "-m", tag], [*git, "tag", tag]]
        commands += [["goreleaser", "release", "--clean", "--skip=publish"], ["mv", "dist", f"../{tag}"]]
    project = write_files(folder / "project", PROJECT)
    for command in commands:
        subprocess.run(command, cwd=project, env=variables, check=True)


def put(releases, tag, folder):
    shutil.rmtree(folder / "dist", ignore_errors=True)
    shutil.copytree(releases / tag, folder / "dist")


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    need(HERE == "linux-x64", "made for linux-x64")
    folder = tmp_path_factory.mktemp("goreleaser")
    build_releases(folder)
    put(folder, TAGS[0], folder / "suite")
    smoke("init", "dist", "--workflow", cwd=folder / "suite").expect(0, "has 1 platform: linux-x64")
    put(folder, TAGS[-1], folder / "suite")
    smoke("run", "--json", "results/0.json", cwd=folder / "suite").expect(0, "v2.0.0")
    return folder


@pytest.fixture
def suite(releases, tmp_path):
    return shutil.copytree(releases / "suite", tmp_path / "suite")


def gate(suite, *arguments):
    return smoke_json("gate", ".", "results", "--from", "dist", *arguments, cwd=suite)


@pytest.mark.parametrize("tag", TAGS)
def test_every_healthy_release_is_green_with_no_warning(releases, suite, tag):
    put(releases, tag, suite)
    assert len(json.loads(smoke("matrix", suite).expect(0).stdout)["include"]) == 1
    run = smoke_json("run", cwd=suite).expect(0, f"hello {tag}")
    assert f"hello_{tag[1:]}_checksums.txt" in str(run.result["artifacts"][0]["checks"])
    smoke("run", "--from", "dist", "--release", tag, "--json", "results/0.json", cwd=suite).expect(0)
    assert (
        gate(suite, "--release", tag, "--against", releases / TAGS[0]).expect(0).result["verdict"] == "pass"
    )
    smoke("accept", cwd=suite).expect(0, "Nothing to take over")


def rehash(dist, name, data):
    """As a pipeline would that wrote its checksums last."""
    sums = (dist / SUMS).read_text().replace(sha256((dist / name).read_bytes()), sha256(data))
    write_files(dist, {name: data, SUMS: sums})


def change(name, how):
    return lambda dist: (dist / name).write_bytes(how((dist / name).read_bytes()))


def older(name):
    return lambda dist: rehash(dist, name, (dist / "old" / name.replace("2.0.0", "1.1.0")).read_bytes())


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (change(SUMS, lambda text: text.replace(b"a", b"b").replace(b"bmd", b"amd")), "checksum"),
        (change(SUMS, lambda text: b""), "is empty"),
        (change(SUMS, lambda text: b"<html>Not Found</html>"), "an HTML or XML page"),
        (change(SUMS, lambda text: text[:-9]), "cut short"),
        (change(SUMS, lambda text: text[:-70]), "cut short"),
        (
            change(SUMS, lambda text: b"".join(text.splitlines(True)[1:])),
            "lists hello-2.0.0.tar.gz, and none",
        ),
        (lambda dist: (dist / SUMS).unlink(), "has no checksum file"),
        (change(f"{STEM}.apk", lambda data: data + b"x"), f"checksum of {STEM}.apk differs"),
        (change("hello_linux_amd64_v1/hello", lambda data: data + b"x"), f"checksum of {STEM} differs"),
        (lambda dist: write_files(dist, {f"{STEM}.deb.sha256": "0" * 64}), f"{STEM}.deb.sha256"),
        (lambda dist: write_files(dist, {"hello_2.0.0_linux_arm64": program()}), "says linux-arm64"),
        (lambda dist: (dist / "hello-2.0.0.tar.gz").unlink(), "artifacts.json lists hello-2.0.0.tar.gz"),
        (lambda dist: shutil.copy(dist / "old/metadata.json", dist), "is that of v1.1.0"),
        (change("artifacts.json", lambda text: text[:99]), "artifacts.json is damaged"),
        (older(f"{STEM}.deb"), f"{STEM}.deb does not hold the program"),
        (older(f"{STEM}.rpm"), f"{STEM}.rpm does not hold the program"),
        (lambda dist: rehash(dist, f"{STEM}.deb", (dist / f"{STEM}.deb").read_bytes()[:-99]), "damaged"),
        (lambda dist: rehash(dist, f"{STEM}.rpm", (dist / f"{STEM}.rpm").read_bytes()[:-99]), "damaged"),
        (lambda dist: rehash(dist, f"{STEM}.rpm", (dist / f"{STEM}.rpm").read_bytes()[:200]), "damaged"),
    ],
)
def test_a_fault_closes_the_gate(releases, suite, fault, said):
    shutil.copytree(releases / "v1.1.0", suite / "dist/old")
    fault(suite / "dist")
    gate(suite).expect(1, said)


@pytest.mark.parametrize("ending", ["deb", "rpm"])
def test_the_program_of_a_system_package_is_run(releases, tmp_path, ending):
    package = releases / TAGS[-1] / f"{STEM}.{ending}"
    smoke("run", package, "--release", "2.0.0", cwd=tmp_path).expect(0, "linux-x64")
    smoke("run", package, "--release", "2.0.1", cwd=tmp_path).expect(1, "hello 2.0.0")


def test_the_workflow_publishes_goreleasers_draft_only_after_the_gate(suite):
    jobs = yaml.safe_load((suite / ".github/workflows/native-smoke.yml").read_bytes())["jobs"]
    assert "--draft" in jobs["build"]["steps"][-2]["with"]["args"]
    assert jobs["build"]["steps"][-1]["with"]["path"] == "dist"
    assert (jobs["publish"]["needs"], "--draft=false" in jobs["publish"]["steps"][0]["run"]) == (
        "smoke",
        True,
    )
