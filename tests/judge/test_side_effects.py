"""Each script is a case of one suite, so that one run of the command judges them all."""

from testkit.command import smoke_json
from testkit.suites import script_suite

LOG = "mkdir out; echo x > out/run.log"


def judge_scripts(folder, cases, files=None):
    """For each (script, keys), the message of its failure, or None if it passes."""
    suite = {}
    for number, (script, keys) in enumerate(cases):
        own = {"case.toml": f'args = ["{script}"]\n{keys}', "repo/app.py": "old\n", **(files or {})}
        suite |= {f"{number:02}/{name}": content for name, content in own.items()}
    messages = []
    for case in smoke_json("run", script_suite(folder, 'eval "$1"', suite)).result["cases"]:
        failures = {
            check["check"]: check["message"] for check in case["checks"] if check["verdict"] == "fail"
        }
        assert list(failures) == ["side-effects"] * (case["verdict"] != "pass")
        messages.append(failures.get("side-effects"))
    return messages


def test_the_copy_must_end_as_it_began(tmp_path):
    changes = {
        "rm app.py": "app.py (removed)",
        "echo x > app.py": "app.py (changed)",
        "chmod +x app.py": "app.py (changed)",
        "mkdir '?'": "? (added)",
        LOG: "out (added), out/run.log (added)",
    }
    messages = judge_scripts(tmp_path, [(script, "") for script in changes])
    assert messages == [f"the binary changed the copy: {change}" for change in changes.values()]


def test_may_write_allows_only_what_it_names(tmp_path):
    globs = ["*.log", "**/*.log", "out", "out/", "out/**", "./out/run.log"]
    cases = [(script, f'may_write = ["{glob}"]') for glob in globs for script in (LOG, f"{LOG}; rm app.py")]
    assert judge_scripts(tmp_path, cases) == [None, "the binary changed the copy: app.py (removed)"] * len(
        globs
    )


def test_after_is_the_end_state_apart_from_what_setup_made(tmp_path):
    fix = "echo fixed > app.py"
    cases = [(fix, f'setup = [["sh", "-c", "{LOG}"]]'), ("true", ""), (f"{fix}; {LOG}", "")]
    with_setup, unfixed, with_log = judge_scripts(tmp_path, cases, {"after/app.py": "fixed\n"})
    assert with_setup is None
    assert "differs from after/: app.py (changed)" in unfixed
    assert "out/run.log (added)" in with_log
