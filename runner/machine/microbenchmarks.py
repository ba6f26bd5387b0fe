"""Measures what the hardware can do. It runs kernels, so only workers import it."""

import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier
from time import perf_counter, sleep

import numpy as np

from qrun.runner.core.kernels import FLOAT32, FLOAT64, Array, probes
from qrun.runner.core.records import PATTERNS, Limits, Rates

SMALLEST_SET = 8 * 2**10
STEPS_PER_DOUBLING = 2
# A try is short enough to fall between a neighbour's bursts, and the best of them counts.
TRY_BYTES, TRY_TURNS, TRIES = 64 * 2**20, 1_000_000, 4
LIBRARY_COPY_FROM, LARGE_SET = 2**16, 2**24
PAGE, STAGGER = 4096, 1088  # keeps streams off each other's cache sets


def _best_time(jobs: list[Callable[[], object]]) -> float:
    """The least wall time in which all the jobs ran side by side."""
    barrier = Barrier(len(jobs), timeout=60)  # the others must not wait for a job that raised

    def run(job: Callable[[], object]) -> list[tuple[float, float]]:
        spans = []
        for _ in range(TRIES):
            barrier.wait()
            start = perf_counter()
            job()
            spans.append((start, perf_counter()))
        return spans

    with ThreadPoolExecutor(len(jobs)) as pool:
        tries = np.array(list(pool.map(run, jobs)))
    return float((tries[..., 1].max(axis=0) - tries[..., 0].min(axis=0)).min())


def _library_copy(repeats: int, sources: list[Array], target: Array) -> None:
    for _ in range(repeats):
        np.copyto(target, sources[0])


def _bandwidth(memory: Array, size: int, pattern: str, threads: int) -> float:
    """Bytes a second over a working set of `size`, by the quickest of several loops."""
    reads, writes, in_place = PATTERNS[pattern]
    arrays = reads + writes - in_place
    length = max(1, size // (threads * arrays * probes.STREAM_STEP)) * probes.STREAM_STEP
    spacing = length + -length % PAGE + STAGGER
    bytes_per_try = TRY_BYTES if threads == 1 else 4 * TRY_BYTES
    repeats = 1 if size >= TRY_BYTES else max(1, bytes_per_try // (length * arrays))
    ways = list(probes.WAYS_IN_CACHE)
    if size >= LARGE_SET:
        ways.append(probes.PAST_CACHES if writes and not in_place else probes.SEVERAL_STREAMS)
    loops: list[Callable[..., None]] = [partial(probes.stream, way=way) for way in ways]
    if pattern == "copy" and length >= LIBRARY_COPY_FROM:
        loops.append(_library_copy)
    times = []
    for loop in loops:
        jobs: list[Callable[[], object]] = []
        for thread in range(threads):
            views = [memory[(thread * arrays + i) * spacing :][:length] for i in range(arrays)]
            jobs.append(partial(loop, repeats, views[:reads], views[-1] if writes else None))
        times.append(_best_time(jobs))
    return threads * repeats * length * (reads + writes) / min(times)


def _rates(memory: Array, sizes: list[int], threads: int) -> Rates:
    bandwidth = {
        pattern: [float(f"{_bandwidth(memory, size, pattern, threads):.3g}") for size in sizes]
        for pattern in PATTERNS
    }
    flops = {}
    for dtype in (FLOAT32, FLOAT64):
        job = partial(probes.multiply_adds, TRY_TURNS, dtype)
        flops[dtype.name] = float(f"{threads * job() / _best_time([job] * threads):.3g}")
    return Rates(threads, bandwidth, flops)


def _timestamp_rate() -> float | None:
    """The ticks a second of x86's time-stamp counter."""
    if not probes.is_x86():
        return None

    def reading() -> tuple[float, float, int]:
        before, ticks, after = perf_counter(), probes.timestamp(), perf_counter()
        return after - before, after, ticks

    _, start, first = min(reading() for _ in range(9))
    sleep(0.05)
    _, end, last = min(reading() for _ in range(9))
    return float(f"{(last - first) / (end - start):.4g}")


def measure_limits(ram_set: int, largest_cache: int, cpus: int) -> Limits:
    """Bandwidth for working sets from `SMALLEST_SET` to twice the largest cache, and `ram_set`."""
    steps = range(int(np.log2(2 * largest_cache / SMALLEST_SET) * STEPS_PER_DOUBLING) + 1)
    sizes = [int(SMALLEST_SET * 2 ** (step / STEPS_PER_DOUBLING)) for step in steps]
    sizes = [*(size for size in sizes if size < ram_set), ram_set]
    memory = np.ones(ram_set + 4 * cpus * (2 * PAGE + STAGGER), np.uint8)
    memory = memory[-memory.ctypes.data % PAGE :]
    # Of NumPy's calls that read one array and write another, this costs least.
    names = {"x": np.ones(2), "out": np.zeros((), np.intp)}
    timer = timeit.Timer("x.argmax(None, out)", globals=names)
    call_ns = min(timer.repeat(30, 1000)) * 1e6
    rates = [_rates(memory, sizes, threads) for threads in sorted({1, cpus})]
    return Limits(sizes, rates, round(call_ns), _timestamp_rate())
