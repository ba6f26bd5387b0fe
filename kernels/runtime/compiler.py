"""The one way that kernels are compiled and cached.

numba's own cache misses edits to callees and can swap entries between processes. Here each kernel
is one file, written by an atomic rename, in a folder named by a hash of all that shapes its code.
A file that fails its checksum is compiled again.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

lazy import llvmlite
lazy import numba
lazy from llvmlite import ir
lazy from numba.core.compiler import CompileResult
lazy from numba.core.compiler_lock import global_compiler_lock
lazy from numba.core.registry import cpu_target
lazy from numba.extending import intrinsic

from qrun.kernels.core.cache_folder import cache_folder, source_hash
from qrun.kernels.core.dtypes import INT64
from qrun.kernels.core.files import read_verified, write_verified
from qrun.kernels.runtime.loading import LOADING
from qrun.kernels.runtime.requirements import require_numba
from qrun.kernels.vector.memory import align_stack
from qrun.kernels.vector.trace import tracing
from qrun.kernels.vector.values import Vector

OPTIONS = {"_nrt": False, "error_model": "numpy", "boundscheck": False}
# What these names imply when NUMBA_CPU_FEATURES is empty. Other names get the portable code.
AVX2_CPUS = ("haswell", "broadwell", "skylake", "x86-64-v3", "znver1", "znver2", "znver3")

LONGEST_NAME = 80  # of a kernel, since it names a file

_loaded: dict[str, Any] = {}  # dropping a result would unload its code


@cache
def _target() -> tuple[str, str, str]:
    require_numba()
    with LOADING:
        triple, cpu, features = cpu_target.target_context.codegen().magic_tuple()
    return triple, cpu, features


def cpu_features() -> frozenset[str]:
    _, cpu, features = _target()
    if not features and cpu in AVX2_CPUS:
        return frozenset({"sse2", "avx", "avx2", "fma", "f16c"})
    return frozenset(flag[1:] for flag in features.split(",") if flag.startswith("+"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def _folder() -> Path:
    tools = numba.__version__, llvmlite.__version__, sys.version, repr(numba.config.OPT)
    return cache_folder() / "kernels" / _digest(repr((source_hash(), tools, _target())))


def _compiled(name: str, function: Callable[..., Any], signature: Any, **options: bool) -> Any:
    with LOADING, global_compiler_lock:
        if name not in _loaded:
            path = _folder() / name
            if entry := read_verified(path):
                saved = pickle.loads(entry)
                _loaded[name] = CompileResult._rebuild(cpu_target.target_context, *saved)
            else:
                function.__qualname__ = name  # machine code is linked by this name
                dispatcher = numba.njit(signature, **OPTIONS, **options)(function)
                _loaded[name] = dispatcher.overloads[signature.args]
                with suppress(OSError):  # an unwritable cache only costs compile time
                    write_verified(path, pickle.dumps(_loaded[name]._reduce()))
        return _loaded[name]


def python_entry(function: Callable[..., Any], signature: Any) -> Callable[..., Any]:
    """`function` compiled for calls from Python, without numba's dispatch on argument types."""
    result = _compiled(function.__name__, function, signature, no_cfunc_wrapper=True)
    entry: Callable[..., Any] = result.entry_point
    return entry


def native_address(function: Callable[..., Any], signature: Any, name: str = "") -> int:
    """The address of `function` as a C function.

    An integer `signature` stands for so many integer arguments, and no result.
    """
    if isinstance(signature, int):
        signature = numba.types.void(*[numba.types.int64] * signature)
    result = _compiled(name or function.__name__, function, signature, no_cpython_wrapper=True)
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))


def traced_text(write: Callable[[Vector], object]) -> str:
    """The LLVM code that `write` traces to, without compiling it."""
    triple, _, _ = _target()
    module = ir.Module()
    module.triple = triple
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.IntType(64)]), "kernel")
    with tracing(ir.IRBuilder(function.append_basic_block()), cpu_features()):
        write(Vector(function.args[0], INT64))
    return str(module)


def traced_address(name: str, write: Callable[[Vector], None], is_built_in: bool = True) -> int:
    """The address of the kernel that `write` traces. A kernel's one argument is an address.

    The cache folder's name covers the built-in formulas, so their kernels are found by name. Any
    other kernel is also named by its traced code, and tracing takes longer than loading does.
    """
    require_numba()
    if not is_built_in:
        name = f"{name}_{_digest(traced_text(write))}"
    if len(name) > LONGEST_NAME:
        name = f"{name[:LONGEST_NAME]}_{_digest(name)}"

    def typer(typing_context: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            with tracing(builder, cpu_features()):
                align_stack()
                write(Vector(arguments[0], INT64))
            return context.get_dummy_value()

        return numba.types.void(numba.types.int64), emit

    with LOADING:
        body = intrinsic(typer)

    def kernel(address: int) -> None:
        body(address)

    return native_address(kernel, 1, name)
