"""Where a numba function spends a call, from how often each of its blocks ran."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from numpy.lib.introspect import opt_func_info

from qrun.runner.core.kernels import Call
from qrun.runner.core.records import CompiledCode, Obstacle
from qrun.runner.worker.diagnose.block_counts import CountingCopy
from qrun.runner.worker.diagnose.llvm_ir import Block, Instruction
from qrun.runner.worker.diagnose.loops import Loop, innermost_loops, libm_function
from qrun.runner.worker.diagnose.numba_calls import (
    callees_of,
    iterates_over_an_array,
    slices_out_blocks,
)

# Rough costs, in simple instructions. They only have to tell what dominates a call.
LIBM_COST, DIVISION_COST, ALLOCATION_COST, OBJECT_COST = 40, 10, 150, 60
LARGE_SHARE = 0.4  # of a call's cost. What has less is not named as a cause.
MANY_CALLS = 50
# With fewer turns at a time, a vector loop would hardly be entered. A scalar loop that takes
# more than the second figure is not just finishing what its vector twin left over.
FEWEST_TURNS, LONGEST_REMAINDER = 8, 128
NUMPY_NAMES = {"pow": "power", "sincos": "sin"}


def _kind_of(instruction: Instruction) -> Obstacle | None:
    """Of a call that is slow in itself."""
    callee = instruction.callee
    if libm_function(instruction):
        return "libm_call"
    if callee.startswith("NRT_MemInfo_alloc"):
        return "allocation"
    return "python_objects" if re.match("_?Py|numba_gil_ensure", callee) else None


def _cost(instruction: Instruction) -> int:
    match _kind_of(instruction):
        case "libm_call":
            return LIBM_COST * instruction.lanes
        case "allocation":
            return ALLOCATION_COST
        case "python_objects":
            return OBJECT_COST
    if instruction.opcode in ("phi", "getelementptr"):
        return 0
    if instruction.callee.startswith(("llvm.masked.gather", "llvm.masked.scatter")):
        return 2 * instruction.lanes
    is_division = instruction.opcode.endswith(("div", "rem")) or "sqrt" in instruction.callee
    return DIVISION_COST if is_division else 1


@cache
def _block_cost(block: Block) -> int:
    return sum(map(_cost, block.instructions))


@cache
def _loops_in(copy: CountingCopy, function: str) -> list[Loop]:
    return innermost_loops(copy.module, copy.module.functions[function])


def _has_vector_version_in_numpy(function: str, is_double: bool) -> bool:
    """Whether NumPy has chosen, for this CPU, a loop that it built for wider instructions."""
    name = NUMPY_NAMES.get(function) or re.sub("^a(?=sin|cos|tan)", "arc", function)
    loops = opt_func_info(f"^{name}$", "float64" if is_double else "float32").get(name, {})
    return any(not loop["current"].startswith("baseline") for loop in loops.values())


def _arrays(copy: CountingCopy, call: Call) -> Iterator[tuple[Any, Any]]:
    """Each array argument, with the type that it was compiled for."""
    function, overload = copy.compiled
    if copy.compiled.is_ufunc:
        values = [*call.args, *call.kwargs.values()]
    else:
        bound = function._compiler.pysig.bind(*call.args, **call.kwargs)
        bound.apply_defaults()
        values = list(bound.arguments.values())
    for value, kind in zip(values, overload.signature.args, strict=False):
        if isinstance(value, np.ndarray):
            yield value, kind


class _Profile:
    def __init__(self, copy: CountingCopy, call: Call, counts: Sequence[int]) -> None:
        self.copy, self.counts = copy, counts
        self.arrays = list(_arrays(copy, call))
        ran = [block for block in copy.module.blocks if counts[block.number]]
        self.cost = self._cost_of(ran)
        self.calls: Counter[Instruction] = Counter()
        for block in ran:
            for each in block.instructions:
                if each.opcode == "call":
                    self.calls[each] += counts[block.number]
        self.loops = {
            loop: cost
            for name, function in copy.module.functions.items()
            if any(counts[block.number] > 1 for block in function.values())
            for loop in _loops_in(copy, name)
            if (cost := self._cost_of(loop.blocks))
        }

    def _cost_of(self, blocks: Sequence[Block]) -> int:
        return sum(self.counts[block.number] * _block_cost(block) for block in blocks)

    def _entries(self, loop: Loop) -> int:
        return sum(self.counts[block.number] for block in loop.entering)

    def _turns(self, loop: Loop) -> float:
        """Each time that it is entered, on average."""
        return self.counts[loop.header.number] / max(self._entries(loop), 1)

    def _could_be_swapped(self, loop: Loop) -> bool:
        """It needs an outer loop, and a long contiguous axis, which a list of 3D points lacks."""
        values = [value for value, _ in self.arrays]
        lengths = [x.shape[-1 if x.flags.c_contiguous else 0] for x in values if x.ndim > 1]
        are_long = min(self._entries(loop), min(lengths, default=0)) >= FEWEST_TURNS
        is_order_known = not slices_out_blocks(self.copy.compiled.function)
        return are_long and is_order_known and all(x.flags.forc for x in values)

    def all_turns(self) -> int:
        """LLVM may have made several loops out of one, so they are added up."""
        return sum(self.counts[loop.header.number] * loop.written_turns for loop in self.loops)

    def slow_calls(self) -> dict[Obstacle, int]:
        """The kinds of call that take much of the time, and how many of each are made."""
        costs: Counter[Obstacle] = Counter()
        numbers: Counter[Obstacle] = Counter()
        for call, count in self.calls.items():
            if kind := _kind_of(call):
                costs[kind] += count * _cost(call)
                numbers[kind] += count * call.lanes
        return {
            kind: numbers[kind]
            for kind, cost in costs.most_common()
            if cost >= LARGE_SHARE * self.cost and numbers[kind] >= MANY_CALLS
        }

    def libm_calls(self) -> dict[str, bool]:
        """Those that are called often, and whether NumPy has a vector version of each."""
        calls = {call: count for call, count in self.calls.items() if libm_function(call)}
        most = max(count * call.lanes for call, count in calls.items())
        return {
            (name := libm_function(call)): _has_vector_version_in_numpy(name, "double" in call.text)
            for call, count in calls.items()
            if count * call.lanes >= most / 10
        }

    def is_vectorized(self) -> bool:
        """Whether its loops do most of their work in vector instructions."""
        has_vector_loop = any(loop.is_vector for loop in self.loops)
        vector = sum(
            cost
            for loop, cost in self.loops.items()
            if loop.is_vector
            or (has_vector_loop and loop.has_vector_twin and self._turns(loop) <= LONGEST_REMAINDER)
        )
        return 2 * vector > sum(self.loops.values())

    def _reason_for_strides(self) -> Obstacle:
        kinds = (kind for _, kind in self.arrays)
        if any(getattr(kind, "layout", "") == "A" and kind.ndim for kind in kinds):
            return "loose_layout"
        is_iterating = iterates_over_an_array(self.copy.compiled.function)
        return "array_iterator" if is_iterating else "strided_walk"

    def _obstacles_of(self, loop: Loop) -> set[Obstacle]:
        values, turns = [value for value, _ in self.arrays], self._turns(loop)
        reason = self._reason_for_strides()
        found = loop.obstacles(reason) if turns >= FEWEST_TURNS else set()
        if reason == "strided_walk":
            could_be_dense = self._could_be_swapped(loop)
        else:
            could_be_dense = all(x.flags.c_contiguous for x in values)
        if reason in found and not could_be_dense:
            return set()  # the strides are the data's, not the loop's
        if not found and loop.has_vector_twin and turns > LONGEST_REMAINDER:
            pairs = ((a, b) for index, a in enumerate(values) for b in values[:index])
            if any(np.may_share_memory(a, b) for a, b in pairs):
                return {"overlap"}
        return found

    def loop_obstacles(self) -> list[Obstacle]:
        """Of the loops that do most of the work."""
        found: set[Obstacle] = set()
        explained = 0
        for loop, cost in self.loops.items():
            if cost >= self.cost / 10 and (obstacles := self._obstacles_of(loop)):
                found, explained = found | obstacles, explained + cost
        return sorted(found) if explained >= LARGE_SHARE * self.cost else []

    def promotes(self) -> bool:
        """Whether float32 is computed as float64, although no float64 array is involved."""
        floats = {value.dtype.name for value, _ in self.arrays if value.dtype.kind in "fc"}
        cost = sum(cost for loop, cost in self.loops.items() if loop.promotes)
        return floats == {"float32"} and cost >= LARGE_SHARE * self.cost


def _promoting_line(overload: Any) -> int | None:
    """If just one line has arithmetic on a float32 that gives a float64."""
    types = numba.types
    lines = {
        expression.loc.line
        for expression, signature in overload.type_annotation.calltypes.items()
        if getattr(expression, "op", "") in ("binop", "inplace_binop")
        and signature.return_type == types.float64
        and types.float32
        in (overload.type_annotation.typemap[x.name] for x in (expression.lhs, expression.rhs))
    }
    return lines.pop() if len(lines) == 1 else None


def describe(copy: CountingCopy, call: Call, counts: Sequence[int]) -> tuple[CompiledCode, bool]:
    """Also tells whether its loops are vectorized."""
    profile = _Profile(copy, call, counts)
    slow_calls = profile.slow_calls()
    code = CompiledCode(
        call.function.__name__,
        profile.cost,
        list(slow_calls)[:1] or profile.loop_obstacles(),
        slow_calls=next(iter(slow_calls.values()), 0),
        parallel_loops=sum(
            count for each, count in profile.calls.items() if each.callee == "numba_parallel_for"
        ),
        callees=callees_of(call.function),
        turns=profile.all_turns(),
    )
    is_vectorized = profile.is_vectorized() and not slow_calls
    if code.obstacles == ["libm_call"]:
        code.libm_calls = profile.libm_calls()
    elif (is_vectorized or code.obstacles) and not slow_calls and profile.promotes():
        code.obstacles.append("float64")
        code.promoting_line = _promoting_line(copy.compiled.overload)
    return code, is_vectorized
