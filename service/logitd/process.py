"""What a command sets up for its whole process. The library touches none of this."""

import ctypes
import gc
import os
import signal
import sys
from contextlib import suppress
from threading import Event
from typing import NoReturn

from logitd.observe import logs

# Set by SIGTERM and Ctrl-C. The main thread only polls it: a handler that set it during `wait` could deadlock.
stop = Event()
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def prepare(stoppable: bool) -> None:
    logs.configure()
    if stoppable:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stop.set())
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its pool would only spin beside our two threads
    sys.modules.setdefault("scipy.linalg", None)  # type: ignore[arg-type]  # numba would load it for nothing
    sys.setswitchinterval(2e-4)  # so that a thread in Python cannot keep a kernel's caller waiting long
    gc.set_threshold(50_000)  # importing numba makes objects by the million, and none of them garbage
    # glibc would hand each megabyte buffer back to the system, and fault its pages in again for the next.
    with suppress(AttributeError):
        tune = ctypes.CDLL(None).mallopt
        tune(_MMAP_THRESHOLD, 2**23)
        tune(_TRIM_THRESHOLD, 2**25)


def leave(code: int) -> NoReturn:
    """Exit without waiting for a thread that is compiling or reading. All that must last is on disk by now."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
