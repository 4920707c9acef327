from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from curiobench import CuriobenchError, LogRange, registry
from curiobench.config.method import resolve_method
from curiobench.config.trials import make_outer_trials, make_trials
from curiobench.registry.tuning import SEARCHES

PLUGIN = """
from dataclasses import dataclass
import curiobench

class Mine(curiobench.Bonus):
    search_space = {search_space}

    @dataclass(frozen=True)
    class Settings:
        size: int = 8
        gamma: float = 0.5
        percentile: float = 90.0

    def reward(self, batch):
        return batch.done.float()
"""


def get_values(method, key, search=SEARCHES["maze"]):
    return [dict(trial.changes)[key] for trial in make_trials(resolve_method(method), search)]


def write_plugin(directory, search_space):
    (directory / "mine.py").write_text(PLUGIN.format(search_space=search_space))
    return f"ppo+{directory}/mine.py:Mine"


@pytest.mark.slow
def test_every_method_gets_same_trial_count_and_weights():
    assert len(make_trials(resolve_method("ppo"), SEARCHES["maze"])) == 24
    expected = get_values("ppo+rnd", "agent.bonus_weight")
    assert len(expected) == 24
    for bonus in registry.BONUSES:
        assert get_values(f"ppo+{bonus}", "agent.bonus_weight") == expected


def test_trials_cover_ranges_and_choices_evenly():
    weights = get_values("ppo+icm", "agent.bonus_weight")
    counts, _ = np.histogram(weights, np.geomspace(0.0002, 0.05, 5))
    assert counts.tolist() == pytest.approx([6] * 4, abs=1)
    assert list(Counter(get_values("ppo+icm", "agent.bonus_scaling")).values()) == [8] * 3


@pytest.mark.parametrize(
    ("winner", "expected"),
    [
        ("bonus_gamma=0.95,bonus.epochs=1", []),
        ("bonus_gamma=0.95,bonus.epochs=4", ["bonus_gamma=0.95,bonus.epochs=8"]),
        (
            "bonus_gamma=0.9,bonus.epochs=4",
            ["bonus_gamma=0.8,bonus.epochs=4", "bonus_gamma=0.9,bonus.epochs=8"],
        ),
    ],
)
def test_outer_trials_extend_each_edge_of_winner(winner, expected):
    space = {"agent.bonus_gamma": (0.9, 0.95, 0.99), "bonus.epochs": (1, 2, 4)}
    search = replace(SEARCHES["maze"], with_bonus=space)
    trials = make_outer_trials(resolve_method("ppo+rnd"), search, f"ppo+rnd[{winner}]")
    assert [trial.label for trial in trials] == [f"ppo+rnd[{text}]" for text in expected]


@pytest.mark.parametrize("search_space", ["{'bonus_gamma': (0.5, 0.6)}", "{'bonus_gamma': (0.9,)}"])
def test_outer_trials_keep_bonus_within_own_range(search_space, tmp_path):
    method = resolve_method(write_plugin(tmp_path, search_space))
    search = replace(SEARCHES["maze"], with_bonus={"agent.bonus_gamma": (0.9, 0.99)})
    assert make_outer_trials(method, search, make_trials(method, search)[0].label) == []


def test_small_space_is_enumerated_in_order():
    assert get_values("ppo+rnd", "agent.bonus_weight", SEARCHES["agents"]) == [0.02, 0.005, 0.08]


def test_setting_in_label_stays_fixed():
    assert set(get_values("ppo+rnd[bonus_gamma=0.5]", "agent.bonus_gamma")) == {0.5}


def test_bonus_adds_own_ranges_without_more_trials(tmp_path):
    method = write_plugin(tmp_path, "{'size': curiobench.LogRange(4, 64), 'gamma': (0.1, 0.2)}")
    sizes = get_values(method, "bonus.size")
    assert len(sizes) == 24
    assert 4 <= min(sizes) < 6
    assert 48 < max(sizes) <= 64
    assert set(get_values(method, "bonus.gamma")) == {0.1, 0.2}
    assert len(get_values(method, "bonus.size", SEARCHES["agents"])) == 3


def test_own_setting_with_built_in_name_is_not_searched(tmp_path):
    trials = make_trials(resolve_method(write_plugin(tmp_path, "{}")), SEARCHES["maze"])
    assert {key.partition(".")[0] for trial in trials for key, _ in trial.changes} == {"agent"}


@pytest.mark.parametrize(
    ("search_space", "cause"),
    [("{'sise': (1, 2)}", "in search_space: 'sise'"), ("{'size': 3}", "got 3")],
)
def test_invalid_search_space_is_rejected(search_space, cause, tmp_path):
    with pytest.raises(CuriobenchError, match=cause):
        get_values(write_plugin(tmp_path, search_space), "bonus.size")


def test_search_without_applicable_setting_is_rejected():
    search = replace(SEARCHES["maze"], without_bonus={"agent.clip": (0.1, 0.2)})
    with pytest.raises(CuriobenchError, match="dqn has none of the settings"):
        make_trials(resolve_method("dqn"), search)


def test_log_range_rejects_zero():
    with pytest.raises(CuriobenchError, match="0 < low < high"):
        LogRange(0, 1)
