"""Frozen settings whose values follow from a paper or from a measurement."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

from curiobench import registry
from curiobench.envs.doom import MyWayHome
from curiobench.registry.hyperparameters import get_frozen_settings
from helpers.training import make_cell


@pytest.mark.parametrize("agent", ["a2c", "ppo"])
def test_icm_pixels_paper_weight_accounts_for_pixel_scale(agent):
    weight = get_frozen_settings("vizdoom-paper", agent, "icm-pixels")["agent.bonus_weight"]
    # The same prediction error of one grey level, on our scale and on the authors'.
    assert weight / MyWayHome.pixel_std**2 == pytest.approx(0.5 / 255**2, rel=0.01)


ROOT = Path(__file__).parents[2]
TUNED_TASKS = {"maze": "maze-sparse", "minigrid": "keycorridor-sparse"}


def get_settings(method, task="maze-sparse"):
    return make_cell(task, method, tiny=False).settings


def read_winners(family):
    trials = pd.read_csv(ROOT / f"baselines/tuning/{family}.csv")
    return trials.groupby("method")["trial"].first().to_dict()


@pytest.mark.parametrize(("family", "task"), TUNED_TASKS.items())
def test_settings_are_best_stored_trials(family, task):
    for method, trial in read_winners(family).items():
        assert get_settings(method, task) == get_settings(trial, task)


@pytest.mark.parametrize(
    ("family", "experiment"), [("maze", "maze-density"), ("maze", "quick"), ("minigrid", "quick")]
)
def test_every_method_of_experiment_has_had_the_search(family, experiment):
    assert read_winners(family).keys() >= set(registry.EXPERIMENTS[experiment].methods)


@pytest.mark.parametrize("bonus", ["re3", f"{ROOT}/examples/my_bonus.py:FirstSight"])
def test_bonus_does_not_inherit_settings_of_agent_alone(bonus):
    assert get_settings("ppo")["agent"].entropy_weight == 0.0035
    assert get_settings(f"ppo+{bonus}")["agent"].entropy_weight == 0.01


@pytest.mark.parametrize("family", TUNED_TASKS)
def test_docs_show_stored_trials(family):
    script = runpy.run_path(ROOT / "scripts/format_tuning_table.py")
    table = script["format_tuning_table"](ROOT / f"baselines/tuning/{family}.csv")
    assert table in (ROOT / "docs/baselines.md").read_text()
