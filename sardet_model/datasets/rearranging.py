"""New views of a labelled image: turned by any angle, or with more ships moored in it.

Data sets hold few ships at quays or side by side, and those are the ones that get missed.
Copies come from the same image, so that their tone and resolution do not give them away.
"""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from sardet_model.boxes import area, centres, intersection
from sardet_model.datasets.outlines import bounds, motion, moved, warped
from sardet_model.datasets.pool import Picture, land_cells, land_grey

Generator = np.random.Generator
LEAST_LENGTH = 12  # pixels; shorter ships side by side are one blob
LEAST_WATER = 0.8  # share of a berth
GUESSED_TURN = 0.2  # radians, where a shore in a box may have misled its outline
TRIES = 8


class Hull(NamedTuple):
    centre: np.ndarray
    heading: float  # radians from the x axis toward y
    length: float
    beam: float

    @staticmethod
    def of(outline: np.ndarray) -> Hull:
        centre, (along, across), degrees = cv2.minAreaRect(outline.astype(np.float32))
        heading = np.radians(degrees + 90 * (across > along))
        return Hull(np.array(centre), heading, max(along, across), min(along, across))


def around(picture: Picture, focus: np.ndarray, reach: float) -> tuple[Picture, np.ndarray]:
    """The part within `reach` of the box `focus`, and that box in it."""
    window = (focus + reach * np.array([-1, -1, 1, 1])).clip(0).astype(int)
    x0, y0, x1, y1 = window
    near, shift = np.flatnonzero(area(intersection(picture.boxes, window))), window[[0, 1, 0, 1]]
    return replace(
        picture,
        grey=picture.grey[y0:y1, x0:x1],
        boxes=picture.boxes[near] - shift,
        labels=picture.labels[near],
        outlines=[picture.outlines[i] - shift[:2] for i in near],
    ), focus - shift


def rotated(
    rng: Generator, picture: Picture, focus: np.ndarray, ship: int
) -> tuple[Picture, np.ndarray]:
    """The image and the box `focus`, turned about that box if the outlines can be trusted."""
    if not picture.outlined and (picture.labels != ship).any():  # only a hull is like an ellipse
        return picture, focus
    most = np.pi / 4 if picture.outlined or not picture.cluttered else GUESSED_TURN
    matrix = motion(centres(focus), centres(focus), rng.uniform(-most, most))
    outlines = [moved(outline, matrix) for outline in picture.outlines]
    grey, boxes = warped(picture.grey, matrix, picture.grey.shape), bounds(outlines)
    own = boxes[(picture.boxes == focus).all(1)]
    return replace(picture, grey=grey, boxes=boxes, outlines=outlines), (*own, focus)[0]


def moored(
    rng: Generator, picture: Picture, focus: np.ndarray, ship: int
) -> tuple[Picture, np.ndarray]:
    """With copies of the ship in `focus` beside it or at a shore, and the box to look at."""
    chosen = np.flatnonzero((picture.boxes == focus).all(1) & (picture.labels == ship))
    if not len(chosen) or not _can_be_copied(picture, chosen[0]):
        return picture, focus
    source, donor = picture, picture.outlines[chosen[0]]
    hull = last = Hull.of(donor)
    at_shore = picture.cluttered and rng.random() < 0.5
    shore = _shore(picture, hull) if at_shore else np.zeros((0, 3))
    wanted = len(picture.boxes) + rng.integers(1, 4)
    for _ in range(TRIES):
        first_at_shore = len(shore) > 0 and picture is source
        scale = rng.uniform(0.8, 1.1)
        beam = hull.beam * scale
        centre, heading = _quay(rng, shore, beam) if first_at_shore else _beside(rng, last, beam)
        matrix = motion(
            hull.centre, centre, heading - hull.heading + np.pi * rng.integers(2), scale
        )
        if fuller := _with_copy(picture, source.grey, donor, matrix, ship):
            picture, last = fuller, Hull.of(fuller.outlines[-1])
            focus = picture.boxes[-1] if first_at_shore else focus
        if len(picture.boxes) == wanted:
            break
    return picture, focus


def _can_be_copied(picture: Picture, index: int) -> bool:
    """Whether the ship is whole and long enough, and its outline holds nothing else."""
    box = picture.boxes[index]
    whole = (box[:2] > 1).all() and (box[2:] < np.array(picture.grey.shape[::-1]) - 2).all()
    length = max(box[2:] - box[:2])
    clean = picture.outlined or not picture.cluttered or length < 2 * LEAST_LENGTH
    return bool(whole and clean and length >= LEAST_LENGTH)


def _beside(rng: Generator, other: Hull, beam: float) -> tuple[np.ndarray, float]:
    """The centre and heading of a berth alongside `other`."""
    along = np.array([np.cos(other.heading), np.sin(other.heading)])
    across = along[::-1] * [-1, 1] * rng.choice([-1, 1])
    apart = (other.beam + beam) / 2 * (0.85 + rng.exponential(0.2))
    centre = other.centre + across * apart + along * other.length * rng.normal(0, 0.2)
    return centre, other.heading + rng.normal(0, 0.03)


def _shore(picture: Picture, hull: Hull) -> np.ndarray:
    """Points (N, 3) on the edge of land: x, y and the direction of the water."""
    step = max(int(hull.length / 10), 2)
    coarse = cv2.blur(picture.grey, (2 * step, 2 * step))[::step, ::step]
    cells = land_cells(coarse, picture.level, picture.boxes / step)
    land = cv2.GaussianBlur(cells.astype(np.float32), (0, 0), 2)
    dx, dy = (cv2.Sobel(land, -1, *order) for order in ((1, 0), (0, 1)))
    rows, columns = np.nonzero((abs(land - 0.5) < 0.1) & (np.hypot(dx, dy) > 1.2))
    return np.c_[columns * step, rows * step, np.arctan2(-dy, -dx)[rows, columns]]


def _quay(rng: Generator, shore: np.ndarray, beam: float) -> tuple[np.ndarray, float]:
    """The centre and heading of a berth along the shore."""
    x, y, seaward = rng.choice(shore)
    apart = beam * (0.4 + rng.exponential(0.25))
    return np.array([x + apart * np.cos(seaward), y + apart * np.sin(seaward)]), seaward + np.pi / 2


def _with_copy(
    picture: Picture, source: np.ndarray, donor: np.ndarray, matrix: np.ndarray, ship: int
) -> Picture | None:
    """With the `donor` outline of `source` moved by `matrix`, if it lands on open water."""
    outline = moved(donor, matrix)
    [box] = bounds([outline])
    x0, y0, x1, y1 = (box + np.array([-2, -2, 3, 3])).astype(int)
    if min(x0, y0) < 0 or y1 > source.shape[0] or x1 > source.shape[1]:
        return None
    berth, corner = picture.grey[y0:y1, x0:x1], np.array([x0, y0])
    mask = _filled(berth.shape, [outline - corner])
    taken = _filled(berth.shape, [other - corner for other in picture.outlines])
    near = cv2.blur(berth, (3, 3))
    water = (near > 0) & (near < 2 * land_grey(picture.level)) & (taken == 0)
    if (mask * water).sum() <= LEAST_WATER * mask.sum():
        return None
    copy = warped(source, np.c_[matrix[:, :2], matrix[:, 2] - corner], berth.shape)
    grey = picture.grey.copy()
    grey[y0:y1, x0:x1] = np.maximum(berth, copy * cv2.GaussianBlur(mask, (3, 3), 0.6))
    return replace(
        picture,
        grey=grey,
        boxes=np.vstack([picture.boxes, box]),
        labels=np.append(picture.labels, ship),
        outlines=[*picture.outlines, outline],
    )


def _filled(shape: tuple[int, ...], outlines: list[np.ndarray]) -> np.ndarray:
    mask = np.zeros(shape, np.float32)
    for outline in outlines:
        cv2.fillPoly(mask, [np.rint(outline - 0.5).astype(np.int32)], (1,))
    return mask
