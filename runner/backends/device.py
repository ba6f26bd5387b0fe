"""A GPU, as far as qrun uses one. `cuda/` has the real one, and the tests a simulated one."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from qrun.runner.backends.backend import Array


class DeviceFault(BaseException):
    """Queued work has failed, after which the process can no longer use the GPU.

    It is no `Exception`, since it must get past the code that forgives a function for raising.
    """


class Allocation(Protocol):
    """Memory on the GPU, aligned to at least 256 bytes. It is freed with this object."""

    address: int


class Activity(NamedTuple):
    """What the GPU did during some calls."""

    busy_s: float  # for which at least one kernel, copy or fill was running, in any stream
    bytes_to_host: int


class Card(NamedTuple):
    name: str
    driver: str
    memory_bytes: int
    l2_bytes: int
    bytes_per_s: float  # read and written, by a copy that is far larger than L2
    l2_bytes_per_s: float  # read
    flops_per_s: dict[str, float]  # by dtype, in fused multiply-adds, without the matrix units
    launch_ns: float  # to queue the least work from Python, and wait for it


class Device(Protocol):
    def wait(self) -> None:
        """Until every stream is idle. This is timed."""

    def allocate(self, size: int) -> Allocation: ...

    def upload(self, address: int, data: Array) -> None:
        """Dense bytes. Like `download` and `empty_cache`, it is done when it returns."""

    def download(self, address: int, data: Array) -> None: ...

    def empty_cache(self) -> None: ...

    def trace(self, run: Callable[[], object]) -> Activity:
        """Calls `run`, which must wait for its work. Launches are slower from then on."""

    def measure(self) -> Card: ...
