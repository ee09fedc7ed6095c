"""Run the network over labelled images."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

from sardet_model.boxes import Boxes
from sardet_model.datasets.images import read_grey
from sardet_model.datasets.records import Dataset, Record
from sardet_model.engines import Engine, predict
from sardet_model.evaluation.metrics import LOWEST_SCORE, Outcome
from sardet_model.scaling import Scaling


def labelled(xyxy: np.ndarray, names: Sequence[str], classes: Sequence[str]) -> Boxes:
    """Labels as boxes, less those of other classes."""
    index = np.array([classes.index(name) if name in classes else -1 for name in names], int)
    return Boxes(xyxy.reshape(-1, 4), np.ones(len(index)), index)[index >= 0]


def run_on(
    engine: Engine,
    dataset: Dataset,
    records: Sequence[Record],
    classes: Sequence[str],
    scaling: Scaling,
    progress: bool = False,
) -> list[Outcome]:
    """Each image whole, at its own size. Classes that the set does not label are not judged."""
    judged = [i for i, name in enumerate(classes) if name in dataset.classes or not dataset.classes]

    def outcome(record: Record) -> Outcome:
        [found] = predict(engine, [read_grey(record.image, scaling)], LOWEST_SCORE)
        crowds = np.array([label[1:] for label in record.ignored])
        return Outcome(
            labelled(record.boxes, record.names, classes),
            found[np.isin(found.label, judged)],
            labelled(crowds, [label[0] for label in record.ignored], classes),
        )

    with ThreadPoolExecutor(engine.streams) as pool:
        results = pool.map(outcome, records)
        return list(tqdm(results, total=len(records), unit="image", disable=not progress))
