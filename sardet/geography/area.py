"""The part of a scene that is to be searched, and the part that was. All in source pixels."""

from pathlib import Path

import cv2
import numpy as np
import shapely
from rasterio import features
from rasterio.transform import Affine

from sardet.geography.coast import land_around
from sardet.geography.vectors import Surroundings, polygons_in, read_polygons
from sardet.scene.scene import Scene
from sardet.settings import Settings
from sardet_model.errors import SardetError

SEA_BUFFER = 1000.0  # metres inland that --sea-only still searches, for quays and coastline error
MASK_SIDE = 2000


def wanted_area(scene: Scene, settings: Settings) -> shapely.Geometry | None:
    """What `--aoi` and `--sea-only` leave; None for everything."""
    if not (settings.aoi or settings.sea_only):
        return None
    if scene.spacing is None:
        raise SardetError("--aoi and --sea-only need a georeferenced scene")
    area = shapely.box(0, 0, scene.width, scene.height)
    if settings.aoi:
        area &= polygons_on(scene, settings.aoi)
    if settings.sea_only:
        area &= _water(scene, scene.spacing, settings.coastline)
    return shapely.multipolygons(polygons_in(np.array([area])))


def polygons_on(scene: Scene, path: Path) -> shapely.Geometry:
    locator = scene.georeferencing.sea
    around = Surroundings.of_scene(locator, (scene.height, scene.width), 2000)
    pieces = around.take(*read_polygons(path))
    return shapely.union_all(shapely.make_valid(around.in_pixels(pieces, locator)))


def _water(scene: Scene, spacing: np.ndarray, coastline: Path | None) -> shapely.Geometry:
    """Sea and lakes with their buffer. A raster erodes a fjord coast far faster than vectors."""
    locator = scene.georeferencing.sea
    around = Surroundings.of_scene(locator, (scene.height, scene.width), 3 * SEA_BUFFER)
    polygons, levels = land_around(around, coastline)
    metres = max(max(spacing * [scene.width, scene.height]) / MASK_SIDE, 20)
    step, border = metres / spacing, int(SEA_BUFFER / metres) + 2
    columns, rows = np.ceil([scene.width, scene.height] / step).astype(int) + 2 * border
    transform = Affine.scale(*step) * Affine.translation(-border, -border)
    order = levels.argsort(kind="stable")
    drawn = around.in_pixels(shapely.simplify(polygons[order], metres / 2), locator)
    land = np.zeros((rows, columns), np.uint8)
    if len(drawn):
        features.rasterize(
            zip(drawn, levels[order] % 2, strict=True), out=land, transform=transform
        )
    inland = cv2.distanceTransform(land, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return _outline(inland <= SEA_BUFFER / metres + 1, transform)


def _outline(mask: np.ndarray, transform: Affine) -> shapely.Geometry:
    if mask.all():
        return shapely.box(*(transform * (0, 0)), *(transform * mask.shape[::-1]))
    found = features.shapes(mask.view(np.uint8), mask, transform=transform)
    polygons = shapely.MultiPolygon([shapely.geometry.shape(shape) for shape, _ in found])
    return shapely.make_valid(shapely.simplify(polygons, 0.75 * min(transform.a, transform.e)))


def searched_area(
    scene: Scene, has_data: np.ndarray, cell: np.ndarray, wanted: shapely.Geometry | None
) -> shapely.Geometry:
    """`has_data` is a coarse mask whose cells are `cell` source pixels wide and high."""
    area = _outline(has_data, Affine.scale(*cell)) & shapely.box(0, 0, scene.width, scene.height)
    area = area if wanted is None else area & wanted
    return shapely.multipolygons(polygons_in(np.array([area])))
