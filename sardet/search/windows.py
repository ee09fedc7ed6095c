"""The grid of overlapping windows, and the rows of the scene that it needs at a time.

Windows are (left, top, right, bottom) in the resampled image.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

Window = tuple[int, int, int, int]


def at_edge(windows: np.ndarray, height: int, width: int) -> np.ndarray:
    """Which sides of the windows are also their image's."""
    return windows == np.array([0, 0, width, height])


@dataclass(frozen=True)
class Grid:
    height: int
    width: int
    tile: int
    overlap: int

    def starts(self, size: int) -> np.ndarray:
        """The last window moves back to end at the edge, so none holds only a sliver."""
        last = max(size - self.tile, 0)
        return np.append(np.arange(0, last, self.tile - self.overlap), last)

    def row(self, top: int) -> list[Window]:
        bottom = min(top + self.tile, self.height)
        lefts = self.starts(self.width).tolist()
        return [(left, top, min(left + self.tile, self.width), bottom) for left in lefts]

    def __len__(self) -> int:
        return len(self.starts(self.height)) * len(self.starts(self.width))

    def margins(self, xyxy: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """(N, 4) pixels from each side of a box to its window's; infinite at the image's edge."""
        edges = at_edge(windows, self.height, self.width)
        return np.where(edges, np.inf, (xyxy - windows) * [1, 1, -1, -1])

    def best_margin(self, xyxy: np.ndarray) -> np.ndarray:
        """(N,) the smallest margin of each box in the window that holds it best."""
        best = []
        for axis, size in enumerate((self.width, self.height)):
            starts, low, high = self.starts(size), xyxy[:, [axis]], xyxy[:, [axis + 2]]
            nearest = starts.searchsorted((low + high - self.tile) / 2) + np.array([-1, 0])
            start = starts[nearest.clip(0, len(starts) - 1)]
            before = np.where(start == 0, np.inf, low - start)
            after = np.where(start + self.tile >= size, np.inf, start + self.tile - high)
            best.append(np.minimum(before, after).max(1))
        return np.minimum(*best)


@dataclass(frozen=True)
class Strip:
    top: int
    amplitude: np.ndarray
    grey: np.ndarray


@dataclass(frozen=True)
class Rows:
    """Consecutive strips that cover one row of windows, which starts at `top`."""

    top: int
    strips: tuple[Strip, ...]

    def grey(self, window: Window) -> np.ndarray:
        return self._cut("grey", window)

    def amplitude(self, window: Window) -> np.ndarray:
        return self._cut("amplitude", window)

    def _cut(self, layer: str, window: Window) -> np.ndarray:
        left, top, right, bottom = window
        return np.concatenate(
            [
                getattr(strip, layer)[
                    max(top - strip.top, 0) : max(bottom - strip.top, 0), left:right
                ]
                for strip in self.strips
            ]
        )


def window_rows(strips: Iterable[Strip], grid: Grid) -> Iterator[Rows]:
    """Hold each strip only while a row of windows still needs it."""
    tops = deque(grid.starts(grid.height).tolist())
    held: list[Strip] = []
    for strip in strips:
        held.append(strip)
        while tops and strip.top + len(strip.grey) >= min(tops[0] + grid.tile, grid.height):
            yield Rows(tops.popleft(), tuple(held))
            held = [old for old in held if tops and old.top + len(old.grey) > tops[0]]
