"""A case in a worker: its values, fresh buffers, and each implementation bound to those."""

import copy
import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from qrun.runner.backends.returned import digest, finished
from qrun.runner.core.kernels import (
    Array,
    Call,
    kernel_call,
    kernel_repeater,
    require_kernels,
    storage,
)
from qrun.runner.peers.tensors import as_tensor
from qrun.runner.plan.case import Case
from qrun.runner.suite.data import Tensor
from qrun.runner.suite.functions import NUMBA, Function
from qrun.runner.worker.check.precision import scaled
from qrun.runner.worker.load.compilation import CompileWatch, specialized
from qrun.runner.worker.load.user_code import UserCode, signature_facts, wants_tensors
from qrun.runner.worker.messages import BUILDING_INPUTS, CaseFacts
from qrun.runner.worker.operands.buffers import Operands
from qrun.runner.worker.operands.data_layout import input_layouts
from qrun.runner.worker.operands.inputs import build_inputs
from qrun.runner.worker.process.heartbeat import Heartbeat
lazy from qrun.runner.worker.timing.native_loop import repeater

SCALING_STEP = 1 / 64  # enough to change a bfloat16
SETUP_LIMIT_S = 600  # for an import or a data function, which are not the call under test


class BoundCall(NamedTuple):
    """An implementation with its arguments, ready to be checked or timed."""

    call: Call
    writes_out: bool
    repeat: Callable[[int], Any] | None = None  # under `calls: native`
    is_unfinished: bool = False  # then waiting for its result is part of the call

    def once(self) -> Any:
        if self.repeat:
            return self.repeat(1)
        return finished(self.call()) if self.is_unfinished else self.call()

    def result(self) -> Any:
        """Makes one call, and then undoes any change of state."""
        returned = self.call.result(self.once()) if self.call.result else self.once()
        self.reset()
        return returned

    def reset(self) -> None:
        if self.call.reset:
            self.call.reset()


class Fixture:
    def __init__(
        self,
        case: Case,
        code: UserCode,
        heartbeat: Heartbeat,
        watch: CompileWatch,
        case_facts: CaseFacts | None = None,
    ) -> None:
        self.case, self.code, self.heartbeat, self.watch = case, code, heartbeat, watch
        self.rng = random.Random()
        self.outputs = case_facts.outputs if case_facts else ()
        self.is_warm = False  # whether this process has already made each first call
        self.uses_long_double = bool(case_facts and case_facts.uses_long_double)
        self.unfinished: set[int] = set()  # the implementations whose results must be waited for
        self._draws = itertools.count(2)
        self.use_data(positive=bool(case_facts and case_facts.positive_data))

    def use_data(self, positive: bool) -> None:
        self.heartbeat.set(BUILDING_INPUTS, SETUP_LIMIT_S)
        self.is_positive = positive
        case = self.case
        values = build_inputs(case, self.code, positive)
        self.values, self._extras = values[: len(case.inputs)], values[len(case.inputs) :]
        self.output_start = case.op.output_start(self.values, case.op_arguments)

    def redrawn(self, number: int) -> Self | None:
        """The same case on the values of a later seed. None where the data is fixed."""
        case, other = self.case, copy.copy(self)
        if all(isinstance(source, Tensor) for source in case.config.data):
            return None
        other.case = replace(
            case, settings=replace(case.settings, seed=case.settings.seed + number)
        )
        other.use_data(self.is_positive)
        return None if digest(other.values) == digest(self.values) else other

    def unseen_draw(self) -> Self | None:
        """On values that no call has had yet. Fixed floats are scaled down a little.

        That keeps their signs, order, ties and symmetry, on which a function may rely.
        """
        number = next(self._draws)
        if other := self.redrawn(number):
            return other
        other, factor = copy.copy(self), 1 / (1 + number * SCALING_STEP)
        other.values = scaled(self.values, lambda dtype: factor)
        return None if digest(other.values) == digest(self.values) else other

    def assembled(self, values: Sequence[Any]) -> list[Any]:
        return self.case.op.assemble([*values, *self._extras])

    def allocate(self) -> Operands:
        self.heartbeat.set()
        case, outputs = self.case, [(shape, storage(dtype)) for shape, dtype in self.outputs]
        layouts = input_layouts(case, self.values)
        out_layout = None if case.config.inplace else case.out_layout
        if out_layout and "orders" in case.left_to_data and layouts[0].order == "F":
            out_layout = out_layout._replace(order="F")
        return Operands(self.values, layouts, outputs, out_layout, self.rng, self.output_start)

    def start(self, culprit: int, seconds: float = 0.0) -> None:
        """Tell the parent whose call comes next, and how long it may take beyond the timeout."""
        target = self.case.impls[culprit].target if culprit >= 0 else None
        self.code.revisions.use(target.revision if isinstance(target, Function) else None)
        self.heartbeat.set(culprit, self.case.settings.timeout + seconds)

    def bind(self, impl_index: int, operands: Operands) -> BoundCall:
        self.heartbeat.set(impl_index, SETUP_LIMIT_S)
        case, op = self.case, self.case.builtin
        impl, is_native = case.impls[impl_index], case.config.calls == "native"
        views, outputs = operands.views(impl_index)
        inputs = self.assembled(views)
        if function := case.function_of(impl):
            call, writes_out = self.user_call(function, inputs, outputs)
            if not is_native:
                return BoundCall(call, writes_out, is_unfinished=impl_index in self.unfinished)
            return BoundCall(call, writes_out, repeater(call))
        assert op is not None
        out = outputs[0] if outputs else None
        params = case.op_arguments
        if impl.target == NUMBA:
            require_kernels()  # imports numba, which the watch needs
            self.watch.install(for_user=False)
            repeat = kernel_repeater(op, inputs, out, params) if is_native else None
            return BoundCall(kernel_call(op, inputs, out, params), op.takes_out, repeat)
        if peer := impl.peer:
            call = peer.bind(op.name, inputs, out, params)
            repeat = peer.repeater(call) if is_native and peer.repeater else None
            return BoundCall(call, op.takes_out and not call.result, repeat)
        return BoundCall(Call(op.reference, inputs, params), False)

    def user_call(
        self, function: Function, inputs: Sequence[Any], outputs: Sequence[Array]
    ) -> tuple[Call, bool]:
        """The call, with only the arguments that it takes, and whether the output is among them."""
        target = self.code.load(function)
        self.watch.install(for_user=True)
        facts = signature_facts(target)
        if wants_tensors(function, target):
            inputs, outputs = (
                [as_tensor(x) if isinstance(x, np.ndarray) else x for x in given]
                for given in (inputs, outputs)
            )
        args = list(inputs)
        kwargs = {name: value for name, value in self.case.arguments.items() if facts.takes(name)}
        writes_out = facts.has_out and bool(outputs)
        if writes_out:
            out = outputs[0] if len(outputs) == 1 else tuple(outputs)
            if "out" in facts.positional[: len(args) + 1]:
                args.insert(facts.positional.index("out"), out)
            else:
                kwargs["out"] = out
        return Call(specialized(target, list(inputs)), args, kwargs), writes_out
