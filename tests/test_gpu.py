"""Detection and training on CUDA. All of it is skipped without a GPU."""

import copy

import torch
from helpers import assert_finds, needs_gpu

import sardet
from sardet_model.engines.pytorch import channels_last, load_network
from sardet_model.training.graphs import Graphed
from sardet_model.weights import read_weights

pytestmark = needs_gpu


def test_detection(scene):
    assert_finds(sardet.detect(scene, device="cuda"))


def test_graphs_give_the_gradients_of_the_plain_network():
    torch.manual_seed(0)
    network = channels_last(load_network(read_weights()), torch.device("cuda"))
    plain, shapes = copy.deepcopy(network), [(4, 1, 128, 128), (2, 1, 256, 256)]
    graphed = Graphed(network, [torch.rand(shape).cuda() for shape in shapes], bfloat=False)

    def gradient(model, owner, grey):
        owner.zero_grad()
        sum(output.square().mean() for output in model(grey)).backward()
        return torch.cat([parameter.grad.flatten() for parameter in owner.parameters()])

    for shape in shapes * 2:
        grey = torch.rand(shape).cuda() * 255
        expected = gradient(plain, plain, grey)
        assert (gradient(graphed, network, grey) - expected).norm() < 0.02 * expected.norm()
