"""`--shard`: the same split on every machine."""

import hashlib
import math
import zlib
from collections.abc import Sequence

from qrun.runner.core.records import Shard
from qrun.runner.core.version import code_hash
from qrun.runner.plan.case import Case
from qrun.runner.plan.context import PlanContext

# Stand-ins for the sizes of cache levels, which differ between machines.
NOMINAL_VALUES = {"L1": 2**11, "L2": 2**16, "L3": 2**20, "RAM": 2**26}


def _order(case: Case) -> tuple[int, int, str]:
    """The order in which cases are dealt to the shards: the largest first, and then shuffled.

    Without the shuffle, a sweep as long as the number of shards would give each shard one value.
    """
    sizes = (
        NOMINAL_VALUES.get(shape, 1) if isinstance(shape, str) else math.prod(map(int, shape))
        for shape in case.config.shapes
    )
    return -max(sizes).bit_length(), zlib.crc32(case.id.encode()), case.id


def _plan_hash(cases: Sequence[Case], context: PlanContext) -> str:
    """Lets `qrun merge` tell whether shards came from the same suite and code."""
    files = {
        file for info in context.functions.values() for file in info.files if file.suffix == ".py"
    }
    code = sorted(hashlib.sha256(file.read_bytes()).digest() for file in files)
    # It leaves out the peers, since machines may have different ones installed.
    stated = [
        (
            case.id,
            case.settings,
            case.tolerance,
            case.metadata,
            case.baseline,
            [(i.label, i.options) for i in case.impls if case.is_ours(i)],
        )
        for case in cases
    ]
    return hashlib.sha256(repr((stated, code, code_hash())).encode()).hexdigest()[:16]


def take_shard(
    cases: Sequence[Case], context: PlanContext, number: int, count: int
) -> tuple[list[Case], Shard]:
    dealt = {case.id for case in sorted(cases, key=_order)[number - 1 :: count]}
    taken = [case for case in cases if case.id in dealt]
    return taken, Shard(number, count, _plan_hash(cases, context))
