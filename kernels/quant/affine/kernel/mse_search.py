"""The search of `MseObserver`. Positions and widths are counted in bins of its histogram.

A grid is a row of equal cells, one for each code. Its error is the squared distance from each value
to the centre of the nearest cell, if each bin's values are spread evenly over that bin.
"""

from qrun.kernels.core.dtypes import FLOAT64, INT32, INT64
from qrun.kernels.runtime.standalone import ThreadShare, standalone_kernel
from qrun.kernels.vector.control import Variable, Variables, loop, loop_while, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.values import (
    Vector,
    add_lanes,
    clamp,
    constant,
    constants,
    fma,
)

QUANTILE_STEP = 1e-5
EDGES_AT_ONCE = 16


def _real(x: Vector) -> Vector:
    return convert(x, FLOAT64)


def _error(drops: Vector, bins: Vector, cells: Vector, start: Vector, width: Vector) -> Vector:
    """Three times a grid's error. `drops` holds how far the count falls at each edge of a bin."""
    total = Variable(constant(0, FLOAT64, EDGES_AT_ONCE))
    steps, cells_per_bin = _real(constants(range(EDGES_AT_ONCE), INT32)), 1 / width
    with loop(0, bins + 1, EDGES_AT_ONCE) as edge:
        position = (steps + _real(edge) - start) * cells_per_bin
        cell = _real(convert(clamp(position, 0, _real(cells - 1)), INT32))
        offset = position - cell - 0.5
        integral = fma(offset * offset, offset, cell * 0.25)  # of the squared distance, so far
        total.set(fma(load(drops + 8 * edge, FLOAT64, EDGES_AT_ONCE), integral, total.get()))
    return add_lanes(total.get()) * width * width * width


@standalone_kernel
def grid_errors(
    share: ThreadShare,
    drops: Vector,
    bins: Vector,
    cells: Vector,
    starts: Vector,
    widths: Vector,
    grids: Vector,
) -> None:
    """Replace each grid's start with its error."""
    with loop(0, grids) as i:
        start, width = (load(array + 8 * i, FLOAT64) for array in (starts, widths))
        store(starts + 8 * i, _error(drops, bins, cells, start, width))


@standalone_kernel
def search_bins(
    share: ThreadShare, drops: Vector, bins: Vector, cells: Vector, counts: Vector, ends: Vector
) -> None:
    """PyTorch's search: move two quantiles inwards until the error first rises.

    It leaves the first and the last bin that are kept in `ends`.
    """

    def count(index: Vector) -> Vector:
        return _real(load(counts + 8 * index, INT64))

    def error(first: Vector, last: Vector) -> Vector:
        return _error(drops, bins, cells, _real(first), _real(last + 1 - first) / _real(cells))

    running = Variable(constant(0, INT64))
    with loop(0, bins) as i:
        running.add(load(counts + 8 * i, INT64))
    total = _real(running.get())
    # Each end is a bin, and the number of values up to and including that bin.
    low_end, high_end = Variables([constant(0), count(constant(0))]), Variables([bins - 1, total])
    lower, upper = Variable(constant(0, FLOAT64)), Variable(constant(1, FLOAT64))
    least = Variable(error(constant(0), bins - 1))
    with loop_while(lambda: lower.get() < upper.get()):
        (first, to_first), (last, to_last) = low_end.get(), high_end.get()
        left, to_left, right, to_right = map(Variable, (first, to_first, last, to_last))
        next_lower, next_upper = lower.get() + QUANTILE_STEP, upper.get() - QUANTILE_STEP
        with loop_while(lambda: (left.get() < last) & (to_left.get() < next_lower * total)):
            left.add(1)
            to_left.add(count(left.get()))
        with loop_while(lambda: (right.get() > first) & (to_right.get() > next_upper * total)):
            to_right.add(-count(right.get()))
            right.add(-1)
        moves_left = left.get() - first > last - right.get()  # the end that skips more bins moves
        with when(moves_left):
            lower.set(next_lower)
            right.set(last)
            to_right.set(to_last)
        with when(~moves_left):
            upper.set(next_upper)
            left.set(first)
            to_left.set(to_first)
        with when((left.get() > first) | (right.get() < last)):
            narrower = error(left.get(), right.get())
            has_risen = narrower > least.get()
            with when(has_risen):
                lower.set(upper.get())  # which ends the search
            with when(~has_risen):
                least.set(narrower)
                low_end.set([left.get(), to_left.get()])
                high_end.set([right.get(), to_right.get()])
    store(ends, low_end.get()[0])
    store(ends + 8, high_end.get()[0])
