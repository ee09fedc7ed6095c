"""Detections that may be no vessel: azimuth ghosts, and structures that never move."""

from collections import defaultdict
from itertools import product

import numpy as np
import shapely

from sardet.scene.locators import on_sphere
from sardet.scene.sentinel1 import EARTH_RADIUS, Swath

# A ghost is some 20 dB under its source; anything at least 12 dB under may be one.
GHOST_AMPLITUDE = 0.25
GHOST_ALONG, GHOST_ACROSS = 250.0, 80.0  # metres of tolerance
FIXED_DATES, FIXED_DAYS = 3, 20  # three Sentinel-1 passes span 24 days; anchoring seldom does
FIXED_CELL = 40.0  # metres; hits in neighbouring cells are at one place


def ghosts(centres: np.ndarray, peaks: np.ndarray, spacing: np.ndarray, swath: Swath) -> np.ndarray:
    """Which targets lie one ambiguity distance along the track from a far brighter one."""
    x, y = (centres * spacing).T
    distance = swath.ambiguity_distance(centres[:, 0])
    tree, ghost = shapely.STRtree(shapely.points(x, y)), np.zeros(len(x), bool)
    for echo in (y - distance, y + distance):
        zones = shapely.box(
            x - GHOST_ACROSS, echo - GHOST_ALONG, x + GHOST_ACROSS, echo + GHOST_ALONG
        )
        source, copy = tree.query(zones)
        ghost[copy[peaks[copy] < GHOST_AMPLITUDE * peaks[source]]] = True
    return ghost


def fixed(lonlat: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Which hits are at a place that was hit on several dates, weeks apart. NaN counts as none."""
    known = np.flatnonzero(np.isfinite(lonlat).all(1) & np.isfinite(days))
    flags = np.zeros(len(days), bool)
    if len(np.unique(days[known])) < FIXED_DATES:
        return flags
    metres = on_sphere(lonlat[known]) * EARTH_RADIUS
    cells = list(map(tuple, np.floor(metres / FIXED_CELL).astype(int).tolist()))
    dates: dict[tuple[int, ...], set[float]] = defaultdict(set)
    for cell, day in zip(cells, days[known].tolist(), strict=True):
        dates[cell].add(day)

    def is_fixed(x: int, y: int, z: int) -> bool:
        near = product((x - 1, x, x + 1), (y - 1, y, y + 1), (z - 1, z, z + 1))
        seen = set().union(*(dates[cell] for cell in near if cell in dates))
        return len(seen) >= FIXED_DATES and max(seen) - min(seen) >= FIXED_DAYS

    verdicts = {cell: is_fixed(*cell) for cell in dates}
    flags[known] = [verdicts[cell] for cell in cells]
    return flags
