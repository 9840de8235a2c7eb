"""What `explore` makes up for a target, and what it says of a failure."""

import os
import random
import subprocess
import sys
import time
from itertools import combinations
from pathlib import Path

import pytest

from harness.judge.help_text import Option
from harness.probes.explore import Limits, corpus, explore
from harness.probes.explore.commands import Choice
from harness.probes.explore.pairs import Pairs
from harness.progress import SILENT
from harness.record.draft import FirstCall
from harness.run import linux
from harness.suite.selection import Options
from testkit.command import smoke, smoke_json
from testkit.docker_engine import docker_host  # noqa: F401
from testkit.images import image
from testkit.services import need
from testkit.suites import RELEASE, write_files
from tests.probes.releases import HELP, SAMPLE, compared, panic, release
from tests.release.install.conftest import registry  # noqa: F401
from tests.release.install.packages import linux_x64, write_wheel

pytestmark = [linux_x64, pytest.mark.usefixtures("beside_a_sample")]
COMMANDS = HELP + "\nCommands:\n  export   Write it out\n  cache    Look after it\n  publish  Send it\n"
NO_CORPUS = ["--corpus", "none"]


@pytest.fixture(autouse=True)
def landlock():
    need(linux.landlock_abi() >= linux.FULL_ABI, "it needs Linux 6.12 with Landlock")


def repeated(done, folder="sample"):
    command = done.stdout.partition("Repeat it:  ")[2].splitlines()[0]
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True, errors="replace")


def reds(done):
    return [line for line in done.stdout.splitlines()[:-1] if line.startswith("FAIL")]


def test_two_options_that_fail_only_together_are_found_cut_down_and_saved():
    write_files(
        ".", {"sample/a.txt": "first line\nif (a) {\n  b(trigger);\n}\nlast\n", "sample/b.txt": "b\n"}
    )
    fault = f"*fast*wide*|*wide*fast*) grep -q trigger a.txt && {{ {panic()}; }}; echo fine;;"
    done = compared("explore", fault, "", *NO_CORPUS).expect(1, "Smallest input, a.txt:  trigger\n")
    assert len(reds(done)) == 1
    assert "tool --fast --wide a.txt\n" in done.stdout
    assert "boom" in repeated(done).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["new", "old", "sample"]
    compared("explore", fault, "", "--option=--fast", "--option=--wide", "--save").expect(1, "Saved as")
    smoke("run", "smoke-tool").expect(1, "boom")
    smoke("run", "smoke-tool", "--from", "old/tool").expect(0)


@pytest.mark.parametrize("fault", ["echo 'internal error' >&2", "exit 70", "echo '{}'"])
def test_a_saved_case_fails_for_what_only_the_pair_could_show(fault):
    compared("explore", f"*json*) {fault};;", "", "--option=--format=json", "--save").expect(1, "Saved as")
    smoke("run", "smoke-tool").expect(1)
    smoke("run", "smoke-tool", "--from", "old/tool").expect(0)


def test_options_that_conflict_or_only_inform_hide_no_pair():
    help_text = HELP + "  --rules  List them\n  --calm   Slowly\n"
    new = f"""*rules*) echo R1 R2;;
        *fast*calm*|*calm*fast*) echo 'error: --calm cannot be used with --fast' >&2; exit 2;;
        *tidy*wide*|*wide*tidy*) {panic()};;"""
    compared("explore", new, None, "--option=--*", help_text=help_text).expect(1, "--tidy --wide a.txt")


def test_an_option_that_seems_to_ignore_the_sample_still_meets_the_others():
    new = f"*fast*wide*|*wide*fast*) {panic()};; *fast*) echo done;;"
    compared("explore", new, None, "--option=--*").expect(1, "boom")


def test_a_switch_that_swallows_the_file_goes_after_it():
    compared(
        "explore", f'" --fast a.txt ") ;; " a.txt --fast ") {panic()};;', None, "--option=--fast"
    ).expect(1)


def test_an_old_crash_is_no_news_beside_a_new_option():
    crash = f"*fast*wide*|*wide*fast*) {panic()};;"
    old = f"*tidy*) echo 'unknown option --tidy' >&2; exit 2;; {crash}"
    done = compared("explore", crash, old, "--option=--*", old_help=HELP.replace("--tidy", "--neat"))
    done.expect(0, "also in old/tool")


def test_pairs_are_covered_in_few_rows():
    pairs, chance, rows = Pairs(), random.Random(0), []
    choices = [Choice(Option((f"--{n}",), "nothing", (), True, ""), None, ()) for n in range(100)]
    for choice in choices:
        pairs.add(choice)
    while row := pairs.next_row(chance, is_complete=False):
        pairs.settle(row, [row], [])
        rows.append({choice.label for choice in row})
    assert all(any({a.label, b.label} <= row for row in rows) for a, b in combinations(choices, 2))
    assert (len(rows) < 20, pairs.counts) == (True, (4950, 4950))


def test_each_pair_also_meets_in_a_short_row_where_little_can_hide_it():
    pairs, chance, rows = Pairs(), random.Random(0), []
    choices = [Choice(Option((f"--{n}",), "nothing", (), True, ""), None, ()) for n in range(20)]
    for choice in choices:
        pairs.add(choice)
    while row := pairs.next_row(chance, is_complete=True):
        pairs.settle(row, [row], [])
        rows.append({choice.label for choice in row})
    short = [row for row in rows if len(row) <= 4]
    assert all(any({a.label, b.label} <= row for row in short) for a, b in combinations(choices, 2))


@pytest.mark.parametrize("call", ["export a.txt", "export", "cache size", "export --all a.txt"])
def test_each_subcommand_runs_bare_and_on_the_sample_and_with_its_options(call):
    helps = """" cache --help ") printf 'Commands:\\n  size  How large\\n';;
        " export --help ") echo '  --all  Every one';; " cache size --help ") echo 'Usage: size';;"""
    new = f'{helps} " {call} ") {panic()};; " publish "|" publish a.txt ") kill -SEGV $$;;'
    done = compared("explore", new, helps, *NO_CORPUS, help_text=COMMANDS)
    done.expect(1, f"tool {call}\n", "publishes: publish", "3 of 3 subcommands")
    assert len(reds(done)) == 1


def test_with_no_sample_the_subcommands_still_run():
    compared("explore", f'" export ") {panic()};;', None, help_text=COMMANDS, call=[]).expect(
        1, "tool export\n"
    )


def test_a_subcommand_is_not_started_where_it_cannot_be_confined(monkeypatch):
    monkeypatch.setattr(linux, "landlock_abi", lambda: 0)
    tool = release("new", f'" export "|" ") {panic()};;', COMMANDS)
    result = explore(FirstCall(target=str(tool)), Options(), Limits(), SILENT)
    assert result.exit_code == 0
    assert any("cannot confine them: export" in check.message for check in result.checks)


def test_the_interpreter_is_not_explored():
    main = "import sys\nprint('  --fast  Hurry' if '--help' in sys.argv else 1 / ('--fast' not in sys.argv))"
    write_wheel(Path(), "tool", "py3-none-any", {"tool/__init__.py": "", "tool/__main__.py": main})
    suite = RELEASE.replace('"tool"', '"*-any.whl"') + '[install]\ncommand = "python"\n'
    case = 'args = ["-c", "import tool; print(1)"]\nvariants = ["repeat"]\n'
    write_files(".", {"smoke.toml": suite, "one/case.toml": case})
    assert len(smoke_json("explore").expect(0).verdicts()) == 2
    write_files(".", {"one/case.toml": 'args = ["-m", "tool"]\nvariants = []'})
    done = smoke_json("explore").expect(1, "python -m tool --fast", "ZeroDivisionError")
    assert len(done.verdicts()) == 2


def files(**special):
    plain = {f"corpus/{number}.txt": f"file {number} has some words in it\n" * 3 for number in range(12)}
    return write_files(".", plain | {f"corpus/{name}.txt": text for name, text in special.items()})


def test_a_corpus_file_under_an_option_is_found_and_written_as_a_command():
    files(odd=b"plain\n-\xff 100% '$(x)'\\ more\nplain\n")
    found = """LC_ALL=C grep -qF -- "$(printf '\\055\\377 100%% \\047$(x)\\047\\\\')" *.txt"""
    done = compared(
        "explore",
        f"*wide*) {found} && {{ {panic()}; }}; cat *.txt;;",
        "*wide*) cat *.txt;;",
        "--corpus",
        "corpus",
    )
    done.expect(1, "13 of 13 corpus files", "odd.txt")
    assert len(reds(done)) == 1
    assert "boom" in repeated(done, ".").stderr


def test_changed_files_and_their_order_follow_from_the_seed():
    files()
    fault = f"""*) grep -q 'some —\\|— some' "$last" && {{ {panic()}; }}; cat "$last";;"""

    def order(*flags):
        done = compared("explore", fault, None, "--corpus", "corpus", "--budget", "60", *flags)
        return [name for name, verdict in done.verdicts().items() if verdict != "fail"]

    first = order("--jobs", "1")
    assert any("(change " in name for name in first)
    assert first == order("--jobs", "4") != order("--seed", "1")


def test_a_change_is_small_and_mostly_puts_in_wide_characters():
    file, chance = corpus.CorpusFile("a", b"some words, and \xff more\n" * 20, "a"), random.Random(0)
    changed = [corpus.changed(file, chance).data for _ in range(200)]
    assert sum(data != file.data for data in changed) > 180
    assert sum(" — ".encode() in data for data in changed) > 3


def test_json_lines_may_be_none_on_another_file():
    files(old="once a finding\n")
    line = """echo '{"file": "a.txt"}'"""
    new = f"""*json*) grep -q one a.txt && {line}; :;;"""
    compared("explore", new, f"*json*) {line};;", "--corpus", "corpus", "--option=--format=json").expect(0)


def test_the_time_is_kept_and_what_was_left_is_said():
    help_text = HELP + "".join(f"  --rule-{number}  Check it\n" for number in range(300))
    done = compared("explore", "*rule*) sleep 0.3; echo fine;;", None, "--time", "1", help_text=help_text)
    done.expect(0, "runs fit 1 s", "Never tried: --rule-", "of 305 options alone")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ({}, "is no folder"),
        ({"corpus/empty.txt": ""}, "the corpus corpus is empty"),
        ({"corpus/a.py": "pass"}, "has no file like a.txt"),
        ({"corpus/big.txt": "x" * 100_001}, "of at most 100.0 kB"),
    ],
)
def test_a_corpus_that_cannot_serve_is_refused(content, said):
    write_files(".", content)
    compared("explore", "", None, "--corpus", "corpus").expect(2, said)


def test_a_corpus_that_cannot_serve_hides_no_defect():
    files()
    compared("explore", f'" a.txt ") {panic()};;', None, "--corpus", "corpus").expect(1, "boom")


def test_a_corpus_past_its_limit_is_refused(monkeypatch):
    files()
    monkeypatch.setattr(corpus, "MAX_FILES", 11)
    with pytest.raises(corpus.SuiteError, match="more than 11 files"):
        corpus.named_corpus(["corpus"], {"txt": "a.txt"}, None, [])


def test_the_files_of_a_wheel_are_a_corpus(monkeypatch):
    wheel = write_wheel(Path(), "texts", "py3-none-any", {"texts/one.py": "one = 1\n"})
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheel.parent.absolute()))
    found = corpus.named_corpus(["pypi:texts"], {"py": "a.py"}, SILENT, [])
    assert [(file.name, file.data) for file in found] == [("texts/one.py", b"one = 1\n")]


def test_a_hang_on_a_corpus_file_fails_even_if_the_previous_release_crashed_on_it():
    write_files(".", {"corpus/odd.txt": "odd\n"})
    new, old = (f"*a.txt*) grep -q odd a.txt && {{ {end}; }}; cat a.txt;;" for end in ("sleep 60", panic()))
    done = compared(
        "explore", new, old, "--corpus", "corpus", "--option=--fast", "--timeout", "1", "--budget=2"
    )
    done.expect(1, "timed out", "where old/tool did not")


def test_the_default_corpus_has_rare_syntax_and_goes_on_without_its_packages():
    write_files(".", {"sample/a.py": "pass\n"})
    release("new", f"""*a.py*) grep -qF 'except*' *.py && {{ {panic()}; }}; cat *.py;;""")
    no_index = {"PIP_NO_INDEX": "1", "NATIVE_SMOKE_CACHE": "cache"}
    done = smoke("explore", "new/tool", "--repo", "sample", "--budget", "40", "--", "a.py", env=no_index)
    done.expect(1, "Smallest input, a.py:  except*", "the corpus pypi:trio==0.30.0 cannot be had")
    smoke(
        "explore", "new/tool", "--repo", "sample", "--corpus", "pypi:trio", "--", "a.py", env=no_index
    ).expect(3)


def test_an_interrupt_ends_every_run_of_both_releases():
    marker = f"sleep 59.{os.getpid()}"
    release("new", f"*fast*|*tidy*) {panic()};;")
    release("old", f"*fast*|*tidy*) {marker};;")
    command = [sys.executable, "-m", "harness", "explore", "new/tool", "--against", "old/tool", *SAMPLE]

    def is_sleeping():
        return subprocess.run(["pgrep", "-f", marker], capture_output=True).returncode == 0

    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as exploring:
        while not is_sleeping():
            assert exploring.poll() is None
            time.sleep(0.05)
        exploring.terminate()
        assert exploring.wait() == 130
    assert not is_sleeping()


@pytest.mark.docker
def test_both_releases_run_in_the_container(docker_host):  # noqa: F811
    in_box = '[ "$(id -u)" = 4711 ]'
    release("dist", f'" export ") {in_box} && {{ {panic()}; }};;', COMMANDS)
    release("old", f'" export ") {in_box} || {{ {panic()}; }};;', COMMANDS)
    box = f'[environments.box]\nimage = "{image(docker_host, "busybox")}"\nuser = 4711\n'
    case = {"one/case.toml": 'args = ["a.txt"]\nvariants = []', "one/repo/a.txt": "word\n"}
    write_files(".", {"smoke.toml": f'{RELEASE}{box}[explore]\nskip = ["--*", "cache"]', **case})
    flags = ["--env", "box", "--against", "old/tool"]
    smoke("explore", *flags, env={"DOCKER_HOST": docker_host}).expect(1, "where old/tool did not")
