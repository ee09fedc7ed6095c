"""Average the weights of a run with those that it started from, which can beat both.

    python examples/average_weights.py OUT START RESULT DATASET...

The threshold and the integer ranges are chosen afresh on the data sets' validation images.
`sardet fit-screen` then adds a screen.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from sardet_model.datasets.layouts import read_dataset
from sardet_model.datasets.pool import Pool
from sardet_model.datasets.splits import training_splits
from sardet_model.engines.choice import open_engine
from sardet_model.evaluation.outcomes import run_on
from sardet_model.training.calibration import (
    add_integer_ranges,
    augmented_outcomes,
    operating_threshold,
)
from sardet_model.weights import read_weights, write_weights


def main(out: Path, start: Path, result: Path, *folders: Path) -> None:
    first, last = read_weights(start), read_weights(result)
    before, after = first.tensors("network"), last.tensors("network")
    mean = {name: np.asarray((before[name] + x) / 2, x.dtype) for name, x in after.items()}
    record = last.card.training | {"averaged_with": first.sha256}
    card = replace(last.card, training=record, int8_error=None, screen=None)
    write_weights(out, card, {"network": mean})

    datasets = [read_dataset(folder) for folder in folders]
    splits = training_splits(datasets, card.training["settings"]["hold_out"])
    sets = [(dataset, val) for dataset, (_, val) in zip(datasets, splits, strict=True)]
    pool = Pool(sets, list(card.classes), card.scaling)
    engine = open_engine(read_weights(out), "cpu")
    outcomes = augmented_outcomes(engine, pool)
    for dataset, records in sets:
        outcomes += run_on(engine, dataset, records, card.classes, card.scaling)
    write_weights(out, replace(card, threshold=operating_threshold(outcomes)), {"network": mean})
    add_integer_ranges(out, pool, True, torch.device("cpu"))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
