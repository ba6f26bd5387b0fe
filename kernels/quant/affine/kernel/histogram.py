"""Counting values in bins."""

from qrun.kernels.core.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType
from qrun.kernels.runtime.standalone import ThreadShare, standalone_kernel
from qrun.kernels.vector.control import loop, scratch
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load, load_as, store
from qrun.kernels.vector.values import (
    Vector,
    add_pairwise,
    at_most,
    clamp,
    constant,
)

MOST_BINS = 16384
LANES = 16
COPIES = 4  # of each counter, so that equal neighbours do not wait for one another
RUN = 512  # values whose bins are found before they are counted
VALUES_PER_SUBTOTAL = 2**30


@standalone_kernel
def count_in_bins(
    dtype: DType,
    /,
    share: ThreadShare,
    x: Vector,
    size: Vector,
    low: Vector,
    bins_per_unit: Vector,
    bins: Vector,
    counts: Vector,
) -> None:
    """Add to the counts of equal bins from `low` on. Each thread has its own row of counts."""
    counters, offsets = scratch((MOST_BINS + LANES) * COPIES * 4), scratch(RUN * 4)

    def find(index: Vector, lanes: int) -> Vector:
        values = convert(load_as(FLOAT32, x, dtype, index, lanes), FLOAT64)
        bin_index = convert((values - low.view(FLOAT64)) * bins_per_unit.view(FLOAT64), INT32)
        return clamp(bin_index, 0, convert(bins - 1, INT32)) * (4 * COPIES)

    def count(offset: Vector, copy: int) -> None:
        at = counters + convert(offset.view("uint32"), INT64) + 4 * copy
        store(at, load(at, INT32) + 1)

    first, last = share.of(size)
    with loop(first, last, VALUES_PER_SUBTOTAL) as start:
        stop = at_most(start + VALUES_PER_SUBTOTAL, last)
        tail = start + ((stop - start) & -LANES)
        with loop(0, bins * COPIES, LANES) as counter:
            store(counters + 4 * counter, constant(0, INT32, LANES))
        with loop(start, tail, RUN) as index:
            length = at_most(tail - index, RUN)
            with loop(0, length, LANES) as i:
                store(offsets + 4 * i, find(index + i, LANES))
            with loop(0, length, LANES) as i:
                for lane in range(LANES):
                    count(load(offsets + 4 * (i + lane), INT32), lane % COPIES)
        with loop(tail, stop) as index:
            count(find(index, 1), 0)
        with loop(0, bins) as bin_index:
            total = add_pairwise(load(counters + bin_index * (4 * COPIES), INT32, COPIES).split(1))
            at = counts + 8 * (share.part * bins + bin_index)
            store(at, load(at, INT64) + convert(total, INT64))
