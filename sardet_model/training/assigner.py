"""Task-aligned assignment: each target takes the anchors that already score and fit it best."""

from typing import NamedTuple

import torch
from torch import Tensor

from sardet_model.network.head import BINS, FIRST_BIN

TOP_K, SCORE_POWER, IOU_POWER = 10, 0.5, 6.0
# Half a pixel of error ruins the IoU of a 4-pixel ship, and would teach it a low score. Boxes are
# compared with this margin, and anchors this near a box count as inside it.
MARGIN = 1.5
LEAST_REACH = 5.0  # pixels from a box's centre, which always holds an anchor of stride 8


class Assignment(NamedTuple):
    """`TOP_K` entries for each target, so that no shape depends on a value."""

    target: Tensor  # row of the batch's targets
    anchor: Tensor
    quality: Tensor  # the score to learn, up to 1; 0 where the target did not get the anchor


def _area(low: Tensor, high: Tensor) -> Tensor:
    width, height = (high - low).clamp(min=0).unbind(-1)
    return width * height


def box_iou(a: Tensor, b: Tensor) -> Tensor:
    shared = _area(torch.maximum(a[..., :2], b[..., :2]), torch.minimum(a[..., 2:], b[..., 2:]))
    return shared / (_area(*a.chunk(2, -1)) + _area(*b.chunk(2, -1)) - shared + 1e-7)


def with_margin(xyxy: Tensor) -> Tensor:
    return torch.cat([xyxy[..., :2] - MARGIN, xyxy[..., 2:] + MARGIN], -1)


@torch.no_grad()
def assign(scores: Tensor, boxes: Tensor, anchors: Tensor, targets: Tensor) -> Assignment:
    """`scores` (B, A, classes), `boxes` (B, A, 4), `anchors` (A, 3) and `targets` (N, 6)."""
    image, label, truth = targets[:, 0].long(), targets[:, 1].long(), targets[:, None, 2:]
    offset = (anchors[:, :2] - (truth[..., :2] + truth[..., 2:]) / 2).abs()
    half = (truth[..., 2:] - truth[..., :2]) / 2
    inside = (offset < (half + MARGIN).clamp(min=LEAST_REACH)).all(-1) & (label >= 0)[:, None]
    stride = anchors[:, 2]
    inside &= (half.amax(-1) < (FIRST_BIN + BINS - 1) * stride) | (stride == stride.max())
    overlap = box_iou(with_margin(truth), with_margin(boxes[image])).clamp(min=1e-3) * inside
    alignment = scores[image, :, label].clamp(min=1e-9) ** SCORE_POWER * overlap**IOU_POWER
    anchor = alignment.topk(min(TOP_K, len(anchors))).indices
    target = torch.arange(len(targets), device=targets.device)[:, None].expand_as(anchor)
    overlap, slots = overlap.gather(1, anchor), image[:, None] * len(anchors) + anchor

    def highest_for_its_anchor(values: Tensor) -> Tensor:
        highest = values.new_zeros(len(scores) * len(anchors))
        return values == highest.scatter_reduce(0, slots.flatten(), values.flatten(), "amax")[slots]

    # An anchor that several targets want goes to the first of those that it overlaps most.
    won = highest_for_its_anchor(overlap) & (overlap > 0)
    won &= highest_for_its_anchor(won * (len(targets) - target))
    aligned = alignment.gather(1, anchor) * won
    quality = aligned / aligned.amax(1, True) * (overlap * won).amax(1, True)
    return Assignment(target.flatten(), anchor.flatten(), quality.where(won, 0).flatten())
