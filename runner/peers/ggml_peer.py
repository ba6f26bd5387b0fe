"""The real ggml, built for this CPU by ggml-python. Its C functions are called directly."""

import ctypes
import math
from collections.abc import Sequence
from ctypes import c_int64, c_void_p
from typing import Any

import numpy as np
lazy import ggml

from qrun.runner.core.kernels import (
    FLOAT32,
    FORMATS,
    LIMIT,
    Array,
    Call,
    Params,
    Repeater,
    Unsupported,
    find_format,
    partner_of,
)
from qrun.runner.peers.peer import Peer
lazy from qrun.runner.core.kernels import probes

CONTEXT_BYTES = 2**14  # for three tensors' headers and a graph


def _type(name: str) -> int:
    if (number := getattr(ggml, f"GGML_TYPE_{name.upper()}", None)) is None:
        raise Unsupported(f"this ggml has no {name}")
    return int(number)


def _call(function: Any, *arguments: Array | int | None, keeps: Any = None) -> Call:
    """Converts the arguments beforehand, so that ctypes adds as little time as it can."""
    if not function:
        raise Unsupported("ggml has no such function for this format")
    words = [
        c_void_p(x.ctypes.data) if isinstance(x, np.ndarray) else c_int64(x or 0) for x in arguments
    ]
    return Call(ctypes.cast(function, ctypes.CFUNCTYPE(None)), words, keeps=keeps)


def _matvec(name: str, packed: Array, x: Array, out: Array) -> Call:
    """As ggml's users do it: a graph of one product, which packs the vector and uses threads."""
    memory = np.zeros(CONTEXT_BYTES, np.uint8)
    context = ggml.ggml_init(ggml.ggml_init_params(memory.nbytes, memory.ctypes.data, True))
    matrix = ggml.ggml_new_tensor_2d(context, _type(name), x.size, len(packed))
    vector = ggml.ggml_new_tensor_1d(context, _type("f32"), x.size)
    product = ggml.ggml_mul_mat(context, matrix, vector)
    for tensor, array in ((matrix, packed), (vector, x), (product, out)):
        tensor.contents.data = array.ctypes.data
    graph = ggml.ggml_new_graph_custom(context, 8, False)
    ggml.ggml_build_forward_expand(graph, product)
    ggml.ggml_free(context)  # the tensors and the graph are in `memory`
    plan = ggml.ggml_graph_plan(graph, LIMIT.get(), None)
    work = np.zeros(plan.work_size + 1, np.uint8)
    plan.work_data = work.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
    addresses = ctypes.addressof(graph.contents), ctypes.addressof(plan)
    return _call(ggml.ggml.lib.ggml_graph_compute, *addresses, keeps=(memory, plan, work))


def bind(
    op: str, inputs: Sequence[Any], out: Array, params: Params, is_reference: bool = False
) -> Call:
    ggml.ggml_cpu_init()  # only the first call does any work
    format, x = find_format(params["format"]), inputs[0]
    if not all(array.flags.c_contiguous and array.flags.aligned for array in (*inputs, out)):
        raise Unsupported("ggml needs contiguous, aligned rows")
    if op.startswith("quantize") and x.dtype != FLOAT32:
        raise Unsupported("ggml quantizes float32")
    if op == "quantize_dot":
        format = partner_of(format)
    on_cpu = ggml.ggml_get_type_traits_cpu(_type(format.name)).contents
    if op == "matvec" and on_cpu.vec_dot:
        return _matvec(format.name, x, inputs[1], out)
    if LIMIT.get() > 1:
        raise Unsupported("ggml's row functions use one thread")
    portable = ggml.ggml_get_type_traits(_type(format.name)).contents
    if op in ("quantize", "quantize_dot"):
        return _call(portable.from_float_ref if is_reference else on_cpu.from_float, x, out, x.size)
    if op == "dequantize":
        unlisted = getattr(ggml.ggml.lib, f"dequantize_row_{format.name}", None)
        return _call(portable.to_float or unlisted, x, out, out.size)
    if op == "vec_dot" and math.prod(x.shape[:-1]) != 1:
        raise Unsupported("ggml's vec_dot takes one row")
    return _call(on_cpu.vec_dot, format.unpacked_length(x.shape[-1]), out, 0, x, 0, inputs[1], 0, 1)


def repeater(call: Call) -> Repeater:
    address = ctypes.cast(call.function, c_void_p).value  # type: ignore[arg-type]
    return probes.call_repeater(address or 0, [word.value for word in call.args])


def refusal(op: str, params: Params) -> str:
    return "" if params["format"] in FORMATS else "ggml has no affine schemes"


OPS = ("quantize", "dequantize", "quantize_dot", "vec_dot", "matvec")
PEER = Peer(
    name="ggml",
    module="ggml",
    ops=OPS,
    bind=bind,
    repeater=repeater,
    refusal=refusal,
    distribution="ggml-python",
)
