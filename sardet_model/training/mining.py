"""Find where the network errs on its own training images, so that crops can dwell there."""

import time
from dataclasses import replace

import numpy as np

from sardet_model.boxes import Boxes
from sardet_model.datasets.pool import Picture, Pool
from sardet_model.datasets.tones import retoned_negative
from sardet_model.engines import Engine, predict
from sardet_model.evaluation.metrics import Outcome, match

SURE, DOUBTFUL = 0.5, 0.3  # a target should score above the first, and all else below the second
# A smaller blob on open water is as often an unlabelled boat as a false alarm.
LEAST_FALSE_LENGTH = 16


def mistakes(picture: Picture, found: Boxes) -> np.ndarray:
    """The boxes (N, 4) of the labels that were not surely found, and of the false alarms."""
    labels = Boxes(picture.boxes, np.ones(len(picture.labels)), picture.labels)
    truth, found = labels[labels.label >= 0], found[picture.taught[found.label]]
    # A crowd region stands for every class.
    crowds = Boxes.joined(
        [replace(labels, label=np.full(len(labels), n))[labels.label < 0] for n in set(found.label)]
    )
    taken = match(Outcome(truth, found, crowds))
    missed = np.delete(truth.xyxy, taken[(taken >= 0) & (found.score >= SURE)], 0)
    false = found.xyxy[taken == -1]
    if not (picture.cluttered or picture.negative):
        false = false[(false[:, 2:] - false[:, :2]).max(1) >= LEAST_FALSE_LENGTH]
    return np.vstack([missed, false])


def mine(
    engine: Engine, pool: Pool, indices: list[int], seconds: float
) -> dict[int, list[list[float]]]:
    """The mistakes in each of the pool's images `indices`, as far as `seconds` allow."""
    deadline, places = time.monotonic() + seconds, {}
    for index in indices:
        if time.monotonic() > deadline:
            break
        picture = pool.picture(index)
        grey = picture.grey
        if picture.negative:  # its buildings mislead only when they stand out as in a scene
            shown = retoned_negative(np.random.default_rng(index), grey, picture.level)
            grey = shown.clip(0, 255).astype(np.uint8)
        [found] = predict(engine, [grey], DOUBTFUL)
        if len(boxes := mistakes(picture, found)):
            places[index] = boxes.tolist()
    return places
