"""A target's centre, length, width and axis, from its own pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from sardet_model.boxes import centres

MARGIN = 10  # pixels around a box that show its background
HULL_LEVEL = 0.25  # of the way from the background to the target's bright parts
MOST_SHIFT = (1.5, 4.0)  # pixels; between them, a fifth of the box


class Hull(NamedTuple):
    """Vectors (dx, dy) in pixels."""

    along: np.ndarray
    across: np.ndarray
    shift: np.ndarray  # from the box's centre toward the centre of the echo


UNMEASURED = Hull(np.full(2, np.nan), np.full(2, np.nan), np.zeros(2))


def measure(chip: np.ndarray, box: np.ndarray) -> Hull:
    """`chip` is amplitude, and `box` the target's xyxy within it."""
    x0, y0, x1, y1 = np.rint(box).clip(0).astype(int)
    inside = chip[y0:y1, x0:x1].astype(np.float32)
    if inside.size < 6:
        return UNMEASURED
    outside = chip > 0
    outside[y0:y1, x0:x1] = False
    background = float(np.median(chip[outside]) if outside.any() else inside.min())
    bright = float(np.quantile(inside, 0.9))
    lit = chip > background + HULL_LEVEL * (bright - background)
    echo = lit[y0:y1, x0:x1]
    if inside.max() < 1.5 * background or bright <= background or echo.sum() < 3:
        return UNMEASURED

    points, body = _points(echo), _points(_without_sidelobes(echo.view(np.uint8)))
    spread, axes = np.linalg.eigh(np.cov(body.T))
    width = np.sqrt(12 * max(spread[0], 0) + 1)  # of a filled rectangle with this spread
    # A bow is as thin as a sidelobe, but lies in line with the hull.
    across, along = ((np.vstack([points, body]) - body.mean(0)) @ axes).T
    length = np.ptp(along[abs(across) <= max(width / 2, abs(across).min())]) + 1
    shift = _centre(lit, np.s_[y0:y1, x0:x1]) - centres(box)
    most = np.clip((box[2:] - box[:2]) / 5, *MOST_SHIFT)
    return Hull(axes[:, 1] * length, axes[:, 0] * min(width, length), shift.clip(-most, most))


def _centre(lit: np.ndarray, box: tuple[slice, slice]) -> np.ndarray:
    """Of the echo in the box and what sticks out of it, so that the box's sides matter little.

    What runs on to the edge of the chip is a quay, a neighbour or a sidelobe, and stays out.
    """
    parts = cv2.connectedComponents(cv2.dilate(lit.view(np.uint8), np.ones((2, 2))))[1] * lit
    rim = np.hstack([parts[0], parts[-1], parts[:, 0], parts[:, -1], 0])
    echo = np.isin(parts, np.setdiff1d(parts[box], rim))
    echo[box] = lit[box]
    return _points(echo).mean(0)


def _points(mask: np.ndarray) -> np.ndarray:
    return np.argwhere(mask)[:, ::-1] + 0.5


def _without_sidelobes(mask: np.ndarray) -> np.ndarray:
    """Remove what is much thinner than the hull: sidelobe arms and stray speckle."""
    solid = cv2.morphologyEx(np.pad(mask, 3), cv2.MORPH_CLOSE, np.ones((3, 3)))
    radius = int(cv2.distanceTransform(solid, cv2.DIST_L2, 3).max() / 2)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    opened = cv2.morphologyEx(solid, cv2.MORPH_OPEN, disc)
    return (opened if opened.sum() > max(0.4 * mask.sum(), 2) else solid)[3:-3, 3:-3]
