"""Records what a commit prints and writes, for test_released.py to hold later code to it.

The commit runs in this environment, so first install any dependency that it had and this code lacks.
"""

import argparse
import difflib
import subprocess
import tempfile
from pathlib import Path

import yaml

from testkit.command import ROOT
from tests.released.recorder import RECORDED, Recorder
from tests.released.scenarios import SCENARIOS


def play(scenario, code):
    with tempfile.TemporaryDirectory() as folder, Recorder(Path(folder), code) as user:
        scenario(user)
    return user


def record(scenario, code, commit):
    notes = play(scenario, code).notes
    for title, noted in notes.items():
        if not all(noted.get("prints", {}).values()):
            raise SystemExit(f"{title} does not print all of these: {noted['prints']}")
    text = yaml.safe_dump(notes, sort_keys=False, default_flow_style=None, width=200)
    (RECORDED / f"{scenario.__name__}.yml").write_text(f"# Recorded from {commit}.\n{text}")


def show_difference(scenario, code, commit):
    then, now = ("\n".join(play(scenario, tree).transcript).splitlines() for tree in (code, ROOT))
    for line in difflib.unified_diff(then, now, f"{scenario.__name__} at {commit}", "now", lineterm=""):
        print(line)


def main():
    parser = argparse.ArgumentParser("python -m tests.released", description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("scenarios", nargs="*", help="default: all")
    parser.add_argument(
        "--diff", action="store_true", help="record nothing; show every word that differs now"
    )
    asked = parser.parse_args()
    by_name = {scenario.__name__: scenario for scenario in SCENARIOS}
    if unknown := set(asked.scenarios) - set(by_name):
        parser.error(f"no scenario is named {unknown.pop()}; choose from {', '.join(by_name)}")
    act = show_difference if asked.diff else record
    with tempfile.TemporaryDirectory() as code:
        archive = subprocess.check_output(["git", "archive", asked.commit, "harness"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=code, check=True)
        for name in asked.scenarios or by_name:
            act(by_name[name], code, asked.commit)


if __name__ == "__main__":
    main()
