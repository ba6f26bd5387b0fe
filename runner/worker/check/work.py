"""How much one call of a case reads, writes and computes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from qrun.runner.core.kernels import arithmetic_type
from qrun.runner.core.records import Work
from qrun.runner.plan.case import Case, Layout
from qrun.runner.worker.binding import differentiable_inputs
from qrun.runner.worker.check.comparison import is_numeric
from qrun.runner.worker.check.oracle import Expectation
from qrun.runner.worker.check.precision import epsilon, is_inexact, real_type
from qrun.runner.worker.check.round_trip import ExpectedEncoding
from qrun.runner.worker.operands.buffers import LINE

SKETCH_VALUES = 2**16  # about so many of a larger result are sampled


def _line_bytes(count: int, item_size: int, layout: Layout) -> int:
    return count * min(item_size * abs(layout.stride), max(LINE, item_size))


def _largest_result(expected: Sequence[Expectation]) -> float | None:
    exact = (
        part.values.exact.values for part in expected if not isinstance(part, ExpectedEncoding)
    )
    sizes = (np.abs(values) for values in exact if values.dtype.kind in "fc")
    return max(
        (float(part.max(initial=0, where=np.isfinite(part))) for part in sizes), default=None
    )


def _sketch(expected: Sequence[Expectation]) -> float | None:
    """The weights differ by position, so that the same values in another order give another sum."""
    total = 0.0
    for part in expected:
        if isinstance(part, ExpectedEncoding) or not is_numeric(part.values.exact.values):
            return None
        values = part.values.exact.values
        sample = values.flat[:: values.size // SKETCH_VALUES | 1].astype(np.complex128)
        terms = (sample.real + sample.imag / 3) * (2 + np.sin(np.arange(sample.size)))
        total += float(np.nan_to_num(terms, nan=1, posinf=2, neginf=-3).sum())
    return float(f"{total:.9g}") if math.isfinite(total) else None


def _has_wider_reference(expected: Sequence[Expectation]) -> bool:
    parts = (part.values for part in expected if not isinstance(part, ExpectedEncoding))
    dtypes = [(p.exact.values.dtype, p.dtype) for p in parts if is_inexact(p.dtype)]
    return bool(dtypes) and all(is_inexact(a) and epsilon(a) < epsilon(b) for a, b in dtypes)


def work_of(case: Case, values: Sequence[Any], expected: Sequence[Expectation]) -> Work:
    arrays = [value for value in values if isinstance(value, np.ndarray)]
    op, params = case.op, case.op_arguments
    shapes = [operand.shape or () for operand in case.inputs]
    sizes = [math.prod(part.shape) for part in expected]
    bits = op.bits_per_value(params, shapes[0])
    elements = case.inputs[0].size if bits else max([*sizes, *(array.size for array in arrays)])
    written = sum(size * part.dtype.itemsize for size, part in zip(sizes, expected, strict=True))
    pairs = zip(values, case.inputs, strict=True)
    spans = [
        _line_bytes(x.size, x.itemsize, o.layout) for x, o in pairs if isinstance(x, np.ndarray)
    ]
    held = sum(x.nbytes for x in arrays)
    read = op.bytes_read(values, params)
    # Nobody has counted the arithmetic of packing and unpacking.
    flops = op.flop_count(shapes, params) if not bits else None
    if case.config.gradients:  # it also reads the cotangents, and writes the gradients
        gradients = sum(values[index].nbytes for index in differentiable_inputs(values))
        read, written, flops = read + written, written + gradients, None
    # A data function may have made the first input another size than was asked for.
    first_size = values[0].size if isinstance(values[0], np.ndarray) else case.inputs[0].size
    if case.flops:
        flops = case.count(case.flops, first_size)
    if case.bytes:
        moved = case.count(case.bytes, first_size)
        read, written = max(0, moved - written), min(moved, written)
    if read < held:  # it looks at only a part of its inputs
        spans = [sum(spans) * read // held]
    if not case.config.inplace:
        spans += [
            _line_bytes(n, e.dtype.itemsize, case.out_layout)
            for n, e in zip(sizes, expected, strict=True)
        ]
    return Work(
        elements=elements,
        bytes_read=read,
        bytes_written=written,
        working_set=sum(spans),
        flops=flops,
        item_size=max(
            (arithmetic_type(real_type(array.dtype)).itemsize for array in arrays), default=8
        ),
        bits_per_value=bits,
        largest_result=_largest_result(expected),
        result_sketch=_sketch(expected) if case.params else None,
        has_wider_reference=_has_wider_reference(expected),
        shapes=[*(operand.shape for operand in case.inputs), *(part.shape for part in expected)],
    )
