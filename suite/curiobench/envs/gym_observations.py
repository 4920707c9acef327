"""Convert a Gymnasium environment's observations to one float32 vector or one image of bytes."""

from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from curiobench.envs import gym_images
from curiobench.envs.gym_spaces import KeyPath, describe_leaf, iterate_leaves
from curiobench.errors import CuriobenchError

MAX_VECTOR_SIZE = 100_000
_CHANNEL_SCALE = 16  # bytes per unit of log(1 + |x|), which covers |x| up to about 2,800


class _Part:
    """One leaf of the observation space, which is flattened to a vector."""

    def __init__(self, path: KeyPath, space: spaces.Space, task_id: str) -> None:
        self.path, self.space, self.task_id = path, space, task_id

    def read(self, obs: Any) -> np.ndarray:
        value = reduce(getitem, self.path, obs)
        if np.shape(value) != self.space.shape and not self.accepts_shape(np.shape(value)):
            raise self.make_error(f"shape {self.space.shape}", f"shape {np.shape(value)}")
        return self.convert(np.asarray(value))

    def accepts_shape(self, shape: tuple[int, ...]) -> bool:
        return np.prod(shape) == np.prod(self.space.shape or ())

    def convert(self, value: np.ndarray) -> np.ndarray:
        if isinstance(self.space, spaces.Box):  # `flatten` would cast to the declared dtype
            return np.asarray(value, np.float32).ravel()
        value = value.reshape(self.space.shape or ())
        if value not in self.space:
            raise self.make_error(str(self.space), f"{value} of dtype {value.dtype}")
        return np.asarray(spaces.flatten(self.space, value), np.float32)

    def make_error(self, declared: str, actual: str) -> CuriobenchError:
        name = "observation_space" + "".join(f"[{key!r}]" for key in self.path)
        return CuriobenchError(
            f"{self.task_id}: {name} declares {declared}, but the environment returned {actual}."
        )


class _ImagePart(_Part):
    space: spaces.Box

    def __init__(self, path: KeyPath, space: spaces.Box, task_id: str) -> None:
        super().__init__(path, space, task_id)
        self.low, self.high = float(space.low.min()), float(space.high.max())
        self.shape = gym_images.convert_image(space.low, self.low, self.high).shape

    def accepts_shape(self, shape: tuple[int, ...]) -> bool:
        return shape == (*self.space.shape, 1) or (*shape, 1) == self.space.shape

    def convert(self, value: np.ndarray) -> np.ndarray:
        if not (value.dtype == self.space.dtype == np.uint8):
            self._check_values(value)
        return gym_images.convert_image(value, self.low, self.high)

    def _check_values(self, value: np.ndarray) -> None:
        """Reject values that the conversion to bytes would turn black or white."""
        low, high = value.min(), value.max()
        tolerance = (self.high - self.low) / 100
        is_in_bounds = self.low - tolerance <= low and high <= self.high + tolerance
        is_fractional = value.dtype.kind == "f" and self.space.low.dtype.kind != "f"
        if is_fractional or not is_in_bounds:
            raise self.make_error(
                f"dtype {self.space.dtype} from {self.low:g} to {self.high:g}",
                f"dtype {value.dtype} from {low:g} to {high:g}",
            )


class ObservationConverter:
    """Joins the parts of an observation into a vector or, if any is an image, into one image.

    There, further images are resized to the first, and each other number fills a channel.

    Attributes:
        space: The space that agents and bonuses see.
        description: How each part is read, for the plan.
        has_feature_table: Whether a part has an image's layout and is read as a vector.
    """

    def __init__(self, space: spaces.Space, task_id: str, flatten_tables: bool = True) -> None:
        self._task_id = task_id
        self._images: list[_ImagePart] = []
        self._vectors: list[_Part] = []
        self.has_feature_table = False
        unused = []
        for path, leaf in iterate_leaves(space):
            if isinstance(leaf, spaces.Box) and gym_images.has_image_layout(leaf):
                if not flatten_tables or gym_images.is_image(leaf, nested=bool(path)):
                    self._images.append(_ImagePart(path, leaf, task_id))
                    continue
                self.has_feature_table = True
            if leaf.shape is not None:
                self._vectors.append(_Part(path, leaf, task_id))
            elif leaf.dtype is not None and leaf.dtype.kind == "U":  # text
                unused.append(describe_leaf(path, leaf))
            else:
                raise self._make_space_error(f"{describe_leaf(path, leaf)} has no fixed shape")
        self.space = self._make_image_space() if self._images else self._make_vector_space()
        self.description = self._describe(unused)

    def __call__(self, obs: Any) -> np.ndarray:
        try:
            images = [part.read(obs) for part in self._images]
            vectors = [part.read(obs) for part in self._vectors]
        except (LookupError, TypeError, ValueError) as error:
            raise CuriobenchError(
                f"{self._task_id} returned an observation that does not have the structure of "
                f"its observation_space ({type(error).__name__}: {error})."
            ) from error
        if len(images) == 1 and not vectors:
            return images[0]
        vector = np.concatenate(vectors) if vectors else np.zeros(0, np.float32)
        if not np.isfinite(vector).all():
            raise CuriobenchError(f"{self._task_id} returned an observation with NaN or infinity.")
        return self._join_channels(images, vector) if images else vector

    def _join_channels(self, images: list[np.ndarray], vector: np.ndarray) -> np.ndarray:
        height, width, _ = self.space.shape
        levels = 128 + _CHANNEL_SCALE * np.sign(vector) * np.log1p(np.abs(vector))
        constants = np.rint(levels).clip(0, 255).astype(np.uint8)
        resized = [gym_images.resize_image(image, height, width) for image in images]
        return np.dstack([*resized, np.broadcast_to(constants, (height, width, len(vector)))])

    def _count_vector_elements(self) -> int:
        return sum(spaces.flatdim(part.space) for part in self._vectors)

    def _make_image_space(self) -> spaces.Box:
        channels = sum(part.shape[2] for part in self._images) + self._count_vector_elements()
        if channels > gym_images.MAX_CHANNELS:
            raise self._make_space_error(
                f"its images and other numbers need {channels:,} channels, and the maximum is "
                f"{gym_images.MAX_CHANNELS}"
            )
        return spaces.Box(0, 255, (*self._images[0].shape[:2], channels), np.uint8)

    def _make_vector_space(self) -> spaces.Box:
        size = self._count_vector_elements()
        if not 0 < size <= MAX_VECTOR_SIZE:
            raise self._make_space_error(
                f"it has {size:,} numbers, and a vector holds from 1 to {MAX_VECTOR_SIZE:,}"
            )
        boxes: list[Any] = [spaces.flatten_space(part.space) for part in self._vectors]
        with np.errstate(over="ignore"):  # float64's extremes stand for "unbounded"
            low = np.concatenate([box.low for box in boxes]).astype(np.float32)
            high = np.concatenate([box.high for box in boxes]).astype(np.float32)
        return spaces.Box(low, high)

    def _describe(self, unused: list[str]) -> str:
        parts = [describe_leaf(part.path, part.space) for part in (*self._images, *self._vectors)]
        shape = "×".join(map(str, self.space.shape))
        text = f"{', '.join(parts)} as {'an image' if self._images else 'a vector'} of {shape}"
        return f"{text}, without the text in {', '.join(unused)}" if unused else text

    def _make_space_error(self, cause: str) -> CuriobenchError:
        return CuriobenchError(
            f"Cannot read the observation_space of {self._task_id}: {cause}. Register the "
            "environment with a wrapper that selects or converts its parts, such as "
            "gymnasium.wrappers.FilterObservation."
        )
