"""The roofline model for a call on a GPU, from the card's own limits."""

from dataclasses import dataclass
from functools import cached_property

from qrun.runner.analyse.bounds import ABOVE_LIMIT, ARITHMETIC, Bound, Workload, tightest
from qrun.runner.core.records import Gpu
from qrun.runner.core.statistics import Estimate

GPU_L2, GPU_MEMORY = "GPU L2", "GPU memory"
SHORTEST_KERNEL_NS = 1000.0  # about what a card is busy for with a kernel that does nothing


@dataclass(frozen=True)
class GpuWorkload(Workload):
    gpu: Gpu

    @property
    def has_known_limit(self) -> bool:
        """Narrow types may be multiplied on the matrix units, whose far higher peak is unknown."""
        has_peak = all(dtype in self.gpu.flops_per_s for dtype in self.keys.dtypes)
        needs_peak = self.least_times[ARITHMETIC] == max(self.least_times.values())
        return self.is_counted and (has_peak or not needs_peak)

    @property
    def call_ns(self) -> float:
        return SHORTEST_KERNEL_NS if self.keys.has_native_calls else self.gpu.launch_ns

    @cached_property
    def _moving_times(self) -> dict[str, float]:
        """Everything passes through L2. What fits there need not reach memory during the call."""
        work, gpu = self.work, self.gpu
        moved = max(work.bytes_moved, work.working_set)
        if work.working_set > gpu.l2_bytes:
            from_memory = moved
        else:
            from_memory = work.bytes_read if self.keys.has_cold_cache else 0
        return {
            GPU_L2: 1e9 * moved / gpu.l2_bytes_per_s,
            GPU_MEMORY: 1e9 * from_memory / gpu.bytes_per_s,
        }

    @cached_property
    def least_times(self) -> dict[str, float]:
        peak = self.gpu.flops_per_s["float64" if self.work.item_size == 8 else "float32"]
        return self._moving_times | {ARITHMETIC: 1e9 * (self.work.flops or 0) / peak}

    def exceeded_limit(self, time: Estimate) -> Bound | None:
        """Only of bandwidth, and allowing for all that L2 can hold back."""
        moved = self.work.bytes_moved
        least_times = {
            GPU_L2: 1e9 * moved / self.gpu.l2_bytes_per_s,
            GPU_MEMORY: 1e9 * (moved - self.gpu.l2_bytes) / self.gpu.bytes_per_s,
        }
        is_exceeded = tightest(least_times, time.high).share > ABOVE_LIMIT
        return tightest(least_times, time.value) if is_exceeded else None
