"""Fit the screen's gate to a finished detector, and choose its cutoff on validation data."""

from dataclasses import replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from tqdm import trange

from sardet_model.boxes import centres
from sardet_model.datasets.pool import Pool
from sardet_model.datasets.samples import Sample, draw_sample
from sardet_model.engines import Engine
from sardet_model.engines.pytorch import TorchEngine, channels_last
from sardet_model.errors import SardetError
from sardet_model.evaluation.metrics import match
from sardet_model.network.gate import Gate
from sardet_model.screening import GATE_STRIDE, gate_maps, pooled
from sardet_model.settings import RECIPES
from sardet_model.training.calibration import sample_outcomes
from sardet_model.training.optimisers import Optimisers
from sardet_model.training.team import Team
from sardet_model.weights import Card

SIDE, BATCH, RATE = 256, 32, 0.01
REUSE = 8  # drawing a sample costs more than learning from it, so each is used in several turns
CHECK_SAMPLES = 3000
MISSED_SHARE = 0.002  # of the true targets that the detector finds in validation samples
LOWEST_SCORE_SHARE = 0.8  # of the threshold; the gate is checked for targets down to this score


def _cells(box: np.ndarray) -> tuple[slice, slice]:
    """The gate's cells around the middle of a box: the middle half of it, and at least a cell."""
    middle, reach = centres(box), np.maximum((box[2:] - box[:2]) / 4, 4)
    (x0, y0), (x1, y1) = (
        (middle + sign * reach).clip(0).astype(int) // GATE_STRIDE for sign in (-1, 1)
    )
    return slice(y0, y1 + 1), slice(x0, x1 + 1)


def _maps(samples: list[Sample]) -> np.ndarray:
    """(B, 2, h, w): the number of the target that each cell stands for, and where none is near."""
    side = SIDE // GATE_STRIDE
    maps, count = np.zeros((len(samples), 2, side, side), np.int64), 0
    for sample, (targets, clear) in zip(samples, maps, strict=True):
        clear[:] = sample.taught[::2, ::2].all(-1)
        for _, *corners in sample.targets:
            box = np.array(corners)
            count += 1
            targets[_cells(box)] = count
            x0, y0, x1, y1 = (box + np.array([-8, -8, 8, 8])).clip(0).astype(int) // GATE_STRIDE
            clear[y0 : y1 + 1, x0 : x1 + 1] = 0
    return maps


def train_gate(pool: Pool, team: Team, steps: int, seed: int, progress: bool = False) -> Gate:
    """A target needs only one of its cells to fire, so the loss looks at its best one."""
    torch.manual_seed(seed)
    gate, rng = Gate(), np.random.default_rng(seed)
    channels_last(gate, team.device)
    optimiser = Optimisers(gate, RECIPES["sar"], RATE, team.fast_bfloat)
    recent: list[tuple[torch.Tensor, torch.Tensor]] = []
    for step in trange(steps, disable=not progress):
        if step % REUSE == 0:
            samples = [draw_sample(rng, pool, SIDE, True) for _ in range(BATCH)]
            grey = pooled(np.stack([sample.grey for sample in samples]))
            recent = [*recent[-600:], (torch.from_numpy(grey), torch.from_numpy(_maps(samples)))]
        turns = int(rng.integers(4))
        pixels, maps = (
            x.to(team.device).rot90(turns, (2, 3)) for x in recent[rng.integers(len(recent))]
        )
        with torch.autocast(team.device.type, torch.bfloat16, enabled=team.fast_bfloat):
            logits = gate(pixels.contiguous(memory_format=torch.channels_last))[0][:, 0]
        target, marked = maps[:, 0], maps[:, 0] > 0
        best = logits.new_full((int(target.max()) + 1,), 30)
        best = best.scatter_reduce(0, target[marked], logits[marked], "amax", include_self=False)
        loss = (10 * F.softplus(-best).sum() + (F.softplus(logits) * maps[:, 1]).sum()) / BATCH
        gate.zero_grad()
        loss.backward()
        optimiser.step(step / steps)
    return gate.eval()


def checked(card: Card, gate: Gate, detector: Engine, validation: Pool, team: Team) -> Card:
    """The card with the cutoff that passes nearly all that the detector finds in `validation`."""
    engine, lowest, peaks = TorchEngine(gate, team.device), LOWEST_SCORE_SHARE * card.threshold, []
    for grey, outcome in sample_outcomes(detector, validation, CHECK_SAMPLES, lowest):
        # A crop reaches well past the cell that fired.
        near, taken = cv2.dilate(gate_maps(engine, [grey])[0], np.ones((3, 3))), match(outcome)
        peaks += [near[_cells(box)].max() for box in outcome.truth.xyxy[taken[taken >= 0]]]
    if len(peaks) < 1 / MISSED_SHARE:
        raise SardetError(
            f"the detector finds {len(peaks)} validation targets, too few to check a screen"
        )
    cutoff = round(float(np.quantile(peaks, MISSED_SHARE)), 3)
    return replace(
        card, screen={"cutoff": cutoff, "lowest_score": round(lowest, 4), "checked_on": len(peaks)}
    )
