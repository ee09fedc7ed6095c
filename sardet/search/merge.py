"""One box a target, from the boxes of overlapping windows.

Two windows can only be compared on the pixels that both saw, so boxes are matched by their parts
in that common area. A target takes at most one box from each window: what one window told apart,
such as ships moored side by side, stays apart.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import shapely

from sardet.search.windows import Grid
from sardet_model.boxes import CONTAINED, Boxes, area, centres, intersection, iou

CLEAR = 8.0  # pixels between a box and its window's edge beyond which it was surely seen whole
TOUCH = 3.0  # a box this near its window's edge was cut by it
SAME = 0.3  # IoU in the common area
SAME_CENTRE = (2.0, 4.0)  # pixels; between them, a fifth of the narrower box


@dataclass(frozen=True)
class Merged:
    """`best` indexes each target's best source box. `pieces` lists those of joined targets."""

    boxes: Boxes
    best: np.ndarray
    pieces: dict[int, list[int]]


def merge(found: Boxes, windows: np.ndarray, grid: Grid) -> Merged:
    """`windows` (N, 4) is the window in which each box was found."""
    margins = grid.margins(found.xyxy, windows)
    margin = margins.min(1)
    target = _targets(found, windows, margins, grid.overlap)
    order = np.lexsort((-found.score, -np.minimum(margin, 4 * CLEAR), target))
    starts = np.flatnonzero(np.diff(target[order], prepend=-1))
    best = order[starts]
    if not len(best):
        return Merged(found, best, {})
    whole = margin[best] >= CLEAR
    low, high = found.xyxy[order, :2], found.xyxy[order, 2:]
    union = np.hstack([np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)])
    xyxy = np.where(whole[:, None], found.xyxy[best], union)
    boxes = Boxes(xyxy, np.maximum.reduceat(found.score[order], starts), found.label[best])
    # Something cut by an edge may look like a target; a window that saw all of it knows better.
    keep = whole | (grid.best_margin(xyxy) < 2 * CLEAR)
    keep &= ~_fragments(boxes, np.flatnonzero(margin[best] < TOUCH))
    ends = np.append(starts[1:], len(order))
    pieces = {
        place: order[starts[i] : ends[i]].tolist()
        for place, i in enumerate(np.flatnonzero(keep).tolist())
        if not whole[i] and ends[i] - starts[i] > 1
    }
    return Merged(boxes[keep], best[keep], pieces)


def concentric(boxes: Boxes) -> np.ndarray:
    """Which boxes share their centre with a better one of their class: one echo, boxed twice."""
    points = shapely.points(centres(boxes.xyxy))
    a, b = shapely.STRtree(points).query(points, "dwithin", SAME_CENTRE[1])
    reach = np.clip((boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).min(1) / 5, *SAME_CENTRE)
    near = shapely.distance(points[a], points[b]) <= np.minimum(reach[a], reach[b])
    rank = np.argsort(-boxes.score, kind="stable").argsort()
    worse = a[near & (boxes.label[a] == boxes.label[b]) & (rank[a] > rank[b])]
    return np.isin(np.arange(len(boxes)), worse)


def _touching(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(2, pairs) indexes into `a` and `b` of the boxes that meet."""
    return shapely.STRtree(shapely.box(*b.T)).query(shapely.box(*a.T))


def _targets(found: Boxes, windows: np.ndarray, margins: np.ndarray, overlap: int) -> np.ndarray:
    """For each box, a number that it shares with the other views of its target."""
    cut, outward = margins < TOUCH, np.array([-TOUCH, -TOUCH, TOUCH, TOUCH])
    # A cut box goes on past its edge, so pieces meet even when windows do not overlap.
    reach = np.where(cut, windows + outward, found.xyxy)
    a, b = _touching(reach, reach)
    keep = (a < b) & (found.label[a] == found.label[b]) & (windows[a] != windows[b]).any(1)
    a, b = a[keep], b[keep]
    common = intersection(windows[a] + outward, windows[b] + outward)
    part_a, part_b = intersection(reach[a], common), intersection(reach[b], common)
    affinity = iou(part_a, part_b)
    # The box of a slanted piece is loose, so its part is much larger than the other's.
    inside = area(intersection(part_a, part_b)) / np.minimum(area(part_a), area(part_b)).clip(1e-9)
    # Pieces of a target that is longer than the overlap both run right across it.
    across = (intersection(part_a, part_b) == common).reshape(-1, 2, 2).all(1)
    facing = (cut[a] & np.roll(cut[b], 2, 1) & np.tile(across, 2)).any(1)
    same = (affinity >= SAME) | (inside >= 0.7) | (facing & (affinity > 0))
    # Windows that are not next to each other may still share a sliver, which proves little.
    sliver = (common[:, 2:] - common[:, :2]).min(1) < overlap + 2 * TOUCH
    ranked = np.flatnonzero(same)[np.lexsort((-affinity[same], sliver[same]))]

    window_of = (windows[:, 0] + (windows[:, 1] << 32)).tolist()
    target = list(range(len(found)))
    members: dict[int, dict[int, int]] = defaultdict(dict)  # target -> window -> box
    for pair in zip(a[ranked].tolist(), b[ranked].tolist(), strict=True):
        for box in pair:
            members[target[box]][window_of[box]] = box
        small, large = sorted((target[box] for box in pair), key=lambda key: len(members[key]))
        if members[small].keys().isdisjoint(members[large]):
            for box in members[small].values():
                target[box] = large
            members[large].update(members.pop(small))
    return np.array(target, int)


def _fragments(boxes: Boxes, cut: np.ndarray) -> np.ndarray:
    """Which of the `cut` boxes lie within a larger box of their class."""
    fragment = np.zeros(len(boxes), bool)
    if len(cut):
        a, b = _touching(boxes.xyxy[cut], boxes.xyxy)
        small, large = boxes.xyxy[cut[a]], boxes.xyxy[b]
        within = area(intersection(small, large)) > CONTAINED * area(small)
        within &= (area(small) < area(large)) & (boxes.label[cut[a]] == boxes.label[b])
        fragment[cut[a[within]]] = True
    return fragment
