"""Decide whether a Gymnasium Box holds an image, and convert it to the bytes that agents take."""

import cv2
import numpy as np
from gymnasium import spaces

from curiobench.arithmetic import ceil_div

MIN_SIDE = 36  # the smallest that every architecture's convolutions take
MAX_SIDE = 84
MAX_CHANNELS = 64
_PIXEL_RANGES = ((0, 255), (0, 1), (-1, 1))


def has_image_layout(space: spaces.Box) -> bool:
    """Whether `space` has an image's axes, and the same finite bounds for every element."""
    low, high = _get_range(space)
    is_uniform = (space.low == low).all() and (space.high == high).all()
    if not (is_uniform and 0 < high - low < 2**16 and 2 <= space.low.ndim <= 4):
        return False
    *sides, channels = _move_channels_last(space.low).shape
    return min(sides) >= 5 and channels <= MAX_CHANNELS


def is_image(space: spaces.Box, *, nested: bool = False) -> bool:
    """Whether `space` holds pixels, and not a table of features with an image's layout.

    An image is rounded to bytes and resized, while a vector loses nothing. So the less the dtype
    and the axes suggest pixels, the larger an array must be to count as an image. A `nested`
    array is part of a Dict or Tuple, whose other parts would have to become image channels.
    """
    if not (has_image_layout(space) and _get_range(space) in _PIXEL_RANGES):
        return False
    side = min(_move_channels_last(space.low).shape[:2])
    has_channel_axis = space.low.ndim > 2
    if space.dtype == np.uint8 and _get_range(space) == (0, 255):
        return side >= 16 or (has_channel_axis and not nested)
    return side >= (32 if has_channel_axis else 64)


def convert_image(value: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return (height, width, channels) bytes, with each side from MIN_SIDE to MAX_SIDE."""
    image = _move_channels_last(value)
    if image.dtype != np.uint8 or (low, high) != (0, 255):
        fraction = (image.astype(np.float32) - low) / (high - low)
        image = np.rint(fraction.clip(0, 1) * 255).astype(np.uint8)
    height, width = image.shape[:2]
    image = resize_image(image, min(height, MAX_SIDE), min(width, MAX_SIDE))
    for axis, side in enumerate((height, width)):
        if side < MIN_SIDE:  # repeat pixels, so that a grid's tiles stay sharp
            image = image.repeat(ceil_div(MIN_SIDE, side), axis)
    return image


def resize_image(image: np.ndarray, height: int, width: int) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return image
    # OpenCV averages areas over at most four channels at a time.
    groups = (image[..., first : first + 4] for first in range(0, image.shape[2], 4))
    return np.dstack(
        [cv2.resize(group, (width, height), interpolation=cv2.INTER_AREA) for group in groups]
    )


def _get_range(space: spaces.Box) -> tuple[float, float]:
    return float(space.low.min()), float(space.high.max())


def _move_channels_last(image: np.ndarray) -> np.ndarray:
    if image.ndim == 4:  # a stack of frames
        return np.dstack([_move_channels_last(frame) for frame in image])
    if image.ndim == 3 and image.shape[0] < min(image.shape[1:]):
        return np.moveaxis(image, 0, -1)
    return np.atleast_3d(image)
