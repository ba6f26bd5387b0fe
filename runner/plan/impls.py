"""Which implementations a case has, what they are called, and which of them cannot run."""

from collections import Counter
from collections.abc import Sequence

from qrun.runner.peers import PEERS
from qrun.runner.plan.case import Impl
from qrun.runner.plan.context import PlanContext
from qrun.runner.suite.functions import LIBRARIES, NUMBA, REFERENCE, Function, ListedImpl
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
        Impl(impl.label or (str(impl.target) if name in taken else name), impl.target)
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


def choose_baseline(written: str | None, impls: Sequence[Impl]) -> str:
    if written and (named := named_baseline(written, impls)):
        return named
    labels = [impl.label for impl in impls]
    return next((label for label in PREFERRED_BASELINES if label in labels), labels[0])


def reason_to_skip(impl: Impl, config: CaseConfig, context: PlanContext) -> str:
    """Empty if the implementation can run."""
    op, peer = config.ops, impl.peer
    if function := impl.function(op):
        info = context.functions[function]
        if info.failure:
            return ""  # the run reports it as an error, which a skip would hide
        return _unsupported_call(config, takes_out=info.has_out, is_compiled=info.is_njit)
    if peer and peer.name not in context.installed:
        return f"{peer.module} is not installed"
    if isinstance(op, Function):
        return f"{impl.target} runs built-in ops only; for your own op, list reference or functions"
    if peer and op not in peer.ops:
        return f"{peer.name} has no such op"
    if peer:
        return _unsupported_call(config, takes_out=True, is_compiled=peer.repeater is not None)
    if impl.target == REFERENCE:
        return _unsupported_call(config, takes_out=False, is_compiled=False)
    return "" if context.has_numba else NUMBA_IS_ABSENT


def _unsupported_call(config: CaseConfig, *, takes_out: bool, is_compiled: bool) -> str:
    if config.inplace and not takes_out:
        return "it takes no out, so it cannot run in place"
    if config.calls == "native" and not is_compiled:
        return "only built-in kernels, ggml and @njit functions can be called from a compiled loop"
    return ""
