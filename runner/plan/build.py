"""One combination of a block's values as a `Case`: its canonical form, its id and its operands."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from qrun.runner.core.kernels import FLOATS, OPS, BuiltinOp, Params, can_store, storage
from qrun.runner.plan import impls, operands
from qrun.runner.plan.by_tensor import for_tensor
from qrun.runner.plan.case import MISFIT_IN_PLACE, Case, Impl, Layout, Metadata, Operand, item_size
from qrun.runner.plan.context import PlanContext
from qrun.runner.plan.operands import CannotRun, of_output, per_input, shortest
from qrun.runner.suite.data import Distribution, Tensor
from qrun.runner.suite.functions import Function
from qrun.runner.suite.limits import MAX_INTEGER
from qrun.runner.suite.load import Block
from qrun.runner.suite.scalars import spell
from qrun.runner.suite.settings import Settings, Tolerance
from qrun.runner.suite.shapes import LEVELS, spell_shape
from qrun.runner.suite.sweep_keys import ALL, DEFAULT_CONFIG, SWEEP_KEYS, CaseConfig

ALWAYS_IN_ID = ("ops", "shapes", "dtypes")
LAYOUT_KEYS = ("orders", "strides", "offsets")
INEXACT = (*FLOATS, "complex64", "complex128")
FLOAT_SHARES = ("nan", "inf", "subnormal")


class CaseBuilder:
    """Builds the cases of one op in one block."""

    def __init__(self, op: str | Function, block: Block, context: PlanContext) -> None:
        self.op, self.context = op, context
        self.builtin = OPS[op] if isinstance(op, str) else None
        self.name: str = block.options.get("name") or ""
        self.settings = Settings(**block.settings)
        self.tolerance = block.options.get("tolerance") or Tolerance()
        self.check = block.options.get("check")
        choose, expect = (
            {str(key): value for key, value in (block.options.get(name) or {}).items()}
            for name in ("choose", "expect")
        )
        tags = block.options.get("tags") or ()
        self.metadata = Metadata(block.benchmark_number, tags, choose, expect)
        self.listed, self.baseline = block.options.get("impls"), block.options.get("baseline")
        self.impls = impls.labelled(self.listed or []) or impls.default_impls(
            op, self.baseline, context
        )
        self.params = sorted(name for name in block.named("params") if self.takes(name))
        self._impls_by_mode: dict[tuple[object, ...], tuple[tuple[Impl, ...], str]] = {}

    def takes(self, name: str) -> bool:
        """A parameter may also be a knob of one of the user's variants."""
        variants = [
            self.context.functions[i.target] for i in self.impls if isinstance(i.target, Function)
        ]
        if isinstance(self.op, Function):
            by_op = self.context.functions[self.op].takes(name)
        else:
            by_op = name in OPS[self.op].params or (name == "axis" and OPS[self.op].takes_axis)
        return by_op or (name != "axis" and any(name in facts.named for facts in variants))

    def build(self, values: Mapping[str, Any]) -> Case:
        given = {key: values[key] for key in SWEEP_KEYS if key in values}
        written = {name: values[f"params.{name}"] for name in self.params}
        resolved, unresolved = for_tensor(written, given.get("data", ()))
        params, shown = self._params(resolved)
        by_tensor = None if resolved is written else written
        given["shapes"] = shapes = self._shapes(values)
        count = self.builtin.inputs if self.builtin else self._own_inputs(len(shapes), params)
        if self.builtin or self._own_inputs(1, params) == count:
            given["shapes"] = shortest(shapes, count) if len(shapes) == count else shapes
        self._shorten(given, count)
        if self.builtin and not (by_tensor or self.builtin.variant(params).takes_axis):
            given.pop("axes", None)
        config = CaseConfig(**given)
        case = Case(
            self._id(config, given, by_tensor or shown),
            self.name,
            config,
            params,
            (),
            of_output(config.dtypes, count),
            Layout(),
            self.context.cpus if config.threads == ALL else int(config.threads),
            *self._impls(config.inplace, config.calls == "native", params),
            self.tolerance,
            self.settings,
            self.metadata,
            {name: values[key] for name, key in _dims_in(values.get("shapes", ()))},
            by_tensor,
            unresolved,
            self.check,
        )
        if isinstance(config.data[0], Function):
            case.left_to_data = tuple(key for key in LAYOUT_KEYS if key not in given)
        try:
            self._add_operands(case, count)
            if op := case.builtin:
                _check_builtin(op, case)
        except CannotRun as reason:
            case.skip = case.skip or str(reason)
        return case

    def _params(self, given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """All that apply, and those that the id must name."""
        if not (self.builtin and self.builtin.params):
            return given, given
        defaults = self.builtin.params
        own = self.builtin.checked_params({n: v for n, v in given.items() if n in defaults})
        params = {name: value for name, value in given.items() if name not in defaults} | own
        unusual = (n for n in given if n in params and (n not in own or own[n] != defaults[n]))
        return params, {name: params[name] for name in unusual}

    def _shapes(self, values: Mapping[str, Any]) -> tuple[Any, ...]:
        if "shapes" not in values:
            own = [getattr(source, "shape", None) for source in values["data"]]
            first = next(shape for shape in own if shape is not None)
            return shortest(tuple(first if shape is None else shape for shape in own), len(own))
        return tuple(
            shape
            if isinstance(shape, str)
            else tuple([n if type(n) is int else values[f"dims.{n}"] for n in shape])
            for shape in values["shapes"]
        )

    def _own_inputs(self, shapes: int, params: Mapping[str, Any]) -> int:
        assert isinstance(self.op, Function)
        return shapes if shapes > 1 else self.context.functions[self.op].input_count(params)

    def _shorten(self, given: dict[str, Any], count: int) -> None:
        for key in LAYOUT_KEYS:
            if len(given.get(key, ())) > 1:
                given[key] = shortest(given[key], count, given[key][0])
        if len(dtypes := given.get("dtypes", ())) > 1:
            usual = _result_dtype(self.builtin, dtypes[:count]) if self.builtin else None
            given["dtypes"] = shortest(dtypes, count, usual)
        if len(given.get("data", ())) > 1:
            given["data"] = shortest(given["data"], count)
        if "axes" in given and (not self.takes("axis") or (self.builtin and given["axes"] == ALL)):
            del given["axes"]

    def _id(self, config: CaseConfig, given: Mapping[str, Any], params: Mapping[str, Any]) -> str:
        parts = [self.name] if self.name else []
        parts += [SWEEP_KEYS[key].spell(getattr(config, key)) for key in ALWAYS_IN_ID]
        for key, value in given.items():
            if key not in ALWAYS_IN_ID and value != getattr(DEFAULT_CONFIG, key):
                parts.append(f"{key}={SWEEP_KEYS[key].spell(value)}")
        for name, value in params.items():
            parts.append(f"{'params.' * (name in SWEEP_KEYS)}{name}={spell(value)}")
        return ":".join(parts)

    def _impls(self, inplace: bool, native: bool, params: Params) -> tuple[tuple[Impl, ...], str]:
        """With the baseline. A peer that lacks this variant of the op is not there by default."""
        refusals = impls.refusals(self.impls, self.op, params) if params else ()
        if (mode := (inplace, native, refusals)) not in self._impls_by_mode:
            kept = []
            for impl, refusal in zip_longest(self.impls, refusals):
                skip = refusal or impls.reason_to_skip(impl, self.op, inplace, native, self.context)
                if self.listed or not refusal:
                    kept.append(impl._replace(skip=skip))
            self._impls_by_mode[mode] = tuple(kept), impls.choose_baseline(self.baseline, kept)
        return self._impls_by_mode[mode]

    def _add_operands(self, case: Case, count: int) -> None:
        config = case.config
        shapes: Any = per_input(config.shapes, count, "shapes", has_output=False)
        dtypes = per_input(config.dtypes, count, "dtypes")
        try:
            dtypes = tuple(case.op.operand_dtypes(dtypes))
        except TypeError as error:
            raise CannotRun(str(error)) from None
        *layouts, case.out_layout = operands.layouts(
            config.orders, config.strides, config.offsets, count
        )
        if str in map(type, shapes):
            each = self._bytes_per_value(case, shapes, dtypes, layouts)
            shapes = operands.resolve_shapes(shapes, each, self.context.caches)
        case.inputs = tuple(map(Operand, shapes, dtypes, layouts, strict=False))
        if any(operand.size > MAX_INTEGER for operand in case.inputs):
            raise CannotRun("no array can have this many elements")
        if config.inplace and (shapes[0] is None or case.out_layout != layouts[0]):
            raise CannotRun("in place, the first input must be an array laid out as the output is")
        if config.data != DEFAULT_CONFIG.data:
            for source, operand in zip(
                per_input(config.data, count, "data specs", False), case.inputs, strict=True
            ):
                _check_source(source, operand)

    def _bytes_per_value(
        self, case: Case, shapes: Sequence[Any], dtypes: tuple[str, ...], layouts: Sequence[Layout]
    ) -> float:
        """What one more value in the vectors that are sized by level adds to the working set."""
        op = case.builtin
        try:
            packed = case.op.bytes_per_value(case.params)
        except ValueError as error:
            raise CannotRun(str(error)) from None
        result = case.out_dtype or (op and _result_dtype(op, dtypes)) or dtypes[0]
        output, *inputs = (packed.get(k, item_size(own)) for k, own in enumerate((result, *dtypes)))
        has_own_output = not (case.config.inplace or case.op.reduces)
        each = zip(shapes, inputs, layouts, strict=True)
        read = sum(size * abs(layout.stride) for shape, size, layout in each if shape in LEVELS)
        return read + has_own_output * output * abs(case.out_layout.stride)


@lru_cache(maxsize=256)
def _dims_in(shapes: tuple[Any, ...]) -> list[tuple[str, str]]:
    """Each one's name, and its key among a block's sweeps."""
    lengths = (length for shape in shapes if not isinstance(shape, str) for length in shape)
    return [(str(name), f"dims.{name}") for name in lengths if type(name) is not int]


@lru_cache(maxsize=4096)
def _result_dtype(op: BuiltinOp, dtypes: tuple[str, ...]) -> str | None:
    """By the name that the op's own types have."""
    if dtypes[0] in op.dtypes and set(dtypes) == {"bfloat16"}:
        return "bfloat16"
    with suppress(TypeError):
        name = op.result_dtype([storage(dtype) for dtype in dtypes]).name
        return f"q{name}" if f"q{name}" in op.dtypes else name
    return None


def _check_source(source: Any, operand: Operand) -> None:
    if isinstance(source, Distribution) and operand.dtype not in INEXACT:
        for name, _ in source.shares:
            if name in FLOAT_SHARES:
                raise CannotRun(f"{operand.dtype} has no {name} values")
    if isinstance(source, Tensor) and Operand(source.shape, "", Layout()).size < operand.size:
        own, wanted = spell_shape(source.shape), spell_shape(operand.shape or ())
        raise CannotRun(f"a tensor of shape {own} has too few values for shapes: {wanted}")


def _check_builtin(op: BuiltinOp, case: Case) -> None:
    if all(operand.shape is None for operand in case.inputs):
        raise CannotRun("at least one input must be an array")
    shapes = [operand.shape or () for operand in case.inputs]
    try:
        shape = op.result_shape(shapes, case.arguments)
    except ValueError as error:
        raise CannotRun(str(error)) from None
    if not op.has_plain_operands and (case.out_dtype or case.config.inplace):
        raise CannotRun(f"{op.name} cannot run in place or change its output's dtype")
    if case.out_dtype or case.config.inplace:
        result = op.result_dtype([operand.type for operand in case.inputs])
        stored = storage(case.out_dtype) if case.out_dtype else result
        if not can_store(result, stored):
            raise CannotRun(f"a {result} result cannot be stored as {stored}")
        if case.config.inplace and (shape, stored) != (shapes[0], storage(case.inputs[0].dtype)):
            raise CannotRun(MISFIT_IN_PLACE)
