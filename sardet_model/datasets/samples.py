"""Training samples: mosaics of random crops, each a function of its random generator alone."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from sardet_model.anchors import STRIDES
from sardet_model.boxes import area
from sardet_model.datasets.pool import Picture, Pool
from sardet_model.datasets.rearranging import around, moored, rotated
from sardet_model.datasets.sensor import coarsened, enlargement, widened
from sardet_model.datasets.simulation import simulate
from sardet_model.datasets.tones import LOOKS, log_uniform, retoned, retoned_negative, speckle

SIMULATED_SHARE = 0.22
MOORED_SHARE, ROTATED_SHARE = 0.3, 0.35  # of the crops that look at a box
COARSE = 0.6  # a crop shrunk to less than this is drawn as a coarser sensor would see it
LEAST_VISIBLE = 0.3  # a target cut to less than this is neither a target nor background
LEAST_RESOLVED = 2.5  # nor is one that is shorter than this many of the sensor's pixels
CELL = STRIDES[0]

Region = tuple[int, int, int, int]  # left, top, width, height


@dataclass
class Sample:
    """`taught` (H / 8, W / 8, classes) marks where no label really means no target."""

    grey: np.ndarray
    taught: np.ndarray
    targets: list[tuple[float, ...]] = field(default_factory=list)  # class, then xyxy

    def ignore(self, box: np.ndarray) -> None:
        x0, y0, x1, y1 = (box / CELL + [0, 0, 1, 1]).clip(0).astype(int)
        self.taught[y0:y1, x0:x1] = False

    def label(self, label: int, box: np.ndarray, visible: float) -> None:
        if label >= 0 and visible >= LEAST_VISIBLE and min(box[2:] - box[:2]) >= 1.5:
            self.targets.append((label, *box))
        elif visible > 0:
            self.ignore(box)


def draw_sample(rng: np.random.Generator, pool: Pool, side: int, sar: bool) -> Sample:
    """`sar` adds the augmentation that scenes need; without it, mosaic, flips, scale and gain."""
    cells = (side // CELL, side // CELL, len(pool.classes))
    sample = Sample(np.zeros((side, side), np.float32), np.ones(cells, bool))
    if sar and "ship" in pool.classes and rng.random() < SIMULATED_SHARE:
        sample.grey[:], boxes, seen = simulate(rng, pool, side)
        for label, box in zip(np.where(seen, pool.ship, -1), boxes, strict=True):
            sample.label(label, box, 1)
        sample.taught &= np.arange(len(pool.classes)) == pool.ship
    else:
        regions = _layout(rng, side)
        while regions:
            regions += _paste(rng, sample, pool, regions.pop(), sar)
    if sar and rng.random() < 0.1:
        _blank_a_corner(rng, sample)
    sample.grey = np.rint(sample.grey.clip(0, 255)).astype(np.uint8)
    return sample


def _layout(rng: np.random.Generator, side: int) -> list[Region]:
    if side < 192 or rng.random() < 0.4:
        return [(0, 0, side, side)]
    x, y = (int(value) for value in rng.uniform(0.3, 0.7, 2) * side)
    return [(0, 0, x, y), (x, 0, side - x, y), (0, y, x, side - y), (x, y, side - x, side - y)]


def _paste(
    rng: np.random.Generator, sample: Sample, pool: Pool, region: Region, sar: bool
) -> list[Region]:
    """Fill `region` from its corner with one crop, and return the parts that it left empty."""
    left, top, room_x, room_y = region
    picture, focus = pool.place(rng)
    scale = _scale(rng, focus, min(room_x, room_y), sar)
    if sar and focus is not None:
        # Whatever the angle, the crop stays within this part of an image of any size.
        picture, focus = around(picture, focus, 1.6 * max(room_x, room_y) / scale)
        picture, focus = _rearranged(rng, picture, focus, scale, pool.ship)
    if focus is None:
        grey, boxes = _turned(rng, picture.grey, picture.boxes)
    else:
        grey, boxes = _turned(rng, picture.grey, np.vstack([picture.boxes, focus]))
        boxes, focus = boxes[:-1], boxes[-1]
    scales = scale * np.exp(rng.uniform(-0.12, 0.12, 2))
    extent = np.array(grey.shape[::-1])
    source = np.minimum(np.ceil([room_x, room_y] / scales), extent).astype(int)
    size = np.minimum(np.ceil(source * scales), [room_x, room_y]).astype(int)
    low, high = np.zeros(2), extent - source
    if focus is not None:
        low, high = np.sort([focus[2:] - source, focus[:2]], 0).clip(0, high)
    x, y = np.rint(rng.uniform(low, high)).astype(int)
    crop, labels = grey[y : y + source[1], x : x + source[0]], picture.labels
    if scale < COARSE:
        zoom = enlargement(rng)
        crop = coarsened(rng, crop, size, zoom)
        resolved = (boxes[:, 2:] - boxes[:, :2]).max(1) * scale / zoom >= LEAST_RESOLVED
        labels = np.where(resolved, labels, -1)
    else:
        crop = _resized(rng, crop, size, scale, sar)
    if not sar:
        crop *= rng.uniform(0.6, 1.4)
    elif picture.negative:
        crop = retoned_negative(rng, crop, picture.level)
    else:
        crop = retoned(rng, crop, picture.level, pool.scaling.background)
    width, height = size.tolist()
    sample.grey[top : top + height, left : left + width] = crop
    rows, columns = (
        slice(a // CELL, -(-(a + n) // CELL)) for a, n in ((top, height), (left, width))
    )
    sample.taught[rows, columns] &= picture.taught
    placed = (boxes - [x, y, x, y]) * np.tile(size / source, 2)
    frame = np.tile(size, 2)
    shares = area(placed.clip(0, frame)) / area(placed)
    cut = widened(placed, max(1 - scale, 0) * sar).clip(0, frame)
    for label, box, visible in zip(labels, cut, shares, strict=True):
        sample.label(label, box + np.array([left, top, left, top]), visible)
    rest = [
        (left + width, top, room_x - width, height),
        (left, top + height, room_x, room_y - height),
    ]
    return [part for part in rest if min(part[2:]) >= 32 and rng.random() < 0.85]


def _rearranged(
    rng: np.random.Generator, picture: Picture, focus: np.ndarray, scale: float, ship: int
) -> tuple[Picture, np.ndarray]:
    if scale >= COARSE and rng.random() < MOORED_SHARE:
        picture, focus = moored(rng, picture, focus, ship)
    return rotated(rng, picture, focus, ship) if rng.random() < ROTATED_SHARE else (picture, focus)


def _turned(
    rng: np.random.Generator, grey: np.ndarray, boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One of the eight flips and quarter turns."""
    for _ in range(2):
        if rng.random() < 0.5:
            width = grey.shape[1]
            grey, boxes = grey[:, ::-1], boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0] * 2
        grey, boxes = grey.T, boxes[:, [1, 0, 3, 2]]
    return (grey.T, boxes[:, [1, 0, 3, 2]]) if rng.random() < 0.5 else (grey, boxes)


def _scale(rng: np.random.Generator, focus: np.ndarray | None, room: int, sar: bool) -> float:
    scale = log_uniform(rng, 0.62, 1.55)
    if not sar:
        return scale
    if focus is None:
        return scale if rng.random() < 0.7 else log_uniform(rng, 0.3, 0.7)
    length = float(max(focus[2:] - focus[:2]))
    if rng.random() < 0.2:  # as a coarser sensor would see it
        return float(np.clip(log_uniform(rng, 7, 30) / length, 0.2, 1))
    return min(scale, max(room / length, 0.4))


def _resized(
    rng: np.random.Generator, grey: np.ndarray, size: np.ndarray, scale: float, sar: bool
) -> np.ndarray:
    method = cv2.INTER_LINEAR if scale > 1.1 or rng.random() < 0.5 else cv2.INTER_NEAREST_EXACT
    crop = cv2.resize(grey.astype(np.float32), size.tolist(), interpolation=method)
    if sar and rng.random() < 0.1:
        crop *= speckle(rng, crop.shape, int(rng.choice(LOOKS[1:])))
    return crop


def _blank_a_corner(rng: np.random.Generator, sample: Sample) -> None:
    """Nodata beyond a slanted line, as at the edge of a swath."""
    side = len(sample.grey)
    angle, reach = rng.uniform(0, 2 * np.pi), rng.uniform(-0.15, 0.45) * side
    offsets = np.arange(side, dtype=np.float32) - side / 2
    valid = offsets * np.cos(angle) + offsets[:, None] * np.sin(angle) < reach
    sample.grey *= valid
    targets, sample.targets = sample.targets, []
    for label, *corners in targets:
        box = np.array(corners)
        x0, y0, x1, y1 = (box + np.array([0, 0, 0.999, 0.999])).astype(int)
        inside = valid[y0:y1, x0:x1]
        if inside.any() and not inside.all():
            x, y, width, height = cv2.boundingRect(inside.astype(np.uint8))
            box = np.array([x0 + x, y0 + y, x0 + x + width, y0 + y + height], float)
        sample.label(int(label), box, float(inside.mean()))
