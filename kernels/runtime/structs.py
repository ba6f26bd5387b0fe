"""Structs of 64-bit words, through which Python, the drivers and the kernels talk.

A struct is declared once, as a class with annotations. All three languages then reach a field by
its name: Python through the class itself, numba through `native/primitives.py`, and traced code
through `kernel/frame.py`. A field is an `int`, a `float`, the address of another struct, a
`Pointer` to an array elsewhere, or such an array held `Inline`.
"""

import ctypes
import inspect
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast, get_args

WORD_BYTES = 8
C_TYPES: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}


class Inline(NamedTuple):
    """Marks an array that lies inside its struct. One without a length must be the last field."""

    length: int = 0


class Pointer[Item]:
    """An array of integers, floats or structs. Nothing checks an index."""

    def __init__(self, address: int, item: type[Item]) -> None:
        self.address, self._item = address, item

    def __getitem__(self, index: int) -> Item:
        item: Any = self._item
        found = C_TYPES.get(item, item).from_address(self.address + index * size_of(item))
        return cast(Item, found.value if item in C_TYPES else found)

    def __setitem__(self, index: int, number: Item) -> None:
        C_TYPES[self._item].from_address(self.address + index * WORD_BYTES).value = number


type Words = Pointer[int]


class StructField(NamedTuple):
    offset: int  # in bytes
    item: type  # int, float or a struct
    is_array: bool
    inline: Inline | None


@cache
def fields_of(struct: type) -> dict[str, StructField]:
    fields, offset = {}, 0
    for name, kind in inspect.get_annotations(struct).items():
        (inline,) = getattr(kind, "__metadata__", [None])  # of `Annotated`
        kind = get_args(kind)[0] if inline else kind
        is_array = bool(get_args(kind))
        fields[name] = StructField(
            offset, get_args(kind)[0] if is_array else kind, is_array, inline
        )
        offset += _bytes_taken(fields[name])
    return fields


def _bytes_taken(field: StructField, open_length: int = 0) -> int:
    return (
        (field.inline.length or open_length) * size_of(field.item) if field.inline else WORD_BYTES
    )


def offset_of(struct: type, field: str) -> int:
    return fields_of(struct)[field].offset


def size_of(kind: type, open_length: int = 0) -> int:
    """In bytes, if the array at its end has `open_length` items."""
    if kind in C_TYPES:
        return WORD_BYTES
    *_, last = fields_of(kind).values()
    return last.offset + _bytes_taken(last, open_length)


class Struct:
    """In Python, an instance is a view of the memory at its `address`."""

    address: int

    @classmethod
    def from_address(cls, address: int, keeps_alive: object = None) -> Self:
        view = cls()
        vars(view).update(address=address, keeps_alive=keeps_alive)
        return view

    @classmethod
    def from_bytes(cls, contents: bytes) -> Self:
        """A copy, whose memory lasts as long as this object does."""
        memory = (ctypes.c_int64 * (len(contents) // WORD_BYTES)).from_buffer_copy(contents)
        return cls.from_address(ctypes.addressof(memory), memory)

    @classmethod
    def new(cls, open_length: int = 0, **values: Any) -> Self:
        """The fields that are not given are zero."""
        struct = cls.from_bytes(bytes(size_of(cls, open_length)))
        for name, value in values.items():
            setattr(struct, name, value)
        return struct

    if not TYPE_CHECKING:  # or else mypy would accept a misspelt field

        def __getattr__(self, name):
            """A null address reads as None."""
            if name not in fields_of(type(self)):
                raise AttributeError(name)
            offset, item, is_array, inline = fields_of(type(self))[name]
            if inline:
                return Pointer(self.address + offset, item)
            if item in C_TYPES and not is_array:
                return Pointer(self.address + offset, item)[0]
            if not (target := Pointer(self.address + offset, int)[0]):
                return None
            return Pointer(target, item) if is_array else item.from_address(target)

        def __setattr__(self, name, value):
            field = fields_of(type(self))[name]
            if field.item in C_TYPES and not field.is_array:
                Pointer(self.address + field.offset, field.item)[0] = value
            else:
                Pointer(self.address + field.offset, int)[0] = value.address if value else 0
