"""The search of `MseObserver`, in plain numba. Lengths are in bins."""

from numba import int32
from numba.extending import register_jitable

from qrun.kernels.runtime.compiler import OPTIONS, native_address
from qrun.kernels.runtime.native.primitives import Words, doubles, jitted, shifted, words
from qrun.kernels.runtime.standalone import ARGUMENTS, routine_at

QUANTILE_STEP = 1e-5


@jitted
def _integral(place: float, cells: int) -> float:
    """Three times that of the squared distance to the nearest centre, with cells as the unit."""
    cell = float(int32(min(max(place, 0.0), cells - 1.0)))
    offset = place - cell - 0.5
    return cell * 0.25 + offset * offset * offset


@register_jitable(**OPTIONS, fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def _error(counts: Words, bins: int, cells: int, start: float, width: float) -> float:
    """Of equal cells from `start` on, with each bin's values spread evenly over it."""
    per_bin = 1 / width
    total: float = counts[bins - 1] * _integral((bins - start) * per_bin, cells)
    total -= counts[0] * _integral(-start * per_bin, cells)
    for edge in range(1, bins):
        total += (counts[edge - 1] - counts[edge]) * _integral((edge - start) * per_bin, cells)
    return float(total * width * width * width)


def grid_errors(address: int) -> None:
    """Replaces each grid's start with its error."""
    frame = shifted(words(address), ARGUMENTS)
    counts, bins, cells = words(frame[0]), frame[1], frame[2]
    starts, widths = doubles(frame[3]), doubles(frame[4])
    for i in range(frame[5]):
        starts[i] = _error(counts, bins, cells, starts[i], widths[i])


def mse_search(address: int) -> None:
    """PyTorch's: move the quantiles inwards until the error first rises."""
    frame = shifted(words(address), ARGUMENTS)
    counts, bins, cells = words(frame[0]), frame[1], frame[2]
    total = 0
    for i in range(bins):
        total += counts[i]
    first, last, to_first, to_last = 0, bins - 1, counts[0], total  # counts up to and with each
    lower, upper, least = 0.0, 1.0, _error(counts, bins, cells, 0.0, bins / cells)
    while lower < upper:
        left, to_left, right, to_right = first, to_first, last, to_last
        while left < last and to_left < (lower + QUANTILE_STEP) * total:
            left += 1
            to_left += counts[left]
        while right > first and to_right > (upper - QUANTILE_STEP) * total:
            to_right -= counts[right]
            right -= 1
        if left - first > last - right:
            lower, right, to_right = lower + QUANTILE_STEP, last, to_last
        else:
            upper, left, to_left = upper - QUANTILE_STEP, first, to_first
        if left > first or right < last:
            error = _error(counts, bins, cells, float(left), (right + 1 - left) / cells)
            if error > least:
                break
            first, last, to_first, to_last, least = left, right, to_left, to_right, error
    ends = words(frame[3])
    ends[0], ends[1] = first, last


SEARCH, GRID_ERRORS = (routine_at(native_address(f, 1)) for f in (mse_search, grid_errors))
