"""Which implementations a case has, what they are called, and which of them cannot run."""

from collections import Counter
from collections.abc import Sequence

from qrun.runner.core.kernels import Params
from qrun.runner.peers import PEERS
from qrun.runner.plan.case import Impl
from qrun.runner.plan.context import PlanContext
from qrun.runner.suite.functions import LIBRARIES, NUMBA, REFERENCE, Function, ListedImpl

PREFERRED_BASELINES = ("numpy", "ggml", REFERENCE)


def labelled(listed: Sequence[ListedImpl]) -> list[Impl]:
    """A function goes by its name, or in full where that is taken."""
    listed = list(dict.fromkeys(listed))
    short = [impl.label or getattr(impl.target, "name", str(impl.target)) for impl in listed]
    uses = Counter(short)
    return [
        Impl(
            impl.label or (str(impl.target) if uses[name] > 1 or name in LIBRARIES else name),
            impl.target,
        )
        for impl, name in zip(listed, short, strict=True)
    ]


def default_impls(op: str | Function, baseline: str | None, context: PlanContext) -> list[Impl]:
    if isinstance(op, Function):
        return [Impl(REFERENCE, REFERENCE)]
    names = [
        NUMBA,
        *(n for n, p in PEERS.items() if p.is_default and n in context.installed and op in p.ops),
    ]
    names += [name for name in LIBRARIES if name == str(baseline).lower() and name not in names]
    return [Impl(name, name) for name in names]


def named_baseline(written: str | None, impls: Sequence[Impl]) -> str | None:
    by_target = {str(impl.target): impl.label for impl in impls}
    names = by_target | {impl.label: impl.label for impl in impls}
    return None if written is None else names.get(written) or names.get(written.lower())


def choose_baseline(written: str | None, impls: Sequence[Impl]) -> str:
    labels = [impl.label for impl in impls]
    preferred = (label for label in PREFERRED_BASELINES if label in labels)
    return named_baseline(written, impls) or next(preferred, labels[0])


def refusals(impls: Sequence[Impl], op: str | Function, params: Params) -> tuple[str, ...]:
    peers = (PEERS.get(str(impl.target)) for impl in impls)
    return tuple(p.refusal(str(op), params) if p and op in p.ops else "" for p in peers)


def reason_to_skip(
    impl: Impl, op: str | Function, inplace: bool, native: bool, context: PlanContext
) -> str:
    target = op if impl.target == REFERENCE and isinstance(op, Function) else impl.target
    if isinstance(target, Function):
        facts = context.functions[target]
        if facts.failure:
            return ""  # reported as an error, not passed over
        has_out, is_compiled = facts.has_out, facts.is_njit
    elif target in PEERS and target not in context.installed:
        return f"{PEERS[str(target)].module} is not installed"
    elif isinstance(op, Function):
        return f"{target} runs built-in ops only; for your own op, list reference or functions"
    elif target in PEERS and op not in PEERS[target].ops:
        return f"{target} has no such op"
    else:
        has_out, is_compiled = target != REFERENCE, target == NUMBA
        is_compiled |= target in PEERS and PEERS[target].repeater is not None
    if inplace and not has_out:
        return "it takes no out, so it cannot run in place"
    if native and not is_compiled:
        return "only built-in kernels, ggml and @njit functions can be called from a compiled loop"
    return ""
