"""The words through which a matrix product's front, its blocking and its kernels talk.

A product's frame has the result's rows and columns. The depth is the axis that is summed over.
Operands are multiplied as words: one float, or four int8 values that are neighbours in depth.
"""

from qrun.kernels.runtime.layout import PARAMS

# The kernels, by their variant. Another bit says that the inputs have changed places.
PACK_LEFT, PACK_PANELS, PACK_COLUMNS, TILES, CONVERTING_TILES, DOTS, FINISH = range(1, 8)
CARRY, FINISH_TOTALS = 8, 9  # a deep product's sums are carried into totals of 8 bytes
SWAPPED = 16

# The parameters in a kernel's frame. The depth counts words.
ALPHA, BETA = range(2)
DEPTH_WORD = PARAMS + 2

# Traits are what the front must know of the dtypes and the CPU. Variant 0 is their address.
(
    BLOCKING,  # the address of the loop over blocks
    WORD_BYTES,
    GROUP,  # elements in a word
    LANES,
    PANEL,  # the columns of a full tile
    READS_RAGGED,  # whether tiles can read rows that end inside a vector
    IS_WORDS,  # by operand: whether it needs no converting
) = range(7)
TRAIT_WORDS = IS_WORDS + 3

# A job is the plan of one call. A step that is not needed has no kernel.
(
    TRAITS,
    SCALES,  # alpha, then beta
    _,
    DEPTH_LENGTH,
    DEPTH_STRIDES,  # the left input's, then the right one's
    _,
    LEFT_PACKER,
    RIGHT_PACKER,
    MULTIPLIER,
    CARRIER,
    FINISHER,
    USES_DOTS,
    BLOCK_ROWS,
    BLOCK_COLUMNS,
    BLOCK_DEPTH,
    BLOCKS_PER_CARRY,
    WORKSPACES,  # the address of theirs, each of which is zero while a thread has it
    WORKSPACE_COUNT,  # zero if the stack is enough
    JOB_WORDS,
) = range(19)
TILE_ROWS, MOST_DOT_COLUMNS, TOTAL_BYTES = 6, 4, 8
