"""A kernel's view of its frame."""

from dataclasses import dataclass, replace

from qrun.kernels.core.dtypes import FLOAT64, INT64, DType
from qrun.kernels.runtime.layout import COLUMNS, LENGTH, OPERANDS, PARAMS, POINTERS, ROWS, STRIDES
from qrun.kernels.vector.memory import load
from qrun.kernels.vector.values import Vector, VectorLike, constant


@dataclass(frozen=True)
class StridedView:
    """Where an operand's rows and columns lie."""

    start: Vector
    row_stride: Vector
    step: Vector

    def at(self, row: VectorLike, column: VectorLike = 0) -> Vector:
        return self.start + self.row_stride * row + self.step * column

    def with_step(self, step: int | None, dtype: DType) -> StridedView:
        """With its step as a constant, if that is known in elements."""
        return self if step is None else replace(self, step=constant(step * dtype.itemsize))


class Frame:
    def __init__(self, address: Vector) -> None:
        self._address = address
        self.rows = self.word(ROWS + LENGTH)
        self.columns = self.word(COLUMNS + LENGTH)
        self.out, *self.inputs = (
            StridedView(
                *(self.word(at + k) for at in (POINTERS, ROWS + STRIDES, COLUMNS + STRIDES))
            )
            for k in range(OPERANDS)
        )

    def word(self, index: int) -> Vector:
        return load(self._address + 8 * index, INT64)

    def param(self, index: int) -> Vector:
        return self.word(PARAMS + index).view(FLOAT64)
