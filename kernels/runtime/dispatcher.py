"""The slow path of a public function: whatever its compiled front hands back to Python."""

import ctypes
import importlib
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from qrun.kernels.core.dtypes import (
    INT64,
    Array,
    DType,
    OperandType,
    arithmetic_type,
    can_store,
    is_float,
    is_short_float,
    promote,
)
from qrun.kernels.core.thread_limit import LIMIT
from qrun.kernels.records.op import BuiltinOp, Repeater, Unsupported
from qrun.kernels.runtime import layout
from qrun.kernels.runtime.layout import Status
from qrun.kernels.runtime.loading import LOADING
lazy from qrun.kernels.runtime.compiler import cpu_features
lazy from qrun.kernels.runtime.native import addresses as runtime
lazy from qrun.kernels.runtime.native.entry import enter

# A rough model of one core, good enough to decide when threads pay.
PICOSECONDS_PER_BYTE, PICOSECONDS_PER_FLOP = 6, 6
CONVERSION_FLOPS = 4  # of a 16-bit float, on its way in or out


def operand_type(operand: Any) -> OperandType:
    return operand.dtype if isinstance(operand, np.ndarray) else type(operand)


def type_names(*types: OperandType) -> str:
    return "_".join(f"py{kind.__name__}" if isinstance(kind, type) else kind.name for kind in types)


def native_array(value: Any) -> Array:
    if type(value) is not np.ndarray and np.ma.isMaskedArray(value):
        raise TypeError("masked arrays are not supported: their mask would be ignored")
    array = np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_operand(value: Any) -> Any:
    """A Python number stays one, and anything else becomes an array."""
    if type(value) in (int, float):
        return value
    return int(value) if isinstance(value, bool) else native_array(value)


def one_axis(axis: Any, rank: int) -> int:
    if axis is None or isinstance(axis, tuple):
        raise ValueError(f"this op takes one axis, not {'all' if axis is None else axis}")
    return int(normalize_axis_index(operator.index(axis), rank))


class CallOptions(NamedTuple):
    numbers: Iterable[float] = ()  # the op's parameters, in its order
    axis: int | tuple[int, ...] | None = None
    keepdims: bool = False


class Facts(NamedTuple):
    """What the driver must know of a kernel besides its address."""

    out: DType
    cost: int  # picoseconds for each element or block
    integers: DType = INT64  # the type that a Python integer must fit
    block_lengths: Sequence[int] = ()
    only_moves: bool = False


def array_facts(
    op: BuiltinOp, inputs: Sequence[OperandType], out: DType | None, output_share: int
) -> Facts:
    """For an op on plain arrays, which writes `output_share` values for each that it reads."""
    result, common = op.result_dtype(inputs), promote(inputs)
    if out is not None and not can_store(result, out):
        raise TypeError(f"{op.name}: cannot store a {result} result in {out} out")
    stored = result if out is None else out
    moved = output_share * stored.itemsize + sum(map(_item_size, inputs))
    flops = max(op.flops, op.slow_flops)
    if flops and is_short_float(common):
        flops += CONVERSION_FLOPS * (op.inputs + output_share)
    width = arithmetic_type(common).itemsize
    cost = max(moved * PICOSECONDS_PER_BYTE, flops * PICOSECONDS_PER_FLOP * width // 4)
    return Facts(
        stored, cost * _slowness(), INT64 if is_float(result) or is_float(common) else common
    )


def _slowness() -> int:
    """The costs are those of a CPU with the widest registers."""
    return 1 if "avx512f" in cpu_features() else 2


def _item_size(kind: OperandType) -> int:
    return 0 if isinstance(kind, type) else kind.itemsize


class Dispatch(ABC):
    """An op's compiled kernels. numba is first imported when one is needed."""

    front: str  # the compiled front is `loops.{front}_driver.{front}_front`
    array_inputs = 0  # so many first inputs may not be Python numbers

    def __init__(self, name: str, inputs: int) -> None:
        self.name = name
        self._table = (ctypes.c_int64 * layout.TABLE_WORDS)()
        self._table[layout.INPUTS], self._table[layout.ARRAY_INPUTS] = inputs, self.array_inputs
        self.table = ctypes.addressof(self._table)
        self._alive: list[object] = []  # what the table points to

    @abstractmethod
    def facts(self, inputs: Sequence[OperandType], out: DType | None) -> Facts:
        """Raises TypeError for types that the op does not take."""

    @abstractmethod
    def compile(self, inputs: Sequence[OperandType], out: DType, variant: int) -> int:
        """The address of the kernel for these types."""

    def remedy(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> Any:
        """Remove the cause of a status that only this loop shape gives, or return the result."""
        raise RuntimeError(f"{self.name}: its front gave the unexpected status {status.name}")

    def misfit(self, inputs: list[Any], out: Array | None) -> str:
        shapes = " ".join(str(np.shape(x)) for x in inputs)
        target = "" if out is None else f" and an out of shape {out.shape}"
        return f"inputs of shape {shapes}{target} do not fit together"

    def repeater(self, inputs: list[Any], out: Any, options: CallOptions) -> Repeater:
        """`inputs` are native arrays or Python numbers."""
        if not self._table[layout.FRONT]:
            self._load_front()
        if out is not None and not isinstance(out, np.ndarray):
            raise TypeError(f"{self.name}: out must be a NumPy array, not {type(out).__name__}")
        return lambda repeats: self._call(list(inputs), out, options, repeats)

    def _load_front(self) -> None:
        with LOADING:
            self._enter, self._table[layout.RUNTIME] = enter, runtime.ADDRESS
            module = importlib.import_module(
                "qrun.kernels."
                + {
                    "map": "loops.map.driver.elementwise",
                    "permute": "loops.map.driver.permute",
                    "gemm": "loops.gemm.driver.matmul",
                    "block": "quant.blocks.driver",
                }.get(self.front, f"loops.{self.front}.driver")
            )
            self._table[layout.FRONT] = getattr(module, f"{self.front}_front")

    def _call(
        self, inputs: list[Any], out: Array | None, options: CallOptions, repeats: int
    ) -> Any:
        target = None if out is None else native_array(out)
        unused = [None] * (layout.OPERANDS - 1 - len(inputs))
        rest = *unused, options.axis, options.keepdims, None, *options.numbers
        while (
            type(result := self._enter(self.table, (target, *inputs, *rest), LIMIT.get(), repeats))
            is int
        ):
            if result < 0:
                with LOADING:
                    self._add_entry(-result, inputs, target)
            elif repeats != 1 and result in (Status.OVERLAP, Status.NOT_CONTIGUOUS):
                raise Unsupported(
                    f"{self.name} needs Python to copy strided or overlapping operands"
                )
            elif (result := self._handle(Status(result), inputs, target, options)) is not None:
                break
        if out is not None and not out.dtype.isnative:
            out[...] = result
        return result if out is None else out

    def _add_entry(self, key: int, inputs: list[Any], out: Array | None) -> None:
        types = [operand_type(x) for x in inputs]
        facts = self.facts(types, None if out is None else out.dtype)
        stored, cost, integers, lengths, only_moves = facts
        limits = np.iinfo(integers)
        entry = (ctypes.c_int64 * layout.ENTRY_WORDS)()
        entry[layout.KEY], entry[layout.DESCRIPTOR], entry[layout.COST] = key, id(stored), cost
        entry[layout.KERNEL] = self.compile(types, stored, key % 2**layout.VARIANT_BITS)
        entry[layout.SMALLEST], entry[layout.LARGEST] = limits.min, min(limits.max, 2**63 - 1)
        entry[layout.ONLY_MOVES] = only_moves
        for k, kind in enumerate((stored, *types)):
            entry[layout.ITEM_SIZES + k] = _item_size(kind)
            entry[layout.BLOCK_LENGTHS + k] = lengths[k] if lengths else 0
        self._alive += [entry, stored]
        entry[layout.NEXT] = self._table[layout.FIRST_ENTRY]
        self._table[layout.FIRST_ENTRY] = ctypes.addressof(entry)

    def _large(self, number: int, facts: Facts) -> Any:
        """Compiled code reads a Python integer as an int64, which this one need not fit."""
        if is_float(facts.out):
            return float(number)
        limits = np.iinfo(facts.integers)
        if not limits.min <= number <= limits.max:
            raise OverflowError(
                f"{self.name}: a Python integer is out of bounds for {limits.dtype}"
            )
        return np.array(number, facts.integers)

    def _handle(
        self, status: Status, inputs: list[Any], out: Array | None, options: CallOptions
    ) -> Any:
        name = self.name
        match status:
            case Status.OVERLAP:
                inputs[:] = [x.copy("K") if np.may_share_memory(x, out) else x for x in inputs]
            case Status.NUMBER_TOO_LARGE:
                facts = self.facts([operand_type(x) for x in inputs], None)
                inputs[:] = [self._large(x, facts) if type(x) is int else x for x in inputs]
            case Status.SHAPES_DIFFER:
                raise ValueError(f"{name}: {self.misfit(inputs, out)}")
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
