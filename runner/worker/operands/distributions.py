"""Values from a distribution, scaled to suit the op and dtype where the suite gives no numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from qrun.runner.core.kernels import Array, DType, Interval, float_info, is_float
from qrun.runner.suite.data import DEFAULT, Distribution

CHUNK = 2**18  # values are made in float64, a chunk at a time
INTEGER_REACH = 100
POSITIVE = (0.1, 0.9)  # where roots, logarithms and inverse sines are all defined
IMAGINARY_STREAM = 1000  # added to an operand's number, so that its parts are drawn apart
OUTLIER_SIZES = (20, 100)  # times the root mean square


def _source(
    spec: Distribution,
    dtype: DType,
    domain: Interval | None,
    size: int,
    operand: int,
    rng: np.random.Generator,
) -> Callable[[Array], Any]:
    """The function from positions to values."""
    is_whole = not is_float(dtype)
    if dtype.kind == "b":
        domain = domain or (0, 1)
    elif is_whole:
        least = max(-INTEGER_REACH, np.iinfo(dtype).min)
        domain = domain or (least, least + 2 * INTEGER_REACH)
    name = spec.name if spec.name != DEFAULT else "uniform" if domain else "normal"
    low, high = domain or ((-1.9, 2.1) if name == "cosine" else (0.0, 1.0))
    mean, std = ((low + high) / 2, (high - low) / 6) if is_whole else (0.0, 1.0)
    given = dict(spec.params)
    low, high = given.get("low", low), given.get("high", high)
    # Widening by a half makes the ends as likely as the integers between them.
    edge = 0.499 * is_whole
    sources: dict[str, Callable[[Array], Any]] = {
        "normal": lambda i: rng.normal(given.get("mean", mean), given.get("std", std), i.size),
        "uniform": lambda i: rng.uniform(low - edge, high + edge, i.size),
        "cosine": lambda i: (low + high) / 2 + (high - low) / 2 * np.cos(i + operand),
        "lognormal": lambda i: rng.lognormal(
            given.get("mean", math.log(std)), given.get("std", 1.0), i.size
        ),
        "laplace": lambda i: rng.laplace(
            given.get("mean", mean), given.get("std", std) / 2**0.5, i.size
        ),
        "constant": lambda i: np.full(i.size, given.get("value", 1.0)),
        "ramp": lambda i: low + (high - low) * (i / max(size - 1, 1)),
    }
    return sources[name]


def as_dtype(values: Array, dtype: DType) -> Array:
    """Rounded and saturated, for an integer type."""
    if dtype.kind == "b" and is_float(values.dtype):
        values = np.rint(values)
    elif dtype.kind in "iu" and is_float(values.dtype):
        limits = np.iinfo(dtype)
        largest = limits.max - (limits.max >> 53)  # one that float64 holds exactly
        values = np.clip(np.rint(np.nan_to_num(values.astype(np.float64))), limits.min, largest)
    return values.astype(dtype, copy=False)


def made_up(
    spec: Distribution,
    size: int,
    dtype: DType,
    domain: Interval | None,
    seed: int,
    operand: int,
    may_repeat: bool = False,
) -> Array:
    """With `may_repeat`, random values recur after a chunk, which saves drawing gigabytes."""
    if dtype.kind == "c":
        real, imaginary = (
            made_up(spec, size, np.finfo(dtype).dtype, domain, seed, part, may_repeat)
            for part in (operand, operand + IMAGINARY_STREAM)
        )
        return np.stack([real, imaginary], axis=-1).view(dtype).reshape(size)
    rng = np.random.default_rng([seed, operand])
    source = _source(spec, dtype, domain, size, operand, rng)
    values = np.empty(size, dtype)
    repeats = may_repeat and spec.name not in ("ramp", "cosine")
    chunk = CHUNK - 5 if repeats else CHUNK  # a prime, so that no power-of-two stride meets it
    for start in range(0, size, chunk):
        part = values[start : start + chunk]
        if start and repeats:
            part[:] = values[: part.size]
        else:
            part[:] = as_dtype(source(np.arange(start, start + part.size)), dtype)
    if spec.shares and size:
        _sprinkle(values, dict(spec.shares), rng)
    return values


def _sprinkle(values: Array, shares: dict[str, float], rng: np.random.Generator) -> None:
    ends = np.minimum(np.rint(np.cumsum(list(shares.values())) * values.size), values.size).astype(
        int
    )
    positions = np.split(rng.choice(values.size, ends[-1], replace=False), ends[:-1])
    typical = np.sqrt(np.mean(np.square(values[:CHUNK].astype(np.float64)))) or 1.0
    sizes: dict[str, Callable[[int], Any]] = {
        "nan": lambda count: np.nan,
        "inf": lambda count: np.inf,
        "subnormal": lambda count: (
            float(float_info(values.dtype).tiny) * rng.uniform(0.1, 0.9, count)
        ),
        "outliers": lambda count: typical * rng.uniform(*OUTLIER_SIZES, count),
    }
    for kind, where in zip(shares, positions, strict=True):
        signs = rng.choice([1.0] if values.dtype.kind in "ub" else [-1.0, 1.0], where.size)
        values[where] = (
            0 if kind == "zero" else as_dtype(signs * sizes[kind](where.size), values.dtype)
        )
