"""The outlines of targets, which keep their boxes tight when an image is turned by any angle.

An outline is a polygon (N, 2) of x and y, in pixels from the image's outer corner.
"""

import cv2
import numpy as np

from sardet_model.boxes import iou

SAME_BOX = 0.8  # the IoU at which a drawn outline belongs to a box
MOST_SLANT = 0.93  # correlation of x and y; that of a hull five times its beam, lying at 45 degrees
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)


def bounds(outlines: list[np.ndarray]) -> np.ndarray:
    return np.array([[*outline.min(0), *outline.max(0)] for outline in outlines]).reshape(-1, 4)


def drawn_outlines(boxes: np.ndarray, drawn: list[np.ndarray]) -> list[np.ndarray]:
    """The outline of each box, from those `drawn` in its label file; none unless all have one."""
    if not drawn or not len(boxes):
        return []
    around = bounds(drawn).astype(np.float32)
    nearest = [m.trainIdx for m in cv2.BFMatcher().match(boxes.astype(np.float32), around)]
    if (iou(boxes, around[nearest]) < SAME_BOX).any():
        return []
    return [_stretched(drawn[i], box) for i, box in zip(nearest, boxes, strict=True)]


def echo_outline(grey: np.ndarray, box: np.ndarray, level: float) -> np.ndarray:
    """The ellipse that touches all four sides of `box`, and slants as the echo in it does."""
    x0, y0, x1, y1 = np.rint(box).clip(0).astype(int)
    echo = (grey[y0:y1, x0:x1].astype(float) - 2 * level).clip(0) ** 2
    slant = 0.0
    if echo.any():
        moments = cv2.moments(echo)
        slant = moments["mu11"] / max(moments["mu20"] * moments["mu02"], 1e-9) ** 0.5
    lag = np.arccos(np.clip(slant, -MOST_SLANT, MOST_SLANT))
    return _stretched(np.cos([_ANGLES, _ANGLES - lag]).T, box)


def _stretched(outline: np.ndarray, box: np.ndarray) -> np.ndarray:
    return box[:2] + (outline - outline.min(0)) / np.ptp(outline, axis=0) * (box[2:] - box[:2])


def motion(source: np.ndarray, target: np.ndarray, angle: float, scale: float = 1) -> np.ndarray:
    """The matrix (2, 3) that turns by `angle` radians about `source`, and takes it to `target`."""
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    turn = np.array([[cos, -sin], [sin, cos]])
    return np.c_[turn, target - turn @ source]


def moved(outline: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return outline @ matrix[:, :2].T + matrix[:, 2]


def warped(grey: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`grey` under the motion `matrix`. Cubic weights keep the grain of speckle."""
    between_centres = np.c_[matrix[:, :2], moved(np.full(2, 0.5), matrix) - 0.5]
    return cv2.warpAffine(grey, between_centres, shape[::-1], flags=cv2.INTER_CUBIC)
