"""A target's length, width and axis, from its own pixels."""

import cv2
import numpy as np

MARGIN = 6  # pixels around a box that show its background
UNMEASURED = np.full(4, np.nan)


def measure(chip: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The vectors (dx, dy) along and across the hull, in pixels, or NaN if none stands out.

    `chip` is amplitude, and `box` the target's xyxy within it.
    """
    x0, y0, x1, y1 = np.rint(box).clip(0).astype(int)
    inside = chip[y0:y1, x0:x1].astype(np.float32)
    outside = np.ones(chip.shape, bool)
    outside[y0:y1, x0:x1] = False
    if inside.size < 6:
        return UNMEASURED
    around = chip[outside & (chip > 0)]
    background = float(np.median(around)) if around.size else float(inside.min())
    bright = float(np.quantile(inside, 0.9))
    if inside.max() < 1.5 * background or bright <= background:
        return UNMEASURED
    level = min(
        max(background + THRESHOLD * (bright - background), 0),
        FAINTEST * background + 0.08 * bright,
    )
    hull = _without_sidelobes((inside > level).view(np.uint8))
    rows, columns = np.nonzero(hull)
    if len(rows) < 3:
        return UNMEASURED
    points = np.column_stack([columns, rows]).astype(float)
    spread, axes = np.linalg.eigh(np.cov(points.T))
    across, along = (points @ axes).T
    length = np.ptp(along) + 1
    width = min(np.sqrt(12 * max(spread[0], 0) + 1), np.ptp(across) + 1, length)
    return np.concatenate([axes[:, 1] * length, axes[:, 0] * width])


THRESHOLD, FAINTEST, OPEN = 0.4, 6.0, 0.5


def _without_sidelobes(mask: np.ndarray) -> np.ndarray:
    """Remove what is much thinner than the hull: sidelobe arms and stray speckle."""
    padded = np.pad(mask, 3)
    solid = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((3, 3)))
    radius = int(OPEN * cv2.distanceTransform(solid, cv2.DIST_L2, 3).max())
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    opened = cv2.morphologyEx(solid, cv2.MORPH_OPEN, disc)
    return (opened if opened.sum() > 0.4 * mask.sum() else solid)[3:-3, 3:-3]
