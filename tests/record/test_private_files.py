"""`init` and `add` leave the user's files alone, and copy nothing that git keeps private."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.tree import read_tree
from testkit.command import smoke
from testkit.suites import RELEASE, script_suite, write_files

pytestmark = pytest.mark.usefixtures("here")

SECRET = "tok-Zq8xW3vK7mPd"
EDITOR = 'case $1 in -*) exit 2; esac; if [ -d "$1" ]; then rm -r "$1"/*; else echo new > "$1"; fi'


def tool(script):
    return write_files("..", {"bin/tool": f"#!/bin/sh\n{script}\n"}) / "bin/tool"


def git(folder, *words):
    who = ["-c", "user.name=A", "-c", "user.email=a@x.test"]
    return subprocess.run(
        ["git", *who, *words], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def holders(folder="."):
    return [path for path, entry in read_tree(folder).items() if SECRET.encode() in entry.data]


@pytest.mark.parametrize("command", ["add", "init"])
@pytest.mark.parametrize("typed", ["notes.txt", "../notes.txt", "HERE/../notes.txt"])
def test_a_named_file_is_copied(here, command, typed):
    write_files(".", {"notes.txt": "mine", "../notes.txt": "mine"})
    front = ["init", tool(EDITOR)] if command == "init" else ["add", script_suite(".", EDITOR, {}), "first"]
    smoke(*front, "--", typed.replace("HERE", str(here))).expect(0)
    smoke("run").expect(0)
    assert Path("notes.txt").read_text() == Path("../notes.txt").read_text() == "mine"
    assert Path("first/after/notes.txt").read_text() == "new\n"


@pytest.mark.parametrize("typed", ["HERE/../work", "../work", "HERE/../work/new.txt", "{repo}/../../x"])
def test_what_cannot_be_copied_is_refused_before_anything_runs(here, typed):
    before = read_tree(
        write_files("..", {"work/a.txt": "mine", "sample/b.txt": "", "bin/tool": f"#!/bin/sh\n{EDITOR}"})
    )
    for sample in [], ["--repo", "../sample"]:
        smoke("init", "../bin/tool", *sample, "--", typed.replace("HERE", str(here))).expect(2)
    assert read_tree("..") == before


@pytest.fixture
def project():
    files = {".gitignore": ".env\nbuild/\n", ".env": SECRET, "a.txt": "word\n", "build/out.txt": "built\n"}
    files |= {"build/key": SECRET, "lib/.gitignore": "local.toml\n", "lib/local.toml": SECRET}
    return write_files("../project", files)


@pytest.mark.parametrize("layout", ["repository", "no repository", "nested", "ignored itself"])
def test_ignored_files_stay_out_unless_an_argument_names_them(project, layout):
    if layout == "ignored itself":
        git(write_files("..", {".gitignore": "project/\n*.pem\n", "project/id.pem": SECRET}), "init")
    elif layout != "no repository":
        git(project, "init")
    if layout == "nested":
        git(project / "lib", "init")
    done = smoke("init", tool('cp "$1" copy.txt'), "--repo", project, "--", "build/out.txt")
    done.expect(0, "Left out, since git ignores them: .env")
    assert (holders(), Path("first/after/copy.txt").read_text()) == ([], "built\n")
    assert "add -f" not in done.text


def test_of_git_only_the_history_and_harmless_settings_are_kept(project):
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "one")
    git(project, "remote", "add", "origin", f"https://me:{SECRET}@x.test/a.git?key={SECRET}")
    for key, value in {
        "github.token": SECRET,
        "alias.up": f"!curl -H {SECRET}",
        "core.sshCommand": f"sshpass -p {SECRET} ssh",
        f"url.https://x.test/{SECRET}/.insteadOf": "https://x.test/",
    }.items():
        git(project, "config", key, value)
    write_files(project, {".git/credentials": SECRET, "a.txt": SECRET})
    blob = git(project, "hash-object", "a.txt").strip()
    git(project, "stash")
    smoke(
        "init",
        tool("git log --format=%s; git remote get-url origin; git status -s"),
        "--repo",
        project,
        "--",
        "x",
    )
    assert (holders(), Path("first/expected.txt").read_text()) == ([], "one\nhttps://x.test/a.git\n")
    assert blob not in git(
        ".", "--git-dir=first/repo/dot-git", "cat-file", "--batch-all-objects", "--batch-check"
    )


def test_the_history_is_whole_after_a_gc_and_with_the_temp_folder_on_another_disk(project):
    for words in ("init", "add .", "commit -m one"):
        git(project, *words.split())
    git(write_files(project, {"a.txt": SECRET}), "stash")
    git(project, "gc")
    before = read_tree(project)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as temp:
        call = ["init", tool("git log --all --format=%s"), "--repo", project, "--", "x"]
        smoke(*call, env={"TMPDIR": temp}).expect(0)
    assert (Path("first/expected.txt").read_text(), read_tree(project)) == ("one\n", before)


def test_the_suites_own_arguments_may_name_an_ignored_file(project):
    script_suite(".", 'cat "$1"', {"smoke.toml": RELEASE + '[run]\nargs = ["./build/out.txt"]'})
    smoke("add", ".", "new", "--repo", project).expect(0)
    assert (holders(), Path("new/expected.txt").read_text()) == ([], "built\n")


def test_a_report_quotes_no_hidden_file_that_nothing_cites():
    script_suite(".", "exit 1", {"one/case.toml": "", "one/repo/.env": SECRET, "one/repo/a.txt": "word"})
    smoke("run", "--json", "../out/r.json", "--html", "../out/r.html").expect(1)
    assert holders("../out") == []
