"""How to go about one matrix product: which way round, which kernels, and what size of block."""

from qrun.kernels.loops.gemm.driver.blocking import round_up
from qrun.kernels.loops.gemm.layout import (
    SWAPPED,
    TILE_ROWS,
    GemmJob,
    GemmTraits,
    GemmVariant,
)
from qrun.kernels.runtime.layout import COLUMNS, ROWS, Nest, Status
from qrun.kernels.runtime.native import running
from qrun.kernels.runtime.native.axes import (
    move_inwards,
)
from qrun.kernels.runtime.native.primitives import jitted, stack_words

RIGHT_BLOCK_BYTES = 384 * 1024  # stays in the second-level cache while rows of the left go by
LEFT_BLOCK_BYTES, NARROW_LEFT_BLOCK_BYTES = 2048 * 1024, 32 * 1024
TILE_DEPTH_BYTES, DOT_DEPTH_BYTES = 2048, 8192
SMALL_BYTES = 64 * 1024  # an input that is as quick to read where it lies as packed
# Packing the right input does not pay for so few rows. A few of its rows are streamed instead.
FEW_ROWS, STREAMED_DEPTH = 12, 8
BUFFERED_ROWS = 768
# So many blocks' sums lose little to rounding, and cannot wrap. Streamed blocks are shallower.
BLOCKS_PER_CARRY, STREAMED_BLOCKS_PER_CARRY = 8, 32
new_kernels = stack_words(5)


@jitted
def _swap(nest: Nest, job: GemmJob) -> None:
    """Change to the transposed product, which has the inputs in the other order."""
    move_inwards(nest, ROWS, COLUMNS)
    a, b = nest.operands[1], nest.operands[2]
    a.data, b.data, a.item_size, b.item_size = b.data, a.data, b.item_size, a.item_size
    job.left_depth_stride, job.right_depth_stride = job.right_depth_stride, job.left_depth_stride
    for axis in range(nest.depth):
        a.strides[axis], b.strides[axis] = b.strides[axis], a.strides[axis]


@jitted
def _choose_form(nest: Nest, job: GemmJob) -> tuple[bool, bool]:
    """Whether to swap the inputs, and whether to take dots. A long input is read in its order."""
    rows, columns, depth = nest.lengths[ROWS], nest.lengths[COLUMNS], job.depth
    lanes, group = job.traits.lanes, job.traits.group
    short, long, is_wide = min(rows, columns), max(rows, columns), columns > rows
    longer, output = nest.operands[2 if is_wide else 1], nest.operands[0]
    if 2 * short <= lanes and depth >= 2 * lanes * group:
        depth_stride = job.right_depth_stride if is_wide else job.left_depth_stride
        lies_along_depth = depth_stride == longer.item_size
        if (lies_along_depth or 2 * long <= lanes) and depth >= 8 * short * group:
            return is_wide, True
        if not lies_along_depth:
            return not is_wide, False
    if short == 1:
        between = longer.strides[COLUMNS if is_wide else ROWS]
        return (between == longer.item_size or long >= lanes) != is_wide, False
    return abs(output.strides[ROWS]) < abs(output.strides[COLUMNS]), False


@jitted
def _evenly(length: int, most: int, unit: int) -> int:
    """The size of equal blocks, in whole units, that are no larger than they must be."""
    if length <= most:
        return max(length, 1)
    blocks = (length + most - 1) // most
    return ((length + blocks - 1) // blocks + unit - 1) // unit * unit


@jitted
def _element_bytes(traits: GemmTraits) -> int:
    return traits.word_bytes if traits.group == 1 else 1


@jitted
def _set_depths(job: GemmJob, rows: int, is_streamed: bool) -> None:
    if is_streamed:
        job.block_depth = STREAMED_DEPTH * (2 if rows > TILE_ROWS else 1)
        job.blocks_per_carry = STREAMED_BLOCKS_PER_CARRY
    else:
        item = _element_bytes(job.traits)
        deepest = (DOT_DEPTH_BYTES if job.uses_dots else TILE_DEPTH_BYTES) // item
        job.block_depth = _evenly(job.depth, deepest, 64 // item)
        job.blocks_per_carry = BLOCKS_PER_CARRY


@jitted
def _set_blocks(nest: Nest, job: GemmJob) -> None:
    traits, rows, columns = job.traits, nest.lengths[ROWS], nest.lengths[COLUMNS]
    job.block_rows, job.block_columns = rows, columns
    if max(job.depth, 1) * max(rows, columns) * traits.word_bytes <= NARROW_LEFT_BLOCK_BYTES:
        return
    line = round_up(job.block_depth * _element_bytes(traits), 64)
    widest = max(RIGHT_BLOCK_BYTES // line & -traits.panel, traits.panel)
    job.block_columns = _evenly(columns, widest, traits.panel)
    if job.left_packer:
        room = NARROW_LEFT_BLOCK_BYTES if job.uses_dots else LEFT_BLOCK_BYTES
        rows = _evenly(rows, max(room // line, 48), 48)
    if job.finisher:
        rows = _evenly(rows, BUFFERED_ROWS, 48)
    job.block_rows = rows


@jitted
def choose_strategy(nest: Nest, job: GemmJob) -> int:
    """Fill in the job, and return a status."""
    is_swapped, uses_dots = _choose_form(nest, job)
    if is_swapped:
        _swap(nest, job)
    traits, rows, columns, depth = job.traits, nest.lengths[ROWS], nest.lengths[COLUMNS], job.depth
    size, right = traits.word_bytes, nest.operands[2]
    # An operand that fits is used where it lies. Any other goes through a buffer.
    left_fits = traits.holds_words[1 + is_swapped] != 0
    right_fits = traits.holds_words[2 - is_swapped] != 0
    out_fits, is_streamed = traits.holds_words[0] != 0, False
    multiplier, right_packer = GemmVariant.DOTS.value, GemmVariant.PACK_COLUMNS.value
    if uses_dots:
        left_fits |= traits.group > 1 and depth % traits.group == 0  # its bytes make whole words
        left_fits &= job.left_depth_stride * traits.group == size
        right_fits &= job.right_depth_stride == size
    else:
        is_reused = columns > traits.panel and rows * depth * size > SMALL_BYTES
        left_fits &= job.left_depth_stride == size or not is_reused
        # Each word of the right input is then used once, so it is best converted on the way.
        converts = not right_fits and traits.group == 1 and rows <= TILE_ROWS
        right_fits |= converts
        right_fits &= right.strides[COLUMNS] == right.item_size or columns == 1
        right_fits &= traits.reads_ragged != 0
        is_large = columns * depth * size > SMALL_BYTES
        right_fits &= not is_large or rows <= FEW_ROWS
        multiplier, right_packer = GemmVariant.TILES.value, GemmVariant.PACK_PANELS.value
        if converts and right_fits:
            multiplier = GemmVariant.CONVERTING_TILES.value
        is_streamed = right_fits and is_large and columns > traits.panel
        out_fits &= nest.operands[0].strides[COLUMNS] == size or columns == 1
    job.uses_dots = uses_dots
    _set_depths(job, rows, is_streamed)
    is_exact = traits.group > 1 and traits.holds_words[0] != 0  # `out` wraps as the sums do
    carries = depth > job.block_depth * job.blocks_per_carry and not is_exact
    finisher = GemmVariant.FINISH_TOTALS.value if carries else GemmVariant.FINISH.value
    steps = (
        (not left_fits, GemmVariant.PACK_LEFT.value),
        (not right_fits, right_packer),
        (True, multiplier),
        (carries, GemmVariant.CARRY.value),
        (carries or not out_fits, finisher),
    )
    kernels = new_kernels()
    for i in range(len(steps)):
        is_needed, variant = steps[i]
        if is_needed and running.use_kernel(nest, variant + SWAPPED * is_swapped):
            return Status.NOT_COMPILED.value
        kernels[i] = nest.kernel if is_needed else 0
    job.left_packer, job.right_packer, job.multiplier = kernels[0], kernels[1], kernels[2]
    job.carrier, job.finisher = kernels[3], kernels[4]
    _set_blocks(nest, job)
    return Status.DONE.value
