import numpy as np
import pytest

from curiobench.envs.base import make_env
from curiobench.envs.minigrid.bank import TRAINING_SEEDS
from curiobench.envs.minigrid.kernel import DIRECTION, X, Y
from curiobench.envs.minigrid.loading import load_bank
from curiobench.envs.minigrid.maze import compute_goal_distances
from curiobench.registry import TASKS
from curiobench.registry.tasks import MAZE
from helpers.minigrid_reference import assert_same_episode, make_reference, plan_noisy_actions

LEVEL, LEVEL_SEED = MAZE[0].options["level"], MAZE[0].options["level_seed"]
MAP = """
#####..
#   #..
#   #..
# G #..
###D###
..#   #
..#   #
..#   #
.###D##
.#  S#.
.#   #.
.#   #.
.##D##.
.#V  #.
.#   #.
.#####.
"""  # G: goal, D: door, S: the sparse spawn, V: the very sparse spawn


def find_tiles(symbols):
    rows = MAP.strip().splitlines()
    return {(x, y) for y, row in enumerate(rows) for x, tile in enumerate(row) if tile in symbols}


def make_maze(task, num_envs=1):
    return make_env(TASKS[task], num_envs, np.random.SeedSequence(0))


@pytest.mark.slow
def test_maze_is_the_first_level_with_at_least_the_median_path():
    bank = load_bank(LEVEL).select_seeds(TRAINING_SEEDS)
    lengths = np.array(
        [
            compute_goal_distances(tiles)[x, y]
            for tiles, (x, y, _) in zip(bank.tiles, bank.starts.tolist(), strict=True)
        ]
    )  # raises KeyError if a goal is unreachable
    assert np.flatnonzero(lengths >= np.median(lengths))[0] == LEVEL_SEED


@pytest.mark.parametrize(
    ("task", "symbols"),
    [
        ("maze-dense", " SV"),
        ("maze-sparse", "S"),
        ("maze-noisy-tv", "S"),
        ("maze-very-sparse", "V"),
    ],
)
def test_maze_spawns_on_the_expected_tiles_in_every_direction(task, symbols):
    env = make_maze(task, 300)
    agents = env.simulation.agents
    assert set(map(tuple, agents[:, [X, Y]].tolist())) == find_tiles(symbols)
    assert set(agents[:, DIRECTION]) == {0, 1, 2, 3}
    landmarks = env.get_landmarks()
    assert {(x - 0.5, y - 0.5) for x, y in landmarks["spawn"]} == find_tiles(symbols)
    assert {(x - 0.5, y - 0.5) for x, y in landmarks["goal"]} == find_tiles("G")


@pytest.mark.parametrize("task", MAZE, ids=lambda task: task.id)
def test_maze_matches_the_uncropped_level_of_the_package(task):
    env, rng, rewards = make_maze(task.id), np.random.default_rng(0), []
    for _ in range(8):
        reference = make_reference(LEVEL, LEVEL_SEED)
        offset = np.min([room.top for room in reference.rooms], axis=0)
        reference.agent_pos = tuple(env.simulation.agents[0, [X, Y]] + offset)
        reference.agent_dir = int(env.simulation.agents[0, DIRECTION])
        step = assert_same_episode(env, reference, plan_noisy_actions, rng, offset=offset)
        rewards.append(step.reward[0])
    assert max(rewards) > 0


def test_maze_walls_outline_the_rooms_and_leave_the_doors_open():
    walls = make_maze("maze-sparse").get_walls()
    # Three 3×3 rooms and one 3×2 room; a door removes two edges and adds two.
    assert len(set(walls)) == 3 * 12 + 10
    assert {(1, 1, 2, 1), (1, 1, 1, 2), (3, 4, 3, 5), (4, 4, 4, 5)} <= set(walls)
    assert (3, 4, 4, 4) not in walls
