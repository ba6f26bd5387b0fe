"""From suite files to plans: finds out what the planner must know, and then calls it."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace

from qrun.runner.core.errors import QrunError, quote, unknown
from qrun.runner.core.kernels import usable_cpus
from qrun.runner.core.records import Shard
from qrun.runner.execute.repository import checked_out
from qrun.runner.execute.trial import require_own_code
from qrun.runner.execute.workers import CHECKER, Workers
from qrun.runner.machine import inventory
from qrun.runner.peers import PEERS
from qrun.runner.plan.case import Case
from qrun.runner.plan.context import FunctionInfo, PlanContext
from qrun.runner.plan.earlier import earlier_functions, with_earlier
from qrun.runner.plan.expand import plan_cases, refuse_oversized
from qrun.runner.plan.select import LONG, Selection
from qrun.runner.plan.shards import take_shard
from qrun.runner.results.naming import file_stem
from qrun.runner.suite.functions import Function, Revision, in_folder
from qrun.runner.suite.load import LoadedSuite, load_suite
from qrun.runner.suite.tensors.files import tensor_shapes
from qrun.runner.worker.load.large_files import fetch_large_files_named_in
from qrun.runner.worker.messages import Failure

LOG = logging.getLogger("qrun")  # to stderr, unless set up otherwise
IMPORT_LIMIT_S = 120
QUICK_TIME_S, QUICK_PRECISION = 0.02, 0.05


@dataclass(frozen=True)
class Options:
    select: Sequence[str] = ()
    tags: Sequence[str] = ()
    overrides: Sequence[str] = ()
    quick: bool = False
    shard: tuple[int, int] | None = None
    against: str | None = None
    imports: Sequence[str] = ()  # further folders that hold the user's modules

    def flags(self) -> list[str]:
        """Those that make a run less than the whole suite."""
        given = {
            "-k": self.select,
            "--tag": self.tags,
            "--set": self.overrides,
            "--quick": self.quick,
        }
        return [flag for flag, value in given.items() if value]

    def stem_for(self, name: str) -> str:
        """What a suite's files are called, unless the run is interrupted."""
        shard = Shard(*self.shard, plan="") if self.shard else None
        return file_stem(name, bool(self.flags()), self.against or "", shard)


@dataclass
class Plan:
    suite: LoadedSuite
    context: PlanContext
    cases: list[Case]
    workers: Workers  # one of which may have imported the user's code already
    indices: dict[str, int] = field(default_factory=dict)  # by id, among all the shards' cases
    shard: Shard | None = None


def _inspect(function: Function, workers: Workers) -> FunctionInfo:
    try:
        found: FunctionInfo = workers[CHECKER].ask("inspect", function, IMPORT_LIMIT_S)
    except Failure as failure:
        reason = f"cannot import {function}: {failure.reason}"
        return FunctionInfo(failure=reason, detail=failure.detail)
    return found


def _library_versions(suite: LoadedSuite, workers: Workers) -> dict[str, str]:
    """With those of the libraries that the suite names, or that the user's code has imported."""
    impls = [impl for row in suite.rows() for impl in row.options.impls or []]
    peers = [peer for name, peer in PEERS.items() if any(impl.target == name for impl in impls)]
    versions = inventory.versions(peer.distribution or peer.module for peer in peers)
    if any(row.functions() for row in suite.rows()):
        named = sorted({impl.options.arrays for impl in impls if impl.options.arrays})
        with suppress(Failure):  # it fails again, and is reported, where it is needed
            versions |= workers[CHECKER].ask("libraries", named)
    return versions


def _survey(suite: LoadedSuite, workers: Workers) -> PlanContext:
    functions = dict.fromkeys(function for row in suite.rows() for function in row.functions())
    paths = {file.path for row in suite.rows() for file in row.tensor_files()}
    return PlanContext(
        cpus=usable_cpus(),
        caches=inventory.cache_sizes(),
        installed=inventory.installed_peers(),
        has_numba=inventory.is_installed("numba"),
        functions={function: _inspect(function, workers) for function in functions},
        tensors={path: tensor_shapes(in_folder(suite.folder, path)) for path in paths},
        libraries=_library_versions(suite, workers),
        uses_gpu=any(row.uses_gpu for row in suite.rows()),
    )


def make_plans(suites: Sequence[str], options: Options, resources: ExitStack) -> list[Plan]:
    """Every suite is checked before any runs. Suites of which nothing is selected are left out."""
    selection = Selection(options.select, options.tags)
    plans, complaints = [], []
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
        LOG.warning("NUMBA_DISABLE_JIT is set; qrun ignores it, and times numba's code compiled")
    for given in dict.fromkeys(suites):
        try:
            suite = load_suite(given, options.overrides)
            refuse_oversized(suite)
            workers = resources.enter_context(Workers(suite.folder, options.imports))
            context = _survey(suite, workers)
            cases, doubts = plan_cases(suite, context, selection)
            for doubt in doubts:
                LOG.warning("%s", doubt)
            plans.append(Plan(suite, context, cases, workers))
        except QrunError as error:
            complaints.append(str(error))
    if complaints:
        raise QrunError("\n".join(complaints))
    _refuse_idle_filters(plans, options)
    for plan, cases in zip(plans, selection.narrow([plan.cases for plan in plans]), strict=True):
        plan.cases = [_roughened(case) for case in cases] if options.quick else cases
    plans = [plan for plan in plans if plan.cases]
    for plan in plans:
        plan.indices = {case.id: index for index, case in enumerate(plan.cases)}
        if options.against is not None:
            _add_earlier(
                plan, resources.enter_context(checked_out(plan.suite.home, options.against))
            )
        if options.shard:
            plan.cases, plan.shard = take_shard(plan.cases, plan.context, *options.shard)
    return plans


def _add_earlier(plan: Plan, revision: Revision) -> None:
    earlier = earlier_functions(plan.cases, plan.context, revision)
    fetch_large_files_named_in(revision, _earlier_text(plan, earlier, revision))
    found = {old: _inspect(old, plan.workers) for old in earlier.values()}
    require_own_code(plan.workers[CHECKER], revision)
    # A function that cannot be imported is reported as such.
    if not earlier and not any(facts.failure for facts in plan.context.functions.values()):
        raise QrunError(
            f"--against compares your own functions, and {plan.suite.name} times none that is in "
            "the repository"
        )
    plan.context = replace(plan.context, functions={**plan.context.functions, **found})
    plan.cases = [with_earlier(case, earlier, plan.context) for case in plan.cases]


def _earlier_text(plan: Plan, functions: Iterable[Function], revision: Revision) -> bytes:
    """Where the earlier functions may name a file: their source, and the parameters."""
    files = {revision.moved(file) for f in functions for file in plan.context.functions[f].files}
    sources = [file.read_bytes() for file in files if file.suffix == ".py" and file.is_file()]
    return b"\n".join([*sources, *{repr(case.params).encode() for case in plan.cases}])


def _refuse_idle_filters(plans: Sequence[Plan], options: Options) -> None:
    rows = [row for plan in plans for row in plan.suite.rows()]
    tags = dict.fromkeys(tag for row in rows for tag in row.options.tags or ())
    for tag in options.tags:
        if tag not in tags:
            raise QrunError(f"--tag selects nothing: {unknown('tag', tag, tags)}")
    hint = f"; cases tagged {LONG} need --tag {LONG}" if LONG in tags and not options.tags else ""
    for text in options.select:
        if not any(text in case.id for plan in plans for case in plan.cases):
            raise QrunError(f"-k selects nothing: no case id contains {quote(text)}{hint}")
    if not any(plan.cases for plan in plans):
        raise QrunError(f"no case is selected{hint}")


def _roughened(case: Case) -> Case:
    usual = case.settings
    rough = replace(
        usual, time=min(usual.time, QUICK_TIME_S), precision=max(usual.precision, QUICK_PRECISION)
    )
    return replace(case, settings=rough)
