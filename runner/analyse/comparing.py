"""What changed between two runs, or between two revisions in one run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from qrun.runner.analyse.analysis import Analysis, grouped
from qrun.runner.analyse.caveats import cores_text, error_text, overflow_text, precision_text
from qrun.runner.analyse.rows import Row
from qrun.runner.core.errors import QrunError
from qrun.runner.core.records import FAILED, Host, Results
from qrun.runner.core.statistics import Estimate, geometric_mean_of, verdict_of, widening_for
from qrun.runner.core.units import counted, format_bytes

ERROR_FACTOR, MEMORY_FACTOR, MEMORY_BYTES, SNR_DB = 2, 1.1, 4096, 0.1  # changes worth a mention
FEWEST_FOR_SCATTER = 8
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


@dataclass
class Change:
    old: Row | None
    new: Row | None
    verdict: str = "unclear"
    speedup: Estimate | None = None  # the old time over the new, its interval as judged
    notes: list[str] = field(default_factory=list)
    is_excused: bool = False  # the machine explains it

    @property
    def row(self) -> Row:
        row = self.new or self.old
        assert row is not None
        return row

    @property
    def is_regression(self) -> bool:
        return self.row.impl.ours and self.verdict in ("slower", "fails") and not self.is_excused

    @property
    def is_untested(self) -> bool:
        """It may have regressed, and nothing shows whether it did."""
        return self.row.impl.ours and self.verdict == "not compared"

    def rule_out(self, why: str) -> None:
        self.verdict = "not compared"
        self.notes.insert(0, why)

    def judge(self, speedup: Estimate, margin: float, widening: float) -> None:
        """Faster or slower must hold with the whole suite's widening; a tie need not."""
        self.speedup = Estimate(speedup.value, speedup.spread * widening)
        self.verdict = verdict_of(self.speedup, margin)
        if self.verdict == "unclear" and verdict_of(speedup, margin) == "tie":
            self.verdict = "tie"


@dataclass
class Comparison:
    old: str
    new: str
    changes: list[Change]
    differences: list[tuple[str, str, str]] = field(default_factory=list)  # what, old and new
    drift: Estimate | None = None  # of the unchanged peers, if they moved
    caveats: list[str] = field(default_factory=list)
    missing: str = ""  # why the new run lacks cases that it was to measure

    @property
    def has_times(self) -> bool:
        return any(change.speedup and change.row.impl.ours for change in self.changes)

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.is_regression]

    @property
    def untested(self) -> list[Change]:
        return [change for change in self.changes if change.is_untested]


def _other_shards(old: Results, new: Results) -> str:
    """A shard is compared only with the same shard."""
    before, after = (
        (own.shard.number, own.shard.count) if own.shard else (1, 1) for own in (old, new)
    )
    return "" if after in (before, (1, 1)) else "it is only shard {} of {}".format(*after)


def _notes(old: Row, new: Row) -> Iterator[str]:
    before, after = old.impl, new.impl
    if before.max_abs_error is not None and after.max_abs_error is not None:
        least, most = sorted((before.max_abs_error, after.max_abs_error))
        if most > ERROR_FACTOR * least:
            yield f"max error {error_text([old])} to {error_text([new])}"
    snrs = [impl.fidelity.snr_db for impl in (before, after) if impl.fidelity]
    if (
        len(snrs) == 2
        and snrs[0] is not None
        and snrs[1] is not None
        and abs(snrs[0] - snrs[1]) > SNR_DB
    ):
        yield f"SNR {snrs[0]:.1f} dB to {snrs[1]:.1f} dB"
    if before.peak_memory_bytes is not None and after.peak_memory_bytes is not None:
        least, most = sorted(peaks := (before.peak_memory_bytes, after.peak_memory_bytes))
        if most > max(MEMORY_FACTOR * least, least + MEMORY_BYTES):
            yield f"memory {' to '.join(map(format_bytes, peaks))}"


def _change(old: Row | None, new: Row | None) -> Change:
    """All but the verdict on its time."""
    was, now = (row.impl.status if row else "skipped" for row in (old, new))
    change = Change(old, new)
    if now in FAILED:
        change.verdict = "still fails" if was in FAILED else "fails"
        change.notes.append(f"{now}: {change.row.impl.reason}")
    elif "skipped" in (was, now):
        change.verdict = "removed" if now == "skipped" else "added"
        change.notes += [
            row.impl.reason for row in (old, new) if row and row.impl.status == "skipped"
        ]
    elif old and was in FAILED:
        change.verdict = "unclear" if old.impl.not_loaded else "fixed"
        change.notes.append(f"was {was}: {old.impl.reason}")
    elif old and new:
        change.notes += _notes(old, new)
        for when, row in (("before", old), ("after", new)):
            caveats = [precision_text([row]), overflow_text(row)]
            caveats += [cores_text([row])] if row.impl.excess_cores else []
            change.notes += [f"{when}: {caveat}" for caveat in caveats if caveat]
        if obstacle := _obstacle(old, new):
            change.rule_out(obstacle)
    return change


def _obstacle(old: Row, new: Row) -> str:
    """Why two rows that both passed have no ratio."""
    if not (old.time and new.time):
        return "it was timed before, but now only checked" if old.time else ""
    before, after = old.impl.excess_cores, new.impl.excess_cores
    if before and after:
        is_alike = max(before, after) <= ALIKE_CORES * min(before, after)
    else:
        is_alike = not (before or after)
    return "" if is_alike else f"it used {_cores(old)} before, and {_cores(new)} now"


def _cores(row: Row) -> str:
    allowed = counted(row.case.threads, "thread")
    cores = row.impl.excess_cores
    return f"{cores:.1f} cores with {allowed} allowed" if cores else f"at most {allowed}"


def _timed(changes: Sequence[Change]) -> list[tuple[Change, Row, Row]]:
    """Those whose two times can be compared."""
    return [
        (c, c.old, c.new)
        for c in changes
        if c.old and c.new and c.old.time and c.new.time and c.verdict != "not compared"
    ]


def compare_revisions(analysis: Analysis) -> Comparison:
    changes = []
    for entry in analysis.entries:
        rows = {row.impl.label: row for row in entry.rows}
        changes += [
            _change(old, rows[old.impl.compared_with])
            for old in entry.rows
            if old.impl.compared_with in rows
        ]
    timed = _timed(changes)
    widening = widening_for(len(timed))
    for change, old, new in timed:
        change.judge(new.over(old), new.case.margin, widening)
    return Comparison(analysis.results.against, "now", changes)


def _facts(hosts: Sequence[Host]) -> dict[str, str]:
    facts = [
        pair
        for host in hosts
        for pair in {
            "CPU": host.machine.cpu,
            "usable cores": str(host.machine.cores),
            "instruction sets": " ".join(host.machine.instruction_sets),
            "caches": " ".join(map(format_bytes, host.machine.caches.values())),
            "OS": host.machine.os,
            "conditions": "; ".join(t.partition(":")[0] for t in host.conditions.troubles())
            or "quiet",
            **host.versions,
        }.items()
    ]
    by_name = grouped(facts, lambda pair: pair[0])
    return {name: " or ".join(sorted({value for _, value in own})) for name, own in by_name.items()}


def _libraries(results: Results, row: Row) -> Mapping[str, str]:
    """Those whose upgrade would change this peer. `reference` is written in NumPy."""
    versions = results.hosts[row.case.host].versions
    library = row.impl.label.removesuffix("_reference")
    named = {name: version for name, version in versions.items() if name.startswith(library)}
    return named or {"numpy": versions.get("numpy", "")}


def compare_runs(old: Results, new: Results, names: tuple[str, str], margin: float) -> Comparison:
    if not {case.id for case in old.cases} & {case.id for case in new.cases}:
        raise QrunError(f"{' and '.join(names)} have no case in common")
    before, after = (
        {
            (row.case.id, row.impl.label): row
            for row in Analysis(results).rows
            if not row.impl.compared_with
        }
        for results in (old, new)
    )
    pairs = ((before.get(key), after.get(key)) for key in after | before)
    changes = [
        _change(*pair)
        for pair in pairs
        if any(row and row.impl.status != "skipped" for row in pair)
    ]
    timed = _timed(changes)
    controls = [
        (a, b) for _, a, b in timed if b.is_peer and _libraries(old, a) == _libraries(new, b)
    ]
    drift, scatter = _drift([b.apart_over(a) for a, b in controls])
    by_case = grouped(controls, lambda pair: pair[1].case.id)
    widening = widening_for(len(timed))
    for change, then, now in timed:
        own = now.apart_over(then)
        own = Estimate(own.value, max(own.spread, scatter))
        peers = [(a, b) for a, b in by_case.get(now.case.id, ()) if b is not now]
        beside = [now.over(b).divided_by(then.over(a)) for a, b in peers]
        if then.machine.kind != now.machine.kind or then.elements != now.elements:
            if peers and now.impl.ours:
                change.notes.append("unlike machines or sizes: judged beside the peers")
                change.judge(geometric_mean_of(beside), margin, widening)
            elif now.impl.ours:
                change.rule_out("unlike machines or sizes, and no unchanged peer to judge it by")
            else:
                change.notes.append("unlike machines or sizes")
            continue
        change.judge(own, margin, widening)
        if change.verdict == "slower" and now.impl.ours and drift:
            # Any one peer will do, since a busy cache slows only those that it binds.
            witnesses = [
                (b.apart_over(a), rest) for (a, b), rest in zip(peers, beside, strict=True)
            ]
            change.is_excused = any(
                moved.value**2 <= own.value and verdict_of(rest, margin) != "slower"
                for moved, rest in witnesses or [(drift, own.divided_by(drift))]
            )
            change.notes += ["the peers slowed too"] * change.is_excused
    facts = _facts(old.hosts), _facts(new.hosts)
    sides = ((name, *(own.get(name, "none") for own in facts)) for name in facts[0] | facts[1])
    differences = [(name, was, is_now) for name, was, is_now in sides if was != is_now]
    has_moved = drift and verdict_of(drift, margin) in ("faster", "slower")
    old_name, new_name = (
        f"{name} ({short_commit(results.commit)})" if results.commit else name
        for name, results in zip(names, (old, new), strict=True)
    )
    partial = [
        f"{name} is a partial run: {own.partial}"
        for name, own in zip(names, (old, new), strict=True)
        if own.partial
    ]
    return Comparison(
        old_name,
        new_name,
        changes,
        differences,
        drift if has_moved else None,
        partial,
        new.missing or _other_shards(old, new),
    )


def short_commit(commit: str) -> str:
    return commit[:10] + ", with changes" * commit.endswith("-dirty")


def _drift(moves: Sequence[Estimate]) -> tuple[Estimate | None, float]:
    """How the unchanged peers moved together, and how far they strayed from that one by one."""
    if not moves:
        return None, 0.0
    logs = [math.log(move.value) for move in moves]
    centre = median(logs)
    # Not from the median deviation: a shared machine leaves most rows alone and moves a few a lot.
    deviations = sorted(abs(log - centre) for log in logs)
    scatter = deviations[int(0.95 * len(logs)) - 1] if len(logs) >= FEWEST_FOR_SCATTER else 0.0
    return Estimate(math.exp(centre), median(move.spread for move in moves)), scatter
