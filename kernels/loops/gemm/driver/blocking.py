"""One matrix product, or one thread's part of it, in blocks that suit the caches."""

from qrun.kernels.loops.gemm.layout import (
    TOTAL_BYTES,
    GemmBlock,
    GemmJob,
    GemmTraits,
)
from qrun.kernels.runtime.compiler import native_address
from qrun.kernels.runtime.layout import COLUMNS, ROWS, Nest, NestOperand
from qrun.kernels.runtime.native.axes import (
    new_nest,
    set_plane,
)
from qrun.kernels.runtime.native.primitives import (
    address_of,
    call,
    cast_to,
    exchange,
    jitted,
    shifted,
    stack_struct,
    stack_words,
)
from qrun.kernels.runtime.structs import WORD_BYTES
from qrun.kernels.vector.memory import LINE

STACK_BYTES = 64 * 1024
BUFFERED_COLUMNS = 2048  # of an output that takes its products from a buffer
type Buffers = tuple[int, int, int, int]  # for products, each input, and totals
type StridedPlane = tuple[int, int, int]  # an address, a row stride and a step
as_job, as_nest = cast_to(GemmJob), cast_to(Nest)
new_block, small_workspace = stack_struct(GemmBlock), stack_words(STACK_BYTES // WORD_BYTES)


@jitted
def round_up(length: int, unit: int) -> int:
    """To a multiple of a power of two."""
    return (length + unit - 1) & -unit


@jitted
def _padded(size: int) -> int:
    """An odd number of cache lines, so that rows of this size fall in different sets."""
    return round_up(size, LINE) | LINE


@jitted
def _pack(packer: int, buffer: NestOperand, source: StridedPlane, lines: int, depth: int) -> None:
    frame = new_nest(2)
    set_plane(frame.operands[0], buffer.data, buffer.strides[ROWS], buffer.strides[COLUMNS])
    set_plane(frame.operands[1], *source)
    frame.lengths[ROWS], frame.lengths[COLUMNS] = lines, depth
    call(packer, frame)


@jitted
def _words_in(traits: GemmTraits, depth: int) -> int:
    return depth if traits.group == 1 else (depth + traits.group - 1) // traits.group


@jitted
def _bring_left(nest: Nest, frame: Nest, top: int, first: int, depth: int, buffer: int) -> None:
    """Point the frame at a block of the left input, after packing it if the job says so."""
    job, left = as_job(nest.job), frame.operands[1]
    size, between = job.traits.word_bytes, nest.operands[1].strides[ROWS]
    start = nest.operands[1].data + top * between + first * job.left_depth_stride
    source = start, between, job.left_depth_stride
    if job.left_packer:
        set_plane(left, buffer, _padded(_words_in(job.traits, depth) * size), size)
        _pack(job.left_packer, left, source, frame.lengths[ROWS], depth)
    else:
        set_plane(left, *source)


@jitted
def _bring_right(nest: Nest, frame: Nest, left: int, first: int, depth: int, buffer: int) -> None:
    job, right = as_job(nest.job), frame.operands[2]
    traits, between, along = job.traits, nest.operands[2].strides[COLUMNS], job.right_depth_stride
    start = nest.operands[2].data + left * between + first * along
    if not job.right_packer:
        set_plane(right, start, along, between * (1 if job.uses_dots else traits.panel))
        return
    if job.uses_dots:
        column = _padded(_words_in(traits, depth) * traits.word_bytes)
        set_plane(right, buffer, column, column)
    else:
        panel_row = traits.panel * traits.word_bytes
        panel = round_up(_words_in(traits, depth), traits.lanes) * panel_row + LINE
        set_plane(right, buffer, panel_row, panel)
    _pack(job.right_packer, right, (start, between, along), frame.lengths[COLUMNS], depth)


@jitted
def _run_step(
    kernel: int, frame: Nest, columns: int, target: StridedPlane, source: StridedPlane
) -> None:
    set_plane(frame.operands[0], *target)
    set_plane(frame.operands[1], *source)
    frame.lengths[COLUMNS] = columns
    call(kernel, frame)


@jitted
def _multiply_span(
    nest: Nest, top: int, rows: int, start: int, columns: int, buffers: Buffers
) -> None:
    """These rows and columns of the result, over the whole depth."""
    job, frame, block, output = as_job(nest.job), new_nest(3), new_block(), nest.operands[0]
    size, row_stride, step = job.traits.word_bytes, output.strides[ROWS], output.strides[COLUMNS]
    out = output.data + top * row_stride + start * step, row_stride, step
    products = (buffers[0], _padded(columns * size), size) if job.finisher else out
    totals = buffers[3], _padded(columns * TOTAL_BYTES), TOTAL_BYTES
    alpha, beta = nest.params[0], nest.params[1]
    frame.job, frame.lengths[ROWS] = address_of(block), rows
    block.alpha, block.beta = (1.0, 0.0) if job.finisher else (alpha, beta)
    first = uncarried = carries = 0
    while first < max(job.depth, 1):
        depth = min(job.block_depth, job.depth - first)
        block.depth = _words_in(job.traits, depth)
        _bring_left(nest, frame, top, first, depth, buffers[1])
        left = 0
        while left < columns:
            frame.lengths[COLUMNS] = min(job.block_columns, columns - left)
            _bring_right(nest, frame, start + left, first, depth, buffers[2])
            set_plane(frame.operands[0], products[0] + left * products[2], products[1], products[2])
            call(job.multiplier, frame)
            left += job.block_columns
        first, uncarried = first + job.block_depth, uncarried + 1
        if job.carrier and (uncarried == job.blocks_per_carry or first >= job.depth):
            block.beta = 1.0 if carries else 0.0
            _run_step(job.carrier, frame, columns, totals, products)
            uncarried, carries = 0, carries + 1
        block.beta = 1.0
    if job.finisher:
        block.alpha, block.beta = alpha, beta
        _run_step(job.finisher, frame, columns, out, totals if carries else products)


@jitted
def _span_shape(nest: Nest) -> tuple[int, int]:
    job, rows, columns = as_job(nest.job), nest.lengths[ROWS], nest.lengths[COLUMNS]
    return min(rows, job.block_rows), min(columns, BUFFERED_COLUMNS) if job.finisher else columns


@jitted
def _buffer_sizes(nest: Nest) -> Buffers:
    """In bytes."""
    job, (rows, span) = as_job(nest.job), _span_shape(nest)
    traits, depth = job.traits, min(job.block_depth, job.depth)
    line = _padded(depth * traits.word_bytes if traits.group == 1 else depth)
    columns = round_up(
        min(job.block_columns, span), traits.lanes if job.uses_dots else traits.panel
    )
    return (
        rows * _padded(span * traits.word_bytes) if job.finisher else 0,
        round_up(rows, traits.lanes) * line if job.left_packer else 0,
        columns * (line + LINE) if job.right_packer else 0,
        rows * _padded(span * TOTAL_BYTES) if job.carrier else 0,
    )


@jitted
def workspace_bytes(nest: Nest) -> int:
    """Enough for any thread's part of this product, or zero if the stack has room."""
    products, left, right, totals = _buffer_sizes(nest)
    size = products + left + right + totals
    return size + LINE if size > STACK_BYTES else 0


@jitted
def _take_workspace(job: GemmJob) -> tuple[int, int]:
    """Its number and its address. There are as many as threads, so one is free."""
    number = 0
    while True:
        address = exchange(shifted(job.workspaces, number), 0)
        if address:
            return number, address
        number = (number + 1) % job.workspace_count


def multiply(address: int) -> None:
    """The nest's kernel: the product for its rows and columns."""
    nest = as_nest(address)
    job, rows, columns = as_job(nest.job), nest.lengths[ROWS], nest.lengths[COLUMNS]
    height, span = _span_shape(nest)
    products, left, right, _ = _buffer_sizes(nest)
    number, borrowed = _take_workspace(job) if job.workspace_count else (0, 0)
    start = round_up(borrowed, LINE) if borrowed else address_of(small_workspace())
    buffers = start, start + products, start + products + left, start + products + left + right
    first = 0
    while first < columns:
        top = 0
        while top < rows:
            _multiply_span(
                nest, top, min(height, rows - top), first, min(span, columns - first), buffers
            )
            top += height
        first += span
    if borrowed:
        exchange(shifted(job.workspaces, number), borrowed)


MULTIPLY = native_address(multiply, 1)
