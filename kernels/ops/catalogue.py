"""Every op by its name, as two objects: a benchmark record and a library function."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from qrun.kernels.core.call import Call, Repeater
from qrun.kernels.core.errors import Unsupported
from qrun.kernels.core.interface import Params
from qrun.kernels.records.op import BuiltinOp

type CallMaker = Callable[[Sequence[Any], Any, Params], Call]


class LibraryFunction(Protocol):
    """The running side of an op. A loop's dispatcher is one."""

    @property
    def function(self) -> Callable[..., Any]:
        """The public function, such as `k.add`."""

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params, /) -> Repeater:
        """That function on these arguments, doing its work many times in a compiled loop.

        If a part of that work is Python's, any count but 1 raises Unsupported.
        """


def no_compiled_loop(inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
    raise Unsupported("observers and affine schemes cannot be called from a compiled loop")


class PlainFunction(NamedTuple):
    """A `LibraryFunction` made of its two parts, for an op that has no single dispatcher."""

    function: Callable[..., Any]
    repeater: Callable[[Sequence[Any], Any, Params], Repeater]


OPS: dict[str, BuiltinOp] = {}
FUNCTIONS: dict[str, LibraryFunction] = {}
_call_makers: dict[str, CallMaker] = {}


def register(
    record: BuiltinOp, library: LibraryFunction, make_call: CallMaker | None = None
) -> Callable[..., Any]:
    """`make_call` is for an op where a suite times something else than a call of its function."""
    OPS[record.name], FUNCTIONS[record.name] = record, library
    if make_call:
        _call_makers[record.name] = make_call
    return library.function


def kernel_call(op: BuiltinOp, inputs: Sequence[Any], out: Any, params: Params) -> Call:
    """The call that a suite times as qrun's implementation of this op."""
    if make_call := _call_makers.get(op.name):
        return make_call(inputs, out, params)
    return Call(FUNCTIONS[op.name].function, inputs, op.keywords(out, params))


def kernel_repeater(op: BuiltinOp, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
    """The same, for `calls: native`."""
    return FUNCTIONS[op.name].repeater(inputs, out, params)
