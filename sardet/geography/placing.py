"""Shapes in pixels -> shapes on the map, cut at the antimeridian."""

from collections.abc import Callable

import numpy as np
import pyproj
import shapely
from rasterio.transform import Affine

from sardet.geography.vectors import polygons_in
from sardet.scene.locators import GEOD, WGS84, AffineLocator, Locator


def placed(shapes: np.ndarray, locator: Locator, in_degrees: bool) -> np.ndarray:
    """Polygons in the locator's own CRS, or in WGS 84. Those with no place on Earth become None."""
    if not in_degrees and locator.crs != WGS84:
        return shapely.transform(shapes, locator.xy)
    if locator.crs is None:
        return np.full(len(shapes), None)
    return split_at_antimeridian(shapely.transform(shapes, locator.lonlat))


def split_at_antimeridian(shapes: np.ndarray) -> np.ndarray:
    west, _, east, _ = shapely.bounds(shapes).T
    for index in np.flatnonzero(east - west > 180):
        pieces = [
            shapely.difference(
                _filled(part.exterior), shapely.union_all([*map(_filled, part.interiors)])
            )
            for part in shapely.get_parts(shapes[index])
        ]
        shapes[index] = shapely.multipolygons(polygons_in(np.array(pieces)))
    return shapes


def _filled(ring: shapely.LinearRing) -> shapely.Geometry:
    points = shapely.get_coordinates(ring)
    points[:, 0] = np.unwrap(points[:, 0], period=360)
    if abs(points[0, 0] - points[-1, 0]) > 180:  # the ring goes round a pole
        pole = np.copysign(90, points[0, 1])
        points = np.vstack([points, [points[-1, 0], pole], [points[0, 0], pole]])
    world = shapely.box(-180, -90, 180, 90)
    turns = [
        shapely.make_valid(shapely.Polygon(points + np.array([turn, 0]))) for turn in (-360, 0, 360)
    ]
    return shapely.union_all(shapely.intersection(turns, world))


def square_kilometres(shape: shapely.Geometry) -> float:
    """The area of a shape in WGS 84."""
    return GEOD.geometry_area_perimeter(shapely.orient_polygons(shape))[0] / 1e6


def reprojection(crs: str) -> Callable[[shapely.Geometry], shapely.Geometry]:
    """A function that moves a shape from `crs` to WGS 84."""
    locator = AffineLocator(Affine.identity(), pyproj.CRS(crs), "")
    return lambda shape: placed(np.array([shape]), locator, in_degrees=True)[0]
