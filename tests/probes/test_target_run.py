"""`run` with no suite."""

import shlex
import shutil

import pytest

from specimen.build import TARGETS, build
from testkit.command import smoke, smoke_json
from testkit.services import need
from testkit.suites import specimen_suite, write_files
from tests.release.install.conftest import registry  # noqa: F401
from tests.release.install.packages import linux_x64, write_suite, write_tarball, write_wheel
from tests.release.sources.packages import compiled, program, tar_gz

pytestmark = linux_x64
SCAN = ["--repo", "sample", "--", "match", ".", "--format", "json", "--today", "2026-09-24"]
HELP = "usage: tool [-h] {scan,export} ...\n\noptions:\n  -h, --help  show this"
SCRIPT = f"""#!/bin/sh
case "$*" in
  --version) echo "tool 0.3.1" ;;
  --help) printf '%s\\n' '{HELP}' ;;
  "scan --help") echo "usage: tool scan" ;;
  @
esac
"""
CLI = f"""
import sys
def main():
    if sys.argv[1] == "export":
        import tool.exporter
    print("tool 0.3.1" if sys.argv[1] == "--version" else {HELP!r})
"""
WHEEL = {
    "tool/__init__.py": "",
    "tool/cli.py": CLI,
    "tool/exporter.py": "",
    "tool/other.py": "def main(): print('usage: other')",
    "tool/__main__.py": "from tool.cli import main; main()",
    "INFO/entry_points.txt": "[console_scripts]\nother = tool.other:main\ntool = tool.cli:main\n",
}
JS = '#!/usr/bin/env node\nconsole.log(process.argv[2] == "--version" ? "0.3.1" : "usage: tool\\n  -h")\n'


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    folder = write_files(tmp_path / "here", {"sample/app.py": 'MODEL = "dall-e-2"\n' * 2})
    monkeypatch.chdir(folder)
    return folder


def verdicts(*words):
    done = smoke_json("run", *words)
    return {case["case"]: case["verdict"] for case in done.result["cases"]}, done


def scanner(fault=None):
    return shutil.copy(build(fault), "./scanner")


def script(*branches):
    write_files(".", {"tool": SCRIPT.replace("@", "\n".join(branches)).encode()})
    return "./tool"


def test_a_healthy_scanner_is_green_and_nothing_is_written(here):
    scanner()
    before = {path: path.stat().st_mtime_ns for path in [here, *here.rglob("*")]}
    smoke("run", "./scanner", *SCAN).expect(0, "3 passed")
    assert {path: path.stat().st_mtime_ns for path in [here, *here.rglob("*")]} == before


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("hollow-findings", "empty object"),
        ("multi-location-crash", "instantiate the array class"),
        ("crash-exits-1", "Could not finish the report"),
        ("log-on-stdout", "text before the report"),
        ("segfault", "SIGSEGV"),
    ],
)
def test_a_broken_scanner_is_red_and_the_rerun_repeats_it(fault, said):
    done = smoke("run", scanner(fault), *SCAN).expect(1, said)
    rerun = shlex.split(done.stdout.rpartition("Rerun: ")[2].splitlines()[0])
    rerun.remove("--keep-temp")
    smoke(*rerun[1:]).expect(1, said, "1 failed")


@pytest.mark.parametrize(
    ("report", "said"),
    [
        ("[{},{},{},{}]", "all 4 findings are empty objects"),
        ('[{"severity":null,"path":"app.py","line":1}]', "a severity is null"),
        ('[{"severity":"","path":"","line":0}]', "no value in any field"),
        ('[{"severity":"high","path":"app.py"', "json:"),
    ],
)
def test_a_report_that_no_option_asked_for_is_judged_too(report, said):
    tool = script(f"\"match .\") echo '{report}'; exit 1 ;;")
    smoke("run", tool, "--repo", "sample", "--", "match", ".").expect(1, said)


def test_the_version_is_held_to_the_release_where_one_is_known():
    smoke("run", scanner(), "--release", "v0.3.1").expect(0, "format, version")
    smoke("run", scanner(), "--release", "v0.4.0").expect(1, "does not say that it is 0.4.0")


def answering(*branches):
    others = '-h|--help) echo "usage: tool" ;; -V|--version) echo "tool 0.3.1" ;;'
    write_files(".", {"tool": f'#!/bin/sh\ncase "$1" in {" ".join(branches)} {others} esac\n'})
    return "./tool"


def trace(message):
    frames = 'Traceback (most recent call last):\n  File "a.py", line 1, in f'
    return f"echo '{frames}'; echo \"{message}\""


@pytest.mark.parametrize("word", ["--version", "--help"])
@pytest.mark.parametrize(
    ("action", "said"),
    [("kill -SEGV $$", "SIGSEGV"), ("exit 139", "139"), (trace("KeyError: 1"), "KeyError")],
)
def test_a_crash_on_the_version_or_the_help_is_red_though_another_spelling_works(word, action, said):
    smoke("run", answering(f"{word}) {action} ;;")).expect(1, said)


def test_a_version_that_hangs_is_red_where_the_help_works():
    smoke("run", answering("--version) sleep 60 ;;"), "--timeout", "1").expect(1, "timed out")


@pytest.mark.parametrize(("message", "code"), [("ValueError: what is $1?", 0), ("KeyError: usage", 1)])
def test_a_trace_for_any_unknown_word_is_excused_only_if_it_names_the_word(message, code):
    tool = answering("go) echo done ;;", f"*) ({trace(message)}) >&2; exit 1 ;;")
    smoke("run", tool, "--", "go").expect(code)


@pytest.mark.parametrize(
    ("branch", "said"),
    [
        ('-h|--help) echo "no database" >&2; exit 1 ;; go) echo done ;;', "its help was not found"),
        ('go) echo "internal error"; exit 70 ;;', "it exited 70, and cites no file"),
        ("""go) echo '{"error": "no database"}' ;;""", "its report states an error"),
        ("""go) echo '[{"severity": "high", "path": "gone.py", "line": 1}]' ;;""", "no field gives a file"),
    ],
)
def test_what_may_be_a_failure_warns(branch, said):
    done = smoke_json("run", answering(branch), "--repo", "sample", "--", "go").expect(0, said)
    assert done.result["verdict"] == "warn"


@pytest.mark.parametrize("args", [[], ["--repo", "sample", "--", "."]])
def test_a_program_that_does_nothing_is_never_green(args):
    write_files(".", {"idle": "#!/bin/sh\n"})
    smoke("run", "./idle", *args).expect(3)


def test_arguments_that_it_refuses_are_no_verdict_and_a_failure_of_its_own_is_red():
    tool = script(
        '--colour) echo "error: unknown option --colour" >&2; exit 2 ;;',
        'go) echo "internal error" >&2; exit 70 ;;',
    )
    smoke("run", tool, "--", "--colour").expect(3, "it refused the arguments")
    smoke("run", tool, "--", "go").expect(1, "it exited 70")


@pytest.mark.parametrize(
    ("action", "verdict"),
    [
        ('echo "usage: tool export"; exit 2', "pass"),
        ("kill -SEGV $$", "fail"),
        ("exit 134", "fail"),
        ('echo "no database" >&2; exit 1', "warn"),
        ("sleep 60", "warn"),
    ],
)
def test_each_subcommand_is_asked_for_its_help(action, verdict):
    found, _ = verdicts(script(f'"export --help") {action} ;;'), "--timeout", "2")
    assert found == {"version": "pass", "help": "pass", "scan --help": "pass", "export --help": verdict}


def test_a_subcommand_that_takes_no_notice_of_help_cannot_touch_the_users_files(here):
    found, _ = verdicts(script(f'"export --help") rm {here}/sample/app.py ;;'))
    assert "export --help" in found
    assert (here / "sample/app.py").exists()


def test_the_other_programs_of_an_archive_are_started():
    broken = compiled("int main(void) { __builtin_trap(); }")
    write_files(".", {"tool-linux-x64.tar.gz": tar_gz({"tool": program(), "helper": broken})})
    found, _ = verdicts("tool-linux-x64.tar.gz", "--entry", "tool")
    assert found == {"version": "pass", "help": "pass", "helper --help": "fail"}


def test_the_file_is_inspected_first():
    write_files(".", {"dist/tool-linux-x64": program("linux-arm64")})
    smoke("run", "dist").expect(1, "linux-x64")
    write_files(".", {"dist/tool-linux-x64": program(), "dist/tool-linux-x64.sha256": "0" * 64})
    smoke("run", "dist").expect(1, "checksum")


def test_a_release_for_other_machines_is_no_verdict():
    write_files(".", {"dist/tool.exe": build(target=TARGETS["windows-x64"]).read_bytes()})
    smoke("run", "dist").expect(3, "none of its platforms (windows-x64)")


def test_every_entry_point_of_a_wheel_with_no_native_file(here):
    write_wheel(here, "tool", "py3-none-any", WHEEL)
    found, done = verdicts("dist")
    done.expect(0, "version")
    entries = ["scan --help", "export --help", "other --help", "import tool", "python -m tool --help"]
    assert found == dict.fromkeys(["version", "help", *entries], "pass")


def test_a_wheel_that_lost_modules(here):
    kept = {name: text for name, text in WHEEL.items() if name not in ("tool/exporter.py", "tool/other.py")}
    write_wheel(here, "tool", "py3-none-any", kept | {"tool/__main__.py": "import tool.gone"})
    found, done = verdicts("dist")
    done.expect(1, "No module named 'tool.exporter'")
    failed = [name for name, verdict in found.items() if verdict == "fail"]
    assert failed == ["export --help", "other --help", "python -m tool --help"]


@pytest.mark.parametrize(("extra", "verdict"), [("absent", "warn"), ("another", "fail")])
def test_a_command_may_need_an_extra(here, extra, verdict):
    files = WHEEL | {"tool/other.py": "import absent"}
    write_wheel(here, "tool", "py3-none-any", files, [f"{extra}; extra == 'd'"])
    assert verdicts("dist")[0]["other --help"] == verdict


def test_a_wheel_for_any_platform_may_hold_a_helper_for_another(here):
    write_wheel(here, "tool", "py3-none-any", WHEEL | {"tool/t64.exe": program("windows-x64")})
    smoke("run", "dist").expect(0, "7 passed")


def test_an_extension_is_loaded_and_not_the_larger_library_that_it_ships(here):
    def library(code):
        return compiled(code, "-shared")

    files = {
        "tool/__init__.py": "",
        "tool/_fast.so": library("void PyInit__fast(void) { __builtin_trap(); }"),
        "tool.libs/libbig.so": library("char big[999999] = {1};"),
    }
    write_wheel(here, "tool", "py3-none-linux_x86_64", files)
    assert verdicts("dist")[0] == {"load": "fail", "import tool": "pass"}


@pytest.mark.parametrize("asset", ["*.whl", "tool-*"])
def test_a_pure_wheel_does_not_stand_in_for_a_platforms_own(here, asset):
    write_wheel(here, "tool", "py3-none-any", WHEEL)
    write_suite(here, "dist", asset, case='args = ["--version"]\nstdout_matches = "tool"\n')
    smoke("run").expect(2, "which is the program is not obvious")


def test_init_writes_a_suite_for_a_package_with_no_native_file(here):
    write_wheel(here, "tool", "py3-none-any", WHEEL)
    smoke("init", "dist").expect(0, "linux-x64, macos-arm64, windows-x64")
    smoke("run").expect(0, "2 passed")
    smoke("run", "--from", "dist/tool-0.3.1-py3-none-any.whl").expect(0, "2 passed")
    write_wheel(here, "tool", "py3-none-any", WHEEL | {"tool/cli.py": "import tool.gone"})
    smoke("run").expect(1, "tool.gone")


@pytest.mark.parametrize(
    ("fields", "imported"),
    [
        ({"main": "lib.js"}, {"import tool": "fail"}),
        ({"main": "index.js"}, {}),
        ({"exports": {".": [{"import": "./lib.js"}, "./lib.js"]}}, {"import tool": "fail"}),
    ],
)
def test_an_npm_package_is_imported_unless_its_main_is_the_template(here, fields, imported):
    need(shutil.which("npm"), "npm")
    write_tarball(here, {"name": "tool", "bin": "cli.js", **fields}, {"cli.js": JS})
    assert verdicts("dist")[0] == {"version": "pass", "help": "pass", **imported}


def test_a_plain_package_gets_an_optional_dependency_from_its_folder(here):
    need(shutil.which("npm"), "npm")
    manifest = {"name": "tool", "bin": "cli.js", "optionalDependencies": {"tool-core": "0.3.1"}}
    write_tarball(here, manifest, {"cli.js": JS + "require('tool-core')"})
    write_tarball(here, {"name": "tool-core"}, {"index.js": ""})
    case = 'args = ["--version"]\nstdout_matches = "0.3"\n'
    write_suite(here, "npm:tool", "tool", case=case)
    smoke("run", "--from", "dist").expect(0)


def test_a_package_whose_install_script_would_fetch_the_program_is_not_red(here):
    manifest = {"name": "tool", "bin": "cli.js", "scripts": {"postinstall": "node fetch.js"}}
    write_tarball(here, manifest, {"cli.js": "#!/usr/bin/env node\nrequire('./fetched')", "fetch.js": ""})
    smoke("run", "dist").expect(2, "Its install script may download one")


def test_wrong_calls(here):
    smoke("run").expect(2, "there is no suite")
    smoke("run", "absent").expect(2, "pypi:NAME")
    for flags in (["--from", "dist"], ["--history", "past"], ["--save-variants"], ["--env", "all"]):
        smoke("run", scanner(), *flags).expect(2, f"{flags[0]} needs a suite")
    for flags in (["--case", "absent"], ["--allow-empty", "$[", *SCAN]):
        assert "smoke.toml" not in smoke("run", scanner(), *flags).expect(2).stderr
    specimen_suite("suite")
    smoke("run", "suite", "--repo", "sample").expect(2, "--repo is for a TARGET")
    smoke("run", "suite", "--", "match").expect(2, "ARGS is for a TARGET")
    smoke("run", "suite/one").expect(2, "there is no suite")
    (here / "suite/smoke.toml").unlink()
    smoke("run", "suite").expect(2, "there is no suite")


def test_variants_need_no_suite():
    smoke("run", scanner("needs-home"), "--variants", "--case", "first", *SCAN).expect(1, "first [no-home]")


def test_the_help_begins_with_the_commands_that_need_no_suite():
    group = smoke("--help").expect(0).stdout.partition("Start here:\n")[2].partition("\n\n")[0]
    assert [line.split()[0] for line in group.splitlines() if line[2] != " "] == [
        "inspect",
        "run",
        "explore",
        "init",
    ]
