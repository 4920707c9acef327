"""Workers are distributed over the cores, also across sweeps."""

import os
from contextlib import ExitStack

import pytest

from curiobench.runner.cpu_affinity import pin_to_least_loaded_core

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")


@pytest.mark.parametrize("has_quota", [False, True])
def test_pinning_uses_one_core_unless_under_a_quota(monkeypatch, has_quota):
    cores = os.sched_getaffinity(0)
    usable_count = len(cores) - 1 if has_quota else len(cores)
    monkeypatch.setattr("curiobench.runner.cpu_affinity.count_usable_cores", lambda: usable_count)
    with pin_to_least_loaded_core():
        assert len(os.sched_getaffinity(0)) == (len(cores) if has_quota else 1)
    assert os.sched_getaffinity(0) == cores


def test_pinning_selects_core_that_other_runs_released(monkeypatch):
    # Core numbers that are unique to this process, so that no real worker holds one.
    first, second = cores = 2 * os.getpid() + 10_000, 2 * os.getpid() + 10_001
    affinities = []
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(cores))
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, cores: affinities.append(cores))
    monkeypatch.setattr("curiobench.runner.cpu_affinity.count_usable_cores", lambda: 2)
    with ExitStack() as lasting:
        with pin_to_least_loaded_core(), pin_to_least_loaded_core():
            lasting.enter_context(pin_to_least_loaded_core())
        assert affinities[:3] == [{first}, {second}, {first}]
        with pin_to_least_loaded_core():
            assert affinities[-1] == {second}
