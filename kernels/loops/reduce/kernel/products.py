"""The fold of `prod`.

For floats, a state has the product and a second field: an exponent of two in the totals, or the
least partial product within a run. For float64 factors, a third field holds the product's rounding
error. Without it, the errors from many equal factors would add up.
"""

import math

import numpy as np

from qrun.kernels.core.dtypes import FLOAT64, DType, is_float, total_type
from qrun.kernels.loops.reduce.kernel.chunks import Chunk
from qrun.kernels.loops.reduce.kernel.folds import Fold
from qrun.kernels.loops.reduce.kernel.lines import Lines, State
from qrun.kernels.vector.control import Variable, Variables, unlikely, when
from qrun.kernels.vector.floats import copysign, frexp, ldexp, precise_fma
from qrun.kernels.vector.values import Vector, anywhere, at_most, clamp, constant, fma, where

BEYOND_ANY_EXPONENT = 1100


def _multiply(first: State, second: State) -> State:
    return [first[0] * second[0]]


def _lost(first: State, second: State) -> State:
    """The rounding error of their product, or nothing if the states keep none."""
    if len(first) < 3:
        return []
    x, y = first[0], second[0]
    lost = fma(first[2], y, precise_fma(x, y, -(x * y)))
    return [lost if len(second) < 3 else fma(x, second[2], lost)]


def _is_normal(x: Vector) -> Vector:
    """The bounds have some slack, since LLVM turns the exact test into slow integer code."""
    return (abs(x) >= 2.0**-1020) & (abs(x) <= 2.0**1020)


def _is_absorbing(x: Vector) -> Vector:
    """Zero, infinity and NaN, which no finite factor but zero changes in size."""
    return ~((x + x < x) | (x + x > x))  # one comparison


def _unwatched(x: Vector, chunk: Chunk) -> State:
    return [x, constant(math.inf, x.dtype, x.lanes)]


def _multiply_watching(first: State, second: State) -> State:
    """The product, and the least size that any partial product has had."""
    product = first[0] * second[0]
    return [product, at_most(at_most(first[1], second[1]), abs(product)), *_lost(first, second)]


def _plain_product(run: Lines, nothing_lost: list[float]) -> State:
    """The product without scaling. If a partial product was subnormal, it is made doubtful."""
    product, least, *lost = run.fold(_unwatched, _multiply_watching, [1, math.inf, *nothing_lost])
    product = where(least < float(np.finfo(FLOAT64).tiny), product * 0, product)
    return [product, constant(0, FLOAT64, product.lanes), *lost]


def _scaled(x: Vector, *lost: Vector) -> State:
    size, exponent = frexp(x)
    mantissa = copysign(size, x)
    return [mantissa, exponent, *(part / x * mantissa for part in lost)]


def _times_scaled(first: State, second: State) -> State:
    """A run has too few mantissas to overflow: at most 512."""
    return [first[0] * second[0], first[1] + second[1], *_lost(first, second)]


def _absorbed(scaled: State) -> State:
    """Move zero, infinity and NaN from the exponent, where `frexp` put them, to the mantissa."""
    mantissa, exponent, *lost = scaled
    is_finite = abs(exponent) < math.inf
    size = where(is_finite, 1, where(exponent < 0, constant(0, FLOAT64), exponent))
    return [mantissa * size, where(is_finite, exponent, 0), *lost]


def _is_doubtful(total: Vector, plain: Vector) -> Vector:
    """Whether it matters that a run's plain product may have left the range on its way."""
    return ~(_is_normal(plain) | total.is_nan() | (total == 0) & (plain == 0))


def _leaves_range(total: Vector, plain: Vector) -> Vector:
    return ~(_is_normal(total * plain) | _is_absorbing(total) | _is_absorbing(plain))


def _is_wrong(run: Lines, total: Vector, plain: Vector) -> Vector:
    """A doubtful product is right if the absorbing factors alone give its size."""
    (alone,) = run.fold(lambda x, _: [where(_is_absorbing(x), x, 1)], _multiply, [1])

    def is_wrong(total: Vector, plain: Vector, alone: Vector) -> Vector:
        return _is_doubtful(total, plain) & ~((abs(alone) == abs(plain)) | alone.is_nan())

    return anywhere(is_wrong, total, plain, alone)


class Product(Fold):
    """A float product that would leave the normal range moves its exponent to a second total.

    Lanes multiply in their own order, so one could otherwise overflow while another reached zero.
    """

    rows_per_run = 16

    def __init__(self, source: DType) -> None:
        self.is_real = is_float(source)
        self.working = total_type(source)  # in float32, factors near 1 all round one way
        self.nothing_lost = [0.0] * (source == FLOAT64)
        self.fields = [(self.working, 1), *[(FLOAT64, 0)] * (self.is_real + len(self.nothing_lost))]

    def merge(self, first: State, second: State) -> State:
        if not self.is_real:
            return _multiply(first, second)
        factors = (_scaled(x, *lost) for x, _, *lost in (first, second))
        mantissa, exponent, *lost = _absorbed(_times_scaled(*factors))
        return [mantissa, exponent + first[1] + second[1], *lost]

    def is_settled(self, totals: State, run: Lines) -> Vector:
        return (totals[0].is_nan() if self.is_real else totals[0] == 0).all()

    def absorb(self, totals: State, run: Lines) -> State:
        if not self.is_real:
            return self.merge(totals, run.fold(lambda x, _: [x], _multiply, [1]))
        part = Variables(_plain_product(run, self.nothing_lost))
        total, plain = totals[0], part.get()[0]
        result = Variables([total * plain, totals[1], *_lost(totals, part.get())])
        with when(unlikely(anywhere(lambda x: ~_is_normal(x), total * plain))):
            needs_scaling = Variable(anywhere(_leaves_range, total, plain))
            with when(anywhere(_is_doubtful, total, plain)), when(_is_wrong(run, total, plain)):
                one = [1, 0, *self.nothing_lost]
                part.set(_absorbed(run.fold(lambda x, _: _scaled(x), _times_scaled, one)))
                needs_scaling.set(True)
            with when(needs_scaling.get()):
                result.set(self.merge(totals, part.get()))
        return result.get()

    def outcome(self, totals: State) -> Vector:
        product = Variable(totals[0])
        if self.nothing_lost:
            product.set(where(_is_absorbing(totals[0]), totals[0], totals[0] + totals[2]))
        if self.is_real:
            with when(unlikely(anywhere(lambda x: x != 0, totals[1]))):
                mantissa, exponent = _absorbed(_scaled(product.get()))
                exponent = clamp(exponent + totals[1], -BEYOND_ANY_EXPONENT, BEYOND_ANY_EXPONENT)
                product.set(ldexp(mantissa, exponent))
        return product.get()
