"""The op record: all that the planner, the checks, the docs and the tests know about an op."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from qrun.kernels.core.call import Call
from qrun.kernels.core.dtypes import Array, DType, OperandType, Shape, is_float

type Params = Mapping[str, Any]
type Interval = tuple[float, float]


type Repeater = Callable[[int], Any]
REQUIRED = "required"  # in place of a parameter's default
HUGE, SAMPLE, EDGE = 2**21, 2**18, 2**12


class Exact(NamedTuple):
    values: Array
    terms: Array  # the size of what was added up to give each value, and at least its own
    pick: Any = ...  # where they lie in the result


class RoundTrip(NamedTuple):
    """The oracle of a lossy encoding, whose result is judged by what it decodes to."""

    original: Array
    decode: Callable[[Any], Array]  # raises ValueError for what is no encoding at all
    is_same: Callable[[Any], bool]  # as the reference's
    yardsticks: Callable[[], Sequence[Array]]  # what good encodings decode to, at `pick`
    pick: Any = ...
    run: int = 256  # errors are compared over so many values at a time


class Unsupported(Exception):
    """An implementation cannot take this case, which is no fault of its own."""


def sample_of(shape: Shape) -> Any:
    """Indices of everything, or in a huge array of both ends and some of the middle."""
    size = math.prod(shape)
    if size <= HUGE:
        return ...
    middle = np.sort(np.random.default_rng(0).integers(size, size=SAMPLE))
    return np.unravel_index(
        np.concatenate([np.arange(EDGE), middle, np.arange(size - EDGE, size)]), shape
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Op:
    """What a benchmark asks of any op. These defaults are the answers for a user's function."""

    params: Params = field(default_factory=dict)  # with their defaults
    # Where made-up inputs should lie, given the parameters; None is "anywhere".
    domain: Callable[..., Sequence[Interval | None]] | None = None
    takes_axis = False
    reduces = False  # then its output is small
    has_plain_operands = True
    takes_out = True
    encodes = False  # then it is judged by a round trip
    scheme_params: ClassVar[Sequence[str]] = ()  # those that say how values are quantized

    def operand_dtypes(self, written: Sequence[str]) -> Sequence[str]:
        """Each input's, from those that a suite gives. Raises TypeError for any it cannot take."""
        return written

    def prepare(self, values: list[Any], params: Params) -> list[Any]:
        """The op's inputs, from plain values of the shapes and dtypes that a suite gives.

        Each is copied into a buffer. Any further values are only passed on to `assemble`.
        """
        return values

    def assemble(self, values: Sequence[Any]) -> list[Any]:
        return list(values)

    def output_start(self, values: Sequence[Any], params: Params) -> Array | None:
        """What the output holds before each call in a suite, if the op reads it."""
        return None

    def flop_count(self, shapes: Sequence[Shape], params: Params) -> int | None:
        """None where nobody has counted the arithmetic."""
        return None

    def bytes_read(self, values: Sequence[Any], params: Params) -> int:
        return sum(x.nbytes for x in values if isinstance(x, np.ndarray))

    def bytes_per_value(self, params: Params) -> Mapping[int, float]:
        """By operand, the output being 0, where that is not its dtype's size."""
        return {}

    def bits_per_value(self, params: Params, shape: Shape = ()) -> float | None:
        """Of the format, in an op on packed values."""
        return None


@dataclass(frozen=True, kw_only=True, eq=False)
class BuiltinOp(Op, ABC):
    """An op whose result, reference and cost are known before it runs."""

    name: str
    summary: str
    inputs: int
    dtypes: Sequence[str]
    reference: Callable[..., Any]  # the definition, in plain NumPy
    flops: int  # per element, as the kernel's algorithm takes them in float32
    slow_flops: int = 0  # as many as take as long, where one is a division or a root
    positive_params: bool = False
    # The size of the terms that make up each result, where those can cancel.
    terms: Callable[..., Any] | None = None
    ulps: float = 0.5  # the kernel's error bound in float32 and float64, on the result or its terms

    @property
    @abstractmethod
    def function(self) -> Callable[..., Any]:
        """The public function."""

    @abstractmethod
    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        """The public function on these arguments, doing its work many times in a compiled loop.

        If a part of that work is Python's, any count but 1 raises Unsupported.
        """

    @abstractmethod
    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        """Raises TypeError for types that the op does not take."""

    @abstractmethod
    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        """Raises ValueError for shapes that do not fit."""

    @abstractmethod
    def oracle(
        self, inputs: Sequence[Any], params: Params, may_sample: bool = False
    ) -> Exact | RoundTrip:
        """The reference in float64 or exact integers; if it may, on a sample of a huge result."""

    @property
    def is_built_in(self) -> bool:
        return self in BUILT_IN

    def variant(self, params: Params) -> BuiltinOp:
        """The record that holds for these parameters."""
        return self

    def bind(self, inputs: Sequence[Any], out: Any, params: Params) -> Call:
        """The call that a suite times, as a user would write it."""
        written = {n: v for n, v in params.items() if n == "axis" or v != self.params[n]}
        return Call(self.function, inputs, {"out": out, **written} if self.takes_out else written)

    def operand_dtypes(self, written: Sequence[str]) -> Sequence[str]:
        for dtype in written:
            if dtype not in self.dtypes:
                raise TypeError(f"{self.name} does not take {dtype}")
        return written

    def flop_count(self, shapes: Sequence[Shape], params: Params) -> int:
        return self.flops * max(map(math.prod, (*shapes, self.result_shape(shapes, params))))

    def _evaluate(self, inputs: Sequence[Any], params: Params, **options: Any) -> Exact:
        with np.errstate(all="ignore"):
            values = np.asarray(self.reference(*inputs, **params, **options))
            cancels = self.terms and is_float(values.dtype)
            terms = self.terms(*inputs, **params) if self.terms and cancels else 0
            return Exact(values, np.fmax(np.abs(values), terms))

    def published(self, function: Any) -> Callable[..., Any]:
        """`function` under the op's name, for help() and pickle."""
        function.__name__ = function.__qualname__ = self.name
        function.__module__, function.__doc__ = "qrun.kernels", self.summary
        return cast(Callable[..., Any], function)

    def checked_params(self, given: Params) -> dict[str, Any]:
        """All the parameters that apply, in the op's order."""
        for name, value in given.items():
            if name not in self.params:
                raise TypeError(f"{self.name} has no parameter {name!r}")
            if isinstance(value, bool) or not isinstance(
                value, int | float | np.integer | np.floating
            ):
                raise TypeError(f"{self.name}: {name} must be a number, not {value!r}")
            if self.positive_params and not 0 < value < np.inf:
                raise ValueError(f"{self.name}: {name} must be positive and finite, not {value}")
        return {name: float(value) for name, value in {**self.params, **given}.items()}


OPS: dict[str, BuiltinOp] = {}
BUILT_IN: set[BuiltinOp] = set()  # those that were registered when the package was imported


def register(op: BuiltinOp) -> BuiltinOp:
    OPS[op.name] = op
    return op
