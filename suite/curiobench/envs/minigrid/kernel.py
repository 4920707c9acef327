"""MiniGrid's step, reset and egocentric view, compiled with numba.

A tile is one integer. Its low 9 bits are the package's (object, colour, state) codes, and are all
that an observation depends on:

    bits 0-3 object | 4-6 colour | 7-8 door state | 9 target | 10-12 colour + 1 of a key in a box

Picking up the target object, or opening the target door, is a success, as is reaching a goal.
The constants are in this file because numba's cache does not track those of other modules.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from curiobench.places import encode_position

UNSEEN, EMPTY, WALL, FLOOR, DOOR, KEY, BALL, BOX, GOAL, LAVA = range(10)
OPEN, CLOSED, LOCKED = range(3)
LEFT, RIGHT, FORWARD, PICKUP, DROP, TOGGLE, DONE = range(7)
ACTION_COUNT = 7
TV_ACTION = DONE  # has no other effect under these rules

OBJECT_MASK = 0b1111
COLOUR_SHIFT, COLOUR_MASK = 4, 0b111 << 4
STATE_SHIFT, STATE_MASK = 7, 0b11 << 7
APPEARANCE_MASK = OBJECT_MASK | COLOUR_MASK | STATE_MASK
TARGET_BIT = 1 << 9
CONTENT_SHIFT = 10
GREY_WALL = WALL | 5 << COLOUR_SHIFT  # what the view shows outside the grid

VIEW_SIZE = 7
MARGIN = VIEW_SIZE - 1  # wall tiles around each grid, so that the view needs no bounds check
TV_MAX_VALUE = 2.0

# The columns of `Simulation.agents`. X and Y exclude the margin.
X, Y, DIRECTION, CARRIED, STEP_COUNT, LEVEL_RNG, TV_RNG = range(7)
AGENT_COLUMN_COUNT = 7

_X_STEPS, _Y_STEPS = (1, 0, -1, 0), (0, 1, 0, -1)  # by direction
_encode_position = njit(encode_position)


class Simulation(NamedTuple):
    """N environments. The kernel writes only to `grids`, `agents` and `screens`."""

    grids: np.ndarray  # (N, width + 2 MARGIN, height + 2 MARGIN) int16 tiles
    agents: np.ndarray  # (N, AGENT_COLUMN_COUNT) int64
    screens: np.ndarray  # (N, TV size) float32; the size is 0 without a TV
    level_tiles: np.ndarray  # (levels, width, height) int16
    level_starts: np.ndarray  # (levels, 3) int16: x, y and direction
    features: np.ndarray  # (APPEARANCE_MASK + 1, channels) float32: the encoding of each tile
    max_steps: int
    see_through_walls: bool
    rewarded: bool


@njit(cache=True)
def reset_envs(simulation: Simulation, obs: np.ndarray) -> None:
    """Start an episode in every environment, and write its observation to `obs`."""
    for env in range(len(simulation.agents)):
        _start_episode(simulation, env)
        _write_observation(simulation, env, obs)


@njit(cache=True)
def step_envs(
    simulation: Simulation,
    actions: np.ndarray,
    obs: np.ndarray,
    next_obs: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    position_id: np.ndarray,
) -> None:
    """Step every environment, reset those that are done, and write the fields of `Step`."""
    agents, screens = simulation.agents, simulation.screens
    if len(actions) != len(agents):
        raise ValueError("actions must have one element per environment.")
    for action in actions:
        if not 0 <= action < ACTION_COUNT:
            raise ValueError("A MiniGrid action must be in the range 0 to 6.")
    for env in range(len(agents)):
        agents[env, STEP_COUNT] += 1
        succeeded, failed = _apply_action(simulation.grids, agents, env, actions[env])
        if actions[env] == TV_ACTION:
            for index in range(screens.shape[1]):
                screens[env, index] = TV_MAX_VALUE * _sample_uniform(agents, env, TV_RNG)
        time_fraction = agents[env, STEP_COUNT] / simulation.max_steps
        reward[env] = 1 - 0.9 * time_fraction if succeeded and simulation.rewarded else 0
        terminated[env] = succeeded or failed
        truncated[env] = time_fraction >= 1 and not terminated[env]
        position_id[env] = _encode_position(agents[env, X], agents[env, Y])
        _write_observation(simulation, env, next_obs)
        if terminated[env] or truncated[env]:
            _start_episode(simulation, env)
            _write_observation(simulation, env, obs)
        else:
            for index in range(obs.shape[1]):
                obs[env, index] = next_obs[env, index]


@njit
def _sample_uniform(agents: np.ndarray, env: int, column: int) -> float:
    """Advance the SplitMix64 generator in `agents[env, column]`. Return a value in [0, 1)."""
    bits = np.uint64(agents[env, column]) + np.uint64(0x9E3779B97F4A7C15)
    agents[env, column] = np.int64(bits)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return (bits >> np.uint64(11)) / 2.0**53


@njit
def _start_episode(simulation: Simulation, env: int) -> None:
    agents, tiles = simulation.agents, simulation.level_tiles
    level = int(_sample_uniform(agents, env, LEVEL_RNG) * len(tiles))
    for x in range(tiles.shape[1]):
        for y in range(tiles.shape[2]):
            simulation.grids[env, MARGIN + x, MARGIN + y] = tiles[level, x, y]
    for column in (X, Y, DIRECTION):
        agents[env, column] = simulation.level_starts[level, column]
    agents[env, CARRIED] = EMPTY
    agents[env, STEP_COUNT] = 0
    simulation.screens[env] = 0


@njit
def _apply_action(
    grids: np.ndarray, agents: np.ndarray, env: int, action: int
) -> tuple[bool, bool]:
    """Return whether the episode succeeded, and whether it failed in lava."""
    direction, carried = agents[env, DIRECTION], agents[env, CARRIED]
    x, y = agents[env, X] + _X_STEPS[direction], agents[env, Y] + _Y_STEPS[direction]
    front = (env, MARGIN + x, MARGIN + y)
    tile = grids[front]
    object_code, state = tile & OBJECT_MASK, (tile & STATE_MASK) >> STATE_SHIFT
    is_target = (tile & TARGET_BIT) != 0

    if action == LEFT:
        agents[env, DIRECTION] = (direction + 3) % 4
    elif action == RIGHT:
        agents[env, DIRECTION] = (direction + 1) % 4
    elif action == FORWARD:
        if object_code in (EMPTY, FLOOR, GOAL, LAVA) or (object_code == DOOR and state == OPEN):
            agents[env, X], agents[env, Y] = x, y
        return object_code == GOAL, object_code == LAVA
    elif action == PICKUP and object_code in (KEY, BALL, BOX) and carried == EMPTY:
        agents[env, CARRIED], grids[front] = tile, EMPTY
        return is_target, False
    elif action == DROP and object_code == EMPTY:
        agents[env, CARRIED], grids[front] = EMPTY, carried
    elif action == TOGGLE and object_code == DOOR:
        has_key = carried & APPEARANCE_MASK == KEY | tile & COLOUR_MASK
        if state != LOCKED or has_key:
            new_state = CLOSED if state == OPEN else OPEN
            grids[front] = tile & ~STATE_MASK | new_state << STATE_SHIFT
            return is_target and new_state == OPEN, False
    elif action == TOGGLE and object_code == BOX:
        content = tile >> CONTENT_SHIFT
        grids[front] = KEY | (content - 1) << COLOUR_SHIFT if content else EMPTY
    return False, False


@njit(inline="always")
def _write_observation(simulation: Simulation, env: int, obs: np.ndarray) -> None:
    """Write the view, indexed [column, row, channel] as in the package, and then the TV."""
    grids, agents, features = simulation.grids, simulation.agents, simulation.features
    channel_count, centre = features.shape[1], VIEW_SIZE // 2
    forward_x, forward_y = _X_STEPS[agents[env, DIRECTION]], _Y_STEPS[agents[env, DIRECTION]]
    visible = 1 << centre  # one bit per column of the current row
    for distance in range(VIEW_SIZE):
        left_x = MARGIN + agents[env, X] + distance * forward_x + centre * forward_y
        left_y = MARGIN + agents[env, Y] + distance * forward_y - centre * forward_x
        transparent = 0
        for column in range(VIEW_SIZE):
            tile = _get_tile(grids, env, left_x - column * forward_y, left_y + column * forward_x)
            is_opaque = (tile & OBJECT_MASK == WALL) | (tile & STATE_MASK != 0)
            transparent |= (not is_opaque) << column
        if simulation.see_through_walls:
            transparent = (1 << VIEW_SIZE) - 1
        # A visible transparent tile reveals its neighbours in this row and in the next one.
        for _ in range(VIEW_SIZE - 1):
            visible |= _dilate_mask(visible & transparent)
        for column in range(VIEW_SIZE):
            tile = _get_tile(grids, env, left_x - column * forward_y, left_y + column * forward_x)
            if distance == 0 and column == centre:
                tile = agents[env, CARRIED]
            appearance = tile & APPEARANCE_MASK if visible >> column & 1 else UNSEEN
            offset = (column * VIEW_SIZE + VIEW_SIZE - 1 - distance) * channel_count
            if channel_count == 3:  # a constant count unrolls the loop, for half the total time
                _copy_features(features, appearance, obs, env, offset, 3)
            else:
                _copy_features(features, appearance, obs, env, offset, channel_count)
        visible = _dilate_mask(visible & transparent)
    view_length = VIEW_SIZE * VIEW_SIZE * channel_count
    for index in range(simulation.screens.shape[1]):
        obs[env, view_length + index] = simulation.screens[env, index]


@njit(inline="always")
def _get_tile(grids: np.ndarray, env: int, x: int, y: int) -> int:
    return grids[env, np.uintp(x), np.uintp(y)]  # an unsigned index needs no wraparound check


@njit(inline="always")
def _copy_features(
    features: np.ndarray, appearance: int, obs: np.ndarray, env: int, offset: int, count: int
) -> None:
    for channel in range(count):
        obs[env, np.uintp(offset + channel)] = features[np.uintp(appearance), channel]


@njit
def _dilate_mask(mask: int) -> int:
    return mask | mask << 1 | mask >> 1
