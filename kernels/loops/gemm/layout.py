"""What the matrix product's plan, driver and kernels agree on.

A product's nest has the result's columns, its rows, and then the batches. The depth is the axis
that is summed over. Operands are multiplied as words: a word is one float, or four int8 values
that are neighbours in depth.
"""

from enum import IntEnum
from typing import Annotated

from qrun.kernels.runtime.structs import Inline, Pointer, Struct

TILE_ROWS, MOST_DOT_COLUMNS, TOTAL_BYTES = 6, 4, 8
SWAPPED = 16  # added to a variant when the inputs have changed sides


class GemmVariant(IntEnum):
    """Each step of a product is a kernel of its own."""

    PACK_LEFT = 0
    PACK_PANELS = 1
    PACK_COLUMNS = 2
    TILES = 3
    CONVERTING_TILES = 4
    DOTS = 5
    FINISH = 6
    CARRY = 7  # a deep product's sums are carried into totals of 8 bytes
    FINISH_TOTALS = 8


class GemmTraits(Struct):
    """What the driver must know of the dtypes and the CPU."""

    multiply: int  # the address of the loop over blocks
    word_bytes: int
    group: int  # the elements in a word
    lanes: int
    panel: int  # the columns of a full tile
    reads_ragged: int  # whether tiles can read rows that end inside a vector
    holds_words: Annotated[Pointer[int], Inline(3)]  # by operand: whether it needs no converting


class GemmJob(Struct):
    """The strategy for one call. A step that is not needed has zero for its kernel."""

    traits: GemmTraits
    depth: int
    left_depth_stride: int
    right_depth_stride: int
    left_packer: int
    right_packer: int
    multiplier: int
    carrier: int
    finisher: int
    uses_dots: int
    block_rows: int
    block_columns: int
    block_depth: int
    blocks_per_carry: int
    workspaces: Pointer[int]  # their addresses, each replaced by zero while a thread has it
    workspace_count: int  # zero if the stack is enough


class GemmBlock(Struct):
    """The job of a kernel, which leaves alpha times its product plus beta times the output."""

    alpha: float
    beta: float
    depth: int  # in words
