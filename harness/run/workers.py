"""Shares many cases among forked copies of the harness. Threads would spend the time waiting for the GIL."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"  # first, so that a type checker for another system stops here

import os
import pickle
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from typing import IO, TypeVar

from harness.interrupts import uninterrupted
from harness.run.host import HostRunner
from harness.run.runner import in_thread

Item = TypeVar("Item")
Done = TypeVar("Done")


def in_processes(
    items: Sequence[Item], work: Callable[[Item], Done], count: int, runner: HostRunner
) -> list[Done]:
    """The results in order. What a worker raised, or left undone, is done again here."""
    done: dict[int, Done] = {}

    def take_turns(answers: IO[bytes]) -> None:
        with suppress(Exception), runner:
            while not runner.is_aborted and (turn := os.lseek(turns, 1, os.SEEK_CUR) - 1) < len(items):
                pickle.dump({turn: work(items[turn])}, answers)
                answers.flush()  # or a failure would be lost if this process were killed
        os.lseek(turns, len(items), os.SEEK_SET)  # after an error, the others stop too

    def end_with_parent() -> None:
        os.close(parent_end)
        os.read(worker_end, 1)
        runner.abort()

    with ExitStack() as files:
        turns = files.enter_context(TemporaryFile()).fileno()  # its offset is a counter that all share
        workers = {}
        worker_end, parent_end = os.pipe()
        try:
            for _ in range(count):
                answers = files.enter_context(TemporaryFile())
                with uninterrupted():  # a worker never leaves this block, so only the pipe stops it
                    if not (pid := os.fork()):
                        try:
                            in_thread(end_with_parent)
                            in_thread(take_turns, answers).join()
                        finally:
                            os._exit(0)
                    workers[pid] = answers
                    runner.forget_spares()  # they are that worker's now
            for pid in workers:
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        finally:
            os.close(parent_end)
            os.close(worker_end)
            for pid in workers:
                os.waitpid(pid, 0)
        for answers in workers.values():
            answers.seek(0)
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    done |= pickle.load(answers)
    return [done[turn] if turn in done else work(item) for turn, item in enumerate(items)]
