"""Raw memory, C calls and atomics for the driver, which numba itself does not offer."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    box,
    intrinsic,
    models,
    register_jitable,
    register_model,
    unbox,
)

from qrun.kernels.records.op import Unsupported
from qrun.kernels.runtime.compiler import OPTIONS
from qrun.kernels.runtime.requirements import why_unchecked

if reason := why_unchecked():  # all code that touches Python's internals is built on this module
    raise Unsupported(reason)

type Words = Any  # a pointer to int64, indexed like an array
WORD = ir.IntType(64)
WORDS = types.CPointer(types.int64)
FULL_SYSTEM = 15  # the only scope of Arm's instruction barrier


class ObjectType(types.Opaque):  # type: ignore[misc]
    """Any Python object: borrowed as an argument, owned as a result."""


OBJECT = ObjectType("qrun_object")
register_model(ObjectType)(models.OpaqueModel)
unbox(ObjectType)(lambda kind, value, context: NativeValue(value))
box(ObjectType)(lambda kind, value, context: value)


def jitted[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from compiled code. Inlining saves a third of a small call."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, register_jitable(forceinline=True, **OPTIONS, **wrappers)(function))


def _primitive(result: Any, emit: Callable[..., Any]) -> Any:
    """A function of compiled code whose body is `emit(builder, *arguments)`."""

    def typer(typing_context: Any, *arguments: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(builder, *cgutils.unpack_tuple(builder, values[0]))
            return context.get_dummy_value() if result == types.void else value

        return result(types.StarArgTuple.from_types([types.unliteral(a) for a in arguments])), lower

    return intrinsic(typer)


def _as_word(builder: Any, value: Any) -> Any:
    return builder.ptrtoint(value, WORD) if isinstance(value.type, ir.PointerType) else value


def _pointer_to(element: Any) -> Any:
    kind = (
        ir.DoubleType() if element == types.float64 else ir.IntType(element.bitwidth)
    ).as_pointer()
    return _primitive(types.CPointer(element), lambda b, address: b.inttoptr(address, kind))


words, int32s, octets = map(_pointer_to, (types.int64, types.int32, types.uint8))
doubles = _pointer_to(types.float64)
address_of = _primitive(types.int64, _as_word)
as_object = _primitive(OBJECT, lambda b, address: b.inttoptr(address, cgutils.voidptr_t))
shifted = _primitive(WORDS, lambda b, pointer, count: b.gep(pointer, [count]))
float_bits = _primitive(types.int64, lambda b, number: b.bitcast(number, WORD))


def stack_words(count: int) -> Any:
    """A function that gives its caller `count` words of stack, aligned to a cache line."""

    def allocate(builder: Any) -> Any:
        with builder.goto_entry_block():
            slot = builder.alloca(WORD, size=count)
        slot.align = 64
        return slot

    return _primitive(WORDS, allocate)


def _call_address(builder: Any, address: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(WORD, [WORD] * len(arguments)).as_pointer()
    return builder.call(builder.inttoptr(address, kind), [_as_word(builder, a) for a in arguments])


call = _primitive(types.int64, _call_address)


def c_function(name: str, result: Any = types.int64) -> Any:
    """A function of Python's C API whose arguments are all integers or pointers."""
    returned = ir.DoubleType() if result == types.float64 else ir.IntType(result.bitwidth)

    def emit(builder: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(returned, [WORD] * len(arguments))
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [_as_word(builder, argument) for argument in arguments])

    return _primitive(result, emit)


def _pause(builder: Any) -> None:
    """Some tens of nanoseconds. Arm's own `yield` takes no time, but its full barrier does."""
    if builder.module.triple.startswith("x86"):
        name, arguments = "llvm.x86.sse2.pause", []
    elif builder.module.triple.startswith(("aarch64", "arm64")):
        name, arguments = "llvm.aarch64.isb", [ir.IntType(32)(FULL_SYSTEM)]
    else:
        return
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


pause = _primitive(types.void, _pause)
atomic_load = _primitive(
    types.int64, lambda b, base, index: b.load_atomic(b.gep(base, [index]), "seq_cst", 8)
)
exchange = _primitive(
    types.int64,
    lambda b, base, index, new: b.atomic_rmw("xchg", b.gep(base, [index]), new, "seq_cst"),
)
replace_if = _primitive(
    types.boolean,
    lambda b, base, index, old, new: b.extract_value(
        b.cmpxchg(b.gep(base, [index]), old, new, "seq_cst"), 1
    ),
)
