"""Training sets for aircraft, bridges and tanks, from few real samples:
`other_classes.py DATA_FOLDER WORK_FOLDER [COUNT]`.

WORK_FOLDER gets `airfields` (real aircraft chips in real backgrounds), `rivers` (simulated bridges
and tanks on real land), and RSAR's images dealt into `rsar-fit` and `rsar-check`.
"""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
from common import grey, write_voc

from sardet_model.datasets.layouts import read_dataset
from sardet_model.datasets.splits import training_splits
from sardet_model.datasets.tones import log_uniform, smooth_noise, speckle

OVERLAPPING = {"0065918", "0112619"}  # two RSAR chips of one place, which must stay together


def airfield(rng, background: np.ndarray, chips: list[Path]) -> tuple[np.ndarray, list]:
    """Chips are added in power, less their own noise and faded out, so that no edge shows."""
    top, left = (rng.integers(side - 512) for side in background.shape)
    power = (background[top : top + 512, left : left + 512] * log_uniform(rng, 0.4, 1.2)) ** 2
    busy, labels = cv2.blur(power, (15, 15)) > 45**2, []
    for _ in range(40):
        chip = cv2.imread(str(rng.choice(chips)), cv2.IMREAD_GRAYSCALE).astype(np.float32)
        chip = cv2.resize(chip, None, None, *[rng.uniform(0.7, 1.1)] * 2)
        top, left = (rng.integers(512 - side) for side in chip.shape)
        place = np.s_[top : top + len(chip), left : left + chip.shape[1]]
        if busy[place].mean() < 0.1 and len(labels) < 5:
            fade = np.outer(*((np.hanning(side) * 8).clip(0, 1) for side in chip.shape))
            echo = (chip - np.quantile(chip, 0.7)).clip(0) * log_uniform(rng, 0.8, 3.5)
            power[place] += (echo * fade) ** 2
            busy[place] = True
            labels.append(("aircraft", left, top, left + chip.shape[1], top + len(chip)))
    return np.sqrt(power) * rng.choice([1, 0.6]) + rng.choice([0, 15]), labels


def river(rng, image: np.ndarray) -> list:
    """Draw a river down the image, with bridges across it."""
    side, width, level = len(image), log_uniform(rng, 3, 36), np.median(image)
    rows = np.arange(side)
    bends = smooth_noise(rng, (side, 2), rng.uniform(40, 160))[:, 0] * rng.uniform(4, 22)
    middle = rng.uniform(0.3, 0.7) * side + (rows - side / 2) * rng.uniform(-0.9, 0.9) + bends
    water = np.zeros(image.shape, np.uint8)
    cv2.polylines(water, [np.c_[middle, rows].astype(np.int32)], False, 1, round(width))
    wet = cv2.GaussianBlur(water.astype(np.float32), (5, 5), 0.9)
    image += wet * (level * rng.uniform(0.08, 0.5) * speckle(rng, image.shape, 4) - image)
    labels = []
    for row in rng.permutation(np.arange(8, side - 8, 30))[: rng.integers(5)]:
        turn = -np.arctan(np.gradient(middle)[row]) + rng.normal(0, 0.2)
        reach = np.array([np.cos(turn), np.sin(turn)]) * (width / 2 + rng.uniform(2, 4))
        ends = (np.array([middle[row], row]) + np.outer([-1, 1], reach)).astype(int)
        if ends.min() >= 0 and ends.max() < side:
            deck = cv2.line(np.zeros_like(image), *ends.tolist(), 1, int(rng.integers(1, 4)))
            deck = cv2.GaussianBlur(deck, (5, 5), 0.8) * speckle(rng, image.shape, 4)
            np.maximum(image, deck * level * rng.uniform(1, 2.8), out=image)
            labels.append(("bridge", *ends.min(0) - 3, *ends.max(0) + 4))
    return labels


def tank_farm(rng, image: np.ndarray) -> list:
    """Draw rows of tanks: a dark roof, a rim, and bright walls toward and away from the radar."""
    radius, level = log_uniform(rng, 3.5, 16), np.median(image)
    pitch = np.linalg.qr(rng.standard_normal((2, 2)))[0] * radius * rng.uniform(2.3, 3.4)
    places = np.mgrid[: rng.integers(1, 5), : rng.integers(2, 5)].reshape(2, -1).T @ pitch
    places += rng.uniform(0, len(image), 2)
    y, x = np.indices(image.shape)
    roof, rim, wall, labels = rng.uniform(0.3, 1.2), rng.uniform(0, 1), rng.uniform(1, 3), []
    for cx, cy in places[(abs(places - len(image) / 2) < len(image) / 2 - radius).all(1)]:
        out = np.hypot(x - cx, y - cy)
        ring = np.exp(-((out - 0.8 * radius) ** 2) / (1 + radius / 4))
        facing = ((x - cx) / np.maximum(out, 1)) ** 6 * np.where(x < cx, 1, 0.5)
        echo = level * (roof + ring * (rim + wall * facing)) * speckle(rng, image.shape, 4)
        image[:] = np.where(out < radius, echo, image)
        labels.append(("oil_tank", cx - radius, cy - radius, cx + radius, cy + radius))
    return labels


def main(data: Path, work: Path, count: int) -> None:
    rng, chips = np.random.default_rng(0), sorted(data.glob("aircraft-chips/*/*"))
    sets = [read_dataset(data / name) for name in ("hrsid", "land")]
    (ports, _), (land, _) = training_splits(sets, hold_out=True)
    ports = [record for record in ports if (grey(record) > 120).mean() > 0.02]
    for number in range(count):
        background = grey(rng.choice(ports)).astype(np.float32)
        write_voc(work / "airfields", str(number), *airfield(rng, background, chips))
        image = grey(rng.choice(land)).astype(np.float32)
        image = (image / np.median(image)) ** rng.uniform(0.7, 1.6) * rng.uniform(60, 180)
        labels = (river if rng.random() < 0.7 else tank_farm)(rng, image)
        write_voc(work / "rivers", str(number), image, labels)
    # The only image with tanks has to be one of those that are measured on.
    for number, record in enumerate(read_dataset(data / "rsar").records):
        fit = record.image.stem in OVERLAPPING or (number % 2 and "tank" not in record.names)
        part = work / ("rsar-fit" if fit else "rsar-check")
        for source in (record.image, data / "rsar/annfiles" / f"{record.image.stem}.txt"):
            (part / source.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(source, part / source.parent.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int([*sys.argv, 800][3]))
