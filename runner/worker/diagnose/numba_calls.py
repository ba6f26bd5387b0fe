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


def assumes_no_nan(function: Any, seen: frozenset[Any] = frozenset()) -> bool:
    """Whether it, or a compiled function that it calls, has a `fastmath` flag which does."""
    dispatcher = getattr(function, "_dispatcher", function)
    options = getattr(function, "gufunc_builder", dispatcher).targetoptions
    if numba.core.cpu.FastMathOptions(options.get("fastmath", False)).flags & {"fast", "nnan"}:
        return True
    callees = {
        kind.dispatcher if isinstance(kind, numba.types.Dispatcher) else kind.typing_key
        for overload in dispatcher.overloads.values()
        for kind in overload.type_annotation.typemap.values()
        if isinstance(kind, numba.types.Dispatcher | numba.types.Function)
    }
    seen |= {function}
    return any(assumes_no_nan(callee, seen) for callee in filter(is_compiled, callees - seen))


def has_no_nan_flags(ir: str) -> bool:
    """This also sees a flag that came from `@overload` or `@register_jitable`."""
    return bool(re.search(r"= (?:tail call|call|f[a-z]+) (?:reassoc )?(?:fast|nnan) ", ir))
