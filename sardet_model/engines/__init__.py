"""The one torch network, run on CUDA or on the CPU."""

from typing import Protocol

import numpy as np

from sardet_model.anchors import padded_side
from sardet_model.boxes import Boxes, clipped, decode


class Engine(Protocol):
    """Runs a part of the weights on a batch of uint8 images. Threads may call it at once."""

    name: str
    batch_pixels: int  # how many pixels to hand over in one call
    streams: int  # how many threads keep it busy

    def __call__(self, batch: np.ndarray) -> tuple[np.ndarray, ...]: ...


def padded(images: list[np.ndarray]) -> np.ndarray:
    """Grey images as one batch (B, H, W), filled out with nodata to a size the network takes."""
    height, width = (padded_side(max(image.shape[axis] for image in images)) for axis in (0, 1))
    batch = np.zeros((len(images), height, width), np.uint8)
    for slot, image in zip(batch, images, strict=True):
        slot[: image.shape[0], : image.shape[1]] = image
    return batch


def predict(engine: Engine, images: list[np.ndarray], min_score: float) -> list[Boxes]:
    """The targets in each grey image, which go to the engine in batches of its size."""
    size, found = max(engine.batch_pixels // images[0].size, 1) if images else 1, []
    for some in (images[start : start + size] for start in range(0, len(images), size)):
        batch = padded(some)
        found += [
            clipped(decode(logits, distances, batch.shape[1:], min_score), *image.shape)
            for image, logits, distances in zip(some, *engine(batch), strict=True)
        ]
    return found
