"""Ways of quantizing the same values, compared by size, error and speed."""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from qrun.runner.analyse.analysis import Analysis, MeasuredCase, cached_on_analysis, grouped
from qrun.runner.analyse.pareto import pareto_front
from qrun.runner.analyse.rows import Row
from qrun.runner.core.statistics import UNPAIRED_MARGIN, Estimate
from qrun.runner.suite.functions import NUMBA

# A ranking is on the tensors that all of its schemes fit. A scheme joins it only if those still
# hold this share of the values that the ranking's widest scheme fits.
LEAST_SHARED = 0.9
SAME_DB, SAME_BITS = 0.05, 0.005  # smaller differences are ties


class Score(NamedTuple):
    """One scheme's figures over some tensors, each of which is weighted by its size."""

    scheme: str
    label: str  # of the implementation that quantized
    bits: float  # per value
    mse: float
    snr_db: float
    rate: Estimate | None  # values a second
    memory: int | None
    overflows: bool = False

    @property
    def is_usable(self) -> bool:
        """Whether it may be recommended. Results that are not finite have no SNR."""
        return not self.overflows and self.snr_db > -math.inf

    def is_smaller(self, other: Score) -> bool:
        return self.bits < other.bits - SAME_BITS

    def is_more_accurate(self, other: Score) -> bool:
        return self.snr_db > other.snr_db + SAME_DB

    def is_faster(self, other: Score) -> bool:
        if not (self.rate and other.rate):
            return False
        return self.rate.divided_by(other.rate).low > UNPAIRED_MARGIN


def _noise_ratio(row: Row) -> float | None:
    """The power of the error over that of the values."""
    fidelity = row.impl.fidelity
    if not fidelity or fidelity.mse is None or fidelity.mean_square is None:
        return None
    if fidelity.mse == 0:
        return 0.0
    return fidelity.mse / (fidelity.mean_square or fidelity.mse)


def score_of(scheme: str, rows: Sequence[Row]) -> Score:
    size = sum(row.elements for row in rows)

    def mean(figure: Callable[[Row], float | None]) -> float:
        figures = ((figure(row), row.elements) for row in rows)
        return sum(n * (math.inf if value is None else value) for value, n in figures) / size

    mse = mean(lambda row: row.impl.fidelity.mse if row.impl.fidelity else None)
    # The SNR averages each tensor's noise ratio. If the powers were summed instead, one small
    # tensor of large values would hide the error of all the others.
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
        rows[0].label,
        mean(lambda row: row.case.work.bits_per_value if row.case.work else None),
        mse,
        snr,
        rate,
        max(peaks, default=None),
        any(row.overflow for row in rows),
    )


@dataclass
class SchemeRanking:
    """Schemes compared on the tensors that they all fit."""

    tensors: Collection[str]
    scores: list[Score]

    @cached_property
    def usable(self) -> list[Score]:
        return [score for score in self.scores if score.is_usable]

    @property
    def smallest(self) -> list[Score]:
        return pareto_front(self.usable, Score.is_smaller)

    @property
    def most_accurate(self) -> list[Score]:
        return pareto_front(self.usable, Score.is_more_accurate)

    @property
    def fastest(self) -> list[Score]:
        """All that are not clearly slower than another, so all of them if none was timed."""
        return pareto_front(self.usable, Score.is_faster)

    @cached_property
    def pareto_front(self) -> list[Score]:
        """Of size, accuracy and speed together, from the smallest up."""
        front = pareto_front(self.usable, Score.is_smaller, Score.is_more_accurate, Score.is_faster)
        return sorted(front, key=lambda score: (score.bits, score.snr_db))

    def meeting(
        self, min_snr_db: float | None = None, max_bits: float | None = None
    ) -> list[Score]:
        return [
            s
            for s in self.usable
            if (min_snr_db is None or s.snr_db >= min_snr_db)
            and (max_bits is None or s.bits <= max_bits + SAME_BITS)
        ]

    def choice(
        self, min_snr_db: float | None = None, max_bits: float | None = None
    ) -> Score | None:
        """The smallest that meets the limits; without `min_snr_db`, the most accurate that does."""
        fitting = self.meeting(min_snr_db, max_bits)
        if min_snr_db is None:
            return max(fitting, key=lambda s: (s.snr_db, -s.bits), default=None)
        return min(fitting, key=lambda s: (round(s.bits, 2), -s.snr_db), default=None)


@dataclass
class FormatStudy:
    """One file's tensors, or one made-up array, under each scheme."""

    cases: list[MeasuredCase]
    sizes: dict[str, int]  # by tensor
    rows: dict[str, dict[str, Row]]  # by scheme, then by tensor

    @property
    def file(self) -> str:
        return self.cases[0].record.tensor_file

    @property
    def constraints(self) -> Mapping[str, float]:
        """The limits in the benchmark's `choose`."""
        return next((case.record.choose for case in self.cases if case.record.choose), {})

    def share(self, tensors: Collection[str]) -> float:
        """How much of all the values these tensors hold."""
        return sum(self.sizes[name] for name in tensors) / sum(self.sizes.values())

    @cached_property
    def rankings(self) -> list[SchemeRanking]:
        """The one that covers most comes first. A scheme that fits few tensors gets another."""
        by_coverage = sorted(self.rows, key=lambda scheme: -self.share(self.rows[scheme]))
        rankings, ranked = [], set[str]()
        for widest in by_coverage:
            if widest in ranked:
                continue
            tensors, members = list(self.rows[widest]), set()
            least_share = LEAST_SHARED * self.share(tensors)
            for scheme in by_coverage:
                in_common = [name for name in tensors if name in self.rows[scheme]]
                if self.share(in_common) >= least_share:
                    tensors = in_common
                    members.add(scheme)
            ranked |= members
            scores = [self._score(scheme, tensors) for scheme in self.rows if scheme in members]
            rankings.append(SchemeRanking(tensors, self._comparable(scores)))
        return rankings

    @cached_property
    def candidates(self) -> SchemeRanking:
        """The first ranking's schemes, each scored on every tensor that it fits.

        A scheme that is chosen will be used on all of those, so `choose` must hold for them all.
        """
        widest = self.rankings[0]
        return SchemeRanking(
            widest.tensors,
            [score_of(s.scheme, list(self.rows[s.scheme].values())) for s in widest.scores],
        )

    def _score(self, scheme: str, tensors: Collection[str]) -> Score:
        """An overflow counts even in a tensor that the ranking leaves out."""
        rows = self.rows[scheme]
        score = score_of(scheme, [rows[name] for name in tensors])
        return score._replace(overflows=any(row.overflow for row in rows.values()))

    def _comparable(self, scores: list[Score]) -> list[Score]:
        """Rates from unlike machines are dropped."""
        is_one_machine = len({case.machine for case in self.cases}) == 1
        return scores if is_one_machine else [score._replace(rate=None) for score in scores]

    def by_tensor(self, scheme: str) -> dict[str, Score]:
        """The scheme's score on each tensor, from the lowest SNR up."""
        scores = {name: score_of(scheme, [row]) for name, row in self.rows[scheme].items()}
        return {name: scores[name] for name in sorted(scores, key=lambda name: scores[name].snr_db)}


def _quantized_values(case: MeasuredCase) -> Hashable:
    """Equal for the cases of one study. In a file, the tensors differ in data and shape."""
    record = case.record
    tensor_keys = ("data", "shapes") if record.tensor_file else ()
    return record.tensor_file, case.identity_without(*record.scheme_keys, *tensor_keys, "machine")


def _scored_rows(cases: Sequence[MeasuredCase]) -> Iterator[Row]:
    """Peers are scored only where nothing else is in the study."""
    rows = [row for case in cases for row in case.rows]
    for row in [row for row in rows if row.is_under_test] or rows:
        if row.impl.status == "ok" and row.impl.fidelity and row.elements:
            yield row


@cached_on_analysis
def studies_of(analysis: Analysis) -> list[FormatStudy]:
    studies = []
    quantizing = (case for case in analysis.cases if case.record.scheme)
    for cases in grouped(quantizing, _quantized_values).values():
        sizes = {case.record.tensor: max(1, case.keys.first_input_size) for case in cases}
        study = FormatStudy(cases, sizes, {})
        for row in _scored_rows(cases):
            # Each implementation of a scheme competes on its own.
            scheme = row.case.scheme if row.label == NUMBA else f"{row.case.scheme} ({row.label})"
            study.rows.setdefault(scheme, {})[row.case.tensor] = row
        if study.rows and (len(study.rows) > 1 or study.file or study.constraints):
            studies.append(study)
    return studies
