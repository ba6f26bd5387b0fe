"""This process's addresses, which cached machine code reads from a table."""

import ctypes
import os
from functools import partial

import numpy as np
from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from qrun.kernels.runtime import layout
from qrun.kernels.runtime.compiler import native_address, traced_address
from qrun.kernels.runtime.kernel.copy import write_copy
from qrun.kernels.runtime.native import pool
from qrun.kernels.runtime.native.walk import walk

# Places in NumPy's table of C functions.
PYARRAY_RETURN, PYARRAY_NEW_FROM_DESCR = 76, 94


def _python_function(name: str, result: type, *arguments: type) -> ctypes._CFunctionType:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_open_capsule = _python_function(
    "PyCapsule_GetPointer", ctypes.POINTER(ctypes.c_int64), ctypes.py_object, ctypes.c_char_p
)
_numpy_functions = _open_capsule(_multiarray_umath._ARRAY_API, None)
# Never freed: a helper thread may still look at the pool while Python shuts down.
_allocate = _python_function("PyMem_RawCalloc", ctypes.c_int64, ctypes.c_size_t, ctypes.c_size_t)
_pool_address = (_allocate(pool.POOL_WORDS + 8, 8) + 63) & -64
_pool = (ctypes.c_int64 * pool.POOL_WORDS).from_address(_pool_address)
_pool[pool.HELPER_MAIN] = native_address(pool.helper_main, 1)

_runtime = (ctypes.c_int64 * layout.RUNTIME_WORDS)()
_runtime[layout.ARRAY_TYPE] = id(np.ndarray)
_runtime[layout.FLOAT_TYPE] = id(float)
_runtime[layout.INT_TYPE] = id(int)
_runtime[layout.TUPLE_TYPE] = id(tuple)
_runtime[layout.NONE] = id(None)
_runtime[layout.NEW_ARRAY] = _numpy_functions[PYARRAY_NEW_FROM_DESCR]
_runtime[layout.UNWRAP_SCALAR] = _numpy_functions[PYARRAY_RETURN]
_runtime[layout.WALK] = native_address(walk, 3)
_runtime[layout.POOL] = _pool_address
ADDRESS = ctypes.addressof(_runtime)


def load_mover(item_size: int) -> None:
    address = traced_address(f"move_{item_size}", partial(write_copy, item_size))
    _runtime[layout.MOVERS + item_size] = address


def _forget_helpers() -> None:
    _pool[pool.BUSY] = _pool[pool.HELPERS] = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)
