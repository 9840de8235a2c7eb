"""What the user asked for must be healthy, and must do what the previous release could."""

import json
from pathlib import Path

import pytest

from specimen.build import build
from testkit.command import smoke, smoke_json
from testkit.suites import RELEASE, write_files
from tests.probes.releases import HELP, compared, panic, release
from tests.probes.test_target_run import WHEEL
from tests.release.install.conftest import registry  # noqa: F401
from tests.release.install.packages import linux_x64, write_wheel

pytestmark = [linux_x64, pytest.mark.usefixtures("beside_a_sample")]
FINDING = {"rule": "R1", "severity": "high", "file": "a.txt", "line": 1, "message": "too short"}
COMMANDS = HELP + "\nCommands:\n  export  Write it out\n"


def reports(*findings):
    return f"""" a.txt ") echo '{json.dumps(findings)}';;"""


def without(*keys):
    return {key: value for key, value in FINDING.items() if key not in keys}


@pytest.mark.parametrize(
    ("new", "said"),
    [
        ('" a.txt ") echo "error: unknown option" >&2; exit 2;;', "it refuses what old/tool accepted"),
        ('" a.txt ") echo "a.txt: cannot parse" >&2; exit 1;;', "it exited 1, where old/tool worked"),
        ('" a.txt ") ;;', "it prints nothing on stdout"),
        ('" a.txt ") echo fine; echo "error: internal error" >&2;;', "a failure of its own"),
        ('" --version ") echo "tool 1.1"; exit 1;;', "it exited 1, where old/tool worked"),
        ('" --help ") echo "no terminal" >&2; exit 1;;', "no terminal"),
        ('" export --help ") echo "no database" >&2; exit 1;;', "no database"),
    ],
)
def test_what_the_previous_release_could_do(new, said):
    compared("run", new, help_text=COMMANDS).expect(1, said)


@pytest.mark.parametrize(
    ("new", "said"),
    [
        (reports(), "it finds nothing, where old/tool had 1 finding"),
        (reports(without("severity")), "no finding has its severity"),
        (reports(without("file", "line")), "its location"),
        (reports(without("line")), "no finding has its line"),
        (reports({"id": "R1", "weight": "high", "path": "a.txt", "row": 1}), ""),
        (reports(FINDING, FINDING | {"rule": "R2"}), ""),
    ],
)
def test_findings_keep_their_substance_under_any_name(new, said):
    compared("run", new, reports(FINDING)).expect(1 if said else 0, said or "changes  first, since old/tool")


def test_a_file_that_is_no_longer_written():
    compared("run", '" a.txt ") echo done;;', '" a.txt ") echo x > out; echo done;;').expect(1, "wrote out")


def test_a_crash_fails_though_the_previous_release_has_it_too():
    compared("run", f'" a.txt ") {panic()};;', f'" a.txt ") {panic()};; x) ;;').expect(1, "boom")


def test_other_changes_are_listed_and_a_subcommand_that_was_dropped_warns():
    new = '" a.txt ") echo "a.txt:1: other words"; exit 1;;'
    new += ' " export --help ") echo "no such command" >&2; exit 2;;'
    done = compared("run", new, help_text=HELP.replace("--wide", "--tall"), old_help=COMMANDS)
    done.expect(
        0, "it now lists --tall", "no longer lists export, --wide", "first, since old/tool: exit-code"
    )
    assert done.verdicts()["export --help"] == "warn"


def test_a_sample_that_is_rejected_with_a_stack_is_no_crash():
    rejects = """" a.txt ") printf 'ToolError: a.txt (1:1): no\\n    at f (/t/c.js:1:1)\\n' >&2; exit 1;;"""
    compared("run", rejects, None).expect(0, "it rejected the sample")


def test_a_wheel_keeps_its_entry_points():
    Path("old").mkdir()
    write_wheel(Path("old"), "tool", "py3-none-any", WHEEL)
    lost = {name: text for name, text in WHEEL.items() if name != "tool/__main__.py"}
    write_wheel(
        Path(),
        "tool",
        "py3-none-any",
        lost | {"INFO/entry_points.txt": "[console_scripts]\ntool = tool.cli:main"},
    )
    done = smoke_json("run", "dist", "--against", "old/dist").expect(
        1, "no longer installs the command other"
    )
    assert done.verdicts()["python -m tool --help"] == "fail"
    smoke("run", "old/dist", "--entry", "other", "--against", "dist").expect(3, "it has no command other")


def releases(**faults):
    for version, fault in faults.items():
        built = build(fault, version=version[1:].replace("_", "."))
        write_files(".", {f"releases/{version.replace('_', '.')}/tool": built.read_bytes()})
    return "releases/{tag}"


def test_the_previous_stable_release_is_the_default():
    source = releases(v0_3_0=None, v0_3_1=None)
    smoke("run", source).expect(0, "compared with v0.3.0")
    smoke("run", source, "--release", "v0.3.0").expect(0, "no stable release is older")
    smoke("run", source, "--against", "v0.2.0").expect(3, "judged without v0.2.0")


def test_a_previous_release_that_cannot_run_is_left_out_unless_it_was_named():
    source = releases(v0_3_1=None)
    write_files(".", {"releases/v0.3.0/tool": build().read_bytes()[:3000]})
    smoke("run", source).expect(0, "WARN  against: judged without")
    smoke("run", source, "--against", "v0.3.0").expect(3, "judged without v0.3.0")
    smoke("run", "releases/v0.3.1/tool", "--against", "absent/tool").expect(3, "judged without absent/tool")
    compared("run", "", "*) kill -SEGV $$;;").expect(3, "it does not run here")
    smoke("run", "new/tool", "--against", "new/tool").expect(3, "the very same file")
    compared("run", f'" a.txt ") {panic()};;', "*) kill -SEGV $$;;").expect(1, "boom")


@pytest.mark.parametrize(("expects", "code"), [("", 1), ("stdout_matches = '\\A\\Z'", 0)])
def test_a_suite_is_held_to_it_unless_its_case_says_that_the_change_is_meant(expects, code):
    release("dist", '" a.txt ") ;;')
    release("old")
    case = f'args = ["a.txt"]\n{expects}'
    write_files(".", {"smoke.toml": RELEASE, "one/case.toml": case, "one/repo/a.txt": "one word\n"})
    smoke("run").expect(0)
    done = smoke("run", "--against", "old/tool").expect(code)
    assert ("--against old/tool" in done.text) == bool(code)
    smoke("parity", "--against", "old/tool").expect(1, "stdout")
