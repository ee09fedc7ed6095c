"""Scored boxes, and the step from the network's raw output to one box a target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sardet_model.anchors import anchors

SAME_TARGET_IOU, VOTING_IOU = 0.7, 0.6
CROWDED_IOU = 0.5  # the boxes of slanted ships, moored side by side, overlap by this much
CONTAINED = 0.9  # share of the smaller of two boxes that makes it a part of the other
PART_SCORE = 0.35  # a part or a whole of a better box is seldom a second target, but can be


@dataclass(frozen=True)
class Boxes:
    """`xyxy` (N, 4) in pixels from the image's outer corner, `score` (N,), class index `label`."""

    xyxy: np.ndarray
    score: np.ndarray
    label: np.ndarray

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, chosen: np.ndarray) -> Boxes:
        return Boxes(self.xyxy[chosen], self.score[chosen], self.label[chosen])

    def rows(self) -> Iterator[tuple[list[float], float, int]]:
        return zip(self.xyxy.tolist(), self.score.tolist(), self.label.tolist(), strict=True)

    @staticmethod
    def joined(parts: Sequence[Boxes]) -> Boxes:
        return Boxes(
            np.concatenate([np.zeros((0, 4)), *(part.xyxy for part in parts)]),
            np.concatenate([np.zeros(0), *(part.score for part in parts)]),
            np.concatenate([np.zeros(0, int), *(part.label for part in parts)]),
        )


def area(xyxy: np.ndarray) -> np.ndarray:
    return np.maximum(xyxy[..., 2] - xyxy[..., 0], 0) * np.maximum(xyxy[..., 3] - xyxy[..., 1], 0)


def centres(xyxy: np.ndarray) -> np.ndarray:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The box that `a` and `b` share; its sides are crossed where they share nothing."""
    low, high = np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    return np.concatenate([low, high], -1)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shared = area(intersection(a, b))
    return shared / np.maximum(area(a) + area(b) - shared, 1e-9)


def decode(
    logits: np.ndarray, distances: np.ndarray, shape: tuple[int, int], min_score: float
) -> Boxes:
    """One window's class logits (A, classes) and side distances (A, 4) -> its targets."""
    label = logits.argmax(1)
    score = 1 / (1 + np.exp(-np.maximum(logits.max(1), -60, dtype=np.float64)))
    chosen = np.flatnonzero(score >= min_score)
    points = anchors(*shape)[chosen].astype(np.float64)
    xyxy = points[:, [0, 1, 0, 1]] + distances[chosen] * points[:, 2:] * [-1, -1, 1, 1]
    boxes = Boxes(xyxy, score[chosen], label[chosen])
    kept = suppress(boxes[area(xyxy) > 0])
    return kept[kept.score >= min_score]


def suppress(boxes: Boxes) -> Boxes:
    """Non-maximum suppression in which the suppressed boxes vote on the winner's sides."""
    boxes = boxes[boxes.xyxy[:, 0].argsort(kind="stable")]
    areas, voted, left = area(boxes.xyxy), boxes.xyxy.copy(), boxes.xyxy[:, 0].copy()
    # In this order, the boxes that can touch one are a short run, which keeps crowds quick.
    first = np.maximum.accumulate(boxes.xyxy[:, 2]).searchsorted(left)
    last = left.searchsorted(boxes.xyxy[:, 2])
    waiting, nested, winners = np.ones(len(boxes), bool), np.zeros(len(boxes), bool), []
    for best in np.argsort(-boxes.score, kind="stable").tolist():
        if not waiting[best]:
            continue
        run = slice(first[best], last[best])
        near = first[best] + np.flatnonzero(waiting[run] & (boxes.label[run] == boxes.label[best]))
        shared = area(intersection(boxes.xyxy[best], boxes.xyxy[near]))
        overlap = shared / (areas[best] + areas[near] - shared)
        votes = (overlap > VOTING_IOU) * boxes.score[near] ** 2
        voted[best] = votes @ boxes.xyxy[near] / votes.sum()
        winners.append(best)
        waiting[near] = overlap <= SAME_TARGET_IOU
        part = shared > CONTAINED * np.minimum(areas[best], areas[near])
        part |= overlap > CROWDED_IOU
        nested[near[waiting[near] & part]] |= not nested[best]
    score = np.where(nested, PART_SCORE, 1) * boxes.score
    return Boxes(voted, score, boxes.label)[np.array(winners, int)]


def clipped(boxes: Boxes, height: int, width: int) -> Boxes:
    """The boxes cut to an image, less those that lay in its padding."""
    xyxy = boxes.xyxy.clip(0, [width, height, width, height])
    return Boxes(xyxy, boxes.score, boxes.label)[area(xyxy) > 0.25 * area(boxes.xyxy)]
