"""Draw and encode the frames of an episode's video."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import imageio.v3 as imageio
import numpy as np

from curiobench.errors import CuriobenchError

_WIDTH, _PLOT_HEIGHT, _LABEL_HEIGHT = 320, 96, 18
_MACROBLOCK_SIZE = 16  # ffmpeg resizes a frame whose sides are not multiples of it
_PAST_COLOUR, _FUTURE_COLOUR = (0, 114, 178), (205, 205, 205)
_FRAMES_PER_SECOND = 15
_WRITER_OPTIONS: dict[str, dict[str, Any]] = {
    ".gif": {"duration": 1000 / _FRAMES_PER_SECOND, "loop": 0},
    ".mp4": {"fps": _FRAMES_PER_SECOND},
}


def check_video_format(path: Path) -> None:
    """Raise `CuriobenchError` unless `encode_video` supports the suffix of `path`."""
    if path.suffix.lower() not in _WRITER_OPTIONS:
        raise CuriobenchError(f"--out must be a .gif or .mp4 file, got {path}.")
    if path.suffix.lower() == ".mp4" and not find_spec("imageio_ffmpeg"):
        raise CuriobenchError("Writing .mp4 needs another package: pip install imageio-ffmpeg")


def encode_video(images: Sequence[np.ndarray], bonuses: np.ndarray, suffix: str) -> bytes:
    """Return the content of a video file: each RGB image above a plot of `bonuses`."""
    frames = [_draw_frame(image, bonuses, step) for step, image in enumerate(images)]
    extension = suffix.lower()
    return imageio.imwrite("<bytes>", frames, extension=extension, **_WRITER_OPTIONS[extension])


def _draw_frame(image: np.ndarray, bonuses: np.ndarray, step: int) -> np.ndarray:
    height = _MACROBLOCK_SIZE * round(_WIDTH * image.shape[0] / image.shape[1] / _MACROBLOCK_SIZE)
    image = cv2.resize(image, (_WIDTH, height), interpolation=cv2.INTER_NEAREST)
    plot = np.full((_PLOT_HEIGHT, _WIDTH, 3), 255, np.uint8)
    fractions = (bonuses - bonuses.min()) / (np.ptp(bonuses) or 1)
    x = np.linspace(4, _WIDTH - 4, len(bonuses))
    y = _PLOT_HEIGHT - 4 - fractions * (_PLOT_HEIGHT - _LABEL_HEIGHT - 4)
    points = np.c_[x, y].astype(np.int32)
    cv2.polylines(plot, [points], False, _FUTURE_COLOUR)
    cv2.polylines(plot, [points[: step + 1]], False, _PAST_COLOUR)
    cv2.circle(plot, points[step].tolist(), 3, _PAST_COLOUR, -1)
    label = f"step {step + 1}   bonus {bonuses[step]:.3g}"
    cv2.putText(plot, label, (4, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.42, (0, 0, 0))
    return np.vstack([image, plot])
