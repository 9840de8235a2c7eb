"""Starts and watches a process on Linux or macOS, in one poll loop."""

# ruff: noqa: E402, PTH123, PTH208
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
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from harness.errors import NoVerdict
from harness.file_format import interpreter_of
from harness.interrupts import uninterrupted
from harness.run.launch import (
    NOT_EXECUTABLE,
    NOT_THERE,
    WRONG_FORMAT,
    Launch,
    Layout,
    StartError,
    is_on_noexec_mount,
    missing_interpreter,
    missing_program,
)
from harness.run.runner import CHUNK, LINGER, WAIT_SLICE, Process, popen

_BUSY_PAUSES = (0.001, 0.01, 0.1, 1)  # seconds between tries to start a file that is "busy"
_EXIT_POLL = 0.002  # seconds between looks for the exit, where no descriptor announces it
_FIRST_SAMPLE = 0.005  # seconds; anything earlier would measure the loader's memory
_COUNTER_SLACK_KIB = 2048  # the kernel's page counts lag a little


def system_variables(layout: Layout) -> dict[str, str]:
    variables = {"PATH": os.environ.get("PATH", os.defpath)}
    if sys.platform == "darwin":
        variables["LANG"] = "en_US.UTF-8"
    return variables


def silence_crashes() -> None:
    """Children inherit this. A core file would land in the copy, and qemu writes one of its own."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


class HostProcess(Process):
    def start(self, cleanup: ExitStack) -> None:
        self._mark = 2**30 + int.from_bytes(os.urandom(4)) % 2**30
        self._has_ended = False  # by itself
        with uninterrupted():  # or Ctrl-C between the two would leave it running
            self._popen = _spawn(self.launch, self._mark)
            cleanup.callback(self._finish)
        self._poll = select.poll()
        self._exit_fd = _exit_descriptor(self._popen.pid)
        if self._exit_fd is not None:
            cleanup.callback(os.close, self._exit_fd)
            self._poll.register(self._exit_fd, select.POLLIN)
        pipes = {"stdout": self._popen.stdout, "stderr": self._popen.stderr}
        self._open_streams = {pipe.fileno(): name for name, pipe in pipes.items() if pipe}

    def watch(self) -> None:
        send = partial(os.killpg, self._popen.pid)
        with self.pausing(partial(send, signal.SIGSTOP), partial(send, signal.SIGCONT)):
            if self.read_delay:
                self._pump_until_exit(self.read_delay)
            for descriptor in self._open_streams:
                self._poll.register(descriptor, select.POLLIN)
            self._pump_until_exit(self.deadline)
            self.seconds = self.elapsed()
        if self._has_ended:
            self._read_the_rest()

    def ask_to_stop(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._popen.pid, signal.SIGTERM)  # a launcher may not pass it on

    def kill(self) -> None:
        """Its process group, and whatever else bears its mark."""
        killed: set[int] = set()
        found = {-self._popen.pid}
        for _ in range(_MOST_SWEEPS):  # a process may fork between being found and being killed
            for pid in found:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
            killed |= found
            found = _marked(self._popen.pid, self._mark) - killed
            if not found:
                return

    def _finish(self) -> None:
        with self._popen:  # which closes the pipes
            self.kill()
            self._reap(0)
        status = self._popen.returncode
        if self._has_ended and status >= 0:
            self.exit_code = status
        elif self._has_ended:
            self.signal = _signal_name(-status)

    def _pump_until_exit(self, deadline: float) -> None:
        while not self._has_ended and not self.flooded:
            elapsed = self.elapsed()
            next_sample = min(max(3 * elapsed, _FIRST_SAMPLE), WAIT_SLICE)
            self._pump(min(deadline - elapsed, _EXIT_POLL if self._exit_fd is None else next_sample))
            if self._exit_fd is None:
                self._has_ended = self._reap(os.WNOHANG)
            if elapsed >= deadline:  # only now: a stalled harness must not miss an exit that came in time
                return

    def _read_the_rest(self) -> None:
        deadline = self.elapsed() + LINGER
        while self._open_streams and not self.flooded:
            left = deadline - self.elapsed()
            if left <= 0:
                self.kill()
            if not self._pump(left) and left <= 0:
                return

    def _pump(self, seconds: float) -> bool:
        """Move whatever is ready. False if nothing was."""
        events = self._poll.poll(max(seconds, 0) * 1000)
        if not self._has_ended and not any(event & select.POLLHUP for _, event in events):  # not yet ending
            self._sample_memory()
        for descriptor, _ in events:
            if descriptor == self._exit_fd:
                self._has_ended = True
                self._poll.unregister(descriptor)
            elif chunk := os.read(descriptor, CHUNK):
                self.receive(self._open_streams[descriptor], chunk)
            else:
                self._poll.unregister(descriptor)
                del self._open_streams[descriptor]
        return bool(events)

    def _sample_memory(self) -> None:
        """On Linux a child's ru_maxrss starts at its parent's peak, so a smaller child has to be sampled."""
        if sys.platform == "linux" and self.elapsed() >= _FIRST_SAMPLE:
            _, found, rest = _read_proc(f"{self._popen.pid}/status").partition(b"\nVmHWM:")
            if found:
                self.peak_memory = max(self.peak_memory or 0, int(rest.split(None, 1)[0]) * 1024)

    def _reap(self, options: int) -> bool:
        if self._popen.returncode is None:
            pid, status, usage = os.wait4(self._popen.pid, options)
            if not pid:
                return False
            self._popen.returncode = os.waitstatus_to_exitcode(status)
            if sys.platform == "darwin":
                self.peak_memory = usage.ru_maxrss  # in bytes there
            elif usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + _COUNTER_SLACK_KIB:
                self.peak_memory = usage.ru_maxrss * 1024
        return True


def _spawn(launch: Launch, mark: int) -> "subprocess.Popen[bytes]":
    pauses = iter(_BUSY_PAUSES)

    def start(restrain: Callable[[], None] | None) -> "subprocess.Popen[bytes]":
        with _marking_children(mark):
            # With this umask, the modes of its files are the same on any machine.
            return popen(launch, start_new_session=True, umask=0o022, preexec_fn=restrain)

    while True:
        try:
            if sys.platform == "linux" and (launch.asked.confinement or launch.asked.slowdown.other_cores):
                from harness.run.linux import start_restrained

                return start_restrained(launch, start)
            return start(None)
        except subprocess.SubprocessError as error:
            raise NoVerdict("this machine failed to confine a run", "Use --env with a container.") from error
        except OSError as error:
            # Until its exec, another thread's child holds open any program that was just written.
            if error.errno != errno.ETXTBSY or (pause := next(pauses, None)) is None:
                raise StartError(_why_not_started(error, launch)) from error
            time.sleep(pause)


def _exit_descriptor(pid: int) -> int | None:
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):  # an old kernel, or a Python built for one
            return os.pidfd_open(pid)
    return None


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


# A child can leave its parent, its session, its variables and its pipes, but it keeps its resource limits.
# So on Linux each run gets a value of its own for a limit that the kernel has long ceased to apply.
_RLIMIT_LOCKS = 10
_FEW_PIDS = 64  # up to here, trying each number is quicker than listing /proc
_MOST_SWEEPS = 20
_MARKING = threading.Lock()


@contextmanager
def _marking_children(mark: int) -> Iterator[None]:
    if sys.platform != "linux":
        yield
        return
    with _MARKING:
        usual = resource.getrlimit(_RLIMIT_LOCKS)
        try:
            with suppress(ValueError, OSError):  # a lower hard limit; the process group still dies
                resource.setrlimit(_RLIMIT_LOCKS, (mark, usual[1]))
            yield
        finally:
            resource.setrlimit(_RLIMIT_LOCKS, usual)


def _marked(leader: int, mark: int) -> set[int]:
    found: set[int] = set()
    if sys.platform == "linux":
        for pid in _started_since(leader):
            with suppress(OSError):  # it is gone, or is somebody else's
                # What another thread of ours started meanwhile has the mark too, but stays in our session.
                if resource.prlimit(pid, _RLIMIT_LOCKS)[0] == mark and os.getsid(pid) != os.getsid(0):
                    found.add(pid)
    return found


def _started_since(leader: int) -> Iterable[int]:
    """Linux hands out process ids in order, and /proc/loadavg ends with the newest."""
    newest = int(_read_proc("loadavg").rpartition(b" ")[2] or 0)
    if 0 <= newest - leader <= _FEW_PIDS:
        return range(leader + 1, newest + 1)
    with suppress(OSError):
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return ()


def _read_proc(name: str) -> bytes:
    """Empty if the process is gone, or is somebody else's."""
    with suppress(OSError), open(f"/proc/{name}", "rb", buffering=0) as file:
        return file.read(CHUNK)
    return b""


_MACHINE_FAULTS = {errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ETXTBSY, errno.E2BIG}


def _why_not_started(error: OSError, launch: Launch) -> str:
    """The binary's fault in words. Raises NoVerdict where the machine is at fault."""
    program = launch.command[0]
    path = Path(launch.layout.repo, program)
    is_ours = launch.is_binary or launch.is_made_by_the_case
    if error.filename == launch.layout.repo:
        return f"an earlier command left the copy unusable: {error.strerror}"
    if not is_ours and error.errno == errno.ENOENT:
        raise missing_program(program) from error
    if not is_ours or error.errno in _MACHINE_FAULTS:
        raise NoVerdict(f"this machine could not start {program}: {error.strerror}") from error
    if not path.is_file():
        return f"{program}: {NOT_THERE}"
    if error.errno == errno.ENOENT and not launch.is_binary and (interpreter := interpreter_of(path)):
        raise missing_program(interpreter) from error
    if error.errno == errno.ENOENT and (reason := missing_interpreter(path, "this machine")):
        return reason
    if error.errno == errno.ENOEXEC:
        return WRONG_FORMAT
    if error.errno == errno.EACCES and is_on_noexec_mount(str(path)):
        raise NoVerdict(
            f"{program} is on a file system that is mounted noexec",
            "Set TMPDIR to a folder from which programs may run.",
        ) from error
    if error.errno == errno.EACCES and not os.access(path, os.X_OK):
        return NOT_EXECUTABLE
    return f"the system refused to start it: {error.strerror}"
