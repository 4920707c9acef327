"""The fixed maze: one level and goal, with the three spawn rules of the ICM paper's design."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from curiobench.envs.minigrid import kernel
from curiobench.envs.minigrid.env import LevelBankEnv
from curiobench.envs.minigrid.loading import load_bank
from curiobench.registry.records import Density

type Position = tuple[int, int]

SPARSE_PATH_FRACTION = 0.6  # of the path from the goal to the level's own start


def compute_goal_distances(tiles: np.ndarray) -> dict[Position, int]:
    """Return the number of moves to the goal from each tile that is connected to it."""
    objects = tiles & kernel.OBJECT_MASK
    queue = [find_goal(tiles)]
    distances = {queue[0]: 0}
    for position in queue:
        for neighbour in _list_neighbours(position):
            if neighbour not in distances and objects[neighbour] != kernel.WALL:
                distances[neighbour] = distances[position] + 1
                queue.append(neighbour)
    return distances


def find_goal(tiles: np.ndarray) -> Position:
    x, y = np.argwhere(tiles & kernel.OBJECT_MASK == kernel.GOAL)[0].tolist()
    return x, y


def _list_neighbours(position: Position) -> list[Position]:
    x, y = position
    return [(x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1)]


def _select_spawns(tiles: np.ndarray, start: Position, spawn: Density) -> list[Position]:
    distances = compute_goal_distances(tiles)
    if spawn == "dense":
        return [position for position in distances if tiles[position] == kernel.EMPTY]
    path = [start]
    while distances[path[-1]]:
        path.append(min(_list_neighbours(path[-1]), key=lambda at: distances.get(at, tiles.size)))
    distance = {"sparse": SPARSE_PATH_FRACTION, "very-sparse": 1.0}[spawn] * distances[start]
    candidates = [position for position in path if tiles[position] == kernel.EMPTY]
    return [min(candidates, key=lambda position: abs(distances[position] - distance))]


class Maze(LevelBankEnv):
    """The level that `level_seed` generates, without its outer padding. The heading is random."""

    def __init__(
        self, seeds: Sequence[int], level: str, level_seed: int, spawn: Density, **options: Any
    ) -> None:
        bank = load_bank(level)
        tiles = bank.tiles[level_seed]
        occupied = np.argwhere(tiles != kernel.EMPTY)
        (left, top), (right, bottom) = occupied.min(axis=0), occupied.max(axis=0)
        self._tiles = tiles[left : right + 1, top : bottom + 1]
        start_x, start_y = (bank.starts[level_seed, :2] - (left, top)).tolist()
        self._spawns = _select_spawns(self._tiles, (start_x, start_y), spawn)
        starts = [(x, y, direction) for x, y in self._spawns for direction in range(4)]
        bank = replace(
            bank,
            tiles=np.repeat(self._tiles[None], len(starts), axis=0),
            starts=np.array(starts, np.int16),
        )
        super().__init__(seeds, bank, **options)

    def get_walls(self) -> list[tuple[float, float, float, float]]:
        """Return the edges between reachable tiles and walls. Tile (x, y) spans x to x + 1."""
        reachable = compute_goal_distances(self._tiles)
        return [
            (max(x, wall_x), max(y, wall_y), min(x, wall_x) + 1, min(y, wall_y) + 1)
            for x, y in reachable
            for wall_x, wall_y in _list_neighbours((x, y))
            if (wall_x, wall_y) not in reachable
        ]

    def get_landmarks(self) -> dict[str, list[tuple[float, float]]]:
        landmarks = {"spawn": self._spawns, "goal": [find_goal(self._tiles)]}
        return {
            name: [(x + 0.5, y + 0.5) for x, y in positions]
            for name, positions in landmarks.items()
        }
