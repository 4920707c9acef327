"""What a run records about its environment: TV actions, the floor plan, and resumed episodes."""

import numpy as np
import pandas as pd
import pytest

from curiobench.learning.serialisation import serialise
from helpers.training import make_trainer, train_rollouts


def get_metric(trainer, name):
    metrics = pd.DataFrame(trainer.build_tables()["metrics"])
    return metrics[metrics["name"] == name]


@pytest.mark.parametrize(
    ("task", "tv_action"),
    [
        ("keycorridor-noisy-tv", 6),
        ("maze-noisy-tv", 6),
        pytest.param("vizdoom-noisy-tv", 4, marks=pytest.mark.slow),
    ],
)
def test_tv_action_fraction_is_the_fraction_of_steps_with_that_action(task, tv_action, monkeypatch):
    with make_trainer(task, "random") as trainer:
        taken_actions, step = [], trainer.env.step

        def record_actions(actions):
            taken_actions.append(actions.copy())
            return step(actions)

        monkeypatch.setattr(trainer.env, "step", record_actions)
        train_rollouts(trainer, 2)
        expected = np.mean(np.array(taken_actions) == tv_action)
        rows = get_metric(trainer, "tv_action_fraction")
    assert expected > 0
    assert rows[["x", "x_unit", "value"]].to_numpy().tolist() == [[128, "steps", expected]]


def test_tv_action_fraction_is_absent_without_a_tv():
    with make_trainer("maze-sparse", "random") as trainer:
        trainer.advance()
        assert get_metric(trainer, "tv_action_fraction").empty


@pytest.mark.parametrize(
    ("task", "spawn_count", "first_spawn", "goal"),
    [
        ("maze-sparse", 1, [4.5, 9.5], [2.5, 3.5]),
        pytest.param("vizdoom-dense", 17, [240, -176], [1040, -352], marks=pytest.mark.slow),
        pytest.param("vizdoom-very-sparse", 1, [544, -672], [1040, -352], marks=pytest.mark.slow),
    ],
)
def test_run_records_walls_spawns_and_goal(task, spawn_count, first_spawn, goal):
    with make_trainer(task, "random") as trainer:
        spawns = get_metric(trainer, "spawn").pivot(index="x", columns="key", values="value")
        assert len(spawns) == spawn_count
        assert spawns.iloc[0].tolist() == first_spawn
        assert get_metric(trainer, "goal")["value"].tolist() == goal
        assert set(get_metric(trainer, "wall")["key"]) == {"x1", "y1", "x2", "y2"}


def test_restore_from_another_simulator_discards_the_running_episodes():
    with make_trainer("keycorridor-very-sparse", "random") as trainer:
        train_rollouts(trainer, 2)  # 64 steps in each of 2 environments
        snapshot = trainer.snapshot() | {"envs": [serialise({"_clock": 64})]}
    with make_trainer("keycorridor-very-sparse", "random") as trainer:
        trainer.restore(snapshot)
        train_rollouts(trainer, 9)
        episodes = trainer.build_tables()["episodes"]
    # One step truncates the interrupted episodes, and whole ones of 270 steps follow.
    assert episodes["length"].tolist() == [270, 270]
    assert episodes["step"].tolist() == [2 * (64 + 1 + 270)] * 2
