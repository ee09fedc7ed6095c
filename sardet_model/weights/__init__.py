"""Weights files: safetensors that carry their own card. Reading them needs no torch."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from sardet_model.errors import SardetError
from sardet_model.files import replacing
from sardet_model.scaling import Scaling

FORMAT_VERSION = 2
BUNDLED = Path(__file__).with_name("ships.safetensors")


@dataclass(frozen=True)
class Card:
    """What a user of the weights must know to run them as they were trained."""

    classes: tuple[str, ...]
    threshold: float
    parameters: int
    variant: str = "lrmsnet"
    scaling: Scaling = field(default_factory=Scaling)
    spacing: tuple[float, float] | None = None  # finest and coarsest metres a pixel
    training: dict[str, Any] = field(default_factory=dict)
    screen: dict[str, Any] | None = None  # set only when the file holds a gate fitted to it
    int8_error: float | None = None  # of scores; set only when the file holds ranges for integers


@dataclass(frozen=True)
class Weights:
    """A weights file whose card has been read."""

    path: Path
    card: Card
    format_version: int

    @cached_property
    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def tensors(self, part: str) -> dict[str, np.ndarray]:
        """The arrays of `part`, "network", "gate" or "ranges", by their names within it."""
        arrays = load_file(self.path).items()
        return {name.partition(".")[2]: x for name, x in arrays if name.startswith(f"{part}.")}


def read_weights(path: Path | None = None) -> Weights:
    """Open a weights file; None, or the word `bundled`, stands for the bundled ship weights."""
    if path is None or (path.name == "bundled" and not path.exists()):
        path = BUNDLED
    if not path.is_file():
        raise SardetError(f"{path}: no such weights file")
    try:
        with safe_open(path, "numpy") as file:
            stored = json.loads((file.metadata() or {})["sardet"])
        version = stored.pop("format_version")
        if version > FORMAT_VERSION:
            raise SardetError(f"{path}: weights format {version} needs a newer sardet")
        stored["classes"] = tuple(stored["classes"])
        stored["scaling"] = Scaling(**stored["scaling"])
        stored["spacing"] = stored["spacing"] and tuple(stored["spacing"])
        return Weights(path, Card(**stored), version)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise SardetError(
            f"{path}: not a whole sardet weights file; `sardet train` writes best.safetensors"
        ) from error


def write_weights(path: Path, card: Card, parts: dict[str, dict[str, np.ndarray]]) -> None:
    """Save the arrays of each part, in half precision where they fit."""
    arrays = {
        f"{part}.{name}": np.array(x, np.float16 if _fits_half(x) else x.dtype, order="C")
        for part, tensors in parts.items()
        for name, x in tensors.items()
    }
    text = json.dumps({"format_version": FORMAT_VERSION, **asdict(card)})
    with replacing(path) as staged:
        staged.write_bytes(save(arrays, {"sardet": text}))


def _fits_half(x: np.ndarray) -> bool:
    # Vectors are few, and hold the running variances, whose range half precision lacks.
    return x.dtype.kind == "f" and x.ndim > 1 and bool(np.abs(x).max() < 6e4)
