"""Timing whole processes, and checking detections against known ships."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import psutil

SARDET = [str(Path(sys.executable).with_name("sardet"))]
SIDES = ["col_min", "row_min", "col_max", "row_max"]
sys.path.append(str(Path(__file__).parents[1] / "examples"))


def timed(*command, env=None) -> tuple[float, float]:
    """Seconds from start to exit, and the peak GB of all its processes together."""
    started, peak = time.perf_counter(), 0
    process = subprocess.Popen(
        list(map(str, command)), env=os.environ | (env or {}), stdout=subprocess.DEVNULL
    )
    root = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [root, *root.children(True)]))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
    if process.returncode:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - started, peak / 1e9


def centres(frame) -> np.ndarray:
    return np.column_stack([frame.col_min + frame.col_max, frame.row_min + frame.row_max]) / 2


def draw_boxes(axes, boxes, colour: str) -> None:
    from matplotlib.patches import Rectangle

    for x0, y0, x1, y1 in boxes:
        axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, color=colour))


def hits(frame, ships: np.ndarray, within: float = 12) -> tuple[np.ndarray, int]:
    """Which ships have a detection within so many pixels, and how many detections have no ship."""
    near = np.linalg.norm(centres(frame)[:, None] - ships, axis=2) < within
    return near.any(0), int((~near.any(1)).sum())


def grey(record) -> np.ndarray:
    return cv2.imread(str(record.image), cv2.IMREAD_GRAYSCALE)


def write_raster(path: Path, pixels: np.ndarray, metres: float = 10) -> Path:
    import rasterio

    transform = rasterio.transform.from_origin(480_000, 5_750_000, metres, metres)
    profile = {"height": len(pixels), "width": pixels.shape[1], "count": 1, "dtype": pixels.dtype}
    with rasterio.open(path, "w", crs="EPSG:32631", transform=transform, **profile) as raster:
        raster.write(pixels[None])
    return path


def write_voc(root: Path, stem: str, image: np.ndarray, labels: list[tuple]) -> None:
    """One image of a VOC set; a label is a name, then xmin, ymin, xmax, ymax."""
    for name in ("JPEGImages", "Annotations"):
        (root / name).mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(root / "JPEGImages" / f"{stem}.jpg"), image.clip(0, 255).astype(np.uint8))
    form = (
        "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin>"
        "<xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    objects = "".join(form.format(*label) for label in labels)
    (root / "Annotations" / f"{stem}.xml").write_text(
        f"<annotation>{objects}</annotation>", "utf-8"
    )
