"""Where the network's predictions sit in a window."""

from functools import lru_cache

import numpy as np

STRIDES = (8, 16, 32)
SIDE_STEP = STRIDES[-1]  # a window's sides are multiples of this


@lru_cache(maxsize=64)
def anchors(height: int, width: int) -> np.ndarray:
    """(A, 3): x, y and stride of every prediction, in pixels from the window's outer corner."""
    levels = []
    for stride in STRIDES:
        y, x = (np.mgrid[: height // stride, : width // stride].reshape(2, -1) + 0.5) * stride
        levels.append(np.column_stack([x, y, np.full_like(x, stride)]))
    return np.concatenate(levels).astype(np.float32)


def padded_side(side: int) -> int:
    """The shortest side that the network takes and that holds `side` pixels."""
    return max(-(-side // SIDE_STEP), 2) * SIDE_STEP
