"""What a training run can be asked for. The command line reads this, so it imports nothing."""

from dataclasses import dataclass, replace

# The rows of the paper's ablation, and the parts that each adds to the baseline.
VARIANTS = {
    "baseline": (),
    "msffnet": ("msffnet",),
    "msffnet-ifm": ("msffnet", "ifm"),
    "lrmsnet": ("msffnet", "ifm", "lrfb"),
}


@dataclass(frozen=True)
class Recipe:
    """How to optimise, and on what samples."""

    optimiser: str
    learning_rate: float
    weight_decay: float
    epochs: int
    # Steps cycle through these (crop side, batch size) pairs. The attention blocks pool over the
    # whole window, so the network has to meet the window sizes that it will be run at.
    shapes: tuple[tuple[int, int], ...]
    sar_augmentation: bool

    def with_batch(self, crops: int | None) -> Recipe:
        """With `crops` in a batch of the first shape, and the others in proportion."""
        factor = crops / self.shapes[0][1] if crops else 1
        return replace(self, shapes=tuple((s, max(round(n * factor), 1)) for s, n in self.shapes))


RECIPES = {
    "sar": Recipe("muon", 0.004, 0.05, 100, (*[(256, 12)] * 6, (128, 32), (512, 4)), True),
    "paper": Recipe("sgd", 0.007, 0.0005, 300, ((640, 16),), False),
}


@dataclass(frozen=True)
class TrainSettings:
    """One run. A resumed run keeps the settings that it started with."""

    recipe: str = "sar"
    variant: str = "lrmsnet"
    epochs: int | None = None
    minutes: float | None = None
    learning_rate: float | None = None
    batch: int | None = None
    seed: int = 0
    hold_out: bool = False
    spacing: tuple[float, float] | None = None  # metres a pixel that the weights are meant for
