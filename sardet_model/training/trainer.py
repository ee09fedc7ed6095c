"""The training loop."""

import copy
import logging
import sys
import time
import warnings
from dataclasses import asdict, replace
from itertools import count
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from sardet_model.datasets.layouts import in_order
from sardet_model.datasets.pool import Pool
from sardet_model.datasets.records import Dataset
from sardet_model.datasets.splits import training_splits
from sardet_model.engines.choice import usable_cores
from sardet_model.engines.pytorch import Deployed, TorchEngine, channels_last
from sardet_model.errors import SardetError
from sardet_model.evaluation.metrics import Outcome, score
from sardet_model.evaluation.outcomes import run_on
from sardet_model.scaling import Scaling
from sardet_model.settings import RECIPES, TrainSettings
from sardet_model.training.batches import Batch, Batches
from sardet_model.training.calibration import (
    add_integer_ranges,
    augmented_outcomes,
    operating_threshold,
)
from sardet_model.training.graphs import Graphed
from sardet_model.training.loss import GAINS, detection_loss
from sardet_model.training.mining import mine
from sardet_model.training.optimisers import Optimisers, update_average
from sardet_model.training.progress import Budget, Progress
from sardet_model.training.run_folder import RunFolder
from sardet_model.training.start import starting_network
from sardet_model.training.team import Team
from sardet_model.weights import Card, Weights, write_weights

log = logging.getLogger(__name__)

MOST_VALIDATED = 1000  # images of each set, evenly picked
CHECKPOINT_SECONDS = 60
MOST_WORKERS = 16  # processes that draw crops for one GPU
MINING_SHARE = 0.04  # of a run, for each search for hard places


class Trainer:
    def __init__(
        self,
        datasets: list[Dataset],
        settings: TrainSettings,
        folder: RunFolder,
        team: Team,
        start: Weights | None = None,
    ) -> None:
        if start:
            spacing = settings.spacing or start.card.spacing
            settings = replace(settings, variant=start.card.variant, spacing=spacing)
        self.datasets, self.settings, self.folder, self.team = datasets, settings, folder, team
        self.recipe = RECIPES[settings.recipe].with_batch(settings.batch)
        self.scaling = start.card.scaling if start else Scaling()
        self.splits = training_splits(datasets, settings.hold_out)
        self._validated = [val[:: len(val) // MOST_VALIDATED + 1] for _, val in self.splits]
        if not any(record.names for records in self._validated for record in records):
            log.warning("too few labels to set any aside, so validation uses the training images")
            self._validated = [train + val for train, val in self.splits]
        train = [(d, records) for d, (records, _) in zip(datasets, self.splits, strict=True)]
        self.classes = in_order({n for d in datasets for r in d.records for n in r.names})
        self.pool = Pool(train, self.classes, self.scaling)
        self.origin = start and {"sha256": start.sha256, "training": start.card.training}
        torch.manual_seed(settings.seed)
        self.network = starting_network(self.classes, settings.variant, start)
        channels_last(self.network, team.device)
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        rate = settings.learning_rate or self.recipe.learning_rate / (4 if start else 1)
        self.optimisers = Optimisers(self.network, self.recipe, rate, team.fast_bfloat)
        self.budget = Budget.of(settings, len(self.pool))
        self.progress = Progress(next_mining=0) if start else Progress()

    def restore(self, state: dict[str, Any]) -> None:
        if state["data"] != self._data() or state["classes"] != self.classes:
            raise SardetError(f"{self.folder.path}: the run was started on other data or classes")
        self.network.load_state_dict(state["network"])
        self.average.load_state_dict(state["average"])
        for optimiser, stored in zip(self.optimisers.all, state["optimisers"], strict=True):
            optimiser.load_state_dict(stored)
        self.optimisers.rate, self.origin = state["rate"], state["origin"]
        self.progress = Progress(**state["progress"])

    def run(self, show_progress: bool = False) -> Progress:
        """Train to the end of the schedule, keeping the best weights."""
        progress, model = self.progress, self._model()
        started = time.monotonic() - progress.seconds
        saved, mines = progress.seconds, self.recipe.sar_augmentation
        self._save()
        with tqdm(total=100, unit="%", disable=not (show_progress and self.team.leads)) as bar:
            batches = None
            while not progress.finished:
                if mines and self.budget.spent(progress) >= progress.next_mining:
                    self._mine()
                    batches = None
                if batches is None:
                    batches = iter(self._loader())
                self._step(model, next(batches))
                # Every process follows the leader's clock, so that all of them stop together.
                progress.seconds = self.team.gather(time.monotonic() - started)[0]
                done = self.budget.spent(progress)
                bar.update(int(100 * done) - bar.n)
                if validating := done >= min(progress.next_validation, 1):
                    self._validate(done)
                if validating or progress.seconds - saved > CHECKPOINT_SECONDS:
                    self._save()
                    saved = progress.seconds
        if self.team.leads:
            pool, sar = self._validation_pool(), self.recipe.sar_augmentation
            add_integer_ranges(self.folder.best, pool, sar, self.team.device)
        return progress

    def _model(self) -> nn.Module:
        if self.team.size > 1:
            # The strides of a 1 x 1 kernel are ambiguous, which it takes for a fault.
            warnings.filterwarnings("ignore", "Grad strides do not match")
            return nn.parallel.DistributedDataParallel(self.network)
        if self.team.device.type == "cuda":
            steps = {shape: step for step, shape in enumerate(self.recipe.shapes)}
            greys = [self._batches()[step].grey.to(self.team.device) for step in steps.values()]
            return Graphed(self.network, [grey.float() for grey in greys], self.team.fast_bfloat)
        return self.network

    def _batches(self) -> Batches:
        return Batches(self.pool, self.recipe, self.settings.seed, self.team.rank)

    def _loader(self) -> DataLoader[Batch]:
        on_gpu = self.team.device.type == "cuda"
        spare_cores = max(usable_cores() // self.team.size - 1, 1)
        self.pool.dwell_on(self.progress.hard)
        return DataLoader(
            self._batches(),
            batch_size=None,
            sampler=count(self.progress.step),
            num_workers=min(spare_cores, MOST_WORKERS) if on_gpu else 0,
            worker_init_fn=_use_one_thread,
            # Forked workers start at once, and share the images that are already decoded.
            multiprocessing_context="fork" if on_gpu and sys.platform == "linux" else None,
            pin_memory=on_gpu,
        )

    def _engine(self) -> TorchEngine:
        """The averaged weights. Each process has its own batch-norm statistics; the leader's go."""
        if self.team.size > 1:
            for buffer in self.average.buffers():
                torch.distributed.broadcast(buffer, 0)
        return TorchEngine(Deployed(self.average), self.team.device)

    def _mine(self) -> None:
        progress, team = self.progress, self.team
        crops, seconds = (MINING_SHARE * limit for limit in self.budget)
        order = np.random.default_rng(progress.step).permutation(len(self.pool)).tolist()
        own = order[team.rank : int(min(crops, len(order))) : team.size]
        parts = team.gather(mine(self._engine(), self.pool, own, seconds))
        progress.hard = {index: boxes for part in parts for index, boxes in part.items()}
        progress.plan_mining()
        log.debug("dwelling on %d hard places", sum(map(len, progress.hard.values())))

    def _step(self, model: nn.Module, batch: Batch) -> None:
        device, progress = self.team.device, self.progress
        batch = Batch(*(tensor.to(device, non_blocking=True) for tensor in batch))
        with torch.autocast(device.type, torch.bfloat16, enabled=self.team.fast_bfloat):
            logits, sides = model(batch.grey.float())
        terms = detection_loss(logits, sides, batch)
        if not terms.isfinite().all():
            raise SardetError("training diverged; start again with a lower --learning-rate")
        self.network.zero_grad()
        terms.sum().backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 10.0, foreach=True)
        self.optimisers.step(self.budget.spent(progress))
        update_average(self.average, self.network, progress.step)
        progress.step += 1
        progress.samples += len(batch.grey) * self.team.size
        progress.losses.append(terms.tolist())

    def _validate(self, done: float) -> None:
        progress, team, started = self.progress, self.team, time.monotonic()
        engine = self._engine()
        own = [
            outcome
            for dataset, records in zip(self.datasets, self._validated, strict=True)
            for outcome in run_on(
                engine, dataset, records[team.rank :: team.size], self.classes, self.scaling
            )
        ]
        outcomes = [outcome for part in team.gather(own) for outcome in part]
        figures = score(outcomes, self.classes)
        losses = torch.tensor(progress.losses).mean(0).tolist()
        row = {"epoch": progress.samples / len(self.pool), "minutes": progress.seconds / 60}
        row |= {f"{name}_loss": loss for name, loss in zip(GAINS, losses, strict=True)}
        for name in ("map50", "map50_95", "precision", "recall", "f1", "threshold"):
            row[name] = figures[name] or 0.0
        row = {name: round(value, 4) for name, value in row.items()}
        progress.history.append(row)
        progress.losses, progress.finished = [], done >= 1
        if team.leads:
            if self.recipe.sar_augmentation:
                outcomes += augmented_outcomes(engine, self._validation_pool())
            if (fitness := _fitness(score(outcomes, self.classes))) >= progress.best_fitness:
                progress.best, progress.best_fitness = row, fitness
                self._write_best(outcomes)
            self.folder.write_history(progress.history)
            log.info("epoch %(epoch).1f: mAP50 %(map50).3f, mAP50-95 %(map50_95).3f", row)
        progress.validation_seconds = team.gather(time.monotonic() - started)[0]
        progress.plan_validation(done, self.budget)

    def _data(self) -> list[dict[str, Any]]:
        return [
            {"name": dataset.name, "layout": dataset.layout, "train": len(train), "val": len(val)}
            for dataset, (train, val) in zip(self.datasets, self.splits, strict=True)
        ]

    def _validation_pool(self) -> Pool:
        sets = list(zip(self.datasets, self._validated, strict=True))
        return Pool(sets, self.classes, self.scaling)

    def _write_best(self, outcomes: list[Outcome]) -> None:
        card = Card(
            classes=tuple(self.classes),
            threshold=operating_threshold(outcomes),
            parameters=sum(parameter.numel() for parameter in self.network.parameters()),
            variant=self.settings.variant,
            scaling=self.scaling,
            spacing=self.settings.spacing,
            training={
                "data": self._data(),
                "settings": asdict(self.settings),
                "samples": self.progress.samples,
                "validation": self.progress.best,
                "started_from": self.origin,
            },
        )
        arrays = {name: x.cpu().numpy() for name, x in self.average.state_dict().items()}
        write_weights(self.folder.best, card, {"network": arrays})

    def _save(self) -> None:
        if self.team.leads:
            self.folder.save(
                {
                    "settings": asdict(self.settings),
                    "data": self._data(),
                    "classes": self.classes,
                    "origin": self.origin,
                    "rate": self.optimisers.rate,
                    "network": self.network.state_dict(),
                    "average": self.average.state_dict(),
                    "optimisers": [optimiser.state_dict() for optimiser in self.optimisers.all],
                    "progress": asdict(self.progress),
                }
            )


def _use_one_thread(worker: int) -> None:
    cv2.setNumThreads(0)


def _fitness(figures: dict[str, Any]) -> float:
    return float(sum(figures[name] or 0 for name in ("map50", "map50_95")))
