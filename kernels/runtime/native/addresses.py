"""Fills in this process's `Addresses`, and makes its thread pool."""

import ctypes
import os
from functools import partial

import numpy as np
from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from qrun.kernels.core.thread_limit import LIMIT
from qrun.kernels.runtime.compiler import native_address, traced_address
from qrun.kernels.runtime.kernel.copy import write_copy
from qrun.kernels.runtime.layout import Addresses
from qrun.kernels.runtime.native.pool import HelperPool, helper_main
from qrun.kernels.runtime.native.walk import walk
from qrun.kernels.runtime.structs import size_of
from qrun.kernels.vector.memory import LINE

# Positions in NumPy's table of C functions.
PYARRAY_RETURN, PYARRAY_NEW_FROM_DESCR = 76, 94


def _python_function(name: str, result: type, *arguments: type) -> ctypes._CFunctionType:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_open_capsule = _python_function(
    "PyCapsule_GetPointer", ctypes.POINTER(ctypes.c_int64), ctypes.py_object, ctypes.c_char_p
)
_numpy_functions = _open_capsule(_multiarray_umath._ARRAY_API, None)
# Never freed: a helper thread may still look at the pool while Python shuts down.
_allocate = _python_function("PyMem_RawCalloc", ctypes.c_int64, ctypes.c_size_t, ctypes.c_size_t)
_pool = HelperPool.from_address((_allocate(size_of(HelperPool) + LINE, 1) + LINE - 1) & -LINE)
_pool.helper_main = native_address(helper_main, 1)

ADDRESSES = Addresses.new(
    array_type=id(np.ndarray),
    float_type=id(float),
    int_type=id(int),
    tuple_type=id(tuple),
    none=id(None),
    new_array=_numpy_functions[PYARRAY_NEW_FROM_DESCR],
    unwrap_scalar=_numpy_functions[PYARRAY_RETURN],
    thread_limit=id(LIMIT),
    walk=native_address(walk, 3),
    pool=_pool.address,
)


def load_copy_kernel(item_size: int) -> None:
    address = traced_address(f"copy_bytes_{item_size}", partial(write_copy, item_size))
    ADDRESSES.copy_kernels[item_size] = address


def _forget_helpers() -> None:
    _pool.is_busy[0] = _pool.started = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)
