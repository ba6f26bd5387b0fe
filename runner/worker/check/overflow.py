"""Whether a case's values are too large for its block format.

Neither a check nor a round trip can tell. The reference overflows just as the implementations do,
and q8_1's sum, which only dot products read, overflows long before its values do.
"""

from typing import Any

import numpy as np

from qrun.runner.core.kernels import (
    FLOAT32,
    FLOAT64,
    Array,
    BlockFormat,
    BlockOp,
    DotProduct,
    dequantize,
    partner_of,
    quantize,
)
from qrun.runner.worker.fixture import Fixture
from qrun.runner.worker.operands.inputs import plain_values

# The first field to overflow is q8_1's, a sum of 32 values in float16.
ALWAYS_FITS = 2000


def overflow_of(fixture: Fixture) -> str:
    """The format that overflows, or float32 if only a dot product's result does."""
    case, op = fixture.case, fixture.case.op
    if not isinstance(op, BlockOp):
        return ""
    # The other ops are given their operands already packed.
    values = fixture.values if op.encodes else plain_values(case, fixture.code, positive=False)
    format = op.format(case.params)
    if overflows(values[0], format):
        return format.name
    if not isinstance(op, DotProduct):
        return ""
    if overflows(values[1], partner_of(format)):
        return partner_of(format).name
    return FLOAT32.name if _product_overflows(*values) else ""


def overflows(values: Array, format: BlockFormat) -> bool:
    """Blocks that hold NaN or infinity to begin with do not count."""
    if not values.size or -ALWAYS_FITS < float(values.min()) <= float(values.max()) < ALWAYS_FITS:
        return False
    blocks = values.reshape(-1, format.values)
    peaks = np.abs(blocks).max(axis=1)
    packed = quantize(blocks[np.isfinite(peaks) & (peaks >= ALWAYS_FITS)], format.name)
    fields, decoded = packed.view(format.layout), dequantize(packed, format.name)
    floats = [fields[name] for name in format.fields if format.layout[name].kind == "f"]
    # A search for the scale whose sums of squares overflow ends with a scale of zero.
    is_lost = not decoded.any(axis=1).all()
    return is_lost or not all(np.isfinite(part).all() for part in (decoded, *floats))


def _product_overflows(rows: Any, other: Any) -> bool:
    exact = np.einsum("...k,...k->...", rows, other, dtype=FLOAT64)
    return bool((np.isfinite(exact) & (np.abs(exact) > np.finfo(FLOAT32).max)).any())
