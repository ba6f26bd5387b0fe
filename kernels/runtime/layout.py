"""The arrays of 64-bit words through which Python, the driver and the kernels talk."""

from enum import IntEnum

OPERANDS = 4  # the output, which is operand 0, and up to three inputs
MAX_PARAMS = 4
MAX_AXES = 64  # NumPy's limit

# A frame describes one call of a kernel: addresses, float64 parameters, then two axes.
POINTERS = 0
PARAMS = POINTERS + OPERANDS
AXES = PARAMS + MAX_PARAMS
# An axis, innermost first: its length, each operand's stride in bytes, and its place in the shape.
LENGTH, STRIDES, SOURCE = 0, 1, 1 + OPERANDS
AXIS_WORDS = SOURCE + 1
COLUMNS, ROWS = AXES, AXES + AXIS_WORDS
FRAME_WORDS = AXES + 2 * AXIS_WORDS

# An entry describes a compiled kernel. The entries of an op form a linked list.
(
    NEXT,
    KEY,  # the operands' type codes and the variant, as the driver computes them
    KERNEL,
    DESCRIPTOR,  # NumPy's dtype object for a new output
    COST,  # estimated picoseconds per element
    SMALLEST,  # the range that a Python integer must lie in
    LARGEST,
    ONLY_MOVES,  # whether the output is the input, bit for bit
    ITEM_SIZES,
) = range(9)
BLOCK_LENGTHS = ITEM_SIZES + OPERANDS  # each operand's elements in a block, for packed formats
ENTRY_WORDS = BLOCK_LENGTHS + OPERANDS

# A key's low bits name a variant of the kernel. A map's variant has a field for each operand:
# its step's place in `STEPS`, or one more for any other step.
STEPS = (1, 0, -1, 2, 3, 4)
PAST_CACHES = len(STEPS) + 1  # in the output's field: its step is 1, and it bypasses the caches
STEP_BITS = 3
VARIANT_BITS = OPERANDS * STEP_BITS
# A reduction's variants go straight to the output, to 8-byte partial results, and on from those.
DIRECT, TO_PARTIALS, FROM_PARTIALS = range(3)
PARTIAL_BYTES, MOST_TOTALS = 8, 6
# Further bits say how lines of terms lie, and whether the kernel's columns are apart in memory.
ALONG, DOWN, STRIDED = 4, 8, 16
RESCALED = 32  # a reduction's second attempt, after a sum may have left the range
REPEATED = 8  # shifted by an operand's number, from 2: it is the same in all the kernel's columns
BUFFERED = 128  # a line is short enough to hold in its working type
BUFFERED_LENGTH = 4096
# A reduction has one parameter. The other words hold the terms of each result, the planes that
# they lie in, and the address of the axes that lead from plane to plane.
TERMS, PLANES, PLANE_AXES = range(PARAMS + 1, PARAMS + 4)
DOUBT = POINTERS + 3  # in place of a third input: where to ask for the second attempt

# A gather's parameters: the axis that indices pick from, and where to report one outside it.
AXIS_LENGTH, AXIS_STRIDE, COMPLAINT = range(PARAMS, PARAMS + 3)
ONLY_CHECKS = 1  # its variant that reads the indices, and writes nothing

# The runtime is one per process: addresses that cached code cannot hold as constants.
(
    ARRAY_TYPE,
    FLOAT_TYPE,
    INT_TYPE,
    TUPLE_TYPE,
    NONE,
    NEW_ARRAY,
    UNWRAP_SCALAR,
    WALK,
    POOL,
    MOVERS,  # indexed by item size
) = range(10)
RUNTIME_WORDS = MOVERS + 9

# An op's table is what the driver is given.
(
    RUNTIME,
    FRONT,  # the compiled function that plans a call of this loop shape
    FIRST_ENTRY,
    INPUTS,
    ARRAY_INPUTS,  # so many first inputs may not be Python numbers
    NEEDS_VALUES,  # a reduction that has no result for an empty axis
    USES_INDICES,
    TABLE_WORDS,
) = range(8)

# A call's arguments are Python objects in these slots, after the operands', or else zero.
AXIS, KEEPDIMS, FORMAT, NUMBERS = range(OPERANDS, OPERANDS + 4)
SLOTS = NUMBERS + MAX_PARAMS

# A public function's description, from which compiled code binds its arguments.
(
    TABLE,
    TABLES,  # or else a dict of their addresses, by format
    IN_PYTHON,  # the function that takes every call that is out of the ordinary
    THREAD_LIMIT,
    AS_ARRAY,
    SCALAR_TYPE,
    BOOL_TYPE,
    POSITIVE,  # whether its numbers must be positive and finite
    POSITIONAL,  # how many parameters may be given by position
    PARAMETER_COUNT,
    PARAMETERS,
) = range(11)
NAME, SLOT, DEFAULT, PARAMETER_WORDS = range(4)


class Status(IntEnum):
    """Why the driver did nothing. A negative status is minus a key that has no entry yet."""

    DONE = 0
    UNUSUAL_ARGUMENTS = 1
    SHAPES_DIFFER = 2
    READ_ONLY = 3
    OVERLAP = 4
    NUMBER_TOO_LARGE = 5
    NO_MOVER = 6
    NO_VALUES = 7
    NOT_CONTIGUOUS = 8
    NO_MEMORY = 9
    BAD_INDEX = 10
    BAD_PARAMETER = 11
