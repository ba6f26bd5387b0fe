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

SEEDS = range(150)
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
    if re.search(r"in \d+ of \d+ cases", where):
        return None
    boxes = where.replace("everywhere", "").split(", or ")
    return {measured for measured in among if any(meets(measured, box) for box in boxes)}


def contests(link, candidate):
    """For each linked comparison, its rows by name."""
    if "=" not in candidate:
        return [dict(measured.timed) for measured in link.cases]
    key = candidate.partition("=")[0]
    label = re.search(r"` in `(\w+)`", text_of(link))[1]
    sweeps = {}
    for measured in link.cases:
        rows = sweeps.setdefault(measured.identity_without(key), {})
        rows[f"{key}={measured.values[key]}"] = measured.timed[label]
    return list(sweeps.values())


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
    def worst(label, fact):
        return max(getattr(rows[label].impl, fact) or 0 for rows in rows_by_contest)

    shared = set.intersection(*map(set, rows_by_contest))
    if "=" in pick or not shared:
        return
    for phrase, fact, is_cost in (
        ("an error of 0.001 will do", "max_abs_error", lambda value: value > 1e-4),
        ("no NaN", "differs_on_nan", bool),
        ("allocates up to 10 MB", "peak_memory_bytes", bool),
    ):
        has_cost = is_cost(worst(pick, fact)) and not all(is_cost(worst(n, fact)) for n in shared)
        assert (phrase in text) == has_cost, phrase
        seen[phrase] += has_cost
    for name in re.findall(r"`(\w+)`, whose error is 1e-07", text):
        assert worst(name, "max_abs_error") == 1e-7
    for name in re.findall(r"which `(\w+)` avoids", text):
        assert worst(name, "peak_memory_bytes") == 0
    if found := re.search(rf"overtakes `(\w+)` only after {COUNT}(?: to {COUNT})? calls", text):
        seen["compile"] += 1
        least, most = number(found[2]), number(found[3] or found[2])
        for rows in rows_by_contest:
            mine, other = rows[pick], rows[found[1]]
            if is_clearly_faster(mine, other):
                saved_s = mine.time.value * (mine.speedup_over(other).value - 1) / 1e9
                assert 0.95 * least <= math.ceil(0.5 / saved_s) <= 1.05 * most


def check_order(link, report, seen):
    text = text_of(link)
    pick = re.search(r"(?i)\b(?:use|keep) `([^`]+)`", text)[1]
    rows_by_contest, ops = contests(link, pick), {measured.keys.op for measured in link.cases}
    rows_of_ops = [row for row in report.analysis.rows if row.keys.op in ops]
    wrong = {(row.keys.op, row.label) for row in rows_of_ops if row.impl.status == "wrong"}
    for rows in rows_by_contest:
        chosen = rows[pick]
        assert (chosen.keys.op, chosen.label) not in wrong
        assert not report.analysis.case_of(chosen).has_contended_threads
        for name in [name for name, row in rows.items() if (row.keys.op, name) in wrong]:
            del rows[name]
        assert not any(is_clearly_faster(r, chosen) for r in rows.values() if r is not chosen)
        if "faster" in text and len(ops) == 1 and "=" not in pick:
            absent = {i.label for i in chosen.case.impls if i.replicates} - rows.keys()
            assert all(f"`{name}`" in text and "left out" in text for name in absent)
    if gain := re.search(r"([\d.]+x.*?) faster than `([^`]+)`( \(.*?\))?", text):
        figures, over = gain[1] + (gain[3] or ""), gain[2]
        holding = sum(
            is_clearly_faster(rows[pick], rows[over])
            and fits(rows[pick].speedup_over(rows[over]), figures)
            for rows in rows_by_contest
        )
        if share := re.search(r"in (\d+) of these (\d+) cases", text):
            assert holding >= int(share[1]) and int(share[2]) == len(rows_by_contest)
        else:
            assert holding == len(rows_by_contest)
        seen["setting" if "=" in pick else "gain"] += 1
    if len(ops) == 1 and ":" in text:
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
            except AssertionError as error:
                raise AssertionError(f"seed {seed}: {text}") from error
    assert len(seen) == 7 and min(seen.values()) >= 10, seen


def test_where_a_decision_holds_describes_just_the_cases_that_it_links_to():
    checked = 0
    for seed in SEEDS:
        for line in (lines := random_report(seed).decisions.lines):
            about = [
                s for other in lines if other.subject == line.subject for s in other.statements
            ]
            of_impls = [s for s in about if not re.search(r"` in `", text_of(s))]
            among = [measured for statement in of_impls for measured in statement.cases]
            assert len(among) == len(set(among)), "two decisions speak of one case"
            for statement in (
                s for s in line.statements if s in of_impls and "in all" not in text_of(s)
            ):
                text = text_of(statement)
                found = re.match(r"(?:Use `\w+`|Keep `\w+`|Measure again)(.*?)(?::| only if)", text)
                where = found[1] if found else text[0].lower() + text[1:].partition(", keep")[0]
                if (cases := described(where, among)) is not None:
                    assert cases == set(statement.cases), f"seed {seed}: {text}"
                    checked += 1
    assert checked > 200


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
