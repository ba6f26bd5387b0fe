"""numba's compiling of the user's functions, and how long it took."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from time import perf_counter
from typing import Any

lazy import numba
lazy from numba.core import event
lazy from numba.core.compiler_lock import global_compiler_lock
lazy from numba.np.ufunc.wrappers import build_ufunc_wrapper

from qrun.runner.worker.process.heartbeat import Heartbeat


def is_njit(function: Any) -> bool:
    return (
        "numba" in sys.modules
        and isinstance(function, numba.core.dispatcher.Dispatcher)
        and not function.targetoptions.get("forceobj")
    )


def _is_lazy_ufunc(function: object) -> bool:
    return type(function).__name__ == "DUFunc" and not getattr(function, "_frozen", True)


@cache
def for_types(function: Any, types: str) -> Callable[..., Any]:
    """A lazy `@vectorize` would run float32 through a float64 loop compiled for an earlier case."""
    source = function._dispatcher
    options = {"identity": function.identity, "targetoptions": source.targetoptions}
    return type(function)(source.py_func, **options)  # type: ignore[no-any-return]


def specialized(function: Callable[..., Any], inputs: list[Any]) -> Callable[..., Any]:
    if not _is_lazy_ufunc(function):
        return function
    return for_types(function, repr([getattr(x, "dtype", type(x)) for x in inputs]))


class CompileWatch:
    """Keeps compiling off the timeout's clock, and adds up its time."""

    def __init__(self, heartbeat: Heartbeat) -> None:
        self.heartbeat = heartbeat
        self.seconds = 0.0
        self._is_installed = self._is_warm = False

    def install(self, for_user: bool) -> None:
        """Once something has imported numba."""
        if "numba" in sys.modules and not self._is_installed:
            self._is_installed = True
            self._listen()
        if self._is_installed and for_user and not self._is_warm:
            # numba's start-up is not the first function's compile time.
            self._is_warm = True
            numba.njit(lambda: 0)()

    def _listen(self) -> None:
        watch, stack = self, ExitStack()
        starts: list[float] = []

        class Listener(event.Listener):  # type: ignore[misc]
            def on_start(self, _: object) -> None:
                if not starts:
                    stack.enter_context(watch.heartbeat.compiling())
                starts.append(perf_counter())

            def on_end(self, _: object) -> None:
                start = starts.pop()
                if not starts:
                    watch.seconds += perf_counter() - start
                    stack.close()

        event.register("numba:compiler_lock", Listener())


def overload_for(dispatcher: Any, args: Any, kwargs: Any) -> Any:
    """The compiled version that a call with these arguments runs."""
    types = [numba.typeof(x) for x in args], {name: numba.typeof(x) for name, x in kwargs.items()}
    signature = dispatcher.typingctx.resolve_function_type(numba.typeof(dispatcher), *types)
    return dispatcher.overloads[tuple(signature.args)]


def compile_seconds(function: Any, args: Any, kwargs: Any) -> float | None:
    """Of a numba function, for these arguments."""
    if is_njit(function):
        return float(overload_for(function, args, kwargs).metadata["timers"]["compiler_lock"])
    if type(function).__name__ == "DUFunc":
        types = tuple(getattr(numba.typeof(x), "dtype", numba.typeof(x)) for x in args)
        fitting = (s for s in function._dispatcher.overloads if tuple(s.args) == types)
        return next((_ufunc_seconds(function, signature) for signature in fitting), None)
    return None


@cache
def _ufunc_seconds(function: Any, signature: Any) -> float:
    """numba does not time the loop around a `@vectorize` function, so that is made again."""
    element = function._dispatcher.overloads[signature]
    passes = [
        times for stage in element.metadata["pipeline_times"].values() for times in stage.values()
    ]
    name, start = element.fndesc.llvm_func_name, perf_counter()
    loop = build_ufunc_wrapper(
        element.library, element.target_context, name, signature, element.objectmode, element
    )
    with global_compiler_lock:
        loop.library.finalize()
    return float(perf_counter() - start + sum(map(sum, passes)))
