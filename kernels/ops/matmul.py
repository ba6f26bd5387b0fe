"""The matrix product."""

from qrun.kernels.core.dtypes import FLOATS
from qrun.kernels.loops.gemm.plan import GemmDispatcher
from qrun.kernels.ops.catalogue import register
from qrun.kernels.records.matmul import Matmul, matmul_reference

MATMUL = Matmul(
    name="matmul",
    summary="alpha times the matrix product, plus beta times what out holds",
    inputs=2,
    dtypes=("int8", *FLOATS),
    params={"alpha": 1.0, "beta": 0.0},
    reference=matmul_reference,
    flops=2,
    ulps=16,
)
register(MATMUL, GemmDispatcher(MATMUL))
