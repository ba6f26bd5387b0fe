"""Real ggml, where it is installed, and data that probes the formats' corners."""

import ctypes
import importlib.util

import numpy as np
import pytest

needs_ggml = pytest.mark.skipif(
    not importlib.util.find_spec("ggml"), reason="ggml-python is not installed"
)
SIZE = 256 * 37


def _samples():
    rng = np.random.default_rng(0)
    normal = rng.standard_normal(SIZE)
    group_sizes = np.repeat(10.0 ** rng.integers(-9, 2, SIZE // 16), 16)
    powers = np.float32(2.0 ** rng.integers(-20, 12, SIZE // 32)).view(np.int32)
    just_below = np.repeat(
        (powers - rng.integers(0, 24, powers.size, np.int32)).view(np.float32), 32
    )
    return {
        "normal": normal,
        "heavy-tailed": rng.standard_t(1.5, SIZE),
        "positive": np.abs(normal) + 3,
        "negative": -np.abs(normal) - 1,
        "constant": np.repeat(rng.standard_normal(SIZE // 256), 256),
        "zero": np.zeros(SIZE),
        "signed zeros": np.where(normal > 0, 0.0, -0.0) + np.where(normal > 1.7, normal, -0.0),
        "sparse": normal * (rng.random(SIZE) < 0.03),
        "uneven groups": normal * group_sizes,
        "small": normal * 1e-6,
        "negligible": normal * 1e-15,
        "very small": normal * 1e-22,
        "tiny": normal * 1e-38,
        "subnormal": normal * 1e-43,
        "huge": normal * 8.4e6,
        "vast": normal * 1e13,
        "tied peaks": rng.integers(-8, 9, SIZE),
        "ties": np.where(np.arange(SIZE) % 32 == 5, 127, rng.integers(-254, 255, SIZE) / 2),
        "eighths": rng.integers(-32, 33, SIZE) / 8,
        "below a power of two": just_below
        * np.where(np.arange(SIZE) % 32, rng.uniform(-1, 1, SIZE), 1),
    }


SAMPLES = {name: values.astype(np.float32) for name, values in _samples().items()}


def _row_function(format, role):
    import ggml

    symbol = (
        f"dequantize_row_{format.name}" if role == "to_float" else f"quantize_row_{format.name}_ref"
    )
    traits = ggml.ggml_get_type_traits(getattr(ggml, f"GGML_TYPE_{format.name.upper()}")).contents
    function = getattr(traits, role) or getattr(ggml.ggml.lib, symbol, None)
    if function is None:
        pytest.skip(f"ggml has no {symbol}")
    return ctypes.cast(
        function, ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    )


def ggml_quantize(x, format):
    """A block at a time into zeros, since ggml leaves parts of some zero blocks as they were."""
    function, step = _row_function(format, "from_float_ref"), max(format.values, 32)
    packed = np.zeros(format.packed_length(x.size), np.uint8)
    for source, target in zip(x.reshape(-1, step), packed.reshape(x.size // step, -1), strict=True):
        function(source.ctypes.data, target.ctypes.data, step)
    if format.name == "iq4_nl":  # a zero block's codes come from uninitialized memory
        packed.reshape(-1, format.bytes)[np.abs(x).reshape(-1, step).max(1) < np.float32(1e-15)] = 0
    return packed


def ggml_dequantize(packed, format):
    values = np.empty(format.unpacked_length(packed.size), np.float32)
    _row_function(format, "to_float")(packed.ctypes.data, values.ctypes.data, values.size)
    return values
