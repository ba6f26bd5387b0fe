"""The map loop: a formula over rows, compiled for the operands' types and steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from qrun.kernels.core.dtypes import FLOAT64, INT64, DType, OperandType, arithmetic_type
from qrun.kernels.runtime.compiler import traced_text
from qrun.kernels.runtime.kernel.frame import Frame, StridedView
from qrun.kernels.vector.control import Variable, loop, when
from qrun.kernels.vector.convert import convert, widen
from qrun.kernels.vector.memory import LINE, finish_stores, load, move_bytes, store_past_caches
from qrun.kernels.vector.strided import (
    GATHERED_LANES,
    Step,
    load_stepped,
    store_stepped,
    stores_whole_vectors,
)
from qrun.kernels.vector.trace import has_avx512
from qrun.kernels.vector.values import Vector, at_most, register_lanes, where

# Aligning the stores costs one partial vector, which short rows do not earn back.
ALIGN_FROM_VECTORS = 16
# Long chains of arithmetic need more registers in flight to hide their latency.
LONG_FORMULA_FLOPS = 24
# From here the C library's copy is faster: it overwrites cache lines without reading them.
LIBRARY_COPY_BYTES = 16 * 1024
# An instruction that takes as long as so many multiplications.
SLOW_INSTRUCTIONS = {" fdiv ": 10, "llvm.sqrt": 16}


class FormulaSurvey(NamedTuple):
    flops: int  # as many as would take as long as the formula does
    is_identity: bool


def survey(
    formula: Callable[..., Vector], inputs: int, params: Sequence[str], common: DType, flops: int
) -> FormulaSurvey:
    """Trace a short formula once, to learn what its declared `flops` do not tell."""
    if flops >= max(SLOW_INSTRUCTIONS.values()):
        return FormulaSurvey(flops, is_identity=False)
    is_identity = False

    def write(address: Vector) -> None:
        nonlocal is_identity
        x = load(address, arithmetic_type(common), register_lanes(arithmetic_type(common)))
        is_identity = formula(*[x] * inputs, **dict.fromkeys(params, x.pick([0]))) is x

    code = traced_text(write)
    slow = [cost for instruction, cost in SLOW_INSTRUCTIONS.items() if instruction in code]
    return FormulaSurvey(max([flops, *slow]), is_identity and inputs == 1)


@dataclass(frozen=True)
class MapKernel:
    formula: Callable[..., Vector]
    flops: int
    params: Sequence[str]
    inputs: Sequence[OperandType]
    common: DType  # what the inputs are promoted to
    result: DType
    out: DType
    steps: Sequence[Step]  # the output's, then each input's
    bypasses_caches: bool = False
    is_identity: bool = False  # whether the formula returns its one input

    @cached_property
    def _is_dense(self) -> bool:
        return self.steps[0] == 1 and all(step in (0, 1) for step in self.steps)

    def write(self, address: Vector) -> None:
        frame = Frame(address, len(self.inputs))
        is_copy = self.is_identity and list(self.inputs) == [self.out] and set(self.steps) == {1}
        if is_copy and not self.bypasses_caches:
            size = frame.columns * self.out.itemsize
            with when(size >= LIBRARY_COPY_BYTES), loop(0, frame.rows) as row:
                move_bytes(frame.out.at(row), frame.inputs[0].at(row), size)
            frame.rows = where(size >= LIBRARY_COPY_BYTES, 0, frame.rows)
        working = arithmetic_type(self.common)
        params = {name: convert(frame.param(i), working) for i, name in enumerate(self.params)}
        scattered = None in self.steps or not stores_whole_vectors(self.out, self.steps[0])
        lanes = register_lanes(working)
        if scattered and self.flops < LONG_FORMULA_FLOPS:
            lanes = min(lanes, GATHERED_LANES)

        with loop(0, frame.rows) as row:
            operands = zip(self.inputs, frame.inputs, self.steps[1:], strict=True)
            readers = [self._reader(*operand, row) for operand in operands]
            out = frame.out.with_step(self.steps[0], self.out)

            def compute(column: Vector, lanes: int, count: Vector | None) -> Vector:
                values = [read(column, lanes, count) for read in readers]
                return convert(convert(self.formula(*values, **params), self.result), self.out)

            self._run_row(compute, frame.columns, lanes, replace(out, start=out.at(row)))
        if self.bypasses_caches:
            finish_stores()

    def _run_row(
        self, compute: Callable[..., Vector], columns: Vector, lanes: int, out: StridedView
    ) -> None:
        def apply(column: Vector, width: int, count: Vector | None = None) -> None:
            result = compute(column, width, count)
            if self.bypasses_caches and width > lanes:
                store_past_caches(out.at(0, column), result)
            else:
                store_stepped(out.at(0, column), result, self.steps[0], out.step, count)

        def whole_vectors(start: Vector, width: int) -> Vector:
            # A stepped load takes in the gap after its last element, which the row may not have.
            has_gap = any(step is not None and step > 1 for step in self.steps[1:])
            stop = start + ((columns - int(has_gap) - start) & -width)
            with loop(start, stop, width) as column:
                apply(column, width)
            return stop

        done, size = Variable(0), self.out.itemsize
        if self._is_dense:
            wide = lanes * (8 if self.flops >= LONG_FORMULA_FLOPS and has_avx512() else 4)
            if self.bypasses_caches:
                with when(((out.start & (size - 1)) == 0) & (columns >= LINE)):
                    head = (-out.start & (LINE - 1)) // size
                    with loop(0, head, lanes) as column:
                        apply(column, lanes, at_most(head - column, lanes))
                    done.set(whole_vectors(head, wide))
            else:
                with when(columns >= wide):
                    head = (-out.start & (lanes * size - 1)) // size
                    with when((columns >= ALIGN_FROM_VECTORS * lanes) & (head > 0)):
                        apply(done.get(), lanes, head)
                        done.set(head)
                    done.set(whole_vectors(done.get(), wide))
        tail = whole_vectors(done.get(), lanes)
        with when(tail < columns):
            apply(tail, lanes, columns - tail)

    def _reader(
        self, kind: OperandType, view: StridedView, step: Step, row: Vector
    ) -> Callable[..., Vector]:
        """The function that loads this input from a column on."""
        dtype = kind if not isinstance(kind, type) else FLOAT64 if kind is float else INT64
        if isinstance(kind, type) or step == 0:
            repeated = widen(convert(load(view.at(row), dtype), self.common))
            return lambda column, lanes, count: repeated.spread(lanes)
        view = view.with_step(step, dtype)
        return lambda column, lanes, count: widen(
            convert(
                load_stepped(view.at(row, column), dtype, lanes, step, view.step, count),
                self.common,
            )
        )
