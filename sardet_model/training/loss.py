"""The detection loss: binary cross-entropy, complete IoU and distribution focal loss."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from sardet_model.anchors import anchors
from sardet_model.network.head import BINS, FIRST_BIN, distances
from sardet_model.training.assigner import assign, box_iou, with_margin
from sardet_model.training.batches import Batch

GAINS = {"class": 1.0, "box": 7.5, "dfl": 1.5}


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU, less penalties for the distance between centres and for a differing aspect ratio."""
    overlap = box_iou(a, b)
    hull = torch.maximum(a[:, 2:], b[:, 2:]) - torch.minimum(a[:, :2], b[:, :2])
    apart = (a[:, :2] + a[:, 2:] - b[:, :2] - b[:, 2:]) / 2
    slopes = [torch.atan2(*(x[:, 2:] - x[:, :2]).clamp(min=0.1).T) for x in (a, b)]
    aspect = (2 / math.pi * (slopes[0] - slopes[1])) ** 2
    balance = (aspect / (1 - overlap + aspect + 1e-7)).detach()
    return overlap - apart.square().sum(1) / (hull.square().sum(1) + 1e-7) - balance * aspect


def distribution_focal(sides: Tensor, wanted: Tensor) -> Tensor:
    """Cross-entropy of side logits (N, 4 * BINS) against the two bins around `wanted` (N, 4)."""
    position = (wanted - FIRST_BIN).clamp(0, BINS - 1)
    shares = (1 - (torch.arange(BINS, device=sides.device) - position[..., None]).abs()).relu()
    return -(sides.float().unflatten(1, (4, BINS)).log_softmax(-1) * shares).sum(-1).mean(-1)


def detection_loss(logits: Tensor, sides: Tensor, batch: Batch) -> Tensor:
    """The three terms, in the order of `GAINS` and multiplied by them."""
    logits = logits.float()
    points = torch.from_numpy(anchors(*batch.grey.shape[2:])).to(logits.device)
    origin = points[:, :2].repeat(1, 2)
    step = points[:, 2:] * points.new_tensor([-1, -1, 1, 1])
    boxes = origin + distances(sides.detach()) * step
    target, anchor, quality = assign(logits.detach().sigmoid(), boxes, points, batch.targets)
    image, label = batch.targets[target, :2].long().T
    truth = batch.targets[target, 2:]

    wanted, taught = torch.zeros_like(logits), batch.taught.clone()
    wanted[image, anchor, label] = quality
    taught[image, anchor] = True
    chosen = sides[image, anchor]
    fitted = origin[anchor] + distances(chosen) * step[anchor]
    terms = [
        F.binary_cross_entropy_with_logits(logits, wanted, taught.float(), reduction="sum"),
        (1 - complete_iou(with_margin(fitted), with_margin(truth))) @ quality,
        distribution_focal(chosen, (truth - origin[anchor]) / step[anchor]) @ quality,
    ]
    # The floor keeps a batch of pure background from taking an outsized step.
    total = quality.sum().clamp(min=len(logits))
    return torch.stack(terms) * logits.new_tensor(list(GAINS.values())) / total
