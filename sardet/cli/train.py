"""`sardet train`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from sardet.cli import options
from sardet.cli.command import Command, log, show, wants_progress
from sardet.cli.datasets import read_datasets, report_problems
from sardet_model.settings import RECIPES, VARIANTS, TrainSettings
lazy from sardet_model.training.run_folder import RunFolder
lazy from sardet_model.training.team import joined_team
lazy from sardet_model.training.trainer import Trainer
lazy from sardet_model.weights import read_weights


@click.command(cls=Command)
@click.argument("datasets", nargs=-1, required=True, type=options.PATH, metavar="DATASET...")
@click.option(
    "-o", "--output", required=True, type=options.PATH, metavar="RUN_DIR", help="The run's folder."
)
@click.option(
    "--weights",
    type=options.PATH,
    metavar="FILE|bundled",
    help="Start from these, not from scratch.",
)
@click.option(
    "--truth",
    type=options.PATH,
    multiple=True,
    metavar="FILE",
    help="A scene's labels. Repeatable.",
)
@options.reviewed_area
@options.rename
@options.device
@click.option(
    "--epochs", type=click.IntRange(1), help="By default 100; 300 for the paper's recipe."
)
@click.option("--minutes", type=options.POSITIVE, help="Fit the whole schedule into this time.")
@click.option(
    "--recipe",
    type=click.Choice(list(RECIPES)),
    default="sar",
    show_default=True,
    help="How to optimise and augment.",
)
@click.option(
    "--variant",
    type=click.Choice(list(VARIANTS)),
    default="lrmsnet",
    show_default=True,
    help="A row of the paper's ablation.",
)
@click.option(
    "--learning-rate",
    type=options.POSITIVE,
    help="By default the recipe's; a quarter with --weights.",
)
@click.option(
    "--batch",
    type=click.IntRange(1, 1024),
    help="Crops a step; by default the recipe's. A large GPU is faster with about 100.",
)
@click.option(
    "--hold-out", is_flag=True, help="Keep 12% of each set that has no test split out of the run."
)
@click.option(
    "--spacing",
    type=options.POSITIVE,
    nargs=2,
    metavar="FINE COARSE",
    help="The data's metres a pixel; detection resamples scenes into this range.",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32), default=0, help="For the start and the samples."
)
@click.option("--resume", is_flag=True, help="Continue the run in RUN_DIR, with its settings.")
@click.option("--overwrite", is_flag=True, help="Replace the run in RUN_DIR.")
def train(
    datasets: tuple[Path, ...], output: Path, resume: bool, overwrite: bool, **given: Any
) -> None:
    """Train weights, and write RUN_DIR/best.safetensors.

    DATASET is a folder (MSAR-1.0, SSDD, HRSID, COCO, VOC, YOLO, DOTA, or images with no targets),
    or a scene whose labels are given with --truth.
    """
    if resume and overwrite:
        raise click.UsageError("--resume cannot go with --overwrite")
    if given["spacing"] and given["spacing"][0] > given["spacing"][1]:
        raise click.UsageError("--spacing takes the finer spacing first")
    folder, weights = RunFolder(output), given.pop("weights")
    truth, aoi, rename, device = map(given.pop, ("truth", "aoi", "rename", "device"))
    state = folder.load() if resume and folder.checkpoint.exists() else None
    if state is None and not overwrite:
        folder.check_unused()
    start = read_weights(weights) if weights else None
    settings = TrainSettings(**state["settings"] if state else given)
    with (
        joined_team(device) as team,
        tempfile.TemporaryDirectory() as scratch,
        ExitStack() as stack,
    ):
        sets = read_datasets(
            datasets, truth, aoi, start.card if start else None, rename, Path(scratch)
        )
        trainer = Trainer(sets, settings, folder, team, start)
        if state:
            trainer.restore(state)
        if team.leads:
            for dataset in sets:
                report_problems(dataset.name, dataset.problems)
            stack.enter_context(folder.claimed())
            log.info(
                "%s %s on %d images, on %s",
                "resuming" if state else "training",
                ", ".join(trainer.classes),
                len(trainer.pool),
                team.device,
            )
        progress = trainer.run(wants_progress())
    if team.leads:
        log.info("best weights: %s", folder.best)
        show({"weights": folder.best, "classes": trainer.classes, **progress.best})
