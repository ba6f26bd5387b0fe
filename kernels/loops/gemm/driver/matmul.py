"""The driver of `matmul`. Its parameters are alpha and beta."""

from qrun.kernels.loops.gemm.driver.blocking import workspace_bytes
from qrun.kernels.loops.gemm.driver.strategy import choose_strategy
from qrun.kernels.loops.gemm.layout import GemmJob, GemmTraits
from qrun.kernels.runtime.layout import COLUMNS, ROWS, Nest, Status
from qrun.kernels.runtime.native import objects, outputs, running
from qrun.kernels.runtime.native.axes import append_axis, axis_to_split, copy_axis, element_count
from qrun.kernels.runtime.native.objects import new_shape
from qrun.kernels.runtime.native.primitives import (
    address_of,
    cast_to,
    jitted,
    stack_struct,
    stack_words,
)
from qrun.kernels.runtime.structs import Words

LARGEST_WHOLE_SCALE = 2**31 - 1
LOAD_WEIGHT = 16  # multiply-adds that could be done while one element is fetched
ROWS_WORTH_PACKING_FOR = 256
as_traits, new_job, new_words = cast_to(GemmTraits), stack_struct(GemmJob), stack_words()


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
            axis = i - rank + objects.rank(array) - 2
            length = objects.shape(array)[axis] if axis >= 0 else 1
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
    return objects.strides(array)[axis] if axis >= 0 and objects.shape(array)[axis] > 1 else 0


@jitted
def _add_axes(nest: Nest, job: GemmJob) -> None:
    a, b, out = nest.operands[1].array, nest.operands[2].array, nest.result
    first, second, rank = objects.rank(a), objects.rank(b), objects.rank(out)
    for k, array, input_axis in ((2, b, second - 1), (1, a, first - 2)):
        axis = append_axis(nest, 1)
        if objects.rank(array) > 1:
            rank -= 1
            nest.lengths[axis] = objects.shape(out)[rank]
            nest.operands[0].strides[axis] = _stride(out, rank)
            nest.operands[k].strides[axis] = _stride(array, input_axis)
    for from_end in range(1, rank + 1):
        if objects.shape(out)[rank - from_end] != 1:
            axis = append_axis(nest, objects.shape(out)[rank - from_end])
            nest.operands[0].strides[axis] = _stride(out, rank - from_end)
            nest.operands[1].strides[axis] = _stride(a, first - 2 - from_end)
            nest.operands[2].strides[axis] = _stride(b, second - 2 - from_end)
            _join_to_rows(nest, axis)
    job.depth = objects.shape(a)[first - 1]
    job.left_depth_stride = objects.strides(a)[first - 1]
    job.right_depth_stride = objects.strides(b)[max(second - 2, 0)]


@jitted
def _join_to_rows(nest: Nest, batch: int) -> None:
    """Batches that share their right input and follow one another are one taller product."""
    if nest.lengths[ROWS] == 1 and not nest.operands[2].strides[batch]:
        copy_axis(nest, ROWS, nest, batch)
    else:
        for k in range(3):
            strides = nest.operands[k].strides
            if strides[batch] != strides[ROWS] * nest.lengths[ROWS]:
                return
        nest.lengths[ROWS] *= nest.lengths[batch]
    nest.depth -= 1


@jitted
def _scales_fit(nest: Nest, traits: GemmTraits) -> bool:
    alpha, beta = nest.params[0], nest.params[1]
    fits = nest.operands[0].array != 0 or beta == 0
    if traits.group > 1:
        for scale in (alpha, beta):
            fits = fits and abs(scale) <= LARGEST_WHOLE_SCALE and scale == int(scale)
    return fits


@jitted
def _run_in_workspaces(nest: Nest, job: GemmJob, parts: int) -> int:
    """All are allocated first, so that a lack of memory leaves `out` as it was."""
    size, has_all = workspace_bytes(nest), True
    job.workspaces, job.workspace_count = new_words(parts), parts if size else 0
    for i in range(job.workspace_count):
        job.workspaces[i] = running.allocate(size)
        has_all &= job.workspaces[i] != 0
    if has_all:
        running.run(nest, parts)
    for i in range(job.workspace_count):
        running.free(job.workspaces[i])
    return Status.DONE.value if has_all else Status.NO_MEMORY.value


@jitted
def _run(nest: Nest, job: GemmJob) -> int:
    status = choose_strategy(nest, job)
    if status:
        return status
    nest.kernel, nest.job = job.traits.multiply, address_of(job)
    rows, columns = nest.lengths[ROWS], nest.lengths[COLUMNS]
    nest.weight = (job.depth + LOAD_WEIGHT) * (1 + LOAD_WEIGHT // min(rows, columns))
    parts = running.part_count(nest)
    if parts > 1:
        split = axis_to_split(nest, parts, False)
        if split < 2:
            # Threads that share out the rows each pack the right input, but write far apart.
            is_wide = columns >= min(rows, parts * job.traits.panel * 2)
            split = COLUMNS if is_wide and rows < parts * ROWS_WORTH_PACKING_FOR else ROWS
        nest.split_axis, parts = split, min(parts, nest.lengths[split])
    return _run_in_workspaces(nest, job, parts)


@running.driver
def gemm_driver(nest: Nest) -> int:
    job, shape = new_job(), new_shape()
    job.traits = as_traits(nest.overload.traits)
    rank = _result_shape(nest.operands[1].array, nest.operands[2].array, shape)
    if rank < 0:
        return Status.SHAPES_DIFFER.value
    status = outputs.take_in_c_order(nest, rank, shape)
    if status:
        return status
    if not _scales_fit(nest, job.traits):
        return Status.BAD_PARAMETER.value
    if outputs.overlaps_an_input(nest, False):
        return Status.OVERLAP.value
    _add_axes(nest, job)
    return _run(nest, job) if element_count(nest) else Status.DONE.value
