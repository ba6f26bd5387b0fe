"""The block loop's three kernels. A frame's columns are blocks."""

from collections.abc import Callable

from qrun.kernels.blocks import search_rules  # noqa: F401 (registers its rules)
from qrun.kernels.blocks.direct_rules import quantize_tile
from qrun.kernels.blocks.format import BlockFormat, CodeDescent, Rounding
from qrun.kernels.blocks.formats import partner_of
from qrun.kernels.blocks.packing import Blocks
from qrun.kernels.blocks.tile import LANES, Tile
from qrun.kernels.dtypes import FLOAT32, FLOAT64, DType, is_bfloat16, storage
from qrun.kernels.loops.frame import Frame
from qrun.kernels.loops.map_kernel import MapKernel
from qrun.kernels.vector.control import Variable, loop
from qrun.kernels.vector.convert import INT32, convert
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.small_integers import UINT8, dot_bytes
from qrun.kernels.vector.trace import has_avx512, register_bytes
from qrun.kernels.vector.values import (
    Vector,
    add_lanes,
    add_pairwise,
    at_most,
    constant,
    fma,
    register_lanes,
)

TILE_VALUES = 512  # of a dot product, where blocks are small
VALUES_PER_SUBTOTAL = 8192  # float32 sums are moved to float64 this often
CHAINS = 4  # independent sums, which hide the latency of adding


def _copy(source: DType, target: DType) -> Callable[[Vector], None]:
    return MapKernel(lambda x: x, 1, [], [source], source, source, target, [1, 1]).write


def write_quantize(format: BlockFormat, address: Vector) -> None:
    if isinstance(format.rule, Rounding):
        return _copy(FLOAT32, storage(format.rule.dtype))(address)
    frame = Frame(address)
    # Where a step waits on the last, in the descent or on a small block's divisions, more groups
    # must be in flight.
    in_flight = 4 if isinstance(format.rule, CodeDescent) else 2 if format.values == 32 else 1
    lanes = LANES * (in_flight if has_avx512() else 1)
    blocks = lanes // format.groups
    with loop(0, frame.rows) as row, loop(0, frame.columns, blocks) as first:
        count = at_most(frame.columns - first, blocks)
        quantize_tile(
            format.rule,
            Tile(format, frame.inputs[0].at(row, first), frame.out.at(row, first), count, lanes),
        )
    return None


def _per_lane(by_group: Vector, group: int, indices: range) -> Vector:
    """For each index, the entry of its group."""
    if by_group.lanes == 1:
        return by_group
    return by_group.pick(i // group for i in indices)


def write_dequantize(format: BlockFormat, address: Vector) -> None:
    if isinstance(format.rule, Rounding):
        return _copy(storage(format.rule.dtype), FLOAT32)(address)
    frame = Frame(address)
    chunk, lanes = min(format.values, max(32, register_bytes())), register_lanes(FLOAT32)
    with loop(0, frame.rows) as row, loop(0, frame.columns) as column:
        block = Blocks(format, frame.inputs[0].at(row, column))
        scales, minima = block.scales()
        for start in range(0, format.values, chunk):
            levels = block.levels(range(start, start + chunk))
            for first, part in zip(
                range(start, start + chunk, lanes), levels.split(lanes), strict=True
            ):
                indices = range(first, first + lanes)
                scale, level = _per_lane(scales, format.group, indices), convert(part, FLOAT32)
                # These products are exact, so fusing changes nothing.
                value = (
                    scale * level
                    if minima is None
                    else fma(scale, level, _per_lane(minima, format.group, indices))
                )
                store(frame.out.at(row, column) + first * FLOAT32.itemsize, value)
    return None


def _dot_terms(x: Blocks, y: Blocks) -> list[tuple[Vector, Vector]]:
    """Pairs of vectors whose products add up to the dot product of these blocks."""
    format, values = x.format, x.count * x.format.values
    chunk = min(values, max(32, register_bytes()))
    scales, minima = x.scales()
    y_scales = y.scales()[0]
    scales = scales * y_scales
    has_sums = "sums" in y.format.fields
    # Lifting the levels added lift * sum(y). Taking that off in floats is quicker, but cancels.
    lifts_late = has_sums and format.lift <= 32
    terms: list[tuple[Vector, Vector]] = []
    products = None
    for start in range(0, values, chunk):
        indices = range(start, start + chunk)
        others = y.levels(indices)
        if format.lift and not lifts_late:
            products = -dot_bytes(constant(format.lift, UINT8, chunk), others, format.lift)
        products = dot_bytes(
            x.raised_levels(indices), others, format.largest_raised_level, products
        )
        if format.group <= chunk or indices.stop == values:
            terms.append(
                (convert(products, FLOAT32), _per_lane(scales, format.group, indices[::4]))
            )
            products = None
    if has_sums and (minima is not None or (format.lift and lifts_late)):
        factors = scales * -format.lift if minima is None else minima * y_scales
        terms.append(
            (
                convert(y.array("sums"), FLOAT32),
                _per_lane(factors, format.group, range(0, values, 16)),
            )
        )
    elif minima is not None:
        terms.append((minima, convert(y.field("s"), FLOAT32)))
    return terms


def _plain_terms(dtype: DType, x: Vector, y: Vector, count: int) -> list[tuple[Vector, Vector]]:
    if is_bfloat16(dtype) and count > register_lanes(FLOAT32):
        # The order of the terms is free, so pairs are split where they lie.
        x, y = (load(address, INT32, count // 2) for address in (x, y))
        halves = [(x << 16, y << 16), (x & -0x10000, y & -0x10000)]
        return [(left.view(FLOAT32), right.view(FLOAT32)) for left, right in halves]
    return [(convert(load(x, dtype, count), FLOAT32), convert(load(y, dtype, count), FLOAT32))]


def write_dot(format: BlockFormat, out: DType, address: Vector) -> None:
    frame, partner = Frame(address), partner_of(format)
    lanes = register_lanes(FLOAT32)
    if isinstance(format.rule, Rounding):
        counts = [CHAINS * lanes, lanes, 1]
    else:
        counts = [1] if format.values > 32 else [TILE_VALUES // format.values, 2, 1]

    with loop(0, frame.rows) as row:
        total = Variable(constant(0, FLOAT64))
        with loop(0, frame.columns, VALUES_PER_SUBTOTAL // format.values) as first:
            stop = at_most(first + VALUES_PER_SUBTOTAL // format.values, frame.columns)
            sums = [Variable(constant(0, FLOAT32, lanes)) for _ in range(CHAINS)]
            odd, done = Variable(constant(0, FLOAT32)), first
            for count in counts:
                start, done = done, done + ((stop - done) & -count)
                with loop(start, done, count) as column:
                    x, y = (grid.at(row, column) for grid in frame.inputs[:2])
                    if isinstance(format.rule, Rounding):
                        terms = _plain_terms(storage(format.rule.dtype), x, y, count)
                    else:
                        terms = _dot_terms(Blocks(format, x, count), Blocks(partner, y, count))
                    _accumulate(terms, sums, odd)
            total.add(
                convert(add_lanes(add_pairwise([own.get() for own in sums])) + odd.get(), FLOAT64)
            )
        store(frame.out.at(row), convert(total.get(), out))


def _accumulate(terms: list[tuple[Vector, Vector]], sums: list[Variable], odd: Variable) -> None:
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
