"""Element-wise ops: the `elementwise` decorator makes a formula a record and a public function."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qrun.kernels.core.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    Array,
    DType,
    OperandType,
    Shape,
    is_float,
    is_number,
    promote,
    storage,
)
from qrun.kernels.loops.map.kernel import MapKernel
from qrun.kernels.records.op import BuiltinOp, Exact, Params, Repeater, register, sample_of
from qrun.kernels.runtime.builtin import builtin
from qrun.kernels.runtime.dispatcher import (
    CallOptions,
    Dispatch,
    Facts,
    array_facts,
    as_operand,
    operand_type,
    type_names,
)
from qrun.kernels.runtime.layout import PAST_CACHES, STEP_BITS, STEPS, Status
from qrun.kernels.vector.values import Vector
lazy from qrun.kernels.runtime.compiler import traced_address
lazy from qrun.kernels.runtime.native.addresses import load_mover


def smallest_float(integer: DType) -> DType:
    """What NumPy's float-only functions turn an integer type into."""
    return promote([integer, FLOAT16])


@dataclass(frozen=True, kw_only=True, eq=False)
class Elementwise(BuiltinOp):
    formula: Callable[..., Vector]
    is_identity: bool = False
    # The type that integer inputs become, in an op that is defined on floats.
    integers_become: Callable[[DType], DType] | None = None

    def common_dtype(self, inputs: Sequence[OperandType]) -> DType:
        """The type that the formula's operands are rounded to."""
        if all(isinstance(kind, type) or is_number(kind) for kind in inputs):
            common = promote(inputs)
            if is_float(common) or "int32" in self.dtypes:
                return common
            if self.integers_become:
                return self.integers_become(common)
        raise self._refusal(inputs)

    def _refusal(self, inputs: Sequence[OperandType]) -> TypeError:
        given = ", ".join(getattr(kind, "__name__", str(kind)) for kind in inputs)
        return TypeError(f"{self.name} takes {', '.join(self.dtypes)}, not {given}")

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        return self.common_dtype(inputs)

    def result_shape(self, shapes: Sequence[Shape], params: Params) -> Shape:
        if len(set(shapes)) == 1:
            return shapes[0]
        try:
            return np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError("the shapes do not broadcast") from None

    def oracle(self, inputs: Sequence[Any], params: Params, may_sample: bool = False) -> Exact:
        common = self.common_dtype([operand_type(x) for x in inputs])
        exact = FLOAT64 if is_float(common) else common
        arrays = np.broadcast_arrays(*inputs)
        pick = sample_of(arrays[0].shape) if may_sample else ...
        with np.errstate(all="ignore"):
            picked = [np.asarray(x[pick]).astype(common).astype(exact) for x in arrays]
        return self._evaluate(picked, params)._replace(pick=pick)

    @cached_property
    def _dispatch(self) -> MapDispatch:
        return MapDispatch(self)

    def repeater(self, inputs: Sequence[Any], out: Any, params: Params) -> Repeater:
        if len(inputs) == self.inputs + 1 and out is None:
            *inputs, out = inputs
        if self.params and isinstance(out, int | float):
            raise TypeError(f"{self.name}: give {' and '.join(self.params)} by name")
        if len(inputs) != self.inputs:
            raise TypeError(f"{self.name} takes {self.inputs} input(s), not {len(inputs)}")
        if isinstance(out, tuple) and len(out) == 1:
            (out,) = out
        operands = [as_operand(x) for x in inputs]
        return self._dispatch.repeater(
            operands, out, CallOptions(self.checked_params(params).values())
        )

    @cached_property
    def function(self) -> Callable[..., Any]:
        def function(*inputs: Any, out: Any = None, **params: float) -> Any:
            return self.repeater(inputs, out, params)(1)

        own = list(inspect.signature(self.formula).parameters.values())
        inputs = [p.replace(kind=p.POSITIONAL_ONLY) for p in own[: self.inputs]]
        out = inspect.Parameter("out", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)
        signature = inspect.Signature([*inputs, out, *own[self.inputs :]])
        return builtin(self, function, signature, self._dispatch.table)


@dataclass(frozen=True, kw_only=True, eq=False)
class Requantizing(Elementwise):
    """Integer codes in, int8 codes out, and float32 between."""

    def common_dtype(self, inputs: Sequence[OperandType]) -> DType:
        codes = [storage(name) for name in self.dtypes]
        if not all(kind is int if isinstance(kind, type) else kind in codes for kind in inputs):
            raise self._refusal(inputs)
        return FLOAT32

    def result_dtype(self, inputs: Sequence[OperandType]) -> DType:
        self.common_dtype(inputs)
        return storage("qint8")


class MapDispatch(Dispatch):
    front = "map"

    def __init__(self, op: Elementwise, name: str = "") -> None:
        super().__init__(name or op.name, op.inputs)
        self.op = op

    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> Facts:
        facts = array_facts(self.op, inputs, out, output_share=1)
        return facts._replace(only_moves=self.op.is_identity and facts.out == inputs[0])

    def compile(self, inputs: Sequence[OperandType], out: DType, variant: int) -> int:
        op = self.op
        places = [(variant >> k * STEP_BITS) % 2**STEP_BITS for k in range(1 + op.inputs)]
        steps = [(*STEPS, None, 1)[place] for place in places]
        types = op.common_dtype(inputs), op.result_dtype(inputs), out
        kernel = MapKernel(
            op.formula, op.flops, list(op.params), inputs, *types, steps, places[0] == PAST_CACHES
        )
        name = f"{op.name}_{type_names(*inputs, out)}_{variant:o}"
        return traced_address(name, kernel.write, op.is_built_in)

    def remedy(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> None:
        arrays = [operand for operand in (*inputs, out) if isinstance(operand, np.ndarray)]
        result = self.op.result_dtype([operand_type(x) for x in inputs])
        for size in {result.itemsize, *(array.itemsize for array in arrays)}:
            load_mover(size)


def elementwise(
    dtypes: Sequence[str],
    reference: Callable[..., Any],
    kind: type[Elementwise] = Elementwise,
    **facts: Any,
) -> Callable[[Callable[..., Vector]], BuiltinOp]:
    """The formula's positional arguments are the inputs, and its keyword-only ones parameters."""

    def make(formula: Callable[..., Vector]) -> BuiltinOp:
        op = kind(
            name=formula.__name__,
            summary=inspect.getdoc(formula) or "",
            inputs=formula.__code__.co_argcount,
            params=formula.__kwdefaults__ or {},
            dtypes=dtypes,
            reference=reference,
            formula=formula,
            **facts,
        )
        return register(op)

    return make
