"""CuPy, whose arrays are always on the GPU."""

import sys
from typing import Any

from qrun.runner.backends.backend import (
    Array,
    Arrays,
    Backend,
    CompileEvents,
    Compiler,
    Function,
    GpuCopy,
    Library,
    MemoryProbe,
    on_first_gpu,
    report_calls,
)

cupy = Library("cupy")


def on_gpu(copy: GpuCopy) -> Any:
    host = copy.host
    memory = cupy.cuda.UnownedMemory(copy.address, host.nbytes, copy.allocation, device_id=0)
    return cupy.ndarray(host.shape, host.dtype, cupy.cuda.MemoryPointer(memory, 0), host.strides)


def to_numpy(array: Any) -> Array:
    on_first_gpu(array.device.id)
    return array.get()  # type: ignore[no-any-return]


def unwrap(target: Any) -> Function | None:
    kernels = cupy.ufunc, cupy.ElementwiseKernel, cupy.ReductionKernel
    return target if isinstance(target, kernels) else None


def peak_bytes(probe: MemoryProbe) -> int:
    held = [0]

    class Counter(cupy.cuda.MemoryHook):  # type: ignore[name-defined,misc]
        def malloc_postprocess(self, mem_size: int, **_: Any) -> None:
            held.append(held[-1] + mem_size)

        def free_postprocess(self, mem_size: int, **_: Any) -> None:
            held.append(held[-1] - mem_size)

    if probe.on_gpu:
        with Counter():
            probe.run()
    return max(held)


def watch(events: CompileEvents) -> None:
    report_calls(sys.modules["cupy.cuda.compiler"], "_compile_module_with_cache", events)


def start_up(on_gpu: bool) -> bool:
    if on_gpu:
        cupy.ones(64, "int8") + 1  # loads NVRTC
    return on_gpu


BACKEND = Backend(
    "cupy",
    owns=lambda kind: issubclass(kind, cupy.ndarray),
    to_numpy=to_numpy,
    arrays=Arrays(
        annotation=r"\b(cupy|cp)\.(\w+\.)*ndarray\b",
        on_gpu=on_gpu,
        unwrap=unwrap,
        address=lambda array: array.data.ptr,
        owner=lambda array: array if array.base is None else array.base,
        assign=lambda array, values: cupy.copyto(array, cupy.asarray(values)),
        is_on_gpu=lambda array: True,
        gpu_bytes=lambda size, byte: cupy.full(size, byte, "uint8"),
        free_gpu_memory=lambda: cupy.get_default_memory_pool().free_all_blocks(),
    ),
    compiler=Compiler(
        module="cupy", watch=watch, start_up=start_up, cache_variable="CUPY_CACHE_DIR"
    ),
    peak_bytes=peak_bytes,
)
