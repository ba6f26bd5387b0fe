"""Taking results apart into the arrays that are compared."""

import dataclasses
import re
from collections.abc import Hashable, Iterator
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from qrun.runner.backends.backend import Labelled
from qrun.runner.backends.returned import is_sparse
from qrun.runner.core.kernels import Array
from qrun.runner.core.units import counted

# Dicts, lists and None, around leaves: arrays, masked arrays and sparse matrices.
type Tree = Any


# Members may differ in size by any factor, so each has its own tolerance. That takes a millisecond
# each, so a longer list or dict of like members is judged as one array.
MOST_JUDGED_APART = 64
PLAIN_KEY = re.compile(r"[a-z_]{0,20}\d{0,4}")  # others may be data, which reports must not hold


class Mismatch(Exception):
    """A result is not built as the reference's is."""


class Columns(list[Any]):
    """A table's columns in a tree, since each has its own dtype and scale."""


class Pair(NamedTuple):
    where: str  # such as [1]['mean']
    expected: Any
    actual: Any


def _fields(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, dict) and not is_sparse(value):  # a DOK matrix is a dict
        if len(value) <= MOST_JUDGED_APART:
            return value
        keys = sorted(value, key=str)
        return {"keys": list(map(str, keys)), "values": [value[key] for key in keys]}
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    return None


def _kinds(value: Any) -> set[object]:
    """What nested lists hold: numbers, arrays of some dtype, or other types."""
    if not isinstance(value, list | tuple):
        return {value.dtype if type(value) is np.ndarray else type(value)}
    types = set(map(type, value))
    if types & {list, tuple, np.ndarray}:
        return set().union(*map(_kinds, value))
    return {Number if issubclass(kind, Number) else kind for kind in types}


def _is_compared_by_equality(kind: object) -> bool:
    """Such as text, dates and None, as opposed to numbers and what may hold some."""
    is_single = isinstance(kind, type) and issubclass(kind, Hashable) and kind is not Number
    return is_single and not dataclasses.is_dataclass(kind) and "scipy.sparse" not in str(kind)


def _as_leaf(value: Any) -> Any:
    """None for what is not one array: NumPy would turn `[1, "a"]` into text, and drop masks."""
    if value is None or _fields(value) is not None:
        return None
    if is_sparse(value) or np.ma.isMaskedArray(value):
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if isinstance(value, list | tuple):
        kinds = _kinds(value)
        if not kinds <= {bool, np.bool_, str, bytes} and all(map(_is_compared_by_equality, kinds)):
            return np.array(value, object)
        is_one_kind = len(kinds) <= 1 and all(
            kind in (Number, bool, np.bool_, str, bytes) or isinstance(kind, np.dtype)
            for kind in kinds
        )
        try:
            return np.asarray(value) if is_one_kind else None
        except ValueError:  # ragged
            return None
    return np.asarray(value)


def _has_parts(value: Any) -> bool:
    """Lists of lists are the rows of one array."""
    if isinstance(value, list):
        return 0 < len(value) <= MOST_JUDGED_APART and not isinstance(value[0], list)
    return isinstance(value, tuple)


def as_tree(value: Any) -> Tree:
    if isinstance(value, Labelled) and 0 < len(value.columns) <= MOST_JUDGED_APART:
        return Columns(map(as_tree, value.columns))
    if (fields := _fields(value)) is not None:
        return {key: as_tree(member) for key, member in fields.items()}
    if not _has_parts(value) and (leaf := _as_leaf(value)) is not None:
        return leaf
    if isinstance(value, np.ndarray) and not value.ndim:
        return as_tree(value.item())
    return None if value is None else [as_tree(member) for member in value]


def map_leaves(change: Any, tree: Tree) -> Tree:
    if isinstance(tree, dict):
        return {key: map_leaves(change, member) for key, member in tree.items()}
    if isinstance(tree, list):
        return type(tree)(map_leaves(change, member) for member in tree)
    return None if tree is None else change(tree)


def leaves(tree: Tree) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def _described(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"a sequence of {counted(len(value), 'part')}"
    return "None" if value is None else "one array" if _fields(value) is None else "a mapping"


def paired(tree: Tree, value: Any, where: str = "") -> Iterator[Pair]:
    """Each leaf of the tree, with the array that the value has in its place."""
    if isinstance(value, np.ndarray) and value.dtype == object and not value.ndim:
        value = value.item()
    if isinstance(tree, Columns) and isinstance(value, np.ndarray):
        value = value.columns if isinstance(value, Labelled) and value.columns else list(value.T)
    is_sequence = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)
    if isinstance(tree, dict) and (fields := _fields(value)) is not None:
        if fields.keys() != tree.keys():
            raise Mismatch(f"the result{where} has other keys than the reference's")
        for number, key in enumerate(tree):
            name = repr(key) if PLAIN_KEY.fullmatch(str(key)) else f"key {number}"
            yield from paired(tree[key], fields[key], f"{where}[{name}]")
    elif isinstance(tree, list) and is_sequence and len(value) == len(tree):
        for number, (member, item) in enumerate(zip(tree, value, strict=True)):
            yield from paired(member, item, f"{where}[{number}]")
    elif not isinstance(tree, dict | list | None) and (leaf := _as_leaf(value)) is not None:
        yield Pair(where, tree, leaf)
    elif not (tree is None and value is None):
        theirs = f"the reference's is {_described(tree)}"
        raise Mismatch(f"the result{where} is {_described(value)}, where {theirs}")


def stored_values(matrix: Any) -> tuple[Array, Array]:
    """A sparse or dense matrix's flat places, in order, and the values there."""
    entries = sparse.coo_array(matrix, copy=True)
    entries.sum_duplicates()
    positions = np.ravel_multi_index(entries.coords, entries.shape)
    order = np.argsort(positions, kind="stable")
    return positions[order], entries.data[order]
