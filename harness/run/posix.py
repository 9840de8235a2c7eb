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
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from harness.errors import NoVerdict
from harness.judge.observation import Observation
from harness.run.program import (
    NOT_EXECUTABLE,
    NOT_THERE,
    WRONG_FORMAT,
    interpreter_of,
    missing_interpreter,
)
from harness.run.runner import (
    CHUNK,
    LINGER,
    Launch,
    Layout,
    Output,
    aborted,
    missing_program,
    pausing,
    stdout_for,
)
from harness.run.scratch import is_on_noexec_mount

_BUSY_PAUSES = (0.001, 0.01, 0.1, 1)  # seconds between tries to start a file that is "busy"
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
            return launch.not_started(_explain_start_error(error, launch))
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


def _spawn(launch: Launch, mark: int) -> "subprocess.Popen[bytes]":
    pauses = iter(_BUSY_PAUSES)
    restrain = None  # without a preexec_fn, Python uses vfork and need not copy the harness's memory
    if sys.platform == "linux" and (launch.confinement or launch.slowdown.other_cores):
        from harness.run.linux import restrainer

        restrain = restrainer(launch)
    while True:
        try:
            with _marking_children(mark), stdout_for(launch) as stdout:
                return subprocess.Popen(
                    launch.command,
                    bufsize=0,
                    stdin=subprocess.PIPE if launch.stdin else subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=subprocess.PIPE,
                    cwd=launch.layout.repo,
                    env=launch.env,
                    start_new_session=True,
                    umask=0o022,  # so that the modes of its files are the same on any machine
                    preexec_fn=restrain,
                )
        except subprocess.SubprocessError as error:
            raise NoVerdict("this machine failed to confine a run", "Use --env with a container.") from error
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
        self._mark = _new_mark()
        self._popen = popen = _spawn(launch, self._mark)
        pipes = {"stdout": popen.stdout, "stderr": popen.stderr}
        self._open_streams = {pipe.fileno(): name for name, pipe in pipes.items() if pipe}
        self._exit_fd = _exit_descriptor(popen.pid)
        self._poll = select.poll()
        self._unsent = memoryview(launch.stdin)
        self._output = Output(launch.max_output)
        self._memory = _MemoryGauge(popen.pid)
        self._seconds: float | None = None  # set once it has ended by itself
        self._watched = 0.0

    def watch(self) -> None:
        """Returns when it has ended, overrun its time or flooded a stream."""
        send = partial(os.killpg, self._popen.pid)
        with pausing(self._launch, partial(send, signal.SIGSTOP), partial(send, signal.SIGCONT)):
            self._follow()
        self._watched = self._elapsed()
        if self._seconds is not None:
            self._read_the_rest()

    def _follow(self) -> None:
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

    def kill(self) -> None:
        _kill_all(self._popen.pid, self._mark)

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
            if self._exit_fd is None:
                pause = min(pause, _EXIT_POLL)
            self._pump(pause)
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


# A child can leave its parent, its session, its variables and its pipes, but it keeps its resource limits.
# So on Linux each run gets a value of its own for a limit that the kernel has long ceased to apply.
_RLIMIT_LOCKS = 10
_FEW_PIDS = 64  # up to here, trying each number is quicker than listing /proc
_MOST_SWEEPS = 20
_MARKING = threading.Lock()


def _new_mark() -> int:
    return 2**30 + int.from_bytes(os.urandom(4)) % 2**30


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


def _kill_all(leader: int, mark: int) -> None:
    """Kill the leader's process group, and whatever else bears the mark."""
    killed: set[int] = set()
    found = {-leader}
    for _ in range(_MOST_SWEEPS):  # a process may fork between being found and being killed
        for pid in found:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        killed |= found
        found = _marked(leader, mark) - killed
        if not found:
            return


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
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208
    return ()


def _read_proc(name: str) -> bytes:
    """Empty if the process is gone, or is somebody else's."""
    with suppress(OSError):
        descriptor = os.open(f"/proc/{name}", os.O_RDONLY)
        try:
            return os.read(descriptor, CHUNK)
        finally:
            os.close(descriptor)
    return b""


_FIRST_SAMPLE = 0.005  # seconds; anything earlier would measure the loader
_LONGEST_PAUSE = 0.05
_COUNTER_SLACK_KIB = 2048  # the kernel's page counts lag a little


class _MemoryGauge:
    """On Linux a child's ru_maxrss starts at its parent's peak, so a smaller child has to be sampled."""

    def __init__(self, pid: int) -> None:
        self.peak: int | None = None
        self._pid = pid

    def pause(self, elapsed: float) -> float:
        """Seconds until the next sample is due."""
        return min(max(3 * elapsed, _FIRST_SAMPLE), _LONGEST_PAUSE)

    def sample(self, elapsed: float) -> None:
        if sys.platform == "linux" and elapsed >= _FIRST_SAMPLE:
            _, found, rest = _read_proc(f"{self._pid}/status").partition(b"\nVmHWM:")
            if found:
                self.peak = max(self.peak or 0, int(rest.split(None, 1)[0]) * 1024)

    def record_exit(self, ru_maxrss: int) -> None:
        if sys.platform == "darwin":
            self.peak = ru_maxrss  # in bytes there
        elif ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + _COUNTER_SLACK_KIB:
            self.peak = ru_maxrss * 1024


_MACHINE_FAULTS = {errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ETXTBSY, errno.E2BIG}


def _explain_start_error(error: OSError, launch: Launch) -> str:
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
