"""Batches by step number, so that a resumed run sees exactly what an unbroken one does."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from sardet_model.anchors import STRIDES
from sardet_model.datasets.pool import Pool
from sardet_model.datasets.samples import draw_sample
from sardet_model.settings import Recipe


class Batch(NamedTuple):
    grey: Tensor  # (B, 1, H, W) uint8
    targets: Tensor  # (N, 6): image, class, xyxy in pixels
    taught: Tensor  # (B, A, classes): where a missing label means background


class Batches(Dataset[Batch]):
    def __init__(self, pool: Pool, recipe: Recipe, seed: int, rank: int) -> None:
        self.pool, self.recipe, self.seed, self.rank = pool, recipe, seed, rank

    def __getitem__(self, step: int) -> Batch:
        side, count = self.recipe.shapes[step % len(self.recipe.shapes)]
        rng = np.random.default_rng([self.seed, self.rank, step])
        sar = self.recipe.sar_augmentation
        samples = [draw_sample(rng, self.pool, side, sar) for _ in range(count)]
        targets = [(i, *target) for i, sample in enumerate(samples) for target in sample.targets]
        cells = torch.from_numpy(np.stack([sample.taught for sample in samples]))
        factors = [stride // STRIDES[0] for stride in STRIDES]
        return Batch(
            torch.from_numpy(np.stack([sample.grey for sample in samples]))[:, None],
            torch.tensor(targets, dtype=torch.float32).reshape(-1, 6),
            torch.cat([cells[:, n // 2 :: n, n // 2 :: n].flatten(1, 2) for n in factors], 1),
        )
