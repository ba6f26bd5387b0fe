"""The reduce loop: a fold along rows or down columns, over every plane of further reduced axes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from qrun.kernels.core.dtypes import FLOAT32, FLOAT64, DType, arithmetic_type
from qrun.kernels.loops.reduce.kernel.chunks import (
    ALONG_AHEAD,
    MOST_ROWS,
    Read,
    Widths,
    reader,
    streaming_reader,
)
from qrun.kernels.loops.reduce.kernel.folds import Fold, Sum
from qrun.kernels.loops.reduce.kernel.lines import (
    ColumnGroup,
    Lines,
    RowGroup,
    State,
    anywhere_in_first,
    visit_rows,
)
from qrun.kernels.loops.reduce.layout import INDEX_OPERAND, ReduceJob
from qrun.kernels.runtime.kernel.frame import Frame, StridedView, TracedStruct, operand_of, word_at
from qrun.kernels.runtime.layout import PARTIAL_BYTES, Nest
from qrun.kernels.vector.control import (
    Variable,
    Variables,
    loop,
    loop_while,
    scratch,
    unlikely,
    when,
)
from qrun.kernels.vector.convert import convert
from qrun.kernels.vector.memory import load, store
from qrun.kernels.vector.strided import store_apart
from qrun.kernels.vector.values import Vector, at_least, at_most, constant, register_lanes, where

STRIP = 2048  # results whose totals are held at once, in cache
LONG_ROW, LONG_ROWS = 1024, 16  # with fewer long rows, merging them costs more than it saves
NEAR_ROW_BYTES = 1024  # rows that lie no further apart are one stream to the prefetcher


@dataclass(frozen=True)
class Totals:
    """Where a fold's totals lie: a row of memory for each field."""

    fold: Fold
    start: Vector
    length: Vector | int

    def _addresses(self, index: Vector) -> Iterator[tuple[Vector, DType]]:
        for field, (dtype, _) in enumerate(self.fold.fields):
            yield self.start + self.length * (field * PARTIAL_BYTES) + index * dtype.itemsize, dtype

    def load(self, index: Vector, lanes: int, count: Vector | None = None) -> State:
        return [load(address, dtype, lanes, count) for address, dtype in self._addresses(index)]

    def store(self, index: Vector, state: State, count: Vector | None = None) -> None:
        for (address, _), x in zip(self._addresses(index), state, strict=True):
            store(address, x, count)


@dataclass(frozen=True)
class ReducedPlane:
    offset: Vector  # in bytes
    origin: Vector  # the index of its first term
    is_first: Vector
    is_last: Vector


@contextmanager
def _planes(frame: Frame) -> Iterator[ReducedPlane]:
    """A loop over every position of the reduced axes that the frame does not have."""
    job = frame.job(ReduceJob)
    planes, axes = job.planes, TracedStruct(Nest, job.reduced_axes)
    with loop(0, planes) as number:
        rest, axis = Variable(number), Variable(1)
        reached = Variables([number * 0, frame.inputs[1].start])
        with loop_while(lambda: rest.get() > 0):
            length = word_at(axes.lengths, axis.get())
            strides = [word_at(operand_of(axes, k).strides, axis.get()) for k in (1, INDEX_OPERAND)]
            outer = rest.get() // length
            position = rest.get() - outer * length
            reached.set([at + position * by for at, by in zip(reached.get(), strides, strict=True)])
            rest.set(outer)
            axis.add(1)
        offset, origin = reached.get()
        yield ReducedPlane(offset, origin, number == 0, number == planes - 1)


def _pieces_of_long_rows(frame: Frame, widths: Widths) -> Vector:
    """How many rows to read as one long row: a power of two."""
    x, pieces = frame.inputs[0], Variable(1)
    is_ragged = (frame.columns & (widths.wide - 1)) > 0
    most = where(is_ragged & (x.row_stride == frame.columns * x.step), widths.wide, 1)
    most = at_most(most, at_most(constant(LONG_ROW) // frame.columns, frame.rows // LONG_ROWS))
    with loop_while(lambda: pieces.get() * 2 <= most):
        pieces.add(pieces.get())
    return pieces.get()


@dataclass(frozen=True)
class ReduceKernel:
    fold: Fold
    source: DType
    out: DType
    # The result from the fold's outcome, the number of terms and the op's parameter.
    finish: Callable[..., Vector] = lambda outcome, count: outcome
    params: Sequence[str] = ()
    to_partials: bool = False  # then the output gets the totals, for `write_merge`
    is_strided: bool = False

    def write_along(self, address: Vector) -> None:
        """Each row gives a result."""
        frame, held = Frame(address, inputs=2), self._held_totals()
        x, working = frame.inputs[0], self.fold.working
        widths = Widths.of(working, self.is_strided, is_down=False)
        if self.fold.uses_indices and not self.is_strided:
            widths = replace(widths, rows=MOST_ROWS)  # more rows hide the search's latency
        with loop(0, frame.rows, STRIP) as first, _planes(frame) as plane:

            def update(line: Lines) -> None:
                totals = self.fold.over(line, self._resume(held, line.top, line, plane.is_first))
                with when(plane.is_last):
                    self._emit(frame, frame.rows, frame.out.row_stride, first + line.top, totals)
                with when(~plane.is_last):
                    held.store(line.top, totals)

            def update_or_finish(line: Lines) -> None:
                """Short rows are spared the code that handles totals, which would be most of it."""
                if not (isinstance(line, RowGroup) and self.fold.is_float_sum) or self.to_partials:
                    update(line)
                    return
                is_short = line.length <= widths.single * self.fold.terms_per_lane
                is_whole = plane.is_first & plane.is_last & is_short
                with when(is_whole):
                    totals = self.fold.absorb(self.fold.start(line.results)[:1], line)
                    destination = frame.rows, frame.out.row_stride, first + line.top
                    self._emit(frame, *destination, totals, is_one_run=True)
                with when(~is_whole):
                    update(line)

            view = StridedView(x.at(first) + plane.offset, x.row_stride, x.step)
            read = self._reader(view, ALONG_AHEAD)
            if not (self.fold.uses_indices or self.is_strided):
                read = streaming_reader(view, self.source, working, frame.columns, widths.wide)
            visit_rows(
                at_most(frame.rows - first, STRIP),
                update_or_finish,
                widths,
                grouped_vectors=self.fold.terms_per_lane if self.fold.uses_indices else None,
                read=read,
                dtype=working,
                length=frame.columns,
                origin=plane.origin,
                index_step=frame.inputs[1].step,
            )

    def write_down(self, address: Vector) -> None:
        """Each column gives a result.

        Short rows that follow one another would fill vectors badly. So a first stage reads several
        as one long row, and merges their totals. The second stage takes the rows that are left.
        """
        frame, held = Frame(address, inputs=2), self._held_totals()
        widths = Widths.of(self.fold.working, self.is_strided, is_down=True)
        x, index_step = frame.inputs[0], frame.inputs[1].row_stride
        pieces, height = _pieces_of_long_rows(frame, widths), constant(self.fold.rows_per_run)
        if self.fold.is_float_sum:  # taller runs share out the work on its totals
            are_near = abs(x.row_stride * pieces) <= NEAR_ROW_BYTES
            height = where(are_near, self.fold.terms_per_lane, height)
        long_rows = where(pieces > 1, (frame.rows - 1) // pieces, 0)
        # Narrow totals leave room for a wider strip, and longer reads get more bandwidth.
        strip = STRIP * PARTIAL_BYTES // max(dtype.itemsize for dtype, _ in self.fold.fields)
        with loop(0, frame.columns, strip) as left, loop(where(pieces > 1, 0, 1), 2) as stage:
            are_long = stage == 0
            width, scale = at_most(frame.columns - left, strip), where(are_long, pieces, 1)
            first = where(are_long, 0, long_rows * pieces)
            rows = where(are_long, long_rows, frame.rows - first)
            with _planes(frame) as plane, loop(0, at_least(rows, 1), height) as top:
                row = first + top * scale
                view = StridedView(x.at(row, left) + plane.offset, x.row_stride * scale, x.step)
                is_first = plane.is_first & (row == 0)
                is_last = plane.is_last & (top + height >= rows) & ~are_long

                def update(column: Vector, lanes: int, count: Vector | None) -> None:
                    run = ColumnGroup(
                        read=self._reader(view),
                        dtype=self.fold.working,
                        top=constant(0),
                        left=column,
                        length=at_most(rows - top, height),
                        origin=plane.origin + row * index_step,
                        index_step=index_step * scale,
                        lanes=lanes,
                        count=count,
                    )
                    emit = partial(self._emit, frame, frame.columns, frame.out.step, left + column)
                    # In a branch of its own, this common case needs no code to hold totals.
                    is_whole = is_first & is_last & (lanes == widths.wide)
                    with when(is_whole):
                        emit(self.fold.absorb(self.fold.start(lanes), run), count, is_one_run=True)
                    with when(~is_whole):
                        totals = self.fold.absorb(self._resume(held, column, run, is_first), run)
                        with when(is_last):
                            emit(totals, count)
                        with when(~is_last):
                            held.store(column, totals)

                widths.visit(width * scale, update)
            with when(are_long):
                self._merge_pieces(held, width, pieces, widths.single, index_step)

    def _merge_pieces(
        self, held: Totals, width: Vector, pieces: Vector, lanes: int, index_step: Vector
    ) -> None:
        with loop(0, width, lanes) as column:
            totals = Variables(held.load(column, lanes))
            with loop(1, pieces) as piece:
                other = self.fold.moved(
                    held.load(piece * width + column, lanes), piece * index_step
                )
                totals.set(self.fold.merge(totals.get(), other))
            held.store(column, totals.get())

    def write_merge(self, address: Vector) -> None:
        """Join the threads' totals, which are the rows of the input."""
        frame, lanes = Frame(address), register_lanes(FLOAT64)
        with loop(0, frame.columns, lanes) as column:
            count = at_most(frame.columns - column, lanes)

            def of_part(part: Vector | int) -> State:
                totals = Totals(self.fold, frame.inputs[0].at(part), frame.columns)
                return totals.load(column, lanes, count)

            totals = Variables(of_part(0))
            with loop(1, frame.rows) as part:
                totals.set(self.fold.merge(totals.get(), of_part(part)))
            self._emit(frame, frame.columns, frame.out.step, column, totals.get(), count)

    def _reader(self, view: StridedView, ahead: int = 0) -> Read:
        return reader(view, self.source, self.fold.working, self.is_strided, ahead)

    def _held_totals(self) -> Totals:
        return Totals(self.fold, scratch(len(self.fold.fields) * STRIP * PARTIAL_BYTES), STRIP)

    def _resume(self, held: Totals, index: Vector, line: Lines, is_first: Vector) -> State:
        totals = Variables(self.fold.start(line.results))
        with when(~is_first):
            totals.set(held.load(index, line.results))
        return totals.get()

    def _emit(
        self,
        frame: Frame,
        results: Vector,
        stride: Vector,
        index: Vector,
        totals: State,
        count: Vector | None = None,
        is_one_run: bool = False,
    ) -> None:
        if self.to_partials:
            Totals(self.fold, frame.out.start, results).store(index, totals, count)
            return
        outcome, real = self.fold.outcome(totals), FLOAT64
        if is_one_run and self.fold.working == FLOAT32 == arithmetic_type(self.out):
            outcome, real = convert(outcome, FLOAT32), FLOAT32  # exact: one run's sum was float32
        with when(unlikely(anywhere_in_first(count, self.fold.is_doubtful, outcome))):
            store(frame.job(ReduceJob).address_of("is_doubtful"), constant(1))
        terms = convert(frame.job(ReduceJob).terms, real)
        params = {name: convert(frame.param(i), real) for i, name in enumerate(self.params)}
        result = self.fold.unscaled(self.finish(outcome, terms, **params), totals)
        store_apart(frame.out.start + index * stride, convert(result, self.out), stride, count)


def write_sum_of_partials(address: Vector) -> None:
    """For other loops whose threads each leave a float64 share of a float32 sum."""
    ReduceKernel(Sum(FLOAT32), FLOAT32, FLOAT32).write_merge(address)
