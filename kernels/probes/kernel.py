"""The probes' loops. Each reads its integer arguments from `frame`, and leaves any result there."""

from qrun.kernels.core.dtypes import INT64, DType
from qrun.kernels.vector import timing
from qrun.kernels.vector.control import Variable, loop
from qrun.kernels.vector.memory import LINE, finish_stores, load, store, store_past_caches
from qrun.kernels.vector.values import Vector, add_pairwise, fma, register_lanes

FMA_CHAINS = 12  # enough to fill two pipelines, and few enough for sixteen registers


def _words(frame: Vector, count: int) -> list[Vector]:
    return [load(frame + 8 * index, INT64) for index in range(count)]


def write_stream(
    reads: int, writes: bool, registers: int, streams: int, bypasses_caches: bool, frame: Vector
) -> None:
    repeats, size, target, *sources = _words(frame, 3 + reads)
    lanes, length = registers * register_lanes(INT64), size // streams
    seen = Variable(load(sources[0], INT64, lanes))
    with loop(0, repeats) as turn, loop(0, length, 8 * lanes) as position:
        for offset in (position + length * i for i in range(streams)):
            total = add_pairwise([load(source + offset, INT64, lanes) for source in sources])
            if writes:
                (store_past_caches if bypasses_caches else store)(target + offset, total + turn)
            else:
                seen.add(total)
    finish_stores()
    store(frame, seen.get())


def write_multiply_adds(dtype: DType, frame: Vector) -> None:
    lanes = register_lanes(dtype)
    chains = [Variable(load(frame + 8 + i, dtype, lanes)) for i in range(FMA_CHAINS)]
    with loop(0, load(frame, INT64)):
        for chain in chains:
            chain.set(fma(chain.get(), 0.75, 1.0))
    store(frame + 8, add_pairwise([chain.get() for chain in chains]))
    store(frame, load(frame, INT64) * (2 * FMA_CHAINS * lanes))


def write_calls(arguments: int, frame: Vector) -> None:
    count, function, *words = _words(frame, 2 + arguments)
    with loop(0, count):
        timing.call_address(function, words)


def write_timestamp(frame: Vector) -> None:
    store(frame, timing.timestamp())


def write_flush(frame: Vector) -> None:
    low, high = _words(frame, 2)
    with loop(low & -LINE, high, LINE) as address:
        timing.flush_line(address)
    timing.wait_for_memory()
