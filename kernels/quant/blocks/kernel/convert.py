"""The block loop's kernels that pack and unpack. A frame's columns are blocks."""

from collections.abc import Callable

from qrun.kernels.core.dtypes import FLOAT32, DType, storage
from qrun.kernels.loops.map.kernel import MapKernel
from qrun.kernels.quant.blocks.format import BlockFormat, CodeDescent, Rounding
from qrun.kernels.quant.blocks.kernel import search_rules  # noqa: F401 (registers its rules)
from qrun.kernels.quant.blocks.kernel.direct_rules import quantize_tile
from qrun.kernels.quant.blocks.kernel.dot_terms import per_lane
from qrun.kernels.quant.blocks.kernel.packing import Blocks
from qrun.kernels.quant.blocks.kernel.tile import LANES, BlockTile
from qrun.kernels.runtime.kernel.frame import Frame
from qrun.kernels.vector.control import loop, scratch
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load_as, store
from qrun.kernels.vector.trace import has_avx512, register_bytes
from qrun.kernels.vector.values import Vector, at_most, fma, register_lanes

SMALLEST_BLOCK = 32
LONG_GROUPS_AT_ONCE = 4


def _copy(source: DType, target: DType) -> Callable[[Vector], None]:
    return MapKernel(lambda x: x, 1, [], [source], FLOAT32, FLOAT32, target, [1, 1]).write


def _as_float32(start: Vector, source: DType, count: Vector, room: int) -> Vector:
    """The address of these values as float32, which a rule may then read many times."""
    if source == FLOAT32:
        return start
    converted = scratch(room * FLOAT32.itemsize)
    with loop(0, count, SMALLEST_BLOCK) as index:
        values = load_as(FLOAT32, start, source, index, SMALLEST_BLOCK)
        store(converted + index * FLOAT32.itemsize, values)
    return converted


def _groups_at_once(format: BlockFormat) -> int:
    if format.group > SMALLEST_BLOCK:  # a long group is work enough, and empty lanes are not free
        return LONG_GROUPS_AT_ONCE
    # Where a step waits on the last, in the descent or on a small block's divisions, more groups
    # must be in flight.
    in_flight = 4 if isinstance(format.rule, CodeDescent) else 2 if format.groups == 1 else 1
    return LANES * (in_flight if has_avx512() else 1)


def write_quantize(format: BlockFormat, source: DType, address: Vector) -> None:
    if isinstance(format.rule, Rounding):
        return _copy(source, storage(format.rule.dtype))(address)
    frame, lanes = Frame(address), _groups_at_once(format)
    blocks = lanes // format.groups
    with loop(0, frame.rows) as row, loop(0, frame.columns, blocks) as first:
        count = at_most(frame.columns - first, blocks)
        start = frame.inputs[0].at(row, first)
        values = _as_float32(start, source, count * format.values, blocks * format.values)
        quantize_tile(
            format.rule, BlockTile(format, values, frame.out.at(row, first), count, lanes)
        )
    return None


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
                scale, level = per_lane(scales, format.group, indices), convert(part, FLOAT32)
                # These products are exact, so fusing changes nothing.
                value = (
                    scale * level
                    if minima is None
                    else fma(scale, level, per_lane(minima, format.group, indices))
                )
                store(frame.out.at(row, column) + first * FLOAT32.itemsize, value)
    return None
