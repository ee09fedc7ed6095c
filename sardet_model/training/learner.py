"""One step of learning: the loss of a batch, the update, and the running average of the weights."""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from sardet_model.engines.pytorch import channels_last
from sardet_model.network.lrmsnet import LRMSNet
from sardet_model.settings import Recipe
from sardet_model.training.batches import Batch
from sardet_model.training.graphs import Replayed
from sardet_model.training.loss import detection_loss
from sardet_model.training.optimisers import Optimisers, rate_factor, update_average
from sardet_model.training.team import Team


class Learner:
    def __init__(self, network: LRMSNet, recipe: Recipe, rate: float, team: Team) -> None:
        self.network, self.rate, self.team = network, rate, team
        channels_last(network, team.device)
        self.average = copy.deepcopy(network).requires_grad_(False)
        self.optimisers = Optimisers(network, recipe, team.fast_bfloat)
        self._model: nn.Module = network
        self._update: Callable[..., Tensor] = self._updated
        if team.size > 1:
            # The strides of a 1 x 1 kernel are ambiguous, which it takes for a fault.
            warnings.filterwarnings("ignore", "Grad strides do not match")
            self._model = nn.parallel.DistributedDataParallel(network)
        elif team.device.type == "cuda":
            self._update = Replayed(self._updated, team.device)

    def learn(self, batch: Batch, step: int, done: float) -> list[float]:
        """The terms of the batch's loss. `done` is the share of the run that lies behind."""
        # The average remembers about the last tenth of the steps.
        rates = torch.tensor([self.rate * rate_factor(done), max(10 / (step + 10), 0.001)])
        return self._update(rates, *batch).tolist()

    def _updated(self, *inputs: Tensor) -> Tensor:
        device = self.team.device
        (rate, share), *parts = (tensor.to(device, non_blocking=True) for tensor in inputs)
        batch = Batch(*parts)
        with torch.autocast(device.type, torch.bfloat16, enabled=self.team.fast_bfloat):
            logits, sides = self._model(batch.grey.float())
        terms = detection_loss(logits, sides, batch)
        terms.sum().backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 10.0, foreach=True)
        self.optimisers.step(rate)
        self.network.zero_grad()
        update_average(self.average, self.network, share)
        return terms.detach()

    def state(self) -> dict[str, Any]:
        return {
            "rate": self.rate,
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers.all],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.rate = state["rate"]
        self.network.load_state_dict(state["network"])
        self.average.load_state_dict(state["average"])
        for optimiser, stored in zip(self.optimisers.all, state["optimisers"], strict=True):
            # Only the moments: the stored options suit the device that the run was on.
            optimiser.load_state_dict(optimiser.state_dict() | {"state": stored["state"]})
