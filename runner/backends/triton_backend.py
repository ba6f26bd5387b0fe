"""Triton, which compiles and autotunes kernels. They work on torch's tensors."""

from importlib import import_module

from qrun.runner.backends.backend import Backend, CompileEvents, Compiler, report_calls


def watch(events: CompileEvents) -> None:
    runtime = "triton.runtime"
    report_calls(import_module(f"{runtime}.jit").JITFunction, "_do_compile", events)
    report_calls(import_module(f"{runtime}.autotuner").Autotuner, "_bench", events)
    report_calls(import_module(f"{runtime}.build"), "_build", events)  # a kernel's launcher


BACKEND = Backend(
    "triton", compiler=Compiler(module="triton", watch=watch, cache_variable="TRITON_CACHE_DIR")
)
