"""Ways of quantizing the same values, compared by size, error and speed."""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, Entry, grouped, once
from qrun.runner.analyse.rows import Row
from qrun.runner.core.statistics import UNPAIRED_MARGIN, Estimate
from qrun.runner.suite.functions import NUMBA

# A scheme joins a ranking only if that leaves this share of the values that the best one covers.
SHARED = 0.9
SAME_DB, SAME_BITS = 0.05, 0.005


class Score(NamedTuple):
    """Of one scheme over some tensors, each weighted by its size."""

    scheme: str
    label: str
    bits: float
    mse: float
    snr_db: float
    rate: Estimate | None  # values a second
    memory: int | None
    overflows: bool = False

    @property
    def is_usable(self) -> bool:
        """Whether it may be recommended. Results that are not finite have no SNR."""
        return not self.overflows and self.snr_db > -math.inf

    def is_faster(self, other: Score) -> bool:
        if not (self.rate and other.rate):
            return False
        return self.rate.divided_by(other.rate).low > UNPAIRED_MARGIN

    def advantages(self, other: Score) -> tuple[bool, bool, bool]:
        """Smaller, more accurate and faster."""
        return (
            self.bits < other.bits - SAME_BITS,
            self.snr_db > other.snr_db + SAME_DB,
            self.is_faster(other),
        )


def _noise_ratio(row: Row) -> float | None:
    fidelity = row.impl.fidelity
    if not fidelity or fidelity.mse is None or fidelity.mean_square is None:
        return None
    return fidelity.mse and fidelity.mse / (fidelity.mean_square or fidelity.mse)


def score_of(scheme: str, rows: Sequence[Row]) -> Score:
    size = sum(row.elements for row in rows)

    def mean(figure: Callable[[Row], float | None]) -> float:
        figures = ((figure(row), row.elements) for row in rows)
        return sum(n * (math.inf if value is None else value) for value, n in figures) / size

    mse = mean(lambda row: row.impl.fidelity.mse if row.impl.fidelity else None)
    # By ratios, since one small tensor of large values would otherwise hide the others' error.
    noise = mean(_noise_ratio)
    snr = -10 * math.log10(noise) if noise else math.inf
    times = [
        row.time
        for row in rows
        if row.time and row.is_ranked and row.case.work and row.case.work.bytes_read
    ]
    rate = None
    if len(times) == len(rows) and len({row.machine.kind for row in rows}) == 1:
        total = sum(time.value for time in times)
        rate = Estimate(1e9 * size / total, sum(time.value * time.spread for time in times) / total)
    peaks = [row.impl.peak_memory_bytes for row in rows if row.impl.peak_memory_bytes is not None]
    return Score(
        scheme,
        rows[0].impl.label,
        mean(lambda row: row.case.work.bits_per_value if row.case.work else None),
        mse,
        snr,
        rate,
        max(peaks, default=None),
        any(row.overflow for row in rows),
    )


@dataclass
class Ranking:
    """Schemes on the tensors that they all fit."""

    tensors: Collection[str]
    scores: list[Score]

    @cached_property
    def usable(self) -> list[Score]:
        return [score for score in self.scores if score.is_usable]

    def unbeaten(self, aspect: int) -> list[Score]:
        """By its place in `Score.advantages`."""
        return [s for s in self.usable if not any(o.advantages(s)[aspect] for o in self.usable)]

    @cached_property
    def front(self) -> list[Score]:
        """Those that no other beats in one respect and equals in the rest, smallest first."""

        def is_dominated(own: Score) -> bool:
            return any(any(o.advantages(own)) and not any(own.advantages(o)) for o in self.usable)

        return sorted(
            (s for s in self.usable if not is_dominated(s)), key=lambda s: (s.bits, s.snr_db)
        )

    def choice(
        self, min_snr_db: float | None = None, max_bits: float | None = None
    ) -> Score | None:
        """The smallest that is accurate enough, or with no floor the most accurate that fits."""
        fitting = [
            s
            for s in self.usable
            if (min_snr_db is None or s.snr_db >= min_snr_db)
            and (max_bits is None or s.bits <= max_bits + SAME_BITS)
        ]
        if min_snr_db is None:
            return max(fitting, key=lambda s: (s.snr_db, -s.bits), default=None)
        return min(fitting, key=lambda s: (round(s.bits, 2), -s.snr_db), default=None)


@dataclass
class Study:
    """One file's tensors, or one made-up array, under each scheme."""

    entries: list[Entry]
    sizes: dict[str, int]  # by tensor
    rows: dict[str, dict[str, Row]]  # by scheme, then by tensor

    @property
    def file(self) -> str:
        return self.entries[0].case.tensor_file

    @property
    def constraints(self) -> Mapping[str, float]:
        return next((entry.case.choose for entry in self.entries if entry.case.choose), {})

    def share(self, tensors: Collection[str]) -> float:
        return sum(self.sizes[name] for name in tensors) / sum(self.sizes.values())

    @cached_property
    def rankings(self) -> list[Ranking]:
        """The widest first. A scheme that fits few tensors gets a ranking of its own, on those."""
        order = sorted(self.rows, key=lambda scheme: -self.share(self.rows[scheme]))
        found, ranked = [], set[str]()
        for leader in (scheme for scheme in order if scheme not in ranked):
            shared, members = list(self.rows[leader]), set()
            least = SHARED * self.share(shared)
            for scheme in order:
                if (
                    self.share(both := [name for name in shared if name in self.rows[scheme]])
                    >= least
                ):
                    shared = both
                    members.add(scheme)
            ranked |= members
            scores = [self._score(scheme, shared) for scheme in self.rows if scheme in members]
            found.append(Ranking(shared, self._comparable(scores)))
        return found

    @cached_property
    def candidates(self) -> Ranking:
        """The widest ranking's schemes, each on all that it covers, which is what a choice buys."""
        widest = self.rankings[0]
        return Ranking(
            widest.tensors,
            [score_of(s.scheme, list(self.rows[s.scheme].values())) for s in widest.scores],
        )

    def _score(self, scheme: str, tensors: Collection[str]) -> Score:
        """An overflow counts even in a tensor that the ranking leaves out."""
        rows = self.rows[scheme]
        score = score_of(scheme, [rows[name] for name in tensors])
        return score._replace(overflows=any(row.overflow for row in rows.values()))

    def _comparable(self, scores: list[Score]) -> list[Score]:
        is_one_machine = len({entry.machine for entry in self.entries}) == 1
        return scores if is_one_machine else [score._replace(rate=None) for score in scores]

    def by_tensor(self, scheme: str) -> dict[str, Score]:
        """The one that suffers most comes first."""
        scores = {name: score_of(scheme, [row]) for name, row in self.rows[scheme].items()}
        return dict(sorted(scores.items(), key=lambda pair: pair[1].snr_db))


def _subject(entry: Entry) -> Hashable:
    own = ("data", "shapes") if entry.case.tensor_file else ()
    return entry.case.tensor_file, entry.apart_from(*entry.case.scheme_keys, *own, "machine")


def _candidates(entry: Entry, has_ours: bool) -> Iterator[tuple[str, Row]]:
    for row in entry.rows:
        if (
            row.impl.status == "ok"
            and row.impl.fidelity
            and row.elements
            and (row.impl.ours or not has_ours)
        ):
            label = row.impl.label
            yield entry.case.scheme + f" ({label})" * (label != NUMBA), row


@once
def studies_of(analysis: Analysis) -> list[Study]:
    studies = []
    for entries in grouped((e for e in analysis.entries if e.case.scheme), _subject).values():
        has_ours = any(row.impl.ours for entry in entries for row in entry.rows)
        study = Study(entries, {}, {})
        for entry in entries:
            lengths = [int(n) for n in entry.values["shapes"].split("x") if n.isdigit()]
            study.sizes[entry.case.tensor] = max(1, math.prod(lengths))
            for scheme, row in _candidates(entry, has_ours):
                study.rows.setdefault(scheme, {})[entry.case.tensor] = row
        if study.rows and (len(study.rows) > 1 or study.file or study.constraints):
            studies.append(study)
    return studies
