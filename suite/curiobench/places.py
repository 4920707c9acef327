"""Position ids: a room's number on Atari, or a tile's coordinates packed into one integer."""

from typing import Any

DOOM_TILE_SIZE = 30  # in map units, as in the episodic curiosity paper's grid oracle
# The compiled MiniGrid kernel inlines `encode_position`, and stored results hold its values.
_AXIS_SIZE = 256


def encode_position(column: Any, row: Any) -> Any:
    """Pack tile coordinates from -128 to 127, given as integers or integer arrays."""
    return column * _AXIS_SIZE + row + (_AXIS_SIZE + 1) * _AXIS_SIZE // 2


def place_cell(place: Any) -> tuple[Any, Any]:
    """Unpack a position id.

    Args:
        place: A position id, or an integer array of them, such as the `key` of a `visits` metric
            converted to an integer.

    Returns:
        The tile's column and row.
    """
    return place // _AXIS_SIZE - _AXIS_SIZE // 2, place % _AXIS_SIZE - _AXIS_SIZE // 2
