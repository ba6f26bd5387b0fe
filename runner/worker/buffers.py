"""Fresh, touched memory for a case's operands, laid out as the suite asks."""

import math
import mmap
import random
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from qrun.kernels.dtypes import Array, DType, Shape, is_float
from qrun.runner.plan.case import Layout

LINE = 64
FENCE = 256  # bytes on each side, in which a stray write shows
FILLER = 0xA5
HUGE_PAGES_FROM = 4 * 2**20  # as NumPy asks for them


class Buffer:
    def __init__(self, shape: Shape, dtype: DType, layout: Layout, rng: random.Random) -> None:
        span = math.prod(shape) * abs(layout.stride) * dtype.itemsize
        # Operands that all start at one place in their pages would contend for the same cache sets.
        start = FENCE + rng.randrange(0, mmap.PAGESIZE, LINE) + layout.offset
        pages = mmap.mmap(-1, start + span + FENCE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        if span >= HUGE_PAGES_FROM:
            with suppress(AttributeError, OSError):
                pages.madvise(mmap.MADV_HUGEPAGE)
        memory = np.frombuffer(pages, np.uint8)
        self._fences = memory[start - FENCE : start], memory[start + span :]
        for filled in self._fences if layout.stride == 1 else [memory]:
            filled[:] = FILLER
        elements = memory[start : start + span].view(dtype)[:: layout.stride]
        self.array = (
            elements.reshape(shape) if layout.order == "C" else elements.reshape(shape[::-1]).T
        )
        if layout.stride < 0 and len(shape) > 1:  # only the fastest axis runs backwards
            slower = range(len(shape) - 1) if layout.order == "C" else range(1, len(shape))
            self.array = np.flip(self.array, tuple(slower))

    def is_overrun(self) -> bool:
        return any((fence != FILLER).any() for fence in self._fences)


def poison(array: Array) -> None:
    array[...] = (
        np.nan if is_float(array.dtype) else np.array(0x5A5A5A5A5A5A5A5A).astype(array.dtype)
    )


class Operands:
    """One set of buffers, which all of a case's implementations share."""

    def __init__(
        self,
        values: Sequence[Any],
        layouts: Sequence[Layout],
        outputs: Sequence[tuple[Shape, DType]],
        out_layout: Layout | None,
        rng: random.Random,
    ) -> None:
        """Without an `out_layout`, the output is the first input."""
        self._buffers: list[Buffer] = []
        self._copies: list[tuple[Array, Array]] = []
        self.inputs = list(values)
        for index, (value, layout) in enumerate(zip(values, layouts, strict=True)):
            if isinstance(value, np.ndarray) and not value.dtype.hasobject:
                self.inputs[index] = self._allocate(value.shape, value.dtype, layout, rng)
                self._copies.append((self.inputs[index], value))
        self.restore()
        if out_layout is None:
            self.outputs = self.inputs[:1]
        else:
            self.outputs = [self._allocate(*output, out_layout, rng) for output in outputs]
            for output in self.outputs:
                poison(output)

    def _allocate(self, shape: Shape, dtype: DType, layout: Layout, rng: random.Random) -> Array:
        self._buffers.append(Buffer(shape, dtype, layout, rng))
        return self._buffers[-1].array

    @property
    def arrays(self) -> list[Array]:
        return [buffer.array for buffer in self._buffers]

    def restore(self, count: int | None = None) -> None:
        """All the inputs, or the first `count` arrays among them."""
        for array, value in self._copies[:count]:
            np.copyto(array, value)

    def changed(self) -> list[Array]:
        """The inputs whose bits are not what they were."""

        def bits(array: Array) -> Array:
            return array.view(f"u{array.itemsize}") if array.itemsize in (1, 2, 4, 8) else array

        return [
            array for array, value in self._copies if not np.array_equal(bits(array), bits(value))
        ]

    def is_overrun(self) -> bool:
        return any(buffer.is_overrun() for buffer in self._buffers)
