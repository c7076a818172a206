"""What a command sets up for its whole process. The library touches none of this."""

import ctypes
import gc
import os
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from threading import Event, Thread
from typing import NoReturn

from logitd.observe import logs

# Set by SIGTERM and Ctrl-C. The main thread only polls it: a handler that set it during `wait` could deadlock.
stop = Event()
stopped_by: list[int] = []  # the signals that have come
GRACE_SECONDS = 2.5  # for loading to end, once a stop is asked for
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


class _Unneeded:
    """Hides two modules that numba and pyarrow would spend a good part of a second loading for nothing."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in ("scipy.linalg", "pandas"):
            raise ModuleNotFoundError(name=name)


def open_missing_streams() -> None:
    """Put the null device in place of a standard stream that is closed, before another file takes its number."""
    for number, (name, mode) in enumerate([("stdin", "r"), ("stdout", "w"), ("stderr", "w")]):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            setattr(sys, name, os.fdopen(number, mode))


def _ask_to_stop(number: int, _: object) -> None:
    stopped_by.append(number)
    stop.set()


def prepare(stoppable: bool) -> None:
    """Set up logging, the signals that ask for a stop, and the interpreter's tuning."""
    logs.configure()
    if stoppable:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, _ask_to_stop)
    sys.meta_path.insert(0, _Unneeded())
    tune()


def tune() -> None:
    """Suit the interpreter and the allocator to a few threads that spend their time in kernels."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its pool would only spin beside our two threads
    sys.setswitchinterval(2e-4)  # so that a thread in Python cannot keep a kernel's caller waiting long
    gc.set_threshold(50_000)  # importing numba makes objects by the million, and none of them garbage
    # glibc would hand each megabyte buffer back to the system, and fault its pages in again for the next.
    with suppress(AttributeError):
        set_option = ctypes.CDLL(None).mallopt
        set_option(_MMAP_THRESHOLD, 2**23)
        set_option(_TRIM_THRESHOLD, 2**25)


def unless_stopped(job: Callable[[], None]) -> bool:
    """Whether the job ended. Compiling cannot be interrupted, so it runs on a thread that a stop leaves behind."""
    done: Future[None] = Future()

    def attempt() -> None:
        try:
            job()
            done.set_result(None)
        except BaseException as error:
            done.set_exception(error)

    Thread(target=attempt, name="load", daemon=True).start()
    deadline = time.monotonic() + GRACE_SECONDS
    while not wait([done], timeout=0.1).done:
        if not stop.is_set():
            deadline = time.monotonic() + GRACE_SECONDS
        elif time.monotonic() > deadline:
            return False
    done.result()
    return True


def leave(code: int) -> NoReturn:
    """Exit without waiting for a thread that is compiling or reading. All that must last is on disk by now."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
