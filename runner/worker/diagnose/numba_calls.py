"""Seeing the calls from Python to numba's functions, and which machine code each one runs."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partialmethod
from typing import Any, NamedTuple
lazy from unittest.mock import patch

import numpy as np
lazy import numba
lazy from numba.np.numpy_support import as_dtype
lazy from numba.np.ufunc.dufunc import DUFunc
lazy from numba.np.ufunc.gufunc import GUFunc

from qrun.runner.core.kernels import Call
from qrun.runner.worker.load.compilation import overload_for

# Is given a call, and the means of making it as usual. What it returns is the call's result.
type Interceptor = Callable[[Call, Callable[[], Any]], Any]


def _compiled_types() -> tuple[type, ...]:
    return (numba.core.dispatcher.Dispatcher, DUFunc, GUFunc) if "numba" in sys.modules else ()


def is_compiled(function: object) -> bool:
    return isinstance(function, _compiled_types())


@contextmanager
def intercepted(interceptor: Interceptor) -> Iterator[None]:
    def divert(function: Any, usual: Any, /, *args: Any, **kwargs: Any) -> Any:
        return interceptor(Call(function, args, kwargs), lambda: usual(function, *args, **kwargs))

    with ExitStack() as patches:
        for kind in _compiled_types():
            patches.enter_context(
                patch.object(kind, "__call__", partialmethod(divert, kind.__call__))
            )
        yield


class Compiled(NamedTuple):
    """One of a numba function's versions."""

    function: Any
    overload: Any  # numba's CompileResult

    @property
    def is_ufunc(self) -> bool:
        return isinstance(self.function, DUFunc | GUFunc)

    @property
    def entry(self) -> str:
        """The symbol at which Python or NumPy enters its machine code."""
        description = self.overload.fndesc
        if not self.is_ufunc:
            return str(description.llvm_cpython_wrapper_name)
        prefix = "__gufunc__" if isinstance(self.function, GUFunc) else "__ufunc__"
        return f"{prefix}.{description.mangled_name}"

    @property
    def dtypes(self) -> list[Any]:
        """Of a ufunc's inputs and outputs."""
        signature = self.overload.signature
        results = [signature.return_type] if isinstance(self.function, DUFunc) else []
        return [as_dtype(getattr(kind, "dtype", kind)) for kind in (*signature.args, *results)]


def compiled_for(call: Call) -> Compiled:
    function: Any = call.function
    if not isinstance(function, DUFunc | GUFunc):
        if function.targetoptions.get("forceobj"):  # then every version takes plain objects
            return Compiled(function, next(iter(function.overloads.values())))
        return Compiled(function, overload_for(function, call.args, call.kwargs))
    out = call.kwargs.get("out", ())
    operands = [*call.args, *(out if isinstance(out, tuple) else [out])]
    given = [type(x) if type(x) in (int, float, complex) else np.asarray(x).dtype for x in operands]
    missing = [None] * (function.ufunc.nargs - len(given))
    dtypes = list(function.ufunc.resolve_dtypes((*given, *missing)))
    versions = (Compiled(function, each) for each in function._dispatcher.overloads.values())
    return next(version for version in versions if version.dtypes == dtypes)


def _dispatcher_of(function: Any) -> Any:
    return getattr(function, "_dispatcher", function)


def _types_in(function: Any) -> list[Any]:
    """Of its variables, in all of its versions."""
    overloads = _dispatcher_of(function).overloads.values()
    return [kind for each in overloads for kind in (each.type_annotation.typemap or {}).values()]


def _reached_from(function: Any) -> list[Any]:
    """It, and the compiled functions that it reaches."""
    found = [function]
    for caller in found:
        for kind in _types_in(caller):
            if isinstance(kind, numba.types.Dispatcher | numba.types.Function):
                callee = getattr(kind, "dispatcher", None) or kind.typing_key
                if is_compiled(callee) and callee not in found:
                    found.append(callee)
    return found


def callees_of(function: Any) -> list[str]:
    """The names of the compiled functions that it reaches."""
    return sorted({callee.__name__ for callee in _reached_from(function)[1:]})


def assumes_no_nan(function: Any) -> bool:
    """Whether it, or a compiled function that it calls, has a `fastmath` flag which does."""
    holders = (getattr(f, "gufunc_builder", _dispatcher_of(f)) for f in _reached_from(function))
    options = (holder.targetoptions.get("fastmath", False) for holder in holders)
    return any(numba.core.cpu.FastMathOptions(each).flags & {"fast", "nnan"} for each in options)


def iterates_over_an_array(function: Any) -> bool:
    """As in `for value in x`, by which numba forgets that `x`, or each row of it, is contiguous."""
    return any(
        isinstance(kind, numba.types.ArrayIterator) and kind.array_type.layout == "C"
        for reached in _reached_from(function)
        for kind in _types_in(reached)
    )


def slices_out_blocks(function: Any) -> bool:
    """As in `x[a:b, c:d]`, after which even the contiguous axis has a stride in the IR."""
    return any(
        isinstance(kind, numba.types.Array) and kind.layout == "A" and kind.ndim > 1
        for reached in _reached_from(function)
        for kind in _types_in(reached)
    )


def has_no_nan_flags(ir: str) -> bool:
    """This also sees a flag that came from `@overload` or `@register_jitable`."""
    return bool(re.search(r"= (?:tail call|call|f[a-z]+) (?:reassoc )?(?:fast|nnan) ", ir))
