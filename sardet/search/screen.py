"""Run the network only around the places that the gate points to.

Each patch of the gate's hits is shown to the network in a small crop, then, if that leaves doubt,
in a larger one. What is still in doubt is settled by the whole window, as without the screen.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from sardet.search.merge import CLEAR
from sardet.search.windows import Grid, Window, at_edge
from sardet_model.boxes import Boxes, centres
from sardet_model.engines import Engine, predict
from sardet_model.screening import GATE_STRIDE, gate_maps

# Scores move a little with what else is in view. For each side of a crop, the share of the
# threshold under which a score is surely no target; and the step over it that makes it surely one.
CROPS = {64: 0.15, 128: 0.4}
SURE = 0.12
MARGIN = 12  # pixels between a box and its crop's edge beyond which it was seen whole
REACH = 48  # a crop answers for targets centred this near its patch; others have their own
MOST_CROPS = 0.4  # share of a window's area beyond which it is run whole


@dataclass
class _Search:
    """One window's state. Boxes are in its own frame."""

    image: np.ndarray
    own: np.ndarray  # outside this box, a neighbouring window sees targets better
    doubtful: list[Window]  # patches
    views: list[tuple[Boxes, np.ndarray]] = field(default_factory=list)  # each with its margins

    def crops(self, side: int) -> dict[Window, Window]:
        """For each doubtful patch that fits one; none if the window had better be run whole."""
        patches = np.array(self.doubtful)
        needed = 2 * (patches[:, 2:] - patches[:, :2]).max(1)
        if min(self.image.shape) < side or needed.max() > max(CROPS):
            return {}
        patches = patches[needed <= side]
        if len(patches) * side**2 > MOST_CROPS * self.image.size:
            return {}
        last = np.array(self.image.shape[::-1]) - side
        corners = (centres(patches).astype(int) - side // 2).clip(0, last)
        crops = np.hstack([corners, corners + side])
        return dict(zip(map(tuple, patches.tolist()), map(tuple, crops.tolist()), strict=True))

    def judge(self, patch: Window, crop: Window, found: Boxes, sure: float) -> None:
        """Take what a crop shows, if all of it is beyond doubt."""
        if len(found):
            found = Boxes(found.xyxy + 2 * crop[:2], found.score, found.label)
            middle = centres(found.xyxy)
            ours = (middle >= self.own[:2]) & (middle <= self.own[2:])
            found = found[(ours & (abs(middle - centres(np.array(patch))) <= REACH)).all(1)]
            edges = at_edge(np.array(crop), *self.image.shape)
            margins = np.where(edges, np.inf, abs(found.xyxy - crop)).min(1)
            if (margins < MARGIN).any() or (found.score < sure).any():
                return
            self.views.append((found, margins))
        self.doubtful.remove(patch)

    def targets(self) -> Boxes:
        """Crops overlap, so a target may be in several; its most central view is kept."""
        found = Boxes.joined([boxes for boxes, _ in self.views])
        if len(self.views) < 2:
            return found
        view = np.repeat(np.arange(len(self.views)), [len(boxes) for boxes, _ in self.views])
        middle = centres(found.xyxy)[:, None]
        same = ((middle > found.xyxy[:, :2]) & (middle < found.xyxy[:, 2:])).all(-1)
        same &= (found.label[:, None] == found.label) & (view[:, None] != view)
        kept: list[int] = []
        for index in np.argsort(-np.hstack([margins for _, margins in self.views]), kind="stable"):
            if not same[index, kept].any():
                kept.append(index)
        return found[np.array(kept, int)]


def screened(
    network: Engine,
    gate: Engine,
    cutoff: float,
    grid: Grid,
    images: dict[Window, np.ndarray],
    min_score: float,
) -> list[Boxes | None]:
    """The targets in each window, or None where the window has to be run whole."""
    hits = gate_maps(gate, list(images.values())) > cutoff
    searches = []
    for (window, image), hit in zip(images.items(), hits, strict=True):
        own = _own(grid, window)
        searches.append(_Search(image, own, _patches(hit, own)))
    for side, share in CROPS.items():
        jobs = [(s, *job) for s in searches if s.doubtful for job in s.crops(side).items()]
        crops = [search.image[y0:y1, x0:x1] for search, _, (x0, y0, x1, y1) in jobs]
        results = predict(network, crops, share * min_score)
        for (search, patch, crop), found in zip(jobs, results, strict=True):
            search.judge(patch, crop, found, min_score + SURE)
    return [None if search.doubtful else search.targets() for search in searches]


def _own(grid: Grid, window: Window) -> np.ndarray:
    """The window less a rim so narrow that the next one sees whole any target centred in it."""
    rim = max(grid.overlap / 2 - CLEAR, 0)
    inward = np.where(at_edge(np.array(window), grid.height, grid.width), 0, rim)
    return np.subtract(window, 2 * window[:2]) + inward * [1, 1, -1, -1]


def _patches(hit: np.ndarray, own: np.ndarray) -> list[Window]:
    """The boxes of the connected hits that reach into `own`."""
    if not hit.any():
        return []
    boxes = (
        cv2.connectedComponentsWithStats(hit.view(np.uint8))[2][1:, :4].astype(int) * GATE_STRIDE
    )
    boxes[:, 2:] += boxes[:, :2]
    reaching = ((boxes[:, 2:] > own[:2]) & (boxes[:, :2] < own[2:])).all(1)
    return list(map(tuple, boxes[reaching].tolist()))
