"""How long a run is, how far it has come, and when it next validates and mines."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from sardet_model.settings import RECIPES, TrainSettings

VALIDATIONS = 10  # a run, evenly spaced
VALIDATION_TIME = 0.1  # the largest share of a timed run that they may take
MINING_INTERVAL = 0.45  # share of a run


@dataclass
class Progress:
    """How far a run has come."""

    step: int = 0
    samples: int = 0
    seconds: float = 0.0
    validation_seconds: float = 0.0  # what the last validation took
    next_validation: float = 1 / VALIDATIONS
    next_mining: float = MINING_INTERVAL
    hard: dict[int, list[list[float]]] = field(default_factory=dict)  # as `Pool.dwell_on` takes
    finished: bool = False
    losses: list[list[float]] = field(default_factory=list)  # since the last validation
    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, float] = field(default_factory=dict)
    best_fitness: float = 0.0

    def plan_mining(self) -> None:
        self.next_mining += MINING_INTERVAL
        if self.next_mining > 1 - MINING_INTERVAL / 2:  # too late to learn from
            self.next_mining = inf

    def plan_validation(self, done: float, budget: Budget) -> None:
        share = self.validation_seconds / budget.seconds
        self.next_validation = done + max(1 / VALIDATIONS, share / VALIDATION_TIME)


class Budget(NamedTuple):
    """Either may be unlimited."""

    crops: float
    seconds: float

    @staticmethod
    def of(settings: TrainSettings, images: int) -> Budget:
        epochs = settings.epochs or (inf if settings.minutes else RECIPES[settings.recipe].epochs)
        return Budget(epochs * images, 60 * (settings.minutes or inf))

    def spent(self, progress: Progress) -> float:
        """From 0 to 1. Time for the last validation is kept back."""
        by_time = (progress.seconds + progress.validation_seconds) / self.seconds
        return min(max(progress.samples / self.crops, by_time), 1)
