"""Choose the operating threshold on validation data that resembles scenes as well as chips."""

from collections.abc import Iterator

import numpy as np

from sardet_model.boxes import Boxes, centres
from sardet_model.datasets.pool import Pool
from sardet_model.datasets.samples import CELL, draw_sample
from sardet_model.engines import Engine, predict
from sardet_model.evaluation.metrics import Outcome, curves

SIDE, BATCH = 256, 4
MOST_SAMPLES = 400
LOWEST_THRESHOLD = 0.05
PLATEAU = 0.01  # F1 within this of its best is as good, given how few labels there are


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


def operating_threshold(engine: Engine, outcomes: list[Outcome], pool: Pool | None) -> float:
    """The middle of the scores at which F1 is near its best.

    Chips alone would set it too high for the faint targets of a scene, so samples from `pool`,
    which are shrunk, dimmed and simulated as in training, count too.
    """
    count = min(3 * len(outcomes), MOST_SAMPLES)
    drawn = sample_outcomes(engine, pool, count, LOWEST_THRESHOLD) if pool else ()
    curve, _ = curves([*outcomes, *(outcome for _, outcome in drawn)], 0)
    if not curve.hit.any():
        return 0.5
    good = np.flatnonzero(curve.f1 >= curve.f1.max() - PLATEAU)
    high, low = np.append(curve.score, 0)[[good[0], good[-1] + 1]]
    return round(max(float(high + low) / 2, LOWEST_THRESHOLD), 3)
