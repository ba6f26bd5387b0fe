"""Calls into NVIDIA's driver library."""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Any

from qrun.runner.backends.backend import Declined
from qrun.runner.backends.device import DeviceFault

OUT_OF_MEMORY = 2


class Driver:
    """Each call first makes the first GPU's primary context current in this thread.

    XLA leaves whichever context it used last, which may be another GPU's, or none.
    """

    def __init__(self) -> None:
        try:
            self.library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            raise Declined("there is no GPU: NVIDIA's driver is not installed") from None
        self.device, context = c_int(), c_void_p()
        try:
            self.check(self.library.cuInit(0))
            self.check(self.library.cuDeviceGet(byref(self.device), 0))
            self.check(self.library.cuDevicePrimaryCtxRetain(byref(context), self.device))
        except DeviceFault as fault:
            raise Declined(f"there is no GPU that can be used: {fault}") from None
        self.enter_context = partial(self.library.cuCtxSetCurrent, context)

    def check(self, status: int) -> None:
        if status == OUT_OF_MEMORY:
            raise Declined("the GPU has too little free memory")
        if status:
            name = c_char_p(b"an unknown error")
            self.library.cuGetErrorName(status, byref(name))
            raise DeviceFault((name.value or b"an unknown error").decode())

    def call(self, name: str, *arguments: Any) -> None:
        self.check(self.enter_context() or getattr(self.library, name)(*arguments))

    def wait(self) -> None:
        """As `call` would, but sooner, since this is timed."""
        if status := self.enter_context() or self.library.cuCtxSynchronize():
            self.check(status)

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
        self._driver = driver
        self.address = driver.get(c_uint64, "cuMemAlloc_v2", c_size_t(size)).value

    def __del__(self) -> None:
        self._driver.enter_context()
        self._driver.library.cuMemFree_v2(c_uint64(self.address))  # after a fault, this fails too
