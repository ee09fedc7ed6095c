"""Targets in pixels -> the columns of the `detections` layer."""

from collections import Counter

import numpy as np
import shapely

from sardet.geography.coast import situate
from sardet.geography.placing import placed
from sardet.scene.locators import ground_steps
from sardet.scene.scene import Scene
from sardet.search.detector import Detector
from sardet.search.suspects import ghosts
from sardet.search.sweep import Targets
from sardet_model.boxes import centres

ROUND_ENOUGH = 1.2  # a target less than this many times as long as wide has no axis


def describe(
    targets: Targets, scene: Scene, detector: Detector, in_degrees: bool
) -> dict[str, np.ndarray]:
    boxes, georeferencing = targets.boxes, scene.georeferencing
    xyxy = boxes.xyxy.round(2)
    middle, count = centres(xyxy), len(boxes)
    columns = {
        "class": np.array(detector.card.classes, object)[boxes.label],
        "score": np.ceil(boxes.score * 1e4) / 1e4,  # up, so that none falls under --min-score
        "det_id": _keys(scene.scene_id, middle),
        **dict(zip(("col_min", "row_min", "col_max", "row_max"), xyxy.T, strict=True)),
    }
    lonlat, shapes = georeferencing.sea.lonlat(middle), shapely.box(*xyxy.T)
    columns["geometry"] = placed(shapes, georeferencing.sea, in_degrees)
    if scene.spacing is None or not count:
        return columns

    situation = situate(lonlat, detector.settings.coastline)
    if georeferencing.terrain is not georeferencing.sea:
        raised = ~situation.at_sea_level
        lonlat[raised] = georeferencing.terrain.lonlat(middle[raised])
        columns["geometry"][raised] = placed(shapes[raised], georeferencing.terrain, in_degrees)
        if raised.any():
            again = situate(lonlat[raised], detector.settings.coastline)
            situation.on_land[raised], situation.shore_m[raised] = again.on_land, again.shore_m
    hull = np.nan_to_num(targets.hull)
    axis, length = ground_steps(georeferencing.sea, middle, middle + hull[:, :2])
    _, width = ground_steps(georeferencing.sea, middle, middle + hull[:, 2:])
    measured = np.isfinite(targets.hull).all(1)
    columns |= {
        "lon": lonlat[:, 0].round(7),
        "lat": lonlat[:, 1].round(7),
        "length_m": np.where(measured, np.maximum(length, width).round(1), np.nan),
        "width_m": np.where(measured, np.minimum(length, width).round(1), np.nan),
        "axis_deg": np.where(length > ROUND_ENOUGH * width, (axis % 180).round(1) % 180, np.nan),
        "on_land": situation.on_land,
        "shore_m": situation.shore_m.round(),
    }
    if georeferencing.swath:
        ghost = ghosts(middle, targets.peak, scene.spacing, georeferencing.swath)
        columns["suspect"] = np.where(ghost, np.array("ghost", object), np.array(None))
    return columns


def _keys(scene_id: str, middle: np.ndarray) -> np.ndarray:
    """The scene's id and the target's pixel; a suffix parts two targets on one pixel."""
    seen: Counter[str] = Counter()
    keys = []
    for column, row in middle.astype(int).tolist():
        key = f"{scene_id}-{column}-{row}"
        seen[key] += 1
        keys.append(key if seen[key] == 1 else f"{key}-{seen[key]}")
    return np.array(keys, object)
