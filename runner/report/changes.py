"""A comparison as sentences and tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from qrun.runner.analyse.comparing import VERDICTS, Change, Comparison, Note, Side
from qrun.runner.analyse.rows import Row
from qrun.runner.core.records import Host, Shard
from qrun.runner.core.units import counted, format_bytes, format_ratio, format_time, plus_minus
from qrun.runner.report.caveats import cores_text, error_text, overflow_text, precision_text
from qrun.runner.report.machine_facts import brief_conditions, trouble_notices
from qrun.runner.report.phrases import joined, short_commit
from qrun.runner.report.tables import TextTable, cell_of

HEADINGS = ("case", "implementation", "before", "after", "change", "verdict", "notes")


def _ratio(change: Change) -> str:
    if not change.speedup:
        return ""
    value = change.speedup.value
    ratio = format_ratio(max(value, 1 / value))
    if ratio != format_ratio(1):
        ratio += " faster" if value > 1 else " slower"
    return f"{ratio} {plus_minus(change.speedup.spread)}"


def _time(row: Row | None) -> str:
    """With three digits whatever the noise, as the ratio has, so that the figures agree."""
    return format_time(row.time.value) if row and row.time else cell_of(row).kind


def _cores_used(row: Row) -> str:
    allowed = counted(row.case.threads, "thread")
    cores = row.impl.excess_cores
    return f"{cores:.1f} cores with {allowed} allowed" if cores else f"at most {allowed}"


def _caveats(when: str, row: Row) -> list[str]:
    cores = cores_text([row]) if row.impl.excess_cores else ""
    return [
        f"{when}: {text}" for text in (precision_text([row]), overflow_text(row), cores) if text
    ]


def _note_text(note: Note, old: Row, new: Row) -> str:
    match note:
        case Note.FAILS_NOW:
            return f"{new.impl.status}: {new.impl.reason}"
        case Note.FAILED_BEFORE:
            return f"was {old.impl.status}: {old.impl.reason}"
        case Note.SKIPPED:
            return (old if old.impl.status == "skipped" else new).impl.reason
        case Note.ERROR_CHANGED:
            return f"max error {error_text([old])} to {error_text([new])}"
        case Note.SNR_CHANGED:
            return f"SNR {old.snr_db:.1f} dB to {new.snr_db:.1f} dB"
        case Note.MEMORY_CHANGED:
            before, after = (format_bytes(row.impl.peak_memory_bytes or 0) for row in (old, new))
            return f"memory {before} to {after}"
        case Note.CAVEATS:
            return "; ".join(_caveats("before", old) + _caveats("after", new))
        case Note.PEERS_SLOWED_TOO:
            return "the peers slowed too"
        case Note.UNLIKE:
            return "unlike machines or sizes"
        case Note.UNLIKE_BUT_JUDGED_BY_PEERS:
            return "unlike machines or sizes: judged beside the peers"
        case Note.UNLIKE_AND_NO_PEER:
            return "unlike machines or sizes, and no unchanged peer to judge it by"
        case Note.NO_LONGER_TIMED:
            return "it was timed before, but now only checked"
        case Note.TOO_NOISY:
            return "its interval is too wide to judge; give it more time or iterations"
        case Note.UNEQUAL_CORES:
            return f"it used {_cores_used(old)} before, and {_cores_used(new)} now"


def note_texts(change: Change) -> list[str]:
    # Where one run lacks the row, the notes are only about the other's.
    old, new = change.old or change.row, change.new or change.row
    return [_note_text(note, old, new) for note in change.notes]


def regression_text(change: Change) -> str:
    what = f"is {_ratio(change)}" if change.verdict == "slower" else "newly fails"
    return "; ".join([f"{change.row.case.id}: {change.row.label} {what}", *note_texts(change)])


def _untested_text(untested: Sequence[Change]) -> str:
    first, *others = untested
    text = (
        f"{first.row.case.id}: {first.row.label} may have regressed, since its times could "
        f"not be compared ({note_texts(first)[0]})"
    )
    return f"{text}; {counted(len(others), 'more row')} could not either" if others else text


def _row_class(change: Change) -> str:
    if change.is_regression:
        return "fault"
    return "faster" if change.verdict == "faster" else ""


def _table(changes: Sequence[Change], numbers: Mapping[str, int]) -> TextTable:
    rows = [
        [
            change.row.case.id,
            change.row.label,
            _time(change.old),
            _time(change.new),
            _ratio(change),
            change.verdict,
            "; ".join(note_texts(change)),
        ]
        for change in changes
    ]
    kinds, cases = list(map(_row_class, changes)), [numbers[c.row.case.id] for c in changes]
    return TextTable(HEADINGS, rows, kinds, keys=2, cases=cases).without_empty_columns()


def _name(side: Side) -> str:
    commit = side.results.commit if side.results else ""
    return f"{side.name} ({short_commit(commit)})" if commit else side.name


def _setup(hosts: Sequence[Host]) -> dict[str, str]:
    """What could explain a change, other than the code that was measured."""
    seen = defaultdict(set)
    for host in hosts:
        facts = {
            "CPU": host.machine.cpu,
            "usable cores": str(host.machine.cores),
            "instruction sets": " ".join(host.machine.instruction_sets),
            "caches": " ".join(map(format_bytes, host.machine.caches.values())),
            "OS": host.machine.os,
            "conditions": brief_conditions(host.conditions),
            **host.versions,
        }
        for name, value in facts.items():
            seen[name].add(value)
    return {name: " or ".join(sorted(values)) for name, values in seen.items()}


def _notices(comparison: Comparison) -> Iterator[str]:
    old, new = comparison.old, comparison.new
    for name, results in (old, new):
        if results and results.partial:
            yield f"{name} is a partial run: {results.partial}."
        for notice in trouble_notices(results.hosts if results else []):
            yield f"In {name}, {notice[0].lower()}{notice[1:]}"
    if drift := comparison.drift:
        way = "faster" if drift.value > 1 else "slower"
        ratio = f"{format_ratio(max(drift, drift.inverse).value)} {plus_minus(drift.spread)}"
        yield f"The unchanged peers moved too: they are {ratio} {way}, so the machine has changed."
    if old.results and new.results:
        before, after = _setup(old.results.hosts), _setup(new.results.hosts)
        for name in before | after:
            was, is_now = before.get(name, "none"), after.get(name, "none")
            if was != is_now:
                yield f"{name} differs: {was} before, {is_now} after."


def _headline(comparison: Comparison) -> str:
    if comparison.regressions:
        found = counted(len(comparison.regressions), "regression")
    elif not comparison.has_times:
        found = "No time of yours could be compared"
    elif comparison.untested:
        found = f"{len(comparison.untested):,} of your times could not be compared"
    elif comparison.is_all_unclear:
        found = "Too noisy to tell whether there is a regression"
    else:
        found = "No clear regression" if comparison.unclear else "No regression"
    counts = Counter(change.verdict for change in comparison.changes)
    tally = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict])
    text = joined(": ", f"{found} in {counted(len(comparison.changes), 'row')}", tally)
    return f"The new run is unfinished. {text}." if comparison.missing else f"{text}."


def _tone(comparison: Comparison) -> str:
    """The headline's class in the HTML. Only a comparison that leaves no doubt is green."""
    if comparison.regressions or comparison.missing:
        return "fault"
    return "faster" if comparison.is_all_clear else "doubt"


def _is_notable(change: Change) -> bool:
    return change.verdict not in ("tie", "unclear") or bool(change.notes)


class Changes:
    """Its attributes are what templates see as `changes`."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.title = f"{_name(comparison.new)} against {_name(comparison.old)}"
        self.headline = _headline(comparison)
        self.tone = _tone(comparison)
        self.notices = list(_notices(comparison))
        others = [change for change in comparison.changes if not change.is_regression]
        cases = {change.row.case.id: change.row.case for change in comparison.changes}
        self.cases = list(cases.values())
        numbers = {case_id: number for number, case_id in enumerate(cases)}
        self.regressions = _table(comparison.regressions, numbers)
        self.notable = _table([change for change in others if _is_notable(change)], numbers)
        self.rest = _table([change for change in others if not _is_notable(change)], numbers)

    @property
    def doubt(self) -> str:
        """Why the comparison cannot pass, if no regression fails it already."""
        untested = self.comparison.untested
        return _untested_text(untested) if untested and not self.comparison.regressions else ""

    @property
    def why_unfinished(self) -> str:
        """Why the new run lacks cases, if it does."""
        missing = self.comparison.missing
        if isinstance(missing, Shard):
            return f"it is only shard {missing.number} of {missing.count}"
        return missing or ""
