"""`calls: native` for the user's `@njit` functions."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic

from qrun.runner.core.kernels import Call
from qrun.runner.worker.load.compilation import overload_for


@cache
def _loop_for(signature: Any) -> Any:
    """LLVM cannot see through the pointer, so no call is inlined, hoisted or dropped."""

    @intrinsic  # type: ignore[untyped-decorator]
    def call_at(typing_context: Any, address: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            convention, types = context.call_conv, (signature.return_type, signature.args)
            pointer = builder.inttoptr(values[0], convention.get_function_type(*types).as_pointer())
            unpacked = cgutils.unpack_tuple(builder, values[1])
            status, result = convention.call_function(builder, pointer, *types, unpacked)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return result

        return signature.return_type(address, numba.types.Tuple(signature.args)), emit

    @numba.njit  # type: ignore[untyped-decorator]
    def loop(count: int, address: int, arguments: Any) -> Any:
        if count == 0:
            return None
        for _ in range(count - 1):
            call_at(address, arguments)
        return call_at(address, arguments)

    return loop


def repeater(call: Call) -> Callable[[int], Any]:
    """A function that makes the call that many times, and returns the last result."""
    bound = inspect.signature(call.function).bind(*call.args, **call.kwargs)
    bound.apply_defaults()
    arguments = tuple(bound.arguments.values())
    overload = overload_for(call.function, bound.args, {})
    address = overload.library.get_pointer_to_function(overload.fndesc.llvm_func_name)
    loop = _loop_for(overload.signature)
    return lambda count: loop(count, address, arguments)
