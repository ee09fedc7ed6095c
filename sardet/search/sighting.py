"""What is taken from the pixels of a box while its rows are still in memory."""

from dataclasses import dataclass

import cv2
import numpy as np

from sardet.search.measure import MARGIN, Hull, measure
from sardet.search.windows import Rows, Window
from sardet_model.boxes import centres

CHIP_SIDE = 96


@dataclass(frozen=True)
class Sighting:
    """What is kept of one box besides the box itself."""

    window: Window
    hull: Hull
    peak: float  # amplitude
    cutout: tuple[Window, np.ndarray] | None  # amplitude, only if it may be a piece to join
    chip: bytes | None  # JPEG


def _around(box: np.ndarray, margin: float, rows: Rows) -> Window:
    left, top = np.maximum(box[:2] - margin, [0, rows.strips[0].top]).astype(int).tolist()
    right, bottom = np.ceil(box[2:] + margin).astype(int).tolist()
    return left, top, right, bottom


def sighting_of(rows: Rows, window: Window, box: np.ndarray, cut: bool, picture: bool) -> Sighting:
    place = _around(box, MARGIN, rows)
    amplitude = rows.amplitude(place)
    inside = rows.amplitude(_around(box, 0, rows))
    return Sighting(
        window,
        measure(amplitude, box - 2 * place[:2]),
        float(inside.max()),
        (place, amplitude) if cut else None,
        _chip(rows, box) if picture else None,
    )


def _chip(rows: Rows, box: np.ndarray) -> bytes:
    middle, reach = centres(box), max(0.75 * max(box[2:] - box[:2]), 24)
    place = _around(np.tile(middle, 2), reach, rows)
    zoom = CHIP_SIDE / (2 * reach)
    shift = CHIP_SIDE / 2 - 0.5 - (middle - place[:2] - 0.5) * zoom
    chip = cv2.warpAffine(rows.grey(place), np.c_[np.eye(2) * zoom, shift], (CHIP_SIDE, CHIP_SIDE))
    return cv2.imencode(".jpg", chip, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()


def joined_hull(cutouts: list[tuple[Window, np.ndarray]], box: np.ndarray) -> Hull:
    """Measure a target that no window saw whole, on its pieces put back together."""
    origin = np.min([place[:2] for place, _ in cutouts], 0)
    canvas = np.zeros((np.max([place[2:] for place, _ in cutouts], 0) - origin)[::-1], np.float32)
    for place, amplitude in cutouts:
        left, top = place[:2] - origin
        canvas[top : top + len(amplitude), left : left + amplitude.shape[1]] = amplitude
    return measure(canvas, box - np.tile(origin, 2))
