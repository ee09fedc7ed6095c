"""Pictures of a training run and of an evaluation."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sardet_model.boxes import centres
from sardet_model.evaluation.datasets import Evaluation
from sardet_model.evaluation.metrics import Outcome, curves, match

SHEET_ROWS, SHEET_COLUMNS = 3, 8  # for misses, and again for false alarms


def plot_history(history: list[dict[str, float]], path: Path) -> None:
    figure = Figure((10, 4), layout="constrained")
    minutes = [row["minutes"] for row in history]
    panels = {
        "Training loss": ("class_loss", "box_loss", "dfl_loss"),
        "Validation": ("map50", "map50_95", "f1"),
    }
    for axes, (title, columns) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for column in columns:
            axes.plot(minutes, [row[column] for row in history], ".-", label=column)
        axes.set(title=title, xlabel="minutes")
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path)


@matplotlib.rc_context({"text.parse_math": False})  # names may hold a "$"
def plot_evaluation(evaluation: Evaluation, folder: Path) -> None:
    """Errors and confusions are those at the weights' own threshold."""
    classes, threshold = list(evaluation.classes), evaluation.figures["operating_threshold"]
    kept = [outcome.above(threshold) for outcome in evaluation.outcomes]
    plot_precision_recall(evaluation.outcomes, classes, folder / "precision-recall.png")
    plot_confusion(kept, classes, folder / "confusion.png")
    plot_errors(kept, evaluation, folder / "errors.png")


def plot_precision_recall(outcomes: Sequence[Outcome], classes: Sequence[str], path: Path) -> None:
    figure = Figure((6, 5), layout="constrained")
    axes = figure.subplots()
    for name, curve in zip(classes, curves(outcomes, len(classes))[1], strict=True):
        if curve.labels:
            axes.plot(curve.recall, curve.precision, label=f"{name} ({curve.labels})")
            axes.legend()
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02), title="IoU 0.5")
    figure.savefig(path)


def confusion(outcomes: Sequence[Outcome], classes: int) -> np.ndarray:
    """Counts by (label, prediction); the last row and column are background."""
    counts = np.zeros((classes + 1, classes + 1), int)
    for outcome in outcomes:
        taken = match(outcome, any_class=True)
        truth = np.append(outcome.truth.label, classes)[taken[taken != -2]]
        np.add.at(counts, (truth, outcome.found.label[taken != -2]), 1)
        np.add.at(counts[:, classes], np.delete(outcome.truth.label, taken[taken >= 0]), 1)
    return counts


def plot_confusion(outcomes: Sequence[Outcome], classes: Sequence[str], path: Path) -> None:
    counts, names = confusion(outcomes, len(classes)), [*classes, "background"]
    figure = Figure((6, 5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(np.sqrt(counts), cmap="Blues", vmax=2 * np.sqrt(counts.max() + 1))
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, str(count), ha="center", va="center")
    axes.set_xticks(range(len(names)), names, rotation=30)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="predicted", ylabel="labelled")
    figure.savefig(path)


def plot_errors(outcomes: Sequence[Outcome], evaluation: Evaluation, path: Path) -> None:
    """The largest misses and the surest false alarms."""
    misses, alarms = [], []
    for index, outcome in enumerate(outcomes):
        taken = match(outcome)
        for box in np.delete(outcome.truth.xyxy, taken[taken >= 0], 0):
            misses.append((max(box[2:] - box[:2]), "missed", index, box))
        false = outcome.found[taken == -1]
        for box, score in zip(false.xyxy, false.score, strict=True):
            alarms.append((score, f"false, {score:.2f}", index, box))
    worst = [
        error
        for errors in (misses, alarms)
        for error in sorted(errors, key=lambda error: -error[0])[: SHEET_ROWS * SHEET_COLUMNS]
    ]
    rows = max(-(-len(worst) // SHEET_COLUMNS), 1)
    figure = Figure((2 * SHEET_COLUMNS, 2.2 * rows + 0.3), layout="constrained")
    figure.suptitle("Labels in green, predictions in red" if worst else "No errors")
    for place, (_, kind, index, box) in enumerate(worst, 1):
        name, (grey, (left, top)) = evaluation.images[index][1], evaluation.picture(index, box)
        axes = figure.add_subplot(rows, SHEET_COLUMNS, place)
        extent = (left, left + grey.shape[1], top + len(grey), top)
        axes.imshow(grey, "gray", vmin=0, vmax=255, extent=extent)
        for boxes, colour in ((outcomes[index].truth, "lime"), (outcomes[index].found, "red")):
            for x0, y0, x1, y1 in boxes.xyxy[abs(centres(boxes.xyxy) - centres(box)).max(1) < 500]:
                axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, color=colour))
        (x, y), reach = centres(box), max(*(box[2:] - box[:2]), 40)
        axes.set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach), xticks=[], yticks=[])
        axes.set_title(f"{kind}\n{name[:24]}", fontsize=8)
    figure.savefig(path)
