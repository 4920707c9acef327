"""Measure the reference scores of the generated mazes: a uniform and a shortest-path policy.

python benchmarks/doom_maze_scores.py RANDOM_EPISODES SHORTEST_PATH_EPISODES TASK...
"""

import sys
from contextlib import closing
from math import atan2, degrees

import numpy as np
from vizdoom import GameVariable

from curiobench.envs.base import make_env
from curiobench.envs.doom_maze.env import EPISODE_STEPS, TURN_DEGREES
from curiobench.envs.doom_maze.layout import CELL_SIZE, get_centre, list_neighbours
from curiobench.registry import find_task

FORWARD, LEFT, RIGHT, FORWARD_LEFT, FORWARD_RIGHT = 0, 4, 5, 6, 7


def select_shortest_path_action(env):
    """Steer to the centre of the next cell on a shortest path. It reads the true pose and map."""
    x, y = env.position
    distances = env.layout.goal_distances
    cell = (int(x // CELL_SIZE), int(y // CELL_SIZE))
    candidates = [other for other in (cell, *list_neighbours(cell)) if other in distances]
    target_x, target_y = get_centre(min(candidates, key=distances.get))
    bearing = degrees(atan2(target_y - y, target_x - x))
    error = (bearing - env.engine.get_game_variable(GameVariable.ANGLE) + 180) % 360 - 180
    if abs(error) <= TURN_DEGREES / 2:
        return FORWARD
    if abs(error) <= 3 * TURN_DEGREES:
        return FORWARD_LEFT if error > 0 else FORWARD_RIGHT
    return LEFT if error > 0 else RIGHT


def run_episode(env, seed, select_action):
    """Return the episode's return and its number of visited tiles."""
    env.reset(seed)
    episode_return, tiles = 0.0, set()
    for _ in range(EPISODE_STEPS):
        episode_return += env.step(select_action(env))[1]
        tiles.add(env.position_id)
    return episode_return, len(tiles)


def print_scores(task, random_episodes, shortest_path_episodes):
    rng = np.random.default_rng(0)
    policies = {
        "random": (lambda env: rng.integers(env.action_space.n), random_episodes),
        "shortest path": (select_shortest_path_action, shortest_path_episodes),
    }
    with closing(make_env(task, 1, np.random.SeedSequence(0))) as vector_env:
        for name, (select_action, episode_count) in policies.items():
            returns, tiles = np.transpose(
                [run_episode(vector_env.envs[0], s, select_action) for s in range(episode_count)]
            )
            error = returns.std(ddof=1) / episode_count**0.5
            print(
                f"{task.id}, {name}: {returns.mean():.3g} ± {error:.2g} goals, success "
                f"{np.mean(returns > 0):.3g}, {tiles.mean():.0f} tiles",
                flush=True,
            )


if __name__ == "__main__":
    for task_id in sys.argv[3:]:
        print_scores(find_task(task_id), int(sys.argv[1]), int(sys.argv[2]))
