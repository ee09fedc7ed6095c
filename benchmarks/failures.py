"""Draw known failures, on simulated pixels: `failures.py WORK_FOLDER PICTURE.png`."""

import sys
from pathlib import Path

import cv2
import numpy as np
from common import SIDES, draw_boxes, write_raster
from matplotlib.figure import Figure

import sardet
from sardet_model.datasets.tones import smooth_noise, speckle

SIDE, SHOWN = 256, 48  # the scene's side, and how far from its middle the picture reaches
MIDDLE = SIDE // 2
PARKED = [(0, 4), (2, 0), (-1, -4)]


def side_by_side(rng, power: np.ndarray) -> list:
    power[MIDDLE + 8 :] *= 12 * np.exp(smooth_noise(rng, power.shape, 4))[MIDDLE + 8 :]
    ships = [(MIDDLE - 16 + x, MIDDLE + y, MIDDLE + 14 + x, MIDDLE + y + 4) for x, y in PARKED]
    for x0, y0, x1, y1 in ships:
        power[y0:y1, x0:x1] = rng.gamma(1, 90, (y1 - y0, x1 - x0))
    return ships


def faint_hull(rng, power: np.ndarray) -> list:
    x0, y0, x1, y1 = MIDDLE - 4, MIDDLE - 35, MIDDLE + 4, MIDDLE + 35
    power[y0:y1, x0:x1] *= 2
    power[y1 - 7 : y1, x0 + 1 : x1 - 1] = rng.gamma(1, 120, (7, 6))
    return [(x0, y0, x1, y1)]


def islet(rng, power: np.ndarray) -> list:
    rock = cv2.ellipse(np.zeros_like(power), (MIDDLE, MIDDLE), (9, 4), 35, 0, 360, 1, -1)
    power += rock * 25 * np.exp(smooth_noise(rng, power.shape, 3) * 0.6)
    return []


def turbines(rng, power: np.ndarray) -> list:
    for x, y in np.mgrid[-1:2, -1:2].reshape(2, -1).T * 32 + MIDDLE:
        power[y - 1 : y + 1, x - 1 : x + 2] = rng.uniform(60, 200)
    return []


CASES = {
    "Three ships at a quay": side_by_side,
    "A long, faint hull": faint_hull,
    "An islet": islet,
    "Wind turbines": turbines,
}


def main(work: Path, picture: str) -> None:
    rng, figure = np.random.default_rng(0), Figure((10, 2.8), layout="constrained")
    for axes, (title, draw) in zip(figure.subplots(1, len(CASES)), CASES.items(), strict=True):
        power = np.ones((SIDE, SIDE), np.float32)
        ships = draw(rng, power)
        amplitude = np.sqrt(cv2.GaussianBlur(power, (3, 3), 0.5)) * speckle(rng, power.shape, 4)
        frame = sardet.detect(write_raster(work / "failure.tif", (40 * amplitude).astype("uint16")))
        axes.imshow(np.sqrt(amplitude), "gray", vmin=0.6, vmax=3.5, extent=(0, SIDE, SIDE, 0))
        draw_boxes(axes, ships, "#00c8ff")
        draw_boxes(axes, frame[SIDES].to_numpy(), "#ffd400")
        low, high = MIDDLE - SHOWN, MIDDLE + SHOWN
        axes.set(xlim=(low, high), ylim=(high, low), xticks=[], yticks=[], title=title)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
