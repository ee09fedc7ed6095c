"""Amplitude of any gain -> the grey levels that the network is trained on.

The local background is estimated on a grid of cells fixed to the image, so the result does not
depend on how the image is later cut into windows. Amplitude 0 means nodata and stays 0.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np

BLOCK = 8  # speckle is averaged over blocks of this side before the background is judged
DARKEST_NEIGHBOUR = 3.0  # how far a slick, a lake or border noise may pull a cell's level down


@dataclass(frozen=True)
class Scaling:
    """The `quantile` of block means near each `cell` of pixels becomes the grey `background`."""

    background: float = 22.0
    cell: int = 128
    quantile: float = 0.25


def to_grey(amplitude: np.ndarray, scaling: Scaling) -> np.ndarray:
    """A whole image, scaled as `grey_strips` would scale it."""
    strips = (amplitude[top : top + scaling.cell] for top in range(0, len(amplitude), scaling.cell))
    return np.vstack([grey for _, grey in grey_strips(strips, scaling)])


def grey_strips(
    strips: Iterable[np.ndarray], scaling: Scaling
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Full-width amplitude strips, `scaling.cell` rows each -> each with its uint8 grey strip."""
    measured = ((strip, _cell_levels(strip, scaling)) for strip in strips)
    settled = (
        (own[0], _darkest_nearby(above[1], own[1], below[1]))
        for above, own, below in _with_neighbours(measured)
    )
    for above, (strip, levels), below in _with_neighbours(settled):
        yield strip, _scaled(strip, np.stack([above[1], levels, below[1]]), scaling)


_Row = tuple[np.ndarray, np.ndarray]


def _with_neighbours(rows: Iterable[_Row]) -> Iterator[tuple[_Row, ...]]:
    """Each row between its neighbours; at the two ends it stands in for the missing one."""
    recent: deque[_Row] = deque(maxlen=3)
    for row in chain(rows, [None]):
        if row is not None and not recent:
            recent.append(row)
        if recent:
            recent.append(recent[-1] if row is None else row)
        if len(recent) == 3:
            yield tuple(recent)


def _cell_levels(strip: np.ndarray, scaling: Scaling) -> np.ndarray:
    """The background of each cell along a strip; NaN where a cell has no data."""
    cells, blocks = -(-strip.shape[1] // scaling.cell), scaling.cell // BLOCK
    rows = np.zeros((-(-len(strip) // BLOCK) * 2, cells * scaling.cell), np.float32)
    some = strip[:: BLOCK // 2]  # two rows a block tell its level well enough
    rows[: len(some), : strip.shape[1]] = some
    size = (cells * blocks, len(rows) // 2)
    total = cv2.resize(rows, size, interpolation=cv2.INTER_AREA)
    share = cv2.resize((rows > 0).astype(np.float32), size, interpolation=cv2.INTER_AREA)
    with np.errstate(invalid="ignore"):
        means = (total / share).reshape(-1, cells, blocks).swapaxes(0, 1).reshape(cells, -1)
    count = np.isfinite(means).sum(1)
    return np.sort(means)[np.arange(cells), (count * scaling.quantile).astype(int)]


def _darkest_nearby(above: np.ndarray, own: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Take the darkest neighbour's level, so that a port is scaled by its water, not its land."""
    column = np.pad(np.fmin(np.fmin(above, below), own), 1, "edge")
    darkest = np.fmin(np.fmin(column[:-2], column[2:]), column[1:-1])
    return np.fmax(darkest, own / DARKEST_NEIGHBOUR)


def _scaled(strip: np.ndarray, levels: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Apply the gain, interpolated between the centres of three rows of cells."""
    height, width = strip.shape
    # A cell with no level has no data in it or beside it, so no pixel takes its gain.
    gains = np.nan_to_num(scaling.background / levels).astype(np.float32)
    wide = cv2.resize(gains, (gains.shape[1] * scaling.cell, 3))[:, :width]
    grey = np.empty(strip.shape, np.uint8)
    for top in range(0, height, BLOCK):
        offset = (top + BLOCK / 2) / scaling.cell - 0.5
        gain = wide[1] + abs(offset) * (wide[0 if offset < 0 else 2] - wide[1])
        cv2.convertScaleAbs(strip[top : top + BLOCK] * gain, grey[top : top + BLOCK])
    return grey
