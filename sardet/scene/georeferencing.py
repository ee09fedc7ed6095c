"""Find out how a raster is tied to the ground."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import rasterio
from rasterio.io import DatasetReader
from rasterio.transform import Affine, RPCTransformer

from sardet.scene.locators import (
    GEOD,
    WGS84,
    AffineLocator,
    GridLocator,
    Locator,
    local_frame,
    transformed,
    wrapped,
)
from sardet.scene.sentinel1 import GRID_COLUMNS, Annotation, Swath, nominal_swath
from sardet_model.errors import SardetError

MOST_POINTS = 400  # fitting a spline takes the cube of their number
GRID_SIDE = 19


@dataclass(frozen=True)
class Georeferencing:
    """`terrain` places targets on land and lakes, and `sea` those at sea level."""

    terrain: Locator
    sea: Locator
    swath: Swath | None = None


def find_georeferencing(dataset: DatasetReader, annotation: Annotation | None) -> Georeferencing:
    if annotation and _spans_a_plane(annotation.grid):
        return _from_grid(annotation.grid, annotation.swath, "GCPs of the annotation")
    crs = pyproj.CRS(dataset.crs) if dataset.crs else _side_file_crs(dataset)
    crs = crs if crs and crs.geodetic_crs else None
    has_transform = not dataset.transform.is_identity and not dataset.transform.is_degenerate
    if has_transform and crs:
        locator = AffineLocator(dataset.transform, crs, f"affine transform in {crs.name}")
        if not abs(locator.lonlat(np.array([dataset.shape[::-1]]) / 2)[0, 1]) <= 90:
            raise SardetError(f"its coordinates do not fit its CRS, {crs.name}")
        return Georeferencing(locator, locator)
    gcps = _gcps(dataset)
    sources = {"GCPs": lambda: gcps} if len(gcps) > 4 else {}
    sources |= {"points of the geolocation arrays": lambda: _arrays(dataset)}
    sources |= {"points of the RPCs": lambda: _rpcs(dataset), "GCPs": lambda: gcps}
    for name, read in sources.items():
        if _spans_a_plane(grid := read()):
            return _from_grid(grid, _sentinel_swath(grid) if name == "GCPs" else None, name)
    # QGIS draws an image with no georeferencing below the x axis.
    transform = dataset.transform if has_transform else Affine.scale(1, -1)
    nowhere = AffineLocator(transform, None, "a transform but no CRS" if has_transform else "none")
    return Georeferencing(nowhere, nowhere)


def _side_file_crs(dataset: DatasetReader) -> pyproj.CRS | None:
    """Many tools put a .prj beside a world file, but GDAL does not look for it."""
    path = Path(dataset.name).with_suffix(".prj")
    if dataset.transform.is_identity or not path.is_file():
        return None
    try:
        return pyproj.CRS(path.read_text("utf-8-sig"))
    except (pyproj.exceptions.CRSError, UnicodeDecodeError) as error:
        raise SardetError(f"{path.name} holds no valid CRS") from error


def _spans_a_plane(grid: np.ndarray) -> bool:
    pairs = (grid[:, :2], grid[:, 2:4])
    return len(grid) > 2 and all(np.linalg.matrix_rank(x - x[0]) == 2 for x in pairs)


def _from_grid(grid: np.ndarray, swath: Swath | None, name: str) -> Georeferencing:
    """`grid` is (N, 5): column, row, longitude, latitude and height."""
    if not np.abs(grid[:, 3]).max() <= 90:
        raise SardetError(f"its {name} are not valid longitudes and latitudes")
    description = f"{len(grid)} {name}"
    grid = grid[np.sort(np.unique(grid[:, :2], axis=0, return_index=True)[1])]
    if len(grid) > MOST_POINTS:
        grid = grid[_spread_out(grid[:, :2])]
    pixels, lonlat = grid[:, :2], wrapped(grid[:, 2:4])
    if swath is None:
        locator = GridLocator(pixels, lonlat, description)
        return Georeferencing(locator, locator)
    spacing = GEOD.inv(*lonlat[0], *lonlat[1])[2] / np.linalg.norm(pixels[1] - pixels[0])
    # Sentinel-1 counts from the centre of its first pixel, whatever size the pixels have now.
    pixels = pixels + 0.5 * swath.spacing / spacing
    # Height brings a point nearer to the radar; at sea level it would be imaged farther out.
    farther = grid[:, 4] / np.tan(swath.incidence_at(pixels[:, 0])) / spacing
    flattened = pixels + farther[:, None] * [1, 0]
    description += ", flattened to sea level for targets at sea"
    return Georeferencing(
        GridLocator(pixels, lonlat, description), GridLocator(flattened, lonlat, description), swath
    )


def _spread_out(pixels: np.ndarray) -> list[int]:
    """Farthest-point sampling, which keeps the corners."""
    chosen, distance = [0], np.full(len(pixels), np.inf)
    while len(chosen) < MOST_POINTS:
        distance = np.minimum(distance, np.linalg.norm(pixels - pixels[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return sorted(chosen)


def _sentinel_swath(grid: np.ndarray) -> Swath | None:
    """Recognise Sentinel-1's grid in an image that was cropped or parted from its SAFE."""
    row = grid[:GRID_COLUMNS]
    if len(np.unique(grid[:, 0])) != GRID_COLUMNS or np.ptp(row[:, 1]) or len(grid) % GRID_COLUMNS:
        return None
    frame = local_frame(*grid[0, 2:4])
    across, along = transformed(frame, grid[[GRID_COLUMNS - 1, GRID_COLUMNS], 2:4])
    looks_right = across[0] * along[1] > across[1] * along[0] and row[0, 0] < row[-1, 0]
    metres = float(np.linalg.norm(across))
    return nominal_swath(row[0, 0], row[-1, 0], metres) if looks_right else None


def _gcps(dataset: DatasetReader) -> np.ndarray:
    points, crs = dataset.gcps
    grid = np.array([(p.col, p.row, p.x, p.y, p.z or 0) for p in points if crs]).reshape(-1, 5)
    if len(grid):
        transformer = pyproj.Transformer.from_crs(crs, WGS84, always_xy=True)
        grid[:, 2:4] = transformed(transformer, grid[:, 2:4])
    return grid


def _steps(size: int) -> np.ndarray:
    return np.unique(np.linspace(0, size - 1, GRID_SIDE).round().astype(int))


def _arrays(dataset: DatasetReader) -> np.ndarray:
    tags = dataset.tags(ns="GEOLOCATION")
    if "X_DATASET" not in tags:
        return np.zeros((0, 5))
    coordinates = []
    for axis in "XY":
        with rasterio.open(tags[f"{axis}_DATASET"]) as array:
            rows, columns = _steps(array.height), _steps(array.width)
            band, width = int(tags[f"{axis}_BAND"]), (0, array.width)
            lines = [array.read(band, window=((r, r + 1), width), masked=True) for r in rows]
            coordinates.append(
                np.hstack([x[0, columns].astype(float).filled(np.nan) for x in lines])
            )
    centre = 0.5 * (tags.get("GEOREFERENCING_CONVENTION", "").upper() == "PIXEL_CENTER")
    places = [
        float(tags[f"{axis}_OFFSET"]) + (steps + centre) * float(tags[f"{axis}_STEP"])
        for axis, steps in (("PIXEL", columns), ("LINE", rows))
    ]
    transformer = pyproj.Transformer.from_crs(tags.get("SRS") or WGS84, WGS84, always_xy=True)
    lonlat = transformed(transformer, np.column_stack(coordinates))
    grid = np.column_stack([*(x.ravel() for x in np.meshgrid(*places)), lonlat, lonlat[:, 0] * 0])
    return grid[np.isfinite(grid).all(1)]


def _rpcs(dataset: DatasetReader) -> np.ndarray:
    """The RPCs at their own mean height, which over water is the sea's."""
    grid = np.zeros((0, 5))
    with suppress(KeyError, ValueError):  # some drivers list RPCs that are not complete
        if dataset.rpcs:
            sides = np.meshgrid(_steps(dataset.width + 1), _steps(dataset.height + 1))
            columns, rows = (side.ravel() for side in sides)
            heights = np.full(len(rows), dataset.rpcs.height_off)
            with RPCTransformer(dataset.rpcs, RPC_PIXEL_ERROR_THRESHOLD="0.001") as model:
                grid = np.column_stack(
                    [columns, rows, *model.xy(rows, columns, heights, "ul"), heights]
                )
    return grid[np.isfinite(grid).all(1)]
