"""Loads and stores at any alignment. With `count`, no byte past that many lanes is touched."""

import numpy as np
from llvmlite import ir

from qrun.kernels.dtypes import DType
from qrun.kernels.vector.control import scratch
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.trace import builder, call, has, has_avx512
from qrun.kernels.vector.values import Vector, at_most, constant, lane_numbers, llvm_type

BYTE = ir.IntType(8)


def pointer(address: Vector, kind: ir.Type = BYTE) -> ir.Value:
    return builder().inttoptr(address.value, kind.as_pointer())


def has_masks(dtype: DType) -> bool:
    return has_avx512() or (has("avx2") and dtype.itemsize >= 4)


def _first_lanes(count: Vector, dtype: DType, lanes: int) -> Vector:
    counter = np.dtype(f"uint{8 * dtype.itemsize}")
    return lane_numbers(counter, lanes) < convert(at_most(count, lanes), counter)


def _copy_bytes(target: Vector, source: Vector, size: Vector) -> None:
    arguments = pointer(target), pointer(source), size.value, ir.IntType(1)(0)
    call("llvm.memcpy.p0.p0.i64", ir.VoidType(), *arguments)


def load(address: Vector, dtype: DType, lanes: int = 1, count: Vector | None = None) -> Vector:
    """Lanes past `count` are zero."""
    kind = llvm_type(dtype, lanes)
    if count is None:
        return Vector(builder().load(pointer(address, kind), align=1, typ=kind), dtype)
    zeros = Vector(ir.Constant(kind, None), dtype)
    if has_masks(dtype):
        mask = _first_lanes(count, dtype, lanes).value
        name = f"llvm.masked.load.{_suffix(zeros)}.p0"
        return Vector(call(name, kind, pointer(address), mask, zeros.value), dtype)
    padded = scratch(lanes * dtype.itemsize)
    store(padded, zeros)
    _copy_bytes(padded, address, at_most(count, lanes) * dtype.itemsize)
    return load(padded, dtype, lanes)


def store(address: Vector, x: Vector, count: Vector | None = None) -> None:
    if count is None:
        builder().store(x.value, pointer(address, x.value.type), align=1)
    elif has_masks(x.dtype):
        store_where(address, x, _first_lanes(count, x.dtype, x.lanes))
    else:
        padded = scratch(x.lanes * x.dtype.itemsize)
        store(padded, x)
        _copy_bytes(address, padded, at_most(count, x.lanes) * x.dtype.itemsize)


def store_where(address: Vector, x: Vector, mask: Vector) -> None:
    name = f"llvm.masked.store.{_suffix(x)}.p0"
    call(name, ir.VoidType(), x.value, pointer(address), mask.value)


def prefetch(address: Vector) -> None:
    """Ask for a cache line. It never faults."""
    for_reading, keep_close, data = (constant(n, np.dtype("int32")).value for n in (0, 3, 1))
    call("llvm.prefetch.p0", ir.VoidType(), pointer(address), for_reading, keep_close, data)


def _suffix(x: Vector) -> str:
    return x.bits().suffix if x.dtype.itemsize == 2 else x.suffix
