"""The arithmetic of a matrix product: blocks of the result that are held in registers.

Each kernel leaves alpha times the product plus beta times the output. A zero beta never reads it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain

from qrun.kernels.core.dtypes import FLOAT64, INT8, UINT8, DType, promote, total_type
from qrun.kernels.loops.gemm.layout import MOST_DOT_COLUMNS, TILE_ROWS, GemmBlock
from qrun.kernels.runtime.kernel.frame import Frame
from qrun.kernels.vector.control import Variable, loop, loop_while, scratch, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.floats import exact_sum
from qrun.kernels.vector.memory import has_masks, load, load_up_to, prefetch, store, store_up_to
from qrun.kernels.vector.small_integers import dot_bytes
from qrun.kernels.vector.strided import load_apart, store_apart
from qrun.kernels.vector.trace import has_avx512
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

TILE_HEIGHTS, DOT_HEIGHTS = (TILE_ROWS, 4, 2, 1), (4, 1)
CHAINS = 4  # independent sums, to hide the latency of a multiply-add
TERMS_PER_SUM = 32  # the rounding errors of more terms could exceed the promised bound
# The instruction for bytes wants one side unsigned, so the right input is packed with 128 added.
BIAS_WORD = -0x7F7F7F80


def panel_width(word: DType) -> int:
    """With six rows, this fills three quarters of the registers."""
    return register_lanes(word) * (4 if has_avx512() else 2)


def _multiply_add(left: Vector, right: Vector, total: Vector) -> Vector:
    if total.dtype.kind == "f":
        return fma(left, right, total)
    return dot_bytes(right.view(UINT8), left.spread(total.lanes).view(INT8), 255, total)


def _starts(frame: Frame, word: DType, rows: Sequence[Vector]) -> list[Vector]:
    """What each row's sums start from. For int8, that cancels what the bias will add."""
    if word.kind == "f":
        return [constant(0, word) for _ in rows]
    lanes, depth = register_lanes(word), frame.job(GemmBlock).depth
    totals = [Variable(constant(0, word, lanes)) for _ in rows]
    with loop(0, depth, lanes) as k:
        for row, total in zip(rows, totals, strict=True):
            left = load_up_to(row + k * word.itemsize, word, lanes, depth - k)
            total.set(_multiply_add(left, constant(BIAS_WORD, word, lanes), total.get()))
    return [-add_lanes(total.get()) for total in totals]


def _each_way_of_scaling(frame: Frame, word: DType, write: Callable[..., None]) -> None:
    """Trace `write` twice, for a zero beta and for any other.

    It is given `scaled(product, read)`: the value to store, where `read` loads the old output.
    """
    block = frame.job(GemmBlock)
    alpha, beta = convert(block.alpha, word), convert(block.beta, word)
    multiply_add = fma if word.kind == "f" else lambda x, y, z: x * y + z
    with when(beta == 0):
        write(lambda product, read: product * alpha)
    with when(beta != 0):
        write(lambda product, read: multiply_add(read(), beta, product * alpha))


@contextmanager
def _pieces(position: Variable, length: Vector, size: int, least: int) -> Iterator[Vector]:
    """Take `size` at a time, while at least `least` are left."""
    with loop_while(lambda: length - position.get() >= least):
        yield position.get()
        position.add(size)


@contextmanager
def _summing(sums: list[Variable], depth: Vector, step: int) -> Iterator[Vector]:
    """`loop(0, depth, step)`, in which float sums restart every few terms, for accuracy."""
    word, lanes = sums[0].get().dtype, sums[0].get().lanes
    if word.kind != "f":
        with loop(0, depth, step) as k:
            yield k
        return
    saved = scratch(len(sums) * lanes * word.itemsize)
    addresses = [saved + i * lanes * word.itemsize for i in range(len(sums))]
    with loop(0, depth, TERMS_PER_SUM * step) as first:
        with when(first > 0):
            for address, total in zip(addresses, sums, strict=True):
                store(address, total.get())
                total.set(0)
        with loop(first, at_most(first + TERMS_PER_SUM * step, depth), step) as k:
            yield k
        with when(first > 0):
            for address, total in zip(addresses, sums, strict=True):
                total.add(load(address, word, lanes))


def write_tiles(word: DType, source: DType, address: Vector) -> None:
    """Vectors of the right input's rows, times single words of the left.

    The right input holds `source`. Its step leads from panel to panel, whether it is packed or not.
    """
    frame, lanes, panel = Frame(address, inputs=2), register_lanes(word), panel_width(word)
    row = Variable(0)
    for height in TILE_HEIGHTS:
        with _pieces(row, frame.rows, height, height) as top:
            rows = [frame.inputs[0].at(top + i) for i in range(height)]
            starts, column = _starts(frame, word, rows), Variable(0)
            # With few rows, several panels at once give enough sums to hide the latency.
            several = [panel * (CHAINS // height)] if height < CHAINS else []
            for width in (*several, *range(panel, 0, -lanes)):
                with _pieces(column, frame.columns, width, width - lanes + 1) as left:
                    _tile(frame, source, rows, starts, top, left, width)


def _tile(
    frame: Frame,
    source: DType,
    rows: list[Vector],
    starts: list[Vector],
    top: Vector,
    left: Vector,
    width: int,
) -> None:
    word = starts[0].dtype
    lanes, size, right = register_lanes(word), word.itemsize, frame.inputs[1]
    columns, last = range(0, width, lanes), width - lanes
    count = at_most(frame.columns - left - last, lanes)
    corner, panel = frame.out.at(top) + left * size, panel_width(word)
    heads = [right.at(0, left // panel + j // panel) + j % panel * source.itemsize for j in columns]
    sums = [[Variable(start.spread(lanes)) for _ in columns] for start in starts]
    addresses = [
        [corner + frame.out.row_stride * i + j * size for j in columns] for i in range(len(rows))
    ]
    for row in addresses:
        for address in row:
            prefetch(address)
    with _summing(list(chain(*sums)), frame.job(GemmBlock).depth, 1) as k:
        offset = k * frame.inputs[0].step
        *whole, end = (head + k * right.row_stride for head in heads)
        loaded = [load(address, source, lanes) for address in whole]
        loaded.append(
            load_up_to(end, source, lanes, count) if has_masks(word) else load(end, source, lanes)
        )
        vectors = [convert(x, word) for x in loaded]
        for start, totals in zip(rows, sums, strict=True):
            factor = load(start + offset, word)
            for vector, total in zip(vectors, totals, strict=True):
                total.set(_multiply_add(factor, vector, total.get()))

    def write(scaled: Callable[..., Vector]) -> None:
        for (*whole, end), totals in zip(addresses, sums, strict=True):
            for address, total in zip(whole, totals, strict=False):
                store(address, scaled(total.get(), partial(load, address, word, lanes)))
            result = scaled(totals[-1].get(), partial(load_up_to, end, word, lanes, count))
            store_up_to(end, result, count)

    _each_way_of_scaling(frame, word, write)


def write_dots(word: DType, address: Vector) -> None:
    """For a result too narrow to fill vectors: they run along the depth of both inputs."""
    frame, row = Frame(address, inputs=2), Variable(0)
    for height in DOT_HEIGHTS:
        with _pieces(row, frame.rows, height, height) as top:
            rows = [frame.inputs[0].at(top + i) for i in range(height)]
            starts, column = _starts(frame, word, rows), Variable(0)
            for width in range(MOST_DOT_COLUMNS if has_avx512() else 2, 0, -1):
                with _pieces(column, frame.columns, width, width) as left:
                    _dots(frame, rows, starts, top, left, width)


def _dots(
    frame: Frame, rows: list[Vector], starts: list[Vector], top: Vector, left: Vector, width: int
) -> None:
    word, depth = starts[0].dtype, frame.job(GemmBlock).depth
    lanes = register_lanes(word)
    columns = [frame.inputs[1].at(0, left + j) for j in range(width)]
    pairs = [(i, j) for i in range(len(rows)) for j in range(width)]
    chains = max(CHAINS // len(pairs), 1)
    sums = [[Variable(constant(0, word, lanes)) for _ in pairs] for _ in range(chains)]

    def add(totals: list[Variable], k: Vector, count: Vector | None = None) -> None:
        read = partial(load, dtype=word, lanes=lanes, count=count)
        x, y = ([read(start + k * word.itemsize) for start in side] for side in (rows, columns))
        for (i, j), total in zip(pairs, totals, strict=True):
            total.set(_multiply_add(x[i], y[j], total.get()))

    whole = depth & -(chains * lanes)
    with _summing(list(chain(*sums)), whole, chains * lanes) as k:
        for turn, totals in enumerate(sums):
            add(totals, k + turn * lanes)
    with loop(whole, depth, lanes) as k:
        add(sums[0], k, at_most(depth - k, lanes))
    dots = [add_lanes(add_pairwise([t.get() for t in each])) for each in zip(*sums, strict=True)]

    def write(scaled: Callable[..., Vector]) -> None:
        for (i, j), dot in zip(pairs, dots, strict=True):
            address = frame.out.at(top + i, left + j)
            store(address, scaled(dot + starts[i], partial(load, address, word)))

    _each_way_of_scaling(frame, word, write)


def write_carry(word: DType, address: Vector) -> None:
    """Add a buffer of sums to their totals. It keeps the rounding errors, for the next carry."""
    frame, wide = Frame(address), total_type(word)
    sums, totals = frame.inputs[0].with_step(1, word), frame.out.with_step(1, wide)
    lanes, has_totals = register_lanes(wide), frame.job(GemmBlock).beta > 0
    with loop(0, frame.rows) as row, loop(0, frame.columns, lanes) as column:
        added = convert(load(sums.at(row, column), word, lanes), wide)
        before = where(has_totals, load(totals.at(row, column), wide, lanes), 0)
        total, lost = exact_sum(before, added)
        store(totals.at(row, column), total)
        is_rounded = word == FLOAT64
        left = where(abs(total) < math.inf, lost, 0) if is_rounded else constant(0, word, lanes)
        store(sums.at(row, column), left)


def write_finish(held: DType, out: DType, address: Vector) -> None:
    """From a buffer of products to an output of any dtype and strides, in the wider of the two."""
    frame, word = Frame(address), promote([held, out])
    products, step, lanes = frame.inputs[0].with_step(1, held), frame.out.step, register_lanes(word)

    def read(address: Vector, count: Vector) -> Vector:
        return convert(load_apart(address, out, lanes, step, count), word)

    def write(scaled: Callable[..., Vector]) -> None:
        with loop(0, frame.rows) as row, loop(0, frame.columns, lanes) as column:
            address, count = frame.out.at(row, column), at_most(frame.columns - column, lanes)
            product = convert(load(products.at(row, column), held, lanes), word)
            result = scaled(product, partial(read, address, count))
            store_apart(address, convert(result, out), step, count)

    _each_way_of_scaling(frame, word, write)
