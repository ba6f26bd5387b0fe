"""Findings are typed values, and each kind has a sentence in the file named as its rule's is."""

from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules

import pytest
from made_up_results import case, impl, results

from qrun.runner.analyse import findings
from qrun.runner.analyse.analysis import Analysis
from qrun.runner.analyse.findings import Finding
from qrun.runner.analyse.findings.costs import KeyCost
from qrun.runner.analyse.keys import CaseKeys
from qrun.runner.analyse.pareto import pareto_front
from qrun.runner.analyse.ranking import all_rules, top_findings
from qrun.runner.report import sentences
from qrun.runner.report.advice import writer_of


def file_names(package):
    return [module.name for module in iter_modules(package.__path__)]


@pytest.mark.parametrize("name", file_names(findings))
def test_every_kind_of_finding_has_its_sentence_in_the_file_of_the_same_name(name):
    module = import_module(f"{findings.__name__}.{name}")
    assert any(rule.__module__ == module.__name__ for rule in all_rules()), (
        f"runner/analyse/findings/{name}.py has no function marked @rule"
    )
    for kind in vars(module).values():
        if (
            isinstance(kind, type)
            and issubclass(kind, Finding)
            and kind.__module__ == module.__name__
        ):
            assert writer_of(kind).__module__ == f"{sentences.__name__}.{name}"


@pytest.mark.parametrize("name", file_names(sentences))
def test_every_file_of_sentences_has_a_file_of_rules(name):
    assert name in file_names(findings), f"runner/analyse/findings/{name}.py is missing"


@pytest.mark.parametrize("file", ["costs", "a_new_file"])
def test_a_finding_without_a_sentence_says_where_to_write_one(file):
    @dataclass(frozen=True)
    class Unworded(Finding):
        pass

    Unworded.__module__ = f"{findings.__name__}.{file}"
    with pytest.raises(NotImplementedError) as raised:
        writer_of(Unworded)
    assert f"@sentence_for(Unworded) to runner/report/sentences/{file}.py" in str(raised.value)


def test_a_finding_holds_its_facts():
    made_up = results(case(impl("mine", 1000)), case(impl("mine", 3000), orders="F"))
    ((rule, cost),) = top_findings(Analysis(made_up))
    assert (rule, type(cost)) == ("layout_costs", KeyCost)
    ((label, slow, fast, factor),) = cost.slowdowns
    assert (cost.key, label, slow.number, fast.number) == ("orders", "mine", 1, 0)
    assert factor.value == pytest.approx(3)


def test_sweep_keys_are_read_as_typed_values():
    written = {"shapes": "8x1/scalar", "dtypes": "int8/<U3", "axes": "-1,0", "strides": "-2/1"}
    keys = CaseKeys(case(impl("f", 1), op="a/k.py:f", inplace="true", **written).keys)
    assert (keys.is_users_op, keys.op_name, keys.is_in_place) == (True, "f", True)
    assert (keys.shapes, keys.dtypes, keys.axes) == (((8, 1), "scalar"), ("int8", "<U3"), (-1, 0))
    assert keys.broadcast_pattern == ((False, True), (True,))
    assert [keys.stride_of(operand) for operand in range(3)] == [-2, 1, -2]


def test_the_pareto_front_keeps_trade_offs_and_ties():
    points = [(1, 5), (2, 4), (2, 7), (2, 7), (3, 7)]
    is_cheaper, is_better = (lambda a, b: a[0] < b[0]), (lambda a, b: a[1] > b[1])
    assert pareto_front(points, is_cheaper, is_better) == [(1, 5), (2, 7), (2, 7)]
    assert pareto_front(points, is_better) == [(2, 7), (2, 7), (3, 7)]
