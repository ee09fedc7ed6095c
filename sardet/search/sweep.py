"""Sweep a scene from top to bottom: one thread reads and scales while others run the network."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import shapely
from tqdm import tqdm

from sardet.search.detector import Detector
from sardet.search.merge import CLEAR, concentric, merge
from sardet.search.sighting import Sighting, joined_hull, sighting_of
from sardet.search.stream import Stream
from sardet.search.windows import Grid, Rows, Window, window_rows
from sardet_model.boxes import Boxes, centres

SCREENED_BATCH = 10  # times the engine's own, as most of a screened window is never run


@dataclass(frozen=True)
class Targets:
    """In source pixels. `hull` is (N, 4): the vectors along and across each target."""

    boxes: Boxes
    hull: np.ndarray
    peak: np.ndarray
    chips: list[bytes | None]


_Found = list[tuple[Boxes, list[Sighting]]]


def sweep(
    stream: Stream, detector: Detector, area: shapely.Geometry | None, progress: bool
) -> Targets:
    """`area` limits the search, in source pixels."""
    settings, factors = detector.settings, np.tile(stream.resampling.factors, 2)
    grid = Grid(stream.height, stream.width, settings.tile, settings.window_overlap)
    screen, network = detector.screens(len(grid)), detector.network
    size = max(network.batch_pixels * (SCREENED_BATCH if screen else 1) // grid.tile**2, 1)
    shapely.prepare(area)

    def batches() -> Iterator[tuple[Rows, list[Window]]]:
        for rows in window_rows(stream, grid):
            windows = grid.row(rows.top)
            if area is not None:
                wanted = shapely.intersects(area, shapely.box(*(factors * windows).T))
                windows = [window for window, keep in zip(windows, wanted, strict=True) if keep]
                bar.update(len(wanted) - len(windows))
            for start in range(0, len(windows), size):
                yield rows, windows[start : start + size]

    found: _Found = []
    waiting: deque[tuple[Future[_Found], int]] = deque()

    def collect(leave: int) -> None:
        while len(waiting) > leave:
            future, count = waiting.popleft()
            found.extend(future.result())
            bar.update(count)

    with (
        tqdm(total=len(grid), unit="window", disable=not progress, delay=0.5, leave=False) as bar,
        ThreadPoolExecutor(network.streams) as pool,
    ):
        for rows, windows in batches():
            waiting.append(
                (pool.submit(_look, detector, grid, rows, windows, screen), len(windows))
            )
            collect(leave=3 * network.streams)
        collect(leave=0)
    return _merged(found, grid, stream, detector.min_score, area)


def _look(
    detector: Detector, grid: Grid, rows: Rows, windows: list[Window], screen: bool
) -> _Found:
    images = {window: grey for window in windows if (grey := rows.grey(window)).max()}
    found: _Found = []
    results = detector.find(grid, images, screen) if images else []
    for window, boxes in zip(images, results, strict=True):
        if len(boxes):
            boxes = Boxes(boxes.xyxy + 2 * window[:2], boxes.score, boxes.label)
            margins = grid.margins(boxes.xyxy, np.array(window)).min(1)
            sightings = [
                sighting_of(rows, window, box, margin < CLEAR, detector.settings.pictures)
                for box, margin in zip(boxes.xyxy, margins, strict=True)
            ]
            found.append((boxes, sightings))
    return found


def _merged(
    found: _Found, grid: Grid, stream: Stream, min_score: float, area: shapely.Geometry | None
) -> Targets:
    sightings = [sighting for _, some in found for sighting in some]
    windows = np.array([sighting.window for sighting in sightings], int).reshape(-1, 4)
    merged = merge(Boxes.joined([boxes for boxes, _ in found]), windows, grid)
    best = [sightings[index] for index in merged.best]
    hull = np.array([sighting.hull for sighting in best]).reshape(-1, 3, 2)
    peak = np.array([sighting.peak for sighting in best])
    for target, pieces in merged.pieces.items():
        cutouts = [cutout for index in pieces if (cutout := sightings[index].cutout)]
        hull[target] = joined_hull(cutouts, merged.boxes.xyxy[target])
        peak[target] = max(sightings[index].peak for index in pieces)

    factors = np.tile(stream.resampling.factors, 2)
    # The network places a box to about a pixel; the echo itself tells its centre better.
    xyxy = ((merged.boxes.xyxy + np.tile(hull[:, 2], 2)) * factors).clip(
        0, [stream.scene.width, stream.scene.height] * 2
    )
    keep = (merged.boxes.score >= min_score) & (peak > 0)
    keep &= ~concentric(Boxes(xyxy / factors, merged.boxes.score, merged.boxes.label))
    if area is not None:
        keep &= shapely.intersects_xy(area, *centres(xyxy).T)
    order = np.flatnonzero(keep)[np.lexsort(centres(xyxy[keep]).T)]
    boxes = Boxes(xyxy, merged.boxes.score, merged.boxes.label)[order]
    return Targets(
        boxes, hull[order, :2].reshape(-1, 4) * factors, peak[order], [best[i].chip for i in order]
    )
