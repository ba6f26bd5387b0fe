import random
from dataclasses import replace
from pathlib import Path

import pytest
from made_up_results import MACHINE, case, impl, results
from suite_tools import qrun, write

from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.comparing import Note, compare_revisions, compare_runs
from qrun.runner.core.records import Conditions, ImplResult, Shard
from qrun.runner.report.changes import Changes, note_texts
from qrun.runner.results.store import encode

BROKEN = ImplResult("mine", True, "wrong", "it is off")


def run_of(nanoseconds, peer=1000, **options):
    return results(case(impl("numpy", peer), impl("mine", nanoseconds)), **options)


def compared(old, new, margin=0.05):
    return compare_runs(old, new, ("old", "new"), margin)


def verdicts(comparison):
    return {(c.row.case.id, c.row.impl.label): c.verdict for c in comparison.changes}


def test_each_row_gets_its_verdict():
    def of(**rows):
        return results(*(case(row, op=op) for op, row in rows.items()))

    usual = impl("mine", 1000)
    old = of(a=usual, b=usual, c=usual, d=usual, e=usual, f=BROKEN, g=BROKEN, gone=usual)
    new = of(
        a=impl("mine", 500),
        b=impl("mine", 1200),
        c=usual,
        d=impl("mine", 1200, noise=0.6),
        e=BROKEN,
        f=usual,
        g=BROKEN,
        new=usual,
    )
    comparison = compared(old, new)
    assert list(verdicts(comparison).values()) == [
        "faster",
        "slower",
        "tie",
        "unclear",
        "fails",
        "fixed",
        "still fails",
        "added",
        "removed",
    ]
    assert [c.row.case.keys["ops"] for c in comparison.regressions] == ["b", "e"]
    assert [c.row.case.keys["ops"] for c in compared(old, new, margin=0.3).regressions] == ["e"]


def test_false_alarms_are_controlled_over_the_whole_suite():
    """Each run's times are off by just as much as their intervals say."""
    rng = random.Random(0)

    def noisy(count):
        return results(
            *(
                case(impl("mine", 1000 * rng.gauss(1, 0.0125), noise=0), size=n + 1)
                for n in range(count)
            )
        )

    assert (
        sum(bool(compared(noisy(200), noisy(200), margin=0.02).regressions) for _ in range(20)) <= 1
    )


def test_peers_that_moved_too_show_the_machine_and_excuse_only_as_much():
    moved = compared(run_of(500), run_of(650, peer=1300))
    assert (moved.regressions, verdicts(moved)["exp:1000", "mine"]) == ([], "slower")
    assert "peers moved too: they are 1.30x" in Changes(moved).notices[0]
    assert len(compared(run_of(500), run_of(1000, peer=1300)).regressions) == 1


def test_an_upgraded_peer_excuses_nothing():
    comparison = compared(run_of(500), run_of(650, peer=1300, numpy="3"))
    assert (len(comparison.regressions), comparison.drift) == (1, None)
    assert Changes(comparison).notices == ["numpy differs: 2 before, 3 after."]


def test_on_unlike_machines_only_speedups_over_peers_are_compared():
    other = replace(MACHINE, cpu="Another CPU")
    assert verdicts(compared(run_of(500), run_of(1500, peer=3000, machine=other))) == {
        ("exp:1000", "numpy"): "unclear",
        ("exp:1000", "mine"): "tie",
    }
    slower = compared(run_of(500), run_of(400, peer=400, machine=other))
    assert len(slower.regressions) == 1
    assert Changes(slower).notices[1:] == ["CPU differs: Test CPU before, Another CPU after."]


def test_changes_in_accuracy_and_memory_are_noted():
    old, new = (
        results(case(impl("mine", 1000, max_abs_error=e, peak_memory_bytes=m)))
        for e, m in ((1e-7, 100), (1e-3, 8000))
    )
    (change,) = compared(old, new).changes
    assert change.notes == [Note.ERROR_CHANGED, Note.MEMORY_CHANGED]
    assert note_texts(change) == [
        "max error 1e-07 to 0.001",
        "memory 100 B to 8 kB",
    ]


def test_the_command_reports_in_three_places_and_exits_3():
    old, new = (
        write("old.json", encode(run_of(500, commit="a" * 40))),
        write("new.json", encode(run_of(600))),
    )
    result = qrun("compare", old, new)
    assert result.returncode == 3
    assert "Regression in exp:1000: mine is 1.20x slower" in result.stdout
    for kind in ("md", "html"):
        page = Path(f"reports/made up.compare.{kind}").read_text()
        assert ("1 regression in 2 rows" in page, "aaaaaaaaaa" in page, "1.20x slower" in page) == (
            True,
            True,
            True,
        )
    assert (
        qrun("compare", old, new, "--margin", "25%").returncode
        == qrun("compare", new, old).returncode
        == 0
    )


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (None, [], "cannot read new.json"),
        (b'{"format": 1, "na', [], "damaged"),
        (b'{"context": {}, "benchmarks": []}', [], "not a qrun result file"),
        (encode(results(case(impl("mine", 1), op="log"))), [], "have no case in common"),
        (encode(run_of(1)), ["--margin", "5"], "write 5% or a fraction"),
    ],
    ids=["missing", "damaged", "foreign", "disjoint", "margin"],
)
def test_what_cannot_be_compared_exits_2(content, flags, cause):
    if content:
        write("new.json", content)
    result = qrun("compare", write("old.json", encode(run_of(1))), "new.json", *flags)
    assert (result.returncode, cause in result.stderr, "Traceback" in result.stderr) == (
        2,
        True,
        False,
    )


def test_a_peer_that_is_merely_noisy_excuses_nothing():
    old, new = (
        results(case(impl("numpy", 1000, noise=0.3), impl("mine", t))) for t in (1000, 1200)
    )
    assert len(compared(old, new).regressions) == 1


def test_a_partial_run_and_a_new_skip_are_named():
    skipped = results(case(impl("numpy", 1000), ImplResult("mine", True, "skipped", "no memory")))
    changes = Changes(compared(run_of(500), replace(skipped, partial="run with -k")))
    assert changes.headline.startswith("No time of yours could be compared")
    assert (changes.notices, changes.notable.rows[0][-2:]) == (
        ["new is a partial run: run with -k."],
        ["not compared", "no memory"],
    )


def test_a_few_peers_that_moved_a_lot_widen_every_interval():
    def of(slowed, nanoseconds):
        peers = (case(impl("numpy", 1000 + 300 * (n < slowed)), size=n + 1) for n in range(40))
        return results(*peers, case(impl("mine", nanoseconds)))

    assert len(compared(of(0, 1000), of(0, 1300)).regressions) == 1
    assert compared(of(0, 1000), of(5, 1300)).regressions == []
    assert len(compared(of(0, 1000), of(5, 2500)).regressions) == 1


@pytest.mark.parametrize(
    ("partial", "status"),
    [("interrupted after 1 of 2 cases", 2), ("missing shard 2 of 2", 2), ("run with -k", 0)],
)
def test_a_gate_does_not_pass_on_cases_that_the_new_run_never_reached(partial, status):
    first, second = (case(impl("mine", 1000), size=size) for size in (1, 2))
    write("old.json", encode(results(first, second)))
    write("new.json", encode(replace(results(first), partial=partial)))
    result = qrun("compare", "old.json", "new.json")
    assert result.returncode == status
    assert (f"new.json is unfinished ({partial})" in result.stderr) == bool(status)
    page = Path("reports/made up.compare.md").read_text()
    assert ("The new run is unfinished" in page) == bool(status)
    assert partial in page


def test_a_lone_shard_passes_only_against_the_same_shard():
    first, second = (case(impl("mine", 1000), size=size) for size in (1, 2))
    write("whole.json", encode(results(first, second)))
    write("shard.json", encode(results(first, shard=Shard(1, 2, "plan"))))
    assert qrun("compare", "shard.json", "shard.json").returncode == 0
    refused = qrun("compare", "whole.json", "shard.json")
    assert refused.returncode == 2 and "only shard 1 of 2" in refused.stderr


def status_of(old, new):
    result = qrun("compare", write("old.json", encode(old)), write("new.json", encode(new)))
    return result.returncode, result.stderr


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (impl("torch", 500), impl("torch", 1500)),
        (impl("mine", 500), impl("renamed", 1500)),
        (impl("mine", 500), ImplResult("mine", True, "skipped", "no memory")),
        (ImplResult("mine", True), ImplResult("mine", True)),
        (BROKEN, BROKEN),
    ],
    ids=["peers", "renamed", "skipped", "untimed", "failing"],
)
def test_a_gate_does_not_pass_on_the_peers_times_alone(before, after):
    status, message = status_of(*(results(case(impl("numpy", 1), row)) for row in (before, after)))
    cause = "mine may have regressed" if after.status == "skipped" else "no time of yours could be"
    assert (status, cause in message) == (2, True)


def test_a_new_failure_is_a_regression_even_with_no_time_to_compare():
    assert status_of(run_of(500), results(case(impl("numpy", 1000), BROKEN)))[0] == 3


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (None, 3.9, "not compared"),
        (3.9, None, "not compared"),
        (2.0, 3.9, "not compared"),
        (3.7, 3.9, "slower"),
    ],
)
def test_unequal_numbers_of_cores_give_no_ratio(before, after, verdict):
    then, now = impl("mine", 1000, excess_cores=before), impl("mine", 2000, excess_cores=after)
    earlier = replace(then, label="mine@main", compared_with="mine", ours=False)
    for comparison in (
        compared(results(case(then)), results(case(now))),
        compare_revisions(Analysis(results(case(now, earlier), against="main"))),
    ):
        (change,) = comparison.changes
        assert (change.verdict, bool(change.speedup)) == (verdict, verdict == "slower")


def test_a_peer_that_changed_its_cores_excuses_nothing():
    old = results(case(impl("numpy", 500, excess_cores=2.0), impl("mine", 500)))
    assert len(compared(old, run_of(1000)).regressions) == 1


def test_one_time_that_cannot_be_compared_holds_the_gate_though_the_others_tie():
    def of(second, **options):
        return results(case(impl("numpy", 9), impl("mine", 1)), case(second, size=2), **options)

    old, greedy = of(impl("mine", 1)), impl("mine", 1, excess_cores=2.0)
    slow = impl("mine", 3)
    for new, why in [
        (of(greedy), "at most 1 thread before, and 2.0 cores with 1 thread allowed now"),
        (of(ImplResult("mine", True)), "now only checked"),
        (of(ImplResult("mine", True, "skipped", "it is a memo")), "it is a memo"),
        (of(replace(slow, replicates=slow.replicates[:1])), "too wide to judge"),
        (of(impl("mine", 1), machine=replace(MACHINE, cpu="Another")), "no unchanged peer"),
    ]:
        status, message = status_of(old, new)
        assert (status, "exp:2: mine may have regressed" in message, why in message) == (
            2,
            True,
            True,
        )
        assert "1 of your times could not" in Path("reports/made up.compare.md").read_text()
    then = replace(impl("mine@main", 1, compared_with="mine"), ours=False)
    cases = case(impl("mine", 1), then), case(greedy, then, size=2)
    shard = results(*cases, against="main", shard=Shard(1, 1, ""))
    merged = qrun("merge", write("r.json", encode(shard)))
    assert (merged.returncode, "exp:2: mine may have regressed" in merged.stderr) == (2, True)


NOISY = impl("mine", 1000, noise=0.3)


@pytest.mark.parametrize(
    ("now", "tone", "start"),
    [
        ((impl("mine", 1000), impl("mine", 500)), "faster", "No regression"),
        ((impl("mine", 1000), NOISY), "doubt", "No clear regression"),
        ((NOISY, NOISY), "doubt", "Too noisy to tell"),
        ((NOISY, impl("mine", 2000)), "fault", "1 regression"),
    ],
)
def test_a_comparison_is_green_only_if_it_leaves_no_doubt(now, tone, start):
    old = results(*(case(impl("mine", 1000), op=op) for op in "ab"))
    new = results(*(case(row, op=op) for op, row in zip("ab", now, strict=True)))
    changes = Changes(compared(old, new))
    assert (changes.tone, changes.headline[: len(start)]) == (tone, start)


def test_a_comparison_says_which_runs_were_on_a_busy_machine():
    old, new = (
        write(f"{name}.json", encode(run_of(1000, conditions=Conditions(other_cores=cores))))
        for name, cores in (("old", 1.5), ("new", 0.9))
    )
    printed = qrun("compare", old, new).stdout
    pages = (Path(f"reports/made up.compare.{kind}").read_text() for kind in ("html", "md"))
    for text in (printed, *pages):
        assert "In old.json, the machine was busy: other programs used 1.5 cores." in text
        assert "In new.json, the machine was busy: other programs used 0.9 cores." in text
