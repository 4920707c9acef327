"""Convert an agent's Discrete or Box actions to those of a Gymnasium environment."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import product
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces

from curiobench.envs.gym_spaces import describe_leaf, iterate_leaves
from curiobench.errors import CuriobenchError

MAX_COMBINATIONS = 256
_MAX_BOUND = 1e9  # a larger bound, such as float32's maximum, stands for "unbounded"


class _Choice:
    """One discrete component. Its input is a score for each option, and the largest wins."""

    def __init__(self, option_count: int, one_hot: bool = True) -> None:
        self.option_count, self._one_hot = option_count, one_hot
        self.low, self.high = np.full(option_count, -np.inf), np.full(option_count, np.inf)

    def encode(self, option: int) -> np.ndarray:
        """Return `option` as `spaces.flatten` represents it."""
        return np.arange(self.option_count) == option if self._one_hot else np.array([option])

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.encode(int(scores.argmax()))


class _Interval:
    """A Box. With `rescale`, −1 and 1 map to the bounds of each element that has both."""

    def __init__(self, space: spaces.Box, rescale: bool) -> None:
        self._low, self._high = (bound.astype(float).ravel() for bound in (space.low, space.high))
        self._is_integer = space.low.dtype.kind != "f"
        is_scaled = rescale & (np.abs([self._low, self._high]) < _MAX_BOUND).all(0)
        low, high = np.where(is_scaled, self._low, -1), np.where(is_scaled, self._high, 1)
        self._centre, self._radius = (low + high) / 2, (high - low) / 2
        self.is_rescaled = bool((low != -1).any() or (high != 1).any())
        self.low, self.high = np.where(is_scaled, -1, self._low), np.where(is_scaled, 1, self._high)

    def __call__(self, action: np.ndarray) -> np.ndarray:
        values = (self._centre + self._radius * action).clip(self._low, self._high)
        return np.rint(values) if self._is_integer else values


class ActionConverter:
    """Offers any fixed-size action space as one Discrete space or one flat Box.

    Discrete components become one Discrete space of their combinations. Past MAX_COMBINATIONS, or
    beside a Box, each is chosen by its own scores within a Box, so the size stays linear.

    Attributes:
        space: The space that agents and bonuses see.
        description: How the actions are read, for the plan.
        is_rescaled: Whether any bounds differ from the environment's.
    """

    space: spaces.Discrete | spaces.Box

    def __init__(self, space: spaces.Space, task_id: str, rescale: bool = True) -> None:
        self._env_space = space
        leaves = list(iterate_leaves(space))
        self._components = [
            component for _, leaf in leaves for component in _split_leaf(leaf, task_id, rescale)
        ]
        choices = [item for item in self._components if isinstance(item, _Choice)]
        intervals = [item for item in self._components if isinstance(item, _Interval)]
        self.is_rescaled = any(interval.is_rescaled for interval in intervals)
        self._actions: list[Any] = []  # by index, if `self.space` is Discrete
        if isinstance(space, spaces.Discrete):
            self._actions = list(range(space.start, space.start + space.n))
        elif not intervals and prod(choice.option_count for choice in choices) <= MAX_COMBINATIONS:
            options = ([c.encode(index) for index in range(c.option_count)] for c in choices)
            self._actions = [self._unflatten(parts) for parts in product(*options)]
        if self._actions:
            self.space = spaces.Discrete(len(self._actions))
            reading = f"{len(self._actions)} discrete actions"
        else:
            self.space = self._make_box()
            self._offsets = np.cumsum([len(item.low) for item in self._components])[:-1]
            reading = f"a vector of {self.space.shape[0]}"
            reading += ", rescaled from ±1" if self.is_rescaled else ""
            reading += ", where each choice's largest score wins" if choices else ""
        self.description = f"{', '.join(describe_leaf(*leaf) for leaf in leaves)} as {reading}"

    def __call__(self, action: Any) -> Any:
        if self._actions:
            return deepcopy(self._actions[action])  # the environment may modify its argument
        inputs = np.split(np.asarray(action), self._offsets)
        pairs = zip(self._components, inputs, strict=True)
        return self._unflatten([component(values) for component, values in pairs])

    def _unflatten(self, parts: Sequence[np.ndarray]) -> Any:
        return spaces.unflatten(self._env_space, np.concatenate(parts))

    def _make_box(self) -> spaces.Box:
        with np.errstate(over="ignore"):  # float64's extremes stand for "unbounded"
            low = np.concatenate([item.low for item in self._components]).astype(np.float32)
            high = np.concatenate([item.high for item in self._components]).astype(np.float32)
        return spaces.Box(low, high)


def _split_leaf(space: spaces.Space, task_id: str, rescale: bool) -> list[_Choice | _Interval]:
    match space:
        case spaces.Box():
            return [_Interval(space, rescale)]
        case spaces.Discrete():
            return [_Choice(int(space.n))]
        case spaces.MultiDiscrete():
            return [_Choice(count) for count in space.nvec.ravel().tolist()]
        case spaces.MultiBinary():
            return [_Choice(2, one_hot=False) for _ in range(spaces.flatdim(space))]
    raise CuriobenchError(
        f"The action_space of {task_id} contains a {type(space).__name__} space. Agents take Box, "
        "Discrete, MultiDiscrete and MultiBinary actions, also inside a Tuple or Dict."
    )
