"""The names of element types, and the other spellings that people use for them."""

import re

from qrun.runner.core.errors import Problem
from qrun.runner.core.kernels import FLOAT8S, NUMBERS, QUANTIZED
from qrun.runner.suite.nodes import Node, scalar
from qrun.runner.suite.scalars import choice

USERS_OPS_ONLY = ("bool", "uint16", "uint32", "uint64", "complex64", "complex128", *FLOAT8S)
DTYPES = NUMBERS + QUANTIZED + USERS_OPS_ONLY
ALIASES = {
    # f32, bf16, i8 and so on
    **{name.replace("float", "f").replace("int", "i"): name for name in NUMBERS},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "bool_": "bool",
    "boolean": "bool",
    "c64": "complex64",
    "c128": "complex128",
    "fp16": "float16",
    "fp32": "float32",
    "fp64": "float64",
    "half": "float16",
    "single": "float32",
    "double": "float64",
}
_read_name = choice("dtype", DTYPES, ALIASES)


def read_dtype(node: Node) -> str:
    text = scalar(node, "a dtype")
    if text.lower() in ("float", "int", "uint", "complex"):
        bits = 64 if text.lower() == "complex" else 32
        remedy = f"write {text}{bits} or {text}{2 * bits}"
        raise Problem(text.location, f"libraries differ on the size of {text}; {remedy}")
    return _read_name(text.part(re.sub(r"^(np|numpy|torch)\.", "", text)))
