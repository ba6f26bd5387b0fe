"""PyTorch: tensors that share the operands' memory, autograd, and `torch.compile`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from operator import attrgetter
from types import SimpleNamespace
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
    GpuCopy,
    Library,
    MemoryProbe,
    Switch,
    ThreadPool,
    on_first_gpu,
)

torch, ml_dtypes = Library("torch"), Library("ml_dtypes")

NOT_IN_NUMPY = ("bfloat16", "float8")  # these pass between the two as integers of their size
# Dynamo only logs a warning when it gives up on a function.
FALLBACKS = {
    "hit config.": "torch.compile reached its limit on recompiling, and ran it uncompiled; "
    "compile it with dynamic=True, or raise torch._dynamo.config.recompile_limit",
    "WON'T CONVERT": "torch.compile failed, and ran it uncompiled; to see why, turn off "
    "torch._dynamo.config.suppress_errors",
}
_BACKENDS_CHOSEN: set[str] = set()  # by the calls of torch.compile so far


def _require_layout(array: Array) -> None:
    if any(stride < 0 for stride in array.strides):
        raise Declined("torch has no negative strides")
    if not array.flags.aligned:
        raise Declined("torch needs each element aligned to its size")


def as_tensor(array: Array) -> Any:
    _require_layout(array)
    if not array.dtype.name.startswith(NOT_IN_NUMPY):
        return torch.from_numpy(array)
    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name)).detach()


def on_gpu(copy: GpuCopy) -> Any:
    host = copy.host
    _require_layout(host)
    if not torch.cuda.is_available():
        raise Declined("this build of torch cannot use the GPU")
    is_foreign = host.dtype.name.startswith(NOT_IN_NUMPY)
    interface = {
        "shape": host.shape,
        "strides": host.strides,
        "typestr": np.dtype(f"i{host.itemsize}").str if is_foreign else host.dtype.str,
        "data": (copy.address, False),
        "version": 2,
    }
    memory = SimpleNamespace(__cuda_array_interface__=interface, keeps=copy.allocation)
    return torch.as_tensor(memory, device="cuda").view(getattr(torch, host.dtype.name)).detach()


def to_numpy(tensor: Any) -> Array:
    if not (tensor.is_cpu or tensor.is_cuda):
        raise Declined(f"its result is on {tensor.device.type}, whose work qrun does not wait for")
    on_first_gpu(tensor.device.index if tensor.is_cuda else 0)
    dense, name = tensor.detach().to_dense(), str(tensor.dtype).removeprefix("torch.")
    if not name.startswith(NOT_IN_NUMPY):
        return np.asarray(dense.numpy(force=True))
    bits = dense.view(getattr(torch, f"int{8 * dense.element_size()}")).numpy(force=True)
    return np.asarray(bits.view(getattr(ml_dtypes, name)))


def unwrap(target: Any) -> Function | None:
    target = getattr(target, "_orig_mod", target)  # of a compiled module
    if isinstance(target, torch.nn.Module):
        return target.forward  # type: ignore[no-any-return]
    return target if hasattr(target, "_torchdynamo_orig_callable") else None


def _tensors(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple | list) else [result]


def _leaves_behind(result: Any) -> list[Any]:
    """The tensors to which autograd would give a gradient."""
    nodes, seen = [getattr(tensor, "grad_fn", None) for tensor in _tensors(result)], {}
    while nodes:
        if (node := nodes.pop()) is not None and node not in seen:
            seen[node] = getattr(node, "variable", None)
            nodes += [earlier for earlier, _ in node.next_functions]
    return [leaf for leaf in seen.values() if leaf is not None]


def _stand_in(index: int, given: Any, kept: Any, leaves: list[Any]) -> Any:
    """The input itself, or else the parameter that `make` made of it."""
    if any(leaf is given for leaf in leaves):
        return given
    equal = [x for x in leaves if x.dtype == kept.dtype and torch.equal(x, kept)]
    found = [x for x in equal if x.data_ptr() == kept.data_ptr()] or equal
    if len(found) != 1:
        raise Declined(
            f"it has no gradient for input {index + 1}; use that input in the call, or let make "
            "keep it as a torch.nn.Parameter"
        )
    return found[0]


def with_gradients(call: Differentiable) -> Function:
    count, grad, set_grad_mode = len(call.inputs), torch.autograd.grad, torch._C._set_grad_enabled

    def forward(*inputs: Any) -> Any:
        set_grad_mode(True)  # which a file that is meant for inference may have turned off
        try:
            return call.function(*inputs)
        except RuntimeError as error:
            if "leaf Variable that requires grad" in str(error):
                raise Declined("it overwrites an input, which then has no gradient") from None
            raise

    by = {index: call.inputs[index].requires_grad_() for index in call.wanted}
    if call.kept:
        leaves = _leaves_behind(forward(*call.inputs))
        by |= {i: _stand_in(i, by[i], kept, leaves) for i, kept in call.kept.items() if i in by}
    sources = list(by.values())

    def forward_and_backward(*args: Any) -> Any:
        result = forward(*args[:count])
        pairs = zip(_tensors(result), args[count:], strict=False)
        if not (tracked := [pair for pair in pairs if getattr(pair[0], "requires_grad", False)]):
            return result, [torch.zeros_like(source) for source in sources]
        outputs, cotangents = zip(*tracked, strict=True)
        return result, grad(outputs, sources, cotangents, materialize_grads=True)

    return forward_and_backward


def peak_bytes(probe: MemoryProbe) -> int:
    if not probe.on_gpu:
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            probe.run()
        events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
        events.sort(key=lambda event: event.start_ns())
        return int(max(accumulate((event.nbytes() for event in events), initial=0)))
    if not torch.cuda.is_initialized():
        return 0
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    probe.run()
    return int(torch.cuda.max_memory_allocated() - before)


def watch(events: CompileEvents) -> None:
    """Callbacks that are registered in the usual way do not outlive `torch.compiler.reset`."""
    handler = sys.modules["torch._dynamo.callback"].callback_handler
    around_compiling = handler.install_callbacks

    @contextmanager
    def reported(*args: Any, **kwargs: Any) -> Iterator[None]:
        with events.compiling(), around_compiling(*args, **kwargs):
            yield

    log: Any = logging.getLogger("torch._dynamo.convert_frame")
    warn = log.warning

    def note_fallback(message: object, *args: Any, **kwargs: Any) -> None:
        """A filter of the log would see nothing where the user has turned warnings off."""
        for sign, reason in FALLBACKS.items():
            if sign in str(message):
                events.fell_back(reason)
        warn(message, *args, **kwargs)

    inductor = torch._TorchCompileInductorWrapper
    choose_inductor = inductor.__init__

    def note_inductor(*args: Any, **kwargs: Any) -> None:
        _BACKENDS_CHOSEN.add("inductor")
        choose_inductor(*args, **kwargs)

    handler.install_callbacks, inductor.__init__ = reported, note_inductor
    log.warning = note_fallback


def start_up(on_gpu: bool) -> bool:
    """Inductor first tries out the C++ compiler or Triton, which takes many seconds."""
    if "inductor" not in _BACKENDS_CHOSEN:
        return False
    torch.compile(lambda x: x + 1)(torch.ones(64, device="cuda" if on_gpu else "cpu"))
    return True


def _flag(path: str) -> Switch:
    holder, _, name = f"backends.{path}".rpartition(".")
    return Switch(
        lambda: getattr(attrgetter(holder)(torch), name),
        lambda value: setattr(attrgetter(holder)(torch), name, value),
    )


def _pair(read: str, write: str) -> Switch:
    return Switch(lambda: attrgetter(read)(torch)(), lambda value: attrgetter(write)(torch)(value))


SWITCHES = [
    _pair("is_grad_enabled", "set_grad_enabled"),
    _pair("get_default_dtype", "set_default_dtype"),
    _pair("are_deterministic_algorithms_enabled", "use_deterministic_algorithms"),
    # These two are the older way to set the precisions that follow.
    _pair("get_float32_matmul_precision", "set_float32_matmul_precision"),
    _flag("cudnn.allow_tf32"),
    *(_flag(f"{op}.fp32_precision") for op in ("cuda.matmul", "cudnn.conv", "mkldnn.matmul")),
    *map(_flag, ["cudnn.benchmark", "cudnn.enabled", "mkldnn.enabled"]),
    *(_flag(f"cuda.matmul.allow_{kind}_reduced_precision_reduction") for kind in ("fp16", "bf16")),
    _flag("cuda.matmul.allow_fp16_accumulation"),
    *(
        _pair(f"backends.cuda.{kernel}_sdp_enabled", f"backends.cuda.enable_{kernel}_sdp")
        for kernel in ("flash", "mem_efficient", "math", "cudnn")  # of attention
    ),
]

BACKEND = Backend(
    "torch",
    owns=lambda kind: issubclass(kind, torch.Tensor),
    to_numpy=to_numpy,
    pool=ThreadPool(lambda: torch.get_num_threads(), lambda count: torch.set_num_threads(count)),
    switches=SWITCHES,
    arrays=Arrays(
        annotation=r"\bTensor\b",
        on_cpu=as_tensor,
        on_gpu=on_gpu,
        unwrap=unwrap,
        with_gradients=with_gradients,
        address=lambda tensor: tensor.data_ptr(),
        owner=lambda tensor: tensor if tensor._base is None else tensor._base,
        assign=lambda tensor, values: tensor.data.copy_(as_tensor(values)),
        is_on_gpu=lambda tensor: tensor.is_cuda,
        gpu_bytes=lambda size, byte: torch.full([size], byte, dtype=torch.uint8, device="cuda"),
        free_gpu_memory=lambda: torch.cuda.empty_cache(),
    ),
    # Having seen two shapes or two integers, Dynamo would compile for any, which makes slower code.
    compiler=Compiler(
        module="torch._dynamo",
        watch=watch,
        start_up=start_up,
        forget=lambda: torch.compiler.reset(),
        forget_arguments=lambda: torch._dynamo.pgo.reset_code_state(),
        forget_code=lambda: torch.compiler.reset(),
        cache_hits=lambda: torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"],
        cache_variable="TORCHINDUCTOR_CACHE_DIR",
    ),
    peak_bytes=peak_bytes,
    variables={
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool would start up while calls are being timed
        "TORCHDYNAMO_DISABLE": "0",
        "TORCH_COMPILE_DISABLE": "0",
    },
)
