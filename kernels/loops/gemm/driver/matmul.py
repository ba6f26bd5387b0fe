"""The compiled front of `matmul`. Its nest is the result's columns, its rows, then the batches."""

from qrun.kernels.core.thread_limit import MAX_THREADS
from qrun.kernels.loops.gemm import layout as gemm
from qrun.kernels.loops.gemm.driver.blocking import multiply, workspace_bytes
from qrun.kernels.loops.gemm.driver.strategy import plan
from qrun.kernels.runtime.compiler import native_address
from qrun.kernels.runtime.layout import AXIS_WORDS, COLUMNS, LENGTH, PARAMS, ROWS, STRIDES, Status
from qrun.kernels.runtime.native import objects
from qrun.kernels.runtime.native import running as driver
from qrun.kernels.runtime.native.axes import (
    DEPTH,
    KERNEL,
    RESULT,
    SPLIT_AXIS,
    WEIGHT,
    append_axis,
    axis_at,
    axis_to_split,
    copy_words,
    element_count,
)
from qrun.kernels.runtime.native.primitives import (
    Words,
    address_of,
    doubles,
    float_bits,
    jitted,
    shifted,
    stack_words,
    words,
)

LARGEST_WHOLE_SCALE = 2**31 - 1
LOAD_WEIGHT = 16  # multiply-adds that could be done while one element is fetched
ROWS_WORTH_PACKING_FOR = 256
job_space = stack_words(gemm.JOB_WORDS)
word_for_each_thread = stack_words(MAX_THREADS)


@jitted
def _result_shape(a: int, b: int, shape: Words) -> int:
    """The rank, or -1 if the inputs do not fit together."""
    first, second = objects.rank(a), objects.rank(b)
    if (
        not first
        or not second
        or objects.shape(a)[first - 1] != objects.shape(b)[max(second - 2, 0)]
    ):
        return -1
    rank = max(first, second, 2) - 2
    for i in range(rank):
        shape[i] = 1
        for array in (a, b):
            own = i - rank + objects.rank(array) - 2
            length = objects.shape(array)[own] if own >= 0 else 1
            if length != 1:
                if shape[i] != 1 and shape[i] != length:
                    return -1
                shape[i] = length
    if first > 1:
        shape[rank] = objects.shape(a)[first - 2]
        rank += 1
    if second > 1:
        shape[rank] = objects.shape(b)[second - 1]
        rank += 1
    return rank


@jitted
def _stride(array: int, axis: int) -> int:
    """Zero along an axis that is broadcast."""
    return int(objects.strides(array)[axis]) if axis >= 0 and objects.shape(array)[axis] > 1 else 0


@jitted
def _add_axes(nest: Words, job: Words, a: int, b: int, out: int) -> None:
    first, second, rank = objects.rank(a), objects.rank(b), objects.rank(out)
    for k, array, own in ((2, b, second - 1), (1, a, first - 2)):
        axis = append_axis(nest, 1)
        if objects.rank(array) > 1:
            rank -= 1
            axis[LENGTH], axis[STRIDES] = objects.shape(out)[rank], _stride(out, rank)
            axis[STRIDES + k] = _stride(array, own)
    for back in range(1, rank + 1):
        if objects.shape(out)[rank - back] != 1:
            axis = append_axis(nest, objects.shape(out)[rank - back])
            axis[STRIDES] = _stride(out, rank - back)
            axis[STRIDES + 1] = _stride(a, first - 2 - back)
            axis[STRIDES + 2] = _stride(b, second - 2 - back)
            _join_to_rows(nest)
    job[gemm.DEPTH_LENGTH] = objects.shape(a)[first - 1]
    job[gemm.DEPTH_STRIDES] = objects.strides(a)[first - 1]
    job[gemm.DEPTH_STRIDES + 1] = objects.strides(b)[max(second - 2, 0)]


@jitted
def _join_to_rows(nest: Words) -> None:
    """Batches that share their right input and follow one another are one taller product."""
    batch, rows = axis_at(nest, nest[DEPTH] - 1), axis_at(nest, 1)
    if rows[LENGTH] == 1 and not batch[STRIDES + 2]:
        copy_words(rows, batch, 0, AXIS_WORDS)
    else:
        for k in range(STRIDES, STRIDES + 3):
            if batch[k] != rows[k] * rows[LENGTH]:
                return
        rows[LENGTH] *= batch[LENGTH]
    nest[DEPTH] -= 1


@jitted
def _scales_fit(job: Words, nest: Words, has_out: bool) -> bool:
    scales = doubles(address_of(shifted(nest, PARAMS)))
    fits = has_out or scales[gemm.BETA] == 0
    for scale in (gemm.ALPHA, gemm.BETA):
        value = scales[scale]
        job[gemm.SCALES + scale] = float_bits(value)
        if words(job[gemm.TRAITS])[gemm.GROUP] > 1:
            fits = fits and abs(value) <= LARGEST_WHOLE_SCALE and value == int(value)
    return fits


@jitted
def _run_in_workspaces(nest: Words, job: Words, parts: int, repeats: int) -> int:
    """All are allocated first, so that a lack of memory leaves `out` as it was."""
    size, workspaces, has_all = workspace_bytes(nest), word_for_each_thread(), True
    job[gemm.WORKSPACES], job[gemm.WORKSPACE_COUNT] = address_of(workspaces), parts if size else 0
    for i in range(job[gemm.WORKSPACE_COUNT]):
        workspaces[i] = driver.allocate(size)
        has_all &= workspaces[i] != 0
    if has_all:
        driver.run(nest, parts, repeats, nest)
    for i in range(job[gemm.WORKSPACE_COUNT]):
        driver.free(workspaces[i])
    return Status.DONE.value if has_all else Status.NO_MEMORY.value


@jitted
def _run(table: Words, nest: Words, job: Words, threads: int, repeats: int) -> int:
    status = plan(table, nest, job)
    if status:
        return status
    nest[KERNEL], nest[PARAMS] = words(job[gemm.TRAITS])[gemm.BLOCKING], address_of(job)
    rows, columns = nest[ROWS + LENGTH], nest[COLUMNS + LENGTH]
    nest[WEIGHT] = (job[gemm.DEPTH_LENGTH] + LOAD_WEIGHT) * (1 + LOAD_WEIGHT // min(rows, columns))
    parts = driver.part_count(nest, threads)
    if parts > 1:
        split = axis_to_split(nest, parts, False)
        if split < 2:
            # Threads that share out the rows each pack the right input, but write far apart.
            is_wide = columns >= min(rows, parts * words(job[gemm.TRAITS])[gemm.PANEL] * 2)
            split = 0 if is_wide and rows < parts * ROWS_WORTH_PACKING_FOR else 1
        nest[SPLIT_AXIS], parts = split, min(parts, axis_at(nest, split)[LENGTH])
    return _run_in_workspaces(nest, job, parts, repeats)


@driver.front
def gemm_front(
    table: Words, nest: Words, arrays: Words, values: Words, threads: int, repeats: int
) -> int:
    """Its parameters are alpha and beta."""
    job, shape = job_space(), driver.shape_space()
    job[gemm.TRAITS] = nest[KERNEL]
    rank = _result_shape(arrays[1], arrays[2], shape)
    if rank < 0:
        return Status.SHAPES_DIFFER.value
    status = driver.take_c_output(nest, arrays[0], rank, shape)
    if status:
        return status
    if not _scales_fit(job, nest, arrays[0] != 0):
        return Status.BAD_PARAMETER.value
    if driver.overlaps_given_output(nest, arrays):
        return Status.OVERLAP.value
    _add_axes(nest, job, arrays[1], arrays[2], nest[RESULT])
    return _run(table, nest, job, threads, repeats) if element_count(nest) else 0


BLOCKING_ADDRESS = native_address(multiply, 1)
