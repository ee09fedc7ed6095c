"""Run the network only around the places that the gate points to."""

import cv2
import numpy as np

from sardet.search.windows import Window
from sardet_model.boxes import Boxes, centres
from sardet_model.engines import Engine, predict
from sardet_model.screening import GATE_STRIDE, gate_maps

CROP = 128
CONTEXT = 32  # pixels that a crop shows around the gate's cells
MOST_CROPS = 0.45  # share of a window's area beyond which it is run whole
# Scores move a little with what else is in view. A score in this range, relative to the threshold,
# is settled by the whole window, exactly as without the screen.
DOUBT = (0.4, 0.12)  # factor below, and step above


def screened(
    network: Engine, gate: Engine, cutoff: float, images: list[np.ndarray], min_score: float
) -> list[Boxes | None]:
    """The targets in each window, or None where the window has to be run whole."""
    hits = gate_maps(gate, images) > cutoff
    plans = [_crops(hit, image.shape) for hit, image in zip(hits, images, strict=True)]
    jobs = [(i, crop) for i, plan in enumerate(plans) for crop in plan or ()]
    views: list[list[tuple[Window, Boxes]]] = [[] for _ in images]
    size = max(network.batch_pixels // CROP**2, 1)
    for start in range(0, len(jobs), size):
        batch = jobs[start : start + size]
        crops = [images[i][top:bottom, left:right] for i, (left, top, right, bottom) in batch]
        for (i, crop), boxes in zip(
            batch, predict(network, crops, DOUBT[0] * min_score), strict=True
        ):
            views[i].append((crop, boxes))
    return [
        None if plan is None else _settled(view, image.shape, min_score)
        for plan, view, image in zip(plans, views, images, strict=True)
    ]


def _crops(hit: np.ndarray, shape: tuple[int, ...]) -> list[Window] | None:
    """A crop around each patch of hits; None if a patch is too large or there are too many."""
    if not hit.any():
        return []
    patches = cv2.connectedComponentsWithStats(hit.view(np.uint8))[2][1:, :4] * GATE_STRIDE
    extent = np.array(shape[::-1])
    if min(shape) < CROP or patches[:, 2:].max() > CROP - 2 * CONTEXT:
        return None
    corners = (patches[:, :2] + patches[:, 2:] // 2 - CROP // 2).clip(0, extent - CROP)
    crops = sorted({(x, y, x + CROP, y + CROP) for x, y in corners.tolist()})
    return crops if len(crops) * CROP**2 <= MOST_CROPS * extent.prod() else None


def _settled(
    view: list[tuple[Window, Boxes]], shape: tuple[int, ...], min_score: float
) -> Boxes | None:
    """The crops' targets in the window's frame, if all of them are beyond doubt."""
    if not view:
        return Boxes.joined([])
    found = Boxes.joined([Boxes(b.xyxy + 2 * crop[:2], b.score, b.label) for crop, b in view])
    crops = np.repeat([crop for crop, _ in view], [len(boxes) for _, boxes in view], 0)
    margins = np.where(crops == (0, 0, *shape[::-1]), np.inf, abs(found.xyxy - crops)).min(1)
    clear = (margins >= CONTEXT / 2) & (found.score >= min_score + DOUBT[1])
    # Crops overlap, so a target may be in several. Each box must be a view of a clear one.
    middle = centres(found.xyxy)[:, None]
    within = ((middle > found.xyxy[:, :2]) & (middle < found.xyxy[:, 2:])).all(-1)
    within &= found.label[:, None] == found.label
    same_crop = (crops[:, None] == crops).all(-1)
    if not (clear | (within & ~same_crop)[:, clear].any(1)).all():
        return None
    kept: list[int] = []
    for index in np.flatnonzero(clear)[np.argsort(-margins[clear], kind="stable")]:
        if not (within & ~same_crop)[index, kept].any():
            kept.append(index)
    return found[np.array(kept, int)]
