"""The figures of the model card and the screen: `accuracy.py DATA_FOLDER WORK_FOLDER [CASE...]`.

DATA_FOLDER holds ssdd, hrsid, land and products.
"""

import logging
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import torch
from common import SIDES, centres, grey, hits, write_raster
from simulate_scene import simulate

import sardet
from sardet_model.boxes import Boxes, iou
from sardet_model.datasets.layouts import read_dataset
from sardet_model.datasets.splits import select
from sardet_model.engines.cpu import CpuEngine
from sardet_model.engines.pytorch import TorchEngine, load_part
from sardet_model.evaluation.metrics import Outcome, match, score
from sardet_model.evaluation.outcomes import run_on
from sardet_model.weights import read_weights


def engines(data: Path, work: Path) -> None:
    weights, ssdd = read_weights(), read_dataset(data / "ssdd")
    reference = TorchEngine(load_part(weights, "network"), torch.device("cpu"))
    tuned = [CpuEngine(weights, "network", 2, precision) for precision in ("f32", "int8", "")]
    for engine in {engine.name: engine for engine in (reference, *tuned)}.values():
        outcomes = run_on(engine, ssdd, select(ssdd, "test"), ["ship"], weights.card.scaling)
        print(f"{engine.name}: SSDD test mAP50 {score(outcomes, ['ship'])['map50']:.4f}")


def measurements(data: Path, work: Path) -> None:
    """Detected ships against SSDD's rotated boxes, as if its pixels were 10 m squares."""
    errors, unmeasured = [], 0
    for record in select(read_dataset(data / "ssdd"), "test"):
        frame = sardet.detect(write_raster(work / "chip.tif", grey(record)))
        hulls = ElementTree.parse(data / "ssdd/Annotations" / f"{record.image.stem}.xml").iter(
            "rotated_bndbox"
        )
        for box, hull in zip(record.boxes, hulls, strict=True):
            overlap = iou(frame[SIDES].to_numpy(), box)
            if len(frame) and overlap.max() >= 0.5:
                corners = np.array(
                    [[hull.findtext(f"{a}{i}") for a in "xy"] for i in (1, 2, 3)], float
                )
                x, y = max(np.diff(corners, axis=0), key=np.linalg.norm)
                ship = frame.iloc[overlap.argmax()]
                turn = (ship.axis_deg - np.degrees(np.arctan2(x, -y)) + 90) % 180 - 90
                errors.append([abs(ship.length_m / 10 / np.hypot(x, y) - 1), abs(turn)])
                unmeasured += np.isnan(turn)
    length, axis = np.median(np.nan_to_num(errors, nan=np.inf), 0)
    print(
        f"{len(errors)} ships: median length error {length:.1%}, "
        f"axis error {axis:.1f} degrees; {unmeasured} with no axis count as wrong"
    )


def mosaic(records, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Images side by side on black, and their boxes."""
    images = list(map(grey, records))
    height, width = np.max([image.shape for image in images], 0)
    canvas, boxes = np.zeros((-(-len(images) // columns) * height, columns * width), np.uint8), []
    for i, (image, record) in enumerate(zip(images, records, strict=True)):
        top, left = i // columns * height, i % columns * width
        canvas[top : top + len(image), left : left + image.shape[1]] = image
        boxes.append(record.boxes + np.array([left, top, left, top]))
    return canvas, np.vstack(boxes)


def ships_found(frame, boxes: np.ndarray) -> set[int]:
    found = Boxes(frame[SIDES].to_numpy(), frame.score.to_numpy(), np.zeros(len(frame), int))
    return set(
        match(Outcome(Boxes(boxes, np.ones(len(boxes)), np.zeros(len(boxes), int)), found))
    ) - {-1}


def rough(records) -> list:
    """The 28 offshore images whose sea is brightest."""
    offshore = [record for record in records if record.subset == "offshore"]
    return sorted(offshore, key=lambda record: np.median(grey(record)))[-28:]


def rough_sea(data: Path, work: Path) -> None:
    found = labelled = false = pixels = 0
    for record in rough(select(read_dataset(data / "ssdd"), "test")):
        frame = sardet.detect(write_raster(work / "chip.tif", grey(record)))
        ships = len(ships_found(frame, record.boxes))
        found, labelled = found + ships, labelled + len(record.boxes)
        false, pixels = false + len(frame) - ships, pixels + grey(record).size
    print(f"rough sea: {found} of {labelled} ships, {false} false in {pixels / 1e6:.1f} megapixels")


def screen(data: Path, work: Path) -> None:
    test = select(read_dataset(data / "ssdd"), "test")
    sets = {name: [r for r in test if r.subset == name] for name in ("inshore", "offshore")}
    sets["rough sea"] = rough(test)
    sets["HRSID"] = select(read_dataset(data / "hrsid"), "holdout")
    for name, records in sets.items():
        pixels, boxes = mosaic(records, 7)
        path, found, seconds = write_raster(work / "mosaic.tif", pixels), {}, {}
        for screened in (True, True, False):
            started = time.perf_counter()
            found[screened] = ships_found(sardet.detect(path, screen=screened), boxes)
            seconds[screened] = time.perf_counter() - started
        kept = len(found[True] & found[False])
        print(
            f"{name}: the screen keeps {kept} of {len(found[False])}, "
            f"in {seconds[True]:.1f} s against {seconds[False]:.1f} s"
        )


def land(data: Path, work: Path) -> None:
    pixels, _ = mosaic(select(read_dataset(data / "land"), "holdout"), 10)
    forms = {
        "8-bit": pixels,
        "8-bit, dim": pixels // 4,
        "uint16": pixels.astype(np.uint16),
        "uint16, bright": pixels * np.uint16(40),
    }
    for name, values in forms.items():
        count = len(sardet.detect(write_raster(work / "land.tif", values)))
        print(f"held-out land, {name}: {count} false in {pixels.size / 1e4:.0f} km2")
    print(
        "land in dB:",
        sum(len(sardet.detect(path)) for path in data.glob("products/land-db/*")),
        "false",
    )


def coarse(data: Path, work: Path) -> None:
    """Held-out HRSID tiles, taken to be 3 m, averaged in power to 10 and 30 m, in dB."""
    pixels, boxes = mosaic(select(read_dataset(data / "hrsid"), "holdout"), 7)
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).max(1) >= 30]  # ships of 90 m and more
    for metres in (10, 30):
        power = cv2.resize(
            pixels.astype(np.float32) ** 2, None, None, 3 / metres, 3 / metres, cv2.INTER_AREA
        )
        power *= np.random.default_rng(0).gamma(metres / 2, 2 / metres, power.shape)
        decibels = np.where(power > 0, 10 * np.log10(power + 1e-6) - 45, np.nan).astype(np.float32)
        places = (
            centres(sardet.detect(write_raster(work / "coarse.tif", decibels, metres)))[:, None]
            * metres
            / 3
        )
        found = ((places > boxes[:, :2] - 5) & (places < boxes[:, 2:] + 5)).all(2).any(0)
        print(
            f"{metres} m: {found.sum()} of {len(boxes)} long ships, among {len(places)} detections"
        )


def stretch(data: Path, work: Path) -> None:
    """Simulated sea in 8 bits, stretched in dB as a GIS does, which makes speckle white."""
    rng, side = np.random.default_rng(0), 4000
    places = (np.indices((10, 10)).reshape(2, -1).T + rng.uniform(0.2, 0.8, (100, 2))) * side / 10
    ships = np.c_[places, rng.uniform(10, 30, 100), rng.uniform(0, 180, 100)]
    # Neighbouring pixels of a product share some of their speckle.
    power = cv2.GaussianBlur(simulate((side, side), ships).astype(np.float32) ** 2, (5, 5), 0.8)
    decibels = np.log10(power)
    low, high = np.percentile(decibels, [2, 98])
    shown = ((decibels - low) / (high - low) * 255).clip(0, 255).astype(np.uint8)
    found, false = hits(sardet.detect(write_raster(work / "stretch.tif", shown)), places)
    print(f"2-98% stretch: {found.sum()} of 100 ships, {false} false in {side**2 / 1e4:.0f} km2")


CASES = {
    case.__name__: case
    for case in (engines, measurements, rough_sea, screen, land, coarse, stretch)
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    Path(sys.argv[2]).mkdir(exist_ok=True)
    for name in sys.argv[3:] or CASES:
        CASES[name](Path(sys.argv[1]), Path(sys.argv[2]))
