"""`nox -s escapes [-- NUMBER... | --write]`: the score on planted kinds of defect."""

import argparse
import os
import sys
from contextlib import nullcontext

from scoreboards.escapes import board
from scoreboards.escapes.kinds import KINDS
from scoreboards.escapes.page import PAGE, write_part
from scoreboards.escapes.trial import score
from testkit.docker_engine import ENGINE_VARIABLE, private_engine, why_no_engine
from testkit.suites import HERE


def main():
    parser = argparse.ArgumentParser(prog="nox -s escapes --")
    parser.add_argument("numbers", nargs="*", type=int, help="only these kinds")
    parser.add_argument("--write", action="store_true", help=f"update {PAGE.name}")
    options = parser.parse_args()
    kinds = [kind for kind in KINDS if kind.number in (options.numbers or [kind.number])]
    if options.numbers and (options.write or len(kinds) != len(set(options.numbers))):
        parser.error(f"the kinds are 1 to {len(KINDS)}, and --write needs all of them")
    if HERE != "linux-x64":
        return "The scoreboard runs on Linux x64."

    with _engine(kinds) as docker_host:
        print(board.HEADING)
        scores = []
        for kind in kinds:
            scores.append(score(kind, docker_host))
            print(board.row(scores[-1]), *scores[-1].problems, sep="\n", flush=True)
    print(f"\n{board.totals(scores)}")

    if doubtful := [str(score.kind.number) for score in scores if score.problems]:
        return f"A twin is red, or a release is red for another reason: kind {', '.join(doubtful)}."
    print("No healthy twin is red.")
    if options.write:
        write_part("scores", [board.totals(scores), "", board.HEADING, *map(board.row, scores)])
    if not options.numbers and len(board.caught(scores)) < board.TARGET:
        return f"Fewer than {board.TARGET} are caught."
    return 0


def _engine(kinds):
    if os.environ.get(ENGINE_VARIABLE) or not any(kind.setup and kind.setup.image for kind in kinds):
        return nullcontext(os.environ.get(ENGINE_VARIABLE))
    if reason := why_no_engine():
        sys.exit(f"Some kinds need a Docker engine, and {reason}.")
    return private_engine()


if __name__ == "__main__":
    sys.exit(main())
