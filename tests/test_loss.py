import math

import pytest
import torch

from sardet_model.anchors import anchors
from sardet_model.network.head import BINS, FIRST_BIN, distances
from sardet_model.training.assigner import TOP_K, assign
from sardet_model.training.batches import Batch
from sardet_model.training.loss import complete_iou, detection_loss, distribution_focal

POINTS = torch.from_numpy(anchors(64, 64))


def batch(targets, taught=(True,)):
    mask = torch.tensor(taught).expand(1, len(POINTS), -1)
    return Batch(torch.zeros(1, 1, 64, 64), torch.tensor(targets).reshape(-1, 6).float(), mask)


def test_complete_iou_by_hand():
    a, b = torch.tensor([[0.0, 0, 4, 2]]), torch.tensor([[2.0, 0, 4, 4]])
    aspect = 4 / math.pi**2 * (math.atan(2) - math.atan(0.5)) ** 2
    expected = 1 / 3 - 2 / 32 - aspect**2 / (2 / 3 + aspect)
    assert complete_iou(a, b).item() == pytest.approx(expected, abs=1e-5)


def test_distribution_focal_splits_a_distance_between_two_bins():
    sides = torch.randn(1, 4 * BINS)
    log = sides.view(4, BINS).log_softmax(1)
    expected = -(0.75 * log[:, 2 - FIRST_BIN] + 0.25 * log[:, 3 - FIRST_BIN]).mean()
    torch.testing.assert_close(distribution_focal(sides, torch.full((1, 4), 2.25))[0], expected)


def test_every_target_gets_anchors_of_its_own_even_a_tiny_one_between_them():
    targets = batch([[0, 0, 7, 7, 9, 9], [0, 0, 20, 20, 60, 60], [0, 0, 24, 20, 62, 56]]).targets
    boxes = (POINTS[:, [0, 1, 0, 1]] + POINTS[:, 2:] * torch.tensor([-1, -1, 1, 1]))[None]
    target, anchor, quality = assign(torch.full((1, len(POINTS), 1), 0.1), boxes, POINTS, targets)
    assert set(target.tolist()) == {0, 1, 2}
    assert target.bincount().max() <= TOP_K
    assert len(anchor.unique()) == len(anchor)
    assert ((quality > 0) & (quality <= 1)).all()


def test_minimising_the_loss_finds_the_box():
    logits = torch.full((1, len(POINTS), 1), -3.0, requires_grad=True)
    sides = torch.zeros(1, len(POINTS), 4 * BINS, requires_grad=True)
    optimiser = torch.optim.Adam([logits, sides], 0.3)
    for _ in range(120):
        optimiser.zero_grad()
        detection_loss(logits, sides, batch([[0, 0, 13, 22, 18, 26]])).sum().backward()
        optimiser.step()
    best = logits.argmax()
    reach = distances(sides[0, best]) * POINTS[best, 2] * torch.tensor([-1, -1, 1, 1])
    assert (POINTS[best, [0, 1, 0, 1]] + reach).tolist() == pytest.approx([13, 22, 18, 26], abs=0.5)


def test_a_class_that_the_set_does_not_label_is_not_taught_as_background():
    logits = torch.zeros(1, len(POINTS), 2, requires_grad=True)
    sides = torch.zeros(1, len(POINTS), 4 * BINS)
    detection_loss(logits, sides, batch([], taught=(True, False))).sum().backward()
    assert (logits.grad[..., 0] > 0).all()
    assert (logits.grad[..., 1] == 0).all()
