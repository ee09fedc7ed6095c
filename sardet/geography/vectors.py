"""Users' vector files, and the part of them that lies near a scene."""

from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import pyproj
import shapely
lazy import geopandas
lazy from geopandas import GeoDataFrame
lazy from pyogrio.errors import DataLayerError, DataSourceError

from sardet.scene.locators import Locator, local_frame, transformed, wrapped
from sardet_model.errors import SardetError

Bounds = tuple[float, float, float, float]
OWN_LAYERS = ("detections", "scenes", "layer_styles")


def read_vectors(path: Path, labels: bool = False) -> GeoDataFrame:
    """The file's one layer. In our GeoPackages, labels are `detections` and areas are the rest."""
    if not path.exists():
        raise SardetError(f"{path}: no such file")
    try:
        if path.suffix.lower() == ".parquet":
            return geopandas.read_parquet(path)
        names = list(geopandas.list_layers(path).dropna(subset="geometry_type")["name"])
        others = [name for name in names if name not in OWN_LAYERS]
        own = "detections" if labels else "scenes"
        names = [own] if own in names and (labels or not others) else others or names
        if len(names) != 1:
            listed = f"{len(names)} layers ({', '.join(names)}); save one by itself"
            raise SardetError(f"{path}: it has {listed if names else 'no geometry'}")
        return geopandas.read_file(path, layer=names[0])
    except (DataSourceError, DataLayerError, ValueError, shapely.errors.GEOSException) as error:
        raise SardetError(f"{path}: not a readable vector file ({error})") from error


def polygons_in(geometries: np.ndarray) -> np.ndarray:
    parts = shapely.get_parts(shapely.get_parts(geometries))
    return parts[(shapely.get_type_id(parts) == 3) & ~shapely.is_empty(parts)]


def read_polygons(path: Path) -> tuple[np.ndarray, pyproj.CRS]:
    return _read_polygons(path, path.exists() and path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _read_polygons(path: Path, version: int) -> tuple[np.ndarray, pyproj.CRS]:
    frame = read_vectors(path)
    polygons = polygons_in(shapely.make_valid(shapely.force_2d(frame.geometry.to_numpy())))
    if not len(polygons):
        raise SardetError(f"{path}: it holds no polygon")
    if frame.crs is None:
        raise SardetError(f"{path}: it has no CRS; assign one in your GIS")
    return polygons, frame.crs


class Surroundings:
    """A frame in metres around some points, which reaches `margin` metres past them."""

    def __init__(self, lonlat: np.ndarray, margin: float) -> None:
        self.frame = local_frame(*lonlat[len(lonlat) // 2])
        metres = transformed(self.frame, lonlat)
        self.box = shapely.box(*(metres.min(0) - margin), *(metres.max(0) + margin))

    @staticmethod
    def of_scene(locator: Locator, shape: tuple[int, int], margin: float) -> Surroundings:
        shares = np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1).T
        lonlat = locator.lonlat(shares * shape[::-1])
        return Surroundings(lonlat[np.isfinite(lonlat).all(1)], margin)

    def lonlat(self, metres: np.ndarray) -> np.ndarray:
        return wrapped(transformed(self.frame, metres, back=True))

    @cached_property
    def _outline(self) -> np.ndarray:
        return self.lonlat(shapely.get_coordinates(self.box.segmentize(self.box.length / 200)))

    def degree_bounds(self) -> list[Bounds]:
        """Rectangles that cover the frame, whichever way longitudes are wrapped."""
        longitudes, latitudes = np.unwrap(self._outline[:, 0], period=360), self._outline[:, 1]
        west, south, east, north = (
            longitudes.min(),
            latitudes.min(),
            longitudes.max(),
            latitudes.max(),
        )
        if abs(longitudes[0] - longitudes[-1]) > 180:  # the outline goes round a pole
            west, east = -180, 180
            south, north = (south, 90) if north > 0 else (-90, north)
        return [(west + turn, south, east + turn, north) for turn in (-360, 0, 360)]

    def take(self, polygons: np.ndarray, crs: pyproj.CRS) -> np.ndarray:
        """The pieces of valid `polygons` that lie within reach, in metres."""
        to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
        rectangles = self.degree_bounds()
        if not crs.is_geographic:
            xy = transformed(to_degrees, self._outline, back=True)
            xy = xy[np.isfinite(xy).all(1)]
            rectangles = [(*xy.min(0), *xy.max(0))] if len(xy) else []
        pieces = [np.zeros(0, object)]
        for rectangle in rectangles:
            cut = polygons_in(shapely.intersection(polygons, shapely.box(*rectangle)))
            # An edge that is straight in the file's CRS is a curve in ours.
            pieces.append(shapely.segmentize(cut, (rectangle[3] - rectangle[1]) / 100))
        return self.in_metres(
            shapely.transform(np.concatenate(pieces), partial(transformed, to_degrees))
        )

    def in_metres(self, geometries: np.ndarray) -> np.ndarray:
        return shapely.transform(geometries, partial(transformed, self.frame))

    def in_pixels(self, geometries: np.ndarray, locator: Locator) -> np.ndarray:
        return shapely.transform(geometries, lambda metres: locator.pixels(self.lonlat(metres)))
