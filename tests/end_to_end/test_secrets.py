"""A value of `pass_env` and a URL's login reach no output and no stored file."""

import base64

import pytest

from harness.tree import read_tree
from testkit.command import smoke
from testkit.suites import RELEASE, script_suite, write_files

SECRET = 'Zq8x/W3vK"7mPd+Lr5Yt2Nc9Hb4Jf6Gs1Ae0UoXiQw'
SUITE = RELEASE + '[run]\npass_env = ["TOKEN", "LEVEL"]\n'
ENV = {"TOKEN": SECRET, "LEVEL": "info"}


def leaks(*texts):
    pieces = [SECRET[start : start + 6] for start in range(len(SECRET) - 5)]
    pieces.append(base64.b64encode(f"me:{SECRET}".encode()).decode()[8:20])
    return [piece for piece in pieces for text in texts if piece in text]


def files_in(folder):
    return [path + entry.data.decode() for path, entry in read_tree(folder).items()]


@pytest.mark.parametrize(
    "script",
    [
        'echo "level $LEVEL, with $TOKEN" | tee out.txt; printf "me:$TOKEN" | base64 >&2',
        """printf '{"level": "info", "with": "%s"}' "$(echo "$TOKEN" | sed 's/"/\\\\"/')" """,
    ],
    ids=["text", "json"],
)
def test_a_recording_holds_the_name_and_passes_with_another_value(tmp_path, script):
    folder = script_suite(tmp_path, script, {"smoke.toml": SUITE})
    done = smoke("add", folder, "new", "--", "go", env=ENV).expect(0)
    stored = "".join(files_in(folder / "new"))
    assert (leaks(done.text, stored), "{~env TOKEN}" in stored, "info" in stored) == ([], True, True)
    smoke("run", folder, env=ENV).expect(0)
    if "base64" not in script:
        smoke("run", folder, env=ENV | {"TOKEN": "another-value"}).expect(0)
    script_suite(tmp_path, script.replace("$TOKEN", "none"), {"smoke.toml": SUITE})
    smoke("run", folder, env=ENV).expect(1)


def test_no_report_of_a_failure_holds_any_part_of_it(tmp_path):
    scripts = ['echo "$TOKEN"; echo "$TOKEN" >&2; exit 1', 'printf "me:$TOKEN" | base64 >&2; kill -ABRT $$']
    for width in (100, 140, 280, 3980):  # near where a message or the evidence is cut
        scripts.append(f'printf "%0{width}d$TOKEN%09000d" 0 0 | tee /dev/stderr')
    scripts += ['echo "[1 2 $TOKEN"', 'printf "\\377$TOKEN"']
    files = {"smoke.toml": SUITE, "empty": ""}
    for number, script in enumerate(scripts):
        for name, keys in {
            "text": 'stdout_file = "../empty"',
            "json": "[report]",
            "code": "exit_code = 9",
        }.items():
            files[f"{name}-{number}/case.toml"] = f"args = ['{script}']\n{keys}"
    folder, out = (
        script_suite(tmp_path / "suite", 'eval "$1"', files),
        write_files(tmp_path / "out", {"md": ""}),
    )
    flags = [f"--{kind}={out / kind}" for kind in ("json", "junit", "html")]
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": out / "md"}
    done = smoke("run", folder, *flags, "--history", out / "past", env=ENV | actions).expect(
        1, "{~env TOKEN}"
    )
    assert leaks(done.text, *files_in(out)) == []


def test_the_checks_see_the_value_itself(tmp_path):
    case = "stdout_matches = '^at http://127'\nstdout_file = 'out'"
    files = {"smoke.toml": SUITE, "one/case.toml": case, "one/out": "at http://127.0.0.1:{~number}\n"}
    smoke("run", script_suite(tmp_path, "echo at $TOKEN", files), env={"TOKEN": "http://127.0.0.1:1"}).expect(
        0
    )


def test_an_argument_that_holds_it_is_refused(tmp_path):
    folder = script_suite(tmp_path, "echo hi", {"smoke.toml": SUITE})
    assert leaks(smoke("add", folder, "new", "--", f"--key={SECRET}", env=ENV).expect(2).text) == []


@pytest.mark.parametrize("password", ["hunter2", "hun/ter2"])
@pytest.mark.parametrize(
    "call",
    [
        "run URL",
        "init URL",
        "inspect URL",
        "run . URL",
        "run --from URL",
        "run --jobs URL",
        "audit URL",
        "URL",
    ],
)
def test_no_usage_error_echoes_a_login(tmp_path, call, password):
    words = call.replace("URL", f"ftp://me:{password}@127.0.0.1:1/tool?sig=hunter2").split()
    folder = tmp_path if call.startswith("init") else script_suite(tmp_path, "", {"one/case.toml": ""})
    assert "ter2" not in smoke(*words, cwd=folder).expect(2).text
