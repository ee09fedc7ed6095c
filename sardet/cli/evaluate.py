"""`sardet eval`."""

import json
from pathlib import Path
from typing import Any

import click

from sardet.cli import options
from sardet.cli.command import Command, show, wants_progress
from sardet.cli.datasets import is_scene, report_problems
from sardet.settings import Settings
from sardet_model.errors import SardetError
lazy from sardet.labels.judging import judge_scene
lazy from sardet_model.datasets.layouts import read_dataset
lazy from sardet_model.evaluation.datasets import evaluate_dataset
lazy from sardet_model.evaluation.plots import plot_evaluation
lazy from sardet_model.files import replacing
lazy from sardet_model.weights import read_weights

COLUMNS = {
    "labels": "labels",
    "precision": "P",
    "recall": "R",
    "f1": "F1",
    "map50": "mAP50",
    "map50_95": "mAP50-95",
}


@click.command("eval", cls=Command)
@click.argument("path", type=options.PATH, metavar="DATASET|SCENE")
@options.weights
@options.device
@click.option("--split", metavar="NAME", help="test (the default), val, train, holdout or all.")
@click.option(
    "--truth", type=options.PATH, metavar="FILE", help="A scene's labels: boxes or points."
)
@options.reviewed_area
@options.rename
@options.band
@options.scale
@click.option("--predictions", type=options.PATH, metavar="FILE.json", help="Write COCO results.")
@click.option(
    "--plots", type=options.PATH, metavar="FOLDER", help="Draw curves, confusions and errors."
)
def evaluate(
    path: Path,
    split: str | None,
    truth: Path | None,
    predictions: Path | None,
    plots: Path | None,
    **given: Any,
) -> None:
    """Measure weights on a data set, or on a scene through the real detection path."""
    rename, settings = given.pop("rename"), Settings.of(**given)
    if predictions and (predictions.suffix.lower() != ".json" or not predictions.parent.is_dir()):
        raise SardetError(f"cannot write {predictions}: give a .json file in a folder that exists")
    if truth is None and is_scene(path):
        raise click.UsageError(f"{path} is no data set folder; a scene needs --truth LABELS")
    if truth is None and settings.aoi:
        raise click.UsageError("--aoi goes with a scene and its --truth")
    if plots:
        plots.mkdir(parents=True, exist_ok=True)
    if truth:
        evaluation = judge_scene(str(path), truth, settings, rename, wants_progress())
    else:
        weights = read_weights(settings.weights)
        dataset = read_dataset(path, rename)
        evaluation = evaluate_dataset(dataset, split, weights, settings.device, wants_progress())
    report_problems(path.name, evaluation.problems)
    if predictions:
        with replacing(predictions) as staged:
            staged.write_text(json.dumps(evaluation.coco_results()))
    if plots:
        plot_evaluation(evaluation, plots)
    show(evaluation.figures, _table(evaluation.figures))


def _table(figures: dict[str, Any]) -> str:
    def cell(value: float | None) -> str:
        return f"{'-' if value is None else value if isinstance(value, int) else f'{value:.3f}':>9}"

    groups = [{"all": figures}, *(figures.get(key, {}) for key in ("classes", "subsets", "sizes"))]
    rows = [(name, row) for group in groups for name, row in group.items()]
    width = max(len(name) for name, _ in rows)
    lines = [" " * width + "".join(f"{title:>9}" for title in COLUMNS.values())]
    lines += [
        name.ljust(width) + "".join(cell(row.get(key)) for key in COLUMNS) for name, row in rows
    ]
    lines.append(f"P, R and F1 are at the best-F1 threshold, {figures['threshold']:.2f}.")
    rate = figures.get("false_alarms_per_1000_km2")
    lines.append(
        "At the weights' own threshold, {operating_threshold:.2f}: {found} of {labels} found, "
        "{false_alarms} false".format(**figures)
        + ("." if rate is None else f" ({rate:.1f} per 1000 km2).")
    )
    return "\n".join(lines)
