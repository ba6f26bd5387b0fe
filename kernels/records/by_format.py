"""The record of an op that takes both block formats and affine schemes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from qrun.kernels.core.dtypes import DType, OperandType, Shape
from qrun.kernels.core.interface import Params
from qrun.kernels.quant.blocks.formats import is_affine
from qrun.kernels.records.affine import AffineOp
from qrun.kernels.records.op import BuiltinOp, Exact, RoundTrip


@dataclass(frozen=True, kw_only=True, eq=False)
class ByFormat(BuiltinOp):
    """One name for two records, of which the format picks one."""

    on_blocks: BuiltinOp
    on_schemes: AffineOp

    takes_axis = True
    has_plain_operands = False
    scheme_params = AffineOp.scheme_params

    def variant(self, params: Params) -> BuiltinOp:
        return self.on_schemes if is_affine(params.get("format", "int8")) else self.on_blocks

    def checked_params(self, given: Params) -> dict[str, Any]:
        return self.variant(given).checked_params(given)

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return self.on_blocks.result_dtype(inputs)

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        return self.variant(params).result_shape(shapes, params)

    def oracle(
        self, inputs: Sequence[Any], params: Params, may_sample: bool = False
    ) -> Exact | RoundTrip:
        return self.variant(params).oracle(inputs, params, may_sample)


def by_format(on_blocks: BuiltinOp, on_schemes: AffineOp) -> ByFormat:
    return ByFormat(
        name=on_blocks.name,
        summary=on_blocks.summary,
        inputs=1,
        dtypes=on_blocks.dtypes,
        reference=on_blocks.reference,
        ulps=0,
        params=on_schemes.params,
        on_blocks=on_blocks,
        on_schemes=on_schemes,
    )
