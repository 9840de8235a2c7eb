import pytest

from harness.judge.attempt import judge
from harness.judge.outcome import Observation, outcome_of
from harness.pipeline import read_suite
from harness.tree import Entry
from testkit.suites import RELEASE, REPORT, write_files

FILES = {"src/a.py": Entry(b"print('Usage: mine FILE')\n")}
OPTIONS = "  -a, --all    All\n  -b, --bare   Bare\n  --colour WHEN  Colour\n"
TRACE = 'Exception in thread "main" java.lang.NullPointerException\n\tat a.B.run(B.java:1)\n'


def seen(exit_code, stdout="", stderr="", args="--nope src/a.py", **more):
    return Observation(
        command=("/bin/tool", *args.split()),
        exit_code=exit_code,
        stdout=stdout.encode(),
        stderr=stderr.encode(),
        **{"before": FILES, "after": FILES} | more,
    )


USAGE_ERRORS = {
    "clap": "error: unexpected argument '--nope' found\n\nUsage: tool [FILE]\n",
    "clap value": "error: invalid value 'x' for '--format <F>'\n  [possible values: json]\n",
    "clap conflict": "error: '-a' cannot be used with '-b'\n\nFor more information, try '--help'.\n",
    "clap in colour": "\x1b[31merror:\x1b[0m no\n\n\x1b[1mUsage:\x1b[0m tool\n",
    "cobra": "Error: unknown flag: --nope\n",
    "cobra command": 'Error: unknown command "src/a.py" for "tool"\n',
    "argparse": "usage: tool [-h] file\ntool: error: the following arguments are required: file\n",
    "argparse alone": "tool: error: unrecognized arguments: --nope\n",
    "click": "Error: No such option: --nope\n",
    "commander": "error: unknown option '--nope'\n",
    "commander argument": "error: missing required argument 'file'\n",
    "yargs": "Unknown argument: nope\n",
    "picocli": "Unmatched argument at index 1: 'src/a.py'\n",
    "picocli value": "Invalid value for option '--level': 'x' is not an int\n",
    "args4j": '"--nope" is not a valid option\n',
    "bpaf": "Error: `--nope` is not expected in this context\n",
    "go": "flag provided but not defined: -nope\n",
    "GNU getopt": "tool: invalid option -- 'n'\n",
    "getopt value": "tool: option requires an argument -- 'n'\n",
    "BSD getopt": "tool: illegal option -- n\n",
    "node": "tool: bad option: --nope\n",
    "git": "tool: 'nope' is not a tool command. See 'tool --help'.\n",
    "only its options": OPTIONS,
}


@pytest.mark.parametrize("parser", USAGE_ERRORS)
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_usage_error_is_a_refusal(parser, stream):
    assert outcome_of(seen(2, **{stream: USAGE_ERRORS[parser]})) == "refused"


@pytest.mark.parametrize(
    ("run", "outcome"),
    [
        (seen(0), "worked"),
        (seen(0, "Usage: tool FILE\n"), "refused"),
        (seen(0, "Usage: tool FILE\n", after={".cache": Entry()}), "refused"),
        (seen(0, "Usage: tool FILE\n", args="--help"), "worked"),
        (seen(2, "", "Usage of tool:\n  -n\tskip\n", args="-h"), "worked"),
        (seen(2, f"Usage: tool\n{OPTIONS}  --lax  Allow an unknown option\n", args="go --help"), "worked"),
        (seen(2, "", "tool: unknown option --help\nusage: tool [-v]\n", args="--help"), "refused"),
        (seen(1, "", "cannot open help\n", args="help"), "rejected"),
        (seen(0, "done\n", "warning: unknown option --nope is ignored\n"), "worked"),
        (seen(0, "Done. Run with --help for more.\n", after={"out": Entry()}), "worked"),
        (seen(0, "Usage of memory was 3 MB\n"), "worked"),
        (seen(0, "Usage: mine FILE\n"), "worked"),
        (seen(1, "+Usage: mine FILE\n"), "worked"),
        (seen(2, "", "Usage: mine FILE\n"), "refused"),
        (seen(0, "Usage: mine [-v] FILE\n"), "refused"),
        (seen(0, "Usage: tool FILE\n", before={"README": Entry(b"Usage: tool FILE")}), "refused"),
        (seen(1, "banner\n" * 13 + "Usage: tool FILE\n"), "refused"),
        (seen(0, "Usage tool [options] FILE\n"), "refused"),
        (seen(0, "42\n", "See tool --help for more.\n"), "worked"),
        (seen(1, "In a.py line 3:\nunknown option x\n"), "worked"),
        (seen(139), "crashed"),
        (seen(1, "src/a.py:3:1: W1 unknown option 'x'\n"), "worked"),
        (seen(1, "/tmp/repo/src/a.py\n  1:1  error  Unexpected argument\n"), "worked"),
        (seen(1, "", "error: unexpected argument\n --> src/a.py:1:7\n"), "rejected"),
        (seen(1, "", "<stdin>:1: unknown command\n"), "rejected"),
        (seen(1, "", "src/a.py: invalid syntax\n"), "rejected"),
        (seen(1), "rejected"),
        (seen(None, timed_out=1.0), "hung"),
        (seen(None, flooded="stdout"), "hung"),
        (seen(None, "", TRACE, timed_out=1.0), "crashed"),
        (seen(0, "", TRACE), "crashed"),
        (seen(2, "", f"Usage: tool\n{TRACE}"), "crashed"),
        (seen(None, signal="SIGSEGV"), "crashed"),
        (seen(None, start_error="no loader"), "crashed"),
    ],
)
def test_the_outcome_of_a_bare_run(run, outcome):
    assert outcome_of(run) == outcome


@pytest.mark.parametrize(
    ("keys", "run", "outcome"),
    [
        ("", seen(1, '[{"message": "unknown option"}]'), "worked"),
        ("", seen(0, "[]", "See tool --help for more.\n"), "worked"),
        ("", seen(2, "[]", "unknown option --nope\n"), "refused"),
        ("", seen(2, "[]", "cannot parse\n"), "rejected"),
        ("exit_code = 1", seen(1, "cannot parse\n"), "rejected"),
        ("report = false\nexit_code = 1", seen(1, "", "no match\n"), "worked"),
        ("report = false\nexit_code = 1", seen(2, "", "cannot parse\n"), "rejected"),
        ("report = false\nexit_code = 2", seen(2, "", "usage: tool\n"), "refused"),
        ('skip = { crash = "x" }', seen(0, "[]", TRACE), "crashed"),
    ],
)
def test_a_step_also_goes_by_its_report_and_exit_code(tmp_path, keys, run, outcome):
    (case,) = read_suite(write_files(tmp_path, {"smoke.toml": RELEASE + REPORT, "one/case.toml": keys})).cases
    assert judge(case, [run], only=()).runs[0].outcome == outcome
