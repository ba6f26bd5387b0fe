"""Cutting a row into chunks of one vector each, and reading an operand a chunk at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from qrun.kernels.core.dtypes import DType
from qrun.kernels.runtime.kernel.frame import StridedView
from qrun.kernels.vector.control import loop, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import LINE, prefetch
from qrun.kernels.vector.strided import GATHERED_LANES, load_stepped
from qrun.kernels.vector.values import Vector, join, register_lanes, where

REGISTERS = 4  # in a wide chunk
MOST_COLUMNS = 64  # their 8-byte totals must fit in registers
MOST_ROWS = 8
STREAMS_FROM_BYTES = 256 * 1024
ALONG_AHEAD = 4096  # the bytes to prefetch ahead along a row; down columns that gains nothing


@dataclass(frozen=True)
class Chunk:
    """The neighbouring elements of one row that a vector covers."""

    row: Vector
    column: Vector
    lanes: int
    count: Vector | None  # how many of the lanes exist, if not all do
    member: int | None = None  # in a `RowGroup`, which of its rows this is

    def share_of(self, result: Vector) -> Vector:
        """The part of an earlier pass's result that belongs to this chunk's lines."""
        return result if self.member is None else result.pick([self.member])


type Read = Callable[[Chunk], Vector]
type Visit = Callable[[Vector, int, Vector | None], object]  # a position, lanes and a count


def reader(
    view: StridedView, source: DType, working: DType, is_strided: bool, ahead: int = 0
) -> Read:
    """A function that loads a chunk as `working`, and prefetches what lies `ahead` bytes on."""
    step = None if is_strided else 1
    view = view.with_step(step, source)

    def read(at: Chunk) -> Vector:
        address = view.at(at.row, at.column)
        if ahead and not is_strided:
            for line in range(at.lanes * source.itemsize // LINE):
                prefetch(address + (ahead + line * LINE))
        return convert(load_stepped(address, source, at.lanes, step, view.step, at.count), working)

    return read


def streaming_reader(
    view: StridedView, source: DType, working: DType, length: Vector, wide: int
) -> Read:
    """As `reader`, for dense rows whose elements may come in any order.

    It reads a long row at several distant positions at once, which gets more bandwidth from memory.
    """
    read, lanes = reader(view, source, working, is_strided=False), wide // REGISTERS
    is_long = length * source.itemsize >= STREAMS_FROM_BYTES
    gap = where(is_long, (length & -wide) // REGISTERS, lanes)
    slowing = where(is_long, REGISTERS.bit_length() - 1, 0)

    def read_streams(at: Chunk) -> Vector:
        if at.lanes != wide:
            return read(at)
        starts = ((at.column >> slowing) + gap * i for i in range(REGISTERS))
        return join([read(Chunk(at.row, column, lanes, None)) for column in starts])

    return read_streams


@dataclass(frozen=True)
class Widths:
    """How many lanes a loop takes at a time, and how many rows."""

    wide: int
    single: int
    rows: int

    @classmethod
    def of(cls, working: DType, is_strided: bool, is_down: bool) -> Self:
        lanes = register_lanes(working)
        if is_strided:
            lanes = min(lanes, GATHERED_LANES)
            return cls(2 * lanes, lanes, 2)
        wide = min(REGISTERS * lanes, MOST_COLUMNS) if is_down else REGISTERS * lanes
        return cls(wide, lanes, min(lanes, MOST_ROWS))

    def visit_widely(self, length: Vector, visit: Visit) -> Vector:
        """Visit all the whole wide chunks, and return the position after them."""
        with loop(0, length & -self.wide, self.wide) as position:
            visit(position, self.wide, None)
        return length & -self.wide

    def visit_singly(self, first: Vector, length: Vector, visit: Visit) -> None:
        tail = length & -self.single
        with loop(first, tail, self.single) as position:
            visit(position, self.single, None)
        with when(tail < length):
            visit(tail, self.single, length - tail)

    def visit(self, length: Vector, visit: Visit) -> None:
        self.visit_singly(self.visit_widely(length, visit), length, visit)
