"""The structs that every loop shares. An `int` also stands for a flag or an untyped address."""

from enum import IntEnum
from typing import Annotated

from qrun.kernels.runtime.structs import Inline, Pointer, Struct

MAX_AXES = 64  # NumPy's limit
COLUMNS, ROWS = 0, 1  # the two innermost axes of a nest, which a kernel loops over itself
ANY_STEP = 99  # instead of a step, where the kernel reads the stride at run time
PARTIAL_BYTES = 8  # of each total that a thread leaves for the others
MOST_TOTALS = 6  # for one result


class Status(IntEnum):
    """What a driver returns. With any but DONE, Python must remove the cause or raise an error."""

    DONE = 0
    NOT_COMPILED = 1
    UNUSUAL_ARGUMENTS = 2
    SHAPES_DIFFER = 3
    READ_ONLY = 4
    OVERLAP = 5
    NUMBER_TOO_LARGE = 6
    NO_COPY_KERNEL = 7
    NO_VALUES = 8
    NOT_CONTIGUOUS = 9
    NO_MEMORY = 10
    BAD_INDEX = 11
    BAD_PARAMETER = 12


class Stage(IntEnum):
    """Threads that share a reduced axis each write partial results, which a last kernel joins."""

    DIRECT = 0
    TO_PARTIALS = 1
    FROM_PARTIALS = 2


class Addresses(Struct):
    """One for each process. Machine code is cached, so it cannot hold these as constants."""

    array_type: int
    float_type: int
    int_type: int
    tuple_type: int
    none: int
    new_array: int
    unwrap_scalar: int
    thread_limit: int  # the context variable
    walk: int
    pool: int
    copy_kernels: Annotated[Pointer[int], Inline(9)]  # by item size; zero until compiled


class CompiledKernel(Struct):
    """An inner kernel, and the case that it was compiled for."""

    next: CompiledKernel
    code: int
    variant: int  # each loop shape has its own
    stage: int
    steps: Annotated[Pointer[int], Inline()]  # by operand


class OverloadOperand(Struct):
    type_code: int
    item_size: int
    block_length: int  # its elements in one block, for packed formats


class Overload(Struct):
    """An op for one combination of operand types, with the kernels compiled for it so far."""

    next: Overload
    first_kernel: CompiledKernel
    out_dtype: int  # NumPy's object, for a new output
    cost: int  # estimated picoseconds for each element
    smallest_integer: int  # the range that a Python integer must lie in
    largest_integer: int
    only_copies: int  # whether the output is the input, bit for bit
    traits: int  # a struct of whatever else this loop shape's driver must know
    operands: Annotated[Pointer[OverloadOperand], Inline()]


class DispatchTable(Struct):
    """One for each op: all that compiled code knows of it."""

    addresses: Addresses
    driver: int  # zero until it is loaded
    first_overload: Overload
    inputs: int
    array_inputs: int  # so many first inputs may not be Python numbers
    numbers: int  # how many numeric parameters it has


class CallArguments(Struct):
    """Python objects, or zero for an option that the function lacks."""

    axis: int
    keepdims: int
    format: int
    values: Annotated[Pointer[int], Inline()]  # `out`, each input, each numeric parameter


class NestOperand(Struct):
    data: int
    array: int  # NumPy's object, or zero for a Python number and for an `out` that was not given
    type_code: int
    item_size: int
    step: int  # the elements from column to column that the kernel may assume, or ANY_STEP
    is_staged: int  # whether it goes through a contiguous buffer, a tile at a time
    number: Annotated[Pointer[int], Inline(1)]  # a Python number's bits, which `data` points to
    strides: Annotated[Pointer[int], Inline(MAX_AXES + 2)]  # in bytes, by axis


class Nest(Struct):
    """One call as nested loops, the innermost first. It is the argument of drivers and kernels."""

    addresses: Addresses
    arguments: CallArguments
    overload: Overload
    repeats: int  # how often the work is done, for timing without Python
    result: int  # a new reference, once there is an output
    variant: int  # with `stage` and the operands' steps, this names a kernel
    stage: int
    kernel: int
    params: Pointer[float]
    job: int  # a struct of whatever else this loop shape's kernel must know
    staged_count: int
    is_long: int  # whether the work is worth releasing the interpreter's lock for
    split_axis: int  # the axis that threads share out
    part_offset: int  # the bytes from each thread's output to the next one's
    weight: int  # the elements of work behind each position of the nest
    operand_count: int
    depth: int  # the number of axes
    lengths: Annotated[Pointer[int], Inline(MAX_AXES + 2)]
    out_axes: Annotated[Pointer[int], Inline(MAX_AXES + 2)]  # which axis of the output each one is
    operands: Annotated[Pointer[NestOperand], Inline()]  # the output, then the inputs


MOST_STANDALONE_ARGUMENTS = 12


class StandaloneCall(Struct):
    """The argument of a standalone kernel. Each thread has a copy."""

    kernel: int
    part: int
    parts: int
    flag: int
    arguments: Annotated[Pointer[int], Inline(MOST_STANDALONE_ARGUMENTS)]


class BoundParameter(Struct):
    name: int  # an interned string, or zero if it cannot be given by name
    slot: int  # the word of `CallArguments` that it fills
    default: int  # zero if it has none


class BoundFunction(Struct):
    """What the binder knows of a public function."""

    table: int  # its `DispatchTable`, or zero if that depends on the format
    tables_by_format: int  # then a dict of their addresses
    in_python: int  # the function that takes every call that the binder does not
    as_array: int
    scalar_type: int
    bool_type: int
    inputs: int
    numbers: int
    needs_positive: int  # whether its numeric parameters must be positive and finite
    positional_count: int
    parameter_count: int
    parameters: Annotated[Pointer[BoundParameter], Inline()]
