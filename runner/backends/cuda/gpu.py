"""The `Device` that a real card is."""

import ctypes
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_uint64, c_void_p
from functools import cached_property, partial

from qrun.runner.backends.backend import Array, Declined
from qrun.runner.backends.cuda import probes
from qrun.runner.backends.cuda.driver import Driver, Memory
from qrun.runner.backends.cuda.tracing import Tracer
from qrun.runner.backends.device import Activity, Card

L2_BYTES = 38  # the number of a device attribute
TIMES_L2_TO_EVICT, TIMES_L2_TO_MEASURE = 4, 32
CLOCKS_AGREE_WITHIN, CLOCK_TRIES = 0.05, 10
CLOCK_TURNS = 8 * probes.TURNS  # over 10 ms, beside which the launch that events add is little


class CudaDevice:
    def __init__(self) -> None:
        self._driver = driver = Driver()
        self.wait = driver.wait
        self._l2_bytes = driver.attribute(L2_BYTES)
        self._cuda = divmod(driver.get(c_int, "cuDriverGetVersion").value // 10, 100)

    def allocate(self, size: int) -> Memory:
        return Memory(self._driver, size)

    def upload(self, address: int, data: Array) -> None:
        source, size = c_void_p(data.ctypes.data), c_size_t(data.nbytes)
        self._driver.call("cuMemcpyHtoD_v2", c_uint64(address), source, size)
        self.wait()

    def download(self, address: int, data: Array) -> None:
        target, size = c_void_p(data.ctypes.data), c_size_t(data.nbytes)
        self._driver.call("cuMemcpyDtoH_v2", target, c_uint64(address), size)

    @cached_property
    def _larger_than_l2(self) -> Memory:
        return self.allocate(TIMES_L2_TO_EVICT * self._l2_bytes)

    def empty_cache(self) -> None:
        address, size = self._larger_than_l2.address, TIMES_L2_TO_EVICT * self._l2_bytes
        self._driver.call("cuMemsetD8_v2", c_uint64(address), 0, c_size_t(size))
        self.wait()

    @cached_property
    def _tracer(self) -> Tracer:
        """Kept even if it is not believed, since CUPTI goes on calling it."""
        return Tracer(self._cuda[0])

    @cached_property
    def _checked_tracer(self) -> Tracer:
        """CUPTI is believed only once it has timed a long kernel as CUDA's events do."""
        tracer = self._tracer
        kernel = probes.multiply_adds(self._driver, "float32", CLOCK_TURNS)
        by_events = partial(probes.seconds_between_events, self._driver, kernel.queue)
        seconds: list[float] = []
        for _ in range(CLOCK_TRIES):
            busy_s = tracer.trace(lambda: seconds.append(by_events())).busy_s
            if abs(busy_s / seconds[-1] - 1) < CLOCKS_AGREE_WITHIN:
                return tracer
        raise Declined("the GPU's clocks disagree: CUPTI and CUDA's events time one kernel apart")

    def trace(self, run: Callable[[], object]) -> Activity:
        return self._checked_tracer.trace(run)

    def measure(self) -> Card:
        driver, name = self._driver, ctypes.create_string_buffer(256)
        driver.call("cuDeviceGetName", name, len(name), driver.device)
        memory = driver.get(c_size_t, "cuDeviceTotalMem_v2", driver.device).value
        return Card(
            name.value.decode(),
            "CUDA {}.{}".format(*self._cuda),
            memory,
            self._l2_bytes,
            probes.bandwidth(driver, min(TIMES_L2_TO_MEASURE * self._l2_bytes, memory // 16)),
            probes.l2_bandwidth(driver, self._l2_bytes),
            {dtype: probes.peak_flops(driver, dtype) for dtype in probes.PTX_TYPES},
            probes.launch_ns(driver),
        )
