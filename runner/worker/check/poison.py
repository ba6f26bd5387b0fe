"""Filling memory with values that show, should a function leave any of its result unwritten."""

import ctypes
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from qrun.runner.backends.backend import Arrays
from qrun.runner.core.kernels import Array, DType, is_float

PATTERN = 0x5A  # in each byte of an integer
ALL_ONES = 0xFF  # in each byte, this is NaN in every float type
# glibc fills new memory with the complement of this setting's low byte; 0 turns that off.
M_PERTURB, FILL_WITH_ONES = -6, 0x100
# Small blocks come from lists of freed ones, which that setting passes over.
REUSED_UP_TO_BYTES, KEPT_OF_A_SIZE = 2**16, 16
GPU_BLOCKS = 4  # of each size, since a function's temporaries may take the first ones

_mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None


def _poison_value(dtype: DType) -> Array:
    if is_float(dtype) or dtype.kind in "cb":
        return np.array(np.nan).astype(dtype)
    return np.full(dtype.itemsize, PATTERN, np.uint8).view(dtype).reshape(())


def poison(array: Array) -> None:
    array[...] = _poison_value(array.dtype)


def is_poisoned(array: Array) -> Array:
    """For each value. NaN is unequal to itself."""
    return np.asarray((array != array) | (array == _poison_value(array.dtype)))


def looks_unwritten(array: Array) -> bool:
    """Whether it holds what unwritten memory would, or an infinity. It may be right even so."""
    return not np.isfinite(array).all() if is_float(array.dtype) else bool(is_poisoned(array).any())


def has_unwritten_bytes(packed: Array) -> bool:
    """In an encoding, one byte in 256 is the pattern by chance, so only runs of eight count."""
    data = packed.tobytes()
    return any(bytes([byte]) * 8 in data for byte in (PATTERN, ALL_ONES))


def poison_gpu_memory(arrays: Arrays, sizes: Iterable[int]) -> None:
    """A library's allocator hands out the blocks that were freed last, so those are made NaN."""
    if arrays.gpu_bytes:
        arrays.free_gpu_memory()
        blocks = [arrays.gpu_bytes(size, ALL_ONES) for size in sizes for _ in range(GPU_BLOCKS)]
        del blocks


@contextmanager
def poisoned_heap(sizes: Iterable[int]) -> Iterator[None]:
    """`np.empty` and `malloc` give NaN in the block, not zeros or someone's freed result.

    Without glibc, that holds only for blocks of these sizes, and only if the allocator reuses them.
    """
    for size in set(sizes):
        is_small = size <= REUSED_UP_TO_BYTES
        count = KEPT_OF_A_SIZE if is_small else 0 if _mallopt else 2
        blocks = [np.full(size, ALL_ONES, np.uint8) for _ in range(count)]
        del blocks
    if _mallopt:
        _mallopt(M_PERTURB, FILL_WITH_ONES)
    try:
        yield
    finally:
        if _mallopt:
            _mallopt(M_PERTURB, 0)
