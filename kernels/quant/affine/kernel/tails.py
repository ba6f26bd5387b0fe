"""Picking out the values that lie outside a range."""

from qrun.kernels.core.dtypes import FLOAT32, FLOAT64, DType
from qrun.kernels.runtime.standalone import ThreadShare, standalone_kernel
from qrun.kernels.vector.control import Variable, loop, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load_as, store
from qrun.kernels.vector.values import (
    Vector,
    constant,
    register_lanes,
    where,
)


@standalone_kernel
def copy_beyond(
    dtype: DType,
    /,
    share: ThreadShare,
    x: Vector,
    size: Vector,
    low: Vector,
    high: Vector,
    found: Vector,
    spans: Vector,
) -> None:
    """Each thread copies to the start of its own share of `found`, and notes the span."""
    low, high = (convert(end.view(FLOAT64), FLOAT32) for end in (low, high))
    lanes, (first, last) = register_lanes(FLOAT32), share.of(size)
    tail, end_of_found = first + ((last - first) & -lanes), Variable(first)

    def copy(start: Vector, stop: Vector) -> None:
        with loop(start, stop) as index:
            value = load_as(FLOAT32, x, dtype, index, 1)
            store(found + 4 * end_of_found.get(), value)
            end_of_found.add(where((value < low) | (value > high), constant(1), 0))

    with loop(first, tail, lanes) as start:
        values = load_as(FLOAT32, x, dtype, start, lanes)
        with when(((values < low) | (values > high)).any()):
            copy(start, start + lanes)
    copy(tail, last)
    store(spans + 16 * share.part, first)
    store(spans + 16 * share.part + 8, end_of_found.get())
