"""Quantizers that search for each group's scale, one group to a lane.

The arithmetic is `reference_rules`' step for step, since any other order gives other bytes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qrun.kernels.core.dtypes import FLOAT16, FLOAT32, INT8, INT32
from qrun.kernels.quant.blocks.format import (
    NEGLIGIBLE,
    CodeDescent,
    LevelSearch,
    PeakSearch,
    SpanSearch,
)
from qrun.kernels.quant.blocks.kernel.direct_rules import nearest, quantize_tile
from qrun.kernels.quant.blocks.kernel.packing import Blocks
from qrun.kernels.quant.blocks.kernel.tile import BlockTile
from qrun.kernels.vector.control import Variable, loop, when
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.floats import sqrt
from qrun.kernels.vector.shuffles import step_function
from qrun.kernels.vector.spilled import Spilled
from qrun.kernels.vector.values import (
    Vector,
    at_least,
    at_most,
    clamp,
    constant,
    from_lanes,
    join,
    where,
)

LEVEL_CELL = 8.0  # less than the closest two edges between levels are apart


@dataclass
class Search:
    tile: BlockTile

    def __post_init__(self) -> None:
        self.format, self.x = self.tile.format, self.tile.columns()
        self.zero = constant(0, FLOAT32, self.tile.lanes)

    def table(self) -> Spilled:
        return Spilled(self.zero, self.format.group)

    def sums(self, terms: Callable[[Vector, Vector], Sequence[Vector]], count: int) -> list[Vector]:
        """Over the group, in order, of what `terms` gives for each position and its values."""
        totals = [Variable(-self.zero) for _ in range(count)]
        with loop(0, self.format.group) as i:
            for total, term in zip(totals, terms(i, self.x.get(i)), strict=True):
                total.add(term)
        return [total.get() for total in totals]

    def best(self, is_better: Callable[[Vector, Vector], Vector], start: Vector) -> Vector:
        best = Variable(start)
        with loop(0, self.format.group) as i:
            best.set(where(is_better(self.x.get(i), best.get()), self.x.get(i), best.get()))
        return best.get()

    def peak(self) -> Vector:
        return self.best(lambda x, peak: abs(x) > abs(peak), self.zero)

    def write_codes(
        self, index: Vector, block: Blocks, encode: Callable[[Vector, Vector, Vector], Vector]
    ) -> None:
        """`encode` is given a group's values, its number in the block and its lane."""
        format = self.format
        codes = Spilled(constant(0, INT32, format.group), format.groups)
        with loop(0, format.groups) as group:
            lane = index * format.groups + group
            codes.put(group, convert(encode(self.tile.group(lane), group, lane), INT32))
        block.write(format.codes, codes.get(0, format.values))


def _update(condition: Vector, *changes: tuple[Variable, Vector]) -> None:
    for variable, value in changes:
        variable.set(where(condition, value, variable.get()))


def _as_half(d: Vector) -> Vector:
    return convert(convert(d, FLOAT16), FLOAT32)


def _peak_of_lanes(values: Vector, size: Callable[[Vector], Vector] = abs) -> Vector:
    """The first of the largest, or zero. NaN is passed over."""
    values = where(size(values) > 0, values, 0)
    while values.lanes > 1:
        earlier, later = (values.pick(range(side, values.lanes, 2)) for side in (0, 1))
        values = where(size(later) > size(earlier), later, earlier)
    return values


def _unless_zero(step: Vector, recoded: Vector, searched: Callable[[], Vector]) -> Vector:
    """A group whose stored scale is zero keeps the codes of its search."""
    codes = Variable(recoded)
    with when(step == 0):
        codes.set(searched())
    return codes.get()


@quantize_tile.register
def _(rule: SpanSearch, tile: BlockTile) -> None:
    search, format, top = Search(tile), tile.format, tile.format.largest_code
    weights, levels = search.table(), search.table()
    base = (
        sqrt(search.sums(lambda i, x: [x * x], 1)[0] / format.group)
        if rule.is_squared
        else search.zero
    )

    def weigh(i: Vector, x: Vector) -> list[Vector]:
        weights.put(i, base + abs(x))
        return [weights.get(i), weights.get(i) * x]

    def code(x: Vector, multiplier: Vector, origin: Vector) -> Vector:
        return clamp(nearest(multiplier * (x - origin)), 0, top)

    def error(scale: Vector, offset: Vector, level: Callable[[Vector, Vector], Vector]) -> Vector:
        def term(i: Vector, x: Vector) -> list[Vector]:
            difference = scale * level(i, x) + offset - x
            return [
                weights.get(i) * (difference * difference if rule.is_squared else abs(difference))
            ]

        return search.sums(term, 1)[0]

    sum_w, sum_x = search.sums(weigh, 2)
    high, least = (
        search.best(Vector.__gt__, search.x.get(0)),
        search.best(Vector.__lt__, search.zero),
    )
    is_flat, first = high == least, top / (high - least)
    low, scale, used_multiplier, used_origin = map(Variable, (least, 1 / first, first, least))
    best = Variable(error(scale.get(), least, lambda i, x: code(x, first, least)))
    with loop(0, rule.steps + 1) as step:
        origin = low.get()
        multiplier = (convert(step, FLOAT32) * 0.1 + rule.first + top) / (high - origin)

        def moments(i: Vector, x: Vector) -> list[Vector]:
            levels.put(i, level := code(x, multiplier, origin))
            weighted = weights.get(i) * level
            return [weighted, weighted * level, weighted * x]

        sum_l, sum_ll, sum_lx = search.sums(moments, 3)
        determinant = sum_w * sum_ll - sum_l * sum_l
        offset = (sum_ll * sum_x - sum_l * sum_lx) / determinant
        fit = where(offset > 0, sum_lx / sum_ll, (sum_w * sum_lx - sum_x * sum_l) / determinant)
        offset = at_most(offset, 0)
        new = error(fit, offset, lambda i, x: levels.get(i))
        is_better = (determinant > 0) & (new < best.get()) & ~is_flat
        _update(
            is_better,
            (best, new),
            (scale, fit),
            (low, offset),
            (used_multiplier, multiplier),
            (used_origin, origin),
        )

    scales, minima = Spilled(where(is_flat, 0, scale.get())), Spilled(-low.get())
    multipliers, origins = (
        Spilled(where(is_flat, 0, used_multiplier.get())),
        Spilled(used_origin.get()),
    )
    with tile.each_block() as (index, block):

        def stored(field: str, values: Vector) -> tuple[Vector, Vector]:
            most = _peak_of_lanes(values, lambda x: x)
            block.set(field, most / format.largest_scale)
            whole = convert(nearest(format.largest_scale / most * values), INT32) & 0xFF
            return _as_half(most / format.largest_scale), where(most > 0, whole, 0)

        (d, a), (dmin, b) = (
            stored("d", scales.get(index, format.groups)),
            stored("dmin", minima.get(index, format.groups)),
        )
        if (
            format.largest_scale == 15
        ):  # a scale that is out of range spills into the minimum's bits
            a, b = a & 15, (b | a >> 4) & 15
        a, b = at_most(a, format.largest_scale), at_most(b, format.largest_scale)
        block.write(format.scales, join([a, b]))
        steps, shifts = Spilled(d * convert(a, FLOAT32)), Spilled(dmin * convert(b, FLOAT32))

        def encode(x: Vector, group: Vector, lane: Vector) -> Vector:
            recoded = clamp(nearest((x + shifts[group]) / steps[group]), 0, top)
            return _unless_zero(
                steps[group], recoded, lambda: code(x, multipliers[lane], origins[lane])
            )

        search.write_codes(index, block, encode)


def _centred(x: Vector, zero: int) -> Vector:
    return clamp(nearest(x), -zero, zero - 1)


def _best_fit(
    search: Search,
    count: int,
    multiplier_at: Callable[[Vector], Vector],
    terms: Callable[[Vector, Vector, Vector], list[Vector]],
) -> tuple[Vector, Vector]:
    """The scale and multiplier whose levels correlate best with x, weighted by x^2."""
    scale, best, used = (Variable(search.zero) for _ in range(3))
    with loop(0, count) as turn:
        multiplier = multiplier_at(turn)
        u, v = search.sums(lambda i, x: terms(x, x * x, multiplier * x), 2)
        fit = where(v == 0, 0, u / v)
        is_better = ((v > 0) & (u * u > best.get() * v)) | (turn == 0)
        _update(is_better, (scale, fit), (best, fit * u), (used, multiplier))
    return scale.get(), used.get()


def _write_signed(
    search: Search,
    peak: Vector,
    scale: Vector,
    searched: Callable[[Vector, Vector], Vector],
    least_peak: float,
) -> None:
    """Scales whose peak is at most `least_peak` become 0; if that is above 0, so do the codes."""
    format, peaks = search.format, Spilled(peak)
    scales = Spilled(where(abs(peak) < NEGLIGIBLE, 0, scale))
    with search.tile.each_block() as (index, block):
        block_scales = scales.get(index, format.groups)
        largest = _peak_of_lanes(block_scales)
        is_blank, multiplier = abs(largest) <= least_peak, -format.scale_zero / largest
        d = where(is_blank, 0, 1 / multiplier)
        a = convert(at_most(nearest(multiplier * block_scales), format.scale_zero - 1), INT32)
        a = at_least(convert(convert(a, INT8), INT32), -format.scale_zero)
        block.set("d", d)
        block.write(
            format.scales, where(is_blank, 128 * (format.scale_zero == 128), a + format.scale_zero)
        )
        steps = Spilled(_as_half(d) * convert(a, FLOAT32))

        def encode(x: Vector, group: Vector, lane: Vector) -> Vector:
            is_empty = (abs(peaks[lane]) < NEGLIGIBLE) | (is_blank & (least_peak > 0))
            recoded = _centred(x / steps[group], format.zero)
            return (
                _unless_zero(
                    steps[group], recoded, lambda: where(is_empty, -format.zero, searched(x, lane))
                )
                + format.zero
            )

        search.write_codes(index, block, encode)


@quantize_tile.register
def _(rule: PeakSearch, tile: BlockTile) -> None:
    search, zero = Search(tile), tile.format.zero
    peak = search.peak()

    def multiplier_at(turn: Vector) -> Vector:
        tenths = where(turn == 0, 0, where(turn > rule.reach, turn, turn - 1) - rule.reach)
        return -(convert(tenths, FLOAT32) * 0.1 + zero) / peak

    def terms(x: Vector, weight: Vector, scaled: Vector) -> list[Vector]:
        level = _centred(scaled, zero)
        return [weight * x * level, weight * level * level]

    scale, used = _best_fit(search, 2 * rule.reach + 1, multiplier_at, terms)
    multipliers = Spilled(used)
    just_negligible = float(np.nextafter(np.float32(NEGLIGIBLE), np.float32(0)))
    _write_signed(
        search, peak, scale, lambda x, lane: _centred(multipliers[lane] * x, zero), just_negligible
    )


@quantize_tile.register
def _(rule: CodeDescent, tile: BlockTile) -> None:
    search, format = Search(tile), tile.format
    peak, levels = search.peak(), search.table()
    multiplier = -format.zero / peak

    def start(i: Vector, x: Vector) -> list[Vector]:
        levels.put(i, level := _centred(multiplier * x, format.zero))
        return [x * x * x * level, x * x * level * level]

    u, v = map(Variable, search.sums(start, 2))
    has_changed = Variable(~peak.is_nan())
    with loop(0, rule.passes), when(has_changed.get().any()):
        has_changed.set(False)
        with loop(0, format.group) as i:
            x, old = search.x.get(i), levels.get(i)
            rest_u, rest_v = u.get() - x * x * x * old, v.get() - x * x * old * old
            new = _centred(x * rest_v / rest_u, format.zero)
            is_new = (rest_u > 0) & (new != old)
            new_u, new_v = rest_u + x * x * x * new, rest_v + x * x * new * new
            is_better = is_new & (new_v > 0) & (new_u * new_u * v.get() > u.get() * u.get() * new_v)
            _update(is_better, (u, new_u), (v, new_v))
            levels.put(i, where(is_better, new, old))
            has_changed.set(has_changed.get() | is_better)

    def searched(x: Vector, lane: Vector) -> Vector:
        return from_lanes([levels[lane + i * tile.lanes] for i in range(format.group)])

    _write_signed(search, peak, where(v.get() > 0, u.get() / v.get(), 0), searched, 0)


@quantize_tile.register
def _(rule: LevelSearch, tile: BlockTile) -> None:
    search, format = Search(tile), tile.format
    peak, table, lowest = search.peak(), np.array(format.levels, np.float32), format.levels[0]
    edges = ((table[1:] + table[:-1]) / 2).tolist()
    first = 1 / (peak / (-lowest if rule.reach else lowest))

    def multiplier_at(turn: Vector) -> Vector:
        return where(turn == 0, first, convert(turn + (lowest - rule.reach - 1), FLOAT32) / peak)

    def terms(x: Vector, weight: Vector, scaled: Vector) -> list[Vector]:
        level = step_function(scaled, edges, format.levels, LEVEL_CELL)
        return [weight * level * x, weight * level * level]

    def code(scaled: Vector) -> Vector:
        return step_function(scaled, edges, range(len(table)), LEVEL_CELL)

    scale, _ = _best_fit(search, 2 * rule.reach + 2 if rule.reach else 1, multiplier_at, terms)
    scales = Spilled(where(abs(peak) < NEGLIGIBLE, 0, scale))
    peaks, firsts = Spilled(peak), Spilled(first)
    with tile.each_block() as (index, block):
        block_scales = scales.get(index, format.groups)
        if not format.scales:
            block.set("d", block_scales)
            codes = where(
                abs(peaks[index]) < NEGLIGIBLE, 0, code(firsts[index] * tile.group(index))
            )
            block.write(format.codes, convert(codes, INT32))
            return
        d = -_peak_of_lanes(block_scales) / format.scale_zero
        a = _centred(where(d == 0, 0, 1 / d) * block_scales, format.scale_zero)
        block.set("d", d)
        block.write(format.scales, convert(a, INT32) + format.scale_zero)
        multipliers = Spilled(where((d * a) == 0, 0, 1 / (d * a)))
        search.write_codes(index, block, lambda x, group, lane: code(multipliers[group] * x))
