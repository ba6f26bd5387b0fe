"""Pieces of the JSON Schema. It completes names, and allows whatever a reader may take."""

from collections.abc import Sequence
from typing import Any

from qrun.runner.suite.data import DISTRIBUTIONS, PARAMETERS, SHARES
from qrun.runner.suite.sweep_keys import SweepKey
from qrun.runner.suite.sweeps import RANGE_KEYS

Schema = dict[str, Any]
SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}


def _object(properties: Schema, required: Sequence[str] = ()) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _one_or_many(*options: Schema) -> Schema:
    return {
        "anyOf": [*options, {"type": "array", "items": {"anyOf": [*options, {"type": "array"}]}}]
    }


RANGE = _object(dict.fromkeys(RANGE_KEYS, SCALAR), ["from", "to"])
DATA = _object(
    {
        "dist": {"anyOf": [{"enum": list(DISTRIBUTIONS)}, SCALAR]},
        "file": SCALAR,
        "tensors": _one_or_many(SCALAR),
        "each": {"type": "array"},
    }
    | dict.fromkeys(PARAMETERS + SHARES, SCALAR)
)
BY_TENSOR: Schema = {"type": "object", "not": {"propertyNames": {"pattern": "^[^*?.]*$"}}}
NAMED_SWEEPS: Schema = {
    "type": "object",
    "additionalProperties": _one_or_many(SCALAR, RANGE, BY_TENSOR),
}


def words(known: Sequence[str]) -> Schema:
    return _one_or_many({"enum": list(known)}, {"type": ["string", "object"]})


def sweep(name: str, key: SweepKey) -> Schema:
    options = [{"enum": list(key.examples)}] if key.examples else []
    mappings = [RANGE] if key.ranges else [DATA] if name == "data" else []
    return _one_or_many(*options, SCALAR, *mappings)
