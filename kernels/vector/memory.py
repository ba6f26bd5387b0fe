"""Loads and stores at any alignment. With `count`, only that many first lanes touch memory."""

import numpy as np
lazy from llvmlite import ir

from qrun.kernels.core.dtypes import INT64, Array, DType
from qrun.kernels.vector.control import Variable, scratch, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.trace import builder, call, has, has_avx512
from qrun.kernels.vector.values import (
    Vector,
    at_most,
    constant,
    constants,
    from_lanes,
    int32,
    join,
    llvm_type,
    register_lanes,
    where,
)

WORD = np.dtype("uint32")
LINE = 64  # bytes of a cache line


def pointer(address: Vector, kind: ir.Type | None = None) -> ir.Value:
    return builder().inttoptr(address.value, (kind or ir.IntType(8)).as_pointer())


def has_masks(dtype: DType) -> bool:
    return has_avx512() or (has("avx2") and dtype.itemsize >= 4)


def first_lanes(count: Vector, dtype: DType, lanes: int) -> Vector:
    counter = np.dtype(f"int{8 * dtype.itemsize}")
    return constants(range(lanes), counter) < convert(count, counter)


def move_bytes(target: Vector, source: Vector, size: Vector) -> None:
    arguments = pointer(target), pointer(source), size.value, ir.IntType(1)(0)
    call("llvm.memmove.p0.p0.i64", ir.VoidType(), *arguments)


def load(address: Vector, dtype: DType, lanes: int = 1, count: Vector | None = None) -> Vector:
    """Lanes past `count` are zero."""
    kind = llvm_type(dtype, lanes)
    if count is None:
        return Vector(builder().load(pointer(address, kind), align=1, typ=kind), dtype)
    zeros = Vector(ir.Constant(kind, None), dtype)
    if has_masks(dtype):
        mask = first_lanes(count, dtype, lanes).value
        name = f"llvm.masked.load.{zeros.suffix}.p0"
        return Vector(call(name, kind, pointer(address), mask, zeros.value), dtype)
    if has_masks(WORD) and lanes * dtype.itemsize > WORD.itemsize:
        return _load_as_words(address, lanes * dtype.itemsize, count * dtype.itemsize).view(dtype)
    padded = scratch(lanes * dtype.itemsize)
    store(padded, zeros)
    move_bytes(padded, address, count * dtype.itemsize)
    return load(padded, dtype, lanes)


def load_as(target: DType, x: Vector, dtype: DType, index: Vector, lanes: int) -> Vector:
    """The elements of the array at `x` from `index` on, converted from `dtype` to `target`."""
    return convert(load(x + index * dtype.itemsize, dtype, lanes), target)


def _load_as_words(address: Vector, room: int, size: Vector) -> Vector:
    """Load `size` bytes on a CPU whose masked loads have no lanes smaller than four bytes."""
    lanes, whole, last = room // WORD.itemsize, size >> 2, Variable(constant(0, WORD))
    for piece in (1, 2):
        with when((size & piece) > 0):
            part = load(address + (size & -2 * piece), np.dtype(f"uint{8 * piece}"))
            last.set(last.get() << 8 * piece | convert(part, WORD))
    is_last = constants(range(lanes), WORD) == convert(whole, WORD)
    return where(is_last, last.get(), load(address, WORD, lanes, whole))


def load_up_to(address: Vector, dtype: DType, lanes: int, count: Vector) -> Vector:
    """For a count that is not negative, and usually fills the lanes or exceeds them."""
    if has_masks(dtype):
        return load(address, dtype, lanes, at_most(count, lanes))
    loaded = Variable(constant(0, dtype, lanes))
    with when(count >= lanes):
        loaded.set(load(address, dtype, lanes))
    with when(count < lanes):
        loaded.set(load(address, dtype, lanes, count))
    return loaded.get()


def store(address: Vector, x: Vector, count: Vector | None = None) -> None:
    if count is None:
        builder().store(x.value, pointer(address, x.value.type), align=1)
    elif has_avx512():
        store_where(address, x, first_lanes(count, x.dtype, x.lanes))
    else:
        store_up_to(address, x, count)


def store_past_caches(address: Vector, x: Vector) -> None:
    """At an address aligned to a line, or else to all of `x`. `finish_stores` must follow."""
    alignment = min(LINE, x.lanes * x.dtype.itemsize)
    stored = builder().store(x.value, pointer(address, x.value.type), align=alignment)
    stored.set_metadata("nontemporal", builder().module.add_metadata([int32(1)]))


def finish_stores() -> None:
    builder().fence("seq_cst")


def store_up_to(address: Vector, x: Vector, count: Vector) -> None:
    with when(count >= x.lanes):
        store(address, x)
    with when(count < x.lanes):
        if has_avx512():
            store(address, x, count)
        else:
            _store_in_pieces(address, x, count)


def _store_in_pieces(address: Vector, x: Vector, count: Vector) -> None:
    """One store for each bit of the count. AVX2's masked store takes AMD's cores a dozen cycles."""
    while x.lanes > 1:
        low, high = x.split(x.lanes // 2)
        piece = count & low.lanes
        with when(piece > 0):
            store(address, low)
        address, x = address + piece * x.dtype.itemsize, where(piece > 0, high, low)


def store_where(address: Vector, x: Vector, mask: Vector) -> None:
    name = f"llvm.masked.store.{x.suffix}.p0"
    call(name, ir.VoidType(), x.value, pointer(address), mask.value)


def prefetch(address: Vector) -> None:
    """Ask for a cache line. It never faults."""
    for_reading, keep_close, data = map(int32, (0, 3, 1))
    call("llvm.prefetch.p0", ir.VoidType(), pointer(address), for_reading, keep_close, data)


def lookup(table: Array, index: Vector) -> Vector:
    """Entries of a 128-byte table, by the low bits of each lane of `index`."""
    lanes = register_lanes(table.dtype)
    if has_avx512() and index.lanes >= lanes:
        halves = [
            ir.Constant(llvm_type(table.dtype, lanes), half.tolist()) for half in np.split(table, 2)
        ]
        name = f"llvm.x86.avx512.vpermi2var.{'ps' if table.itemsize == 4 else 'pd'}.512"
        found = (
            call(name, halves[0].type, halves[0], i.value, halves[1]) for i in index.split(lanes)
        )
        return join([Vector(value, table.dtype) for value in found])
    module = builder().module
    contents = ir.Constant(llvm_type(table.dtype, table.size), table.tolist())
    stored = ir.GlobalVariable(module, contents.type, module.get_unique_name("table"))
    stored.initializer, stored.global_constant, stored.linkage = contents, True, "private"
    start = Vector(builder().ptrtoint(stored, llvm_type(INT64)), INT64)
    offsets = ((index & (table.size - 1)) * table.itemsize).split(1)
    return from_lanes([load(start + convert(offset, INT64), table.dtype) for offset in offsets])


def align_stack() -> None:
    """Align the kernel's stack frame, so that spilled registers straddle no cache line or page."""
    prefetch(scratch(1))
