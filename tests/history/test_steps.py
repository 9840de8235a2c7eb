"""A case of several steps, through every command that keeps or searches a history."""

from testkit.command import smoke, smoke_json
from testkit.suites import RELEASE, write_files

GOOD = '#!/bin/sh\ncase $1 in\nnew) echo hello > made ;;\nshow) sleep "${PAUSE:-0}"; cat made ;;\nesac\n'
CASE = """
may_write = ["made"]

[[step]]
args = ["new"]

[[step]]
args = ["show"]
stdout_matches = "hello"

[[step]]
args = ["done"]
"""


def test_steps_are_pinned_compared_tried_and_bisected(tmp_path):
    toml = RELEASE.replace('"dist"', '"releases/{tag}"') + '[run]\npass_env = ["PAUSE"]\n'
    files = {"smoke.toml": toml, "story/case.toml": CASE}
    suite = write_files(tmp_path / "suite", files | {f"releases/v0.3.{n}/tool": GOOD for n in (1, 2)})
    history = ("--history", tmp_path / "history")

    smoke("baseline", suite, *history).expect(0, "pinned")
    smoke("canary", suite, *history).expect(0, "green 1 of 2", "time of 1 case")
    slow = smoke_json("run", suite, *history, env={"PAUSE": "0.2"}).expect(0)
    assert all(run["seconds"] >= 0.2 for run in slow.result["cases"][0]["runs"])  # of every step
    smoke("canary", suite, *history).expect(0, "moved the pin")

    write_files(suite, {f"releases/v0.3.{n}/tool": GOOD.replace("hello", "") for n in (3, 4)})
    smoke("canary", suite, *history).expect(1, "step 2", "the pin stays at v0.3.2")
    done = smoke("bisect", suite, "--good", "v0.3.1", "--bad", "latest")
    done.expect(0, "story: output: step 2: ", "first bad release: v0.3.3")
    smoke("history", suite, *history, "--html", tmp_path / "page.html").expect(0, "story", "v0.3.4")
    assert "story" in (tmp_path / "page.html").read_text(encoding="utf-8")
