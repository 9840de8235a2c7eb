"""`add` and `accept` on tools that print no findings. Each tool is a shell script."""

import itertools
import json
import os
import random
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import pipeline
from harness.errors import SuiteError
from harness.judge import mask_values
from harness.progress import SILENT
from harness.record import new_snapshots, recording
from harness.record.accept import review, take_over
from harness.record.draft import FirstCall
from harness.record.init import add_case
from harness.record.masking import merge_json, merge_texts
from harness.suite.load import load_suite
from harness.suite.selection import Options
from harness.tree import read_tree
from testkit.command import smoke
from testkit.suites import RELEASE, script_suite, specimen_suite, write_files
from tests.record.scaffolding import THREE_PLACES, refused, toml_at

pytestmark = pytest.mark.usefixtures("here")

SAMPLE = {"a.txt": "wait 1ms\n", "b.txt": "two\n"}
RANDOM = "$(od -An -N8 -tx1 /dev/urandom | tr -d ' ')"
SLOWED_RUNS = recording.slowed_runs


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    """Paused runs take seconds, and only show timings and thread counts."""
    monkeypatch.setattr(recording, "CLOCK_TICK", 0)
    monkeypatch.setattr(recording, "slowed_runs", lambda *_: [])
    monkeypatch.setattr(new_snapshots, "MOST_RUNS", 4)


@pytest.fixture
def slowed(monkeypatch, no_waiting):
    monkeypatch.setattr(recording, "CLOCK_TICK", 1.05)
    monkeypatch.setattr(recording, "slowed_runs", SLOWED_RUNS)


def tool(script):
    write_files(
        ".", {"dist/tool": f"#!/bin/sh\ncase $1 in --version) echo tool 0.3.1; exit; esac\n{script}\n"}
    )


def add(script, args=("go",), files=SAMPLE):
    script_suite(".", "", {})
    tool(script)
    repo = write_files("../sample", files)
    return "\n".join(add_case(load_suite("."), "new", FirstCall(repo=repo, args=args), Options(), SILENT))


def is_green(script=None):
    if script is not None:
        tool(script)
    return pipeline.run(load_suite("."), Options()).exit_code == 0


def accept(script=None):
    if script is not None:
        tool(script)
    found = review(load_suite("."), Options(), SILENT)
    take_over(found, dry_run=False)
    return "\n".join(line for revision in found.revisions for line in revision.lines)


def text(name):
    return Path("new", name).read_text()


@pytest.mark.parametrize(
    ("varying", "masked", "healthy", "broken"),
    [
        ("pid $$", "pid {~number 0+}", "pid 1", "pid -1"),
        (f"id=x{RANDOM}", "id={~id 17}", "id=abcdefghijklmnopq", "id=null"),
        (f"sum {RANDOM}", "sum {~hex 16}", "sum 23456789abcdef0", "sum 0000000000000000"),
        ("job $(cat /proc/sys/kernel/random/uuid)", "job {~uuid}", f"job {uuid.UUID(int=7**45)}", "job 0"),
        ("$PWD/a $HOME", "{repo}/a {~scratch}/home", "$PWD/a $HOME", "/a $HOME"),
        ("rss $$ KB", "rss {~size}", "rss 1.5 MB", "rss -1 KB"),
        ("on $(date +%F)", "on {~date today}", "on $(date +%F)", "on 1970-01-01"),
        ("16 $(date '+%b %e')", "16 {~date today}", "16 $(date '+%b %e')", "16 $(date -d '9 days' '+%b %e')"),
        ("at $(date +%s%N)", "at {~number now}", "at $(date +%s)", "at 0"),
        ("at $(date +%T.%N)", "at {~time now}", "at $(date +%T)", "at $(date -d '3 hours' +%T)"),
        ("by tool v0.3.1", "by tool v{~version nonzero}", "by tool v0.4.0", "by tool v0.0.0-dev"),
        ("on $(uname -m)-unknown-linux-gnu x", "on {~platform} x", "on aarch64-apple-darwin x", "on null x"),
        ("in 0.00s", "in {~duration elapsed}", "in 0.01s", "in 99h"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mask_holds_its_value_to_what_was_seen(varying, masked, healthy, broken):
    add(f'echo "7 files, {varying}"')
    assert text("expected.txt") == f"7 files, {masked}\n"
    assert is_green(f'echo "7 files, {healthy}"')
    assert not is_green(f'echo "7 files, {broken}"')
    assert not is_green(f'echo "8 files, {healthy}"')


@pytest.mark.usefixtures("slowed")
def test_what_never_moves_is_a_result_whatever_its_label():
    cores = os.cpu_count()
    said = (
        f"duration: 95, 176 kB/s, elapsed_ms=0, wait 1ms, timeout 30s, {cores} threads, workers = {cores}, "
        "since 2001-02-03, a.txt:1:20, lib 10.3.1"
    )
    report = {"start_time": 0.5, "duration": 95, "time": 5, "numThreads": cores, "user": 0.0}
    add(f"echo '{json.dumps(report)}'; echo '{said} {{~number}}' >&2")
    assert text("expected-stderr.txt") == f"{said} {{~~number}}\n"
    assert json.loads(text("expected.json")) == report


def test_a_line_and_column_are_no_time_even_when_the_clock_shows_them():
    now = time.strftime("%H:%M", time.gmtime())
    add(f"echo 'a.txt:{now}: bad'; echo 'at {now}'; echo 'at:{now}:07'")
    assert text("expected.txt").splitlines() == [
        f"a.txt:{now}: bad",
        f"at {{~time now or {now}}}",
        f"at:{{~time now or {now}:07}}",
    ]


def later(monkeypatch, days):
    """The harness's clock alone."""
    now = time.time() + days * 86_400
    monkeypatch.setattr(mask_values, "_BEGAN", now)
    monkeypatch.setattr(mask_values, "time", SimpleNamespace(time=lambda: now, localtime=time.localtime))


def test_a_value_that_may_be_the_clocks_is_that_or_stays(monkeypatch):
    year, today = time.strftime("%Y %F", time.gmtime()).split()
    add(f"echo frames: {year}; echo built {today}")
    assert not is_green(f"echo frames: 0000; echo built {today}")
    assert not is_green(f"echo frames: {year}; echo built 1970-01-01")
    later(monkeypatch, 400)
    assert is_green(f"echo frames: {year}; echo built {today}")
    assert is_green("date -d '400 days' '+frames: %Y%nbuilt %F'")


def test_a_date_that_was_today_must_stay_today(monkeypatch):
    add("date +%F; date -d '30 days' '+due %F'")
    later(monkeypatch, 10)
    assert is_green("date -d '10 days' +%F; date -d '40 days' '+due %F'")
    assert not is_green("date +%F; date -d '40 days' '+due %F'")
    assert not is_green("date -d '10 days' +%F; echo due 1970-01-01")


def test_a_fixed_moment_is_a_result_though_it_moves_with_the_time_zone():
    add("date -d @1000000000 '+%F %T'")
    assert text("expected.txt") == "2001-09-09 01:46:40\n"


TIMED = """
now() { date '+%s %s%2N'; }
set -- $(now) $(sleep NAP; now)
echo "7 files, took $(($3 - $1))s"; echo "elapsed: $(($3 - $1))"; echo "ticks $(($4 - $2))"
"""


@pytest.mark.usefixtures("slowed")
def test_a_real_timing_stays_free_however_coarse():
    add(TIMED.replace("NAP", "0.05"))
    assert text("expected.txt") == "7 files, took {~duration}\nelapsed: {~number 0+}\nticks {~number 0+}\n"
    assert is_green(TIMED.replace("NAP", "1.1"))


@pytest.mark.usefixtures("slowed")
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it takes two cores to take one away")
def test_the_number_of_cores_is_seen_to_move():
    add('echo "$(nproc) threads, $(nproc) at once, 2 files"')
    assert text("expected.txt") == "{~number 0+} threads, {~number 0+} at once, 2 files\n"


@pytest.mark.parametrize("line", ["took {}", "item {number} took {}", "{name}.txt: {}"])
def test_lines_of_one_shape_share_their_masks(line):
    chance = random.Random(1)
    names = ["".join(letters) for letters in itertools.product("abcdefghij", repeat=2)]

    def output(value):
        lines = [line.format(value(), number=number, name=name) for number, name in enumerate(names)]
        return "\n".join([*lines, "found 12", ""])

    snapshot = merge_texts([output(lambda: chance.randint(10, 14)) for _ in range(3)])
    assert snapshot == output(lambda: "{~number 0+}")


def test_items_of_one_shape_share_their_masks():
    chance = random.Random(1)

    def report(value):
        return [{"line": number, "ms": value()} for number in range(100)]

    assert merge_json([report(lambda: chance.randint(10, 14)) for _ in range(3)]) == report(
        lambda: "{~number 0+}"
    )


def test_a_result_does_not_share_the_mask_of_a_line_that_only_looks_alike():
    assert merge_texts([f"7\n8\n{pid}\n" for pid in (4001, 4002)]) == "7\n8\n{~number 0+}\n"
    assert (
        merge_texts([f"1,95,{ms}\n2,80,{ms}\n" for ms in (3, 4)]) == "1,95,{~number 0+}\n2,80,{~number 0+}\n"
    )


def test_a_clock_in_a_binary_file_is_waited_for(monkeypatch):
    monkeypatch.setattr(recording, "CLOCK_TICK", 0.55)
    assert "only its size and format" in add("printf '\\0%s' $(date +%s) > out.bin")
    assert text("after/out.bin").startswith("{~about 11 bytes")


def test_a_binary_file_that_varies_keeps_its_format():
    script = "{ printf 'IMG\\1\\2'; BODY; printf 'the end'; } > out.img"
    add(script.replace("BODY", "head -c 4000 /dev/urandom"))
    assert is_green()
    assert not is_green("head -c 4012 /dev/zero > out.img")
    assert not is_green("head -c 4012 /dev/urandom > out.img")
    assert not is_green(script.replace("BODY", "head -c 4000 /dev/zero"))
    assert not is_green("{ printf 'IMG\\1\\2'; head -c 3000 /dev/urandom; } > out.img")


@pytest.mark.parametrize(
    "pack",
    ["tar cf $OUT *", "tar cf - * | gzip > $OUT", f"{sys.executable} -S -m zipfile -c $OUT *"],
    ids=["tar", "gzip", "zip"],
)
def test_an_archive_that_varies_is_compared_by_its_members(pack):
    script = f"OUT=$PWD/out.pack; cp *.txt $TMPDIR; cd $TMPDIR; echo job $$ > info; FAULT; {pack}"
    add(script.replace("FAULT", ":"))
    assert "== b.txt\ntwo\n" in text("after/out.pack")
    assert is_green()
    for fault in ("echo TWO > b.txt", "rm a.txt", "chmod +x a.txt", "echo job none > info"):
        assert not is_green(script.replace("FAULT", fault)), fault
    assert not is_green(script.replace("FAULT", ":") + "; head -c $(wc -c < $OUT) /dev/zero > z; mv z $OUT")
    assert "- two" in accept(script.replace("FAULT", "echo TWO > b.txt"))
    assert is_green()


@pytest.mark.parametrize(
    ("script", "given"),
    [
        (r"sed 's/$/\r/' a.txt", b"one\n"),
        (r"tr -d '\r' < a.txt", b"one\r\n"),
        (r"sed 's/one/\x1b[31m&\x1b[0m/' a.txt", b"one\n"),
        (r"sed 's/\x1b[^m]*m//g' a.txt", b"\x1b[31mone\x1b[0m\n"),
    ],
    ids=["to-crlf", "from-crlf", "highlight", "strip"],
)
def test_line_ends_and_colours_count_where_they_are_the_work(script, given):
    add(script, files={"a.txt": given})
    assert "duration" not in text("expected.txt")
    assert is_green()
    assert not is_green("cat a.txt")


def repository(folder):
    write_files(folder, {"a.txt": "one\n"})
    for words in (
        "init -q",
        "config user.name A",
        "config user.email a@x.test",
        "add .",
        "commit -qm one",
        "tag old",
    ):
        subprocess.run(["git", *words.split()], cwd=folder, check=True)


@pytest.mark.parametrize(
    "work", ["git tag v1", "git tag -d old", "git commit --allow-empty -m two", "git config a.b c"]
)
def test_what_a_tool_does_to_a_repository_is_checked(monkeypatch, work):
    if "commit" in work:  # its hash moves only with the second
        monkeypatch.setattr(recording, "CLOCK_TICK", 1.05)
    repository("../sample")
    add(f"{work} > /dev/null; echo done", files={})
    assert is_green()
    assert not is_green("rm -rf .git; echo done")
    assert not is_green(f"{work} > /dev/null; rm -rf .git/objects/*; echo done")
    assert not is_green("echo done")


def test_empty_folders_and_modes_are_checked_and_accepted():
    script = "mkdir -p demo/src demo/tests; echo key > demo/id; chmod 600 demo/id; echo hi > demo/readme"
    add(script)
    facts = {"*": "not world-writable", "demo/id": "600", "demo/src": "folder", "demo/tests": "folder"}
    assert toml_at("new/case.toml")["files"] == facts
    before = os.umask(0o077)
    try:
        assert is_green()
    finally:
        os.umask(before)
    for fault in ("rmdir demo/src", "chmod 666 demo/id", "chmod 644 demo/id", "chmod 666 demo/readme"):
        assert not is_green(f"{script}; {fault}"), fault
    assert "demo/src: folder -> none" in accept(f"{script}; rmdir demo/src")
    assert is_green()


def test_empty_folders_may_have_names_that_vary():
    add("id=$(cat /proc/sys/kernel/random/uuid); mkdir -p $id/in $id/out docs")
    assert set(toml_at("new/case.toml")["files"]) == {"*", "{~uuid}/in", "{~uuid}/out", "docs"}
    assert is_green()


def test_a_masked_file_must_still_change():
    add("echo build $$ > a.txt; echo done", files={"a.txt": "build 1\n"})
    assert is_green()
    assert not is_green("echo done")


def test_a_new_error_line_fails_where_stderr_was_empty_and_a_warning_does_not():
    add("echo 7 files")
    assert is_green("echo 7 files; echo 'WARNING: a restricted method was called' >&2")
    assert not is_green("echo 7 files; echo 'error: cannot load the plugin' >&2")
    assert not is_green("echo 7 files; echo 'tool: Error reading the settings' >&2")


def test_a_date_that_the_caller_can_fix_is_fixed_so_that_the_content_is_checked():
    script = "printf '\\0seven %s' ${SOURCE_DATE_EPOCH:-$$} > out.bin"
    assert "WARNING" not in add(script)
    assert is_green()
    assert not is_green(script.replace("seven", "eight"))


def test_a_progress_line_counts_only_as_it_ends():
    add(r"printf '\r \r7 files\n' >&2; printf 'a\rb'")
    assert is_green(r"printf '\r10%%\r90%%\r \r7 files\n' >&2; printf 'a\rb'")
    assert not is_green(r"printf '\r \r8 files\n' >&2; printf 'a\rb'")
    assert not is_green(r"printf '\r \r7 files\n' >&2; printf 'c\rb'")


def test_files_that_git_would_leave_out_are_named():
    subprocess.run(["git", "init", "-q"], check=True)
    assert "git ignores after/out.js in" in add("echo 1 > out.js", files={".gitignore": "out.js\n"})


def test_files_in_no_fixed_order_are_known_though_two_agree():
    # With few files this tool is always in order, as a parallel one is by luck.
    add('echo head; if [ $(ls | wc -l) -gt 2 ]; then ls | shuf; else ls; fi; echo "tail"')
    assert text("expected.txt") == "head\n{~any-order}\na.txt\nb.txt\n{~end}\ntail\n"


def test_a_tool_that_sorts_is_held_to_its_order():
    add("ls")
    assert not is_green("ls -r")


def test_lines_that_move_or_come_and_go():
    add('seq 9 | shuf; { echo start; seq $(($$ % 1000 + 1)) | sed "s/^/job $$ at /"; echo done 7; } >&2')
    assert is_green()
    assert text("expected-stderr.txt").endswith("{~lines}\ndone 7\n")
    assert not is_green("seq 8 | shuf; { echo start; echo done 7; } >&2")


GENERATOR = """
mkdir -p demo/src/cache demo/.git .tool_cache target/debug/deps
echo ref > demo/.git/HEAD; echo $$ > .tool_cache/$$; echo 7 > demo/src/cache/mod.rs
touch target/CACHEDIR.TAG target/debug/deps/$$; printf '\\0\\1' > target/debug/demo
echo "made by $$" > demo/$(date +%Y%m%d%H%M%S)_init.sql; rm b.txt
"""


def test_only_caches_go_into_may_write():
    add(GENERATOR)
    caches = [".tool_cache", "demo/.git", "target/CACHEDIR.TAG", "target/debug/deps"]
    assert toml_at("new/case.toml")["may_write"] == caches
    after = {name: entry.data for name, entry in read_tree("new/after").items() if entry.kind == "file"}
    assert after.pop("target/debug/demo").startswith(b"{~sha256 ")
    assert after == {
        "a.txt": b"wait 1ms\n",
        "demo/src/cache/mod.rs": b"7\n",
        "demo/{~number now}_init.sql": b"made by {~number 0+}\n",
    }
    assert is_green()
    for fault in ("rm demo/*.sql", "echo 8 > demo/src/cache/mod.rs", ": > target/debug/demo", "touch b.txt"):
        assert not is_green(GENERATOR + fault), fault


def test_a_written_script_must_be_executable():
    add("echo ls > run.sh; chmod +x run.sh")
    assert is_green()
    assert not is_green("echo ls > run.sh")
    assert "no longer executable" in accept()
    assert is_green()


def test_a_hook_is_output_though_it_lies_in_git():
    script = "mkdir .git/hooks; echo $$ > .git/index; echo lint > .git/hooks/pre-commit; echo installed"
    add(script, files={".git/HEAD": "ref: refs/heads/main\n"})
    assert text("after/dot-git/hooks/pre-commit") == "lint\n"
    assert is_green()
    assert not is_green("echo installed")


def test_an_output_that_is_named_like_a_cache_is_checked():
    add('echo 7 > "$2"; mkdir "$4"; touch "$4/x"', ["-o", ".cache.json", "--cache-dir", "keep"])
    assert (toml_at("new/case.toml")["may_write"], text("after/.cache.json")) == (["keep"], "7\n")


def test_a_large_output_is_kept_as_a_hash():
    assert "only its hash" in add("seq 200000")
    assert text("expected.txt").startswith("{~sha256 ")
    assert is_green()
    assert not is_green("seq 200001")


def test_a_large_text_that_varies_is_refused():
    with pytest.raises(SuiteError, match="neither masks nor a hash"):
        add("echo $$; seq 200000")


def test_a_difference_that_the_eye_misses_is_named():
    add('echo "by $$"; echo "by $$" > out')
    for file, saved, said in (
        ("after/out", b"by {~number}\r\n", "it wrote LF, not CRLF"),
        ("expected.txt", b"by {~number}", "a last line end"),
    ):
        Path("new", file).write_bytes(saved)
        smoke("run").expect(1, said)


def test_json_that_is_no_list_of_findings():
    script = """echo '{"files": 7, "pid": '$$', "job": "'$$'", "elapsed": {"secs": 0}, "say": "7 in 0ms"}'"""
    add(script)
    masked = {"files": 7, "pid": "{~number 0+}", "elapsed": {"secs": 0}, "say": "7 in {~duration elapsed}"}
    masked["job"] = "{~text 0+}"
    assert json.loads(text("expected.json")) == masked
    assert not is_green(script.replace("7 in", "8 in"))
    assert '+   "say": "8 in' in accept()
    assert json.loads(text("expected.json")) == masked | {"say": "8 in {~duration elapsed}"}


@pytest.mark.parametrize("script", ["", "mkdir .cache; touch .cache/x", "touch a.txt"])
def test_a_case_that_checks_nothing_is_refused(script):
    with pytest.raises(Exception, match="would check nothing") as caught:
        add(script)
    assert (caught.value.exit_code, Path("new").exists()) == (2, False)


@pytest.mark.parametrize("script", ["exit 1", "echo 'a.txt:1: error: bad token' >&2; exit 2"])
def test_no_match_and_a_diagnostic_are_results(script):
    add(script)
    assert is_green()
    assert not is_green("")


@pytest.mark.parametrize("said", ["", "Error: out of handles", "unknown option -x for a.txt"])
def test_giving_up_is_no_result(said):
    with pytest.raises(Exception, match="exited 2"):
        add(f"printf '{said}' >&2; exit 2")


def test_add_takes_another_subcommand_and_piped_text_with_no_folder():
    specimen_suite(".")
    tool("tr a-z A-Z")
    smoke("add", ".", "new", "--", "shout", stdin=b"quiet\n").expect(0, "report = false")
    assert (toml_at("new/case.toml")["stdin"], text("expected.txt")) == ("quiet\n", "QUIET\n")
    smoke("run", "--case", "new").expect(0)


def test_add_tells_other_json_from_the_suites_report():
    specimen_suite(".")
    tool("""echo '[{"rule": "a"}, {"rule": "b"}]'""")
    repo = write_files("../sample", THREE_PLACES)
    add_case(load_suite("."), "new", FirstCall(repo=repo, args=("rules",)), Options(), SILENT)
    assert json.loads(text("expected.json")) == [{"rule": "a"}, {"rule": "b"}]


def test_accept_keeps_the_masks_that_somebody_wrote():
    snapshot = "3 files on {~text}!\n{~any-order}\na {~number}\nb\n{~end}\nx\n{~lines}\nend 1 in 0ms\nz 1\n"
    files = {"new/case.toml": 'stdout_file = "out"', "new/out": snapshot.replace("\n", "\r\n").encode()}
    script_suite(".", "", files)
    shown = accept(r"printf '4 files on my disk!\nc\na 5\nx\nq\nend 1 in 0ms\nz 2\n'")
    assert "1 - 3 files on {~text}!\n     + 4 files on {~text}!" in shown
    wanted = snapshot.replace("3", "4").replace("\nb\n", "\nc\n").replace("z 1", "z 2")
    assert Path("new/out").read_bytes() == wanted.replace("\n", "\r\n").encode()
    assert is_green()
    assert accept() == ""


def test_accept_does_not_move_a_mask_to_a_result_that_changed():
    add("echo 7; echo $$")
    accept("echo 8; echo $$")
    assert text("expected.txt") == "8\n{~number 0+}\n"


def test_accept_takes_over_written_files():
    add('mkdir d; echo "7 by $$" > d/kept; echo x > gone; echo y > same')
    shown = accept('echo 1 > gone.new; echo y > same; mkdir .cache; touch .cache/a; echo "8 by $$" > d')
    assert "LOST  after/gone" in shown
    assert sorted(read_tree("new/after")) == ["a.txt", "b.txt", "d", "gone.new", "same"]
    assert (text("after/d"), toml_at("new/case.toml")["may_write"]) == ("8 by {~number 0+}\n", [".cache"])
    assert is_green()


def test_accept_does_not_take_over_doing_nothing():
    add("echo 1; echo 2 > out")
    for script, said in ("", "does nothing"), ("exit 1", "exited 1"):
        tool(script)
        assert said in refused(accept).message


def test_accept_leaves_a_fixture_that_serves_as_a_snapshot():
    script_suite(".", "echo new", {"new/case.toml": 'stdout_file = "repo/a"', "new/repo/a": "old\n"})
    smoke("accept").expect(1, "still fails")
    assert text("repo/a") == "old\n"


def test_accept_does_not_let_one_case_spoil_a_shared_snapshot():
    case = 'stdout_file = "../out"\nargs = ["{}"]'
    script_suite(
        ".", "echo $1", {"a/case.toml": case.format("a"), "b/case.toml": case.format("b"), "out": "a\n"}
    )
    assert "shared" in refused(accept).message


STEPS = """\
[[step]]
args = ["new"]
report = false
stdout_file = "made.txt"

# About the second
[[step]]
args = ["check"]
[[step.finding]]
at = ["a.c:9"]  # stays

# About the third
[[step]]
args = ["check"]

[surroundings]
parent_folder = "x"
"""
INLINE = """step = [
  { args = ["new"], report = false, stdout_file = "made.txt" },
  { args = ["check"], finding = [{ at = ["a.c:9"] }] },
  { args = ["check"] },
]
"""


@pytest.mark.parametrize("case", [STEPS, INLINE], ids=["tables", "inline"])
def test_accept_goes_step_by_step(case):
    suite = RELEASE + '[report]\nfindings = "$[*]"\npath = "$.file"\nline = "$.line"\n'
    script = """
    [ $1 = new ] && seq 2 > a.c && echo made && exit
    echo '[{"file": "a.c", "line": 1}, {"file": "a.c", "line": 2}]'; exit 1
    """
    script_suite(".", script, {"smoke.toml": suite, "new/case.toml": case, "new/made.txt": ""})
    shown = accept()
    assert "step 1\n  made.txt" in shown
    assert "step 3\n  exit code 0 -> 1" in shown
    assert [len(step.get("finding", ())) for step in toml_at("new/case.toml")["step"]] == [0, 2, 2]
    assert text("case.toml").count("#") == case.count("#")
    assert "# About the third\n[[step]]" in text("case.toml") or case == INLINE
    assert (text("made.txt"), text("after/a.c"), is_green()) == ("made\n", "1\n2\n", True)


def test_an_edit_while_accept_runs_loses_nothing():
    first, second = '[[finding]]\nwhere = { id = "gone" }\n', '[[finding]]\nwhere = { id = "kept" }\n'
    edited = write_files("..", {"edited.toml": second + first}).resolve() / "edited.toml"
    script = f"""cp {edited} {Path("new/case.toml").resolve()}; echo '[{{"id": "kept"}}]'"""
    suite = RELEASE + '[report]\nfindings = "$[*]"\n'
    script_suite(".", script, {"smoke.toml": suite, "new/case.toml": first + second})
    smoke("accept").expect(2, "changed while accept ran")
    assert text("case.toml") == second + first


INTERRUPT = """
import os, signal, sys
from harness.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
replace = os.replace
def interrupted(old, new):
    replace(old, new)
    if "/suite/new/" in str(new):
        os.kill(os.getpid(), int(os.environ["SIGNAL"]))
os.replace = interrupted
sys.argv[1:] = ["accept"]
sys.exit(main())
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interrupted_accept_loses_nothing(name):
    script = "echo N; echo N > one; echo N > two"
    add(script.replace("N", "old"))
    tool(script.replace("N", "new"))
    variables = os.environ | {"SIGNAL": str(getattr(signal, name).value)}
    assert subprocess.run([sys.executable, "-c", INTERRUPT], env=variables).returncode in (130, -9)
    texts = sorted(map(text, ("expected.txt", "after/one", "after/two")))
    assert texts == (["new\n", "old\n", "old\n"] if name == "SIGKILL" else ["new\n"] * 3)
    accept()
    assert is_green()


def test_sabotage_fails_a_suite_that_misses_most_faults():
    script_suite(".", "echo 7 files", {"new/case.toml": 'stdout_matches = "."'})
    smoke("sabotage").expect(1, "2 of 6 faults", "Most faults would pass")


@pytest.mark.parametrize("runs_before", [0, 1, 2])
def test_a_counter_that_passes_this_year_is_a_number(tmp_path, runs_before):
    counter = tmp_path / "counter"
    counter.write_text(str(time.gmtime().tm_year - 7 * runs_before))
    add(f"n=$(cat {counter}); echo $((n + 7)) > {counter}; echo job $n done; date -u '+(c) %Y' >&2")
    assert text("expected.txt") == "job {~number 0+} done\n"
    assert text("expected-stderr.txt").startswith("(c) {~year now")


@pytest.mark.parametrize("json_text", ['{"day":[%Y,1,2]}', r'{"notice":"Copyright\n%Y"}'])
def test_this_year_is_masked_in_json_as_it_is_read(json_text):
    add(f"date -u '+{json_text}'")
    assert "{~year now" in text("expected.json")
