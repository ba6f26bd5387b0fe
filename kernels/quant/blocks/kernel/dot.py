"""The block loop's kernel for dot products. A frame's columns are blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import add

from qrun.kernels.core.dtypes import FLOAT32, FLOAT64, DType, storage
from qrun.kernels.quant.blocks.format import BlockFormat, Rounding
from qrun.kernels.quant.blocks.formats import partner_of
from qrun.kernels.quant.blocks.kernel.dot_terms import (
    Terms,
    block_terms,
    has_short_blocks,
    long_blocks_at_once,
    plain_terms,
    rows_at_once,
)
from qrun.kernels.quant.blocks.kernel.packing import Blocks
from qrun.kernels.runtime.kernel.frame import Frame
from qrun.kernels.vector.control import Variable, loop, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import LINE, prefetch, store
from qrun.kernels.vector.shuffles import reduce_rows
from qrun.kernels.vector.strided import store_apart
from qrun.kernels.vector.values import (
    Vector,
    add_lanes,
    add_pairwise,
    at_most,
    constant,
    fma,
    register_lanes,
    where,
)

TILE_VALUES = 512  # where blocks are small
TERMS_PER_SUM = 64  # after so many, a float32 sum moves to float64, to bound its rounding error
CHAINS = 4  # independent sums, which hide the latency of adding


def write_dot(format: BlockFormat, out: DType, address: Vector) -> None:
    frame = Frame(address, inputs=2)
    if height := rows_at_once(format):
        is_tall = (frame.rows >= height) & (frame.inputs[1].row_stride == 0)
        with when(is_tall):
            _dot_rows_together(format, out, frame, height)
        frame.rows = where(is_tall, 0, frame.rows)
    _dot_each_row(format, out, frame)


@contextmanager
def _subtotals(frame: Frame, blocks: int) -> Iterator[tuple[Vector, Vector]]:
    with loop(0, frame.columns, blocks) as first:
        yield first, at_most(first + blocks, frame.columns)


def _dot_rows_together(format: BlockFormat, out: DType, frame: Frame, height: int) -> None:
    """Rows that meet the same vector share its loads, and the adding up of their lanes."""
    (x, y), size = frame.inputs, height * format.bytes
    with loop(0, frame.rows, height) as next_top:
        top = at_most(next_top, frame.rows - height)
        totals = Variable(constant(0, FLOAT64, height))
        with _subtotals(frame, TERMS_PER_SUM // 2) as (first, stop):
            zeros = constant(0, FLOAT32, height)
            by_row = [Variable(zeros) for _ in range(height * has_short_blocks(format))]
            by_lane = Variable(zeros)
            with loop(first, stop) as column:
                # The CPU follows so many short streams badly, so the next rows are fetched as one.
                for line in range(0, size, LINE):
                    prefetch(x.at(top + height) + column * size + line)
                terms = block_terms(
                    Blocks(format, x.at(top, column), height, x.row_stride),
                    Blocks(partner_of(format), y.at(0, column), height, constant(0)),
                )
                chains = by_row + [by_lane] * (len(terms) - len(by_row))
                for chain, (values, factors) in zip(chains, terms, strict=True):
                    chain.set(fma(values, factors, chain.get()))
            if by_row:
                by_lane.add(reduce_rows([chain.get() for chain in by_row], add))
            totals.add(convert(by_lane.get(), FLOAT64))
        store_apart(frame.out.at(top), convert(totals.get(), out), frame.out.row_stride, None)


def _dot_each_row(format: BlockFormat, out: DType, frame: Frame) -> None:
    partner, lanes = partner_of(format), register_lanes(FLOAT32)
    per_term = lanes * (1 if isinstance(format.rule, Rounding) else 4)  # values, at the least
    if isinstance(format.rule, Rounding):
        counts = [CHAINS * lanes, lanes, 1]
    elif not has_short_blocks(format):
        counts = sorted({long_blocks_at_once(format), 1}, reverse=True)
    else:
        counts = [TILE_VALUES // format.values, 2, 1]

    with loop(0, frame.rows) as row:
        total = Variable(constant(0, FLOAT64))
        with _subtotals(frame, TERMS_PER_SUM * CHAINS * per_term // format.values) as (first, stop):
            sums = [Variable(constant(0, FLOAT32, lanes)) for _ in range(CHAINS)]
            odd, done = Variable(constant(0, FLOAT32)), first
            for count in counts:
                start, done = done, done + ((stop - done) & -count)
                with loop(start, done, count) as column:
                    x, y = (view.at(row, column) for view in frame.inputs)
                    if isinstance(format.rule, Rounding):
                        terms = plain_terms(storage(format.rule.dtype), x, y, count)
                    else:
                        terms = block_terms(Blocks(format, x, count), Blocks(partner, y, count))
                    _accumulate(terms, sums, odd)
            total.add(
                convert(
                    add_lanes(add_pairwise([chain.get() for chain in sums])) + odd.get(), FLOAT64
                )
            )
        store(frame.out.at(row), convert(total.get(), out))


def _accumulate(terms: Terms, sums: list[Variable], odd: Variable) -> None:
    lanes, turn = sums[0].get().lanes, 0
    for values, factors in terms:
        if values.lanes < lanes:
            odd.add(add_lanes(values * factors))
            continue
        for value, factor in zip(
            values.split(lanes), factors.spread(values.lanes).split(lanes), strict=True
        ):
            chain, turn = sums[turn % len(sums)], turn + 1
            chain.set(fma(value, factor, chain.get()))
