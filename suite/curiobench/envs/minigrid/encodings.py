"""Observation encodings: tables from a tile's appearance to its float32 features."""

from typing import NamedTuple

import numpy as np

from curiobench.envs.minigrid import kernel


class Encoding(NamedTuple):
    features: np.ndarray  # (kernel.APPEARANCE_MASK + 1, channels)
    low: float
    high: float


def split_tiles(tiles: np.ndarray) -> np.ndarray:
    """Return the package's (object, colour, state) codes of `tiles`, on a new last axis."""
    objects = tiles & kernel.OBJECT_MASK
    colours = (tiles & kernel.COLOUR_MASK) >> kernel.COLOUR_SHIFT
    states = (tiles & kernel.STATE_MASK) >> kernel.STATE_SHIFT
    return np.stack([objects, colours, states], axis=-1).astype(np.uint8)


def _encode_as_codes(codes: np.ndarray) -> Encoding:
    """The three codes, scaled to similar ranges around zero."""
    return Encoding(codes * np.array([0.3, 0.3, 1.0], np.float32) - np.float32(0.3), -0.3, 3.0)


def _encode_as_planes(codes: np.ndarray) -> Encoding:
    """Eight binary planes, and the scaled colour of every object but a wall.

    Goals and balls have one plane and lava and floor have none, so this encoding suits only
    levels that have no lava or floor, and not both a goal and a ball.
    """
    objects, colours, states = codes.T
    is_door = objects == kernel.DOOR
    planes = [
        objects == kernel.EMPTY,
        objects == kernel.WALL,
        is_door & (states == kernel.OPEN),
        is_door & (states == kernel.CLOSED),
        is_door & (states == kernel.LOCKED),
        objects == kernel.KEY,
        np.isin(objects, (kernel.BALL, kernel.GOAL)),
        objects == kernel.BOX,
        np.where(objects > kernel.WALL, 0.1 * colours, 0),
    ]
    return Encoding(np.stack(planes, axis=-1).astype(np.float32), 0.0, 1.0)


_ALL_CODES = split_tiles(np.arange(kernel.APPEARANCE_MASK + 1))
ENCODINGS = {"codes": _encode_as_codes(_ALL_CODES), "planes": _encode_as_planes(_ALL_CODES)}
