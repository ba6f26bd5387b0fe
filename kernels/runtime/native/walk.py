"""Running one thread's part of a nest: plane by plane, and in tiles if operands are staged."""

from qrun.kernels.runtime.layout import COLUMNS, ROWS, Nest, NestOperand
from qrun.kernels.runtime.native.axes import (
    copy_nest,
    new_nest,
    set_plane,
)
from qrun.kernels.runtime.native.objects import new_shape
from qrun.kernels.runtime.native.primitives import address_of, call, cast_to, jitted, stack_words
from qrun.kernels.runtime.structs import WORD_BYTES
from qrun.kernels.vector.memory import LINE

BUFFER_BYTES = 64 * 1024  # for each staged operand
ALL_BUFFERS_BYTES = 256 * 1024  # with many operands, each gets less
ROW_TILE_BYTES = 4 * 1024  # all operands' tiles stay in the first-level cache
TRANSPOSED_RUNS = 128  # a buffer holds so many pieces that are read from a transposed operand
CROWDED_STRIDE = 1024  # rows so far apart share few sets of the cache, unlike those of a buffer
as_nest, new_buffers = cast_to(Nest), stack_words()


@jitted
def _boundary(length: int, part: int, parts: int) -> int:
    """Long axes are cut at whole cache lines, so that threads do not write to the same one."""
    exact = length * part // parts
    return exact & -LINE if part < parts and length >= 16 * LINE * parts else exact


@jitted
def _advance(nest: Nest, axis: int, distance: int) -> None:
    for k in range(nest.operand_count):
        nest.operands[k].data += distance * nest.operands[k].strides[axis]


def walk(address: int, part: int, parts: int) -> None:
    nest, positions = new_nest(as_nest(address).operand_count), new_shape()
    copy_nest(nest, as_nest(address))
    if parts > 1:
        length = nest.lengths[nest.split_axis]
        first = _boundary(length, part, parts)
        nest.lengths[nest.split_axis] = _boundary(length, part + 1, parts) - first
        _advance(nest, nest.split_axis, first)
        nest.operands[0].data += part * nest.part_offset
    outer_axes = nest.depth - 2
    for i in range(outer_axes):
        positions[i] = 0
    while True:
        if nest.staged_count:
            _run_tiles(nest)
        else:
            call(nest.kernel, nest)
        for i in range(outer_axes):
            move = 1 if positions[i] + 1 < nest.lengths[i + 2] else -positions[i]
            positions[i] += move
            _advance(nest, i + 2, move)
            if move == 1:
                break
        else:
            return


@jitted
def _tile_shape(nest: Nest, buffer_bytes: int) -> tuple[int, int]:
    rows, columns = nest.lengths[ROWS], nest.lengths[COLUMNS]
    widest, transposed = 1, False
    for k in range(nest.operand_count):
        operand = nest.operands[k]
        if operand.is_staged:
            widest = max(widest, operand.item_size)
            transposed |= 0 < abs(operand.strides[ROWS]) < abs(operand.strides[COLUMNS])
    if transposed and columns * widest > LINE and rows * widest > LINE:
        height = min(rows, buffer_bytes // TRANSPOSED_RUNS // widest)
        return height, min(columns, (buffer_bytes // height - LINE) // widest & -16)
    elements = ROW_TILE_BYTES // widest
    width = min(columns, elements // rows if transposed and rows < columns else elements)
    return elements // width, width


@jitted
def _corner(operand: NestOperand, top: int, left: int) -> int:
    return operand.data + top * operand.strides[ROWS] + left * operand.strides[COLUMNS]


@jitted
def _copy_staged(nest: Nest, tile: Nest, k: int, corner: int, copy: Nest) -> None:
    """Copy an input into its buffer, or the output out of its buffer. `copy` is scratch space."""
    strided, buffer = nest.operands[k], tile.operands[k]
    copy.lengths[ROWS], copy.lengths[COLUMNS] = tile.lengths[ROWS], tile.lengths[COLUMNS]
    set_plane(copy.operands[0 if k else 1], buffer.data, buffer.strides[ROWS], strided.item_size)
    set_plane(copy.operands[1 if k else 0], corner, strided.strides[ROWS], strided.strides[COLUMNS])
    call(nest.addresses.copy_kernels[strided.item_size], copy)


@jitted
def _run_kernel(kernel: int, tile: Nest, operand_count: int) -> None:
    """As one long row, if every operand's rows follow one another."""
    height, width = tile.lengths[ROWS], tile.lengths[COLUMNS]
    is_flat = True
    for k in range(operand_count):
        is_flat &= tile.operands[k].strides[ROWS] == width * tile.operands[k].strides[COLUMNS]
    if is_flat:
        tile.lengths[ROWS], tile.lengths[COLUMNS] = 1, height * width
    call(kernel, tile)
    tile.lengths[ROWS], tile.lengths[COLUMNS] = height, width


@jitted
def _run_tiles(nest: Nest) -> None:
    count, output = nest.operand_count, nest.operands[0]
    buffer_bytes = min(BUFFER_BYTES, ALL_BUFFERS_BYTES // nest.staged_count & -ROW_TILE_BYTES)
    buffer_bytes = max(buffer_bytes, ROW_TILE_BYTES)
    buffers = address_of(new_buffers(nest.staged_count * buffer_bytes // WORD_BYTES))
    tile, copy = new_nest(count), new_nest(2)
    tile.params = nest.params
    rows, columns = nest.lengths[ROWS], nest.lengths[COLUMNS]
    height, width = _tile_shape(nest, buffer_bytes)
    # A plain copy needs no buffer: the copy kernel can write the output itself.
    is_direct = nest.overload.only_copies != 0 and not output.is_staged
    is_direct &= output.strides[ROWS] % CROWDED_STRIDE != 0
    kernel = nest.addresses.copy_kernels[output.item_size] if is_direct else nest.kernel
    for top in range(0, rows, height):
        for left in range(0, columns, width):
            tile.lengths[ROWS] = min(height, rows - top)
            tile.lengths[COLUMNS] = min(width, columns - left)
            buffer = buffers
            for k in range(count):
                operand, size = nest.operands[k], nest.operands[k].item_size
                corner = _corner(operand, top, left)
                if operand.is_staged and not is_direct:
                    set_plane(tile.operands[k], buffer, size * tile.lengths[COLUMNS], size)
                    buffer += buffer_bytes
                    if k:
                        _copy_staged(nest, tile, k, corner, copy)
                else:
                    strides = operand.strides
                    set_plane(tile.operands[k], corner, strides[ROWS], strides[COLUMNS])
            _run_kernel(kernel, tile, count)
            if output.is_staged:
                _copy_staged(nest, tile, 0, _corner(output, top, left), copy)
