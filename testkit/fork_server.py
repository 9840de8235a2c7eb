"""Starts the command by forking from an interpreter that has already imported it.

The command still gets a process, environment, folder, pipes and exit code of its own. The server runs none
itself, so no state passes from one call to the next. Forks do share a hash seed.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

# An interpreter reads these as it starts, so a fork cannot take other values.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")
_LAZY_LIBRARIES = ("filelock", "jsonpath", "jsonschema", "rich.console")
_LONGEST_MESSAGE = 100_000


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


class ForkServer:
    """Runs one command at a time. The server ends when this process closes its socket, or dies."""

    def __init__(self, env):
        self._env = dict(env)
        self._process = None
        self._busy = threading.Lock()
        atexit.register(self._stop)

    def run(self, arguments, cwd, env, stdin, timeout):
        """As `subprocess.run` would, or None where the call needs an interpreter of its own."""
        if sys.platform != "linux" or _read_at_start(env) != _read_at_start(self._env):
            return None
        umask = os.umask(0o022)
        os.umask(umask)
        request = json.dumps([arguments, os.path.realpath(cwd or "."), env, umask]).encode()
        if len(request) > _LONGEST_MESSAGE or not self._busy.acquire(blocking=False):
            return None
        try:
            if not self._process:
                self._start()
            return subprocess.CompletedProcess(arguments, *self._call(request, stdin, timeout))
        except BaseException:
            self._stop()
            raise
        finally:
            self._busy.release()

    def _start(self):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, "-P", __file__, str(theirs.fileno())]
            # Pipes, so that sys.stdout and the others are made as they would be for the command.
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            self._process = subprocess.Popen(command, env=self._env, pass_fds=[theirs.fileno()], **pipes)

    def _stop(self):
        if self._process:
            self._socket.close()
            self._process.kill()
            self._process.communicate()
            self._process = None

    def _call(self, request, stdin, timeout):
        (their_in, our_in), (our_out, their_out), (our_err, their_err) = os.pipe(), os.pipe(), os.pipe()
        self._socket.settimeout(timeout)
        socket.send_fds(self._socket, [request], [their_in, their_out, their_err])
        for descriptor in (their_in, their_out, their_err):
            os.close(descriptor)
        output = {}

        def feed():
            with suppress(BrokenPipeError), os.fdopen(our_in, "wb") as pipe:
                pipe.write(stdin or b"")

        def drain(descriptor):
            with os.fdopen(descriptor, "rb") as pipe:
                output[descriptor] = pipe.read()

        threads = [threading.Thread(target=feed, daemon=True)]
        threads += [threading.Thread(target=drain, args=[end], daemon=True) for end in (our_out, our_err)]
        for thread in threads:
            thread.start()
        pid = self._number()
        try:
            code = self._number()
        except BaseException:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            raise
        for thread in threads:
            thread.join(timeout)
        return code, output[our_out], output[our_err]

    def _number(self):
        answer = self._socket.recv(32)
        assert answer, f"the fork server ended: {self._process.stderr.read().decode()}"
        return int(answer)


def _import_everything():
    import harness

    own = [module.name for module in pkgutil.walk_packages(harness.__path__, "harness.")]
    for name in [*own, *_LAZY_LIBRARIES]:
        if not any(word in name for word in ("pytest", "fixture", "__main__")):
            with suppress(Exception):  # some are for Windows; any other failure shows in the command
                importlib.import_module(name)
    gc.freeze()


def _fork_for_each_request(client):
    """Returns only in a fork, with its request."""
    while True:
        request, pipes, _, _ = socket.recv_fds(client, _LONGEST_MESSAGE, 3)
        if not request:
            sys.exit()
        pid = os.fork()
        for number, pipe in enumerate(pipes):
            if pid == 0:
                os.dup2(pipe, number)
            os.close(pipe)
        if pid == 0:
            return json.loads(request)
        client.send(b"%d" % pid)
        client.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _exit(code):
    """Python's own steps, less the freeing of every module, which takes longer than most commands."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _serve():
    _import_everything()
    with socket.socket(fileno=int(sys.argv[1])) as client:
        arguments, cwd, env, umask = _fork_for_each_request(client)
    os.chdir(cwd)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = arguments
    sys.modules["harness.judge.mask_values"]._BEGAN = time.time()  # the one value that an import reads
    try:
        runpy.run_module("harness", run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        _exit(stop.code)


if __name__ == "__main__":
    _serve()
