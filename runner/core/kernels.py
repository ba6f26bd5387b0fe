"""All that the runner takes from `qrun.kernels`. No other module of the runner imports it.

Nothing here imports numba until a kernel is called, so suites that need none run without it.
Where numba cannot be imported, whatever needs machine code raises `Unsupported`.
"""

from pathlib import Path

import qrun.kernels
from qrun.kernels import OPS, dequantize, quantize
from qrun.kernels.core.arguments import operand_type
from qrun.kernels.core.cache_folder import cache_folder, source_hash
from qrun.kernels.core.call import Call, Repeater
from qrun.kernels.core.cpus import cgroup_values, usable_cpus
from qrun.kernels.core.dtypes import (
    FLOAT8S,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INTEGERS,
    NUMBERS,
    QUANTIZED,
    Array,
    DType,
    OperandType,
    Shape,
    arithmetic_type,
    can_store,
    float_info,
    is_bfloat16,
    is_float,
    is_number,
    promote,
    storage,
)
from qrun.kernels.core.errors import Unsupported
from qrun.kernels.core.files import read_verified, write_together, write_verified
from qrun.kernels.core.interface import Params
from qrun.kernels.core.thread_limit import LIMIT
from qrun.kernels.ops.catalogue import kernel_call, kernel_repeater
from qrun.kernels.ops.observe import phase_call
from qrun.kernels.quant.accuracy import accuracy
from qrun.kernels.quant.affine.encoding import NotFinite
from qrun.kernels.quant.affine.targets import TARGETS, Target
from qrun.kernels.quant.blocks.format import BlockFormat
from qrun.kernels.quant.blocks.formats import FORMATS, find_format, partner_of
from qrun.kernels.records.affine import batches_of
from qrun.kernels.records.blocks import BlockOp, DotProduct
from qrun.kernels.records.op import (
    REQUIRED,
    BuiltinOp,
    Exact,
    Interval,
    Op,
    RoundTrip,
)
from qrun.kernels.runtime.requirements import require_kernels
lazy from qrun.kernels import probes

KERNELS_FOLDER = Path(qrun.kernels.__file__).parent
