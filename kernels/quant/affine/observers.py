"""The observers, by the names that suites and `quantize` know them by."""

import inspect
from functools import cache, lru_cache
from typing import Any

from qrun.kernels.quant.affine.histograms import HistogramObserver, MseObserver
from qrun.kernels.quant.affine.observer import MinMaxObserver, MovingAverageObserver, Observer
from qrun.kernels.quant.affine.ranks import PercentileObserver

OBSERVERS: dict[str, type[Observer]] = {
    "minmax": MinMaxObserver,
    "moving_average": MovingAverageObserver,
    "histogram": HistogramObserver,
    "percentile": PercentileObserver,
    "mse": MseObserver,
}
# The parameters that each observer takes besides `axis`, with their defaults.
OBSERVER_PARAMS = {
    name: {
        p.name: p.default for p in inspect.signature(kind).parameters.values() if p.name != "axis"
    }
    for name, kind in OBSERVERS.items()
}


@lru_cache(maxsize=64)
def observer_name(written: Any) -> str:
    """In any case, with or without underscores."""
    names = {name.replace("_", ""): name for name in OBSERVERS}
    if (name := names.get(str(written).lower().replace("_", "").removesuffix("observer"))) is None:
        raise ValueError(f"unknown observer {written!r}; choose from {', '.join(OBSERVERS)}")
    return name


@cache
def keeps_only_a_range(name: str) -> bool:
    return issubclass(OBSERVERS[name], MinMaxObserver)


def make_observer(name: str, axis: int | None = None, **params: Any) -> Observer:
    if axis is not None and not keeps_only_a_range(name):
        raise ValueError(f"the {name} observer gives one range, not one for each channel or group")
    return OBSERVERS[name](**params, **({} if axis is None else {"axis": axis}))
