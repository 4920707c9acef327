"""Differential tests of the compiled step and view against the `minigrid` package."""

import gymnasium
import numpy as np
import pytest
from minigrid.core.world_object import Ball, Box, Door, Floor, Key, Lava, Wall

from curiobench.envs.minigrid.bank import BANK_SEEDS, LevelBank
from curiobench.envs.minigrid.env import LevelBankEnv
from curiobench.envs.minigrid.generation import encode_grid, generate_bank
from curiobench.envs.minigrid.loading import load_bank
from curiobench.registry.tasks import MINIGRID_LEVELS
from helpers.minigrid_reference import (
    assert_same_episode,
    make_reference,
    plan_noisy_actions,
    sample_random_actions,
)

UNREGISTERED_KINDS = """BlockedUnlockPickup DistShift Empty FourRooms KeyCorridor LavaCrossing
LavaGap LockedRoom Maze MultiRoom ObstructedMaze Playground SimpleCrossing Unlock"""
UNREGISTERED_PREFIXES = tuple(f"MiniGrid-{kind}" for kind in UNREGISTERED_KINDS.split())


def make_single_level_env(level, seed, **options):
    return LevelBankEnv([0], load_bank(level).select_seeds(range(seed, seed + 1)), **options)


@pytest.mark.parametrize("level", MINIGRID_LEVELS)
@pytest.mark.slow
def test_step_matches_the_package_on_successful_episodes(level):
    rng, rewards = np.random.default_rng(0), []
    for seed in (0, 1, BANK_SEEDS[-1]):
        env, reference = make_single_level_env(level, seed), make_reference(level, seed)
        rewards.append(assert_same_episode(env, reference, plan_noisy_actions, rng).reward[0])
    assert max(rewards) > 0


@pytest.mark.parametrize("level", MINIGRID_LEVELS)
@pytest.mark.slow
def test_step_matches_the_package_until_truncation(level):
    env, reference = make_single_level_env(level, 2), make_reference(level, 2)
    rng = np.random.default_rng(1)
    while not assert_same_episode(env, reference, sample_random_actions, rng).truncated[0]:
        reference.reset(seed=2)


@pytest.mark.filterwarnings("ignore:.*is out of date")
@pytest.mark.parametrize("prefix", UNREGISTERED_PREFIXES)
@pytest.mark.slow
def test_step_matches_the_package_on_unregistered_levels(prefix):
    levels = [level for level in gymnasium.registry if level.startswith(prefix)]
    rng, rewards = np.random.default_rng(0), []
    for level in sorted(set(levels) - set(MINIGRID_LEVELS))[:4]:
        env = LevelBankEnv([0], generate_bank(level, range(1)))
        for policy in (plan_noisy_actions, plan_noisy_actions, sample_random_actions):
            step = assert_same_episode(env, make_reference(level, 0), policy, rng)
            rewards.append(step.reward[0])
    assert max(rewards) > 0 or prefix == "MiniGrid-Playground"  # which has no goal


@pytest.mark.parametrize("see_through_walls", [False, True])
@pytest.mark.slow
def test_step_matches_the_package_on_random_grids(see_through_walls):
    """Every object type, in arrangements of occluders that no level generator produces."""
    factories = [
        *[lambda colour: None] * 8,
        *(Wall, Wall, Floor, Key, Key, Ball, Box, Door),
        lambda colour: Door(colour, is_open=True),
        lambda colour: Door(colour, is_locked=True),
        lambda colour: Box(colour, contains=Key("red")),
        lambda colour: Lava(),
    ]
    rng, terminations = np.random.default_rng(0), []
    for _ in range(30):
        reference = make_reference("MiniGrid-Empty-16x16-v0", 0)
        reference.see_through_walls, reference.max_steps = see_through_walls, 60
        for x, y in np.ndindex(14, 14):
            reference.grid.set(x + 1, y + 1, rng.choice(factories)(rng.choice(["red", "grey"])))
        reference.place_agent()
        starts = np.array([[*reference.agent_pos, reference.agent_dir]], np.int16)
        bank = LevelBank(np.array([encode_grid(reference)]), starts, 60, see_through_walls, "")
        step = assert_same_episode(LevelBankEnv([0], bank), reference, sample_random_actions, rng)
        terminations.append(step.terminated[0])
    assert set(terminations) == {False, True}


def test_success_on_the_last_step_is_a_termination():
    env = LevelBankEnv([0], generate_bank("MiniGrid-Empty-5x5-v0", range(1)))
    *_, step = (env.step(np.array([action])) for action in [6] * 95 + [2, 2, 1, 2, 2])
    assert (step.terminated[0], step.truncated[0]) == (True, False)
    assert step.reward[0] == pytest.approx(0.1)


def test_planes_encoding_matches_the_package_view():
    # (object, state) of empty, wall, open, closed and locked door, key, ball and box
    planes = [(1, 0), (2, 0), (4, 0), (4, 1), (4, 2), (5, 0), (6, 0), (7, 0)]

    def encode_planes(image):
        rows = [
            [(code, state) == plane for plane in planes] + [0.1 * colour if code > 2 else 0]
            for code, colour, state in image.reshape(-1, 3).tolist()
        ]
        return np.array(rows, np.float32).ravel()

    level = "MiniGrid-ObstructedMaze-2Dlh-v0"
    env = make_single_level_env(level, 0, encoding="planes")
    reference, rng = make_reference(level, 0), np.random.default_rng(0)
    step = assert_same_episode(env, reference, plan_noisy_actions, rng, encode_planes)
    assert step.terminated[0]
    assert step.next_obs[0] in env.observation_space


def test_render_matches_the_package():
    level = "MiniGrid-KeyCorridorS3R2-v0"
    env, reference = make_single_level_env(level, 0), make_reference(level, 0)
    for action in plan_noisy_actions(reference, np.random.default_rng(0)):
        env.step(np.array([action]))
        reference.step(action)
    np.testing.assert_array_equal(env.render(), reference.get_frame())
