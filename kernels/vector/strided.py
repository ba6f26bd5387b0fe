"""Loads and stores whose lanes lie `stride` bytes apart.

`step` is that distance in elements, where it is known while tracing, and otherwise None.
"""

from qrun.kernels.core.dtypes import BOOL, FLOAT32, FLOAT64, DType
from qrun.kernels.vector.control import Variable, loop, scratch, when
from qrun.kernels.vector.memory import has_masks, load, load_up_to, store, store_where
from qrun.kernels.vector.values import Vector, constant, constants, from_lanes, lanewise

type Step = int | None
GATHERED_LANES = 8  # where lanes are loaded one by one, wider vectors gain nothing


def load_stepped(
    address: Vector, dtype: DType, lanes: int, step: Step, stride: Vector, count: Vector | None
) -> Vector:
    """With a step above 1 and no count, this also reads the gap after the last lane."""
    if step == 1 or lanes == 1:
        return load(address, dtype, lanes, count)
    if count is not None:
        packed = scratch(lanes * dtype.itemsize)
        store(packed, constant(0, dtype, lanes))
        with loop(0, count) as lane:
            store(packed + lane * dtype.itemsize, load(address + lane * stride, dtype))
        return load(packed, dtype, lanes)
    if step is None:
        return from_lanes([load(address + stride * lane, dtype) for lane in range(lanes)])
    run = load(address + stride * (lanes - 1 if step < 0 else 0), dtype, lanes * abs(step))
    picked = run.pick(range(run.lanes)[::step])
    # Without the fence, LLVM may do the arithmetic first, on the gaps too.
    return lanewise("arithmetic.fence", picked) if dtype in (FLOAT32, FLOAT64) else picked


def stores_whole_vectors(dtype: DType, step: Step) -> bool:
    return step == 1 or (step == 2 and has_masks(dtype))


def store_stepped(
    address: Vector, x: Vector, step: Step, stride: Vector, count: Vector | None
) -> None:
    if step == 1 or x.lanes == 1:
        store(address, x, count)
    elif count is None and stores_whole_vectors(x.dtype, step):
        even = constants([True, False] * x.lanes, BOOL)
        store_where(address, x.pick(i // 2 for i in range(2 * x.lanes)), even)
    elif count is None:
        for lane, value in enumerate(x.split(1)):
            store(address + stride * lane, value)
    else:
        packed = scratch(x.lanes * x.dtype.itemsize)
        store(packed, x)
        with loop(0, count) as index:
            store(address + index * stride, load(packed + index * x.dtype.itemsize, x.dtype))


def store_apart(address: Vector, x: Vector, stride: Vector, count: Vector | None) -> None:
    """For a stride that is not known while tracing, but is usually one element."""
    if x.lanes == 1:
        store(address, x)
        return
    with when(stride == x.dtype.itemsize):
        store(address, x, count)
    with when(stride != x.dtype.itemsize):
        store_stepped(address, x, None, stride, constant(x.lanes) if count is None else count)


def load_apart(address: Vector, dtype: DType, lanes: int, stride: Vector, count: Vector) -> Vector:
    """The load that matches `store_apart`. `count` is not negative, but may exceed the lanes."""
    loaded, is_dense = Variable(constant(0, dtype, lanes)), stride == dtype.itemsize
    with when(is_dense):
        loaded.set(load_up_to(address, dtype, lanes, count))
    for applies, partial_count in ((count >= lanes, None), (count < lanes, count)):
        with when(~is_dense & applies):
            loaded.set(load_stepped(address, dtype, lanes, None, stride, partial_count))
    return loaded.get()
