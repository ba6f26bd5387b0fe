"""FP8 weights in safetensors: which tensors are their scales, and which values each scale covers.

No standard says so. The names and shapes here are those that checkpoints use.
"""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from qrun.runner.core.kernels import Array, Shape, Unsupported
from qrun.runner.suite.tensors.formats import Stored

# Every one of these multiplies the stored values, "inv" notwithstanding.
SCALE_SUFFIXES = ("_scale", "_scale_inv")  # after the tensor's whole name
WEIGHT_SCALES = ("scale_weight", "qscale_weight", "scale")  # in place of a final "weight"
# How the names end of an FP8 model's other factors, which scale activations or a cache.
OTHER_FACTORS = (
    *(f"{what}_scale" for what in ("input", "output", "activation", "act")),
    *(f".{what}_scale" for what in ("q", "k", "v", "kv", "prob")),
    *("scale_input", "qscale_act", "input_scale_ub", "input_global_scale", "scaled_fp8"),
)
# And of those that belong to weights, even to packed ones, which qrun does not decode.
WEIGHT_FACTORS = ("weight_scale", "weight_scale_2", "weight_global_scale", "weight_zero_point")
CONFIG = "config.json"
SMALLEST_USUAL_BLOCK = 32
E8M0_BIAS = 127


def _scale_names(name: str, tensors: Mapping[str, Stored]) -> list[str]:
    names = [name + suffix for suffix in SCALE_SUFFIXES]
    if name.endswith("weight"):
        names += [name.removesuffix("weight") + last for last in WEIGHT_SCALES]
    return [candidate for candidate in names if candidate in tensors]


def factors_among(tensors: Mapping[str, Stored]) -> set[str]:
    """The names of an FP8 model's scales and the like, which are not data in their own right."""
    fp8 = [name for name, tensor in tensors.items() if tensor.is_fp8]
    factors = {scale for name in fp8 for scale in _scale_names(name, tensors)}
    endings = OTHER_FACTORS + WEIGHT_FACTORS
    return factors | {name for name in tensors if fp8 and name.endswith(endings)}


def scaled(name: str, tensors: Mapping[str, Stored], is_whole: bool) -> Array:
    """The values of an FP8 tensor. `is_whole` says whether `tensors` are all of its model's."""
    found = _scale_names(name, tensors)
    if found[1:]:
        raise Unsupported(f"its scale could be {' or '.join(found)}")
    if not found:
        _refuse_if_scaled_otherwise(name, tensors, is_whole)
        return tensors[name].read()
    values, scales = tensors[name].read(), tensors[found[0]].read()
    if scales.dtype == np.uint8:  # MXFP8's exponents, as bytes
        scales = np.exp2(scales.astype(np.float64) - E8M0_BIAS)
    scales = _with_rank(scales.astype(np.float32), values.shape)
    stated = _stated_block(tensors[name].file.with_name(CONFIG))
    for axis, (length, count) in enumerate(zip(values.shape, scales.shape, strict=True)):
        if count not in (1, length):
            block = _block_length(length, count, stated.get(axis - values.ndim))
            scales = scales.take(np.arange(length) // block, axis)
    values *= scales
    return values


def _refuse_if_scaled_otherwise(name: str, tensors: Mapping[str, Stored], is_whole: bool) -> None:
    """Some models are only cast to FP8, but unscaled codes must never pass for weights."""
    if not is_whole:
        raise Unsupported("the FP8 tensor's scale may be in a shard that is missing")
    layer, known = name.rpartition(".")[0], factors_among(tensors)
    for other in tensors:
        is_beside = other.startswith(name) or other.rpartition(".")[0] == layer
        if is_beside and other != name and "scale" in other[len(layer) :] and other not in known:
            raise Unsupported(f"{other} may be the FP8 tensor's scale, in a form that is unknown")


def _with_rank(scales: Array, shape: Shape) -> Array:
    """The scales with one axis for each of the tensor's."""
    if scales.size == 1:
        return scales.reshape((1,) * len(shape))
    if scales.ndim == len(shape):
        return scales
    if scales.shape == shape[: scales.ndim]:  # one for each row, or each expert
        return scales.reshape(scales.shape + (1,) * (len(shape) - scales.ndim))
    if scales.shape[1::2] == (1,) * len(shape):  # shaped to broadcast over the blocks
        return scales.reshape(scales.shape[::2])
    raise Unsupported(f"scales of shape {scales.shape} do not fit the FP8 tensor")


def _stated_block(config: Path) -> dict[int, int]:
    """A block's length along the last axes, by negative axis, if the model's config gives it."""
    match json.loads(config.read_bytes()) if config.is_file() else None:
        case {"quantization_config": {"weight_block_size": [*lengths]}}:
            return dict(enumerate(lengths, -len(lengths)))
    return {}


def _block_length(length: int, count: int, stated: int | None) -> int:
    """The last block may be short, so 192 values under 2 scales are 128 and 64, not twice 96."""
    shortest = math.ceil(length / count)
    if stated and math.ceil(length / stated) == count:
        return stated
    power_of_two = 1 << (shortest - 1).bit_length()
    fitting = {shortest} if length % count == 0 else set()
    if math.ceil(length / power_of_two) == count:
        if power_of_two >= SMALLEST_USUAL_BLOCK:
            return power_of_two
        fitting.add(power_of_two)
    if len(fitting) != 1:
        raise Unsupported(
            f"how {count} scales share an axis of {length} values is not clear; give "
            f"quantization_config.weight_block_size in a {CONFIG} beside the file"
        )
    return fitting.pop()
