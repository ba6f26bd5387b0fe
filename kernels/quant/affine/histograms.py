"""The observers that count values in equal bins from the least to the greatest."""

from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import FLOAT32, FLOAT64, INT64, Array
from qrun.kernels.quant.affine.kernel.histogram import MOST_BINS, count_in_bins
from qrun.kernels.quant.affine.kernel.mse_search import EDGES_AT_ONCE, grid_errors, search_bins
from qrun.kernels.quant.affine.observer import Observer
from qrun.kernels.quant.affine.qparams import qparams_for
from qrun.kernels.quant.affine.targets import Scheme, Target
from qrun.kernels.runtime.standalone import parts_for

PICOSECONDS_PER_VALUE = 250
CLIPPED_SHARES = np.exp2(-8 * np.linspace(0, 1, 63, dtype=FLOAT32) ** 2)  # finest near 1
NEARLY_BEST = 1.1


class BinningObserver(Observer):
    def __init__(self, bins: int) -> None:
        if isinstance(bins, bool) or not isinstance(bins, int | np.integer):
            raise TypeError(f"bins must be a whole number, not {bins!r}")
        if not 1 <= bins <= MOST_BINS:
            raise ValueError(f"bins must be from 1 to {MOST_BINS:,}, not {bins}")
        self.bins = int(bins)
        super().__init__()

    def reset(self) -> None:
        super().reset()
        self._counts = np.zeros(self.bins, INT64)

    def statistics(self) -> dict[str, Any]:
        total, largest = int(self._counts.sum()), int(self._counts.max())
        return super().statistics() | {"bins": self.bins, "total": total, "largest_count": largest}

    def _take(self, x: Array, low: Array, high: Array) -> None:
        least, most = low.item(), high.item()
        per_unit = self.bins / (most - least) if most > least else 0.0
        if self._low.size and (least, most) != (self._low.item(), self._high.item()):
            self._rebin(least, per_unit)
        parts = parts_for(x.size * PICOSECONDS_PER_VALUE)
        counts = self._counts if parts == 1 else np.zeros((parts, self.bins), INT64)
        arguments = x, x.size, least, per_unit, self.bins, counts
        count_in_bins(x.dtype)(parts, arguments)
        if parts > 1:
            self._counts += np.add.reduce(counts)

    def _rebin(self, least: float, per_unit: float) -> None:
        """Each old bin's count is spread evenly. Rounding the running total loses no value."""
        start, stop = ((end.item() - least) * per_unit for end in (self._low, self._high))
        below = np.zeros(self.bins + 1)
        np.cumsum(self._counts, out=below[1:])
        edges = np.arange(self.bins + 1.0)
        if stop > start:
            moved = np.rint(np.interp((edges - start) * (self.bins / (stop - start)), edges, below))
        else:
            moved = (edges > start) * below[-1]
        moved[0], moved[-1] = 0, below[-1]
        self._counts = (moved[1:] - moved[:-1]).astype(INT64)

    def _edges(self, first: int, last: int) -> tuple[Array, Array]:
        """The outer edges of these two bins."""
        least, most = self._low.item(), self._high.item()
        width = (most - least) / self.bins
        ends = least + first * width, most - (self.bins - 1 - last) * width
        return np.array(ends[:1], FLOAT32), np.array(ends[1:], FLOAT32)


def tail_budget(count: int) -> int:
    """How many values may be left out at each end."""
    return count // 1000 if count > 10_000 else count // 200 if count > 1000 else count // 100


class HistogramObserver(BinningObserver):
    """Leaves out the bins at each end that hold at most 0.1% of the values, or more of few."""

    def __init__(self, bins: int = 256) -> None:
        super().__init__(bins)

    def _range(self, target: Target, symmetric: bool) -> tuple[Array, Array]:
        below = self._counts.cumsum()
        budget = tail_budget(int(below[-1]))
        first, last = below.searchsorted([budget + 1, below[-1] - budget]).tolist()
        return self._edges(first, last) if first < last else super()._range(target, symmetric)


def with_clipped_ranges(searched: tuple[Array, Array], least: float, most: float) -> list[Array]:
    """The low ends and the high ends: of the searched range, the whole one, and narrower ones."""
    reach = CLIPPED_SHARES * np.float32(max(-least, most))
    clipped = np.maximum(-reach, least), np.minimum(reach, most)
    return [np.concatenate(ends) for ends in zip(searched, clipped, strict=True)]


def chosen_range(errors: Array) -> int:
    best = int(errors.argmin())
    return 0 if errors[0] < min(errors[1], NEARLY_BEST * errors[best]) else best


def _drops(counts: Array) -> Array:
    """How far the count falls at each edge of a bin, with zeros after them to fill a vector."""
    drops = np.zeros(counts.size + 1 + EDGES_AT_ONCE)
    drops[1 : counts.size + 1] = counts
    drops[: counts.size] -= counts
    return drops


class MseObserver(BinningObserver):
    """Narrows the range to lower the squared error.

    PyTorch's search stops at the first rise, which among outliers can leave it worse than no search
    at all. So its range is kept only if it beats the whole range, and is nearly as good as the best
    of a series of clipped ones.
    """

    def __init__(self, bins: int = 2048) -> None:
        super().__init__(bins)

    def _range(self, target: Target, symmetric: bool) -> tuple[Array, Array]:
        least, most = self._low.item(), self._high.item()
        if least == most:
            return self._low, self._high
        ends = np.empty(2, INT64)
        histogram = _drops(self._counts), self.bins, 2**target.bits
        search_bins()(1, (*histogram, self._counts, ends))
        lows, highs = with_clipped_ranges(self._edges(*ends.tolist()), least, most)
        scales, zeros = qparams_for(Scheme(target, symmetric), lows, highs, lows.shape)
        per_unit = self.bins / (most - least)
        widths = scales.astype(FLOAT64) * per_unit
        errors = (target.lowest - 0.5 - zeros) * widths - least * per_unit
        grid_errors()(1, (*histogram, errors, widths, errors.size))
        best = chosen_range(errors)
        return lows[best, None], highs[best, None]
