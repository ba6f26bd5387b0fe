"""Calls into NVIDIA's driver library."""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from qrun.runner.backends.backend import Declined
from qrun.runner.backends.device import DeviceFault

OUT_OF_MEMORY = 2


class Driver:
    """With the first GPU's primary context current in this thread."""

    def __init__(self) -> None:
        try:
            self.library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            raise Declined("there is no GPU: NVIDIA's driver is not installed") from None
        try:
            self.call("cuInit", 0)
            self.device = self.get(c_int, "cuDeviceGet", 0)
            context = self.get(c_void_p, "cuDevicePrimaryCtxRetain", self.device)
            self.call("cuCtxSetCurrent", context)
        except DeviceFault as fault:
            raise Declined(f"there is no GPU that can be used: {fault}") from None

    def check(self, status: int) -> None:
        if status == OUT_OF_MEMORY:
            raise Declined("the GPU has too little free memory")
        if status:
            name = c_char_p(b"an unknown error")
            self.library.cuGetErrorName(status, byref(name))
            raise DeviceFault((name.value or b"an unknown error").decode())

    def call(self, name: str, *arguments: Any) -> None:
        self.check(getattr(self.library, name)(*arguments))

    def get(self, kind: Any, name: str, *arguments: Any) -> Any:
        """For a function that writes its answer through its first argument."""
        answer = kind()
        self.call(name, byref(answer), *arguments)
        return answer

    def attribute(self, number: int) -> int:
        return int(self.get(c_int, "cuDeviceGetAttribute", number, self.device).value)


class Memory:
    def __init__(self, driver: Driver, size: int) -> None:
        self.address: int = 0
        self._free = driver.library.cuMemFree_v2
        self.address = driver.get(c_uint64, "cuMemAlloc_v2", c_size_t(size)).value

    def __del__(self) -> None:
        self._free(c_uint64(self.address))
