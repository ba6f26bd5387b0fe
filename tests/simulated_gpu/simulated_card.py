"""A `Device` whose streams are threads. A launch returns at once, and its work is done later."""

import ctypes
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from qrun.runner.backends.cuda.tracing import covered
from qrun.runner.backends.device import Activity, Card, DeviceFault

LATENCY_S = 200e-6  # from a launch to the start of its work


class Allocation:
    def __init__(self, size):
        self.bytes = np.zeros(size + 256, np.uint8)
        self.address = self.bytes.ctypes.data + -self.bytes.ctypes.data % 256


class SimulatedCard:
    def __init__(self):
        self.stream = "default"
        self._streams, self._queued, self._spans = {}, [], []
        self._has_faulted, self.bytes_to_host = False, 0

    def launch(self, work):
        def run():
            time.sleep(LATENCY_S)
            start = time.perf_counter()
            work()
            self._spans.append((start, time.perf_counter()))

        if self.stream not in self._streams:
            self._streams[self.stream] = ThreadPoolExecutor(1)
        self._queued.append(self._streams[self.stream].submit(run))

    def wait_for_stream(self):
        if self.stream in self._streams:
            self._streams[self.stream].submit(int).result()

    def wait(self):
        while self._queued:
            self._has_faulted |= self._queued.pop().exception() is not None
        if self._has_faulted:  # as on a real card, for good
            raise DeviceFault("CUDA_ERROR_ILLEGAL_ADDRESS")

    def allocate(self, size):
        return Allocation(size)

    def upload(self, address, data):
        ctypes.memmove(address, data.ctypes.data, data.nbytes)

    def download(self, address, data):
        ctypes.memmove(data.ctypes.data, address, data.nbytes)

    def empty_cache(self):
        self.launch(lambda: time.sleep(0.02))
        self.wait()
        with Path("log").open("a") as log:
            log.write("e")

    def trace(self, run):
        self._spans.clear()
        self.bytes_to_host = 0
        run()
        clock_rate = float(os.environ.get("SIMULATED_CLOCK_RATE", 1))
        return Activity(clock_rate * covered(self._spans), self.bytes_to_host)

    def measure(self):
        return Card(
            "Simulated", "CUDA 13.0", 2**30, 2**20, 1e9, 4e9, {"float32": 1e9, "float64": 1e9}, 1e4
        )


CARD = SimulatedCard()
