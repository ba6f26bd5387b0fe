"""What drivers need and numba does not offer: structs, stack memory, C calls and atomics."""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import (
    NativeValue,
    box,
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_jitable,
    register_model,
    unbox,
)

from qrun.kernels.runtime.compiler import OPTIONS, cpu_features
from qrun.kernels.runtime.structs import WORD_BYTES, Struct, StructField, Words, fields_of, size_of
from qrun.kernels.vector import timing
from qrun.kernels.vector.memory import LINE
from qrun.kernels.vector.trace import tracing

WORD = ir.IntType(64)
WORDS = types.CPointer(types.int64)


class ObjectType(types.Opaque):  # type: ignore[misc]
    """Any Python object: borrowed as an argument, owned as a result."""


OBJECT = ObjectType("qrun_object")
register_model(ObjectType)(models.OpaqueModel)
unbox(ObjectType)(lambda kind, value, context: NativeValue(value))
box(ObjectType)(lambda kind, value, context: value)


class StructType(types.Type):  # type: ignore[misc]
    """The address of a struct. As in C, it can be indexed as the start of an array of them."""

    def __init__(self, struct: type) -> None:
        self.struct = struct
        super().__init__(f"qrun_{struct.__name__}")


register_model(StructType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, WORD.as_pointer())
)


def _type_of(field: StructField) -> Any:
    if issubclass(field.item, Struct):
        return StructType(field.item)
    number = types.float64 if field.item is float else types.int64
    return types.CPointer(number) if field.is_array else number


@infer_getattr
class _FieldTyping(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        return _type_of(fields_of(kind.struct)[name])


def _field_pointer(builder: Any, base: Any, field: StructField, kind: Any) -> Any:
    return builder.bitcast(builder.gep(base, [WORD(field.offset // WORD_BYTES)]), kind)


def _get_field(context: Any, builder: Any, kind: StructType, base: Any, name: str) -> Any:
    field = fields_of(kind.struct)[name]
    value_type = context.get_value_type(_type_of(field))
    if field.inline:
        return _field_pointer(builder, base, field, value_type)
    return builder.load(_field_pointer(builder, base, field, value_type.as_pointer()))


def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (base, value), field = arguments, fields_of(signature.args[0].struct)[name]
    builder.store(value, _field_pointer(builder, base, field, value.type.as_pointer()))


@infer_global(operator.getitem)
class _IndexTyping(AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: Any, keywords: Any) -> Any:
        first = arguments[0]
        return first(first, types.int64) if isinstance(first, StructType) else None


def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (base, index), size = arguments, size_of(signature.args[0].struct) // WORD_BYTES
    return builder.gep(base, [builder.mul(index, WORD(size))])


lower_getattr_generic(StructType)(_get_field)
lower_setattr_generic(StructType)(_set_field)
lower_builtin(operator.getitem, StructType, types.int64)(_get_item)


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


def _cast_to(result: Any, element: Any) -> Any:
    return _primitive(result, lambda b, x: b.inttoptr(_as_word(b, x), element.as_pointer()))


def cast_to[S: Struct](struct: type[S]) -> Callable[[int], S]:
    """A function that takes an address for that of such a struct."""
    return cast(Callable[[int], S], _cast_to(StructType(struct), WORD))


words: Callable[[object], Words] = _cast_to(WORDS, WORD)
int32s = _cast_to(types.CPointer(types.int32), ir.IntType(32))
octets = _cast_to(types.CPointer(types.uint8), ir.IntType(8))
doubles = _cast_to(types.CPointer(types.float64), ir.DoubleType())
address_of: Callable[[object], int] = _primitive(types.int64, _as_word)
as_object = _cast_to(OBJECT, ir.IntType(8))
shifted = _primitive(WORDS, lambda b, pointer, count: b.gep(pointer, [count]))
float_bits = _primitive(types.int64, lambda b, number: b.bitcast(number, WORD))


def _stack_allocator(result: Any, fixed_bytes: int, item_bytes: int) -> Any:
    def allocate(builder: Any, items: Any = None) -> Any:
        fixed = WORD(fixed_bytes // WORD_BYTES)
        if items is None:
            with builder.goto_entry_block():
                memory = builder.alloca(WORD, size=fixed)
        else:
            more = builder.mul(items, WORD(item_bytes // WORD_BYTES))
            memory = builder.alloca(WORD, size=builder.add(fixed, more))
        memory.align = LINE
        return memory

    return _primitive(result, allocate)


def stack_words(count: int = 0) -> Any:
    """A function that gives its caller `count` words of stack, plus as many as it is passed.

    They start at a cache line, are not cleared, and last until that caller returns.
    """
    return _stack_allocator(WORDS, count * WORD_BYTES, WORD_BYTES)


def stack_struct[S: Struct](struct: type[S]) -> Callable[..., S]:
    """As `stack_words`, for a struct. The function is passed the length of any open array."""
    size = size_of(struct)
    allocator = _stack_allocator(StructType(struct), size, size_of(struct, 1) - size)
    return cast(Callable[..., S], allocator)


def _call_address(builder: Any, address: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(WORD, [WORD] * len(arguments)).as_pointer()
    return builder.call(builder.inttoptr(address, kind), [_as_word(builder, a) for a in arguments])


call: Callable[..., int] = _primitive(types.int64, _call_address)


def c_function(name: str, result: Any = types.int64) -> Any:
    """A function of Python's C API whose arguments are all integers or pointers."""
    returned = ir.DoubleType() if result == types.float64 else ir.IntType(result.bitwidth)

    def emit(builder: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(returned, [WORD] * len(arguments))
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [_as_word(builder, argument) for argument in arguments])

    return _primitive(result, emit)


def _pause(builder: Any) -> None:
    with tracing(builder, cpu_features()):
        timing.pause()


pause = _primitive(types.void, _pause)
atomic_load = _primitive(types.int64, lambda b, word: b.load_atomic(word, "seq_cst", WORD_BYTES))
exchange = _primitive(types.int64, lambda b, word, new: b.atomic_rmw("xchg", word, new, "seq_cst"))
replace_if = _primitive(
    types.boolean,
    lambda b, word, old, new: b.extract_value(b.cmpxchg(word, old, new, "seq_cst"), 1),
)
