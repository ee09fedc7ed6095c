"""From pixels to the ground and back.

Points are (N, 2) arrays. Pixels are (column, row) from the first pixel's outer corner.
"""

from functools import cached_property

import numpy as np
import pyproj
from pyproj.enums import TransformDirection
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine, GCPTransformer

WGS84 = pyproj.CRS.from_epsg(4326)
GEOD = pyproj.Geod(ellps="WGS84")


def transformed(
    transformer: pyproj.Transformer, points: np.ndarray, back: bool = False
) -> np.ndarray:
    direction = TransformDirection.INVERSE if back else TransformDirection.FORWARD
    # pyproj takes a one-element array for a scalar, which NumPy deprecates.
    x, y = points.T.tolist() if len(points) == 1 else points.T
    return np.column_stack(transformer.transform(x, y, direction=direction))


def local_frame(longitude: float, latitude: float) -> pyproj.Transformer:
    """Degrees -> metres around a centre. It has no seam at 180 degrees or at a pole."""
    return pyproj.Transformer.from_pipeline(
        f"+proj=aeqd +lon_0={longitude:.9f} +lat_0={latitude:.9f} +ellps=WGS84"
    )


def wrapped(lonlat: np.ndarray) -> np.ndarray:
    longitude = np.where(abs(lonlat[:, 0]) > 180, (lonlat[:, 0] + 180) % 360 - 180, lonlat[:, 0])
    return np.column_stack([longitude, lonlat[:, 1]])


def on_sphere(lonlat: np.ndarray) -> np.ndarray:
    """(N, 3) unit vectors."""
    longitude, latitude = np.radians(lonlat).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


class AffineLocator:
    """A map-projected raster, or with no `crs`, an image that is nowhere on Earth."""

    def __init__(self, transform: Affine, crs: pyproj.CRS | None, description: str) -> None:
        self.transform, self.crs, self.description = transform, crs, description
        self.signature = repr([float(f"{value:.10g}") for value in transform[:6]])

    @cached_property
    def _to_wgs84(self) -> pyproj.Transformer:
        return pyproj.Transformer.from_crs(self.crs, WGS84, always_xy=True)

    def xy(self, pixels: np.ndarray) -> np.ndarray:
        """Coordinates in `crs`."""
        return _applied(self.transform, pixels)

    def lonlat(self, pixels: np.ndarray) -> np.ndarray:
        if self.crs is None:
            return np.full(pixels.shape, np.nan)
        return wrapped(transformed(self._to_wgs84, self.xy(pixels)))

    def pixels(self, lonlat: np.ndarray) -> np.ndarray:
        xy = transformed(self._to_wgs84, lonlat, back=True)
        if self.crs and self.crs.is_geographic:  # the raster may run past 180 degrees
            start = self.transform.c - (350 if self.transform.a < 0 else 10)
            xy[:, 0] = (xy[:, 0] - start) % 360 + start
        return self.from_xy(xy)

    def from_xy(self, xy: np.ndarray) -> np.ndarray:
        return _applied(~self.transform, xy)


def _applied(transform: Affine, points: np.ndarray) -> np.ndarray:
    matrix = np.reshape(transform[:6], (2, 3))
    return points @ matrix[:, :2].T + matrix[:, 2]


class GridLocator:
    """A thin-plate spline through control points, fitted in metres around the scene."""

    crs = WGS84

    def __init__(self, pixels: np.ndarray, lonlat: np.ndarray, description: str) -> None:
        self.description = description
        self.signature = repr(np.round(lonlat[[0, -1]], 4).tolist())
        middle = np.linalg.norm(pixels - pixels.mean(0), axis=1).argmin()
        self._frame = local_frame(*lonlat[middle])
        self._points = np.column_stack([pixels, transformed(self._frame, lonlat)])

    @cached_property
    def _spline(self) -> GCPTransformer:
        gcps = [GroundControlPoint(row, column, x, y) for column, row, x, y in self._points]
        return GCPTransformer(gcps, tps=True)

    def lonlat(self, pixels: np.ndarray) -> np.ndarray:
        if not len(pixels):
            return np.zeros((0, 2))
        metres = np.column_stack(self._spline.xy(pixels[:, 1], pixels[:, 0], offset="ul"))
        return transformed(self._frame, metres, back=True)

    xy = lonlat

    def pixels(self, lonlat: np.ndarray) -> np.ndarray:
        if not len(lonlat):
            return np.zeros((0, 2))
        x, y = transformed(self._frame, lonlat).T
        return np.column_stack(self._spline.rowcol(x, y, op=np.positive)[::-1])


Locator = AffineLocator | GridLocator


def ground_steps(
    locator: Locator, start: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Bearing in degrees from true north, and metres, from each `start` pixel to its `end`."""
    ends = [values.tolist() for points in (start, end) for values in locator.lonlat(points).T]
    bearing, _, metres = GEOD.inv(*ends)
    return np.array(bearing), np.array(metres)
