"""Vectors on the stack, whose lanes a loop can index."""

from qrun.kernels.vector.control import scratch
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.values import Vector, VectorLike


class Spilled:
    def __init__(self, like: Vector, count: int = 1) -> None:
        self.dtype, self.lanes = like.dtype, like.lanes
        self.address = scratch(count * like.lanes * like.dtype.itemsize)
        self.put(0, like)

    def get(self, index: VectorLike = 0, lanes: int = 0) -> Vector:
        """The `index`-th run of so many lanes; by default, of whole vectors."""
        lanes = lanes or self.lanes
        return load(self.address + index * (lanes * self.dtype.itemsize), self.dtype, lanes)

    def put(self, index: VectorLike, value: Vector) -> None:
        store(self.address + index * (value.lanes * self.dtype.itemsize), value)

    def __getitem__(self, lane: VectorLike) -> Vector:
        return self.get(lane, 1)
