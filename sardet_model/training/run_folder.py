"""What a run keeps on disk: its checkpoint, best weights, log and curves."""

import csv
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from sardet_model.errors import SardetError
from sardet_model.files import replacing
lazy from sardet_model.evaluation.plots import plot_history

CHECKPOINT_VERSION = 1


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.best = path / "best.safetensors"
        self.checkpoint = path / "checkpoint.pt"
        self.log = path / "log.csv"
        self.curves = path / "curves.png"

    def check_unused(self) -> None:
        if self.best.exists() or self.checkpoint.exists() or self.log.exists():
            raise SardetError(
                f"{self.path} holds a run; use --resume to continue it or --overwrite to replace it"
            )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder, and keep a second run out of it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout as error:
            raise SardetError(f"{self.path}: another run is training in it") from error
        with lock:
            yield

    def save(self, state: dict[str, Any]) -> None:
        with replacing(self.checkpoint) as staged:
            torch.save({"format_version": CHECKPOINT_VERSION, **state}, staged)

    def load(self) -> dict[str, Any]:
        try:
            state: dict[str, Any] = torch.load(self.checkpoint, "cpu", weights_only=True)
            version = state["format_version"]
        except (RuntimeError, EOFError, KeyError, pickle.UnpicklingError) as error:
            raise SardetError(f"{self.checkpoint}: not a whole sardet checkpoint") from error
        if version > CHECKPOINT_VERSION:
            raise SardetError(f"{self.checkpoint}: format {version} needs a newer sardet")
        return state

    def write_history(self, history: list[dict[str, float]]) -> None:
        with replacing(self.log) as staged, staged.open("w", newline="") as file:
            table = csv.DictWriter(file, list(history[0]))
            table.writeheader()
            table.writerows(history)
        plot_history(history, self.curves)
