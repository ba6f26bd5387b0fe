"""What an innermost loop of optimized LLVM IR is like, and what keeps it from being vectorized."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property

from numba.core.controlflow import CFGraph

from qrun.runner.core.records import Obstacle
from qrun.runner.worker.diagnose.llvm_ir import NAME, Block, Function, Instruction, Module

# The C library's functions that have no instruction, as numba calls them or as LLVM's intrinsics.
LIBM = re.compile(
    r"(?:llvm\.|numba_)?(exp|exp2|exp10|expm1|log|log2|log10|log1p|pow|a?(?:sin|cos|tan)h?|sincos"
    r"|atan2|hypot|cbrt|erfc?|[lt]?gamma|logaddexp|fmod)(?:f|\.v?\d*f\d+)?"
)
HAS_INSTRUCTION = re.compile(r"llvm\..*|(sqrt|fabs|floor|ceil|trunc|rint|copysign)f?")
CHECKS: dict[str, Obstacle] = {
    "division by zero": "division_check",
    "index is out of bounds": "bounds_check",
}
SIGN_TEST = re.compile(
    r"icmp s[lg]t .*, (zeroinitializer|-?\d|splat \(i64 -?\d\))|ashr .*, (63|splat \(i64 63\))"
)
COUNTER_STEP = re.compile(rf"i64 (%{NAME}), (-?\d+)$")
# Instructions whose result moves as regularly as their operands do.
REGULAR = {
    *("add", "sub", "mul", "shl", "or", "sext", "zext", "trunc", "freeze"),
    *("getelementptr", "ptrtoint", "inttoptr", "bitcast", "insertelement", "shufflevector"),
    "extractelement",
}
FLOAT_OPERATIONS = ("fadd", "fsub", "fmul", "fdiv", "fcmp")
WRAPPING = ("select", "and")
NO_VECTOR_INSTRUCTION = ("sdiv", "udiv", "srem", "urem", "frem", "atomicrmw", "switch")
LONGEST_WAY_OUT = 4  # blocks, from a loop to the exception that it raises


class Step(IntEnum):
    """How a value changes from one turn to the next. A result is as irregular as its operands."""

    NONE = 0
    CONSTANT = 1
    STRIDE = 2  # by an amount that is known only at run time
    WRAPPED = 3  # it is an index, to which the axis's length is added if it is negative
    WRAPPED_STRIDE = 4  # both of those
    IRREGULAR = 5


STRIDED, WRAPPED = {Step.STRIDE, Step.WRAPPED_STRIDE}, {Step.WRAPPED, Step.WRAPPED_STRIDE}


def libm_function(instruction: Instruction) -> str:
    return found[1] if (found := LIBM.fullmatch(instruction.callee)) else ""


class Loop:
    def __init__(self, module: Module, function: Function, header: str, body: set[str]) -> None:
        self._module, self._function = module, function
        self.header = function[header]
        self.blocks = [block for label, block in function.items() if label in body]
        self.entering = [
            block
            for block in function.values()
            if header in block.successors and block.label not in body
        ]
        self._labels = body
        self._instructions = [each for block in self.blocks for each in block.instructions]
        self._definitions = {each.result: each for each in self._instructions}
        self._carried = [each for each in self.header.instructions if each.opcode == "phi"]
        self._accesses = [each for each in self._instructions if each.address]
        self._steps: dict[str, Step] = {}

    @cached_property
    def is_vector(self) -> bool:
        """LLVM's `vector.body` may be scalar code that is unrolled, or may wrap calls of libm."""
        return any(each.lanes > 1 for each in self._instructions) and not self._calls_libm

    @cached_property
    def has_vector_twin(self) -> bool:
        """Whether it is the scalar loop that LLVM keeps for what its vector loop cannot take."""
        before = {label for phi in self._carried for label in phi.incoming} - self._labels
        if self.is_vector:
            return False
        for _ in range(LONGEST_WAY_OUT + 2):
            if any(
                each.lanes > 1 for label in before for each in self._function[label].instructions
            ):
                return any("vec" in label or "middle" in label for label in before)
            before = {
                label
                for label, block in self._function.items()
                if not before.isdisjoint(block.successors)
            }
        return False

    @cached_property
    def _calls_libm(self) -> bool:
        return any(map(libm_function, self._instructions))

    @cached_property
    def promotes(self) -> bool:
        """Whether it widens float32 values, only to narrow its results again."""
        opcodes = {each.opcode for each in self._instructions}
        return {"fpext", "fptrunc"} <= opcodes and not self._sums

    def _step(self, name: str) -> Step:
        if name not in self._definitions:
            return Step.NONE
        if name not in self._steps:
            self._steps[name] = Step.IRREGULAR  # if it turns out to depend on itself
            self._steps[name] = self._find_step(self._definitions[name])
        return self._steps[name]

    def _find_step(self, value: Instruction) -> Step:
        if value in self._carried:
            return self._induction_step(value)
        steps = [self._step(name) for name in value.operands]
        step = max(steps, default=Step.NONE)
        if step is Step.NONE and value.opcode != "phi":
            return step
        if self._tests_sign(value):
            return Step.WRAPPED_STRIDE if step is Step.STRIDE else Step.WRAPPED
        if value.opcode == "mul" and len(steps) == 2:
            return Step.WRAPPED_STRIDE if step is Step.WRAPPED else max(step, Step.STRIDE)
        is_regular = value.opcode in REGULAR or (step in WRAPPED and value.opcode in WRAPPING)
        return step if is_regular else Step.IRREGULAR

    def _tests_sign(self, value: Instruction) -> bool:
        """Of an index that moves regularly. LLVM folds the offset of `i - 1` into the test."""
        is_test = SIGN_TEST.fullmatch(f"{value.opcode} {value.text}")
        return bool(is_test) and all(self._step(name) <= Step.STRIDE for name in value.operands)

    def _next_value(self, phi: Instruction) -> str:
        return next(value for label, value in phi.incoming.items() if label in self._labels)

    def _induction_step(self, phi: Instruction) -> Step:
        """Follows its next value back to it, through additions of what does not change."""
        name, step = self._next_value(phi), Step.CONSTANT
        while name != phi.result:
            value = self._definitions.get(name)
            if not value or value.opcode not in ("add", "sub", "getelementptr"):
                return Step.IRREGULAR
            varying = [name for name in value.operands if name in self._definitions]
            if len(varying) != 1:
                return Step.IRREGULAR
            name, step = varying[0], Step.STRIDE if len(value.operands) > 1 else step
        return step

    def _counter_step(self, phi: Instruction) -> int:
        """What a turn adds to it, in one addition or several. It is 0 if that is no constant."""
        name, step = self._next_value(phi), 0
        while name != phi.result:
            value = self._definitions.get(name)
            if not (value and value.opcode == "add" and (found := COUNTER_STEP.search(value.text))):
                return 0
            name, step = found[1], step + int(found[2])
        return step

    @cached_property
    def written_turns(self) -> int:
        """How many turns of the loop as written each of its own stands for.

        A counter may count bytes, but unrolling also repeats each access and each float operation.
        """
        steps = [step for phi in self._carried if (step := self._counter_step(phi))]
        repeats: Counter[str] = Counter()
        for each in self._instructions:
            moves = each.address and self._step(each.address) is not Step.NONE
            if moves or each.opcode in FLOAT_OPERATIONS:
                repeats[each.opcode] += each.lanes
        return math.gcd(*(steps or [1]), *repeats.values())

    def _users(self, name: str) -> list[Instruction]:
        return [each for each in self._instructions if name in each.operands]

    def _is_reduction(self, phi: Instruction, opcodes: tuple[str, ...]) -> bool:
        """Whether terms are only added to it, and nothing in the loop looks at the partial sums."""
        chain, waiting = {phi.result}, [phi.result]
        while waiting:
            for user in self._users(waiting.pop()):
                if user.writes and self._step(user.address) is Step.NONE:
                    continue  # a total that is kept in an array
                if user.opcode not in (*opcodes, "phi", "select"):
                    return False
                if user.result not in chain:
                    chain.add(user.result)
                    waiting.append(user.result)
        links = [self._definitions[name] for name in chain - {phi.result}]
        return self._next_value(phi) in chain and not any(link in self._carried for link in links)

    @cached_property
    def _sums(self) -> list[Instruction]:
        """Its float sums and products."""
        return [
            phi
            for phi in self._carried
            if self._is_reduction(phi, ("fadd", "fsub")) or self._is_reduction(phi, ("fmul",))
        ]

    def _obstacles_in_sums(self) -> Iterator[Obstacle]:
        for phi in self._sums:
            users = self._users(phi.result)
            flags = {user.text.split()[0] for user in users if user.opcode.startswith("f")}
            if not flags <= {"fast", "reassoc"}:
                yield "ordered_sum"
            # LLVM takes a sum that skips terms only with all of the `fastmath` flags.
            if flags != {"fast"} and any(user.opcode in ("select", "phi") for user in users):
                yield "conditional_sum"

    def _raised_by(self, source: Block, label: str) -> Obstacle | None:
        """The check that has failed, if it is one that takes the loop out by this branch."""
        for _ in range(LONGEST_WAY_OUT):
            block = self._function[label]
            for each in block.instructions:
                text = each.incoming[source.label] if each.opcode == "phi" else each.text
                for name in re.findall(f"@{NAME}", text):
                    pickled = self._module.constants.get(name.replace("picklebuf", "pickledata"))
                    for message, check in CHECKS.items():
                        if message in (pickled or ""):
                            return check
            if len(block.successors) != 1:
                break
            source, label = block, block.successors[0]
        return None

    def _exits(self) -> Iterator[Obstacle | None]:
        for block in self.blocks:
            for label in block.successors:
                if label not in self._labels:
                    yield self._raised_by(block, label)

    def _is_serial_by_nature(self) -> bool:
        """Whether something that no flag removes would keep it scalar anyway."""
        has_recurrence = any(
            self._step(phi.result) is Step.IRREGULAR
            and phi not in self._sums
            and not self._is_reduction(phi, ("add", "sub"))
            for phi in self._carried
        )
        calls = (each.callee for each in self._instructions if each.callee)
        return (
            has_recurrence
            or list(self._exits()).count(None) != 1
            or self._calls_libm
            or not all(map(HAS_INSTRUCTION.fullmatch, calls))
            or any(each.opcode in NO_VECTOR_INSTRUCTION for each in self._instructions)
            or any(self._step(each.address) is Step.IRREGULAR for each in self._accesses)
        )

    def obstacles(self, reason_for_strides: Obstacle) -> set[Obstacle]:
        """All that must go for it to become a plain vector loop. Empty, if that would not do.

        The IR does not show why a stride is unknown, so the caller says what the reason would be.
        """
        if self._is_serial_by_nature():
            return set()
        found: set[Obstacle] = {check for check in self._exits() if check}
        steps = {self._step(each.address) for each in self._accesses} - {Step.NONE}
        if steps & STRIDED:
            if reason_for_strides == "strided_walk" and steps - STRIDED:
                return set()  # as in a transpose, which has no better order
            found.add(reason_for_strides)
        if steps & WRAPPED:
            found.add("negative_index_check")
        return found | set(self._obstacles_in_sums())


def innermost_loops(module: Module, function: Function) -> list[Loop]:
    graph = CFGraph()
    for label in function:
        graph.add_node(label)
    for label, block in function.items():
        for successor in block.successors:
            graph.add_edge(label, successor)
    graph.set_entry_point(next(iter(function)))
    graph.process()
    loops = graph.loops()
    return [
        Loop(module, function, header, set(loop.body))
        for header, loop in loops.items()
        if len(loop.body & loops.keys()) == 1
    ]
