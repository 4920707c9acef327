"""Random floor plans: square rooms that corridors connect without any loop."""

from dataclasses import dataclass
from itertools import product

import numpy as np

type Cell = tuple[int, int]  # column and row

CELL_SIZE = 100  # in map units
SIDE = 13  # in cells, with the outer wall
ROOM_COUNT = 4  # a fifth room does not always fit
_ROOM_SIDE = 3
_CORRIDOR_ZONE_SIDE = 4
_ZONES_PER_SIDE = (SIDE - 1) // _CORRIDOR_ZONE_SIDE
ZONE_COUNT = ROOM_COUNT + _ZONES_PER_SIDE**2


@dataclass(frozen=True)
class Layout:
    """A maze, with its goal and its possible spawns.

    Attributes:
        zones: The texture zone of each floor cell. Those below `ROOM_COUNT` are the rooms.
        goal: A cell of a room.
        goal_distances: The length of each floor cell's shortest path to `goal`, in cells.
        spawns: The cells of rooms that are far enough from `goal`. There is at least one.
    """

    zones: dict[Cell, int]
    goal: Cell
    goal_distances: dict[Cell, int]
    spawns: list[Cell]


def generate_layout(rng: np.random.Generator, min_goal_distance: int) -> Layout:
    """Sample a layout whose spawns are at least `min_goal_distance` cells from the goal."""
    while True:
        rooms = _sample_rooms(rng)
        room_cells = list(rooms)
        zones = {cell: _get_corridor_zone(cell) for cell in _sample_corridors(rng, rooms)} | rooms
        goal = room_cells[rng.integers(len(room_cells))]
        distances = _compute_distances(zones, goal)
        if spawns := [cell for cell in room_cells if distances[cell] >= min_goal_distance]:
            return Layout(zones, goal, distances, spawns)


def list_neighbours(cell: Cell) -> list[Cell]:
    """Return the cells to the west, north, east and south of `cell`."""
    column, row = cell
    return [(column - 1, row), (column, row + 1), (column + 1, row), (column, row - 1)]


def get_centre(cell: Cell) -> tuple[float, float]:
    """Return the centre of `cell` in map units."""
    return (cell[0] + 0.5) * CELL_SIZE, (cell[1] + 0.5) * CELL_SIZE


def _shuffle[T](rng: np.random.Generator, items: list[T]) -> list[T]:
    return [items[index] for index in rng.permutation(len(items))]


def _sample_rooms(rng: np.random.Generator) -> dict[Cell, int]:
    """Return the room index of each room cell. Corners have odd coordinates, so walls remain."""
    corners = range(1, SIDE - _ROOM_SIDE, 2)
    rooms: dict[Cell, int] = {}
    room_count = 0
    for column, row in _shuffle(rng, list(product(corners, corners))):
        cells = list(product(range(column, column + _ROOM_SIDE), range(row, row + _ROOM_SIDE)))
        if room_count < ROOM_COUNT and rooms.keys().isdisjoint(cells):
            rooms |= dict.fromkeys(cells, room_count)
            room_count += 1
    return rooms


def _sample_corridors(rng: np.random.Generator, rooms: dict[Cell, int]) -> list[Cell]:
    """Return the cells of a random spanning tree, by Kruskal's algorithm.

    The nodes are the cells with two odd coordinates. Those of one room start as one component.
    """
    nodes = list(product(range(1, SIDE, 2), range(1, SIDE, 2)))
    components = {node: rooms.get(node, ROOM_COUNT + index) for index, node in enumerate(nodes)}
    edges = [
        ((column, row), end)
        for column, row in nodes
        for end in ((column + 2, row), (column, row + 2))
        if end in components
    ]
    passages = []
    for start, end in _shuffle(rng, edges):
        kept, merged = components[start], components[end]
        if kept != merged:
            components |= {node: kept for node in nodes if components[node] == merged}
            passages.append(((start[0] + end[0]) // 2, (start[1] + end[1]) // 2))
    return nodes + passages


def _get_corridor_zone(cell: Cell) -> int:
    column, row = (coordinate // _CORRIDOR_ZONE_SIDE for coordinate in cell)
    return ROOM_COUNT + row * _ZONES_PER_SIDE + column


def _compute_distances(floor: dict[Cell, int], origin: Cell) -> dict[Cell, int]:
    """Return the distance from `origin` of each reachable cell, by breadth-first search."""
    distances, queue = {origin: 0}, [origin]
    for cell in queue:
        for neighbour in list_neighbours(cell):
            if neighbour in floor and neighbour not in distances:
                distances[neighbour] = distances[cell] + 1
                queue.append(neighbour)
    return distances
