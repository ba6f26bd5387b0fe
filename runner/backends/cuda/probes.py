"""Bare kernels that measure the card. The driver compiles their PTX, so no toolkit is needed."""

import ctypes
from collections.abc import Callable
from ctypes import c_float, c_size_t, c_uint32, c_uint64, c_void_p
from functools import partial

from qrun.runner.backends.cuda.driver import Driver, Memory

MULTIPROCESSORS = 16  # the number of a device attribute
BLOCKS_EACH, THREADS = 16, 256
CHAINS, UNROLLED = 8, 16  # independent sums hide the latency of each
TURNS, TRIES = 256, 5
PTX_TYPES = {"float32": "f32", "float64": "f64"}


def _multiply_adds(kind: str) -> bytes:
    sums = [f"%s{i}" for i in range(CHAINS)]
    lines = [
        ".version 7.0\n.target sm_50\n.address_size 64",
        ".visible .entry probe(.param .u64 out, .param .u32 turns) {",
        f".reg .{kind} %s<{CHAINS}>, %x; .reg .u32 %n; .reg .u64 %out; .reg .pred %more;",
        f"mov.u32 %n, %tid.x; cvt.rn.{kind}.u32 %x, %n; div.rn.{kind} %x, %x, {THREADS + 1}.0;",
        *(f"add.{kind} {total}, %x, {i}.0;" for i, total in enumerate(sums)),
        "ld.param.u32 %n, [turns];\nagain:",
        *(f"fma.rn.{kind} {total}, {total}, %x, %x;" for total in sums * UNROLLED),
        "sub.u32 %n, %n, 1; setp.ne.u32 %more, %n, 0; @%more bra again;",
        *(f"add.{kind} %x, %x, {total};" for total in sums),
        f"ld.param.u64 %out, [out]; st.{kind} [%out], %x; ret; }}",
    ]
    return "\n".join(lines).encode()


class MultiplyAdds:
    """Queues a kernel that keeps every multiprocessor busy, for so many turns of a loop."""

    def __init__(self, driver: Driver, dtype: str, turns: int = TURNS) -> None:
        module = driver.get(c_void_p, "cuModuleLoadData", _multiply_adds(PTX_TYPES[dtype]))
        kernel = driver.get(c_void_p, "cuModuleGetFunction", module, b"probe")
        blocks, self._out = BLOCKS_EACH * driver.attribute(MULTIPROCESSORS), Memory(driver, 8)
        self._arguments = c_uint64(self._out.address), c_uint32(turns)
        pointers = (c_void_p * 2)(*map(ctypes.addressof, self._arguments))
        grid = blocks, 1, 1, THREADS, 1, 1
        self.queue = partial(driver.call, "cuLaunchKernel", kernel, *grid, 0, None, pointers, None)
        self.flops = 2 * blocks * THREADS * turns * CHAINS * UNROLLED


def seconds_between_events(driver: Driver, queue: Callable[[], object]) -> float:
    start, end = (driver.get(c_void_p, "cuEventCreate", 0) for _ in range(2))
    driver.call("cuEventRecord", start, None)
    queue()
    driver.call("cuEventRecord", end, None)
    driver.call("cuCtxSynchronize")
    milliseconds = driver.get(c_float, "cuEventElapsedTime", start, end).value
    for event in (start, end):
        driver.call("cuEventDestroy_v2", event)
    return float(milliseconds) * 1e-3


def _best_rate(driver: Driver, amount: int, queue: Callable[[], object]) -> float:
    seconds = min(seconds_between_events(driver, queue) for _ in range(TRIES))
    return float(f"{amount / seconds:.3g}")


def peak_flops(driver: Driver) -> dict[str, float]:
    kernels = {dtype: MultiplyAdds(driver, dtype, 16 * TURNS) for dtype in PTX_TYPES}
    return {dtype: _best_rate(driver, k.flops, k.queue) for dtype, k in kernels.items()}


def bandwidth(driver: Driver, size: int) -> float:
    source, target = Memory(driver, size), Memory(driver, size)
    arguments = c_uint64(target.address), c_uint64(source.address), c_size_t(size)
    return _best_rate(driver, 2 * size, partial(driver.call, "cuMemcpyDtoD_v2", *arguments))
