"""What changed between two runs, or between two revisions in one run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from statistics import median
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.rows import Row
from qrun.runner.core.errors import QrunError
from qrun.runner.core.records import FAILED, Results, Shard
from qrun.runner.core.statistics import Estimate, geometric_mean_of, verdict_of, widening_for

# Smaller changes of error, memory and SNR than these get no note.
ERROR_FACTOR, MEMORY_FACTOR, MEMORY_BYTES, SNR_DB = 2, 1.1, 4096, 0.1
FEWEST_FOR_SCATTER = 8  # unchanged peers; fewer say too little of how far single rows stray
GROSS_SLOWDOWN = 2  # a gate does not pass on this estimate, however wide its interval
ALIKE_CORES = 1.25  # two counts of busy cores within this factor are about the same
VERDICTS = (
    "fails",
    "slower",
    "not compared",
    "faster",
    "tie",
    "unclear",
    "fixed",
    "still fails",
    "added",
    "removed",
)


class Note(Enum):
    """What is worth knowing of a change besides its verdict. Its two rows hold the figures."""

    FAILS_NOW = auto()
    FAILED_BEFORE = auto()
    SKIPPED = auto()  # before or now
    ERROR_CHANGED = auto()
    SNR_CHANGED = auto()
    MEMORY_CHANGED = auto()
    CAVEATS = auto()  # lower precision, overflow or extra cores, before or now
    PEERS_SLOWED_TOO = auto()
    # The two times are from unlike machines or sizes.
    UNLIKE = auto()
    UNLIKE_BUT_JUDGED_BY_PEERS = auto()
    # Reasons for the verdict "not compared".
    UNLIKE_AND_NO_PEER = auto()
    NO_LONGER_TIMED = auto()
    UNEQUAL_CORES = auto()
    TOO_NOISY = auto()


@dataclass
class Change:
    """One implementation on one case, before and after."""

    old: Row | None
    new: Row | None
    verdict: str = "unclear"
    speedup: Estimate | None = None  # the old time over the new, with the interval that was judged
    notes: list[Note] = field(default_factory=list)

    @property
    def row(self) -> Row:
        row = self.new or self.old
        assert row is not None
        return row

    @property
    def is_regression(self) -> bool:
        is_worse = self.verdict in ("slower", "fails")
        return self.row.is_under_test and is_worse and Note.PEERS_SLOWED_TOO not in self.notes

    @property
    def is_untested(self) -> bool:
        """It may have regressed, and nothing shows whether it did."""
        return self.row.is_under_test and self.verdict == "not compared"

    @property
    def is_unclear(self) -> bool:
        """It was timed on both sides, but the noise hides whether it changed."""
        return self.row.is_under_test and self.verdict == "unclear" and self.speedup is not None

    def rule_out(self, reason: Note) -> None:
        self.verdict = "not compared"
        self.notes.insert(0, reason)

    def judge(self, speedup: Estimate, margin: float, widening: float) -> None:
        """Faster or slower must hold for the widened interval, so that false alarms are rare.

        A tie raises no alarm, so it needs only the plain interval.
        """
        self.speedup = Estimate(speedup.value, speedup.spread * widening)
        self.verdict = verdict_of(self.speedup, margin)
        if self.verdict == "unclear" and verdict_of(speedup, margin) == "tie":
            self.verdict = "tie"
        looks_far_slower = 1 / speedup.value > GROSS_SLOWDOWN * (1 + margin)
        may_hide_a_regression = looks_far_slower or speedup.spread == math.inf
        if self.verdict == "unclear" and self.speedup.high >= 1 and may_hide_a_regression:
            self.rule_out(Note.TOO_NOISY)


class Side(NamedTuple):
    """The old or the new side of a comparison."""

    name: str
    results: Results | None = None  # None where both sides were measured in one run


@dataclass
class Comparison:
    old: Side
    new: Side
    changes: list[Change]
    drift: Estimate | None = None  # the speedup of the unchanged peers, if it is clear
    # Why the new run lacks cases: the reason that it recorded, or the one shard that it is.
    missing: str | Shard | None = None

    @property
    def has_times(self) -> bool:
        return any(change.speedup and change.row.is_under_test for change in self.changes)

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.is_regression]

    @property
    def untested(self) -> list[Change]:
        return [change for change in self.changes if change.is_untested]

    @property
    def unclear(self) -> list[Change]:
        return [change for change in self.changes if change.is_unclear]

    @property
    def is_all_unclear(self) -> bool:
        judged = [c for c in self.changes if c.speedup and c.row.is_under_test]
        return bool(judged) and all(change.is_unclear for change in judged)

    @property
    def is_all_clear(self) -> bool:
        """Whether every row under test is known to work, and to be no slower than it was."""
        has_doubts = any(
            change.is_unclear
            or change.verdict in ("fails", "still fails", "slower", "not compared")
            for change in self.changes
            if change.row.is_under_test
        )
        return self.has_times and not (has_doubts or self.missing)


class TimedPair(NamedTuple):
    """A change whose two rows have times that can be compared."""

    change: Change
    old: Row
    new: Row

    @property
    def speedup(self) -> Estimate:
        return self.new.speedup_over(self.old)

    def speedup_relative_to(self, peer: TimedPair) -> Estimate:
        """How much its lead over that peer grew. The machine's own speed cancels out of this."""
        return self.new.speedup_over(peer.new).divided_by(self.old.speedup_over(peer.old))


class Drift(NamedTuple):
    """What the unchanged peers show of how the machine changed between two runs."""

    speedup: Estimate | None  # their median
    scatter: float  # how far single rows strayed from that, as an `Estimate.spread`


def _notes_on_figures(old: Row, new: Row) -> Iterator[Note]:
    before, after = old.impl, new.impl
    if before.max_abs_error is not None and after.max_abs_error is not None:
        least, most = sorted((before.max_abs_error, after.max_abs_error))
        if most > ERROR_FACTOR * least:
            yield Note.ERROR_CHANGED
    old_snr, new_snr = old.snr_db, new.snr_db
    if old_snr is not None and new_snr is not None and abs(old_snr - new_snr) > SNR_DB:
        yield Note.SNR_CHANGED
    if before.peak_memory_bytes is not None and after.peak_memory_bytes is not None:
        least, most = sorted((before.peak_memory_bytes, after.peak_memory_bytes))
        if most > max(MEMORY_FACTOR * least, least + MEMORY_BYTES):
            yield Note.MEMORY_CHANGED
    if any(row.has_lower_precision or row.overflow or row.impl.excess_cores for row in (old, new)):
        yield Note.CAVEATS


def _why_not_comparable(old: Row, new: Row) -> Note | None:
    """For two rows that both passed their checks."""
    if not (old.time and new.time):
        return Note.NO_LONGER_TIMED if old.time else None
    before, after = old.impl.excess_cores, new.impl.excess_cores
    if before and after:
        is_alike = max(before, after) <= ALIKE_CORES * min(before, after)
    else:
        is_alike = not (before or after)
    return None if is_alike else Note.UNEQUAL_CORES


def _change(old: Row | None, new: Row | None) -> Change:
    """If both rows have times, the caller has yet to judge those."""
    was, now = (row.impl.status if row else "skipped" for row in (old, new))
    change = Change(old, new)
    if now in FAILED:
        change.verdict = "still fails" if was in FAILED else "fails"
        change.notes.append(Note.FAILS_NOW)
    elif old and old.time and new and now == "skipped":
        change.rule_out(Note.SKIPPED)
    elif "skipped" in (was, now):
        change.verdict = "removed" if now == "skipped" else "added"
        if any(row and row.impl.status == "skipped" for row in (old, new)):
            change.notes.append(Note.SKIPPED)
    elif old and was in FAILED:
        change.verdict = "unclear" if old.impl.not_loaded else "fixed"
        change.notes.append(Note.FAILED_BEFORE)
    elif old and new:
        change.notes += _notes_on_figures(old, new)
        if reason := _why_not_comparable(old, new):
            change.rule_out(reason)
    return change


def _timed_pairs(changes: Sequence[Change]) -> list[TimedPair]:
    return [
        TimedPair(c, c.old, c.new)
        for c in changes
        if c.old and c.new and c.old.time and c.new.time and c.verdict != "not compared"
    ]


def compare_revisions(analysis: Analysis) -> Comparison:
    """For a run with --against, which timed both revisions in the same rounds."""
    changes = []
    for case in analysis.cases:
        rows = {row.label: row for row in case.rows}
        changes += [
            _change(old, rows[old.impl.compared_with])
            for old in case.rows
            if old.impl.compared_with in rows
        ]
    timed = _timed_pairs(changes)
    widening = widening_for(len(timed))
    for change, old, new in timed:
        change.judge(new.speedup_over(old), new.case.margin, widening)
    return Comparison(Side(analysis.results.against), Side("now"), changes)


def _matched_rows(old: Results, new: Results) -> list[Change]:
    """A change for each case and label that either run tried to measure."""
    before, after = (
        {
            (row.case.id, row.label): row
            for row in Analysis(results).rows
            if not row.impl.compared_with
        }
        for results in (old, new)
    )
    pairs = ((before.get(key), after.get(key)) for key in after | before)
    return [
        _change(*pair)
        for pair in pairs
        if any(row and row.impl.status != "skipped" for row in pair)
    ]


def _libraries(results: Results, row: Row) -> Mapping[str, str]:
    """The versions of the libraries that this peer depends on. `reference` is written in NumPy."""
    versions = results.hosts[row.case.host].versions
    library = row.label.removesuffix("_reference")
    named = {name: version for name, version in versions.items() if name.startswith(library)}
    return named or {"numpy": versions.get("numpy", "")}


def _drift(unchanged_peers: Sequence[TimedPair]) -> Drift:
    if not unchanged_peers:
        return Drift(None, 0.0)
    speedups = [peer.speedup for peer in unchanged_peers]
    logs = [math.log(speedup.value) for speedup in speedups]
    centre = median(logs)
    # The 95th percentile, since a shared machine leaves most rows alone and moves a few a lot.
    deviations = sorted(abs(log - centre) for log in logs)
    scatter = deviations[int(0.95 * len(logs)) - 1] if len(logs) >= FEWEST_FOR_SCATTER else 0.0
    return Drift(Estimate(math.exp(centre), median(s.spread for s in speedups)), scatter)


def _judge_unlike(
    pair: TimedPair, peers: Sequence[TimedPair], margin: float, widening: float
) -> None:
    """Times from unlike machines or sizes cannot be compared, but leads over the peers can."""
    change = pair.change
    if not pair.new.is_under_test:
        change.notes.append(Note.UNLIKE)
    elif peers:
        change.notes.append(Note.UNLIKE_BUT_JUDGED_BY_PEERS)
        relative = [pair.speedup_relative_to(peer) for peer in peers]
        change.judge(geometric_mean_of(relative), margin, widening)
    else:
        change.rule_out(Note.UNLIKE_AND_NO_PEER)


def _machine_explains(
    slowed: TimedPair, speedup: Estimate, peers: Sequence[TimedPair], drift: Estimate, margin: float
) -> bool:
    """Whether a peer slowed at least half as much, on a log scale, and gained no clear ground.

    Any one peer will do, since a busy cache slows only the code that it limits. Where the case has
    no peer, the drift of the whole run stands in for one.
    """
    evidence = [(peer.speedup, slowed.speedup_relative_to(peer)) for peer in peers]
    return any(
        peers_speedup.value**2 <= speedup.value and verdict_of(relative, margin) != "slower"
        for peers_speedup, relative in evidence or [(drift, speedup.divided_by(drift))]
    )


def _lone_shard(old: Results, new: Results) -> Shard | None:
    """The new run's shard, unless it is the whole suite or the old run is the same shard."""
    before, after = (
        (run.shard.number, run.shard.count) if run.shard else (1, 1) for run in (old, new)
    )
    return None if after in (before, (1, 1)) else new.shard


def compare_runs(old: Results, new: Results, names: tuple[str, str], margin: float) -> Comparison:
    """The peers whose libraries are unchanged serve as controls for changes in the machine."""
    old_name, new_name = names
    if not {case.id for case in old.cases} & {case.id for case in new.cases}:
        raise QrunError(f"{old_name} and {new_name} have no case in common")
    changes = _matched_rows(old, new)
    timed = _timed_pairs(changes)
    unchanged_peers = [
        pair
        for pair in timed
        if pair.new.is_peer and _libraries(old, pair.old) == _libraries(new, pair.new)
    ]
    drift, scatter = _drift(unchanged_peers)
    peers_by_case = grouped(unchanged_peers, lambda pair: pair.new.case.id)
    widening = widening_for(len(timed))
    for pair in timed:
        change, before, after = pair
        peers = peers_by_case.get(after.case.id, [])
        if before.machine.kind != after.machine.kind or before.elements != after.elements:
            _judge_unlike(pair, peers, margin, widening)
            continue
        speedup = Estimate(pair.speedup.value, max(pair.speedup.spread, scatter))
        change.judge(speedup, margin, widening)
        has_slowed = change.verdict == "slower" and after.is_under_test
        if has_slowed and drift and _machine_explains(pair, speedup, peers, drift, margin):
            change.notes.append(Note.PEERS_SLOWED_TOO)
    has_drifted = drift and verdict_of(drift, margin) in ("faster", "slower")
    return Comparison(
        Side(old_name, old),
        Side(new_name, new),
        changes,
        drift if has_drifted else None,
        new.missing or _lone_shard(old, new),
    )
