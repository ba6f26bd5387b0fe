"""`Vector` behaves as a formula's author would expect, or says that it cannot."""

import numpy as np
import pytest
from llvmlite import ir

from qrun.kernels.core.dtypes import BOOL
from qrun.kernels.vector.trace import tracing
from qrun.kernels.vector.values import constant


@pytest.fixture
def x():
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "scratch")
    with tracing(ir.IRBuilder(function.append_basic_block()), frozenset()):
        yield constant(1, np.dtype("float32"), 4)


def test_equality_gives_a_mask(x):
    for mask in (x == 0, x != 0, x == x):
        assert (mask.dtype, mask.lanes) == (BOOL, 4)


@pytest.mark.parametrize(
    "use", [bool, lambda x: 1 if x == 0 else 2, lambda x: (x != 0) or 1, lambda x: x in (0, 1)]
)
def test_python_cannot_branch_on_a_vector(x, use):
    with pytest.raises(TypeError, match="use `where` or `when`"):
        use(x)
