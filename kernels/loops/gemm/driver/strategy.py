"""How to go about one matrix product: which way round, which kernels, and what size of block."""

from qrun.kernels.loops.gemm import layout as gemm
from qrun.kernels.loops.gemm.driver.blocking import round_up
from qrun.kernels.runtime.layout import (
    COLUMNS,
    ITEM_SIZES,
    KERNEL,
    KEY,
    LENGTH,
    POINTERS,
    ROWS,
    STRIDES,
)
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native.axes import DEPTH, ENTRY, axis_at, move_inwards
from qrun.kernels.runtime.native.primitives import Words, jitted, shifted, words

RIGHT_BLOCK_BYTES = 384 * 1024  # stays in the second-level cache while rows of the left go by
LEFT_BLOCK_BYTES, NARROW_LEFT_BLOCK_BYTES = 2048 * 1024, 32 * 1024
TILE_DEPTH_BYTES, DOT_DEPTH_BYTES = 2048, 8192
SMALL_BYTES = 64 * 1024  # an input that is as quick to read where it lies as packed
FEW_ROWS, STREAMED_DEPTH = 12, 8  # so few rows do not pay for packing, but read streams instead
BUFFERED_ROWS = 768
# So many blocks' sums lose little to rounding, and cannot wrap. Streamed blocks have lost less.
BLOCKS_PER_CARRY, STREAMED_BLOCKS_PER_CARRY = 8, 32


@jitted
def _swap(nest: Words, job: Words) -> None:
    """To the transposed product, which has the inputs in the other order."""
    move_inwards(nest, 1, 0)
    nest[POINTERS + 1], nest[POINTERS + 2] = nest[POINTERS + 2], nest[POINTERS + 1]
    strides = shifted(job, gemm.DEPTH_STRIDES)
    strides[0], strides[1] = strides[1], strides[0]
    for depth in range(nest[DEPTH]):
        axis = axis_at(nest, depth)
        axis[STRIDES + 1], axis[STRIDES + 2] = axis[STRIDES + 2], axis[STRIDES + 1]


@jitted
def _choose_form(nest: Words, job: Words, sizes: Words) -> tuple[bool, bool]:
    """Whether to swap the inputs, and whether to take dots. A long input is read in its order."""
    rows, columns, depth = nest[ROWS + LENGTH], nest[COLUMNS + LENGTH], job[gemm.DEPTH_LENGTH]
    traits = words(job[gemm.TRAITS])
    lanes, short, long = traits[gemm.LANES], min(rows, columns), max(rows, columns)
    is_wide = columns > rows
    if 2 * short <= lanes and depth >= 2 * lanes * traits[gemm.GROUP]:
        lies_along_depth = job[gemm.DEPTH_STRIDES + is_wide] == sizes[1 + is_wide]
        if (lies_along_depth or 2 * long <= lanes) and depth >= 8 * short * traits[gemm.GROUP]:
            return is_wide, True
        if not lies_along_depth:
            return not is_wide, False
    is_upright = abs(nest[ROWS + STRIDES]) < abs(nest[COLUMNS + STRIDES])
    if short == 1:
        between = nest[COLUMNS + STRIDES + 2] if is_wide else nest[ROWS + STRIDES + 1]
        return (between == sizes[1 + is_wide] or long >= lanes) != is_wide, False
    return is_upright, False


@jitted
def _evenly(length: int, most: int, unit: int) -> int:
    """The size of equal blocks, in whole units, that are no larger than they must be."""
    if length <= most:
        return max(length, 1)
    blocks = (length + most - 1) // most
    return ((length + blocks - 1) // blocks + unit - 1) // unit * unit


@jitted
def _element_bytes(traits: Words) -> int:
    return int(traits[gemm.WORD_BYTES]) if traits[gemm.GROUP] == 1 else 1


@jitted
def _set_depths(job: Words, rows: int, is_streamed: bool) -> None:
    if is_streamed:
        job[gemm.BLOCK_DEPTH] = STREAMED_DEPTH * (2 if rows > gemm.TILE_ROWS else 1)
        job[gemm.BLOCKS_PER_CARRY] = STREAMED_BLOCKS_PER_CARRY
    else:
        item = _element_bytes(words(job[gemm.TRAITS]))
        deepest = (DOT_DEPTH_BYTES if job[gemm.USES_DOTS] else TILE_DEPTH_BYTES) // item
        job[gemm.BLOCK_DEPTH] = _evenly(job[gemm.DEPTH_LENGTH], deepest, 64 // item)
        job[gemm.BLOCKS_PER_CARRY] = BLOCKS_PER_CARRY


@jitted
def _set_blocks(nest: Words, job: Words) -> None:
    traits, rows, columns = words(job[gemm.TRAITS]), nest[ROWS + LENGTH], nest[COLUMNS + LENGTH]
    depth, size, panel = job[gemm.DEPTH_LENGTH], traits[gemm.WORD_BYTES], traits[gemm.PANEL]
    job[gemm.BLOCK_ROWS], job[gemm.BLOCK_COLUMNS] = rows, columns
    if max(depth, 1) * max(rows, columns) * size <= NARROW_LEFT_BLOCK_BYTES:
        return
    line = round_up(job[gemm.BLOCK_DEPTH] * _element_bytes(traits), 64)
    widest = max(RIGHT_BLOCK_BYTES // line & -panel, panel)
    job[gemm.BLOCK_COLUMNS] = _evenly(columns, widest, panel)
    if job[gemm.LEFT_PACKER]:
        room = NARROW_LEFT_BLOCK_BYTES if job[gemm.USES_DOTS] else LEFT_BLOCK_BYTES
        rows = _evenly(rows, max(room // line, 48), 48)
    if job[gemm.FINISHER]:
        rows = _evenly(rows, BUFFERED_ROWS, 48)
    job[gemm.BLOCK_ROWS] = rows


@jitted
def plan(table: Words, nest: Words, job: Words) -> int:
    """Fill in the job. Returns minus the key of a kernel that is not compiled yet, or else zero."""
    traits, sizes = words(job[gemm.TRAITS]), shifted(words(nest[ENTRY]), ITEM_SIZES)
    is_swapped, uses_dots = _choose_form(nest, job, sizes)
    if is_swapped:
        _swap(nest, job)
    rows, columns, depth = nest[ROWS + LENGTH], nest[COLUMNS + LENGTH], job[gemm.DEPTH_LENGTH]
    size, strides = traits[gemm.WORD_BYTES], shifted(job, gemm.DEPTH_STRIDES)
    left_fits = traits[gemm.IS_WORDS + 1 + is_swapped] != 0
    right_fits = traits[gemm.IS_WORDS + 2 - is_swapped] != 0
    out_fits, is_streamed, multiplier = traits[gemm.IS_WORDS] != 0, False, gemm.DOTS
    if uses_dots:
        group = traits[gemm.GROUP]
        left_fits |= group > 1 and depth % group == 0  # its bytes already make whole words
        left_fits &= strides[0] * group == size
        right_fits &= strides[1] == size
    else:
        is_reused = columns > traits[gemm.PANEL] and rows * depth * size > SMALL_BYTES
        left_fits &= strides[0] == size or not is_reused
        # Each word of the right input is then used once, so it is best converted on the way.
        converts = not right_fits and traits[gemm.GROUP] == 1 and rows <= gemm.TILE_ROWS
        right_fits |= converts
        right_fits &= nest[COLUMNS + STRIDES + 2] == sizes[2 - is_swapped] or columns == 1
        right_fits &= traits[gemm.READS_RAGGED] != 0
        is_large = columns * depth * size > SMALL_BYTES
        right_fits &= not is_large or rows <= FEW_ROWS
        multiplier = gemm.CONVERTING_TILES if converts and right_fits else gemm.TILES
        is_streamed = right_fits and is_large and columns > traits[gemm.PANEL]
        out_fits &= nest[COLUMNS + STRIDES] == size or columns == 1
    job[gemm.USES_DOTS], key = uses_dots, words(nest[ENTRY])[KEY] | gemm.SWAPPED * is_swapped
    _set_depths(job, rows, is_streamed)
    is_exact = traits[gemm.GROUP] > 1 and traits[gemm.IS_WORDS] != 0  # `out` wraps as the sums do
    carries = depth > job[gemm.BLOCK_DEPTH] * job[gemm.BLOCKS_PER_CARRY] and not is_exact
    for step, variant, is_needed in (
        (gemm.LEFT_PACKER, gemm.PACK_LEFT, not left_fits),
        (gemm.RIGHT_PACKER, gemm.PACK_COLUMNS if uses_dots else gemm.PACK_PANELS, not right_fits),
        (gemm.MULTIPLIER, multiplier, True),
        (gemm.CARRIER, gemm.CARRY, carries),
        (gemm.FINISHER, gemm.FINISH_TOTALS if carries else gemm.FINISH, carries or not out_fits),
    ):
        job[step] = 0
        if is_needed:
            entry = objects.find_entry(table, key | variant)
            if not entry:
                return int(-(key | variant))
            job[step] = words(entry)[KERNEL]
    _set_blocks(nest, job)
    return 0
