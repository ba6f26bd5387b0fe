"""Giving one of the user's functions its arguments, as its own library's arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from qrun.runner.backends import ARRAY_LIBRARIES, NUMPY
from qrun.runner.backends.backend import Arrays, Differentiable
from qrun.runner.backends.device import Device
from qrun.runner.backends.returned import finished
from qrun.runner.core.kernels import Call
from qrun.runner.plan.context import FunctionInfo
from qrun.runner.worker.check.precision import is_inexact
from qrun.runner.worker.load.compilation import specialized
from qrun.runner.worker.load.libraries import require_library
from qrun.runner.worker.operands.buffers import Operands, is_plain_array


class BoundCall(NamedTuple):
    """An implementation with its arguments, ready to be checked or timed."""

    call: Call
    writes_out: bool
    repeat: Callable[[int], Any] | None = None  # under `calls: native` on the CPU
    is_unfinished: bool = False  # then waiting for its result is part of the call
    gpu: Device | None = None  # and so is waiting for this
    library: str = NUMPY  # whose arrays it is given
    given: Sequence[Any] = ()  # those of its inputs that were converted to such arrays
    compile_s: float = 0.0  # that went into making it
    guess: str = ""  # about its arguments, which may be the reason if it fails

    @property
    def arrays(self) -> Arrays:
        return ARRAY_LIBRARIES[self.library]

    @property
    def has_consumed_inputs(self) -> bool:
        return any(map(self.arrays.is_consumed, self.given))

    def once(self) -> Any:
        if self.repeat:
            return self.repeat(1)
        try:
            return finished(self.call()) if self.is_unfinished else self.call()
        finally:  # an exception may be the sign of a fault, which this then raises
            self.wait_for_gpu()

    def wait_for_gpu(self) -> None:
        if self.gpu:
            self.gpu.wait()

    def result(self) -> Any:
        """Makes one call, and then undoes any change of state."""
        returned = self.call.result(self.once()) if self.call.result else self.once()
        self.reset()
        return returned

    def reset(self) -> None:
        if self.call.reset:
            self.call.reset()


class Callee(NamedTuple):
    """A function of the user's, or the callable that their `make` returned."""

    function: Callable[..., Any]
    facts: FunctionInfo
    library: str
    kwargs: Mapping[str, Any]
    made_from: Sequence[Any] | None = None  # the inputs that `make` was given
    compile_s: float = 0.0  # within `make`

    def input_count(self, available: int) -> int:
        """What `make` returns may leave out the last inputs, or have them as its defaults."""
        if self.made_from is None or self.facts.takes_any_number:
            return available
        unset = takewhile(lambda name: name not in self.facts.preset, self.facts.positional)
        names = [name for name in unset if name not in ("out", *self.kwargs)]
        return min(available, len(names) or (1 if self.facts.preset else available))

    def guess(self, count: int) -> str:
        """An optional parameter may be meant for an input, or not: a recurrent layer's state."""
        given = [name for name in self.facts.positional if name not in ("out", *self.kwargs)]
        optional = [name for name in given[1:count] if name not in self.facts.required]
        if self.made_from is None or not optional:
            return ""
        return (
            f"what make returns was given input {given.index(optional[0]) + 1} as its optional "
            f"{optional[0]}; if that is not meant, return a function of just the inputs that it "
            "needs, such as lambda x: layer(x)"
        )


def in_library(library: str, values: Sequence[Any], operands: Operands) -> list[Any]:
    """The operands among these values as that library's arrays, where `operands` has them."""
    require_library(library)
    arrays = ARRAY_LIBRARIES[library]

    def convert(array: Any) -> Any:
        if operands.gpu and arrays.on_gpu:
            return arrays.on_gpu(operands.gpu_copy(array))
        assert arrays.on_cpu
        return arrays.on_cpu(array)

    return [convert(value) if is_plain_array(value) else value for value in values]


def differentiable_inputs(values: Sequence[Any]) -> list[int]:
    return [
        i for i, value in enumerate(values) if is_plain_array(value) and is_inexact(value.dtype)
    ]


@dataclass(frozen=True)
class _OfInputs:
    """A callee as a function of the inputs alone. Equal ones let a compiler reuse its work."""

    function: Callable[..., Any]
    count: int
    kwargs: tuple[tuple[str, Any], ...]
    spelling: str  # of the keywords, since 2 equals 2.0 but may compile to other code

    def __call__(self, *inputs: Any) -> Any:
        return self.function(*inputs[: self.count], **dict(self.kwargs))


def bind_callee(
    callee: Callee,
    operands: Operands,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    cotangents: Sequence[Any] = (),
    consumes_inputs: bool = False,
) -> BoundCall:
    """With `cotangents`, the call is a forward and a backward pass, and returns both results."""
    library, facts, arrays = callee.library, callee.facts, ARRAY_LIBRARIES[callee.library]
    args, count = in_library(library, inputs, operands), callee.input_count(len(inputs))
    converted = [index for index, value in enumerate(inputs) if is_plain_array(value)]
    for index in converted if consumes_inputs else ():
        args[index] = arrays.consumable(args[index])
    given, kwargs = [args[index] for index in converted], dict(callee.kwargs)
    writes_out = bool(facts.has_out and outputs and arrays.assign and not cotangents)
    if cotangents:
        assert arrays.with_gradients
        function = arrays.with_gradients(
            Differentiable(
                _OfInputs(callee.function, count, tuple(kwargs.items()), repr(kwargs)),
                args,
                count,
                tuple(differentiable_inputs(inputs)),
                dict(list(enumerate(callee.made_from or ()))[1:]),
                callee.function,
            )
        )
        args += in_library(library, cotangents, operands)
        kwargs = {}
    else:
        function, args = specialized(callee.function, args), args[:count]
    if writes_out:
        outputs = in_library(library, outputs, operands)
        out = outputs[0] if len(outputs) == 1 else tuple(outputs)
        if "out" in facts.positional[: len(args) + 1]:
            args.insert(facts.positional.index("out"), out)
        else:
            kwargs["out"] = out
    return BoundCall(
        Call(function, args, kwargs),
        writes_out,
        gpu=operands.gpu,
        library=library,
        given=given,
        compile_s=callee.compile_s,
        guess=callee.guess(count),
    )
