"""init on a release: its platforms, promises, version and help; and accept on a changed promise."""

import codecs
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness import pipeline
from harness.progress import SILENT
from harness.record.draft import FirstCall, read_target
from harness.record.init import init_suite
from harness.suite.load import load_suite
from harness.suite.selection import Options
from specimen.build import build
from specimen.release_server import ReleaseServer
from testkit.command import smoke
from testkit.suites import HERE, write_files
from tests.record.scaffolding import refused, toml_at
from tests.release.sources.packages import (
    addon,
    needing,
    needing_glibc,
    needing_macos,
    program,
    static,
    tar_gz,
    tarball,
    wheel,
)

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.skipif(HERE != "linux-x64", reason="the releases are made for this platform"),
]
HELP = 'test "$1" = --help && printf "Usage: tool FILE\\n  --fast\\n" && exit'


def init(target, **flags):
    return "\n".join(init_suite(FirstCall(target=str(target), **flags), SILENT))


def script(text):
    return write_files("..", {"bin/tool": f"#!/bin/sh\n{text}\n".encode()}) / "bin/tool"


def failures(result):
    checks = [*result.file_checks, *(check for case in result.cases for check in case.checks)]
    return {check.check for check in checks if check.blocks}


def run(**options):
    return failures(pipeline.run(load_suite("."), Options(**options)))


def inspect():
    return failures(pipeline.inspect(load_suite("."), Options()))


@pytest.fixture
def dist():
    files = {
        "tool-linux-x64.tar.gz": tar_gz({"tool": program(), "helper": static()}),
        "tool-macos-x64": program("macos-x64"),
        "tool-linux-loong64": program("linux-loong64"),
    }
    return write_files("../dist", files)


def test_a_folder_gives_every_platform_with_its_promises(dist):
    init(dist)
    platforms = toml_at("smoke.toml")["platforms"]
    assert platforms["linux-x64"] == {
        "asset": "tool-linux-x64.tar.gz",
        "binary": "tool",
        "min_glibc": "2.14",
        "libraries": [],
    }
    assert platforms["linux-loong64"] == {"asset": "tool-linux-loong64", "static": True, "inspect_only": True}
    assert "min_macos" in platforms["macos-x64"]
    assert run() == inspect() == set()


def test_a_changed_promise_is_red_until_it_is_accepted(dist):
    init(dist)
    text = Path("smoke.toml").read_text().replace("\n", "\r\n")
    Path("smoke.toml").write_bytes(before := codecs.BOM_UTF8 + text.encode())
    old = toml_at("smoke.toml")["platforms"]["macos-x64"]["min_macos"]
    newer = tar_gz({"tool": needing_glibc("2.17")})
    write_files(dist, {"tool-macos-x64": needing_macos(26), "tool-linux-x64.tar.gz": newer})
    assert inspect() == {"min_glibc", "min_macos"}
    write_files(dist, {"tool-linux-x64.tar.gz": tar_gz({"tool": program()})})

    smoke("accept", "--dry-run").expect(0, f'macos-x64  min_macos "{old}" -> "26.0"', "Would update")
    assert Path("smoke.toml").read_bytes() == before
    smoke("accept").expect(0, "Updated smoke.toml")
    assert Path("smoke.toml").read_bytes() == before.replace(f'"{old}"'.encode(), b'"26.0"')
    assert inspect() == set()


def test_a_file_that_is_no_longer_static_gets_the_promises_of_one_that_is_not():
    dist = write_files(
        "../dist", {"tool-linux-x64": program(), "tool-linux-arm64": static("aarch64-linux-none")}
    )
    init(dist)
    write_files(dist, {"tool-linux-arm64": needing("libz.so.1", target="aarch64-linux-gnu.2.17")})
    smoke("accept").expect(0, "static true -> false")
    assert toml_at("smoke.toml")["platforms"]["linux-arm64"] == {
        "asset": "tool-linux-arm64",
        "min_glibc": "2.17",
        "libraries": ["libz.so.1"],
    }


def test_accept_moves_a_named_release_on():
    init(build())
    newer = build(version="0.4.0")
    smoke("run", "--from", newer).expect(0, "0.4.0, which is later than the suite's 0.3.1")
    assert run(source=str(newer), release="0.3.1") == {"version"}
    smoke("accept", "--from", newer, "--release", "0.4.0").expect(0, 'tag "0.3.1" -> "0.4.0"')
    assert run(source=str(newer)) == set()
    assert run() == {"version"}


def test_a_version_in_a_files_name_fits_the_next_build():
    dist = write_files("../dist", {"tool-0.3.1-linux-x64": build().read_bytes()})
    init(dist)
    write_files(dist, {"tool-0.4.0-linux-x64": build(version="0.4.0").read_bytes()})
    assert run(release="0.4.0") == set()


def test_a_github_release_is_followed_unless_one_is_named(monkeypatch):
    def publish(version, says):
        data = tar_gz({f"tool-{version}/tool": build(version=says).read_bytes()})
        server.publish(f"v{version}", {f"tool-{version}-x86_64-unknown-linux-gnu.tar.gz": data})

    with ReleaseServer("acme/tool") as server:
        monkeypatch.setenv("GITHUB_API_URL", server.api_url)
        for token in ("GH_TOKEN", "GITHUB_TOKEN"):
            monkeypatch.delenv(token, raising=False)
        publish("0.3.1", "0.3.1")
        init("github:acme/tool")
        publish("0.4.0", "0.4.0")
        assert run() == set()
        publish("0.5.0", "0.4.0")
        assert run() == {"version"}
        monkeypatch.chdir(write_files("../named", {"notes": ""}))
        init("github:acme/tool", release="v0.4.0")
        assert run() == set()


def test_entry_chooses_among_programs(dist):
    write_files(dist, {"tool-linux-x64.tar.gz": tar_gz({"tool": static(), "scan": program()})})
    assert "Did you mean 'scan'" in refused(lambda: init(dist, entry="scn")).hint
    init(dist, entry="scan")
    assert {name: keys["binary"] for name, keys in toml_at("smoke.toml")["platforms"].items()} == {
        HERE: "scan"
    }
    assert run() == set()


def test_a_package_of_libraries_is_only_inspected_and_may_change_their_version():
    x64 = {"os": ["linux"], "cpu": ["x64"]}
    needs = {"t-libs-linux-x64": "1.0.0"}
    files = tarball("t-linux-x64", {"t": needing("libcore.so.8.1")}, optionalDependencies=needs, **x64)
    files |= tarball("t-libs-linux-x64", {"libcore.so.8.1": addon()}, **x64)
    platforms = read_target(FirstCall(target=str(write_files("../dist", files))), SILENT).platforms
    assert platforms["linux-x64"]["libraries"] == ["libcore.so.*"]
    assert [name for name in platforms if platforms[name].get("inspect_only")] == ["linux-x64-libs"]


def test_a_package_with_a_program_and_no_command_is_run_as_it_is():
    init(
        write_files("../dist", tarball("tool-linux", {"scan": program()}, "0.3.1", os=["linux"], cpu=["x64"]))
    )
    assert "install" not in toml_at("smoke.toml")
    assert run() == set()


def test_a_wheels_command_is_installed_and_run():
    launcher = {
        "tool/scan": program(),
        "tool/__init__.py": b"import os, sys\ndef main(): os.execv(__path__[0] + '/scan', sys.argv)",
        "tool-0.3.1.dist-info/entry_points.txt": b"[console_scripts]\ntool = tool:main\n",
        "tool-0.3.1.dist-info/RECORD": b"",
    }
    tag = "manylinux_2_17_x86_64"
    init(write_files("../dist", wheel(tag, files=launcher, version="0.3.1")))
    assert toml_at("smoke.toml")["install"] == {"command": "tool"}
    broken = wheel(tag, files=launcher | {"tool/__init__.py": b"import absent"}, version="0.3.1")
    assert "crash" in run(source=str(write_files("../broken", broken)))


def test_a_file_for_another_system_gets_promises_and_no_case():
    file = write_files("..", {"tool": program("macos-x64")}) / "tool"
    assert "no case can be recorded" in refused(lambda: init(file, args=("x",))).message
    assert "promises and no case" in init(file)
    assert inspect() == set()


@pytest.mark.parametrize(
    ("files", "phrase"),
    [({"README": "x"}, "no native file"), ({"libtool.so": addon}, "no program to run")],
    ids=["text", "library"],
)
def test_a_release_with_nothing_to_run(files, phrase):
    dist = write_files("../dist", {name: data() if callable(data) else data for name, data in files.items()})
    assert phrase in refused(lambda: init(dist)).message


def test_with_no_arguments_the_cases_are_the_version_and_the_help():
    tool = script(f'{HELP}; test "$1" = version && echo "tool 1.11.1.git.kitware (built today)" >&2')
    init(tool)
    assert [case.name for case in load_suite(".").cases] == ["help", "version"]
    assert toml_at("smoke.toml")["version"]["args"] == ["version"]
    assert run() == set()
    script(f'{HELP.replace("--fast", "--new")}; echo "tool 1.12.0 (built later)" >&2')
    assert run(release="1.12.0") == set()
    script("")
    assert run() == {"version", "output"}


def test_a_version_that_is_not_the_release_is_pointed_out():
    assert 'WARNING: asked for its version, it says "dev"' in init(
        script(f"{HELP}; echo dev"), release="1.2.0"
    )
    assert run() == {"version"}


def test_a_sample_is_left_out_if_the_tool_needs_arguments():
    tool = script(f"{HELP}; echo 'usage: tool FILE' >&2; exit 2")
    assert "sample is not used" in init(tool, repo=write_files("../sample", {"a": "x"}))
    assert [case.name for case in load_suite(".").cases] == ["help"]


@pytest.mark.parametrize("args", [(), ("run",)])
def test_a_program_that_does_nothing_gets_no_suite(args):
    assert "check nothing" in refused(lambda: init(script(""), args=args)).message


def test_a_binary_that_cannot_even_give_its_help_is_called_broken():
    error = refused(lambda: init(script("kill -SEGV $$")))
    assert (error.exit_code, "SIGSEGV" in error.message) == (1, True)
    assert "WARNING: with --version" in init(script(f"{HELP}; kill -SEGV $$"))


def test_without_a_sample_the_named_files_are_copied_and_left_alone():
    write_files(".", {"src/a.txt": "a\n"})
    tool = script('echo b >> "$1"')
    assert "--repo" in refused(lambda: init(tool, args=(".",))).hint
    init(tool, args=(str(Path("src/a.txt").absolute()),))
    assert Path("src/a.txt").read_text() == "a\n"
    assert Path("first/after/src/a.txt").read_text() == "a\nb\n"


def test_piped_text_is_the_cases_stdin():
    smoke("init", script("exec tr a-z A-Z"), stdin=b"caf\xc3\xa9\r\n").expect(0)
    assert toml_at("first/case.toml")["stdin"] == "caf\xe9\r\n"
    assert Path("first/expected.txt").read_text().startswith("{~exact}\nCAF")


def test_piped_bytes_that_are_no_text_are_refused():
    smoke("init", script("cat"), stdin=b"\xff").expect(2, "not UTF-8")


def test_a_pipe_that_stays_open_is_not_waited_for():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe, os.fdopen(writing, "wb"):
        command = [sys.executable, "-m", "harness", "init", script("echo done"), "--", "x"]
        subprocess.run(command, stdin=pipe, check=True, timeout=120)
    assert "stdin" not in toml_at("first/case.toml")


def test_a_samples_repository_survives_a_commit_of_the_suite(tmp_path):
    def git(folder, *args):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *args], cwd=folder, check=True)

    def commit(folder):
        for args in (["init", "-q"], ["add", "."], ["commit", "-qm", "the subject"]):
            git(folder, *args)

    commit(sample := write_files("../sample", {"a.txt": "a"}))
    git(sample, "remote", "add", "origin", "https://me:secret@example.org/a.git")
    git(sample, "gc", "-q")
    init(script("git log --format=%s; git remote get-url origin"), repo=sample, args=("log",))
    assert Path("first/expected.txt").read_text() == "the subject\nhttps://example.org/a.git\n"
    commit(".")
    git(".", "clone", "-q", ".", "../clone")
    assert failures(pipeline.run(load_suite("../clone"), Options())) == set()


def test_the_workflow_goes_to_the_repositorys_root(dist):
    Path("../.git").mkdir()
    smoke("init", dist, "--workflow").expect(0, "replace ./build.sh")
    workflow = Path("../.github/workflows/native-smoke.yml")
    assert yaml.safe_load(workflow.read_text())["jobs"]["smoke"]["with"]["suite"] == "suite"
    smoke("init", "--workflow").expect(2, "exists already")
    shutil.rmtree("../.github")
    smoke("init", "--workflow").expect(0)
    assert workflow.exists()
    assert sys.prefix not in Path("noxfile.py").read_text()


@pytest.mark.parametrize(
    "answer", ["echo tool 0.0.0-dev", "echo tool 0.9.0", "echo 'built by hand'", "kill -SEGV $$"]
)
def test_init_keeps_a_version_check_that_fails(answer):
    assert "WARNING" in init(script(f'{HELP}; test "$1" = --version || exit 2; {answer}'), release="1.0.0")
    assert run() == {"version"}


def test_a_tool_that_ignores_the_question_has_no_wrong_version():
    init(script(f"{HELP}; echo 3 files of format 1.2"), release="1.0.0")
    assert "version" not in toml_at("smoke.toml")


def test_the_gate_and_accept_hold_a_binary_to_the_release_that_they_name():
    init(script(f"{HELP}; echo tool 1.0.0"))
    smoke("accept", "--release", "1.0.1").expect(1, "does not say that it is 1.0.1")
    assert toml_at("smoke.toml")["release"]["tag"] == "1.0.0"
    script(f"{HELP}; echo tool 1.1.0-SNAPSHOT")
    smoke("run", "--json", "../result.json").expect(0, "later than")
    smoke("gate", ".", "../result.json", "--from", "../bin").expect(1, "is not the release 1.0.0")
