"""How our loops are compiled, and where the machine code is kept between runs."""

import fcntl
import functools
import hashlib
import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any  # one element of a structured array; kernels reach its fields as attributes
Function = TypeVar("Function", bound=Callable[..., Any])

# Index with `array[at(i)]` in a hot loop: a signed index pays for a wrap-around test.
at: Callable[[Any], int] = cast(Any, np.uint64)

# Without the runtime, passing an array costs no atomic reference count, and no kernel may allocate.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
_SOURCE_ROOT = Path(__file__).parents[2]


class _Part(Compiler):
    """Compiles an inlined function without optimising it, which numba would repeat at each level of calls.

    The kernel is optimised whole. Without this, a first start takes about two fifths longer.
    """

    def compile_extra(self, function: Any) -> Any:
        library = self.state.library = self.state.targetctx.codegen().create_library(function.__qualname__)
        library._optimize_final_module = lambda: None
        return super().compile_extra(function)  # type: ignore[no-untyped-call]


INLINED: Any = {"forceinline": True, "pipeline_class": _Part, **OPTIONS}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    return _cached(function)


def summing_kernel(function: Function) -> Function:
    """A kernel that may add up in any order, and so several at a time."""
    return _cached(function, fastmath={"reassoc"})


def _cached(function: Function, **options: Any) -> Function:
    config: Any = numba.config
    folder = _cache_folder(function.__module__)
    callers_folder = config.CACHE_DIR
    config.CACHE_DIR = str(folder)
    try:
        compiled: Any = numba.njit(cache=True, **OPTIONS, **options)(function)
    finally:
        config.CACHE_DIR = callers_folder
    compiled.compile = _locked(folder / f"{function.__name__}.lock")(compiled.compile)
    return cast(Function, compiled)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Let one process at a time compile a kernel, so that the others load it and no two write one file."""
    with global_compiler_lock, ExitStack() as stack:  # always in this order, since kernels call kernels
        with suppress(OSError):
            fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX)
        yield


def inline(function: Function) -> Function:
    """Compile a function into each kernel that calls it."""
    return register_jitable(**INLINED)(function)


class _CompileNotice(event.Listener):
    """Tells a person why nothing seems to happen."""

    noticed = False

    def on_start(self, _: Any) -> None:
        if not self.noticed:
            self.noticed = True
            logging.getLogger(__name__).info("Compiling for this machine, once; it takes up to a minute")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@functools.cache
def _cache_folder(module: str) -> Path:
    """A folder named by a hash of the module and all it imports, since numba watches only the one file."""
    sources = [_source(name) for name in sorted(_imported_by(module, set()))]
    variant = os.environ.get("NUMBA_BOUNDSCHECK", "")
    return _cache_root() / hashlib.sha256("".join([variant, *sources]).encode()).hexdigest()[:16]


def _imported_by(module: str, found: set[str]) -> set[str]:
    if module not in found and _source(module):
        found.add(module)
        for package, names in re.findall(r"^from (logitd\S*) import (.+)", _source(module), re.MULTILINE):
            for name in [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]:
                _imported_by(name, found)
    return found


@functools.cache
def _source(module: str) -> str:
    path = _SOURCE_ROOT / f"{module.replace('.', '/')}.py"
    return path.read_text(encoding="utf-8") if path.is_file() else ""


@functools.cache
def _cache_root() -> Path:
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = Path(os.path.expanduser(home), "logitd")
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return Path(_private_folder().name)
    return root


@functools.cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    """A temporary cache. It holds pickles, so it never goes where another user could write."""
    return tempfile.TemporaryDirectory(prefix="logitd-")
