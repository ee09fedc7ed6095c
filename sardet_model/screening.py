"""The screen's view of an image: where could a target be? It needs no torch."""

import cv2
import numpy as np

from sardet_model.engines import Engine, padded

POOL = 4
GATE_STRIDE = 16  # pixels to a cell of the gate's map


def pooled(batch: np.ndarray) -> np.ndarray:
    """(B, H, W) grey -> (B, 2, H / 4, W / 4): each block's maximum and mean."""
    count, height, width = batch.shape
    mean = batch.reshape(-1, width)
    tall = mean.reshape(-1, POOL, width).max(1)
    peak = cv2.dilate(tall, np.ones((1, POOL), np.uint8), anchor=(0, 0))[:, ::POOL]
    for _ in range(2):  # halving is OpenCV's fast case
        mean = cv2.resize(mean, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.stack([x.reshape(count, height // POOL, -1) for x in (peak, mean)], 1)


def gate_maps(gate: Engine, images: list[np.ndarray]) -> np.ndarray:
    """(B, H / 16, W / 16) logits; high where a target's centre may be."""
    return gate(pooled(padded(images)))[0][:, 0]
