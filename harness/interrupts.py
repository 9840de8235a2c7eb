"""Ctrl-C, and the signals of a cancelled CI job or a closed terminal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_ENDINGS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_worker = threading.local()


def stop_this_thread_at(event: threading.Event) -> None:
    """Ctrl-C reaches only the main thread. That sets the event, and `raise_if_stopped` then ends this one."""
    _worker.stop = event


def raise_if_stopped() -> None:
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise KeyboardInterrupt


def _endings() -> list[signal.Signals]:
    """Python interrupts only its main thread, and only that thread may set a handler."""
    return _ENDINGS if threading.current_thread() is threading.main_thread() else []


@contextmanager
def ending_like_ctrl_c() -> Iterator[None]:
    """By default SIGTERM and SIGHUP end Python at once, and a binary in its own session would run on."""
    with ExitStack() as restore:
        for number in _endings():
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                restore.callback(signal.signal, number, signal.SIG_DFL)
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C, and any signal that ends like it, waits until the block is done."""
    held: list[int] = []
    try:
        with ExitStack() as restore:
            for number in _endings():
                if callable(signal.getsignal(number)):
                    before = signal.signal(number, lambda came, _: held.append(came))
                    restore.callback(signal.signal, number, before)
            yield
    finally:
        if held:
            signal.raise_signal(held[0])
