"""Choose the threshold and the integer ranges, on validation data that resembles scenes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from sardet_model.boxes import Boxes, centres
from sardet_model.datasets.pool import Pool
from sardet_model.datasets.samples import CELL, draw_sample
from sardet_model.engines import Engine, predict
from sardet_model.engines.integers import input_ranges, rounded
from sardet_model.engines.pytorch import channels_last, load_part
from sardet_model.evaluation.metrics import Outcome, curves
from sardet_model.weights import read_weights, write_weights

SIDE, BATCH = 256, 4
MOST_SAMPLES = 400
LOWEST_THRESHOLD = 0.05
PLATEAU = 0.01  # F1 within this of its best is as good, given how few labels there are
RANGE_SAMPLES, ERROR_SAMPLES = 32, 16
MOST_INT8_ERROR = 0.02  # root mean square, over the scores that are near or above a threshold


def sample_outcomes(
    engine: Engine, pool: Pool, count: int, min_score: float
) -> Iterator[tuple[np.ndarray, Outcome]]:
    """Augmented samples, always the same ones, each with what the detector finds in it."""
    rng = np.random.default_rng(0)
    for _ in range(count // BATCH):
        samples = [draw_sample(rng, pool, SIDE, True) for _ in range(BATCH)]
        results = predict(engine, [sample.grey for sample in samples], min_score)
        for sample, found in zip(samples, results, strict=True):
            targets = np.array(sample.targets).reshape(-1, 5)
            truth = Boxes(targets[:, 1:], np.ones(len(targets)), targets[:, 0].astype(int))
            columns, rows = centres(found.xyxy).astype(int).T // CELL
            yield sample.grey, Outcome(truth, found[sample.taught[rows, columns, found.label]])


def augmented_outcomes(engine: Engine, pool: Pool) -> list[Outcome]:
    """Samples that are shrunk, dimmed and simulated as in training.

    Chips alone would set the threshold too high for the faint targets of a scene, and are too
    few and too easy to tell late checkpoints apart.
    """
    count = min(3 * len(pool), MOST_SAMPLES)
    return [outcome for _, outcome in sample_outcomes(engine, pool, count, LOWEST_THRESHOLD)]


def operating_threshold(outcomes: list[Outcome]) -> float:
    """The middle of the scores at which F1 is near its best."""
    curve, _ = curves(outcomes, 0)
    if not curve.hit.any():
        return 0.5
    good = np.flatnonzero(curve.f1 >= curve.f1.max() - PLATEAU)
    high, low = np.append(curve.score, 0)[[good[0], good[-1] + 1]]
    return round(max(float(high + low) / 2, LOWEST_THRESHOLD), 3)


@torch.no_grad()
def add_integer_ranges(path: Path, pool: Pool, sar: bool, device: torch.device) -> None:
    """Store them in the weights, if they change the scores of other samples little enough."""
    weights, rng = read_weights(path), np.random.default_rng(0)
    network = channels_last(load_part(weights, "network"), device)
    greys = [draw_sample(rng, pool, SIDE, sar).grey for _ in range(RANGE_SAMPLES + ERROR_SAMPLES)]
    pixels = torch.from_numpy(np.stack(greys)).to(device)
    ranges = input_ranges(network, pixels[:RANGE_SAMPLES].split(BATCH))
    exact, rough = (
        form(pixels[RANGE_SAMPLES:])[0].sigmoid() for form in (network, rounded(network, ranges))
    )
    error = float((rough - exact)[torch.maximum(rough, exact) > 0.2].square().mean().sqrt())
    if error <= MOST_INT8_ERROR:  # not so for NaN, where nothing scored
        card = replace(weights.card, int8_error=round(error, 4))
        write_weights(path, card, {"network": weights.tensors("network"), "ranges": ranges})
