"""`--cluster`: batches of cases as tasks on an existing Dask cluster."""

import logging
import math
import pickle
import socket
import sys
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
lazy from distributed import Client
lazy from distributed.comm import get_address_host

from qrun.runner.core.errors import QrunError
from qrun.runner.core.kernels import cache_folder
from qrun.runner.core.records import CaseResult, Host
from qrun.runner.core.version import code_hash
from qrun.runner.execute.local import ThisHost
from qrun.runner.execute.planning import Options, Plan, make_plans
from qrun.runner.execute.scratch import Scratch
from qrun.runner.plan.case import Case
from qrun.runner.plan.estimate import estimate
from qrun.runner.suite.functions import in_folder
from qrun.runner.suite.tensors.files import files_of
from qrun.runner.worker.load.code_fingerprint import import_root
from qrun.runner.worker.load.installed import is_installed

CONNECT_S, FIRST_WORKER_S = 5, 60
BATCH_S = 30  # long beside the start of its workers, and short enough to lose
POLL_S = 0.2  # for finished batches and new workers
LARGEST_SHIPPED = 64 * 2**20


class Parcel(NamedTuple):
    """A suite and its files, by their paths where the run began, in a form for any system."""

    suite: str
    options: Options
    files: dict[str, bytes | None]  # None for one so large that each host must have it already
    code_hash: str  # of the qrun that sent it


def _parcel(plan: Plan, options: Options) -> Parcel:
    folder = plan.suite.folder.resolve()
    functions = plan.context.functions
    code = [file for facts in functions.values() for file in facts.files]
    named = [in_folder(folder, f.module) for f in functions if f.is_file]
    named += [file for path in plan.context.tensors for file in files_of(in_folder(folder, path))]
    suite = folder / plan.suite.path.name
    files = {
        path.as_posix(): path.read_bytes() if path.stat().st_size <= LARGEST_SHIPPED else None
        for path in (*named, *code)
    } | {suite.as_posix(): plan.suite.path.read_bytes()}
    searched = [folder, Path.cwd(), *(Path(entry).resolve() for entry in sys.path)]
    roots = [*searched, *(import_root(file) for file in code if file.name == "__init__.py")]
    imports = tuple(dict.fromkeys(root.as_posix() for root in roots if not is_installed(root)))
    return Parcel(
        suite.as_posix(), replace(options, shard=None, imports=imports), files, code_hash()
    )


def _host_lock() -> AbstractContextManager[object]:
    """One for all of a user's Dask workers on a host, whose temporary folders may differ by job."""
    try:
        return FileLock(cache_folder() / f"measuring-on-{socket.gethostname()}.lock").acquire()
    except OSError as error:
        raise QrunError(f"{error}; set QRUN_CACHE_DIR to a folder that workers can write") from None


def measure_batch(parcel: Parcel, ids: Sequence[str]) -> list[tuple[Host, CaseResult]]:
    """Runs on a Dask worker, which plans again since its caches, cores and peers are its own."""
    if parcel.code_hash != code_hash():
        raise QrunError(
            "a worker has another version of qrun; install this one there, and restart the worker"
        )
    with _host_lock(), ExitStack() as resources:
        scratch = resources.enter_context(Scratch()).path

        def here(path: str) -> Path:
            return scratch.joinpath(*Path(path).parts[1:])

        for path, content in parcel.files.items():
            here(path).parent.mkdir(parents=True, exist_ok=True)
            if content is not None:
                here(path).write_bytes(content)
            elif not here(path).is_symlink():
                here(path).symlink_to(path)
        imports = [str(here(folder)) for folder in parcel.options.imports]
        options = replace(parcel.options, select=ids, imports=imports)
        try:
            (plan,) = make_plans([str(here(parcel.suite))], options, resources)
        except QrunError as error:
            raise QrunError(str(error).replace(str(scratch), "")) from None
        return list(ThisHost(plan.workers, plan.context, say=str).run(plan.cases))


@contextmanager
def connected(address: str) -> Iterator[Any]:
    if not find_spec("distributed"):
        raise QrunError("--cluster needs Dask: install qrun with its cluster extra")
    try:
        get_address_host(address)  # a client that fails on this cannot be closed
        # Its errors come as exceptions too. Importing it, on the line above, sets these levels.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise QrunError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with ExitStack() as closing:
        closing.callback(client.close)
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_S)
        except TimeoutError:
            raise QrunError(f"the cluster at {address} has no workers") from None
        yield client


class Cluster:
    key = "a cluster"

    def __init__(self, client: Any, plan: Plan, options: Options) -> None:
        self._client, self._parcel = client, _parcel(plan, options)

    def _batches(self, cases: Sequence[Case]) -> Iterator[list[str]]:
        """Neighbours stay together: they share compiled code, and advice compares them."""
        wanted = max(2 * len(self._client.nthreads()), math.ceil(estimate(cases)[0] / BATCH_S))
        count = min(wanted, len(cases))
        for number in range(count):
            yield [
                case.id
                for case in cases[len(cases) * number // count : len(cases) * (number + 1) // count]
            ]

    def _measured_batches(self, cases: Sequence[Case]) -> Iterator[list[tuple[Host, CaseResult]]]:
        """Each worker is given one batch at a time.

        Left to itself, Dask fills all the threads of one worker, where batches only wait in line.
        """
        client, waiting = self._client, deque(self._batches(cases))
        # As a task's result the parcel is sent once, and made again if its worker is lost.
        parcel = client.submit(pickle.loads, pickle.dumps(self._parcel), pure=False)
        busy: dict[Any, str] = {}  # each task's worker
        while waiting or busy:
            for worker in client.nthreads():
                if waiting and worker not in busy.values():
                    task = client.submit(
                        measure_batch,
                        parcel,
                        waiting.popleft(),
                        workers=worker,
                        allow_other_workers=True,  # if that one is lost
                        pure=False,
                    )
                    busy[task] = worker
            time.sleep(POLL_S)
            for task in [task for task in busy if task.done()]:
                del busy[task]
                measured = task.result()
                task.release()  # or it would be measured again when its worker is lost
                yield measured

    def run(self, cases: Sequence[Case]) -> Generator[tuple[Host, CaseResult]]:
        try:
            for measured in self._measured_batches(cases):
                yield from measured
        except QrunError as error:
            raise QrunError(f"on the cluster: {error}") from None
        except KeyboardInterrupt, GeneratorExit:
            raise
        except BaseException as error:  # Dask's cancellations are not Exceptions
            raise QrunError(
                f"the cluster failed: {type(error).__name__}: {error}\n"
                "Its scheduler and workers need qrun installed. To go on, repeat the command "
                "with --resume."
            ) from None

    def cut_short(self) -> list[tuple[Host, CaseResult]]:
        return []
