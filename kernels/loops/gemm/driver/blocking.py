"""One matrix product, or one thread's part of it, in blocks that suit the caches."""

from qrun.kernels.loops.gemm import layout as gemm
from qrun.kernels.runtime.layout import COLUMNS, LENGTH, PARAMS, POINTERS, ROWS, STRIDES
from qrun.kernels.runtime.native.primitives import (
    Words,
    address_of,
    call,
    exchange,
    float_bits,
    jitted,
    stack_words,
    words,
)
from qrun.kernels.runtime.native.walk import frame_space
from qrun.kernels.vector.memory import LINE

STACK_BYTES = 64 * 1024
BUFFERED_COLUMNS = 2048  # of an output that takes its products from a buffer
type Buffers = tuple[int, int, int, int]  # for products, each input, and totals
small_workspace = stack_words(STACK_BYTES // 8)


@jitted
def round_up(length: int, unit: int) -> int:
    """To a multiple of a power of two."""
    return (length + unit - 1) & -unit


@jitted
def _padded(size: int) -> int:
    """An odd number of cache lines, so that rows of this size fall in different sets."""
    return round_up(size, LINE) | LINE


@jitted
def _place(frame: Words, k: int, start: int, row_stride: int, step: int) -> None:
    frame[POINTERS + k], frame[ROWS + STRIDES + k] = start, row_stride
    frame[COLUMNS + STRIDES + k] = step


@jitted
def _pack(
    packer: int, block: Words, k: int, source: tuple[int, int, int], shape: tuple[int, int]
) -> None:
    """Fill the buffer that is operand `k` of the block."""
    frame = frame_space()
    _place(frame, 0, block[POINTERS + k], block[ROWS + STRIDES + k], block[COLUMNS + STRIDES + k])
    _place(frame, 1, *source)
    frame[ROWS + LENGTH], frame[COLUMNS + LENGTH] = shape
    call(packer, frame)


@jitted
def _bring_left(frame: Words, block: Words, top: int, first: int, depth: int, buffer: int) -> None:
    job = words(frame[PARAMS])
    size, between, along = (
        words(job[gemm.TRAITS])[gemm.WORD_BYTES],
        frame[ROWS + STRIDES + 1],
        job[gemm.DEPTH_STRIDES],
    )
    start = frame[POINTERS + 1] + top * between + first * along
    if job[gemm.LEFT_PACKER]:
        _place(block, 1, buffer, _padded(block[gemm.DEPTH_WORD] * size), size)
        shape = block[ROWS + LENGTH], depth
        _pack(job[gemm.LEFT_PACKER], block, 1, (start, between, along), shape)
    else:
        _place(block, 1, start, between, along)


@jitted
def _bring_right(
    frame: Words, block: Words, left: int, first: int, depth: int, buffer: int
) -> None:
    job = words(frame[PARAMS])
    traits = words(job[gemm.TRAITS])
    between, along = frame[COLUMNS + STRIDES + 2], job[gemm.DEPTH_STRIDES + 1]
    start = frame[POINTERS + 2] + left * between + first * along
    size, packer = traits[gemm.WORD_BYTES], job[gemm.RIGHT_PACKER]
    source, shape = (start, between, along), (block[COLUMNS + LENGTH], depth)
    panel_row = traits[gemm.PANEL] * size
    if not packer:
        _place(block, 2, start, along, between * (1 if job[gemm.USES_DOTS] else traits[gemm.PANEL]))
    elif job[gemm.USES_DOTS]:
        column = _padded(block[gemm.DEPTH_WORD] * size)
        _place(block, 2, buffer, column, column)
        _pack(packer, block, 2, source, shape)
    else:
        panel = round_up(block[gemm.DEPTH_WORD], traits[gemm.LANES]) * panel_row + LINE
        _place(block, 2, buffer, panel_row, panel)
        _pack(packer, block, 2, source, shape)


@jitted
def _run_step(
    kernel: int, block: Words, columns: int, to: tuple[int, int, int], source: tuple[int, int, int]
) -> None:
    _place(block, 0, *to)
    _place(block, 1, *source)
    block[COLUMNS + LENGTH] = columns
    call(kernel, block)


@jitted
def _multiply_span(
    frame: Words, top: int, rows: int, start: int, columns: int, buffers: Buffers
) -> None:
    """These rows and columns of the result, over the whole depth."""
    job, block = words(frame[PARAMS]), frame_space()
    traits, finisher = words(job[gemm.TRAITS]), job[gemm.FINISHER]
    size, length = traits[gemm.WORD_BYTES], job[gemm.DEPTH_LENGTH]
    row_stride, step = frame[ROWS + STRIDES], frame[COLUMNS + STRIDES]
    out = frame[POINTERS] + top * row_stride + start * step, row_stride, step
    products = (buffers[0], _padded(columns * size), size) if finisher else out
    block[ROWS + LENGTH], block[PARAMS + gemm.ALPHA] = rows, job[gemm.SCALES + gemm.ALPHA]
    block[PARAMS + gemm.BETA] = job[gemm.SCALES + gemm.BETA]
    if finisher:
        block[PARAMS + gemm.ALPHA], block[PARAMS + gemm.BETA] = float_bits(1.0), float_bits(0.0)
    totals = buffers[3], _padded(columns * gemm.TOTAL_BYTES), gemm.TOTAL_BYTES
    first = uncarried = carries = 0
    while first < max(length, 1):
        depth = min(job[gemm.BLOCK_DEPTH], length - first)
        block[gemm.DEPTH_WORD] = depth if traits[gemm.GROUP] == 1 else (depth + size - 1) // size
        _bring_left(frame, block, top, first, depth, buffers[1])
        left = 0
        while left < columns:
            block[COLUMNS + LENGTH] = min(job[gemm.BLOCK_COLUMNS], columns - left)
            _bring_right(frame, block, start + left, first, depth, buffers[2])
            _place(block, 0, products[0] + left * products[2], products[1], products[2])
            call(job[gemm.MULTIPLIER], block)
            left += job[gemm.BLOCK_COLUMNS]
        first, uncarried = first + job[gemm.BLOCK_DEPTH], uncarried + 1
        if job[gemm.CARRIER] and (uncarried == job[gemm.BLOCKS_PER_CARRY] or first >= length):
            block[PARAMS + gemm.BETA] = float_bits(1.0 if carries else 0.0)
            _run_step(job[gemm.CARRIER], block, columns, totals, products)
            uncarried, carries = 0, carries + 1
        block[PARAMS + gemm.BETA] = float_bits(1.0)
    if finisher:
        for scale in (gemm.ALPHA, gemm.BETA):
            block[PARAMS + scale] = job[gemm.SCALES + scale]
        _run_step(finisher, block, columns, out, totals if carries else products)


@jitted
def _span_shape(frame: Words) -> tuple[int, int]:
    job, rows, columns = words(frame[PARAMS]), frame[ROWS + LENGTH], frame[COLUMNS + LENGTH]
    width = min(columns, BUFFERED_COLUMNS) if job[gemm.FINISHER] else columns
    return min(rows, job[gemm.BLOCK_ROWS]), width


@jitted
def _buffer_sizes(frame: Words) -> Buffers:
    """In bytes."""
    job, (rows, span) = words(frame[PARAMS]), _span_shape(frame)
    traits = words(job[gemm.TRAITS])
    size, lanes = traits[gemm.WORD_BYTES], traits[gemm.LANES]
    depth = min(job[gemm.BLOCK_DEPTH], job[gemm.DEPTH_LENGTH])
    line = _padded(depth * size if traits[gemm.GROUP] == 1 else depth)
    unit = lanes if job[gemm.USES_DOTS] else traits[gemm.PANEL]
    columns = round_up(min(job[gemm.BLOCK_COLUMNS], span), unit)
    return (
        rows * _padded(span * size) if job[gemm.FINISHER] else 0,
        round_up(rows, lanes) * line if job[gemm.LEFT_PACKER] else 0,
        columns * (line + LINE) if job[gemm.RIGHT_PACKER] else 0,
        rows * _padded(span * gemm.TOTAL_BYTES) if job[gemm.CARRIER] else 0,
    )


@jitted
def workspace_bytes(frame: Words) -> int:
    """Enough for any thread's part of this product, or zero if the stack has room."""
    products, left, right, totals = _buffer_sizes(frame)
    size = products + left + right + totals
    return size + LINE if size > STACK_BYTES else 0


@jitted
def _take_workspace(job: Words) -> tuple[int, int]:
    """Its place and its address. There are as many as threads, so one is free."""
    place = 0
    while True:
        address = exchange(words(job[gemm.WORKSPACES]), place, 0)
        if address:
            return place, address
        place = (place + 1) % job[gemm.WORKSPACE_COUNT]


def multiply(address: int) -> None:
    """The frame's parameter is the address of the job."""
    frame = words(address)
    job, rows, columns = words(frame[PARAMS]), frame[ROWS + LENGTH], frame[COLUMNS + LENGTH]
    height, span = _span_shape(frame)
    products, left, right, _ = _buffer_sizes(frame)
    place, borrowed = _take_workspace(job) if job[gemm.WORKSPACE_COUNT] else (0, 0)
    start = round_up(borrowed, LINE) if borrowed else address_of(small_workspace())
    buffers = start, start + products, start + products + left, start + products + left + right
    first = 0
    while first < columns:
        top = 0
        while top < rows:
            _multiply_span(
                frame, top, min(height, rows - top), first, min(span, columns - first), buffers
            )
            top += height
        first += span
    if borrowed:
        exchange(words(job[gemm.WORKSPACES]), place, borrowed)
