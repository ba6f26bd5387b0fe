"""Which implementations a case has, what they are called, and which of them cannot run."""

from collections import Counter
from collections.abc import Sequence

from qrun.runner.backends import ARRAY_LIBRARIES, NUMPY
from qrun.runner.peers import PEERS
from qrun.runner.plan.case import Impl
from qrun.runner.plan.context import PlanContext
from qrun.runner.suite.functions import LIBRARIES, NUMBA, REFERENCE, Function
from qrun.runner.suite.impls import ListedImpl
from qrun.runner.suite.sweep_keys import CaseConfig

PREFERRED_BASELINES = ("numpy", "ggml", REFERENCE)
NUMBA_IS_ABSENT = "numba is not installed"


def labelled(listed: Sequence[ListedImpl]) -> list[Impl]:
    """A function without a label goes by its name, or by `file.py:name` if that name is taken."""
    listed = list(dict.fromkeys(listed))
    names = [
        impl.label or (impl.target.name if isinstance(impl.target, Function) else impl.target)
        for impl in listed
    ]
    taken = {*LIBRARIES, *(name for name, uses in Counter(names).items() if uses > 1)}
    return [
        Impl(
            impl.label or (str(impl.target) if name in taken else name),
            impl.target,
            options=impl.options,
        )
        for impl, name in zip(listed, names, strict=True)
    ]


def default_impls(op: str | Function, baseline: str | None, context: PlanContext) -> list[Impl]:
    """For a benchmark that lists none. A library that is named as the baseline is added."""
    if isinstance(op, Function):
        return [Impl(REFERENCE, REFERENCE)]
    names = [NUMBA]
    for name, peer in PEERS.items():
        if peer.is_default and name in context.installed and op in peer.ops:
            names.append(name)
    if baseline and (name := baseline.lower()) in LIBRARIES and name not in names:
        names.append(name)
    return [Impl(name, name) for name in names]


def named_baseline(written: str, impls: Sequence[Impl]) -> str | None:
    """The label of the implementation that `baseline` names, by its label or as `file.py:name`."""
    labels = {str(impl.target): impl.label for impl in impls}
    labels |= {impl.label: impl.label for impl in impls}
    return labels.get(written) or labels.get(written.lower())


def choose_baseline(written: str | None, impls: Sequence[Impl], config: CaseConfig) -> str:
    if written and (named := named_baseline(written, impls)):
        return named
    if config.is_on_gpu or config.gradients:  # a NumPy reference then only checks the others
        impls = [impl for impl in impls if not impl.skip] or impls
    labels = [impl.label for impl in impls]
    return next((label for label in PREFERRED_BASELINES if label in labels), labels[0])


def reason_to_skip(impl: Impl, config: CaseConfig, context: PlanContext) -> str:
    """Empty if the implementation can run."""
    op, peer = config.ops, impl.peer
    if function := impl.function(op):
        info = context.functions[function]
        if info.failure:
            return ""  # the run reports it as an error, which a skip would hide
        arrays = impl.options.arrays or info.arrays
        if impl.options.is_made:  # the rest depends on what it makes
            return library_refusal(arrays, config) if arrays else ""
        return library_refusal(arrays or NUMPY, config) or call_refusal(
            config, takes_out=info.has_out, is_compiled=info.is_njit
        )
    if config.is_on_gpu or config.gradients:
        return f"{impl.target} is timed only on the CPU, and without gradients"
    if peer and peer.name not in context.installed:
        return f"{peer.module} is not installed"
    if isinstance(op, Function):
        return f"{impl.target} runs built-in ops only; for your own op, list reference or functions"
    if peer and op not in peer.ops:
        return f"{peer.name} has no such op"
    if peer:
        return call_refusal(config, takes_out=True, is_compiled=peer.repeater is not None)
    if impl.target == REFERENCE:
        return call_refusal(config, takes_out=False, is_compiled=False)
    return "" if context.has_numba else NUMBA_IS_ABSENT


def library_refusal(name: str, config: CaseConfig) -> str:
    """Why a function that takes this library's arrays cannot run in such a case, if it cannot."""
    arrays = ARRAY_LIBRARIES[name]
    remedy = "; if it takes another library's, annotate it or give arrays" if name == NUMPY else ""
    if not (arrays.on_gpu if config.is_on_gpu else arrays.on_cpu):
        return f"it takes {name} arrays, which cannot be on the device {config.device}{remedy}"
    if config.gradients and not arrays.with_gradients:
        return f"it takes {name} arrays, which have no gradients{remedy}"
    if config.inplace and not arrays.assign:
        return f"it takes {name} arrays, which cannot change in place"
    return ""


def call_refusal(config: CaseConfig, *, takes_out: bool, is_compiled: bool) -> str:
    if config.inplace and not takes_out:
        return "it takes no out, so it cannot run in place"
    if config.calls == "native" and not (is_compiled or config.is_on_gpu):
        return "only built-in kernels, ggml and @njit functions can be called from a compiled loop"
    return ""
