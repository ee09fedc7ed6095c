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
    """One entry for each anchor that was given a target."""

    target: Tensor  # row of the batch's targets
    anchor: Tensor
    quality: Tensor  # the score to learn, 0 to 1


def box_iou(a: Tensor, b: Tensor) -> Tensor:
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    shared = sides.clamp(min=0).prod(-1)
    areas = [(x[..., 2:] - x[..., :2]).clamp(min=0).prod(-1) for x in (a, b)]
    return shared / (areas[0] + areas[1] - shared + 1e-7)


def with_margin(xyxy: Tensor) -> Tensor:
    return xyxy + xyxy.new_tensor([-MARGIN, -MARGIN, MARGIN, MARGIN])


@torch.no_grad()
def assign(scores: Tensor, boxes: Tensor, anchors: Tensor, targets: Tensor) -> Assignment:
    """`scores` (B, A, classes), `boxes` (B, A, 4), `anchors` (A, 3) and `targets` (N, 6)."""
    image, label, truth = targets[:, 0].long(), targets[:, 1].long(), targets[:, None, 2:]
    offset = (anchors[:, :2] - (truth[..., :2] + truth[..., 2:]) / 2).abs()
    half = (truth[..., 2:] - truth[..., :2]) / 2
    inside = (offset < (half + MARGIN).clamp(min=LEAST_REACH)).all(-1)
    stride = anchors[:, 2]
    inside &= (half.amax(-1) < (FIRST_BIN + BINS - 1) * stride) | (stride == stride.max())
    overlap = box_iou(with_margin(truth), with_margin(boxes[image])).clamp(min=1e-3) * inside
    alignment = scores[image, :, label].clamp(min=1e-9) ** SCORE_POWER * overlap**IOU_POWER
    top = alignment.topk(min(TOP_K, len(anchors))).indices
    target, anchor = (torch.zeros_like(inside).scatter(1, top, True) & inside).nonzero().T

    # An anchor that several targets want goes to the one that it overlaps most.
    order = overlap[target, anchor].argsort(descending=True, stable=True)
    slots, by_slot = (image[target] * len(anchors) + anchor)[order].sort(stable=True)
    won = order[by_slot[slots.diff(prepend=slots.new_tensor([-1])) != 0]]
    target, anchor = target[won], anchor[won]

    def best_of_target(values: Tensor) -> Tensor:
        return values.new_zeros(len(targets)).scatter_reduce(0, target, values, "amax")[target]

    aligned = alignment[target, anchor]
    quality = aligned / best_of_target(aligned) * best_of_target(overlap[target, anchor])
    return Assignment(target, anchor, quality)
