"""Pieces of the suites' JSON Schema.

The schema lets an editor complete keys and values. It is lenient about values, so that it never
rejects a spelling that qrun reads.
"""

from collections.abc import Sequence
from typing import Any

from qrun.runner.suite.data import DISTRIBUTIONS, PARAMETERS, SHARES
from qrun.runner.suite.sweeps import RANGE_KEYS

type Schema = dict[str, Any]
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
# A mapping in which some key is a pattern of tensor names.
BY_TENSOR: Schema = {"type": "object", "not": {"propertyNames": {"pattern": "^[^*?.]*$"}}}
NAMED_SWEEPS: Schema = {
    "type": "object",
    "additionalProperties": _one_or_many(SCALAR, RANGE, BY_TENSOR),
}


def implementations(known: Sequence[str]) -> Schema:
    return _one_or_many({"enum": list(known)}, {"type": ["string", "object"]})


def sweep(suggestions: Sequence[object], mapping: Schema | None) -> Schema:
    options = [SCALAR, mapping] if mapping else [SCALAR]
    if suggestions:
        options.insert(0, {"enum": list(suggestions)})
    return _one_or_many(*options)
