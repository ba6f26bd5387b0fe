"""What qrun must know of a library that the user's code may compute with."""

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

type Array = np.ndarray[Any, Any]
type Function = Callable[..., Any]


class Declined(Exception):
    """A library or the GPU cannot do what a case asks, so its row is skipped with this reason."""


class Library:
    """A module that is imported when it is first used, since it may not be installed."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module(self._name), name)


class Labelled(np.ndarray):
    """Values whose rows or columns have names, which are then part of the result."""

    labels: tuple[Any, ...]  # an array for each axis
    columns: list[Any]  # of a table, each in its own dtype

    def __array_finalize__(self, original: Any) -> None:
        self.labels = getattr(original, "labels", ())
        self.columns = getattr(original, "columns", [])


class ThreadPool(NamedTuple):
    size: Callable[[], int]
    resize: Callable[[int], object]


class Switch(NamedTuple):
    """A setting of the whole process that changes what a library computes, or how fast."""

    read: Callable[[], object]
    write: Callable[[Any], object]


class GpuCopy(NamedTuple):
    """An operand on the GPU, with the shape, dtype, strides and values of `host`."""

    host: Array
    address: int  # of its first element
    allocation: Any  # whatever points into the memory must keep this alive


class Differentiable(NamedTuple):
    """A call whose gradients are wanted."""

    function: Function  # takes only the inputs
    inputs: Sequence[Any]
    taken: int  # how many of them it passes on
    wanted: tuple[int, ...]  # the indices of the inputs to differentiate by
    # From `make`: by index, the arrays that it was given, and that `function` may use instead.
    kept: Mapping[int, Any]
    original: Function  # as the user wrote it


@dataclass(frozen=True, kw_only=True)
class Arrays:
    """How to give a function a library's own arrays. All of this happens off the clock."""

    annotation: str  # a pattern that finds their type in a parameter's annotation
    on_cpu: Callable[[Array], Any] | None = None  # shares the array's memory, where it can
    on_gpu: Callable[[GpuCopy], Any] | None = None
    # If this is one of the library's own callables, the function that has its signature.
    unwrap: Callable[[Any], Function | None] = lambda target: None
    # Gives a function of (*inputs, *cotangents), which returns (result, gradients). There is one
    # cotangent for each array of the result: the weights by which its values are summed.
    with_gradients: Callable[[Differentiable], Function] | None = None

    address: Callable[[Any], int]
    owner: Callable[[Any], Any] = lambda array: array  # for a view, the array that it is of
    # Writes values into an array. Where there is none, arrays cannot change, so there is no `out`,
    # and other values take new arrays.
    assign: Callable[[Any, Array], object] | None = None
    # Whether a call has taken an input's memory for itself, and a copy of which it may do that.
    is_consumed: Callable[[Any], bool] = lambda array: False
    consumable: Callable[[Any], Any] = lambda array: array

    is_on_gpu: Callable[[Any], bool] = lambda array: False
    # So many bytes from the library's allocator on the GPU, each with this value.
    gpu_bytes: Callable[[int, int], Any] | None = None
    free_gpu_memory: Callable[[], object] = lambda: None  # that which its allocator holds idle


class CompileEvents(Protocol):
    """What a `Compiler` reports to."""

    def compiling(self, makes_code: bool = True) -> AbstractContextManager[None]:
        """Around compiling or autotuning. Tracing alone, which any call may do, makes no code."""

    def fell_back(self, reason: str) -> None:
        """The compiler gave up, so that a function runs as if it were not compiled."""


@dataclass(frozen=True, kw_only=True)
class Compiler:
    module: str  # `watch` is called as soon as this has been imported
    watch: Callable[[CompileEvents], object]
    # Does what the first function to be compiled would otherwise be charged for, on the GPU or
    # not. It returns False if nothing uses the compiler so far.
    start_up: Callable[[bool], bool] = lambda on_gpu: True
    forget: Callable[[], object] = lambda: None  # whatever one case's shapes would do to the next's
    # What one implementation's arguments would do to the code of the next that shares a function.
    forget_arguments: Callable[[], object] = lambda: None
    # What it holds in memory, which would spare a second implementation its compiling.
    forget_code: Callable[[], object] = lambda: None
    cache_hits: Callable[[], int] = lambda: 0  # how often so far it has found code in its folder
    cache_variable: str = ""  # names the folder where it keeps compiled code


class MemoryProbe(NamedTuple):
    """A call whose memory is to be measured."""

    run: Callable[[], Any]
    function: Function
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    on_gpu: bool
    uses_library: bool  # whether it is known to take or return this library's arrays


@dataclass(frozen=True)
class Backend:
    """Its functions are called only once the user's code, or a peer, has imported the library."""

    module: str
    owns: Callable[[type], bool] = lambda kind: False  # whether results of this type are its own
    # On the clock: given a result whose work may be undone, gives one whose work is done.
    wait: Callable[[Any], Any] | None = None
    to_numpy: Callable[[Any], Any] = np.asarray  # off the clock
    pool: ThreadPool | None = None
    # The CPU time in a call, beyond its wall time, that goes into handing work to the pool.
    hand_off_s: float = 0.0
    switches: Sequence[Switch] = ()  # written in this order
    arrays: Arrays | None = None
    compiler: Compiler | None = None
    # The most bytes that a call holds in the library's own allocator; None if that cannot be seen.
    peak_bytes: Callable[[MemoryProbe], int | None] | None = None
    # The library's settings for calls on inputs of these dtypes, on the GPU or not.
    configured: Callable[[Sequence[np.dtype[Any]], bool], AbstractContextManager[object]] = (
        lambda dtypes, on_gpu: nullcontext()
    )
    # The environment variables of a worker. `{threads}` stands for the case's thread count.
    variables: Mapping[str, str] = field(default_factory=dict)


def report_calls(owner: Any, name: str, events: CompileEvents) -> None:
    """Reports each call of `owner.name` as compiling, for a library that has no such event."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def reported(*args: Any, **kwargs: Any) -> Any:
        with events.compiling():
            return original(*args, **kwargs)

    setattr(owner, name, reported)


def on_first_gpu(index: int | None) -> None:
    if index:
        raise Declined("its result is on a second GPU, whose work qrun does not wait for")
