"""Every sentence is true of every row that it links to.

The sentences are read as a reader would, from their text, and held against the rows.
"""

import math
import random
import re
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product

import pytest
from made_up_results import MACHINE, case, impl, results

from qrun.runner.core.records import Conditions, ImplResult
from qrun.runner.core.statistics import verdict_of
from qrun.runner.report.advice import advice_of
from qrun.runner.report.prose import as_text
from qrun.runner.report.render import Report

SEEDS = range(200)
SAME_SKETCH = 1.0
SIZES = (100, 1000, 10**4, 10**5, 10**6)
KEYS = {"dtypes": ["float32", "float64"], "orders": ["C", "F"], "threads": ["1", "2"]}
NUMBER, COUNT = r"(\d+(?:\.\d+)?)", r"(\d[\d,]*)"
INTERVAL = rf"\({NUMBER} to {NUMBER}\)"


def random_impl(rng, label, habits, size, values):
    if rng.random() < 0.02:
        return ImplResult(label, True, rng.choice(["wrong", "error", "skipped"]), "for a reason")
    fixed, each, slow_value, facts, noises = habits
    time = (fixed + each * size) * (4 if slow_value in values else 1)
    made = impl(label, time * rng.choice([1, 1, 1, 1, 1.03, 1.5]), **facts)
    noise = rng.choice(noises)
    factors = [math.exp(rng.gauss(0, noise)) for _ in made.replicates]
    made.replicates = [
        r._replace(median=r.median * factor, relative=r.relative * factor)
        for r, factor in zip(made.replicates, factors, strict=True)
    ]
    made.excess_cores = 3.0 if rng.random() < 0.01 else None
    return made


@cache
def random_report(seed):
    rng = random.Random(seed)
    labels = rng.sample(["numpy", "numba", "half", "a1", "b2"], rng.choice([2, 3, 4]))
    noises = rng.choice([[0.002], [0.002, 0.02], [0.002] * 6 + [0.1, 0.3, 2]])
    swept = rng.sample(sorted(KEYS), rng.choice([0, 1, 2]))
    sizes, tiles = sorted(rng.sample(SIZES, rng.choice([1, 3, 5]))), rng.choice([[""], [""], "48"])
    baseline, cases = rng.choice([labels[0], labels[0], labels[1]]), []
    only_tunes = rng.random() < 0.5
    for op in range(rng.choice([1, 1, 2, 6])):
        habits = {}
        for label in labels:
            facts = {
                "lower_precision": "float16" if label == "half" else "",
                "max_abs_error": rng.choice([1e-7, 1e-7, 1e-3]),
                "peak_memory_bytes": rng.choice([0, 0, 10**7]),
                "compile_s": rng.choice([None, None, 0.5]),
                "differs_on_nan": rng.choice([None, None, False, True]),
            }
            speed = rng.choice([300, 300, 20000]), rng.choice([1, 1, 3])
            habits[label] = *speed, rng.choice(["", "", "F", "2", "4"]), facts, noises
        for size, tile, *values in product(sizes, tiles, *map(KEYS.get, swept)):
            keys = dict(zip(swept, values, strict=True))
            impls = (
                random_impl(rng, *habit, size, [*values, tile or "-"]) for habit in habits.items()
            )
            made = case(*impls, size=size, op=f"op{op}", **keys)
            if tile:
                made.work.result_sketch = SAME_SKETCH if only_tunes else float(tile)
            cases.append(replace(made, baseline=baseline, params={"tile": tile} if tile else {}))
    conditions = Conditions(other_cores=rng.choice([0, 0, 0, 1.0]))
    return Report(results(*cases, conditions=conditions, machine=replace(MACHINE, cores=2)))


def number(text):
    return float(text.replace(",", ""))


def meets(measured, box):
    """Whether a case meets the conditions of one part of a description."""
    checks = {
        rf"from {COUNT} values up": lambda least: measured.elements >= number(least),
        rf"up to {COUNT} values": lambda most: measured.elements <= number(most),
        rf"from {COUNT} to {COUNT} values": lambda a, b: (
            number(a) <= measured.elements <= number(b)
        ),
        rf"at {COUNT} values": lambda size: measured.elements == number(size),
        r"for (float\d+(?: or float\d+)?)": lambda names: measured.values["dtypes"] in names,
        r"(?:with|and) (\d(?: or \d)?) threads?": lambda counts: (
            measured.values["threads"] in counts
        ),
        r"(?:with|and) (\w+)=(\w+(?: or \w+)?)": lambda key, values: measured.values[key] in values,
    }
    is_met = True
    for pattern, check in checks.items():
        is_met &= all(check(*found.groups()) for found in re.finditer(pattern, box))
        box = re.sub(pattern, "", box)
    assert not box.strip(), f"the test cannot read {box!r}"
    return is_met


def described(where, among):
    """The cases that the words describe. None if they give only a count."""
    if re.search(r"in \d+ of \d+ cases|except as below", where):
        return None
    boxes = where.replace("everywhere", "").split(", and also ")
    return {measured for measured in among if any(meets(measured, box) for box in boxes)}


NAME = r"`([^`]+)`(?: with `([^`]+)`)?"


def contests(link):
    """For each linked comparison, its rows by label and setting."""
    text, first = text_of(link), link.cases[0]
    quoted = " ".join(text.split("`")[1::2])
    keys = [key for key in ("threads", "tile") if f"{key}=" in quoted]
    is_of_impls = "threads" not in keys and "any value will do" not in text
    if first.record.work.result_sketch == SAME_SKETCH and "tile" not in keys:
        keys.append("tile")
    label, sweeps = re.search(NAME, text)[1], {}
    for measured in link.cases:
        rows = sweeps.setdefault(measured.identity_without(*keys), {})
        setting = ", ".join(f"{key}={measured.values[key]}" for key in keys)
        for row in measured.timed.values():
            if is_of_impls or row.label == label:
                rows[row.label, setting] = row
    return list(sweeps.values())


def named(match, pick=None):
    """A setting alone is one of the chosen implementation's."""
    first, setting = match[-2:]
    return (pick[0], first) if "=" in first else (first, setting or "")


def text_of(link):
    """A table's row is read as the sentence that it stands for."""
    if not hasattr(link, "cells"):
        return as_text(link.words)
    _, where, use, gain, over, cost = map(as_text, link.cells)
    if use == "measure again":
        return f"Measure again {where}: noise"
    share = re.search(r" (in \d+ of these \d+ cases)", gain)
    claim = f"{share[1] if share else ''} {gain.removesuffix(share[0] if share else '')} faster than {over}"
    return f"Use {use.removeprefix('keep ')} {where}: {claim if over else gain}; {cost}"


def is_clearly_faster(row, other):
    if row.case is other.case:
        return verdict_of(row.speedup_over(other), row.case.margin) == "faster"
    return other.time.divided_by(row.time).low > 1.15


def fits(ratio, text):
    """Whether the figures in the text are true of this ratio, and it is firm enough to quote."""
    if span := re.search(rf"{NUMBER}x to {NUMBER}x", text):
        is_true = (
            float(span[1]) <= ratio.value * 1.000001 and ratio.value <= float(span[2]) * 1.000001
        )
    else:
        figure, (low, high) = re.search(rf"{NUMBER}x", text)[1], re.search(INTERVAL, text).groups()
        is_within = float(low) <= ratio.low and ratio.high <= float(high)
        is_true = is_within and float(figure) == pytest.approx(ratio.value, rel=0.1)
    return is_true and ratio.spread < math.log(2)


def check_costs(text, pick, rows_by_contest, seen):
    def pairs(name):
        return [(rows[pick], rows[name]) for rows in rows_by_contest if name in rows]

    def worst(name, fact):
        return max(getattr(row.impl, fact) or 0 for _, row in pairs(name))

    rivals = {name for rows in rows_by_contest for name in rows}
    for phrase, fact, is_cost in (
        ("an error of 0.001", "max_abs_error", lambda value: value > 1e-4),
        ("no NaN", "differs_on_nan", bool),
        ("allocates up to 10 MB", "peak_memory_bytes", bool),
    ):
        has_cost = is_cost(worst(pick, fact)) and not all(is_cost(worst(n, fact)) for n in rivals)
        assert (phrase in text) == has_cost, phrase
        seen[phrase] += has_cost
    for name in re.findall(rf"{NAME}, whose error is 1e-07", text):
        assert worst(named(name, pick), "max_abs_error") == 1e-7
    for name in re.findall(rf"which {NAME} avoids", text):
        assert worst(named(name, pick), "peak_memory_bytes") == 0
    if found := re.search(rf"overtakes {NAME} only after {COUNT}(?: to {COUNT})? calls", text):
        seen["compile"] += 1
        least, most = number(found[3]), number(found[4] or found[3])
        for mine, other in pairs(named(found.group(1, 2), pick)):
            if is_clearly_faster(mine, other):
                saved_s = mine.time.value * (mine.speedup_over(other).value - 1) / 1e9
                assert 0.95 * least <= math.ceil(0.5 / saved_s) <= 1.05 * most


def leads(rows_by_contest, one, over, figures):
    """In how many of the comparisons the figures are true of a clear lead."""
    pairs = ((rows[one], rows[over]) for rows in rows_by_contest if rows.keys() >= {one, over})
    return sum(is_clearly_faster(a, b) and fits(a.speedup_over(b), figures) for a, b in pairs)


def check_order(link, report, seen):
    text = text_of(link)
    pick = named(re.search(rf"(?i)\b(?:use|keep) {NAME}", text).groups())
    rows_by_contest, ops = contests(link), {measured.keys.op for measured in link.cases}
    failing = [row for row in report.analysis.failed_rows if row.keys.op in ops]
    for rows in rows_by_contest:
        chosen = rows[pick]
        for row in failing:
            is_same = (row.label, row.keys.op) == (chosen.label, chosen.keys.op)
            assert not (
                is_same and row.impl.status == "wrong" and row.case.params == chosen.case.params
            )
        assert not report.analysis.case_of(chosen).has_contended_threads
        for (label, _), row in rows.items():
            if row is not chosen and is_clearly_faster(row, chosen):
                assert any(label == other.label for other in failing)
                is_brief = "faster" not in text or "=" in text
                assert is_brief or re.search(rf"`{label}`[^.]* left out", text)
    claim = rf"([\d.]+x[^`;:]*?) faster than {NAME}( \(.*?\))?"
    main, _, otherwise = text.partition("otherwise use ")
    if gain := re.search(claim, main):
        over = named(gain.group(2, 3), pick)
        holding = leads(rows_by_contest, pick, over, gain[1] + (gain[4] or ""))
        if share := re.search(r"in (\d+) of these (\d+) cases", text):
            assert holding >= int(share[1]) and int(share[2]) == len(rows_by_contest)
        else:
            assert holding == len(rows_by_contest)
        seen["setting" if pick[1] else "gain"] += 1
    if gain := re.search(f"still {claim}", otherwise):
        safer, over = named(re.match(NAME, otherwise).groups(), pick), named(gain.group(2, 3))
        assert leads(rows_by_contest, safer, over, gain[1] + (gain[4] or "")) == len(
            rows_by_contest
        )
    if len(ops) == 1 and ":" in text and not failing:
        check_costs(text, pick, rows_by_contest, seen)


def test_every_decision_is_true_of_every_row_that_it_links_to():
    seen = Counter()
    for seed in SEEDS:
        report = random_report(seed)
        for link in report.decisions.links:
            text = text_of(link)
            if text.startswith("Measure"):
                is_noisy = any(row.time.spread > 0.05 for row in report.analysis.timed_rows)
                assert is_noisy or report.notices, f"seed {seed}: {text}"
                seen["measure again"] += 1
                continue
            try:
                check_order(link, report, seen)
            except (AssertionError, KeyError) as error:
                raise AssertionError(f"seed {seed}: {text}") from error
    assert len(seen) == 7 and min(seen.values()) >= 10, seen


def test_where_a_decision_holds_describes_just_the_cases_that_it_links_to():
    checked = 0
    for seed in SEEDS:
        report = random_report(seed)
        if "tile" in report.analysis.varied_keys or report.decisions.table:
            continue
        lines = [line for line in report.decisions.lines if "`threads=" not in line.text]
        for line in lines:
            among = [
                measured
                for other in lines
                if other.subject == line.subject
                for statement in other.statements
                for measured in statement.cases
            ]
            for statement in line.statements:
                text = text_of(statement)
                found = re.match(
                    r"(?:Use `\w+`|Keep `\w+`|Measure again)(.*?)(?::|,? only if)", text
                )
                where = found[1] if found else text[0].lower() + text[1:].partition(", keep")[0]
                if (cases := described(where, among)) is not None:
                    assert cases == set(statement.cases), f"seed {seed}: {text}"
                    checked += 1
    assert checked > 100


def test_every_slowdown_is_true_of_every_row_that_it_links_to():
    checked = 0
    for seed in SEEDS:
        for item in advice_of(random_report(seed).analysis, most=1000):
            assert item.is_fault or item.remedy, item.text
            pattern = r"`(\w+)` is (.*) slower with (?:(\w+)=)?(\w+).* than with (?:\w+=)?(\w+)"
            if found := re.match(pattern, text := as_text(item.symptom)):
                label, key = found[1], found[3] or ("threads" if "thread" in text else "dtypes")
                sweeps = {}
                for measured in item.cases:
                    sweeps.setdefault(measured.identity_without(key), {})[measured.values[key]] = (
                        measured
                    )
                for sides in sweeps.values():
                    slow, fast = (sides[value].timed[label] for value in found.group(4, 5))
                    assert fits(slow.time.divided_by(fast.time), text), f"seed {seed}: {text}"
                    assert not any(measured.has_contended_threads for measured in sides.values())
                    checked += 1
    assert checked > 200


def test_a_sentence_gives_the_error_of_lower_precision_just_when_it_names_the_row():
    warned = 0
    for seed in SEEDS:
        report = random_report(seed)
        texts = [*map(text_of, report.decisions.links), *(item.finding for item in report.advice)]
        for text in texts:
            sentence, warning, _ = text.partition(" `half` has lower precision (float16")
            assert bool(warning) == ("`half`" in sentence), text
            warned += bool(warning)
    assert warned > 50
