"""Dot products of a few blocks, as pairs of vectors whose products add up to the result."""

from operator import add

from qrun.kernels.core.dtypes import FLOAT32, INT16, INT32, UINT8, DType, is_bfloat16
from qrun.kernels.quant.blocks.format import BlockFormat
from qrun.kernels.quant.blocks.kernel.packing import Blocks
from qrun.kernels.vector.control import loop
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load
from qrun.kernels.vector.shuffles import opaque, reduce_rows
from qrun.kernels.vector.small_integers import (
    LARGEST_UNSATURATED,
    dot_bytes,
    dot_pairs,
    dot_words,
    dots_in_pairs,
)
from qrun.kernels.vector.spilled import Spilled
from qrun.kernels.vector.trace import has_avx512, register_bytes
from qrun.kernels.vector.values import Vector, add_pairwise, constant, register_lanes

type Terms = list[tuple[Vector, Vector]]
PAIRED = 32  # the values that `dot_pairs` takes
SUMMED = 16  # those that each of q8_K's sums covers
LARGEST_LATE_LIFT = 32


def per_lane(by_group: Vector, group: int, indices: range) -> Vector:
    """For each index, the entry of its group."""
    if by_group.lanes == 1:
        return by_group
    return by_group.pick(i // group for i in indices)


def has_short_blocks(format: BlockFormat) -> bool:
    return format.values == PAIRED


def rows_at_once(format: BlockFormat) -> int:
    """How many rows can be multiplied side by side, or zero where the terms would mix them up.

    Short blocks then give one term for each row. Any further term has one lane for each row.
    """
    return register_lanes(FLOAT32) if dots_in_pairs() and format.values >= PAIRED else 0


def block_terms(x: Blocks, y: Blocks) -> Terms:
    if not dots_in_pairs():
        return _terms_by_fours(x, y)
    return (_short_blocks_in_pairs if has_short_blocks(x.format) else _long_blocks_in_pairs)(x, y)


def _short_blocks_in_pairs(x: Blocks, y: Blocks) -> Terms:
    format, (scales, minima) = x.format, x.scales()
    factors = Spilled(scales * y.scales()[0])  # a load spreads a lane for less than a shuffle does
    terms = []
    for block in range(x.count):
        indices = range(block * PAIRED, (block + 1) * PAIRED)
        ours, theirs = (
            x.levels(indices) if format.lift else x.raised_levels(indices),
            y.levels(indices),
        )
        if format.lift > LARGEST_UNSATURATED:
            halves = zip(ours.split(PAIRED // 2), theirs.split(PAIRED // 2), strict=True)
            products = add_pairwise(
                [dot_words(convert(a, INT16), convert(b, INT16)) for a, b in halves]
            )
        else:
            products = dot_words(dot_pairs(ours, theirs), constant(1, INT16, PAIRED // 2))
        terms.append((convert(products, FLOAT32), factors[block]))
    return terms if minima is None else [*terms, (minima, convert(y.field("s"), FLOAT32))]


def _lifts_late(format: BlockFormat) -> bool:
    """Whether to multiply the raised levels, and only afterwards subtract `lift * sum(y)`."""
    return 0 < format.lift <= LARGEST_LATE_LIFT


def long_blocks_at_once(format: BlockFormat) -> int:
    """Blocks whose lift is subtracted late share the cost of adding up their lanes."""
    return register_lanes(INT32) if dots_in_pairs() and _lifts_late(format) else 1


def _whole_totals(x: Blocks, y: Blocks) -> list[Vector]:
    """One block's integer sums, with its groups' scales applied: for `d`, and for any `dmin`."""
    format, runs = x.format, range(0, x.format.values, SUMMED)
    levels = x.raised_levels if _lifts_late(format) or not format.lift else x.levels
    chunks = (range(start, start + PAIRED) for start in runs[::2])
    pairs = [dot_pairs(levels(indices), y.levels(indices)) for indices in chunks]
    sums = y.array("sums")
    if format.scales:
        scales, *minima = (
            per_lane(stored, format.group, runs) for stored in x.stored_scales(INT16)
        )
        # Each half of a register holds the scales that it needs, so no shuffle crosses the middle.
        table = opaque(scales.pick([*range(0, len(runs), 2), *range(1, len(runs), 2)]))
        total = add_pairwise(
            [dot_words(run, table.pick([n] * 8 + [n + 8] * 8)) for n, run in enumerate(pairs)]
        )
        if _lifts_late(format):
            total -= dot_words(sums, scales * format.lift)
        return [total, *(dot_words(sums, minimum) for minimum in minima)]
    # The codes are so small that all their products fit in 16 bits.
    return [dot_words(add_pairwise(pairs) - sums * format.lift, constant(1, INT16, len(runs)))]


def _long_blocks_in_pairs(x: Blocks, y: Blocks) -> Terms:
    # The lift is subtracted in other lanes than it was added in. Floats would lose digits as those
    # cancel, so the lanes are added up as integers first.
    if x.count > 1 or _lifts_late(x.format):
        blank = constant(0, INT32, register_lanes(INT32))
        held = [Spilled(blank, x.count) for _ in range(1 + ("dmin" in x.format.fields))]
        with loop(0, x.count) as i:
            for spilled, total in zip(held, _whole_totals(x.nth(i), y.nth(i)), strict=True):
                spilled.put(i, total)
        totals = [reduce_rows([each.get(i) for i in range(x.count)], add) for each in held]
    else:
        totals = _whole_totals(x, y)
    factors = [x.floats("d"), *(-x.floats("dmin") for _ in totals[1:])]
    pairs = zip(totals, factors, strict=True)
    return [(convert(total, FLOAT32), factor * y.floats("d")) for total, factor in pairs]


def _terms_by_fours(x: Blocks, y: Blocks) -> Terms:
    format, values = x.format, x.count * x.format.values
    chunk = min(values, max(32, register_bytes()))
    scales, minima = x.scales()
    y_scales = y.scales()[0]
    scales = scales * y_scales
    has_sums = "sums" in y.format.fields
    # Lifting the levels added lift * sum(y). Taking that off in floats is quicker, but cancels,
    # and so needs the many short sums that wide registers give.
    lifts_late = has_sums and _lifts_late(format) and has_avx512()
    terms: Terms = []
    products: Vector | None = None
    for start in range(0, values, chunk):
        indices = range(start, start + chunk)
        others = y.levels(indices)
        if format.lift and not lifts_late:
            lifted = dot_bytes(constant(format.lift, UINT8, chunk), others, format.lift)
            products = -lifted if products is None else products - lifted
        products = dot_bytes(
            x.raised_levels(indices), others, format.largest_raised_level, products
        )
        if format.group <= chunk or indices.stop == values:
            terms.append((convert(products, FLOAT32), per_lane(scales, format.group, indices[::4])))
            products = None
    if has_sums and (minima is not None or lifts_late):
        factors = scales * -format.lift if minima is None else minima * y_scales
        terms.append(
            (
                convert(y.array("sums"), FLOAT32),
                per_lane(factors, format.group, range(0, values, 16)),
            )
        )
    elif minima is not None:
        terms.append((minima, convert(y.field("s"), FLOAT32)))
    return terms


def plain_terms(dtype: DType, x: Vector, y: Vector, count: int) -> Terms:
    if is_bfloat16(dtype) and count > register_lanes(FLOAT32):
        # The order of the terms is free, so pairs are split where they lie.
        x, y = (load(address, INT32, count // 2) for address in (x, y))
        halves = [(x << 16, y << 16), (x & -0x10000, y & -0x10000)]
        return [(left.view(FLOAT32), right.view(FLOAT32)) for left, right in halves]
    return [(convert(load(x, dtype, count), FLOAT32), convert(load(y, dtype, count), FLOAT32))]
