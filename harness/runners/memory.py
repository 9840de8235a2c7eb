"""A process's peak memory on Linux and macOS, with none of the harness's own in it."""

# ruff: noqa: E402
import sys

assert sys.platform != "win32"  # first, so that a type checker for another system stops here

import resource

from harness.runners.process_tree import read_proc

_FIRST_SAMPLE = 0.005  # seconds; anything earlier would measure the loader
_LONGEST_PAUSE = 0.05
_COUNTER_SLACK_KIB = 2048  # the kernel's page counts lag a little


class MemoryGauge:
    """On Linux a child's ru_maxrss starts at its parent's peak, so a smaller child has to be sampled."""

    def __init__(self, pid: int) -> None:
        self.peak: int | None = None
        self._pid = pid

    def pause(self, elapsed: float) -> float:
        """Seconds until the next sample is due."""
        return min(max(3 * elapsed, _FIRST_SAMPLE), _LONGEST_PAUSE)

    def sample(self, elapsed: float) -> None:
        if sys.platform == "linux" and elapsed >= _FIRST_SAMPLE:
            _, found, rest = read_proc(f"{self._pid}/status").partition(b"\nVmHWM:")
            if found:
                self.peak = max(self.peak or 0, int(rest.split(None, 1)[0]) * 1024)

    def record_exit(self, ru_maxrss: int) -> None:
        if sys.platform == "darwin":
            self.peak = ru_maxrss  # in bytes there
        elif ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + _COUNTER_SLACK_KIB:
            self.peak = ru_maxrss * 1024
