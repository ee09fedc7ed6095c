"""Detection and training on CUDA. All of it is skipped without a GPU."""

import pytest
import torch
from helpers import assert_finds
from torch.nn.utils import parameters_to_vector

import sardet
from sardet_model.anchors import anchors
from sardet_model.engines.pytorch import load_network
from sardet_model.settings import RECIPES
from sardet_model.training.batches import Batch
from sardet_model.training.learner import Learner
from sardet_model.training.team import Team
from sardet_model.weights import read_weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_detection(scene):
    assert_finds(sardet.detect(scene, device="cuda"))


def bright_boxes(side):
    grey = (torch.rand(4, 1, side, side) * 40).to(torch.uint8)
    corners = torch.randint(8, 80, (4, 2)).tolist()
    for image, (x, y) in zip(grey, corners, strict=True):
        image[0, y : y + 12, x : x + 30] = 250
    targets = [[i, 0, x, y, x + 30, y + 12] for i, (x, y) in enumerate(corners)]
    taught = torch.ones(4, len(anchors(side, side)), 1, dtype=torch.bool)
    return Batch(grey, torch.tensor(targets).float(), taught)


@pytest.mark.parametrize("recipe", RECIPES)
def test_replayed_steps_learn_what_plain_ones_do(recipe, monkeypatch):
    monkeypatch.setattr(Team, "fast_bfloat", False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)

    def change():
        torch.manual_seed(0)
        network = load_network(read_weights())
        learner = Learner(network, RECIPES[recipe], 1e-4, Team(torch.device("cuda")))
        start = parameters_to_vector(x.contiguous() for x in learner.average.parameters())
        for step in range(8):
            learner.learn(bright_boxes(128 + step % 2 * 32), step, step / 10)
        return parameters_to_vector(x.contiguous() for x in learner.average.parameters()) - start

    replayed = change()
    monkeypatch.setattr("sardet_model.training.learner.Replayed", lambda step, device: step)
    plain = change()
    assert (replayed - plain).norm() < 0.1 * plain.norm()
