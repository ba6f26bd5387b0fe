"""A case in a worker: its values, fresh buffers, and each implementation bound to those."""

import copy
import itertools
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from qrun.runner.backends import NUMPY, cuda
from qrun.runner.backends.backend import Declined
from qrun.runner.backends.returned import digest
from qrun.runner.core.kernels import (
    Array,
    Call,
    kernel_call,
    kernel_repeater,
    require_kernels,
    storage,
)
from qrun.runner.plan.case import DENSE, Case
from qrun.runner.plan.impls import call_refusal, library_refusal
from qrun.runner.suite.data import Tensor
from qrun.runner.suite.functions import NUMBA, Function
from qrun.runner.suite.impls import NO_OPTIONS, ImplOptions
from qrun.runner.worker.binding import BoundCall, Callee, bind_callee, in_library
from qrun.runner.worker.check.precision import scaled
from qrun.runner.worker.load import libraries
from qrun.runner.worker.load.compilers import Compilers
from qrun.runner.worker.load.switches import Switches
from qrun.runner.worker.load.user_code import UserCode, signature_facts
from qrun.runner.worker.messages import BUILDING_INPUTS, CaseFacts
from qrun.runner.worker.operands.buffers import Operands
from qrun.runner.worker.operands.cotangents import cotangents_for
from qrun.runner.worker.operands.data_layout import input_layouts
from qrun.runner.worker.operands.inputs import build_inputs
from qrun.runner.worker.process.heartbeat import Heartbeat
lazy from qrun.runner.worker.timing.native_loop import repeater

SCALING_STEP = 1 / 64  # enough to change a bfloat16
SETUP_LIMIT_S = 600  # for an import or a data function, which are not the call under test


class Fixture:
    def __init__(
        self,
        case: Case,
        code: UserCode,
        heartbeat: Heartbeat,
        watch: Compilers,
        switches: Switches,
        made: dict[object, Callee],
        case_facts: CaseFacts | None = None,
    ) -> None:
        """`made` keeps what `make` returned, for as long as the worker stays with this case."""
        self._made, self._switches = made, switches
        self._has_functions = bool(case.functions())
        self.gpu = cuda.open_gpu() if case.config.is_on_gpu else None
        if self.gpu and case.config.times_gpu_activity:
            self.gpu.trace(self.gpu.wait)  # so that tracing is on before `make` records a graph
        self.case, self.code, self.heartbeat, self.watch = case, code, heartbeat, watch
        self.rng = random.Random()
        self.outputs = case_facts.outputs if case_facts else ()
        self.is_warm = False  # whether this process has already made each first call
        self.uses_long_double = bool(case_facts and case_facts.uses_long_double)
        self.unfinished: set[int] = set()  # the implementations whose results must be waited for
        self.consuming: set[int] = set()  # and those that need new arrays for each call
        self.reference_compile_s: dict[bool, float] = {}  # with gradients, and without
        self._draws = itertools.count(2)
        self.use_data(positive=bool(case_facts and case_facts.positive_data))

    def use_data(self, positive: bool) -> None:
        self.heartbeat.set(BUILDING_INPUTS, SETUP_LIMIT_S)
        self.is_positive = positive
        case = self.case
        values = build_inputs(case, self.code, positive)
        self.values, self._extras = values[: len(case.inputs)], values[len(case.inputs) :]
        self.output_start = case.op.output_start(self.values, case.op_arguments)

    @property
    def cotangents(self) -> list[Array]:
        """They follow the inputs among the operands."""
        case = self.case
        return cotangents_for(self.outputs, case.settings.seed) if case.config.gradients else []

    def _as_new_draw(self, other: Self, first_only: bool) -> Self | None:
        if first_only:
            first, other = other.values[0], copy.copy(self)
            other.values = [first, *self.values[1:]]
        return None if digest(other.values) == digest(self.values) else other

    def redrawn(self, number: int, first_only: bool = False) -> Self | None:
        """The same case on the values of a later seed. None where the data is fixed."""
        case, other = self.case, copy.copy(self)
        if all(isinstance(source, Tensor) for source in case.config.data):
            return None
        other.case = replace(
            case, settings=replace(case.settings, seed=case.settings.seed + number)
        )
        other.use_data(self.is_positive)
        return self._as_new_draw(other, first_only)

    def unseen_draw(self, first_only: bool) -> Self | None:
        """On values that no call has had yet. Fixed floats are scaled down a little.

        That keeps their signs, order, ties and symmetry, on which a function may rely.
        """
        number = next(self._draws)
        if other := self.redrawn(number, first_only):
            return other
        other, factor = copy.copy(self), 1 / (1 + number * SCALING_STEP)
        other.values = scaled(self.values, lambda dtype: factor)
        return self._as_new_draw(other, first_only)

    def assembled(self, values: Sequence[Any]) -> list[Any]:
        return self.case.op.assemble([*values, *self._extras])

    def allocate(self) -> Operands:
        self.heartbeat.set()
        case, outputs = self.case, [(shape, storage(dtype)) for shape, dtype in self.outputs]
        layouts = input_layouts(case, self.values)
        out_layout = None if case.config.inplace else case.out_layout
        if out_layout and "orders" in case.left_to_data and layouts[0].order == "F":
            out_layout = out_layout._replace(order="F")
        values = [*self.values, *self.cotangents]
        layouts += [DENSE] * (len(values) - len(layouts))
        return Operands(values, layouts, outputs, out_layout, self.rng, self.output_start, self.gpu)

    def start(self, culprit: int, seconds: float = 0.0) -> None:
        """Tell the parent whose call comes next, and how long it may take beyond the timeout."""
        target = self.case.impls[culprit].target if culprit >= 0 else None
        self.code.revisions.use(target.revision if isinstance(target, Function) else None)
        if self._has_functions:
            self._hand_to(culprit)
        self.heartbeat.set(culprit, self.case.settings.timeout + seconds)

    def _hand_to(self, owner: int) -> None:
        self._switches.hand_to(owner)
        self.watch.hand_to(owner)

    def bind(self, impl_index: int, operands: Operands) -> BoundCall:
        self.heartbeat.set(impl_index, SETUP_LIMIT_S)
        case, op = self.case, self.case.builtin
        impl, is_native = case.impls[impl_index], case.config.calls == "native"
        if function := case.function_of(impl):
            return self._bind_users(impl_index, function, operands)
        views, outputs = operands.views(impl_index)
        inputs = self.assembled(views)
        assert op is not None
        out = outputs[0] if outputs else None
        params = case.op_arguments
        if impl.target == NUMBA:
            require_kernels()  # imports numba, which the watch needs
            self.watch.install(for_user=False)
            repeat = kernel_repeater(op, inputs, out, params) if is_native else None
            return BoundCall(kernel_call(op, inputs, out, params), op.takes_out, repeat)
        if peer := impl.peer:
            if peer.compiles:
                libraries.require_library(peer.module)
                libraries.configure([*inputs, *outputs], on_gpu=False)
            call = peer.bind(op.name, inputs, out, params)
            if peer.compiles:
                self.watch.start_up(on_gpu=False)
            repeat = peer.repeater(call) if is_native and peer.repeater else None
            return BoundCall(call, op.takes_out and not call.result, repeat)
        return BoundCall(Call(op.reference, inputs, params), False)

    def _bind_users(self, impl_index: int, function: Function, operands: Operands) -> BoundCall:
        case, options = self.case, self.case.impls[impl_index].options
        callee = self.callee(function, options)
        self._hand_to(impl_index)
        if options.is_made:
            callee = self._made_by(callee, impl_index)
        self.set_up_libraries(self.values, case.config.is_on_gpu)
        views, outputs = operands.views(impl_index)
        inputs, cotangents = views[: len(self.values)], views[len(self.values) :]
        compiled_before, consumes = self.watch.seconds, impl_index in self.consuming
        bound = bind_callee(callee, operands, self.assembled(inputs), outputs, cotangents, consumes)
        bound.wait_for_gpu()  # or work that binding queued would fall in another's slice
        bound = bound._replace(compile_s=bound.compile_s + self.watch.seconds - compiled_before)
        if case.config.calls == "native" and not self.gpu:
            return bound._replace(repeat=repeater(bound.call))
        return bound._replace(is_unfinished=impl_index in self.unfinished)

    def callee(self, function: Function, options: ImplOptions = NO_OPTIONS) -> Callee:
        """With only the parameters that it takes."""
        self._switches.hand_to(None)
        target = self.code.load(function)
        facts = signature_facts(target, function.module)
        library = options.arrays or facts.arrays or NUMPY
        libraries.require_library(library)
        params = {name: value for name, value in self.case.arguments.items() if facts.takes(name)}
        return Callee(target, facts, library, params | dict(options.params))

    def set_up_libraries(self, values: Sequence[Any], on_gpu: bool) -> None:
        libraries.configure(values, on_gpu)
        self.watch.install(for_user=True)
        self.watch.start_up(on_gpu)
        if self.gpu:  # which also undoes a change of the current GPU, as when JAX starts
            self.gpu.wait()

    def _made_by(self, make: Callee, impl_index: int) -> Callee:
        """Once for each draw of the inputs after the first."""
        key = impl_index, self.case.settings.seed, self.is_positive
        if key not in self._made:
            self._made[key] = self._make(make, impl_index)
        return self._made[key]

    def _make(self, make: Callee, impl_index: int) -> Callee:
        """`make` gets buffers of its own, so that what it keeps or changes touches no other."""
        config, options = self.case.config, self.case.impls[impl_index].options
        self.set_up_libraries(self.values, config.is_on_gpu)
        layouts = input_layouts(self.case, self.values)
        own = Operands(self.values, layouts, [], DENSE, self.rng, gpu=self.gpu)
        inputs = in_library(make.library, self.assembled(own.inputs), own)
        compiled_before = self.watch.seconds
        call = Call(make.function, inputs, make.kwargs)
        target = BoundCall(call, False, gpu=self.gpu).once()
        if not callable(target):
            raise TypeError(f"make must return a callable, not {type(target).__name__}")
        facts = signature_facts(target)
        library = options.arrays or make.facts.arrays or facts.arrays or NUMPY
        if reason := library_refusal(library, config) or call_refusal(
            config, takes_out=facts.has_out, is_compiled=facts.is_njit
        ):
            raise Declined(reason)
        given = self.case.arguments | dict(options.params)
        kwargs = {name: value for name, value in given.items() if name in facts.named}
        made_from = inputs
        if library != make.library:  # only gradients need them
            made_from = in_library(library, own.inputs, own) if config.gradients else []
        return Callee(
            target, facts, library, kwargs, made_from, self.watch.seconds - compiled_before
        )
