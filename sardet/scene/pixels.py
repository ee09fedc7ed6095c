"""Read a band's values, with every kind of declared nodata marked."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from sardet_model.radiometry import patches

SAMPLE_ROWS, SAMPLE_COLUMNS, SAMPLE_GRID = 96, 768, (8, 3)
ENOUGH_PATCHES = 200


def rows_of(dataset: DatasetReader, height: int) -> Iterator[Window]:
    for top in range(0, dataset.height, height):
        yield Window(0, top, dataset.width, min(height, dataset.height - top))


def band_values(
    dataset: DatasetReader, indexes: tuple[int, ...], window: Window, raw: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """The window's `raw` bands as one real image, and where it has data (None: everywhere)."""
    first, flags = indexes[0], dataset.mask_flag_enums[indexes[0] - 1]
    valid = None
    if MaskFlags.per_dataset in flags:
        valid = dataset.read_masks(first, window=window) > 0
    elif ColorInterp.alpha in dataset.colorinterp:  # GDAL's masks follow only integer alphas
        valid = dataset.read(dataset.colorinterp.index(ColorInterp.alpha) + 1, window=window) > 0
    nodata = dataset.nodatavals[first - 1]
    if nodata is not None and not np.isnan(nodata):
        with np.errstate(over="ignore"):
            differs = (raw != nodata).any(0)
        valid = differs if valid is None else valid & differs
    if len(raw) == 3:
        return (raw.sum(0, np.uint16) // 3).astype(np.uint8), valid
    if len(raw) == 2:
        fill = (raw == -9999).all(0)
        return np.where(fill, 0, np.hypot(*raw.astype(np.float32))), valid
    if dataset.colorinterp[first - 1] == ColorInterp.palette:
        colours = np.array(list(dataset.colormap(first).values()))
        return colours[:, :3].mean(1).astype(np.uint8).take(raw[0], mode="clip"), valid
    return (np.abs(raw[0]) if raw.dtype.kind == "c" else raw[0]), valid


def sample_windows(dataset: DatasetReader) -> list[Window]:
    """A bounded spread of windows, from top to bottom."""
    starts = [
        np.linspace(0, max(size - side, 0), min(count, -(-size // side))).astype(int).tolist()
        for size, side, count in zip(
            dataset.shape, (SAMPLE_ROWS, SAMPLE_COLUMNS), SAMPLE_GRID, strict=True
        )
    ]
    height, width = min(SAMPLE_ROWS, dataset.height), min(SAMPLE_COLUMNS, dataset.width)
    return [Window(left, top, width, height) for top, left in product(*starts)]


def probe_bands(dataset: DatasetReader) -> np.ndarray:
    """Some rows of every band, (bands, rows, columns), to tell unnamed bands apart."""
    if dataset.count == 1 or all(dataset.descriptions):
        return np.zeros((1, 0, 0))
    windows = sample_windows(dataset)
    return np.stack(
        [
            np.vstack([dataset.read(index, window=window)[::8] for window in windows])
            for index in dataset.indexes
        ]
    )


def sample_band(dataset: DatasetReader, indexes: tuple[int, ...]) -> list[np.ndarray]:
    """Pieces of the band with nodata set to 0, enough to judge its speckle by."""

    def read(window: Window) -> np.ndarray:
        values, valid = band_values(dataset, indexes, window, dataset.read(indexes, window=window))
        return values if valid is None else values * valid

    samples = [read(window) for window in sample_windows(dataset)]
    found = len(patches(samples))
    if found < ENOUGH_PATCHES and sum(x.size for x in samples) < dataset.width * dataset.height:
        for strip in map(read, rows_of(dataset, 64)):  # mostly nodata: look until data turns up
            if count := len(patches([strip])):
                samples.append(strip)
                found += count
            if found >= ENOUGH_PATCHES or len(samples) > 40:
                break
    return samples
