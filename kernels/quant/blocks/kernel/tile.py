"""The blocks that a quantizer works on at once: one group in each lane."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from qrun.kernels.core.dtypes import FLOAT32, UINT8
from qrun.kernels.quant.blocks.format import BlockFormat
from qrun.kernels.quant.blocks.kernel.packing import Blocks
from qrun.kernels.vector.control import Variable, loop, when
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.shuffles import first_lane, reduce_rows, transpose
from qrun.kernels.vector.spilled import Spilled
from qrun.kernels.vector.values import (
    Vector,
    VectorLike,
    add_pairwise,
    at_most,
    constant,
    fma,
    register_lanes,
    where,
)

LANES = 16


class BlockTile:
    def __init__(
        self, format: BlockFormat, source: Vector, target: Vector, blocks: Vector, lanes: int
    ) -> None:
        self.format, self.source, self.target, self.blocks, self.lanes = (
            format,
            source,
            target,
            blocks,
            lanes,
        )

    def _address(self, group: VectorLike) -> Vector:
        return self.source + group * (self.format.group * FLOAT32.itemsize)

    def _clamped_address(self, lane: VectorLike) -> Vector:
        """The lanes past the end repeat the last group."""
        return self._address(at_most(self.blocks * self.format.groups - 1, lane))

    def group(self, index: Vector) -> Vector:
        return load(self._address(index), FLOAT32, self.format.group)

    def reduce(
        self,
        combine: Callable[[Vector, Vector], Vector],
        prepare: Callable[[Vector], Vector] = lambda x: x,
    ) -> Vector:
        rows = [
            load(self._clamped_address(lane), FLOAT32, self.format.group)
            for lane in range(self.lanes)
        ]
        return reduce_rows([prepare(row) for row in rows], combine)

    def first_of_size(self, candidates: Vector, is_unsure: Vector) -> Vector:
        """Where `is_unsure`, replace a candidate by its group's first value of that magnitude.

        A reduction in tree order cannot tell which of two such values came first.
        """
        found = Variable(candidates)
        with when(is_unsure.any()):
            settled = Spilled(candidates)
            with loop(0, self.blocks * self.format.groups) as index:
                size = abs(settled[index])
                lane = first_lane(abs(self.group(index)) == size)
                settled.put(index, load(self._address(index) + lane * FLOAT32.itemsize, FLOAT32))
            found.set(where(is_unsure, settled.get(), candidates))
        return found.get()

    def columns(self) -> Spilled:
        """Vector i holds value i of every group, so that a search keeps each sum in order."""
        side = register_lanes(FLOAT32)
        columns = Spilled(constant(0, FLOAT32, self.lanes), self.format.group)
        with loop(0, self.lanes, side) as first, loop(0, self.format.group, side) as column:
            rows = [
                load(self._clamped_address(first + i) + column * FLOAT32.itemsize, FLOAT32, side)
                for i in range(side)
            ]
            for i, line in enumerate(transpose(rows)):
                columns.put(((column + i) * self.lanes + first) // side, line)
        return columns

    @contextmanager
    def each_block(self) -> Iterator[tuple[Vector, Blocks]]:
        """A loop over the blocks.

        After it, a block that held NaN or infinity is filled with 0xFF, which reads as NaN.
        """
        format = self.format

        def registers(index: Vector) -> list[Vector]:
            values = load(self._address(index * format.groups), FLOAT32, format.values)
            return values.split(register_lanes(FLOAT32))

        seen = Variable(constant(0, FLOAT32, register_lanes(FLOAT32)))
        with loop(0, self.blocks) as index:
            # A sum that merely overflows costs only the second look.
            seen.set(fma(add_pairwise(registers(index)), 0, seen.get()))
            yield index, Blocks(format, self.target + index * format.bytes)
        with (
            when(seen.get().is_nan().any()),
            loop(0, self.blocks) as index,
            when(add_pairwise([part * 0 for part in registers(index)]).is_nan().any()),
        ):
            store(self.target + index * format.bytes, constant(0xFF, UINT8, format.bytes))
