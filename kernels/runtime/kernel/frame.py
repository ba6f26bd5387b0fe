"""A kernel's view of its arguments."""

from dataclasses import dataclass, replace

from qrun.kernels.core.dtypes import FLOAT64, INT64, DType
from qrun.kernels.runtime.layout import COLUMNS, ROWS, Nest, NestOperand
from qrun.kernels.runtime.structs import WORD_BYTES, Struct, fields_of, size_of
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


class TracedStruct:
    """A struct in traced code. Reading a field emits a load; an inline array gives its address."""

    def __init__(self, struct: type, address: Vector) -> None:
        self._fields, self._address = fields_of(struct), address

    def address_of(self, name: str) -> Vector:
        return self._address + self._fields[name].offset

    def __getattr__(self, name: str) -> Vector:
        field = self._fields[name]
        if field.inline:
            return self.address_of(name)
        is_float = field.item is float and not field.is_array
        return load(self.address_of(name), FLOAT64 if is_float else INT64)


def word_at(array: Vector, index: VectorLike) -> Vector:
    return load(array + index * WORD_BYTES, INT64)


def operand_of(nest: TracedStruct, k: int) -> TracedStruct:
    return TracedStruct(NestOperand, nest.operands + k * size_of(NestOperand))


class Frame:
    """The two innermost axes of a `Nest`, which are all that a kernel loops over."""

    def __init__(self, address: Vector, inputs: int = 1) -> None:
        self._nest = nest = TracedStruct(Nest, address)
        self.rows, self.columns = word_at(nest.lengths, ROWS), word_at(nest.lengths, COLUMNS)
        self.out, *self.inputs = (
            StridedView(each.data, word_at(each.strides, ROWS), word_at(each.strides, COLUMNS))
            for each in (operand_of(nest, k) for k in range(1 + inputs))
        )

    def param(self, index: int) -> Vector:
        return word_at(self._nest.params, index).view(FLOAT64)

    def job(self, struct: type[Struct]) -> TracedStruct:
        return TracedStruct(struct, self._nest.job)
