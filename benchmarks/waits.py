"""The other things that users wait for: `waits.py WORK_FOLDER [CASE...]`."""

import shutil
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from common import SARDET, timed, write_raster
from simulate_scene import simulate

import sardet
from sardet.export.formats import write_file
from sardet.export.frames import detections_frame
from sardet.export.geopackage import write_geopackage
from sardet.results import SceneResult
from sardet.search.merge import merge
from sardet.search.windows import Grid
from sardet_model.boxes import Boxes


def show(name: str, *command, repeats: int = 1) -> None:
    seconds, memory = zip(*(timed(*SARDET, *command) for _ in range(repeats)), strict=True)
    print(f"{name}: {statistics.median(seconds):.2f} s, {max(memory):.2f} GB", flush=True)


def call(name: str, work) -> None:
    started = time.perf_counter()
    work()
    print(f"{name}: {time.perf_counter() - started:.2f} s", flush=True)


def small(work: Path) -> None:
    scene = write_raster(work / "small.tif", simulate())
    show("--help", "--help", repeats=5)
    show(
        "one small scene",
        "detect",
        scene,
        "-o",
        work / "small.gpkg",
        "--overwrite",
        "-q",
        repeats=5,
    )
    for name in ("first", "second"):
        call(f"sardet.detect(), {name} call", lambda: sardet.detect(scene))


def files(work: Path) -> None:
    folder = work / "files"
    folder.mkdir()
    for seed in range(1000):
        write_raster(folder / f"{seed}.tif", simulate((256, 256), [(99, 99, 20, seed)], seed))
    for name, options in {"by default": [], "--jobs 1": ["--jobs", 1]}.items():
        show(
            f"1000 files of 256 px, {name}",
            "detect",
            folder,
            "-o",
            work / f"{len(options)}.gpkg",
            "-q",
            *options,
        )


def archive(work: Path) -> None:
    """Blank scenes, each of another size, keep the filling of the archive short."""
    command = ["detect", work / "archive", "-o", work / "archive.gpkg", "--append", "-q"]
    (work / "archive").mkdir()
    for total in (10, 10_000):
        for i in range(len(list((work / "archive").iterdir())), total):
            write_raster(
                work / "archive" / f"{i}.tif", np.zeros((1 + i // 100, 1 + i % 100), np.uint8)
            )
        timed(*SARDET, *command, "--jobs", 2)
        show(f"nothing new among {total} scenes", *command)
        new = write_raster(work / f"new{total}.tif", simulate(seed=total))
        show(f"one more scene after {total}", "detect", new, *command[2:])


def boxes(work: Path) -> None:
    for side in (316, 1000):
        grid = Grid(side * 40, side * 40, 512, 64)
        corners = np.mgrid[:side, :side].reshape(2, -1).T * 40.0 + 5
        xyxy = np.hstack([corners, corners + 22])
        windows = np.array([w for top in grid.starts(grid.height).tolist() for w in grid.row(top)])
        window, box = shapely.STRtree(shapely.box(*xyxy.T)).query(shapely.box(*windows.T))
        seen = xyxy[box].clip(windows[window][:, [0, 1, 0, 1]], windows[window][:, [2, 3, 2, 3]])
        found = Boxes(seen, np.ones(len(seen)), np.zeros(len(seen), int))
        call(
            f"merging {len(seen)} boxes of {len(xyxy)} targets",
            partial(merge, found, windows[window], grid),
        )
    count = len(xyxy)
    columns = {
        "class": np.full(count, "ship", object),
        "score": np.ones(count),
        "det_id": np.arange(count).astype(str),
    }
    row = {"scene_id": "0", "scene": "grid", "status": "done", "detections": count}
    result = SceneResult(row, columns | {"geometry": shapely.box(*xyxy.T)}, "EPSG:32631")
    call(
        f"{count} rows to .gpkg",
        lambda: write_geopackage([result], ["ship"], work / "many.gpkg", work, 0),
    )
    call(
        f"{count} rows to .parquet",
        lambda: write_file(detections_frame([result]), work / "many.parquet", work),
    )


CASES = {case.__name__: case for case in (small, files, archive, boxes)}

if __name__ == "__main__":
    for name in sys.argv[2:] or CASES:
        folder = Path(sys.argv[1]) / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        CASES[name](folder)
