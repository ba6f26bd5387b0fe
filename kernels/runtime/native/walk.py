"""Running a nest: one thread's part of it, plane by plane, through tiles where it needs them."""

from qrun.kernels.runtime.layout import (
    AXES,
    AXIS_WORDS,
    COLUMNS,
    FRAME_WORDS,
    ITEM_SIZES,
    LENGTH,
    MOVERS,
    ONLY_MOVES,
    OPERANDS,
    POINTERS,
    ROWS,
    SOURCE,
    STRIDES,
)
from qrun.kernels.runtime.native.axes import (
    DEPTH,
    ENTRY,
    HEADER_WORDS,
    KERNEL,
    PART_OFFSET,
    RUNTIME,
    SPLIT_AXIS,
    STAGED,
    axis_at,
    copy_words,
    nest_space,
)
from qrun.kernels.runtime.native.primitives import (
    Words,
    address_of,
    call,
    jitted,
    shifted,
    stack_words,
    words,
)
from qrun.kernels.vector.memory import LINE

BUFFER_BYTES = 64 * 1024
ROW_TILE_BYTES = 4 * 1024  # all operands' tiles stay in the first-level cache
TRANSPOSED_RUN_BYTES = 512  # how much of a transposed operand is read in one piece
CROWDED_STRIDE = 1024  # rows so far apart share few sets of the cache, unlike those of a buffer
buffer_space = stack_words(OPERANDS * BUFFER_BYTES // 8)
frame_space = stack_words(FRAME_WORDS)


@jitted
def _boundary(length: int, part: int, parts: int) -> int:
    """Long axes are cut at whole cache lines, so that threads do not write to the same one."""
    exact = length * part // parts
    return exact & -LINE if part < parts and length >= 16 * LINE * parts else exact


def walk(address: int, part: int, parts: int) -> None:
    whole = words(address)
    nest = shifted(nest_space(), HEADER_WORDS)
    copy_words(nest, whole, -HEADER_WORDS, AXES + whole[DEPTH] * AXIS_WORDS)
    if parts > 1:
        axis = axis_at(nest, nest[SPLIT_AXIS])
        first = _boundary(axis[LENGTH], part, parts)
        axis[LENGTH] = _boundary(axis[LENGTH], part + 1, parts) - first
        for k in range(OPERANDS):
            nest[POINTERS + k] += first * axis[STRIDES + k]
        nest[POINTERS] += part * nest[PART_OFFSET]
    position = SOURCE  # no longer needed once the nest is planned
    for depth in range(2, nest[DEPTH]):
        axis_at(nest, depth)[position] = 0
    while True:
        if nest[STAGED]:
            _run_tiles(nest)
        else:
            call(nest[KERNEL], nest)
        for depth in range(2, nest[DEPTH]):
            axis = axis_at(nest, depth)
            move = 1 if axis[position] + 1 < axis[LENGTH] else -axis[position]
            axis[position] += move
            for k in range(OPERANDS):
                nest[POINTERS + k] += move * axis[STRIDES + k]
            if move == 1:
                break
        else:
            return


@jitted
def _tile_shape(nest: Words, sizes: Words) -> tuple[int, int]:
    rows, columns = nest[ROWS + LENGTH], nest[COLUMNS + LENGTH]
    widest, transposed = 1, False
    for k in range(OPERANDS):
        if nest[STAGED] >> k & 1:
            widest = max(widest, sizes[k])
            transposed |= 0 < abs(nest[ROWS + STRIDES + k]) < abs(nest[COLUMNS + STRIDES + k])
    if transposed and columns * widest > LINE and rows * widest > LINE:
        height = min(rows, TRANSPOSED_RUN_BYTES // widest)
        return height, min(columns, (BUFFER_BYTES // height - LINE) // widest & -16)
    elements = ROW_TILE_BYTES // widest
    width = min(columns, elements // rows if transposed and rows < columns else elements)
    return elements // width, width


@jitted
def _move(mover: int, tile: Words, k: int, nest: Words, address: int) -> None:
    """Copy operand `k` into its buffer, or the output out of its own."""
    frame = frame_space()
    buffered, strided = (0, 1) if k else (1, 0)
    frame[POINTERS + buffered], frame[POINTERS + strided] = tile[POINTERS + k], address
    for axis in (COLUMNS, ROWS):
        frame[axis + LENGTH] = tile[axis + LENGTH]
        frame[axis + STRIDES + buffered] = tile[axis + STRIDES + k]
        frame[axis + STRIDES + strided] = nest[axis + STRIDES + k]
    call(mover, frame)


@jitted
def _run_kernel(kernel: int, tile: Words) -> None:
    """As one long row, if every operand's rows follow one another."""
    height, width = tile[ROWS + LENGTH], tile[COLUMNS + LENGTH]
    flat = True
    for k in range(STRIDES, STRIDES + OPERANDS):
        flat &= tile[ROWS + k] == width * tile[COLUMNS + k]
    if flat:
        tile[ROWS + LENGTH], tile[COLUMNS + LENGTH] = 1, height * width
    call(kernel, tile)
    tile[ROWS + LENGTH], tile[COLUMNS + LENGTH] = height, width


@jitted
def _run_tiles(nest: Words) -> None:
    sizes = shifted(words(nest[ENTRY]), ITEM_SIZES)
    movers = shifted(words(nest[RUNTIME]), MOVERS)
    buffers, tile = address_of(buffer_space()), frame_space()
    copy_words(tile, nest, 0, FRAME_WORDS)
    rows, columns = nest[ROWS + LENGTH], nest[COLUMNS + LENGTH]
    height, width = _tile_shape(nest, sizes)
    is_direct = words(nest[ENTRY])[ONLY_MOVES] != 0 and nest[STAGED] == 1 << 1
    is_direct &= nest[ROWS + STRIDES] % CROWDED_STRIDE != 0
    for top in range(0, rows, height):
        for left in range(0, columns, width):
            tile[ROWS + LENGTH] = min(height, rows - top)
            tile[COLUMNS + LENGTH] = min(width, columns - left)
            address = 0
            for k in range(OPERANDS - 1, -1, -1):
                address = nest[POINTERS + k] + top * nest[ROWS + STRIDES + k]
                address += left * nest[COLUMNS + STRIDES + k]
                tile[POINTERS + k] = address
                if nest[STAGED] >> k & 1 and not is_direct:
                    tile[POINTERS + k] = buffers + k * BUFFER_BYTES
                    tile[COLUMNS + STRIDES + k] = sizes[k]
                    tile[ROWS + STRIDES + k] = sizes[k] * tile[COLUMNS + LENGTH]
                    if k:
                        _move(movers[sizes[k]], tile, k, nest, address)
            _run_kernel(movers[sizes[0]] if is_direct else nest[KERNEL], tile)
            if nest[STAGED] & 1:
                _move(movers[sizes[0]], tile, 0, nest, address)
