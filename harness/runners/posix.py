"""Starts and watches a process on Linux or macOS, in one poll loop and with no thread."""

# ruff: noqa: E402
import sys

assert sys.platform != "win32"  # first, so that a type checker for another system stops here

import errno
import os
import resource
import select
import signal
import subprocess
import threading
import time
from contextlib import suppress

from harness.runners.base import Observation
from harness.runners.launch import CHUNK, LINGER, Launch, Output, aborted
from harness.runners.layout import Layout
from harness.runners.memory import MemoryGauge
from harness.runners.process_tree import kill_tree
from harness.runners.start_errors import explain_start_error

_BUSY_PAUSES = (0.001, 0.01, 0.1, 1)
_EXIT_POLL = 0.002  # seconds between looks for the exit, where no descriptor announces it


def system_variables(layout: Layout) -> dict[str, str]:
    variables = {"PATH": os.environ.get("PATH", os.defpath)}
    if sys.platform == "darwin":
        variables["LANG"] = "en_US.UTF-8"
    return variables


class Launcher:
    def __init__(self) -> None:
        self.aborted = False
        self._running: set[_Process] = set()
        self._lock = threading.Lock()
        # Children inherit this. A core file would land in the copy, and qemu writes one of its own.
        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))

    def run(self, launch: Launch) -> Observation:
        if self.aborted:
            raise aborted()
        try:
            process = _Process(launch)
        except OSError as error:
            return launch.not_started(explain_start_error(error, launch))
        try:
            with self._lock:
                self._running.add(process)
            if not self.aborted:
                process.watch()
        finally:
            with self._lock:
                self._running.discard(process)
            process.finish()
        if self.aborted:
            raise aborted()
        return process.observation()

    def abort(self) -> None:
        with self._lock:
            self.aborted = True
            for process in self._running:
                process.kill()


def _spawn(launch: Launch) -> "subprocess.Popen[bytes]":
    pauses = iter(_BUSY_PAUSES)
    while True:
        try:
            # No preexec_fn: without one, Python uses vfork and need not copy the harness's memory.
            return subprocess.Popen(
                launch.command,
                bufsize=0,
                stdin=subprocess.PIPE if launch.stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=launch.layout.repo,
                env=launch.env,
                start_new_session=True,
            )
        except OSError as error:
            # Until its exec, another thread's child holds open any program that was just written.
            if error.errno != errno.ETXTBSY or (pause := next(pauses, None)) is None:
                raise
            time.sleep(pause)


def _exit_descriptor(pid: int) -> int | None:
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):  # an old kernel, or a Python built for one
            return os.pidfd_open(pid)
    return None


class _Process:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._started = time.perf_counter()
        self._popen = popen = _spawn(launch)
        assert popen.stdout
        assert popen.stderr
        self._open_streams = {popen.stdout.fileno(): "stdout", popen.stderr.fileno(): "stderr"}
        self._exit_fd = _exit_descriptor(popen.pid)
        self._poll = select.poll()
        self._unsent = memoryview(launch.stdin)
        self._output = Output(launch.max_output)
        self._memory = MemoryGauge(popen.pid)
        self._seconds: float | None = None  # set once it has ended by itself
        self._watched = 0.0

    def watch(self) -> None:
        """Returns when it has ended, overrun its time or flooded a stream."""
        if self._exit_fd is not None:
            self._poll.register(self._exit_fd, select.POLLIN)
        if self._popen.stdin:
            os.set_blocking(self._popen.stdin.fileno(), False)
            self._poll.register(self._popen.stdin, select.POLLOUT)
        if self._launch.slow_reader:
            self._pump_until_exit(self._launch.read_delay)
        for descriptor in self._open_streams:
            self._poll.register(descriptor, select.POLLIN)
        self._pump_until_exit(self._launch.read_delay + self._launch.timeout)
        self._watched = self._elapsed()
        if self._seconds is not None:
            self._read_the_rest()

    def kill(self) -> None:
        kill_tree(self._popen.pid, self._launch.layout, list(self._open_streams))

    def finish(self) -> None:
        self.kill()
        self._reap(0)
        for pipe in (self._popen.stdin, self._popen.stdout, self._popen.stderr):
            if pipe:
                pipe.close()
        if self._exit_fd is not None:
            os.close(self._exit_fd)

    def observation(self) -> Observation:
        ended = self._seconds is not None
        status = self._popen.returncode
        return Observation(
            command=self._launch.command,
            exit_code=status if ended and status >= 0 else None,
            stdout=self._output["stdout"],
            stderr=self._output["stderr"],
            signal=_signal_name(-status) if ended and status < 0 else None,
            timed_out=None if ended or self._output.flooded else self._launch.timeout,
            flooded=self._output.flooded,
            seconds=self._seconds or self._watched,
            peak_memory=self._memory.peak,
        )

    def _elapsed(self) -> float:
        return time.perf_counter() - self._started

    def _pump_until_exit(self, deadline: float) -> None:
        while self._seconds is None and not self._output.flooded:
            elapsed = self._elapsed()
            pause = min(deadline - elapsed, self._memory.pause(elapsed))
            self._pump(pause if self._exit_fd is not None else min(pause, _EXIT_POLL))
            if self._seconds is None and self._exit_fd is None and self._reap(os.WNOHANG):
                self._seconds = self._elapsed()
            if elapsed >= deadline:  # only now: a stalled harness must not miss an exit that came in time
                return

    def _read_the_rest(self) -> None:
        deadline = self._elapsed() + LINGER
        while self._open_streams and not self._output.flooded:
            left = deadline - self._elapsed()
            if left <= 0:
                self.kill()
            if not self._pump(left) and left <= 0:
                return

    def _pump(self, seconds: float) -> bool:
        """Move whatever is ready. False if nothing was."""
        events = self._poll.poll(max(seconds, 0) * 1000)
        if self._seconds is None and not any(event & select.POLLHUP for _, event in events):  # not yet ending
            self._memory.sample(self._elapsed())
        for descriptor, _ in events:
            if descriptor == self._exit_fd:
                self._seconds = self._elapsed()
                self._poll.unregister(descriptor)
            elif descriptor not in self._open_streams:
                self._send(descriptor)
            elif chunk := os.read(descriptor, CHUNK):
                self._output.add(self._open_streams[descriptor], chunk)
            else:
                self._poll.unregister(descriptor)
                del self._open_streams[descriptor]
        return bool(events)

    def _send(self, descriptor: int) -> None:
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent[:CHUNK]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:  # a program need not read its input
            self._unsent = memoryview(b"")
        if not self._unsent and self._popen.stdin:
            self._poll.unregister(descriptor)
            self._popen.stdin.close()

    def _reap(self, options: int) -> bool:
        if self._popen.returncode is None:
            pid, status, usage = os.wait4(self._popen.pid, options)
            if not pid:
                return False
            self._popen.returncode = os.waitstatus_to_exitcode(status)
            self._memory.record_exit(usage.ru_maxrss)
        return True


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
