import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import curiobench.gym  # noqa: F401
from curiobench.registry import TASKS

REGISTERED = [task for task in TASKS.values() if f"curiobench/{task.id}-v0" in gymnasium.registry]
# Tasks of one simulator and one set of options differ only in their level or game.
REPRESENTATIVE_TASKS = {(task.simulator, *task.options): task.id for task in reversed(REGISTERED)}


def make_task_env(task, **options):
    return gymnasium.make(f"curiobench/{task}-v0", **options)


def test_gymnasium_registry_has_every_deep_agent_task():
    families = {task.family for task in REGISTERED}
    assert families >= {"minigrid", "maze", "minigrid-hard", "vizdoom", "atari"}
    assert [task for task in TASKS.values() if task.family in families] == REGISTERED


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "task",
    [
        pytest.param(task, marks=[pytest.mark.slow] if TASKS[task].pixels else [])
        for task in REPRESENTATIVE_TASKS.values()
    ],
)
@pytest.mark.slow
def test_task_env_passes_gymnasium_checker(task):
    with make_task_env(task) as env:
        check_env(env.unwrapped, skip_close_check=True)
        assert env.reset(seed=0)[0] in env.observation_space


def collect_first_observations(env, seed):
    """The first observations of episodes that end, and of episodes that are abandoned."""
    observations = [env.reset(seed=seed)[0]]
    for _ in range(3):
        while not any(env.step(0)[2:4]):
            pass
        observations += [env.reset()[0], env.reset()[0]]
    return np.array(observations)


def test_task_env_seed_determines_later_episodes():
    with make_task_env("doorkey-dense") as env:
        first = collect_first_observations(env, 1)
        assert len(np.unique(first, axis=0)) > 3
        assert not np.array_equal(collect_first_observations(env, 2), first)
        np.testing.assert_array_equal(collect_first_observations(env, 1), first)


def test_task_env_rejects_invalid_steps_and_returns_empty_info():
    with make_task_env("doorkey-dense") as env:
        env.reset(seed=0)
        with pytest.raises(gymnasium.error.InvalidAction):
            env.step(7)
        while not any((result := env.step(0))[2:4]):
            assert result[4] == {}
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(0)
    env.close()
