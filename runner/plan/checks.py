"""Faults that lie between a suite's keys, or between the suite and the world."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from qrun.runner.core.errors import Location, Problem, quote, unknown
from qrun.runner.core.kernels import OPS, REQUIRED
from qrun.runner.plan import impls
from qrun.runner.plan.build import CaseBuilder
from qrun.runner.plan.by_tensor import matches
from qrun.runner.plan.context import PlanContext
from qrun.runner.suite.data import Tensor, TensorFile
from qrun.runner.suite.functions import LIBRARIES, Function
from qrun.runner.suite.limits import MAX_CASES
from qrun.runner.suite.load import Block, LoadedSuite
from qrun.runner.suite.nodes import Text
from qrun.runner.suite.scalars import ByTensor
from qrun.runner.suite.sweeps import Range


def listed(block: Block, key: str) -> list[Any]:
    return list(block.sweeps[key].listed()) if key in block.sweeps else []


def sources(block: Block) -> list[Any]:
    return [source for data in listed(block, "data") for source in data]


def _essentials(block: Block) -> list[Any]:
    """What no implementation can be run without."""
    return [*listed(block, "ops"), *sources(block), block.options.get("check")]


def named_functions(block: Block) -> list[Function]:
    variants = [impl.target for impl in block.options.get("impls") or []]
    return [f for f in (*_essentials(block), *variants) if isinstance(f, Function)]


def used_dims(block: Block) -> list[Text]:
    shapes = (
        shape for value in listed(block, "shapes") for shape in value if isinstance(shape, tuple)
    )
    return [length for shape in shapes for length in shape if isinstance(length, Text)]


def matching_tensors(source: TensorFile, context: PlanContext) -> list[Tensor]:
    shapes = context.tensors[source.path]
    if isinstance(shapes, str):
        raise Problem(source.location, f"cannot read {quote(source.path)}: {shapes}")
    wanted = [pattern for pattern in source.patterns if not pattern.startswith("!")] or ["*"]
    unwanted = [pattern[1:] for pattern in source.patterns if pattern.startswith("!")]

    for pattern in wanted:
        if not any(matches(name, [pattern]) for name in shapes):
            raise Problem(
                source.location, f"no tensor matches: {unknown('tensor', pattern, shapes)}"
            )
    names = [name for name in shapes if matches(name, wanted) and not matches(name, unwanted)]
    if not names:
        raise Problem(source.location, "these patterns exclude every tensor")
    return [Tensor(source.path, name, shapes[name]) for name in names]


def with_tensors(data: Sequence[Any], context: PlanContext) -> Iterator[tuple[Any, ...]]:
    return product(
        *(matching_tensors(s, context) if isinstance(s, TensorFile) else [s] for s in data)
    )


def refuse_too_many(sizes: Iterator[tuple[Location, list[int]]]) -> None:
    total = 0
    for location, lengths in sizes:
        total += math.prod(lengths)
        if total > MAX_CASES:
            count = f"{total:,}" if total < 10**15 else f"about 10^{int(math.log10(total))}"
            raise Problem(location, f"this makes {count} cases; the limit is {MAX_CASES:,}")


def problems_between_keys(suite: LoadedSuite, context: PlanContext) -> Iterator[Problem]:
    """What one block ignores is still a fault only if every block that sees it does."""
    unused: dict[Location, str] = {}
    used: set[Location] = set()
    for block in suite.blocks():
        yield from _block_problems(block, context)
        for location, complaint in _uses(block, context, bool(suite.overrides)):
            if complaint:
                unused.setdefault(location, complaint)
            else:
                used.add(location)
    yield from (
        Problem(location, complaint)
        for location, complaint in unused.items()
        if location not in used
    )


def _block_problems(block: Block, context: PlanContext) -> Iterator[Problem]:
    essential = _essentials(block)
    for function in named_functions(block):
        facts = context.functions[function]
        if facts.failure and (facts.is_misnamed or function in essential):
            yield Problem(function.location, f"{facts.failure}\n{facts.detail}".strip())
    for source in sources(block):
        try:
            if isinstance(source, TensorFile):
                matching_tensors(source, context)
        except Problem as problem:
            yield problem
    yield from _idle_patterns(block, context)
    labels = [impl.label for impl in impls.labelled(block.options.get("impls") or [])]
    for label in {label for label in labels if labels.count(label) > 1}:
        yield Problem(block.location, f"two implementations are labelled {quote(label)}")
    for op in listed(block, "ops"):
        yield from _parameter_problems(op, block) if isinstance(op, str) else ()
    if block.is_misspelt:
        return
    dims = block.named("dims")
    yield from (
        Problem(name.location, unknown("dim", name, dims))
        for name in used_dims(block)
        if name not in dims
    )
    if "ops" not in block.sweeps:
        yield Problem(block.location, "a benchmark needs ops")
    from_files = all(any(isinstance(s, TensorFile) for s in data) for data in listed(block, "data"))
    if "shapes" not in block.sweeps and not ("data" in block.sweeps and from_files):
        yield Problem(block.location, "a benchmark needs shapes, unless its data comes from a file")


def _idle_patterns(block: Block, context: PlanContext) -> Iterator[Problem]:
    files = [context.tensors[s.path] for s in sources(block) if isinstance(s, TensorFile)]
    names = [name for shapes in files if not isinstance(shapes, str) for name in shapes]
    for sweep in block.named("params").values() if names else ():
        for value in sweep.listed():
            for pattern, _ in value.rules if isinstance(value, ByTensor) else ():
                if not any(matches(name, [pattern]) for name in names):
                    yield Problem(
                        sweep.location, f"no tensor matches: {unknown('tensor', pattern, names)}"
                    )


def _parameter_problems(op: str, block: Block) -> Iterator[Problem]:
    for name, default in OPS[op].params.items():
        if default == REQUIRED and name not in block.named("params") and not block.is_misspelt:
            yield Problem(
                block.location, f"{op} needs the parameter {name}: params: {{{name}: ...}}"
            )
    for name, sweep in block.named("params").items():
        for part in sweep.parts if name in OPS[op].params else ():
            try:
                for value in part.ends() if isinstance(part, Range) else part:
                    for _, own in value.rules if isinstance(value, ByTensor) else [("", value)]:
                        OPS[op].checked_params({name: own})
            except (TypeError, ValueError) as error:
                yield Problem(sweep.location, str(error))


def _uses(
    block: Block, context: PlanContext, is_overridden: bool
) -> Iterator[tuple[Location, str]]:
    """Each name that the block could ignore, with a complaint if it does."""
    builders = [CaseBuilder(op, block, context) for op in listed(block, "ops")]
    facts = [context.functions[function] for function in named_functions(block)]
    is_unsure = (
        block.is_misspelt or block.is_damaged("ops") or block.options.get("impls", True) is None
    )
    is_unsure = is_unsure or any(f.failure for f in facts)

    def excused(location: Location) -> bool:
        return is_unsure or (is_overridden and not location.is_override)

    known = {name for b in builders if b.builtin for name in b.builtin.params}
    known |= {name for f in facts for name in f.named - set(f.positional[:1])} - {"out", "axis"}
    for name, sweep in block.named("params").items():
        is_taken = excused(sweep.location) or any(name in builder.params for builder in builders)
        yield (
            sweep.location,
            "" if is_taken else f"no op here takes it: {unknown('parameter', name, sorted(known))}",
        )
    for name in block.options.get("choose") or {}:
        has_formats = excused(name.location) or any(
            b.builtin and b.builtin.scheme_params for b in builders
        )
        yield (
            name.location,
            "" if has_formats else "choose is for ops that quantize, and none here does",
        )
    wanted = used_dims(block)
    for name, sweep in block.named("dims").items():
        is_used = excused(sweep.location) or block.is_damaged("shapes") or name in wanted
        yield sweep.location, "" if is_used else f"no shape uses the dim {quote(name)}"
    if baseline := block.options.get("baseline"):
        is_found = excused(baseline.location) or any(
            impls.named_baseline(baseline, b.impls) for b in builders
        )
        labels = [impl.label for builder in builders for impl in builder.impls] or LIBRARIES
        complaint = f"is not among impls, which are {', '.join(dict.fromkeys(labels))}"
        yield baseline.location, "" if is_found else f"{quote(baseline)} {complaint}"
    for entry in block.options.get("exclude") or []:
        for group in ("dims", "params"):
            names = [*block.named(group), *(known if group == "params" else ())]
            for name in getattr(entry, group) or {}:
                is_known = excused(name.location) or name in names
                yield (
                    name.location,
                    "" if is_known else unknown(group.removesuffix("s"), name, names),
                )
