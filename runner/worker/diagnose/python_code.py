"""What a Python function does in a call: its loops, and where float32 becomes float64."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from qrun.runner.core.kernels import Call
from qrun.runner.core.records import Place, PythonLoop
from qrun.runner.worker.load.installed import is_installed
from qrun.runner.worker.process.exceptions import is_plumbing, is_qruns

MONITORING_TOOL = 3  # like the fork guard's, one that Python assigns to no debugger or profiler
FEWEST_TURNS = 50

type Turns = Counter[tuple[CodeType, int | None]]


@cache
def _is_users(file: str) -> bool:
    return not (is_plumbing(file) or is_qruns(file) or is_installed(Path(file)))


@contextmanager
def counting_turns() -> Iterator[Turns]:
    """Of the user's loops, by offset, and of their functions, which a library may call in one."""
    monitoring, turns = sys.monitoring, Counter[tuple[CodeType, int | None]]()

    def on_jump(code: CodeType, source: int, target: int) -> object:
        if target > source or not _is_users(code.co_filename):
            return monitoring.DISABLE
        turns[code, target] += 1
        return None

    def on_start(code: CodeType, offset: int) -> object:
        if not _is_users(code.co_filename):
            return monitoring.DISABLE
        turns[code, None] += 1
        return None

    monitoring.use_tool_id(MONITORING_TOOL, "qrun")
    monitoring.register_callback(MONITORING_TOOL, monitoring.events.JUMP, on_jump)
    monitoring.register_callback(MONITORING_TOOL, monitoring.events.PY_START, on_start)
    monitoring.set_events(MONITORING_TOOL, monitoring.events.JUMP | monitoring.events.PY_START)
    try:
        yield turns
    finally:
        monitoring.set_events(MONITORING_TOOL, 0)
        monitoring.free_tool_id(MONITORING_TOOL)


def busiest_loop(turns: Turns) -> PythonLoop | None:
    """Where a loop calls a function at every turn, it is the loop that is named."""
    if not turns:
        return None
    (code, offset), count = max(turns.items(), key=lambda item: item[1] + bool(item[0][1]))
    lines = (line for start, end, line in code.co_lines() if start <= (offset or 0) < end)
    place = Place(code.co_name, (offset and next(lines)) or code.co_firstlineno)
    return PythonLoop(place, count) if count >= FEWEST_TURNS else None


def first_promotion(call: Call, run: Callable[[Call], object]) -> Place | None:
    """The line at which a ufunc first makes a large float64 array out of a float32 one."""
    sizes = [x.size for x in call.args if type(x) is np.ndarray and x.dtype == np.float32]
    if not sizes or any(getattr(x, "dtype", None) == np.float64 for x in call.args):
        return None
    places: list[Place] = []

    def plain(value: Any) -> Any:
        return value.view(np.ndarray) if isinstance(value, Watched) else value

    def watched(value: Any) -> Any:
        return value.view(Watched) if type(value) is np.ndarray else value

    class Watched(np.ndarray):
        def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
            if "out" in kwargs:
                kwargs["out"] = tuple(map(plain, kwargs["out"]))
            result = getattr(ufunc, method)(*map(plain, inputs), **kwargs)
            is_wide = type(result) is np.ndarray and result.dtype == np.float64
            has_narrow = any(isinstance(x, np.ndarray) and x.dtype == np.float32 for x in inputs)
            caller = sys._getframe(1)
            is_asked_for = "dtype" in kwargs or not _is_users(caller.f_code.co_filename)
            if is_wide and has_narrow and 2 * result.size >= max(sizes) and not is_asked_for:
                places.append(Place(caller.f_code.co_name, caller.f_lineno))
            return watched(result)

    run(Call(call.function, list(map(watched, call.args)), call.kwargs))
    return places[0] if places else None
