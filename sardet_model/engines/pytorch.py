"""The network in PyTorch: half precision on CUDA, and the float32 reference on the CPU."""

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from sardet_model.errors import SardetError
from sardet_model.network.attention import SharedConv
from sardet_model.network.blocks import CBS
from sardet_model.network.gate import Gate
from sardet_model.network.head import distances
from sardet_model.network.lrmsnet import LRMSNet
from sardet_model.weights import Weights


def torch_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N` -> a device that exists."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SardetError(f"--device {name}: PyTorch finds no such GPU; use --device cpu")
    return device


def load_network(weights: Weights) -> LRMSNet:
    network = LRMSNet(len(weights.card.classes), variant=weights.card.variant)
    _fill(network, weights, "network")
    return network


def load_part(weights: Weights, part: str) -> nn.Module:
    """The "network" or the "gate", ready for inference on uint8 batches."""
    if part == "network":
        return Deployed(load_network(weights))
    gate = Gate()
    _fill(gate, weights, part)
    return gate.eval().requires_grad_(False)


def _fill(module: nn.Module, weights: Weights, part: str) -> None:
    try:
        module.load_state_dict({k: torch.tensor(x) for k, x in weights.tensors(part).items()})
    except RuntimeError as error:
        raise SardetError(f"{weights.path}: its tensors do not fit the {part}") from error


class Deployed(nn.Module):
    """A copy of the network with batch norms folded in: grey (B, H, W) -> logits, distances."""

    def __init__(self, network: LRMSNet) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        for name, block in list(self.network.named_modules()):
            if isinstance(block, SharedConv):
                self.network.set_submodule(name, block.plain())
            elif isinstance(block, CBS):
                block.conv = fuse_conv_bn_eval(block.conv, block.norm)
                block.add_module("norm", nn.Identity())

    def forward(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        logits, sides = self.network(grey[:, None].float())
        return logits.float(), distances(sides)


class TorchEngine:
    def __init__(self, module: nn.Module, device: torch.device) -> None:
        self.device, self.on_gpu = device, device.type == "cuda"
        self.name = f"PyTorch {'float16' if self.on_gpu else 'float32'} on {device}"
        self.batch_pixels = 32 * 512**2 if self.on_gpu else 512**2
        self.streams = 3 if self.on_gpu else 1  # the others decode boxes while one feeds the GPU
        self.module = channels_last(module, device)

    def __call__(self, batch: np.ndarray) -> tuple[np.ndarray, ...]:
        try:
            return self._run(batch)
        except torch.OutOfMemoryError as error:
            if len(batch) == 1:
                raise SardetError("the GPU is out of memory; use a smaller --tile") from error
        self.batch_pixels = min(self.batch_pixels, batch.size // 2)
        halves = [self(half) for half in np.array_split(batch, 2)]
        return tuple(np.concatenate(outputs) for outputs in zip(*halves, strict=True))

    @torch.inference_mode()
    def _run(self, batch: np.ndarray) -> tuple[np.ndarray, ...]:
        pixels = torch.from_numpy(batch)
        if self.on_gpu:
            pixels = pixels.pin_memory().to(self.device, non_blocking=True)
        with torch.autocast(self.device.type, torch.float16, enabled=self.on_gpu):
            return tuple(output.cpu().numpy() for output in self.module(pixels))


def channels_last(module: nn.Module, device: torch.device) -> nn.Module:
    return module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
