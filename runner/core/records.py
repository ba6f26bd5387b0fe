"""What a result file holds. Changing these changes the format: see `store.FORMAT`.

A field's `alias` is its key in the file.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

Status = Literal["ok", "skipped", "wrong", "error", "timeout"]
FAILED = ("wrong", "error", "timeout")
# Ways of streaming through memory: arrays read, arrays written, and whether one is both.
PATTERNS = {
    "read": (1, 0, False),
    "copy": (1, 1, False),
    "add": (2, 1, False),
    "update": (1, 1, True),
}
# Less than these did not move the figures.
BUSY_CORES, HELD_BACK_SHARE = 0.3, 0.02


class Replicate(NamedTuple):
    """One implementation on one fresh set of buffers. Times are nanoseconds a call, over slices."""

    worker: int
    slices: int
    calls: int
    median: float
    mean: float
    minimum: float
    maximum: float
    stdev: float
    relative: float  # the median over rounds of its time over the anchor's, which all share


@dataclass
class Fidelity:
    """Of a lossy encoding: what it decodes to, against the original values."""

    same_bytes: bool  # as the reference's
    mse: float | None
    psnr_db: float | None
    snr_db: float | None
    cosine: float | None
    mean_square: float | None = None  # of the original values


Obstacle = Literal[
    # Calls that take much of a compiled function's time.
    "libm_call",
    "allocation",
    "python_objects",
    # What keeps a loop from being vectorized, or halves the values in a vector.
    "ordered_sum",
    "conditional_sum",
    "division_check",
    "bounds_check",
    "negative_index_check",
    "loose_layout",
    "array_iterator",
    "strided_walk",
    "overlap",
    "float64",
]


class Place(NamedTuple):
    function: str
    line: int


class PythonLoop(NamedTuple):
    place: Place
    turns: int  # in one call


@dataclass
class CompiledCode:
    """One call of a numba function: the implementation itself, or the longest that it makes."""

    function: str
    instructions: int  # that it runs, with a slow one counted as several
    obstacles: list[Obstacle] = field(default_factory=list)
    slow_calls: int = 0  # how many, if the obstacle is a kind of call
    libm_calls: dict[str, bool] = field(default_factory=dict)  # whether NumPy vectorizes each
    promoting_line: int | None = None
    parallel_loops: int = 0  # that it starts
    callees: list[str] = field(default_factory=list)  # LLVM may have inlined a loop of theirs
    turns: int = 0  # of its innermost loops as written, before LLVM unrolled or vectorized them


@dataclass
class Evidence:
    """Of why a user's function may be slow, from calls that were not timed."""

    fills_out: bool = False
    compiled: CompiledCode | None = None
    python_loop: PythonLoop | None = None
    promotion: Place | None = None  # where NumPy first turns float32 into float64
    subnormal_slowdown: float | None = None  # if it meets any: its time over that without them
    has_subnormal_inputs: bool = False
    is_compiled_itself: bool = False  # if not, `compiled` is of a function that it calls


@dataclass
class Faults:
    """Totals over timed calls."""

    calls: int = 0
    page_faults: int = 0
    system_s: float = 0.0
    cpu_s: float = 0.0

    def add(self, other: Faults) -> None:
        self.calls += other.calls
        self.page_faults += other.page_faults
        self.system_s = round(self.system_s + other.system_s, 6)
        self.cpu_s = round(self.cpu_s + other.cpu_s, 6)


@dataclass
class ImplResult:
    label: str
    ours: bool  # a built-in kernel or a user's function, not a peer
    status: Status = "ok"
    reason: str = ""
    # An exception's own text and traceback. A run moves it to the error log; old files hold it.
    detail: str = ""
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    fidelity: Fidelity | None = None
    peak_memory_bytes: int | None = None
    compile_s: float | None = None
    vectorized: bool | None = None
    overwrites_input: bool = False
    # Under --against, this is the earlier version of the implementation with that label.
    compared_with: str = field(default="", metadata={"alias": "later"})
    threads: dict[str, int] = field(default_factory=dict)  # as read back from each pool
    replicates: list[Replicate] = field(default_factory=list)
    lower_precision: str = ""  # the dtype that it returns or computes in, if below the case's
    not_loaded: bool = False  # it failed for lack of its code, or of a file that the code needs
    compared_share: float | None = None  # of the values, where only a sample was compared
    excess_cores: float | None = None  # the cores that it kept busy, if more than `threads` allows
    differs_on_nan: bool | None = None  # from the reference; None if it was not tried
    untried_on_nan: bool = False  # it is compiled to assume no NaN, and could not be tried on one
    is_installed: bool = False  # it is a function of an installed package, which the suite names
    unused_params: list[str] = field(default_factory=list)  # the case's, that it is not given
    evidence: Evidence | None = None
    faults: Faults = field(default_factory=Faults)


@dataclass
class Work:
    """What one call does."""

    elements: int
    bytes_read: int
    bytes_written: int
    working_set: int  # the bytes in the cache lines that it touches
    flops: int | None  # None where the arithmetic is not counted
    item_size: int  # of the arithmetic
    bits_per_value: float | None = None  # in an op on packed values
    # Of the inputs, with None for a Python number, and then of the results.
    shapes: list[tuple[int, ...] | None] = field(default_factory=list)
    largest_result: float | None = None  # the largest finite magnitude among the right values
    # A weighted sum of the right values, which tells whether a parameter changes them.
    result_sketch: float | None = None
    has_wider_reference: bool = False  # whether they were worked out in more digits than they have
    overflow: str = ""  # the block format, or result type, for which the values are too large

    @property
    def bytes_moved(self) -> int:
        return self.bytes_read + self.bytes_written


@dataclass
class CaseResult:
    id: str
    benchmark: str
    keys: dict[str, str]  # every sweep key's value, as a suite spells it
    params: dict[str, str]
    threads: int
    baseline: str
    margin: float
    impls: list[ImplResult]
    work: Work | None = None
    note: str = ""
    host: int = 0  # its index in `Results.hosts`
    plan_index: int = field(default=0, metadata={"alias": "place"})
    benchmark_number: int = 0
    dims: dict[str, int] = field(default_factory=dict)
    warmup: int | None = None
    tensor_file: str = ""  # if the input is the whole of a tensor in a file
    tensor: str = ""
    format: str = ""  # of this tensor, where `params` maps names to formats
    scheme: str = ""  # how values are quantized, which `scheme_keys` say between them
    scheme_keys: list[str] = field(default_factory=list)
    choose: dict[str, float] = field(default_factory=dict)
    expect: dict[str, int | float | str] = field(default_factory=dict)
    fingerprint: str = ""  # of all that it was measured from; empty if it was cut short
    # The stamps of the files that its functions read, by path. A run takes them out before saving.
    files_read: dict[str, str] = field(default_factory=dict)


@dataclass
class Rates:
    threads: int
    bytes_per_s: dict[str, list[float]]  # by pattern, for each of `Limits.working_sets`
    flops_per_s: dict[str, float]


@dataclass
class Limits:
    working_sets: list[int]
    rates: list[Rates]  # for one thread, and for all; none where the kernels cannot run
    call_ns: float  # NumPy's cheapest call
    timestamp_hz: float | None
    # Either of these may have made the figures too low.
    was_busy: bool = False
    numba_settings: list[str] = field(default_factory=list)  # that changed the code it compiles


@dataclass
class Gpu:
    """The card that `device: cuda` ran on, and its measured limits."""

    name: str
    driver: str
    memory_bytes: int
    l2_bytes: int
    bytes_per_s: float  # read and written, by a copy that is far larger than L2
    l2_bytes_per_s: float  # read
    flops_per_s: dict[str, float]  # by dtype, in fused multiply-adds, without the matrix units
    launch_ns: float  # to queue the least work from Python, and wait for it


@dataclass
class Machine:
    cpu: str
    instruction_sets: list[str]
    cores: int
    caches: dict[str, int]
    ram_bytes: int
    os: str
    gpus: list[str]
    limits: Limits
    gpu: Gpu | None = None  # only in a run of a suite that uses it

    @property
    def kind(self) -> tuple[object, ...]:
        """Times from machines of different kinds are never compared or pooled."""
        cpu = self.cpu, self.cores, tuple(self.instruction_sets), tuple(self.caches.items())
        return (*cpu, self.gpu.name) if self.gpu else cpu


class Trouble(Enum):
    """What can slow a run from outside."""

    OTHER_PROGRAMS = auto()
    STOLEN_TIME = auto()  # by the host of a virtual machine
    CPU_QUOTA = auto()


@dataclass
class Conditions:
    other_cores: float = 0.0  # kept busy by other programs
    stolen_share: float = 0.0
    throttled_share: float = 0.0

    def troubles(self) -> list[Trouble]:
        is_present = {
            Trouble.OTHER_PROGRAMS: self.other_cores >= BUSY_CORES,
            Trouble.STOLEN_TIME: self.stolen_share >= HELD_BACK_SHARE,
            Trouble.CPU_QUOTA: self.throttled_share >= HELD_BACK_SHARE,
        }
        return [trouble for trouble in Trouble if is_present[trouble]]


@dataclass
class Host:
    """Where some of the cases ran, and how things stood there."""

    machine: Machine
    versions: dict[str, str]
    conditions: Conditions = field(default_factory=Conditions)


@dataclass
class Shard:
    number: int  # from 1
    count: int
    plan: str  # a hash of all the shards' cases and code


@dataclass
class Results:
    name: str
    command: list[str]  # the suite and its overrides, as given to qrun
    partial: str  # why this is less than a whole run, if it is
    hosts: list[Host]
    cases: list[CaseResult]
    commit: str = ""  # of the suite's repository, with "-dirty" if that had changes
    against: str = ""  # the revision that was measured beside it
    shard: Shard | None = None
    # Whether every case that was asked for is here. Files from 0.2.0 do not say.
    is_finished: bool | None = None
    suite_locations: dict[str, str] = field(default_factory=dict)  # see `results/identity.py`

    @property
    def missing(self) -> str:
        """Why cases that were asked for are absent. What -k or the like left out is not missing."""
        if self.is_finished is None:
            return "" if self.partial.startswith("run with") else self.partial  # as 0.2.0 wrote it
        return "" if self.is_finished else self.partial or "unfinished"

    def measured(self) -> list[tuple[Host, CaseResult]]:
        return [(self.hosts[case.host], case) for case in self.cases]

    def failures(self) -> list[tuple[CaseResult, ImplResult]]:
        return [(case, impl) for case in self.cases for impl in case.impls if impl.status in FAILED]
