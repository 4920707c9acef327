"""The playroom of Singh, Barto and Chentanez (2004): an eye, a hand and a marker among six toys.

The switch toggles the light. In the light, the blue block starts the music and the red block stops
it. A kick sends the ball to the marker, and rings the bell if it is there. The monkey starts to cry
if the bell rings in the dark while the music plays, and cries until the light is switched on.
docs/classics.md lists the rules that are this project's own.
"""

import numpy as np
from numba import njit

from curiobench.classics.tabular import sample_integer

SIDE = 5

# Indices into a room, which is one array: the tile of each toy and effector, then three flags.
SWITCH, BALL, BELL, BLUE, RED, MONKEY, EYE, HAND, MARKER, LIGHT, MUSIC, CRYING = range(12)
TOY_COUNT = 6
EMPTY = TOY_COUNT  # the content of a tile without a toy
_CONTENT_COUNT = TOY_COUNT + 1
STATE_COUNT = _CONTENT_COUNT**3 * 2**3
# An event fixes what is under the eye and the hand. The marker's tile and one flag can vary.
MAX_OUTCOMES = _CONTENT_COUNT * 2

NORTH, SOUTH, WEST, EAST, EYE_TO_HAND, EYE_TO_MARKER, EYE_TO_ANY_TOY = range(7)
HAND_TO_EYE, MARKER_TO_EYE, USE, PUSH = range(7, 11)
ACTION_COUNT = 11
_DIRECTION_COUNT = 4

EVENTS = ("light-on", "light-off", "music-on", "music-off", "bell", "monkey")
LIGHT_ON, LIGHT_OFF, MUSIC_ON, MUSIC_OFF, RING, CRY = range(len(EVENTS))


class Playroom:
    """Starts dark and silent, with toys and effectors on random tiles. It is never reset."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        toy_tiles = rng.choice(SIDE * SIDE, TOY_COUNT, replace=False)
        effector_tiles = rng.integers(SIDE * SIDE, size=3)
        self.room = np.concatenate([toy_tiles, effector_tiles, [0, 0, 0]])


@njit
def encode_state(room: np.ndarray) -> int:
    """Return the agent's state: the toy under each effector, and the three flags."""
    state = 0
    for effector in (EYE, HAND, MARKER):
        state = state * _CONTENT_COUNT + get_toy(room, room[effector])
    for flag in (LIGHT, MUSIC, CRYING):
        state = state * 2 + room[flag]
    return state


@njit
def apply_action(room: np.ndarray, action: int, rng: np.random.Generator) -> int:
    """Update `room` in place, and return the bit mask of the salient events that occurred."""
    if action < _DIRECTION_COUNT:
        room[EYE] = _get_neighbour(room[EYE], action)
    elif action == EYE_TO_HAND:
        room[EYE] = room[HAND]
    elif action == EYE_TO_MARKER:
        room[EYE] = room[MARKER]
    elif action == EYE_TO_ANY_TOY:
        room[EYE] = room[sample_integer(TOY_COUNT, rng)]
    elif action == HAND_TO_EYE:
        room[HAND] = room[EYE]
    elif action == MARKER_TO_EYE:
        room[MARKER] = room[EYE]
    elif room[EYE] == room[HAND]:
        toy = get_toy(room, room[HAND])
        if action == USE:
            return _use_toy(room, toy, rng)
        if toy in (BLUE, RED):
            _move_toy(room, toy, rng)
    return 0


@njit(inline="always")
def has_event(event_mask: int, event: int) -> bool:
    return event_mask >> event & 1 == 1


@njit(inline="always")
def get_toy(room: np.ndarray, tile: int) -> int:
    """Return the toy on `tile`, or `EMPTY`."""
    content = EMPTY
    for toy in range(TOY_COUNT):
        if room[toy] == tile:
            content = toy
    return content


@njit
def _use_toy(room: np.ndarray, toy: int, rng: np.random.Generator) -> int:
    if toy == SWITCH:
        room[LIGHT] = 1 - room[LIGHT]
        room[CRYING] = 0  # the music cannot stop in the dark, so only the light ends a cry
        return 1 << (LIGHT_ON if room[LIGHT] else LIGHT_OFF)
    if room[LIGHT] and toy == (RED if room[MUSIC] else BLUE):
        room[MUSIC] = 1 - room[MUSIC]
        return 1 << (MUSIC_ON if room[MUSIC] else MUSIC_OFF)
    event_mask = 0
    if toy == BALL:
        if room[MARKER] == room[BELL]:
            _move_toy(room, BELL, rng)
            event_mask = 1 << RING
            if room[MUSIC] and not room[LIGHT] and not room[CRYING]:
                room[CRYING] = 1
                event_mask |= 1 << CRY
        if get_toy(room, room[MARKER]) == EMPTY:
            room[BALL] = room[MARKER]
    return event_mask


@njit
def _move_toy(room: np.ndarray, toy: int, rng: np.random.Generator) -> None:
    """Move `toy` to a free neighbouring tile, or to any free tile if it has no such neighbour.

    A bell that did not move could be rung on every step.
    """
    start_tile = room[toy]
    is_enclosed = True
    for direction in range(_DIRECTION_COUNT):
        is_enclosed &= get_toy(room, _get_neighbour(start_tile, direction)) != EMPTY
    tile = start_tile
    while get_toy(room, tile) != EMPTY:
        if is_enclosed:
            tile = sample_integer(SIDE * SIDE, rng)
        else:
            tile = _get_neighbour(start_tile, sample_integer(_DIRECTION_COUNT, rng))
    room[toy] = tile


@njit
def _get_neighbour(tile: int, direction: int) -> int:
    """Return the next tile in `direction`, or `tile` itself at a wall."""
    row = tile // SIDE + (direction == SOUTH) - (direction == NORTH)
    column = tile % SIDE + (direction == EAST) - (direction == WEST)
    return row * SIDE + column if 0 <= row < SIDE and 0 <= column < SIDE else tile
