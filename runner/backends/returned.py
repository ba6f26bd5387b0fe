"""What a function returns: finishing its work on the clock, and reading it off the clock."""

import array
import copy
import dataclasses
import datetime
import enum
import pickle
import sys
import threading
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from numbers import Number
from operator import methodcaller
from typing import Any

import numpy as np

from qrun.runner.backends import backend_of
from qrun.runner.backends.backend import Array, Backend, Declined

SCALARS = (
    *(Number, np.generic, str, bytes, type(None), set, frozenset, enum.Enum, np.dtype),
    *(datetime.date, datetime.time, datetime.timedelta),
)
BUFFERS = (array.array, bytearray, memoryview, range)
CONTAINERS = (tuple, list, deque, dict)
FEW_RESULTS = 8  # a longer list is first searched for anything but numbers
_VALUE_TYPES: set[type] = set()  # other types that have proved to be compared by value


class Unreadable(Exception):
    """A result of which qrun can know neither the value nor whether its work is done."""


def is_sparse(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return bool(sparse and sparse.issparse(value))


def _joined(thread: threading.Thread) -> None:
    thread.join()


@cache
def _waiter(kind: type) -> Callable[[Any], Any] | None:
    """None for a type whose values are complete as soon as they exist."""
    if backend := backend_of(kind):
        return backend.wait
    if issubclass(kind, (np.ndarray, *SCALARS, *BUFFERS, *CONTAINERS)):
        return None
    if issubclass(kind, threading.Thread):
        return _joined
    if hasattr(kind, "result") and hasattr(kind, "done"):  # a future
        return methodcaller("result")
    if hasattr(kind, "__array__") and not hasattr(kind, "__cuda_array_interface__"):
        return np.asanyarray
    if kind.__module__.startswith("scipy.sparse"):
        return None
    return dict if issubclass(kind, Mapping) else list if issubclass(kind, Sequence) else None


def _members(value: Any) -> Any:
    """A container's values, else None."""
    if isinstance(value, CONTAINERS) and not is_sparse(value):  # a DOK matrix is a dict
        return value.values() if isinstance(value, dict) else value
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.asarray(value).reshape(-1)
    if dataclasses.is_dataclass(type(value)):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return None


def _holds_only_scalars(members: Any) -> bool:
    return all(
        issubclass(kind, SCALARS) or kind in _VALUE_TYPES for kind in set(map(type, members))
    )


def _mapped(change: Callable[[Any], Any], container: Any) -> Any:
    values = list(map(change, _members(container)))
    if isinstance(container, dict):
        return dict(zip(container, values, strict=True))
    if isinstance(container, np.ndarray):
        changed_array = container.copy()  # of the same class, which may hold labels
        changed_array.flat = np.fromiter(values, object, len(values))
        return changed_array
    if isinstance(container, tuple):
        return getattr(container, "_make", tuple)(values)
    if isinstance(container, CONTAINERS):
        return values
    changed = copy.copy(container)
    for field, value in zip(dataclasses.fields(container), values, strict=True):
        object.__setattr__(changed, field.name, value)  # it may be frozen
    return changed


def is_unfinished(value: Any) -> bool:
    """Whether any part of it may stand for work that is queued, or not even begun."""
    kind: type = type(value)
    if _waiter(kind):
        return True
    members = _members(value)
    return not (members is None or _holds_only_scalars(members)) and any(
        map(is_unfinished, members)
    )


def finished(value: Any) -> Any:
    """The value, once all of its work is done. This is timed, so the usual way through is short."""
    kind: type = type(value)
    if wait := _waiter(kind):
        done = wait(value)
        return done if type(done) is kind else finished(done)
    if (kind is tuple or kind is list) and len(value) <= FEW_RESULTS:
        return kind(map(finished, value))
    members = _members(value)
    return value if members is None or _holds_only_scalars(members) else _mapped(finished, value)


def as_numpy(value: Any) -> Any:
    """A finished result as NumPy values, in the same containers, sharing memory where it can."""
    if backend := backend_of(type(value)):
        return as_numpy(backend.to_numpy(value))
    if (members := _members(value)) is not None:
        is_plain = type(value) in (tuple, list, dict) or isinstance(value, np.ndarray)
        return value if is_plain and _holds_only_scalars(members) else _mapped(as_numpy, value)
    if isinstance(value, BUFFERS):
        return np.asarray(value)
    if isinstance(value, (np.ndarray, *SCALARS, *_VALUE_TYPES)) or is_sparse(value):
        return value
    if hasattr(value, "__cuda_array_interface__"):
        raise Declined("its result is on a GPU, in an array of a library that qrun does not know")
    if hasattr(value, "__array_interface__") or hasattr(value, "__buffer__"):
        return np.asarray(value)
    if _is_equal_to_its_copy(value):
        _VALUE_TYPES.add(type(value))
        return value
    raise Unreadable(
        f"qrun cannot compare a result of type {type(value).__name__}; return only arrays, "
        "numbers, strings and dates, or tuples, lists and dicts of those"
    )


def _is_equal_to_its_copy(value: Any) -> bool:
    """As a slice or an interval is. A function is too, but it may stand for work that is undone."""
    try:
        return not callable(value) and (pickle.loads(pickle.dumps(value)) == value) is True
    except Exception:
        return False


def arrays_in(value: Any) -> Iterator[Array]:
    """The memory behind NumPy values."""
    if is_sparse(value):
        value = getattr(value, "data", None)
    if (members := _members(value)) is None:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield np.asarray(value)
    elif not _holds_only_scalars(members):
        for member in members:
            yield from arrays_in(member)


def library_arrays(value: Any) -> Iterator[tuple[Backend, Any]]:
    """The arrays in a result that are of torch, JAX or the like, each with its library."""
    if backend := backend_of(type(value)):
        if backend.arrays:
            yield backend, value
    elif (members := _members(value)) is not None and not _holds_only_scalars(members):
        for member in members:
            yield from library_arrays(member)


def is_on_gpu(value: Any) -> bool:
    return any(b.arrays and b.arrays.is_on_gpu(array) for b, array in library_arrays(value))


def digest(value: Any) -> int | None:
    """Equal for equal bits. None for what cannot be pickled."""
    buffers: list[pickle.PickleBuffer] = []
    try:
        checksum = zlib.crc32(pickle.dumps(value, 5, buffer_callback=buffers.append))
    except Exception:
        return None
    for buffer in buffers:
        checksum = zlib.crc32(buffer.raw(), checksum)
    return checksum
