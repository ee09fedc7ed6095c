"""A vector file of labels -> boxes in a scene's pixels."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import shapely
lazy from geopandas import GeoDataFrame

from sardet.geography.area import polygons_on
from sardet.geography.coast import situate
from sardet.geography.vectors import Surroundings, read_vectors
from sardet.scene.locators import WGS84, AffineLocator, transformed
from sardet.scene.scene import Scene
from sardet_model.boxes import centres
from sardet_model.errors import SardetError

CLASS_FIELDS = ("class", "label", "category", "class_name")
UNNAMED = "ship"


@dataclass(frozen=True)
class SceneLabels:
    """`boxes` (N, 4) are xyxy in source pixels; a point is a box of no size."""

    boxes: np.ndarray
    names: list[str]
    area: shapely.Geometry | None  # where the labels are complete; None for everywhere
    problems: dict[str, list[str]]


def read_labels(scene: Scene, path: Path, aoi: Path | None) -> SceneLabels:
    frame = read_vectors(path, labels=True).rename(columns=str.lower)
    problems: dict[str, list[str]] = defaultdict(list)
    frame = _of_scene(frame, scene, path)
    field = next((name for name in CLASS_FIELDS if name in frame), None)
    names = frame[field].astype("string").fillna("").str.strip() if field else None
    known = sorted(set(names) - {""}) if names is not None else []
    # A box drawn in QGIS often has no attributes. With one class in the file, that is no doubt.
    blank = (known or [UNNAMED])[0] if len(known) < 2 else ""
    labels = np.array([blank] * len(frame) if names is None else names.replace("", blank), object)
    boxes = _in_pixels(frame, scene, path)
    middle, size = centres(boxes), np.array([scene.width, scene.height])
    faults = {
        "labels with no geometry, or off the scene, left out": ~(
            (middle >= 0) & (middle <= size)
        ).all(1),
        "labels with no class, left out": labels == "",
    }
    keep = np.ones(len(frame), bool)
    for kind, faulty in faults.items():
        for row in frame.index[faulty & keep]:
            problems[kind].append(f"{path.name} row {row + 1}")
        keep &= ~faulty
    if len(frame) and not keep.any():
        raise SardetError(f"{path}: none of its labels lies on {scene.name}; check its CRS")
    if aoi and scene.spacing is None:
        raise SardetError("--aoi needs a georeferenced scene")
    area = polygons_on(scene, aoi) if aoi else None
    if area is not None:
        keep &= shapely.intersects_xy(area, *middle.T)
    return SceneLabels(boxes[keep].clip(0, np.tile(size, 2)), labels[keep].tolist(), area, problems)


def _of_scene(frame: GeoDataFrame, scene: Scene, path: Path) -> GeoDataFrame:
    """In a file of many scenes, this scene's rows and those drawn with no scene_id."""
    ids = frame["scene_id"].astype("string").fillna("") if "scene_id" in frame else None
    if ids is None or not (ids != "").any():
        return frame
    if not scene.known_by_time:
        for _ in scene.strips(128):  # its id rests on its pixels
            pass
    if (ids == scene.scene_id).any() or ids[ids != ""].nunique() > 1:
        if not ids.isin([scene.scene_id, ""]).any():
            raise SardetError(f"{path}: no row has the scene_id of {scene.name}, {scene.scene_id}")
        return frame[ids.isin([scene.scene_id, ""])]
    return frame  # the labels of one scene, used on another form of it


def _in_pixels(frame: GeoDataFrame, scene: Scene, path: Path) -> np.ndarray:
    shapes, georeferencing = frame.geometry.to_numpy(), scene.georeferencing
    locator = georeferencing.sea
    if isinstance(locator, AffineLocator) and locator.crs is None:
        if frame.crs and frame.crs.geodetic_crs:
            raise SardetError(f"{path} is on the map, but the scene has no georeferencing")
        return shapely.bounds(shapely.transform(shapes, locator.from_xy))
    if frame.crs is None:
        raise SardetError(f"{path}: it has no CRS; assign one in your GIS")
    to_degrees = pyproj.Transformer.from_crs(frame.crs, WGS84, always_xy=True)
    shapes = shapely.transform(shapes, lambda xy: transformed(to_degrees, xy))
    corner = shapely.bounds(shapes)[:, :2]
    around = Surroundings.of_scene(locator, (scene.height, scene.width), 5000)
    near = shapely.intersects_xy(around.box, *transformed(around.frame, corner).T)
    boxes = np.full((len(shapes), 4), np.nan)
    boxes[near] = shapely.bounds(shapely.transform(shapes[near], locator.pixels))
    if near.any() and georeferencing.terrain is not locator:
        raised = np.flatnonzero(near)[~situate(corner[near], None).at_sea_level]
        boxes[raised] = shapely.bounds(
            shapely.transform(shapes[raised], georeferencing.terrain.pixels)
        )
    return boxes
