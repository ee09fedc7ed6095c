"""The network that a run starts from."""

import torch

from sardet_model.engines.pytorch import load_network
from sardet_model.network.lrmsnet import LRMSNet
from sardet_model.weights import Weights


def starting_network(classes: list[str], variant: str, weights: Weights | None) -> LRMSNet:
    """A fresh network, with all that fits from `weights`; class outputs carry over by name."""
    network = LRMSNet(len(classes), variant=variant)
    if weights is None:
        return network
    known, state = weights.card.classes, network.state_dict()
    outputs = tuple(f"head.classify.{level}.2." for level in range(3))
    with torch.no_grad():
        for name, old in load_network(weights).state_dict().items():
            if not name.startswith(outputs):
                if state[name].shape == old.shape:
                    state[name].copy_(old)
            elif state[name].shape[1:] == old.shape[1:]:
                for shared in set(classes) & set(known):
                    state[name][classes.index(shared)] = old[known.index(shared)]
    return network
