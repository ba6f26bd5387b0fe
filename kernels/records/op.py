"""The op record: all that the planner, the checks, the docs and the tests know about an op."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from qrun.kernels.core.dtypes import Array, Shape, is_float
from qrun.kernels.core.interface import Interface, Params

type Interval = tuple[float, float]
REQUIRED = "required"  # in place of a parameter's default
# A result of more than HUGE values is checked at SAMPLE random ones, and EDGE at each end.
HUGE, SAMPLE, EDGE = 2**21, 2**18, 2**12


class Exact(NamedTuple):
    values: Array
    terms: Array  # the size of what was added up to give each value; never less than the value
    pick: Any = ...  # the index of these values in the result


class RoundTrip(NamedTuple):
    """The oracle of a lossy encoding, whose result is judged by what it decodes to."""

    original: Array
    decode: Callable[[Any], Array]  # raises ValueError for what is no encoding at all
    is_same: Callable[[Any], bool]  # whether a result equals the reference's
    yardsticks: Callable[[], Sequence[Array]]  # what good encodings decode to, at `pick`
    pick: Any = ...
    run: int = 256  # errors are compared over so many values at a time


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
class BuiltinOp(Op, Interface):
    """An op whose result, reference and cost are known before it runs."""

    dtypes: Sequence[str]  # those that a suite may ask for
    reference: Callable[..., Any]  # the definition, in plain NumPy
    # The size of the terms that make up each result, where those can cancel.
    terms: Callable[..., Any] | None = None
    ulps: float = 0.5  # the kernel's error bound in float32 and float64, on the result or its terms

    @abstractmethod
    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        """Raises ValueError for shapes that do not fit."""

    @abstractmethod
    def oracle(
        self, inputs: Sequence[Any], params: Params, may_sample: bool = False
    ) -> Exact | RoundTrip:
        """The reference in float64 or exact integers; if it may, on a sample of a huge result."""

    def variant(self, params: Params) -> BuiltinOp:
        """The record that holds for these parameters."""
        return self

    def keywords(self, out: Any, params: Params) -> Params:
        """Those of the call that a suite times, as a user would write it: without the defaults."""
        written = {n: v for n, v in params.items() if n == "axis" or v != self.params[n]}
        return {"out": out, **written} if self.takes_out else written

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
