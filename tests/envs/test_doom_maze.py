"""The generated mazes: their layouts, and their episodes on the real engine."""

import runpy
from collections import Counter
from contextlib import closing
from math import dist
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from vizdoom import GameVariable

from curiobench.envs.base import make_env
from curiobench.envs.doom_maze import env as maze_env
from curiobench.envs.doom_maze import wad
from curiobench.envs.doom_maze.layout import (
    ROOM_COUNT,
    SIDE,
    ZONE_COUNT,
    generate_layout,
    get_centre,
)
from curiobench.learning.serialisation import deserialise, serialise
from curiobench.places import place_cell
from curiobench.registry import BONUSES, TASKS
from helpers.sweeps import find_engine_leaks
from helpers.training import make_cell

FORWARD, BACKWARD, STRAFE_LEFT, STRAFE_RIGHT, LEFT, RIGHT, FORWARD_LEFT, FORWARD_RIGHT = range(8)
SCRIPT = Path(__file__).parents[2] / "benchmarks/doom_maze_scores.py"
select_shortest_path_action = runpy.run_path(SCRIPT)["select_shortest_path_action"]


def open_task(task, env_count=1):
    return closing(make_env(TASKS[task], env_count, np.random.SeedSequence(0)))


def get_heading(env):
    return env.engine.get_game_variable(GameVariable.ANGLE)


def walk_to_goal(env):
    """Return the last screen before the respawn, and the result of the step that caused it."""
    for _ in range(maze_env.EPISODE_STEPS):
        position, screen = env.position, env.render()
        result = env.step(select_shortest_path_action(env))
        if dist(position, env.position) > 50:
            assert dist(position, get_centre(env.layout.goal)) < maze_env.GOAL_RADIUS + 30
            return screen, result
        assert result[1] == 0
    pytest.fail(f"The player did not reach the goal {env.layout.goal} from {env.position}.")


@pytest.mark.parametrize("min_goal_distance", [2, 10])
def test_layout_connects_every_cell_to_goal_and_keeps_spawns_distant(min_goal_distance):
    floor_plans = set()
    for seed in range(100):
        layout = generate_layout(np.random.default_rng(seed), min_goal_distance)
        cells = list(layout.zones)
        coordinates = np.array(cells)
        is_adjacent = np.abs(coordinates[:, None] - coordinates).sum(-1) == 1
        distances = shortest_path(is_adjacent, unweighted=True, indices=cells.index(layout.goal))
        assert layout.goal_distances == dict(zip(cells, distances, strict=True))
        assert 1 <= coordinates.min() <= coordinates.max() <= SIDE - 2
        zone_sizes = Counter(layout.zones.values())
        assert [zone_sizes[room] for room in range(ROOM_COUNT)] == [9] * ROOM_COUNT
        assert max(zone_sizes) < ZONE_COUNT
        assert all(layout.zones[cell] < ROOM_COUNT for cell in (layout.goal, *layout.spawns))
        assert min(layout.goal_distances[cell] for cell in layout.spawns) >= min_goal_distance
        floor_plans.add(frozenset(cells))
    assert len(floor_plans) == 100


@pytest.mark.parametrize("bonus", [bonus for bonus in BONUSES if bonus != "ec-transfer"])
def test_doommaze_settings_select_patch_encoder_for_agent_and_bonus(bonus):
    settings = make_cell("doommaze-sparse", f"ppo+{bonus}", tiny=False).settings
    assert settings["agent"].architecture == "patch"
    assert getattr(settings["bonus"], "architecture", "patch") == "patch"


@pytest.mark.slow
def test_player_walks_to_visible_goal_and_respawns_in_same_maze():
    with open_task("doommaze-very-sparse") as vector_env:
        (env,) = vector_env.envs
        for seed in range(15):
            env.reset(seed)
            layout = env.layout
            spawn_positions = [get_centre(cell) for cell in layout.spawns]
            assert tuple(env.position) in spawn_positions
            screen, (_, reward, terminated, truncated) = walk_to_goal(env)
            assert (reward, terminated, truncated) == (1, False, False)
            assert (screen > 250).mean() > 0.1 > (env.render() > 250).mean()
            assert env.layout is layout
            position = tuple(env.position)
            assert position in spawn_positions
            assert place_cell(env.position_id) == (position[0] // 30, position[1] // 30)
            env.step(LEFT)
            assert tuple(env.position) == position  # no velocity remains


@pytest.mark.slow
def test_no_reward_task_respawns_without_reward_and_truncates_after_512_steps():
    with open_task("doommaze-no-reward") as vector_env:
        (env,) = vector_env.envs
        assert walk_to_goal(env)[1][1] == 0
        env.reset(0)
        first_layout = env.layout
        steps = [vector_env.step(np.array([select_shortest_path_action(env)])) for _ in range(513)]
        assert env.layout.zones != first_layout.zones
    assert [t for t, step in enumerate(steps, 1) if step.truncated[0]] == [512]
    assert not any(step.reward[0] or step.terminated[0] for step in steps)


@pytest.mark.slow
def test_actions_move_and_turn_player_as_documented():
    # The direction of the displacement from the new heading, and the turn, in degrees.
    expected = {
        FORWARD: (0, 0),
        BACKWARD: (180, 0),
        STRAFE_LEFT: (90, 0),
        STRAFE_RIGHT: (-90, 0),
        LEFT: (None, 15),
        RIGHT: (None, -15),
        FORWARD_LEFT: (0, 15),
        FORWARD_RIGHT: (0, -15),
    }
    with open_task("doommaze-sparse") as vector_env:
        (env,) = vector_env.envs
        assert vector_env.action_space.n == len(expected)
        for action, (direction, turn) in expected.items():
            env.reset(0)
            start, heading = complex(*env.position), get_heading(env)
            env.step(action)
            assert (get_heading(env) - heading + 180) % 360 - 180 == pytest.approx(turn, abs=0.1)
            displacement = 0
            if direction is not None:
                displacement = 9.2 * np.exp(1j * np.radians(heading + turn + direction))
            assert complex(*env.position) - start == pytest.approx(displacement, abs=0.3)


@pytest.mark.slow
def test_every_texture_is_static_and_distinct(monkeypatch):
    """The engine draws one placeholder for every unknown name, which the first case shows."""
    cases = [("UNKNOWN", "UNKNOWN")]
    cases += [(wall, "UNKNOWN") for wall in wad.WALL_TEXTURES]
    cases += [("UNKNOWN", floor) for floor in wad.FLOOR_TEXTURES]
    screens = set()
    with open_task("doommaze-noisy-tv") as vector_env:
        (env,) = vector_env.envs
        for wall, floor in cases:
            monkeypatch.setattr(wad, "WALL_TEXTURES", (wall,) * ZONE_COUNT)
            monkeypatch.setattr(wad, "FLOOR_TEXTURES", (floor,))
            env.reset(2)
            screen = env.engine.get_state().screen_buffer.tobytes()
            for _ in range(5):  # Doom's animations have 8 tics a frame
                env.engine.make_action([0] * 5, 4)
                assert env.engine.get_state().screen_buffer.tobytes() == screen, (wall, floor)
            screens.add(screen)
    assert len(screens) == len(cases)


@pytest.mark.slow
def test_tv_action_redraws_only_tv_and_does_not_change_spawns():
    with open_task("doommaze-noisy-tv") as vector_env:
        (env,) = vector_env.envs
        env.reset(0)
        walk_to_goal(env)
        expected_spawn = (env.position, get_heading(env))
        env.reset(0)
        before = env.render()
        assert not before[60:, 80:].any()
        env.step(vector_env.tv_action)
        tv = env.render()[60:, 80:]
        is_changed = (env.render() != before).any(-1)
        assert is_changed.sum() == is_changed[60:, 80:].sum() > 0.98 * 60 * 80
        walk_to_goal(env)
        assert (env.position, get_heading(env)) == expected_spawn
        np.testing.assert_array_equal(env.render()[60:, 80:], tv)


@pytest.mark.slow
def test_restore_replays_respawns_exactly_and_close_removes_maps(tmp_path, monkeypatch):
    # The engine's console must not split or lower-case the directory's path.
    directory = tmp_path / "Temporary files"
    directory.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(directory))
    rng = np.random.default_rng(0)
    with open_task("doommaze-noisy-tv", 2) as original, open_task("doommaze-noisy-tv", 2) as copy:

        def select_actions():
            return np.array([select_shortest_path_action(original.envs[0]), rng.integers(9)])

        rewards = [original.step(select_actions()).reward[0] for _ in range(512 + 200)]
        assert sum(rewards[512:]) > 0
        copy.restore(deserialise(serialise(original.snapshot())))
        np.testing.assert_array_equal(copy.obs, original.obs)
        for _ in range(320):
            actions = select_actions()
            np.testing.assert_equal(copy.step(actions), original.step(actions))
        assert list(directory.glob("*/*.wad"))
    assert not find_engine_leaks(directory)
    assert not list(directory.iterdir())
