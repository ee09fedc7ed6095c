"""Evaluate weights on a split of a data set."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sardet_model.datasets.images import read_grey
from sardet_model.datasets.records import Dataset
from sardet_model.datasets.splits import select
from sardet_model.engines.choice import open_engine
from sardet_model.errors import SardetError
from sardet_model.evaluation.metrics import Outcome, operating_point, score
from sardet_model.evaluation.outcomes import run_on
from sardet_model.weights import Weights


@dataclass(frozen=True)
class Evaluation:
    figures: dict[str, Any]
    outcomes: list[Outcome]
    images: list[tuple[int | str | None, str]]  # id and file name, one an outcome
    classes: dict[str, int]  # COCO category ids, in the order of the outcomes' labels
    problems: dict[str, list[str]]
    # The grey pixels around a box of an outcome's image, and the corner at which they start.
    picture: Callable[[int, np.ndarray], tuple[np.ndarray, np.ndarray]]

    def coco_results(self) -> list[dict[str, Any]]:
        ids = list(self.classes.values())
        return [
            {"image_id": image_id, "file_name": name, "category_id": ids[label]}
            | {"bbox": [x0, y0, x1 - x0, y1 - y0], "score": value}
            for (image_id, name), outcome in zip(self.images, self.outcomes, strict=True)
            for (x0, y0, x1, y1), value, label in outcome.found.rows()
        ]


def evaluate_dataset(
    dataset: Dataset, split: str | None, weights: Weights, device: str, progress: bool = False
) -> Evaluation:
    """`split` defaults to `test`, or to `all` for a set that has no splits."""
    splits = sorted({record.split for record in dataset.records} - {""})
    split = split or ("test" if splits else "all")
    records = select(dataset, split)
    if not records:
        choices = ", ".join([*splits, "all"])
        raise SardetError(
            f"{dataset.path} has no {split} split; use --split with one of: {choices}"
        )
    card = weights.card
    if dataset.classes and not dataset.classes.keys() & card.classes:
        raise SardetError(
            f"{dataset.path} labels {', '.join(dataset.classes)}, but the weights find "
            f"{', '.join(card.classes)}; use other --weights, or --rename"
        )
    classes = list(dict.fromkeys([*card.classes, *dataset.classes]))
    engine = open_engine(weights, device)
    outcomes = run_on(engine, dataset, records, classes, card.scaling, progress)
    subsets = {
        subset: score(
            [o for o, r in zip(outcomes, records, strict=True) if r.subset == subset], classes
        )
        for subset in sorted({record.subset for record in records} - {""})
    }
    figures = score(outcomes, classes) | operating_point(outcomes, card.threshold)
    return Evaluation(
        figures | {"split": split, "subsets": subsets},
        outcomes,
        [(record.image_id, record.image.name) for record in records],
        {name: dataset.classes.get(name, position) for position, name in enumerate(classes, 1)},
        dataset.problems,
        lambda index, box: (read_grey(records[index].image, card.scaling), np.zeros(2)),
    )
