"""Super Mario Bros. without reward, under the ICM paper's protocol."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from gymnasium import spaces

from curiobench.envs.frame_stack import FRAMES, FrameStack
from curiobench.envs.sync_vector import SingleEnv, SyncVectorEnv
from curiobench.errors import CuriobenchError

FRAME_SKIP = 6
SEGMENT_PIXELS = 20  # a sprint covers 18 pixels in a step, so Mario skips no segment

_A, _B, _UP, _DOWN, _LEFT, _RIGHT = (1 << bit for bit in (0, 1, 4, 5, 6, 7))
ACTION_BUTTONS = (
    *(direction | keys for direction in (0, _LEFT, _RIGHT) for keys in (0, _A, _B, _A | _B)),
    _UP,
    _DOWN,
)


def require_package(**_: Any) -> None:
    if not find_spec("gym_super_mario_bros"):
        raise CuriobenchError(
            'The Mario tasks need gym-super-mario-bros: pip install ".[mario]" in the repository.'
        )


class MarioEnv(SingleEnv):
    """One life on one level. It ends at the flag, or when Mario dies or the game's clock runs out.

    Positions are segments of the level, so the number that an episode visits is its distance. The
    game is deterministic, and the seed has no effect.
    """

    def __init__(self, world: int, stage: int, size: int = 42) -> None:
        require_package()
        from gym_super_mario_bros import SuperMarioBrosEnv

        self.console = SuperMarioBrosEnv(target=(world, stage))
        self._start_screen = self.console.observation("grayscale")
        self._stack = FrameStack(size)
        self.observation_space = self._stack.space
        self.action_space = spaces.Discrete(len(ACTION_BUTTONS))

    def reset(self, seed: int) -> np.ndarray:
        self._start = self.console.reset()[1]["x_pos"]
        self.position_id = 0
        return self._stack.start(self._start_screen)

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool]:
        for _ in range(FRAME_SKIP):
            _, _, terminated, _, info = self.console.step(ACTION_BUTTONS[action])
            if terminated:
                break
        self.position_id = max(info["x_pos"] - self._start, 0) // SEGMENT_PIXELS
        return self._stack.push(self.console.observation("grayscale")), 0.0, terminated, False

    def render(self) -> np.ndarray:
        return self.console.screen.copy()

    def close(self) -> None:
        self.console.close()


class Mario(SyncVectorEnv):
    frames = FRAMES
    # The same on every level, so that a network can move between them.
    pixel_mean = 100.0
    pixel_std = 60.0

    def __init__(self, seeds: Sequence[int], **options: Any) -> None:
        super().__init__(seeds, lambda: MarioEnv(**options))
