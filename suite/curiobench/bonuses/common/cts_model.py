"""The CTS density model: a context tree for each pixel, compiled with numba.

A pixel's context is its left, upper, upper-left and upper-right neighbours, in that order from
the root. Each node mixes its own estimate with its child's, and switches towards the better.
"""

import numba
import numpy as np

from curiobench.learning.serialisation import Stateful

LEVELS = 8
DEPTH = 4
_TOTAL, _STAY = LEVELS, LEVELS + 1  # a node's columns after its symbol counts
_MAX_RATIO = 1e100  # a product of probability ratios is folded into its logarithm beyond this


class DensityModel(Stateful):
    """Nodes are made on first use: full trees would take hundreds of megabytes."""

    def __init__(self, pixels: int) -> None:
        super().__init__()
        self.nodes = _allocate_nodes(pixels)  # the roots come first
        self.branches = np.zeros((pixels, LEVELS), np.int32)
        self.used = pixels
        self.frames = 0

    def learn(self, frames: np.ndarray) -> np.ndarray:
        """Learn each (height, width) frame of levels in turn, and return its prediction gain.

        The trees are independent, so each learns all the frames while it is in the CPU cache.
        """
        count, height, width = frames.shape
        padded = np.zeros((height + 1, width + 2, count), np.uint8)
        padded[1:, 1:-1] = frames.transpose(1, 2, 0)
        switching_rates = 1 / (self.frames + 2 + np.arange(count))
        self.frames += count
        gains, pixel = np.zeros(count), 0
        while pixel < height * width:
            if self.used + DEPTH * count > len(self.nodes):
                extra = max(2 * DEPTH * count, self.used // 2)
                self.nodes = np.concatenate([self.nodes, _allocate_nodes(extra)])
                self.branches = np.concatenate([self.branches, np.zeros((extra, LEVELS), np.int32)])
            pixel, self.used = _learn_pixels(
                padded, pixel, self.nodes, self.branches, self.used, switching_rates, gains
            )
        return gains


def _allocate_nodes(count: int) -> np.ndarray:
    nodes = np.zeros((count, LEVELS + 2))
    nodes[:, _STAY] = 0.5
    return nodes


@numba.njit(cache=True, error_model="numpy")
def _learn_pixels(
    padded: np.ndarray,
    pixel: int,
    nodes: np.ndarray,
    branches: np.ndarray,
    used: int,
    switching_rates: np.ndarray,
    gains: np.ndarray,
) -> tuple[int, int]:
    """Add to `gains` from `pixel` on, while `nodes` has room. Return the next pixel and `used`."""
    height, width, count = padded.shape[0] - 1, padded.shape[1] - 2, padded.shape[2]
    path = np.empty(DEPTH + 1, np.uint32)
    ratios = np.ones(count)
    while pixel < height * width and used + DEPTH * count <= len(nodes):
        y, x = divmod(pixel, width)
        symbols = padded[y + 1, x + 1]
        contexts = (padded[y + 1, x], padded[y, x + 1], padded[y, x], padded[y, x + 2])
        # The top row's upper neighbours are constant, so deeper nodes would copy their parents.
        leaf_depth = DEPTH if y > 0 else 1
        path[0] = pixel
        for frame in range(count):
            for depth in range(leaf_depth):
                node, context = path[depth], contexts[depth][frame]
                if branches[node, context] == 0:
                    branches[node, context] = used
                    used += 1
                path[depth + 1] = branches[node, context]
            symbol, rate, before, after = symbols[frame], switching_rates[frame], 0.0, 0.0
            for depth in range(leaf_depth, -1, -1):
                node = path[depth]
                mass, total = nodes[node, symbol] + 1 / LEVELS, nodes[node, _TOTAL] + 1
                estimate, estimate_after = mass / total, (mass + 1) / (total + 1)
                nodes[node, symbol] += 1
                nodes[node, _TOTAL] = total
                if depth == leaf_depth:
                    before, after = estimate, estimate_after
                    continue
                stay, split = nodes[node, _STAY] * estimate, (1 - nodes[node, _STAY]) * before
                before = stay + split
                weight = ((1 - rate) * stay + rate * split) / before
                nodes[node, _STAY] = weight
                after = weight * estimate_after + (1 - weight) * after
            ratios[frame] *= after / before
            if not 1 / _MAX_RATIO < ratios[frame] < _MAX_RATIO:
                gains[frame] += np.log(ratios[frame])
                ratios[frame] = 1
        pixel += 1
    for frame in range(count):
        gains[frame] += np.log(ratios[frame])
    return pixel, used
