"""Where machine code is kept between runs.

numba's own cache would miss an edit to a function that a kernel calls, and cannot share code between CPU models.
"""

import fcntl
import functools
import hashlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from logitd.compiled import bundle

_SOURCE_ROOT = Path(__file__).parents[2]


class KernelCache(NullCache):
    """A file for each set of argument types. Its name is a hash of those, and of all the kernel's sources."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module = function.__module__
        self._name = f"{function.__module__}.{function.__name__}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """None if there is no such file, or if it was cut short."""
        for folder in filter(None, [*bundle.folders(), own_folder()]):
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                saved = pickle.loads((folder / self._file(signature)).read_bytes())
                return CompileResult._rebuild(context, *saved)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """On a full disk, the next start compiles again."""
        assert not result.library.has_dynamic_globals, f"{self._name} holds an address of this process"
        if folder := own_folder():
            with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as scratch:
                unfinished = Path(scratch, "kernel")
                unfinished.write_bytes(serialize.dumps(result._reduce()))
                unfinished.replace(folder / self._file(signature))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Let one process at a time compile the kernel, so that the others need only load it."""
        with global_compiler_lock, ExitStack() as stack:  # always in this order, since kernels call kernels
            if folder := own_folder():
                with suppress(OSError):
                    lock = stack.enter_context((folder / f"{self._name}.lock").open("ab"))
                    fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _file(self, signature: Any) -> str:
        return f"{self._name}-{_hash(_version_of(self._module), *signature)}{bundle.SUFFIX}"


@functools.cache
def own_folder() -> Path | None:
    """That of this user and this CPU model. It holds pickles, so it is private. None if it cannot be written."""
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = Path(os.path.expanduser(home), "logitd")
    folder = root / _hash(*cpu_target.target_context.codegen().magic_tuple())
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


@functools.cache
def _version_of(module: str) -> str:
    sources = map(_source, sorted(_reached_from(module, set())))
    return _hash(sys.version, numba.__version__, os.environ.get("NUMBA_BOUNDSCHECK", ""), *sources)


def _hash(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:16]


def _reached_from(module: str, found: set[str]) -> set[str]:
    if module not in found and _source(module):
        found.add(module)
        for name in _imported_by(module):
            _reached_from(name, found)
    return found


@functools.cache
def _imported_by(module: str) -> list[str]:
    """It lists every imported name as if that were a module too."""
    imports = re.findall(r"^from (logitd\S*) import (.+)", _source(module), re.MULTILINE)
    members = [f"{package}.{name}" for package, names in imports for name in re.findall(r"\w+", names)]
    return [*(package for package, _ in imports), *members]


@functools.cache
def _source(module: str) -> str:
    path = _SOURCE_ROOT / f"{module.replace('.', '/')}.py"
    return path.read_text(encoding="utf-8") if path.is_file() else ""
