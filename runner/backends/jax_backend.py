"""JAX, whose arrays cannot change, and whose calls return as soon as their work is queued."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache, partial
from operator import methodcaller
from typing import Any

import numpy as np

from qrun.runner.backends.backend import (
    Array,
    Arrays,
    Backend,
    CompileEvents,
    Compiler,
    Declined,
    Differentiable,
    Function,
    Library,
    MemoryProbe,
    Switch,
    on_first_gpu,
)

jax = Library("jax")

ALIGNMENT = 64
WIDE_TYPES = ("float64", "complex128", "int64", "uint64")
COMPILE_EVENTS, MAKES_CODE = "/jax/core/compile/", "/jax/core/compile/backend_compile_duration"


def _placed(array: Array, platform: str) -> Any:
    if not array.flags.c_contiguous or (array.size and array.ctypes.data % ALIGNMENT):
        raise Declined("JAX has only dense arrays in C order, with no offset")
    try:
        device = jax.devices(platform)[0]
    except RuntimeError:
        raise Declined(f"this build of JAX cannot use the {platform.upper()}") from None
    # On the CPU, it shares the memory. An array that is placed by default is the usual kind.
    with jax.default_device(device):
        return jax.device_put(array, may_alias=True).block_until_ready()


def on_cpu(array: Array) -> Any:
    return _placed(array, "cpu")


def is_on_gpu(array: Any) -> bool:
    return any(device.platform != "cpu" for device in array.devices())


def to_numpy(array: Any) -> Array:
    on_first_gpu(is_on_gpu(array) and max(device.id for device in array.devices()))
    return np.asarray(array)


def _is_jitted(target: Any) -> bool:
    return isinstance(target, jax.stages.Wrapped | jax.stages.Compiled)


def unwrap(target: Any) -> Function | None:
    is_own = _is_jitted(target) or isinstance(target, jax.custom_vjp | jax.custom_jvp)
    return target if is_own else None


def _conjugate(array: Any) -> Any:
    """JAX's gradients of complex values are the conjugates of torch's."""
    return array.conj() if array.dtype.kind == "c" else array


@lru_cache(maxsize=64)
def _both_passes(
    function: Function, count: int, wanted: tuple[int, ...], static: tuple[int, ...] | None
) -> Function:
    def forward_and_backward(*args: Any) -> Any:
        def forward(*varied: Any) -> Any:
            given = dict(enumerate(args[:count])) | dict(zip(wanted, varied, strict=True))
            return function(*given.values())

        result, backward = jax.vjp(forward, *(args[index] for index in wanted))
        outputs, structure = jax.tree.flatten(result)
        cotangents = [
            cotangent.astype(output.dtype)
            if jax.numpy.issubdtype(output.dtype, jax.numpy.inexact)
            else np.zeros(output.shape, jax.dtypes.float0)
            for output, cotangent in zip(outputs, args[count:], strict=True)
        ]
        gradients = backward(structure.unflatten(list(map(_conjugate, cotangents))))
        return result, list(map(_conjugate, gradients))

    if static is None:
        return forward_and_backward
    return jax.jit(forward_and_backward, static_argnums=static)  # type: ignore[no-any-return]


def with_gradients(call: Differentiable) -> Function:
    """Both passes of a jitted function are jitted together, as a training step would be."""
    if call.wanted[-1] >= call.taken:
        raise Declined(
            f"it has no gradient for input {call.wanted[-1] + 1}, which it does not take"
        )
    original = call.original
    while isinstance(original, partial):
        original = original.func
    if isinstance(original, jax.stages.Compiled):
        raise Declined("JAX cannot differentiate what is compiled ahead of time; use jax.jit")
    numbers = tuple(i for i, value in enumerate(call.inputs) if isinstance(value, int | float))
    static = numbers if _is_jitted(original) else None
    return _both_passes(call.function, len(call.inputs), call.wanted, static)


def peak_bytes(probe: MemoryProbe) -> int | None:
    """Its allocator cannot be watched, but XLA plans all the memory of a jitted function."""
    if not probe.uses_library:
        return 0
    if not isinstance(probe.function, jax.stages.Wrapped):
        return None
    plan = probe.function.lower(*probe.args, **probe.kwargs).compile().memory_analysis()
    return int(plan.temp_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes)


@contextmanager
def configured(dtypes: Sequence[np.dtype[Any]], on_gpu: bool) -> Iterator[None]:
    """64-bit types are turned on only where needed, as they change what `jnp.zeros` makes."""
    with ExitStack() as settings:
        if any(dtype.name in WIDE_TYPES for dtype in dtypes):
            settings.enter_context(jax.enable_x64(True))
        if not on_gpu:
            settings.enter_context(jax.default_device("cpu"))
        yield


def watch(events: CompileEvents) -> None:
    """JAX reports each stage's start as a number, and its end as a duration."""
    stages: list[AbstractContextManager[None]] = []

    def on_start(event: str, *_: Any, **__: Any) -> None:
        if event.startswith(COMPILE_EVENTS):
            stages.append(events.compiling(makes_code=event == MAKES_CODE))
            stages[-1].__enter__()

    def on_end(event: str, *_: Any, **__: Any) -> None:
        if event.startswith(COMPILE_EVENTS) and stages:
            stages.pop().__exit__(None, None, None)

    jax.monitoring.register_scalar_listener(on_start)
    jax.monitoring.register_event_duration_secs_listener(on_end)


def start_up(on_gpu: bool) -> bool:
    jax.jit(lambda x: x + 1)(np.ones(64, np.float32)).block_until_ready()
    return True


BACKEND = Backend(
    "jax",
    owns=lambda kind: issubclass(kind, jax.Array),
    wait=methodcaller("block_until_ready"),
    to_numpy=to_numpy,
    hand_off_s=150e-6,  # its one thread and its caller each spin while the other works
    switches=[
        Switch(
            lambda: jax.config.jax_default_matmul_precision,
            lambda value: jax.config.update("jax_default_matmul_precision", value),
        )
    ],
    arrays=Arrays(
        annotation=r"\bjax\.(\w+\.)*Array|\bjnp\.ndarray\b|\bjaxtyping\.\w+\[Array\b",
        on_cpu=on_cpu,
        on_gpu=lambda copy: _placed(copy.host, "gpu"),
        unwrap=unwrap,
        with_gradients=with_gradients,
        address=lambda array: array.unsafe_buffer_pointer(),
        is_consumed=lambda array: array.is_deleted(),
        # Memory that JAX shares with NumPy cannot be donated.
        consumable=lambda array: array.copy().block_until_ready(),
        is_on_gpu=is_on_gpu,
    ),
    compiler=Compiler(
        module="jax", watch=watch, start_up=start_up, forget_code=lambda: jax.clear_caches()
    ),
    peak_bytes=peak_bytes,
    configured=configured,
    variables={
        "PJRT_NPROC": "{threads}",  # its pool is sized once
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or one worker would take most of the card
        "JAX_DISABLE_JIT": "0",
    },
)
