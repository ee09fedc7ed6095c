"""`sardet fit-screen`."""

from pathlib import Path

import click

from sardet.cli import options
from sardet.cli.command import Command, log, show, wants_progress
from sardet_model.errors import SardetError
lazy from sardet_model.datasets.layouts import read_dataset
lazy from sardet_model.datasets.pool import Pool
lazy from sardet_model.datasets.splits import training_splits
lazy from sardet_model.engines.choice import open_engine
lazy from sardet_model.training.gate import checked, train_gate
lazy from sardet_model.training.team import joined_team
lazy from sardet_model.weights import read_weights, write_weights


@click.command("fit-screen", cls=Command)
@click.argument("datasets", nargs=-1, required=True, type=options.PATH, metavar="DATASET...")
@click.option("--weights", required=True, type=options.PATH, metavar="FILE", help="Ship weights.")
@click.option(
    "-o", "--output", required=True, type=options.PATH, metavar="FILE", help="A new weights file."
)
@options.device
@click.option(
    "--steps", type=click.IntRange(1), default=16000, show_default=True, help="Of 32 crops each."
)
def fit_screen(
    datasets: tuple[Path, ...], weights: Path, output: Path, device: str, steps: int
) -> None:
    """Add a screen to ship weights, so that detection skips the places where no ship can be.

    Give the folders that the weights were trained on.
    """
    start = read_weights(weights)
    card = start.card
    if output.exists() or not output.parent.is_dir():
        raise SardetError(f"cannot write {output}: give a new file in a folder that exists")
    sets = [read_dataset(path) for path in datasets]
    if {*card.classes, *(name for dataset in sets for name in dataset.classes)} != {"ship"}:
        raise SardetError("the screen is validated only for weights and data of the one class ship")
    splits = training_splits(sets, card.training.get("settings", {}).get("hold_out", False))
    train, validation = (
        Pool(list(zip(sets, records, strict=True)), ["ship"], card.scaling)
        for records in zip(*splits, strict=True)
    )
    with joined_team(device) as team:
        gate = train_gate(train, team, steps, 0, wants_progress())
        card = checked(card, gate, open_engine(start, device), validation, team)
    arrays = {name: tensor.cpu().numpy() for name, tensor in gate.state_dict().items()}
    kept = {part: start.tensors(part) for part in ("network", "ranges")}
    write_weights(output, card, kept | {"gate": arrays})
    log.info("weights with a screen: %s", output)
    show({"weights": output, "screen": card.screen})
