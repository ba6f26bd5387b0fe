"""The Python side of a call: compiling what is missing, and acting on a driver's status.

Compiled code never raises an error or compiles anything. It returns a status, Python removes the
cause or raises the error, and the call starts again.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qrun.kernels.core.arguments import native_array, operand_type
from qrun.kernels.core.call import Repeater
from qrun.kernels.core.dtypes import (
    INT64,
    UINT64,
    Array,
    DType,
    OperandType,
    arithmetic_type,
    can_store,
    is_float,
    is_short_float,
    promote,
)
from qrun.kernels.core.errors import Unsupported
from qrun.kernels.core.interface import Interface
from qrun.kernels.runtime.compiler import cpu_features
from qrun.kernels.runtime.layout import (
    ANY_STEP,
    CompiledKernel,
    DispatchTable,
    Nest,
    Overload,
    Stage,
    Status,
)
from qrun.kernels.runtime.loading import LOADING
from qrun.kernels.runtime.requirements import require_kernels
from qrun.kernels.runtime.structs import Struct
lazy from qrun.kernels.runtime.native.addresses import ADDRESSES, load_copy_kernel
lazy from qrun.kernels.runtime.native.entry import enter

# A rough model of one core, good enough to decide when threads pay.
PICOSECONDS_PER_BYTE, PICOSECONDS_PER_FLOP = 6, 6
CONVERSION_FLOPS = 4  # of a 16-bit float, on its way in or out


class CallOptions(NamedTuple):
    numbers: Iterable[float] = ()  # the op's numeric parameters, in its order
    axis: int | tuple[int, ...] | None = None
    keepdims: bool = False


class OverloadFacts(NamedTuple):
    """What a driver must know of an op for one combination of operand types."""

    out: DType
    cost: int  # picoseconds for each element or block
    integers: DType = INT64  # the type that a Python integer must fit
    block_lengths: Sequence[int] = ()
    only_copies: bool = False
    traits: Struct | None = None


class KernelRequest(NamedTuple):
    """The kernel that a driver found missing."""

    inputs: Sequence[OperandType]
    out: DType
    variant: int
    stage: Stage
    steps: Sequence[int | None]  # the output's, then each input's; None for any step


def type_names(*types: OperandType) -> str:
    return "_".join(f"py{kind.__name__}" if isinstance(kind, type) else kind.name for kind in types)


def _item_size(kind: OperandType) -> int:
    return 0 if isinstance(kind, type) else kind.itemsize


def array_facts(
    op: Interface, inputs: Sequence[OperandType], out: DType | None, flops: int, writes: int = 1
) -> OverloadFacts:
    """For an op on plain arrays that writes so many values for each position that it reads."""
    result, common = op.result_dtype(inputs), promote(inputs)
    if out is not None and not can_store(result, out):
        raise TypeError(f"{op.name}: cannot store a {result} result in {out} out")
    stored = result if out is None else out
    moved = writes * stored.itemsize + sum(map(_item_size, inputs))
    if flops and is_short_float(common):
        flops += CONVERSION_FLOPS * (op.inputs + writes)
    width = arithmetic_type(common).itemsize
    cost = max(moved * PICOSECONDS_PER_BYTE, flops * PICOSECONDS_PER_FLOP * width // 4)
    cost *= 1 if "avx512f" in cpu_features() else 2  # the model is of the widest registers
    return OverloadFacts(stored, cost, INT64 if is_float(result) or is_float(common) else common)


class Dispatcher(ABC):
    """Owns one op's `DispatchTable`. Each loop shape's `plan` module has a subclass."""

    array_inputs = 0  # so many first inputs may not be Python numbers

    def __init__(self, name: str, inputs: int, numbers: int = 0) -> None:
        self.name = name
        self.table = DispatchTable.new(
            inputs=inputs, array_inputs=self.array_inputs, numbers=numbers
        )
        self._is_loaded = False
        self._alive: list[object] = []  # what the table points to
        self._facts: dict[int, OverloadFacts] = {}  # by the overload's address

    @abstractmethod
    def driver(self) -> int:
        """The address of the loop shape's driver, which is compiled when it is first imported."""

    @abstractmethod
    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> OverloadFacts:
        """Raises TypeError for types that the op does not take."""

    @abstractmethod
    def compile(self, request: KernelRequest) -> int:
        """The address of that kernel."""

    def remedy(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> Any:
        """For a status that only this loop shape gives: remove its cause, or return the result."""
        raise RuntimeError(f"{self.name}: its driver gave the unexpected status {status.name}")

    def shape_mismatch(self, inputs: list[Any], out: Array | None) -> str:
        shapes = " ".join(str(np.shape(x)) for x in inputs)
        target = "" if out is None else f" and an out of shape {out.shape}"
        return f"inputs of shape {shapes}{target} do not fit together"

    def bound(self, inputs: list[Any], out: Any, options: CallOptions) -> Repeater:
        """`inputs` are native arrays or Python numbers."""
        if not self._is_loaded:
            require_kernels()
            with LOADING:
                self._enter, self.table.addresses = enter, ADDRESSES
                self.table.driver, self._is_loaded = self.driver(), True
        if out is not None and not isinstance(out, np.ndarray):
            raise TypeError(f"{self.name}: out must be a NumPy array, not {type(out).__name__}")
        return lambda repeats: self._call(list(inputs), out, options, repeats)

    def _call(
        self, inputs: list[Any], out: Array | None, options: CallOptions, repeats: int
    ) -> Any:
        target = None if out is None else native_array(out)
        while True:
            arguments = options.axis, options.keepdims, None, target, *inputs, *options.numbers
            result = self._enter(self.table.address, arguments, repeats)
            if type(result) is bytes:
                with LOADING:
                    self._add_missing(Nest.from_bytes(result), inputs, target)
            elif type(result) is not int:
                break
            elif repeats != 1 and result in (Status.OVERLAP, Status.NOT_CONTIGUOUS):
                raise Unsupported(
                    f"{self.name} needs Python to copy strided or overlapping operands"
                )
            elif (result := self._handle(Status(result), inputs, target, options)) is not None:
                break
        if out is not None and not out.dtype.isnative:
            out[...] = result
        return result if out is None else out

    def _add_missing(self, nest: Nest, inputs: list[Any], out: Array | None) -> None:
        types = [operand_type(x) for x in inputs]
        if nest.overload:
            self._add_kernel(nest, types, self._facts[nest.overload.address].out)
        else:
            self._add_overload(nest, types, self.facts(types, None if out is None else out.dtype))

    # Other threads may be reading these lists, so an item is complete before it is linked in.
    def _add_overload(self, nest: Nest, types: list[OperandType], facts: OverloadFacts) -> None:
        limits = np.iinfo(facts.integers)
        overload = Overload.new(
            nest.operand_count,
            next=self.table.first_overload,
            out_dtype=id(facts.out),
            cost=facts.cost,
            smallest_integer=limits.min,
            largest_integer=min(limits.max, 2**63 - 1),
            only_copies=facts.only_copies,
            traits=facts.traits.address if facts.traits else 0,
        )
        for k, kind in enumerate((facts.out, *types)):
            operand = overload.operands[k]
            operand.type_code, operand.item_size = nest.operands[k].type_code, _item_size(kind)
            operand.block_length = facts.block_lengths[k] if facts.block_lengths else 0
        self._alive.append(overload)
        self._facts[overload.address] = facts
        self.table.first_overload = overload

    def _add_kernel(self, nest: Nest, types: list[OperandType], out: DType) -> None:
        steps = [nest.operands[k].step for k in range(nest.operand_count)]
        known_steps = [None if step == ANY_STEP else step for step in steps]
        code = self.compile(KernelRequest(types, out, nest.variant, Stage(nest.stage), known_steps))
        kernel = CompiledKernel.new(
            len(steps),
            next=nest.overload.first_kernel,
            code=code,
            variant=nest.variant,
            stage=nest.stage,
        )
        for k, step in enumerate(steps):
            kernel.steps[k] = step
        self._alive.append(kernel)
        nest.overload.first_kernel = kernel

    def _as_large_number(self, number: int, facts: OverloadFacts, is_alone: bool) -> Any:
        """Compiled code reads a Python integer as an int64, which this one need not fit."""
        if is_float(facts.out):
            return float(number)
        # As in NumPy, an integer with no other input beside it may also become a uint64.
        dtype = UINT64 if is_alone and number > 0 else facts.integers
        if not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
            raise OverflowError(f"{self.name}: a Python integer is out of bounds for {dtype}")
        return np.array(number, dtype)

    def _handle(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> Any:
        name = self.name
        match status:
            case Status.OVERLAP:
                inputs[:] = [x.copy("K") if np.may_share_memory(x, out) else x for x in inputs]
            case Status.NUMBER_TOO_LARGE:
                facts = self.facts([operand_type(x) for x in inputs], None)
                inputs[:] = [
                    self._as_large_number(x, facts, len(inputs) == 1) if type(x) is int else x
                    for x in inputs
                ]
            case Status.NO_COPY_KERNEL:
                arrays = [x for x in (*inputs, out) if isinstance(x, np.ndarray)]
                result = self.facts([operand_type(x) for x in inputs], None).out
                for size in {result.itemsize, *(array.itemsize for array in arrays)}:
                    load_copy_kernel(size)
            case Status.SHAPES_DIFFER:
                raise ValueError(f"{name}: {self.shape_mismatch(inputs, out)}")
            case Status.READ_ONLY:
                raise ValueError(f"{name}: out is read-only")
            case Status.NO_MEMORY:
                raise MemoryError(f"{name}: the result does not fit in memory")
            case Status.UNUSUAL_ARGUMENTS:
                types = ", ".join(str(np.asarray(x).dtype) for x in (*inputs, out) if x is not None)
                raise TypeError(f"{name} does not take {types}")
            case _:
                return self.remedy(status, inputs, out, options)
        return None
