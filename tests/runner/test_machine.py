"""When the machine's limits are reused, and when they are measured again."""

import time
from dataclasses import replace
from pathlib import Path

import pytest
from made_up_results import LIMITS

from qrun.runner.core.records import Conditions
from qrun.runner.machine import conditions, describe


class FakeMachine:
    def __init__(self):
        self.measurements, self.looks_quiet, self.other_cores = 0, True, 0.0

    def measure(self, *_):
        self.measurements += 1
        return replace(LIMITS, call_ns=self.measurements)

    def limits(self):
        return describe.describe_machine(self.measure, print).limits


@pytest.fixture
def machine(monkeypatch, tmp_path):
    fake = FakeMachine()
    monkeypatch.setenv("QRUN_CACHE_DIR", str(tmp_path / "cache"))
    for name in describe.TARGET_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("cpuinfo.get_cpu_info", dict)
    monkeypatch.setattr(conditions, "conditions_since", lambda _: Conditions(fake.other_cores))
    monkeypatch.setattr(conditions, "is_quiet_now", lambda: fake.looks_quiet)
    return fake


def test_busy_limits_stand_in_only_until_the_machine_is_quiet(machine):
    machine.looks_quiet, machine.other_cores = False, 1.0
    assert [machine.limits().was_busy for _ in range(3)] == [True] * 3
    assert machine.measurements == 1
    machine.looks_quiet, machine.other_cores = True, 0.0
    assert [machine.limits().was_busy for _ in range(3)] == [False] * 3
    assert machine.measurements == 2


def test_a_busy_machine_with_lulls_is_not_measured_at_every_run(machine, monkeypatch):
    machine.other_cores = 1.0
    assert [machine.limits().call_ns for _ in range(4)] == [1, 2, 2, 2]
    later = time.time() + describe.RETRY_AFTER_S + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert machine.limits().call_ns == 3


@pytest.mark.parametrize("setting", ["NUMBA_CPU_NAME", "NUMBA_OPT", ".numba_config.yaml"])
def test_each_numba_target_has_its_own_limits(machine, monkeypatch, setting):
    with monkeypatch.context() as changed:
        if setting.startswith("NUMBA"):
            changed.setenv(setting, "0")
        else:
            Path(setting).write_text("cpu_name: generic")
        assert [machine.limits().numba_settings for _ in range(2)] == [[setting]] * 2
        Path(setting).unlink(missing_ok=True)
    assert (machine.limits().numba_settings, machine.measurements) == ([], 2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b'"call_ns":1', b'"call_ns":9'),
        lambda data: b"",
    ],
)
def test_a_damaged_file_is_rebuilt(machine, damage):
    machine.limits()
    (path,) = Path("cache/machines").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [machine.limits().call_ns for _ in range(2)] == [2, 2]
