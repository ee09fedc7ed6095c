"""Search one scene. The command, the Python API, local workers and Dask all call this."""

import logging

import cv2
import numpy as np
import shapely

from sardet.geography.area import searched_area, wanted_area
from sardet.geography.placing import placed, square_kilometres
from sardet.results import Identity, Pictures, SceneResult
from sardet.scene.locators import WGS84
from sardet.scene.resampling import spacing_warning
from sardet.scene.scene import Scene
from sardet.search.describe import describe
from sardet.search.detector import Detector
from sardet.search.stream import Stream
from sardet.search.sweep import sweep

log = logging.getLogger(__name__)

OVERVIEW_SIDE = 1400
OUTLINE_POINTS = 40  # along the scene's longer side, so that its outline bends with the map


def search_scene(
    scene: Scene, detector: Detector, in_degrees: bool = False, progress: bool = False
) -> SceneResult:
    """Geometry is in the scene's own CRS, or with `in_degrees` in WGS 84."""
    settings, card, locator = detector.settings, detector.card, scene.georeferencing.sea
    radiometry = scene.radiometry
    log.debug(
        "%s: band %s, %s (%s)", scene.name, scene.band.name, radiometry.kind, radiometry.reason
    )
    wanted = wanted_area(scene, settings)
    stream = Stream(scene, card.scaling, card.spacing, settings.pictures)
    targets = sweep(stream, detector, wanted, progress)

    area = searched_area(scene, stream.has_data, stream.resampling.factors * stream.step, wanted)
    outline = np.array([shapely.segmentize(area, max(scene.width, scene.height) / OUTLINE_POINTS)])
    crs = locator.crs and (WGS84 if in_degrees else locator.crs)
    [shape] = placed(outline, locator, in_degrees)
    row = {
        **detector.provenance,
        "scene_id": scene.scene_id,
        "scene": scene.name,
        "time": scene.time,
        "status": "done",
        "detections": len(targets.boxes),
        "area_km2": locator.crs and round(square_kilometres(placed(outline, locator, True)[0]), 3),
        "band": scene.band.name,
        "scale": radiometry.kind,
        "geometry": None
        if shape is None or shape.is_empty
        else shapely.multipolygons(shapely.get_parts(shape)),
    }
    overview = stream.overview
    return SceneResult(
        row,
        describe(targets, scene, detector, in_degrees),
        crs.to_wkt() if crs else None,
        identify(scene),
        _warnings(scene, detector, in_degrees, area.is_empty),
        None
        if overview is None
        else Pictures(_jpeg(overview), (scene.width, scene.height), targets.chips),
    )


def identify(scene: Scene) -> Identity:
    time = scene.time.isoformat() if scene.time else None
    return Identity(scene.scene_id, scene.acquisition, scene.checksum, scene.band.name, time)


def _warnings(scene: Scene, detector: Detector, in_degrees: bool, nothing: bool) -> list[str]:
    warnings = [spacing_warning(scene.spacing, detector.card.spacing)]
    if not scene.radiometry.sure and not nothing:
        warnings.append(
            f"its pixel values are ambiguous and were taken as {scene.radiometry.kind}; "
            "if that is wrong, say so with --scale"
        )
    if scene.spacing is None:
        effect = "its rows are not on the map" if in_degrees else "the output has no CRS"
        warnings.append(f"it has no georeferencing or no CRS, so {effect}")
    if nothing:
        warnings.append("it has no valid pixel in the area to search")
    return [warning for warning in warnings if warning]


def _jpeg(overview: np.ndarray) -> bytes:
    shrink = min(OVERVIEW_SIDE / max(overview.shape), 1)
    size = [max(round(side * shrink), 1) for side in overview.shape[::-1]]
    small = cv2.resize(overview, size, interpolation=cv2.INTER_AREA)
    bright = (np.sqrt(small / 255) * 255).astype(np.uint8)
    return cv2.imencode(".jpg", bright, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()
