"""Bare kernels that measure the card. The driver compiles their PTX, so no toolkit is needed."""

import ctypes
import statistics
import timeit
from collections.abc import Callable
from ctypes import c_float, c_size_t, c_uint32, c_uint64, c_void_p
from functools import partial

from qrun.runner.backends.cuda.driver import Driver, Memory

MULTIPROCESSORS = 16  # the number of a device attribute
BLOCKS_EACH, THREADS = 16, 256
CHAINS, UNROLLED = 8, 16  # independent sums hide the latency of each
TURNS, TRIES, LAUNCHES = 1024, 5, 200
LOAD_BYTES = 16
PTX_TYPES = {"float32": "f32", "float64": "f64"}
PROLOGUE = """.version 7.0
.target sm_50
.address_size 64
.visible .entry probe(.param .u64 memory, .param .u32 turns) {
.reg .u32 %n, %turns; .reg .u64 %memory; .reg .pred %more;
ld.param.u64 %memory, [memory]; ld.param.u32 %turns, [turns];"""
NEXT_TURN = "sub.u32 %turns, %turns, 1; setp.ne.u32 %more, %turns, 0; @%more bra again;"


def _multiply_adds(kind: str) -> list[str]:
    sums = [f"%s{i}" for i in range(CHAINS)]
    return [
        f".reg .{kind} %s<{CHAINS}>, %x;",
        f"mov.u32 %n, %tid.x; cvt.rn.{kind}.u32 %x, %n; div.rn.{kind} %x, %x, {THREADS + 1}.0;",
        *(f"add.{kind} {total}, %x, {i}.0;" for i, total in enumerate(sums)),
        "again:",
        *(f"fma.rn.{kind} {total}, {total}, %x, %x;" for total in sums * UNROLLED),
        NEXT_TURN,
        *(f"add.{kind} %x, %x, {total};" for total in sums),
        f"st.global.{kind} [%memory], %x;",
    ]


def _loads(size: int) -> list[str]:
    """They pass L1 by, and wrap around in so many bytes, which is a power of two."""
    return [
        ".reg .u32 %v<4>, %sum, %place, %step; .reg .u64 %from;",
        f"mov.u32 %n, %tid.x; mov.u32 %place, %ctaid.x; mad.lo.u32 %place, %place, {THREADS}, %n;",
        f"mul.lo.u32 %place, %place, {LOAD_BYTES}; mov.u32 %sum, 0;",
        f"mov.u32 %step, %nctaid.x; mul.lo.u32 %step, %step, {THREADS * LOAD_BYTES};",
        f"again: add.u32 %place, %place, %step; and.b32 %place, %place, {size - 1};",
        "cvt.u64.u32 %from, %place; add.u64 %from, %from, %memory;",
        "ld.global.cg.v4.u32 {%v0, %v1, %v2, %v3}, [%from];",
        *(f"add.u32 %sum, %sum, %v{i};" for i in range(4)),
        NEXT_TURN,
        "setp.eq.u32 %more, %sum, 1; @%more st.global.u32 [%memory], %sum;",
    ]


def ptx_of(body: list[str]) -> str:
    return "\n".join([PROLOGUE, *body, "ret; }"])


class Kernel:
    """`queue` runs it on every multiprocessor, for so many turns of its loop."""

    def __init__(self, driver: Driver, body: list[str], turns: int, memory_bytes: int = 8) -> None:
        module = driver.get(c_void_p, "cuModuleLoadData", ptx_of(body).encode())
        kernel = driver.get(c_void_p, "cuModuleGetFunction", module, b"probe")
        blocks = BLOCKS_EACH * driver.attribute(MULTIPROCESSORS)
        self._memory = Memory(driver, memory_bytes)
        self._arguments = c_uint64(self._memory.address), c_uint32(turns)
        pointers = (c_void_p * 2)(*map(ctypes.addressof, self._arguments))
        grid = blocks, 1, 1, THREADS, 1, 1
        self.queue = partial(driver.call, "cuLaunchKernel", kernel, *grid, 0, None, pointers, None)
        self.turns_in_all = blocks * THREADS * turns


def multiply_adds(driver: Driver, dtype: str, turns: int = TURNS) -> Kernel:
    return Kernel(driver, _multiply_adds(PTX_TYPES[dtype]), turns)


def seconds_between_events(driver: Driver, queue: Callable[[], object]) -> float:
    start, end = (driver.get(c_void_p, "cuEventCreate", 0) for _ in range(2))
    driver.call("cuEventRecord", start, None)
    queue()
    driver.call("cuEventRecord", end, None)
    driver.wait()
    milliseconds = driver.get(c_float, "cuEventElapsedTime", start, end).value
    for event in (start, end):
        driver.call("cuEventDestroy_v2", event)
    return float(milliseconds) * 1e-3


def _best_rate(driver: Driver, amount: int, queue: Callable[[], object]) -> float:
    seconds = min(seconds_between_events(driver, queue) for _ in range(TRIES))
    return float(f"{amount / seconds:.3g}")


def peak_flops(driver: Driver, dtype: str) -> float:
    kernel = multiply_adds(driver, dtype)
    return _best_rate(driver, 2 * CHAINS * UNROLLED * kernel.turns_in_all, kernel.queue)


def l2_bandwidth(driver: Driver, l2_bytes: int) -> float:
    size = 1 << (l2_bytes // 4).bit_length() - 1  # a large L2 keeps a line in each of its halves
    kernel = Kernel(driver, _loads(size), TURNS, size)
    return _best_rate(driver, LOAD_BYTES * kernel.turns_in_all, kernel.queue)


def launch_ns(driver: Driver) -> float:
    """To queue the least work that there is, and wait for it."""
    memory, library = Memory(driver, 4), driver.library
    fill = partial(library.cuMemsetD32_v2, c_uint64(memory.address), 0, c_size_t(1))
    names = {"fill": fill, "wait": driver.wait}
    times = timeit.repeat("fill(); wait()", repeat=LAUNCHES, number=1, globals=names)
    return float(f"{1e9 * statistics.median(times):.3g}")


def bandwidth(driver: Driver, size: int) -> float:
    source, target = Memory(driver, size), Memory(driver, size)
    arguments = c_uint64(target.address), c_uint64(source.address), c_size_t(size)
    return _best_rate(driver, 2 * size, partial(driver.call, "cuMemcpyDtoD_v2", *arguments))
