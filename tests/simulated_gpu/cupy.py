"""As much of CuPy as qrun and its tests use, on the simulated card."""

import ctypes
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
from simulated_card import CARD

__version__ = "0.0"
_freed, _hooks = [], []


class _Block:
    """From an allocator that hands out the last block to be freed, with whatever that holds."""

    def __init__(self, size):
        fitting = [i for i, (old_size, _) in enumerate(_freed) if old_size == size]
        self.size, self.memory = _freed.pop(fitting[-1]) if fitting else (size, CARD.allocate(size))
        self.ptr = self.memory.address
        for hook in _hooks:
            hook.malloc_postprocess(mem_size=size)

    def __del__(self):
        _freed.append((self.size, self.memory))
        for hook in _hooks:
            hook.free_postprocess(mem_size=self.size)


class ndarray:
    base, device = None, SimpleNamespace(id=0)

    def __init__(self, shape, dtype, memptr=None, strides=None):
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.data = memptr or _Block(int(np.prod(shape)) * self.dtype.itemsize)
        interface = {"shape": shape, "typestr": self.dtype.str, "strides": strides, "version": 3}
        interface["data"] = self.data.ptr, False
        keeps = getattr(self.data, "memory", None)
        self._values = np.asarray(SimpleNamespace(__array_interface__=interface, keeps=keeps))
        self.size = self._values.size

    def get(self):
        CARD.wait_for_stream()
        CARD.bytes_to_host += self._values.nbytes
        return self._values.copy()

    def __getitem__(self, index):
        part = self._values[index]
        pointer = SimpleNamespace(ptr=part.ctypes.data, memory=self)
        view = ndarray(part.shape, self.dtype, pointer, part.strides)
        view.base = self
        return view

    def __mul__(self, number):
        return multiply(self, number, empty_like(self))


def empty_like(x):
    return ndarray(x.shape, x.dtype)


def _launch(function, *arguments):
    values = [getattr(argument, "_values", argument) for argument in arguments]
    CARD.launch(lambda: function(*values))


def multiply(x, number, out):
    _launch(np.multiply, x, number, out)
    return out


def maximum(x, number, out):
    _launch(lambda x, out: np.maximum(x, number, out=out), x, out)
    return out


def copyto(target, source):
    _launch(np.copyto, target, source)


def asarray(values):
    copyto(array := empty_like(values), values.copy())
    return array


def full(size, value, dtype):
    spin(0.002)  # so that it shows if no one waits for this
    return asarray(np.full(size, value, dtype))


def ones(size, dtype):
    return np.ones(size, dtype)


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=_freed.clear)


class ufunc: ...


ElementwiseKernel = ReductionKernel = ufunc


class _MemoryHook:
    def __enter__(self):
        _hooks.append(self)

    def __exit__(self, *_):
        _hooks.remove(self)


@contextmanager
def _stream(non_blocking):
    before, CARD.stream = CARD.stream, "other"
    yield
    CARD.stream = before


cuda = SimpleNamespace(
    UnownedMemory=lambda ptr, size, owner, device_id: SimpleNamespace(ptr=ptr, memory=owner),
    MemoryPointer=lambda memory, offset: memory,
    MemoryHook=_MemoryHook,
    Stream=_stream,
)
sys.modules["cupy.cuda.compiler"] = SimpleNamespace(_compile_module_with_cache=time.sleep)


# What the tests have as kernels on a real card.
def spin(seconds):
    _launch(time.sleep, seconds)


def write_at(array, index):
    """A float32, with no check of bounds. Far outside the array, it is a fault."""

    def write():
        assert index < 10**6
        ctypes.c_float.from_address(array.data.ptr + 4 * index).value = 1

    _launch(write)


def positive_only(x, out):
    _launch(lambda x, out: np.copyto(out, x, where=x > 0), x, out)
    return out
