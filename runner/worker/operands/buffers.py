"""Fresh, touched memory for a case's operands, laid out as the suite asks."""

import copy
import math
import mmap
import pickle
import random
import sys
from collections.abc import Sequence
from contextlib import suppress
from numbers import Number
from typing import Any

import numpy as np

from qrun.runner.backends.backend import GpuCopy
from qrun.runner.backends.device import Device
from qrun.runner.core.kernels import Array, DType, Shape
from qrun.runner.plan.case import Layout
from qrun.runner.worker.check.poison import poison
from qrun.runner.worker.process.system import forbid_access

LINE = 64
FENCE = 256  # bytes on each side, in which a stray write shows
GPU_ALIGNMENT = 512  # as torch and CuPy allocate
FILLER = 0xA5
HUGE_PAGES_FROM = 4 * 2**20  # as NumPy asks for them


def _guarded_pages(size: int) -> Array:
    """With an unusable page at each end, so that running past them crashes at once."""
    page = mmap.PAGESIZE
    pages = mmap.mmap(-1, size + -size % page + 2 * page, access=mmap.ACCESS_COPY)
    if sys.platform == "linux" and size >= HUGE_PAGES_FROM:
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    memory = np.frombuffer(pages, np.uint8)
    for guard in (memory[:page], memory[-page:]):
        forbid_access(guard.ctypes.data, page)
    return memory[page:-page]


def _pickled(value: Any) -> bytes | None:
    with suppress(Exception):
        return pickle.dumps(value)
    return None


def _strides(shape: Shape, dtype: DType, layout: Layout) -> tuple[int, ...]:
    """Under a negative stride, only the fastest axis runs backwards."""
    axes: Sequence[int] = range(len(shape))  # from the slowest
    if layout.order != "C":
        axes = layout.order if isinstance(layout.order, tuple) else axes[::-1]
    strides, step = [0] * len(shape), layout.stride * dtype.itemsize
    for axis in reversed(axes):
        strides[axis], step = step, abs(step) * max(shape[axis], 1)
    return tuple(strides)


def is_plain_array(value: Any) -> bool:
    """One that is nothing but its bytes, unlike a masked array or an array of objects."""
    return type(value) is np.ndarray and not value.dtype.hasobject


class Buffer:
    def __init__(self, shape: Shape, dtype: DType, layout: Layout, rng: random.Random) -> None:
        strides = layout.byte_strides or _strides(shape, dtype, layout)
        reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
        size = math.prod(shape) * dtype.itemsize
        span = sum(map(abs, reaches)) + dtype.itemsize if size else 0
        first = -sum(reach for reach in reaches if reach < 0) if size else 0
        # Operands that all start at one place in their pages would contend for the same cache sets.
        start = FENCE + rng.randrange(0, mmap.PAGESIZE, LINE) + layout.offset
        memory = _guarded_pages(start + span + FENCE)
        self._fences = memory[start - FENCE : start], memory[start + span :][:FENCE]
        for filled in self._fences if span == size else [memory]:
            filled[:] = FILLER
        self.array: Array = np.ndarray(shape, dtype, memory, start + first, strides)
        self.bytes: Array = memory[start - FENCE : start + span + FENCE]
        self.offset = layout.offset

    def is_overrun(self) -> bool:
        return any((fence != FILLER).any() for fence in self._fences)


class GpuMirror:
    """A buffer's bytes on the GPU, fences and all."""

    def __init__(self, buffer: Buffer, gpu: Device) -> None:
        self._gpu, self._bytes = gpu, buffer.bytes
        self._allocation = gpu.allocate(buffer.bytes.size + GPU_ALIGNMENT + buffer.offset)
        base = self._allocation.address
        self._address = base + -(base + FENCE) % GPU_ALIGNMENT + buffer.offset

    def upload(self) -> None:
        self._gpu.upload(self._address, self._bytes)

    def download(self) -> None:
        self._gpu.download(self._address, self._bytes)

    def copy_of(self, array: Array) -> GpuCopy:
        address = self._address + array.ctypes.data - self._bytes.ctypes.data
        return GpuCopy(array, address, self._allocation)


class Operands:
    """One set of buffers, which all of a case's implementations share.

    With a GPU, calls work on mirrors of them. What is written here goes to those at once, and what
    a call wrote comes back with `download`.
    """

    def __init__(
        self,
        values: Sequence[Any],
        layouts: Sequence[Layout],
        outputs: Sequence[tuple[Shape, DType]],
        out_layout: Layout | None,
        rng: random.Random,
        start: Array | None = None,
        gpu: Device | None = None,
    ) -> None:
        """Without an `out_layout` the case is in place, so the output is the first input.

        `start` is what the output must hold before each call, for an op that reads its output.
        """
        self.gpu = gpu
        self._buffers: list[Buffer] = []
        self._mirrors: dict[int, GpuMirror] = {}  # by the address of the buffer's array
        self._views: dict[int, dict[int, Array]] = {}
        self.inputs: list[Any] = [
            self._allocate(value.shape, value.dtype, layout, rng) if is_plain_array(value) else None
            for value, layout in zip(values, layouts, strict=True)
        ]
        self._is_in_place = out_layout is None
        self._separate_outputs = [
            self._allocate(*o, out_layout, rng) for o in outputs if out_layout
        ]
        self.load(values, start)
        self.poison_outputs()

    @property
    def outputs(self) -> list[Array]:
        return self.inputs[:1] if self._is_in_place else self._separate_outputs

    def can_hold(self, values: Sequence[Any]) -> bool:
        def form(value: Any) -> object:
            return is_plain_array(value) and (value.shape, value.dtype)

        return list(map(form, values)) == list(map(form, self.inputs))

    def load(self, values: Sequence[Any], start: Array | None = None) -> None:
        """Put these values in the buffers, as those to which `restore` goes back."""
        self._has_start = start is not None and not self._is_in_place
        self._copies: list[tuple[Array, Any]] = (
            [(self.outputs[0], start)] if self._has_start else []
        )
        self._objects: dict[int, Any] = {}  # lists, tensors and the like, from a data function
        for index, value in enumerate(values):
            if is_plain_array(value):
                self._copies.append((self.inputs[index], value))
            elif not isinstance(value, Number | str | bytes) and _pickled(value):
                self._objects[index] = value
            else:
                self.inputs[index] = value
        self.restore()

    def poison_outputs(self) -> None:
        for output in self._separate_outputs[1 if self._has_start else 0 :]:
            poison(output)
            self._upload(output)

    def _upload(self, array: Array) -> None:
        if self.gpu:
            self._mirrors[array.ctypes.data].upload()

    def download(self) -> None:
        for mirror in self._mirrors.values():
            mirror.download()

    def gpu_copy(self, array: Array) -> GpuCopy:
        return self._mirrors[array.ctypes.data].copy_of(array)

    def _allocate(self, shape: Shape, dtype: DType, layout: Layout, rng: random.Random) -> Array:
        self._buffers.append(buffer := Buffer(shape, dtype, layout, rng))
        if self.gpu:
            self._mirrors[buffer.array.ctypes.data] = GpuMirror(buffer, self.gpu)
        return buffer.array

    @property
    def arrays(self) -> list[Array]:
        return [buffer.array for buffer in self._buffers]

    def restore(self, count: int | None = None) -> None:
        """All the inputs, or the first `count` arrays among them."""
        for array, value in self._copies[:count]:
            np.copyto(array, value)
            self._upload(array)
        for index, value in self._objects.items():
            self.inputs[index] = copy.deepcopy(value)
        self._as_given = {index: _pickled(self.inputs[index]) for index in self._objects}

    @property
    def has_objects(self) -> bool:
        """Then restoring replaces inputs, and a call must be bound again."""
        return bool(self._objects)

    def views(self, impl_index: int) -> tuple[list[Any], list[Array]]:
        """The inputs and outputs for one implementation, whose changes of flags touch no other."""
        views = self._views.setdefault(
            impl_index, {id(array): array.view() for array in self.arrays}
        )
        return [views.get(id(x), x) for x in self.inputs], [views[id(x)] for x in self.outputs]

    def changed(self) -> list[Any]:
        """The inputs whose bits are not what they were."""

        def bits(array: Array) -> Array:
            return array.view(f"{'u' if array.itemsize in (1, 2, 4, 8) else 'V'}{array.itemsize}")

        arrays = [
            array for array, value in self._copies if not np.array_equal(bits(array), bits(value))
        ]
        return arrays + [
            self.inputs[i] for i in self._objects if _pickled(self.inputs[i]) != self._as_given[i]
        ]

    def is_overrun(self) -> bool:
        return any(buffer.is_overrun() for buffer in self._buffers)
