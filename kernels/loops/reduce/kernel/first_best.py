"""The index of each row's largest or smallest value, in one pass."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from qrun.kernels.core.dtypes import INT32, INT64, is_float
from qrun.kernels.loops.reduce.kernel.chunks import Chunk
from qrun.kernels.loops.reduce.kernel.lines import (
    NOWHERE,
    RowGroup,
    SingleRow,
    State,
    counter_beside,
)
from qrun.kernels.vector.control import Variable, loop, loop_while, unlikely, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.shuffles import first_lane, reduce_rows
from qrun.kernels.vector.spilled import Spilled
from qrun.kernels.vector.values import (
    Vector,
    anywhere,
    at_most,
    constant,
    from_lanes,
    in_pairs,
    where,
)

type Order = Callable[[Vector, Vector], Vector]


@dataclass(frozen=True)
class FirstBest:
    """Each of 1 to 255 turns reads one wide chunk. The last chunk may overlap the one before."""

    rows: SingleRow | RowGroup
    beats: Order
    worst: float

    def find(self) -> State:
        """Each row's first NaN, or else its first value that none beats, and the index of that."""
        rows, lanes = self.rows, self.rows.widths.single
        bests = Spilled(constant(self.worst, rows.dtype, lanes), rows.results)
        turns = Spilled(constant(0, counter_beside(rows.dtype), lanes), rows.results)
        with loop(0, rows.results) as row:
            for held, value in zip((bests, turns), self._by_lane(row), strict=True):
                held.put(row, value)
        each = range(rows.results)
        best = reduce_rows([bests.get(i) for i in each], self._better)
        winners = [
            where(self.beats(best.pick([i]), bests.get(i)), NOWHERE, turns.get(i)) for i in each
        ]
        turn = Spilled(convert(reduce_rows(winners, at_most), INT32))
        wanted, indices = Spilled(best), Spilled(constant(0, INT64, rows.results))
        with loop(0, rows.results) as row:
            start, values = self._read(row, convert(turn[row], INT64) * rows.widths.wide)
            indices.put(row, start + first_lane((values == wanted[row]) | values.is_nan()))
        return [best, rows.origin + from_lanes([indices[i] for i in each]) * rows.index_step]

    def _better(self, x: Vector, y: Vector) -> Vector:
        return where(self.beats(y, x), y, x)

    def _read(self, row: Vector, position: Vector) -> tuple[Vector, Vector]:
        rows, wide = self.rows, self.rows.widths.wide
        start = at_most(position, rows.length - wide)
        return start, rows.read(Chunk(rows.top + row, rows.left + start, wide, None))

    def _by_lane(self, row: Vector) -> State:
        """Each lane's best value, and the turn that first saw it. A NaN ends the search."""
        rows, lanes = self.rows, self.rows.widths.single
        best = Variable(constant(self.worst, rows.dtype, lanes))
        turn, best_turn = (
            Variable(constant(0, counter_beside(rows.dtype), lanes)) for _ in range(2)
        )
        position, end = Variable(0), Variable(rows.length)
        with loop_while(lambda: position.get() < end.get()):
            _, values = self._read(row, position.get())
            challenger = in_pairs(self._better, values.split(lanes))
            best_turn.set(where(self.beats(challenger, best.get()), turn.get(), best_turn.get()))
            best.set(self._better(best.get(), challenger))
            if is_float(rows.dtype):
                with when(unlikely(anywhere(Vector.is_nan, values))):
                    end.set(0)
            turn.add(1)
            position.add(rows.widths.wide)
        if is_float(rows.dtype):
            with when(unlikely(end.get() == 0)):
                best.set(math.nan)
                best_turn.set(turn.get() - 1)
        return [best.get(), best_turn.get()]
