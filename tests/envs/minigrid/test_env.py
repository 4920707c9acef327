import subprocess
import sys

import numpy as np
import pytest

from curiobench.envs.base import make_env
from curiobench.envs.minigrid.bank import HELD_OUT_SEEDS, TRAINING_SEEDS
from curiobench.envs.minigrid.kernel import MARGIN, TV_ACTION
from curiobench.envs.minigrid.loading import load_bank
from curiobench.registry import TASKS
from curiobench.registry.tasks import DOORKEY, KEYCORRIDOR, MAZE, make_held_out_task

VIEW_LENGTH = 147


def make_task_env(task, num_envs=4, seed=0):
    return make_env(TASKS[task], num_envs, np.random.SeedSequence(seed))


def run_actions(env, actions):
    """Return each field of `Step`, stacked over time."""
    return [np.array(column) for column in zip(*map(env.step, actions), strict=True)]


def measure_random_success(task, episode_count):
    env, rng = make_task_env(task.id, episode_count), np.random.default_rng(0)
    success, running = np.zeros(episode_count, bool), np.ones(episode_count, bool)
    while running.any():
        step = env.step(rng.integers(7, size=episode_count))
        success |= running & step.terminated
        running &= ~(step.terminated | step.truncated)
    return success.mean()


@pytest.mark.parametrize("series", [KEYCORRIDOR, DOORKEY, MAZE], ids=lambda tasks: tasks[0].id)
@pytest.mark.slow
def test_random_success_falls_with_density_and_matches_a_measurement(series):
    dense, sparse, very_sparse = (task.random_success for task in series)
    assert dense > 1.5 * sparse > 1.5**2 * very_sparse
    for task in series:
        expected = task.random_success
        tolerance = 3.5 * (expected / 600) ** 0.5
        assert measure_random_success(task, 600) == pytest.approx(expected, abs=tolerance)


def test_auto_reset_takes_no_step():
    env = make_task_env("keycorridor-very-sparse")
    end_steps = [t for t in range(1, 600) if env.step(np.zeros(4, int)).truncated.all()]
    assert end_steps == [270, 540]


def test_envs_of_neighbouring_seeds_sample_different_levels():
    histories = set()
    for seed in (0, 1):
        env = make_task_env("keycorridor-very-sparse", 8, seed)
        obs, *_ = run_actions(env, np.zeros((1100, 8), int))
        histories |= {history.tobytes() for history in obs.swapaxes(0, 1)}
    assert len(histories) == 16


def test_env_does_not_depend_on_the_other_envs():
    actions = np.random.default_rng(0).integers(7, size=(600, 4))
    together = run_actions(make_task_env("keycorridor-noisy-tv", 4), actions)
    alone = run_actions(make_task_env("keycorridor-noisy-tv", 1), actions[:, :1].copy())
    for actual, expected in zip(together, alone, strict=True):
        np.testing.assert_array_equal(actual[:, :1], expected)


@pytest.mark.parametrize("held_out", [False, True])
def test_levels_are_sampled_uniformly_from_the_selected_seeds(held_out):
    task = TASKS["multiroom-n6"]
    bank = load_bank(task.options["level"])
    seeds_by_layout = {tiles.tobytes(): seed for seed, tiles in enumerate(bank.tiles)}
    env = make_env(make_held_out_task(task) if held_out else task, 400, np.random.SeedSequence(0))
    grids = env.simulation.grids[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
    seeds = [seeds_by_layout[grid.tobytes()] for grid in grids]
    expected = HELD_OUT_SEEDS if held_out else TRAINING_SEEDS
    counts, _ = np.histogram(seeds, bins=4, range=(expected.start, expected.stop - 1))
    assert counts.sum() == 400
    assert counts.min() > 70


@pytest.mark.parametrize("task", ["maze-sparse", "vizdoom-dense"])
def test_make_held_out_task_returns_none_for_a_fixed_level(task):
    assert make_held_out_task(TASKS[task]) is None


@pytest.mark.parametrize("task", ["keycorridor-noisy-tv", "maze-dense", "obstructedmaze-2dlh"])
def test_restore_continues_exactly(task):
    actions = np.random.default_rng(0).integers(7, size=(1000, 4))
    env, restored = make_task_env(task), make_task_env(task)
    run_actions(env, actions[:350])
    snapshot, expected_obs = env.snapshot(), env.obs
    expected = run_actions(env, actions[350:])
    restored.restore(snapshot)
    np.testing.assert_array_equal(restored.obs, expected_obs)
    np.testing.assert_equal(run_actions(restored, actions[350:]), expected)


@pytest.mark.parametrize("actions", [[0, 0, 0], [0, 0, 0, 7], [0, -1, 0, 0]])
def test_step_rejects_invalid_actions_without_changing_state(actions):
    env = make_task_env("doorkey-dense")
    expected = env.snapshot()
    with pytest.raises(ValueError, match="action"):
        env.step(np.array(actions))
    np.testing.assert_equal(env.snapshot(), expected)


@pytest.mark.slow
def test_no_reward_task_terminates_with_zero_reward():
    env = make_task_env("keycorridor-no-reward", 512)
    rng, termination_count = np.random.default_rng(0), 0
    for _ in range(800):
        step = env.step(rng.integers(7, size=512))
        assert not step.reward.any()
        termination_count += step.terminated.sum()
    assert termination_count > 0


@pytest.mark.parametrize(
    ("task", "max_steps"), [("keycorridor-noisy-tv", 270), ("maze-noisy-tv", 80)]
)
def test_tv_changes_only_on_its_action_and_is_zero_after_reset(task, max_steps):
    env = make_task_env(task, 2)
    assert not env.obs[:, VIEW_LENGTH:].any()
    first = env.step(np.array([TV_ACTION, 0])).obs[:, VIEW_LENGTH:]
    assert first[0].mean() == pytest.approx(1, abs=0.3)  # 49 values, uniform from 0 to 2
    assert not first[1].any()
    assert (env.step(np.array([0, 0])).obs[:, VIEW_LENGTH:] == first).all()
    assert (env.step(np.array([TV_ACTION, 0])).obs[0, VIEW_LENGTH:] != first[0]).all()
    *_, last = (env.step(np.array([0, 0])) for _ in range(max_steps - 3))
    assert last.next_obs[0, VIEW_LENGTH:].any()
    assert not last.obs[0, VIEW_LENGTH:].any()


def test_tv_does_not_change_the_levels():
    actions = np.random.default_rng(0).integers(7, size=(600, 4))
    with_tv, *_ = run_actions(make_task_env("keycorridor-noisy-tv"), actions)
    without_tv, *_ = run_actions(make_task_env("keycorridor-sparse"), actions)
    np.testing.assert_array_equal(with_tv[..., :VIEW_LENGTH], without_tv)


@pytest.mark.slow
def test_registered_tasks_do_not_import_the_minigrid_package():
    script = """
import sys
import numpy as np
from curiobench.envs.base import make_env
from curiobench.registry import TASKS
for task in ("doorkey-dense", "maze-dense"):
    make_env(TASKS[task], 1, np.random.SeedSequence(0)).step(np.zeros(1, int))
assert "minigrid" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
