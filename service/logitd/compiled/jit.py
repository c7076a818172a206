"""How our loops are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite.binding import Linkage
from numba.core import event
from numba.core.compiler import Compiler
from numba.extending import register_jitable
from numpy.typing import NDArray

from logitd.compiled.cache import KernelCache

Array = NDArray[Any]
Record = Any  # one element of a structured array; kernels reach its fields as attributes
Function = TypeVar("Function", bound=Callable[..., Any])

# Index with `array[at(i)]` in a hot loop: a signed index pays for a wrap-around test.
at: Callable[[Any], int] = cast(Any, np.uint64)

# Without the runtime, passing an array costs no atomic reference count, and no kernel may allocate.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_IS_CHECKED = bool(cast(Any, numba.config).BOUNDSCHECK)


class _Part(Compiler):
    """Compiles a function that only kernels call, as far as LLVM's own form.

    numba would optimise it and make machine code of it, again at each level of calls. A kernel does both once.
    """

    def compile_extra(self, function: Any) -> Any:
        library = self.state.library = self.state.targetctx.codegen().create_library(function.__qualname__)
        library._optimize_final_module = lambda: _keep_for_linking(library)
        return super().compile_extra(function)  # type: ignore[no-untyped-call]


def _keep_for_linking(library: Any) -> None:
    """Callers get a copy of its functions. Its own are marked so that LLVM makes no machine code of them."""
    library._shared_module = library._final_module.clone()
    for own, shared in zip(library._final_module.functions, library._shared_module.functions, strict=True):
        if not own.is_declaration:
            own.linkage = Linkage.available_externally
            if shared.linkage == Linkage.external:
                shared.linkage = Linkage.linkonce_odr


_OUTLINED: Any = {"pipeline_class": _Part, **_OPTIONS}
INLINED: Any = {"forceinline": True, **_OUTLINED}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    return _cached(function)


def summing_kernel(function: Function) -> Function:
    """A kernel that may add up in any order, and so several at a time."""
    return _cached(function, fastmath={"reassoc"})


def _cached(function: Function, **options: Any) -> Function:
    compiled: Any = numba.njit(**_OPTIONS, **options)(function)
    cache = compiled._cache = KernelCache(function)
    compiled.compile = cache.locked()(compiled.compile)
    return cast(Function, compiled)


def pinned(compiled: Function) -> Function:
    """A kernel for a caller whose arguments have the same types at every call, and whose arrays are contiguous.

    numba takes longer to find those types than a kernel takes for one example, so here it finds them only once.
    With bounds checks on, every call is checked.
    """
    dispatcher: Any = compiled
    entry = first_types = None

    def call(*arguments: Any) -> Any:
        nonlocal entry, first_types
        if entry is None:
            first_types = _types_of(arguments)
            entry = dispatcher.compile(first_types)
        elif _IS_CHECKED and _types_of(arguments) != first_types:
            raise TypeError(f"{dispatcher.__name__} is pinned to other types")
        return entry(*arguments)

    return cast(Function, call)


def _types_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(numba.typeof, arguments))


def inline(function: Function) -> Function:
    """Compile a function into each kernel that calls it, at each place where it is called."""
    return register_jitable(**INLINED)(function)


def outline(function: Function) -> Function:
    """Compile a function once for each kernel that calls it. This suits a long one that is seldom called."""
    return register_jitable(**_OUTLINED)(function)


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
