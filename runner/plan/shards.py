"""`--shard`: the same split on every machine."""

import hashlib
import math
import zlib
from collections.abc import Sequence

from qrun.runner.core.records import Shard
from qrun.runner.core.version import code_hash
from qrun.runner.plan.case import Case
from qrun.runner.plan.context import PlanContext

NOMINAL_VALUES = {"L1": 2**11, "L2": 2**16, "L3": 2**20, "RAM": 2**26}


def _order(case: Case) -> tuple[int, int, str]:
    """Large cases are dealt first, and a hash keeps a sweep's period from lining up with N."""
    sizes = (
        NOMINAL_VALUES.get(shape, 1) if isinstance(shape, str) else math.prod(map(int, shape))
        for shape in case.config.shapes
    )
    return -max(sizes).bit_length(), zlib.crc32(case.id.encode()), case.id


def _plan_hash(cases: Sequence[Case], context: PlanContext) -> str:
    files = {
        file for facts in context.functions.values() for file in facts.files if file.suffix == ".py"
    }
    code = sorted(hashlib.sha256(file.read_bytes()).digest() for file in files)
    # Which peers are installed may differ between machines.
    stated = [
        (
            case.id,
            case.settings,
            case.tolerance,
            case.metadata,
            case.baseline,
            [i.label for i in case.impls if case.is_ours(i)],
        )
        for case in cases
    ]
    return hashlib.sha256(repr((stated, code, code_hash())).encode()).hexdigest()[:16]


def take_shard(
    cases: Sequence[Case], context: PlanContext, number: int, count: int
) -> tuple[list[Case], Shard]:
    dealt = {case.id for case in sorted(cases, key=_order)[number - 1 :: count]}
    own = [case for case in cases if case.id in dealt]
    return own, Shard(number, count, _plan_hash(cases, context))
