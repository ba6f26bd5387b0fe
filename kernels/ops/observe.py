"""The op `observe`. A suite times one phase of an observer's life."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qrun.kernels.core.call import Call
from qrun.kernels.core.interface import Params
from qrun.kernels.ops.catalogue import PlainFunction, no_compiled_loop, register
from qrun.kernels.quant.affine.observers import OBSERVER_PARAMS, make_observer, observer_name
from qrun.kernels.records.affine import (
    OBSERVE_PARAMS,
    OBSERVER_PARAM_NAMES,
    Observing,
    batches_of,
    checked_option,
    observe_reference,
)
from qrun.kernels.runtime.builtin import published


def _feed(update: Callable[[Any], Any], batches: Sequence[Any]) -> None:
    for batch in batches:
        update(batch)


def phase_call(
    phase: str,
    batches: Sequence[Any],
    update: Callable[[Any], Any],
    qparams: Call,
    reset: Callable[[], Any],
) -> Call:
    """The call for the phase `update` or `qparams`. The other phase is done off the clock."""
    if phase == "qparams":
        _feed(update, batches)
        return qparams
    function, args = (_feed, (update, batches)) if batches[1:] else (update, batches)
    return Call(function, args, reset=reset, result=lambda _: qparams())


def observe(
    x: Any,
    observer: str = "minmax",
    target: str = "int8",
    *,
    symmetric: bool = False,
    batches: int = 1,
    axis: int | None = None,
    **params: Any,
) -> tuple[Any, Any]:
    watcher = make_observer(observer_name(observer), axis, **params)
    _feed(watcher.update, batches_of(np.asanyarray(x), checked_option("batches", batches), axis))
    return watcher.qparams(target, symmetric)


def _timed_phase(inputs: Sequence[Any], out: Any, params: Params) -> Call:
    name, axis = params["observer"], params.get("axis")
    watcher = make_observer(name, axis, **{key: params[key] for key in OBSERVER_PARAMS[name]})
    qparams = Call(watcher.qparams, (params["target"], params["symmetric"]))
    batches = batches_of(inputs[0], params["batches"], axis)
    return phase_call(params["phase"], batches, watcher.update, qparams, watcher.reset)


OBSERVE = Observing(
    name="observe",
    summary="The scale and zero point that an observer finds",
    params=OBSERVE_PARAMS | dict.fromkeys(OBSERVER_PARAM_NAMES),
    reference=observe_reference,
)
register(OBSERVE, PlainFunction(published(OBSERVE, observe), no_compiled_loop), _timed_phase)
