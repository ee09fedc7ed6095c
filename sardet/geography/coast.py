"""Land and the distance to its shore, by the world's coastline or the user's own."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import shapely

from sardet.geography.gshhg import on_a_cut, world_outline, world_polygons
from sardet.geography.vectors import Surroundings, read_polygons
from sardet.scene.locators import GEOD, on_sphere, transformed

REACH = 50_000.0  # metres within which the shore is measured exactly
SHORE_PIECE = 24  # points; short pieces make the nearest one quick to find
SEA_LEVEL_SHORE = 500.0  # the coastline is this unsure, so ground this near it counts as sea level


@dataclass(frozen=True)
class Situation:
    """One value a point."""

    on_land: np.ndarray
    shore_m: np.ndarray
    at_sea_level: np.ndarray


def land_around(around: Surroundings, coastline: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """Polygons in metres and their levels. The highest level at a place is odd on land."""
    if coastline:
        pieces = around.take(*read_polygons(coastline))
        pieces = shapely.get_parts(shapely.union_all(shapely.buffer(pieces, 0.01, quad_segs=1)))
        return pieces, np.ones(len(pieces), int)
    polygons, levels = world_polygons(around.degree_bounds())
    return around.in_metres(polygons), levels


def situate(lonlat: np.ndarray, coastline: Path | None) -> Situation:
    around = Surroundings(lonlat, 1.05 * REACH)
    polygons, levels = land_around(around, coastline)
    points = shapely.points(transformed(around.frame, lonlat))
    level = np.zeros(len(points), int)
    polygon, point = shapely.STRtree(points).query(polygons, "contains")
    np.maximum.at(level, point, levels[polygon])

    shores, owner = _shore_pieces(polygons)
    if not coastline and (abs(lonlat[:, 0]).max() > 170 or lonlat[:, 1].min() < -60):
        along = around.lonlat(shapely.get_coordinates(shores)).reshape(-1, SHORE_PIECE + 1, 2)
        real = on_a_cut(along).sum(1) < 3
        shores, owner = shores[real], owner[real]
    distance, by_the_sea = np.full(len(points), np.inf), np.zeros(len(points), bool)
    if len(shores):
        (point, shore), metres = shapely.STRtree(shores).query_nearest(
            points, None, True, all_matches=False
        )
        distance[point] = metres
        by_the_sea[point] = (levels[owner[shore]] == 1) & (metres < SEA_LEVEL_SHORE)
    if (far := distance > REACH).any():  # what was found there may be the edge of the frame
        distance[far] = np.nan if coastline else _far_shore(lonlat[far])
    return Situation(level % 2 == 1, distance, (level == 0) | by_the_sea)


def _shore_pieces(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every ring as short lines, and the polygon of each."""
    rings, owner = shapely.get_rings(polygons, return_index=True)
    points = shapely.get_coordinates(rings)
    counts = shapely.get_num_coordinates(rings)
    ends = np.cumsum(counts)
    ring = np.repeat(np.arange(len(rings)), counts)
    starts = np.flatnonzero((np.arange(len(points)) - (ends - counts)[ring]) % SHORE_PIECE == 0)
    indexes = np.minimum(starts[:, None] + np.arange(SHORE_PIECE + 1), ends[ring[starts], None] - 1)
    return shapely.linestrings(points[indexes]), owner[ring[starts]]


@cache
def _outline_on_sphere() -> np.ndarray:
    return on_sphere(world_outline()).T.copy()


def _far_shore(lonlat: np.ndarray) -> np.ndarray:
    """Metres to the nearest of a thinned set of the world's shore points."""
    # einsum, since a matrix product would wake BLAS threads that then spin on the network's cores.
    points = on_sphere(lonlat)
    closeness = np.einsum("i,in->n", points[0].astype(np.float32), _outline_on_sphere())
    spread = np.arccos(np.einsum("i,ni->n", points[0], points).clip(-1, 1)).max()
    reach = np.arccos(closeness.max().clip(-1, 1)) + 2 * spread + 1e-3
    outline = world_outline()[closeness >= np.cos(min(reach, np.pi))].astype(float)
    shore = on_sphere(outline).T.copy()
    blocks = np.array_split(points, len(points) * len(outline) // 2_000_000 + 1)
    nearest = np.concatenate([np.einsum("pi,in->pn", block, shore).argmax(1) for block in blocks])
    return np.array(GEOD.inv(*lonlat.T.tolist(), *outline[nearest].T.tolist())[2])
