"""From a simulator's grey screen to the stack of small frames that an agent sees."""

import cv2
import numpy as np
from gymnasium import spaces

FRAMES = 4


class FrameStack:
    """The last four frames as (size, size, 4) bytes, the layout that convolutions run fastest."""

    def __init__(self, size: int) -> None:
        self.space = spaces.Box(0, 255, (size, size, FRAMES), np.uint8)
        self._size = size
        # One word holds a pixel's four frames, so that a shift drops the oldest.
        self._words = np.zeros((size, size), "<u4")
        self._stack = self._words.view(np.uint8).reshape(size, size, FRAMES)

    def start(self, screen: np.ndarray) -> np.ndarray:
        self._stack[:] = self._resize(screen)[..., None]
        return self._stack

    def push(self, screen: np.ndarray) -> np.ndarray:
        """Return the new stack, which the next call overwrites."""
        self._words >>= 8
        self._stack[..., -1] = self._resize(screen)
        return self._stack

    def _resize(self, screen: np.ndarray) -> np.ndarray:
        # Averaging areas is three times as fast from exactly twice the size. The bilinear first
        # pass skips rows of a screen over four times `size`: 42 of Atari's 210 at size 42.
        doubled = cv2.resize(screen, (2 * self._size, 2 * self._size))
        return cv2.resize(doubled, (self._size, self._size), interpolation=cv2.INTER_AREA)
