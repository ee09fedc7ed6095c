"""Average precision by the COCO rules, and precision and recall at the best-F1 threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from sardet_model.boxes import Boxes, area, intersection, iou

LOWEST_SCORE = 0.005  # predictions down to this score trace the curves
SIZES = ("small", "medium", "large")  # COCO's: under 32 x 32 pixels, under 96 x 96, and above


@dataclass(frozen=True)
class Outcome:
    """One image's labels and predictions, with class indices of one shared list."""

    truth: Boxes
    found: Boxes
    ignored: Boxes = field(default_factory=lambda: Boxes.joined([]))

    def above(self, threshold: float) -> Outcome:
        return Outcome(self.truth, self.found[self.found.score >= threshold], self.ignored)


@dataclass(frozen=True)
class Curve:
    """Predictions by falling `score`, whether each is a `hit`, and the number of labels."""

    score: np.ndarray
    hit: np.ndarray
    labels: int

    @property
    def precision(self) -> np.ndarray:
        return self.hit.cumsum() / np.arange(1, len(self.hit) + 1)

    @property
    def recall(self) -> np.ndarray:
        return self.hit.cumsum() / max(self.labels, 1)

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.hit.cumsum() / (np.arange(1, len(self.hit) + 1) + self.labels)

    def best_threshold(self) -> float:
        """Halfway between the last score that the best F1 keeps and the first that it drops."""
        if not self.hit.any():
            return 0.5
        best = int(self.f1.argmax())
        return float(np.append(self.score, 0)[best : best + 2].mean())

    def at(self, threshold: float) -> dict[str, float]:
        last = int((self.score >= threshold).sum()) - 1
        names = ("precision", "recall", "f1")
        return {name: float(getattr(self, name)[last]) if last >= 0 else 0.0 for name in names}


def match(outcome: Outcome, any_class: bool = False) -> np.ndarray:
    """For each prediction, the label that it takes at IoU 0.5; -1 for none, -2 in a crowd."""
    truth, found, ignored = outcome.truth, outcome.found, outcome.ignored
    overlap = iou(found.xyxy[:, None], truth.xyxy)
    if not any_class:
        overlap *= found.label[:, None] == truth.label
    covered = area(intersection(found.xyxy[:, None], ignored.xyxy)) / area(found.xyxy)[:, None]
    in_crowd = ((covered >= 0.5) & (found.label[:, None] == ignored.label)).any(1)
    taken = np.where(in_crowd, -2, -1)
    order = np.argsort(-found.score, kind="stable")
    for index in order[(overlap[order] >= 0.5).any(1)]:
        if overlap[index].max() >= 0.5:
            taken[index] = overlap[index].argmax()
            overlap[:, taken[index]] = 0
    return taken


def operating_point(outcomes: Sequence[Outcome], threshold: float) -> dict[str, float]:
    """What a user of `detect` would get."""
    taken = np.concatenate([match(outcome.above(threshold)) for outcome in outcomes])
    counts = {"found": int((taken >= 0).sum()), "false_alarms": int((taken == -1).sum())}
    return {"operating_threshold": threshold, **counts}


def curves(outcomes: Sequence[Outcome], classes: int) -> tuple[Curve, list[Curve]]:
    """The curve of all classes together, and of each."""
    found = Boxes.joined([outcome.found for outcome in outcomes])
    labels = Boxes.joined([outcome.truth for outcome in outcomes]).label
    taken = np.concatenate([np.zeros(0, int), *map(match, outcomes)])
    order = np.argsort(-found.score, kind="stable")
    order = order[taken[order] != -2]
    found, hit = found[order], taken[order] >= 0
    return Curve(found.score, hit, len(labels)), [
        Curve(found.score[found.label == i], hit[found.label == i], int((labels == i).sum()))
        for i in range(classes)
    ]


def _precision_table(outcomes: Sequence[Outcome], classes: int) -> np.ndarray:
    """COCO's (IoU, recall, class, size) table, with no limit on detections; -1 where unlabelled."""

    def coco(*kinds: tuple[str, int]) -> COCO:
        entries = [
            {"image_id": image, "category_id": label, "score": score}
            | {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0), "iscrowd": crowd}
            for image, outcome in enumerate(outcomes)
            for kind, crowd in kinds
            for (x0, y0, x1, y1), score, label in getattr(outcome, kind).rows()
        ]
        return COCO(
            {
                "images": [{"id": image} for image in range(len(outcomes))],
                "categories": [{"id": label} for label in range(classes)],
                "annotations": [entry | {"id": key} for key, entry in enumerate(entries, 1)],
            }
        )

    evaluator = COCOeval_faster(coco(("truth", 0), ("ignored", 1)), coco(("found", 0)), "bbox")
    evaluator.params.maxDets = [max([1, *(len(outcome.found) for outcome in outcomes)])]
    evaluator.evaluate()
    evaluator.accumulate()
    return np.asarray(evaluator.eval["precision"])[..., -1]


def _average_precision(table: np.ndarray) -> dict[str, float | None]:
    parts = {"map50": table[0], "map50_95": table}
    return {name: float(x[x >= 0].mean()) if (x >= 0).any() else None for name, x in parts.items()}


def score(outcomes: Sequence[Outcome], classes: Sequence[str]) -> dict:
    """Every figure of an evaluation, as `sardet eval --json` prints it."""
    table = _precision_table(outcomes, len(classes))
    overall, by_class = curves(outcomes, len(classes))
    threshold = overall.best_threshold()

    def figures(part: np.ndarray, curve: Curve) -> dict:
        return _average_precision(part) | curve.at(threshold) | {"labels": curve.labels}

    return figures(table[..., 0], overall) | {
        "threshold": threshold,
        "images": len(outcomes),
        "classes": {
            name: figures(table[:, :, i, 0], by_class[i]) for i, name in enumerate(classes)
        },
        "sizes": {size: _average_precision(table[..., i]) for i, size in enumerate(SIZES, 1)},
    }
