"""Turns one combination of a row's values into a `Case`."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from qrun.runner.core.errors import Problem
from qrun.runner.core.kernels import OPS, BuiltinOp, Params
from qrun.runner.plan import impls
from qrun.runner.plan.canonical import canonical_config, case_id, keys_for_id, shortest
from qrun.runner.plan.case import Case, Impl, Metadata, record_of
from qrun.runner.plan.context import PlanContext
from qrun.runner.plan.operands import CannotRun, add_operands
from qrun.runner.plan.tensor_patterns import params_for_tensor
from qrun.runner.suite.data import Tensor
from qrun.runner.suite.formulas import BadFormula
from qrun.runner.suite.functions import Function
from qrun.runner.suite.merge import MergedRow
from qrun.runner.suite.params import ByTensor, Parameter
from qrun.runner.suite.settings import Tolerance
from qrun.runner.suite.shapes import WrittenShape, dim_names
from qrun.runner.suite.sweep_keys import ALL, LAYOUT_KEYS, Axes, CaseConfig


class Combination(NamedTuple):
    """One value from each of a row's sweeps, as written."""

    config: CaseConfig
    dims: Mapping[str, int]
    params: Mapping[str, Parameter]


class CaseBuilder:
    """Builds the cases of one op in one row. What they have in common is worked out once."""

    def __init__(self, op: str | Function, row: MergedRow, context: PlanContext) -> None:
        self.op, self.row, self.context = op, row, context
        self.record = record_of(op)
        options = row.options
        self.impls = impls.labelled(options.impls or []) or impls.default_impls(
            op, options.baseline, context
        )
        self.param_names = sorted(
            name for name in row.params if self._op_takes(name) or self._impl_takes(name)
        )
        self._peers = [(i.label, i.peer) for i in self.impls if i.peer and op in i.peer.ops]
        self._takes_axis = self._op_takes("axis")
        self._tolerance = options.tolerance or Tolerance()
        self._metadata = Metadata(
            number=row.benchmark_number,
            tags=options.tags or (),
            choose={str(key): value for key, value in (options.choose or {}).items()},
            expect={str(key): value for key, value in (options.expect or {}).items()},
        )
        swept = [key.name for key in row.sweeps if not key.group]
        self._id_keys = keys_for_id(swept)
        self._unset_layout_keys = tuple(name for name in LAYOUT_KEYS if name not in swept)
        self._impls_cache: dict[tuple[object, ...], tuple[tuple[Impl, ...], str]] = {}

    def build(self, combination: Combination) -> Case:
        written = combination.config
        given = {name: combination.params[name] for name in self.param_names}
        goes_by_tensor = ByTensor in map(type, given.values())
        resolved, skip = params_for_tensor(given, written.data) if goes_by_tensor else (given, "")
        params, params_in_id = self._with_defaults(resolved)

        shapes, dims = _resolve_shapes(combination)
        inputs = self._usual_input_count(params)
        if isinstance(self.op, Function) and len(shapes) > 1 and len(shapes) != inputs:
            inputs = len(shapes)  # a user's op is given as many inputs as there are shapes
        else:
            shapes = shortest(shapes, inputs)
        axes = self._canonical_axes(written.axes, params, goes_by_tensor)
        config = canonical_config(written, self.record, inputs, shapes, axes)

        options = self.row.options
        benchmark = options.name or ""
        case_impls, baseline = self._impls_and_baseline(config, params)
        case = Case(
            id=case_id(benchmark, config, self._id_keys, given if goes_by_tensor else params_in_id),
            benchmark=benchmark,
            config=config,
            params=params,
            out_dtype=config.dtypes[inputs] if len(config.dtypes) == inputs + 1 else None,
            threads=self.context.cpus if config.threads == ALL else config.threads,
            impls=case_impls,
            baseline=baseline,
            tolerance=self._tolerance,
            settings=self.row.settings,
            metadata=self._metadata,
            dims=dims,
            by_tensor=given if goes_by_tensor else None,
            skip=skip,
            check=options.check,
            flops=options.flops and str(options.flops),
            bytes=options.bytes and str(options.bytes),
            left_to_data=self._unset_layout_keys if isinstance(config.data[0], Function) else (),
        )
        try:
            add_operands(case, inputs, self.context.caches)
        except CannotRun as reason:
            case.skip = case.skip or str(reason)
        for formula in filter(None, [options.flops, options.bytes] if case.inputs else []):
            try:
                case.count(formula, case.inputs[0].size)
            except BadFormula as error:
                raise Problem(formula.location, f"{error}, in the case {case.id}") from None
        return case

    def _op_takes(self, name: str) -> bool:
        if isinstance(self.op, Function):
            return self.context.functions[self.op].takes(name)
        return name in self.record.params or (name == "axis" and self.record.takes_axis)

    def _impl_takes(self, name: str) -> bool:
        """A parameter may be meant for one of the user's implementations, as a tile size is."""
        return name != "axis" and any(
            name in self.context.functions[impl.target].named
            for impl in self.impls
            if isinstance(impl.target, Function)
        )

    def _unused_by(self, impl: Impl) -> tuple[str, ...]:
        function = impl.function(self.op)
        takes = self.context.functions[function].takes if function else self._op_takes
        own, is_made = dict(impl.options.params), impl.options.is_made  # what it makes may take any
        return tuple(n for n in self.param_names if n in own or not (is_made or takes(n)))

    def _usual_input_count(self, params: Params) -> int:
        if isinstance(self.op, Function):
            return self.context.functions[self.op].input_count(params)
        return OPS[self.op].inputs

    def _with_defaults(self, given: dict[str, Parameter]) -> tuple[dict[str, Any], Params]:
        """All the parameters that apply, and those that the id names as they are not defaults."""
        defaults = self.record.params
        if not (defaults and isinstance(self.record, BuiltinOp)):
            return given, given
        of_op = self.record.checked_params({n: v for n, v in given.items() if n in defaults})
        of_impls = {name: value for name, value in given.items() if name not in defaults}
        params = of_impls | of_op
        return params, {
            name: params[name]
            for name in given
            if name in of_impls or (name in of_op and of_op[name] != defaults[name])
        }

    def _canonical_axes(self, axes: Axes, params: Params, goes_by_tensor: bool) -> Axes:
        """None if the op takes no axis, or if these axes are what it uses anyway."""
        if axes is None or not self._takes_axis:
            return None
        if not isinstance(self.record, BuiltinOp):
            return axes  # a user's function may default to something other than all axes
        # Whether quantize takes an axis depends on the format. Where that differs from tensor to
        # tensor, all of them keep the axes, so that their ids differ only in the tensor.
        is_used = goes_by_tensor or self.record.variant(params).takes_axis
        return axes if is_used and axes != ALL else None

    def _refusals(self, params: Params) -> dict[str, str]:
        """By label: why a peer that has the op cannot take these parameters."""
        if isinstance(self.op, Function):
            return {}
        return {
            label: reason
            for label, peer in self._peers
            if (reason := peer.refusal(self.op, params))
        }

    def _impls_and_baseline(
        self, config: CaseConfig, params: Params
    ) -> tuple[tuple[Impl, ...], str]:
        """A peer that refuses these parameters is skipped if it was listed, and else left out."""
        refusals = self._refusals(params)
        key = config.inplace, config.calls, config.device, config.gradients, *refusals.items()
        if key not in self._impls_cache:
            kept = []
            for impl in self.impls:
                refusal = refusals.get(impl.label)
                if self.row.options.impls or not refusal:
                    skip = refusal or impls.reason_to_skip(impl, config, self.context)
                    kept.append(impl._replace(skip=skip, unused_params=self._unused_by(impl)))
            baseline = impls.choose_baseline(self.row.options.baseline, kept, config)
            self._impls_cache[key] = tuple(kept), baseline
        return self._impls_cache[key]


def _resolve_shapes(combination: Combination) -> tuple[tuple[WrittenShape, ...], dict[str, int]]:
    """The shapes with lengths in place of dims, and the dims that they use."""
    config = combination.config
    if not config.shapes:
        # They come from the tensors. An input that is no tensor gets the first tensor's shape.
        first = next(source.shape for source in config.data if isinstance(source, Tensor))
        shapes = tuple(s.shape if isinstance(s, Tensor) else first for s in config.data)
        return shortest(shapes, len(shapes)), {}
    if not combination.dims:
        return config.shapes, {}
    dims = {name: combination.dims[name] for name in _dims_in(config.shapes)}
    resolved = [
        shape
        if isinstance(shape, str)
        else tuple([n if isinstance(n, int) else dims[n] for n in shape])
        for shape in config.shapes
    ]
    return tuple(resolved), dims


@lru_cache(maxsize=256)
def _dims_in(shapes: tuple[WrittenShape, ...]) -> list[str]:
    return [str(name) for name in dim_names(shapes)]
