"""Score a real search of a scene against its labels."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from rasterio.windows import Window

from sardet.labels.reading import read_labels
from sardet.scene.scene import open_scene
from sardet.search.detector import Detector
from sardet.search.run import search_scene
from sardet.settings import Settings
from sardet_model.boxes import Boxes, area, centres
from sardet_model.datasets.layouts import class_name
from sardet_model.evaluation.datasets import Evaluation
from sardet_model.evaluation.metrics import LOWEST_SCORE, Outcome, operating_point, score
from sardet_model.evaluation.outcomes import labelled
from sardet_model.scaling import Scaling, to_grey

OUTWARD = np.array([-1, -1, 1, 1])
POINT_REACH = 3.0  # pixels outside a box within which a point still marks it


def judge_scene(
    source: str, truth_path: Path, settings: Settings, rename: dict[str, str], progress: bool
) -> Evaluation:
    """Average precision needs low scores too, so the search is run with them and unscreened."""
    operating = Detector(settings)
    with open_scene(source, settings.band, settings.scale) as scene:
        labels = read_labels(scene, truth_path, settings.aoi)
        eager = Detector(replace(settings, min_score=LOWEST_SCORE))
        result = search_scene(scene, eager, progress=progress)
    names = [class_name(name, rename) for name in labels.names]
    classes = list(dict.fromkeys([*operating.card.classes, *filter(None, names)]))
    columns = result.columns
    xyxy = np.column_stack([columns[side] for side in ("col_min", "row_min", "col_max", "row_max")])
    found = replace(labelled(xyxy, list(columns["class"]), classes), score=columns["score"])
    truth = labelled(labels.boxes, names, classes)
    points = area(truth.xyxy) == 0
    outcome = Outcome(_boxed(truth, found), found)
    figures = score([outcome], classes)
    if points.any():  # a point says nothing of how well a box fits
        for part in (figures, *figures["classes"].values()):
            part["map50_95"] = None
        figures["sizes"] = {}
    figures |= operating_point([outcome], operating.min_score)
    searched = figures["area_km2"] = result.row["area_km2"]
    figures["false_alarms_per_1000_km2"] = (
        1000 * figures["false_alarms"] / searched if searched else None
    )
    ids = {name: position for position, name in enumerate(classes, 1)}
    picture = partial(_picture, source, settings, operating.card.scaling)
    return Evaluation(figures, [outcome], [(1, scene.name)], ids, labels.problems, picture)


def _picture(
    source: str, settings: Settings, scaling: Scaling, index: int, box: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    reach = max(*(box[2:] - box[:2]), 64)
    with open_scene(source, settings.band, settings.scale) as scene:
        left, top, right, bottom = (np.tile(centres(box), 2) + reach * OUTWARD).clip(0).astype(int)
        window = Window(left, top, right - left, bottom - top).crop(scene.height, scene.width)
        amplitude = scene.amplitude(window, scene.dataset.read(scene.band.indexes, window=window))
        grey = amplitude if amplitude.dtype == np.uint8 else to_grey(amplitude, scaling)
    return grey, np.array([left, top])


def _boxed(truth: Boxes, found: Boxes) -> Boxes:
    """Give each point the box of the best detection that covers it, so that the two match."""
    waiting = area(truth.xyxy) == 0
    xyxy = truth.xyxy + waiting[:, None] * OUTWARD * 0.01
    tree = shapely.STRtree(shapely.points(centres(truth.xyxy)))
    for index in np.argsort(-found.score, kind="stable") if waiting.any() else ():
        box = found.xyxy[index]
        near = tree.query(shapely.box(*box + POINT_REACH * OUTWARD))
        near = near[waiting[near] & (truth.label[near] == found.label[index])]
        if len(near):
            point = near[np.linalg.norm(centres(xyxy[near]) - centres(box), axis=1).argmin()]
            xyxy[point], waiting[point] = box, False
    return replace(truth, xyxy=xyxy)
