"""Atari games on the Arcade Learning Environment, under the RND paper's protocol."""

from collections.abc import Sequence
from typing import Any

import ale_py
import numpy as np
from gymnasium import spaces

from curiobench.envs.frame_stack import FRAMES, FrameStack
from curiobench.envs.sync_vector import SingleEnv, SyncVectorEnv

FRAME_SKIP = 4
STICKY_ACTION_PROBABILITY = 0.25
TIME_LIMIT = 4500


class AtariEnv(SingleEnv):
    """Raw scores, sticky actions, and no episode end at the loss of a life."""

    def __init__(self, rom: str, size: int = 42, room_address: int | None = None) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.ale = ale_py.ALEInterface()
        self.ale.setInt("random_seed", 1)
        # Actions stick in `step`, on the episode's own RNG, so that an episode can be replayed.
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.loadROM(str(ale_py.roms.get_rom_path(rom)))
        self.ale.reset_game()
        self._start = self.ale.cloneState(include_rng=True)
        self._start_screen = self.ale.getScreenGrayscale()
        self._screens = np.stack([self._start_screen] * 2)
        self._buttons = self.ale.getMinimalActionSet()
        self._room_address = room_address
        self._stack = FrameStack(size)
        self.observation_space = self._stack.space
        self.action_space = spaces.Discrete(len(self._buttons))

    def reset(self, seed: int) -> np.ndarray:
        self.ale.restoreState(self._start)
        self._sticky_mask = (
            np.random.default_rng(seed).random((TIME_LIMIT, FRAME_SKIP)) < STICKY_ACTION_PROBABILITY
        )
        self.last_action = ale_py.Action.NOOP
        self._steps = 0
        return self._stack.start(self._start_screen)

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool]:
        reward = 0
        for frame, is_sticky in enumerate(self._sticky_mask[self._steps].tolist()):
            if not is_sticky:
                self.last_action = self._buttons[action]
            reward += self.ale.act(self.last_action)
            if frame >= FRAME_SKIP - 2:
                self.ale.getScreenGrayscale(self._screens[frame % 2])
        self._steps += 1
        if self._room_address is not None:
            self.position_id = int(self.ale.getRAM()[self._room_address])
        # Some sprites are drawn only on every other frame.
        obs = self._stack.push(np.maximum(self._screens[0], self._screens[1]))
        terminated = self.ale.game_over(with_truncation=False)
        return obs, reward, terminated, self._steps == TIME_LIMIT and not terminated

    def render(self) -> np.ndarray:
        return self.ale.getScreenRGB()

    def close(self) -> None:
        """The emulator lives in this process and holds nothing to release."""


class Atari(SyncVectorEnv):
    frames = FRAMES

    def __init__(self, seeds: Sequence[int], **options: Any) -> None:
        super().__init__(seeds, lambda: AtariEnv(**options))
        self.pixel_mean = float(self.obs.mean())
        # Some games open on a nearly blank screen.
        self.pixel_std = max(float(self.obs.std()), 20.0)
