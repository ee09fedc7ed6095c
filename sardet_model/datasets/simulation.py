"""Simulated coasts with real ships shrunk into them.

Published chips show large, saturated ships. A Sentinel-1 scene has faint ones of a few pixels,
sidelobes, ghosts, swell and bright buildings, so training draws those too.
Amplitudes here are relative to the sea's.
"""

import cv2
import numpy as np

from sardet_model.datasets.pool import Pool
from sardet_model.datasets.sensor import add_ghost, add_sidelobes, enlargement, widened
from sardet_model.datasets.tones import LOOKS, log_uniform, smooth_noise, speckle, stretched

Generator = np.random.Generator
STRETCHED_SHARE = 0.2
FLEET_SHARE = 0.15  # of the scenes with ships get a crowd of boats of one size
LEAST_CONTRAST = 4  # deviations of the smoothed water, which speckle alone reaches in any scene
SURROUNDINGS = 20  # pixels


def simulate(rng: Generator, pool: Pool, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A square of grey levels, the boxes (N, 4) of its ships, and which of them can be seen."""
    zoom = enlargement(rng)
    shape = (round(side / zoom),) * 2
    looks = int(rng.choice(LOOKS))
    sea = _sea(rng, shape)
    amplitude = sea * speckle(rng, shape, looks)
    land = _coast(rng, shape)
    if land.any():
        brightness = 1.15 if land.all() else log_uniform(rng, 1.4, 6)
        amplitude = np.where(land, _ground(rng, pool, shape, looks) * brightness, amplitude)
    power, taken, boxes = amplitude**2, land.copy(), []
    faintest = 1.5 + 3.3 / np.sqrt(looks)  # just over the brightest speckle of a whole scene
    for *place, length in _traffic(rng, side, 44 / zoom):
        ship = _ship(rng, pool, length)
        if ship is None or max(ship.shape) >= shape[0]:
            continue
        top, left = (np.subtract(shape, ship.shape) * place).astype(int).tolist()
        bottom, right = top + ship.shape[0], left + ship.shape[1]
        if taken[top:bottom, left:right].any():
            continue
        taken[top:bottom, left:right] = True
        peak = faintest * sea[top, left] * (1 + log_uniform(rng, 0.1, 5 + max(ship.shape) / 2))
        power[top:bottom, left:right] += ship * peak**2
        boxes.append((left + 1, top + 1, right - 1, bottom - 1))
        row, column = np.unravel_index(ship.argmax(), ship.shape)
        if peak > 10 and rng.random() < 0.5:
            add_sidelobes(rng, power, top + int(row), left + int(column), peak)
        if peak > 15 and rng.random() < 0.3:
            add_ghost(rng, power, ship)
    grey = cv2.resize(np.sqrt(power), (side, side)) * pool.scaling.background
    labels = widened(np.array(boxes, float).reshape(-1, 4) * side / shape[0], 1).clip(0, side)
    if rng.random() < STRETCHED_SHARE:
        grey = stretched(rng, grey).clip(0, 255)
        return grey, labels, stand_out(grey, labels, zoom)
    return grey * log_uniform(rng, 0.75, 1.7), labels, np.ones(len(labels), bool)


def stand_out(grey: np.ndarray, boxes: np.ndarray, zoom: float) -> np.ndarray:
    """Which boxes hold more than a clump of speckle: a stretch can clip both to the same white."""
    smooth, seen = cv2.GaussianBlur(grey, (0, 0), 1.2 * zoom), []
    for box in boxes:
        ship, near = (
            smooth[y0 : y1 + 1, x0 : x1 + 1]
            for x0, y0, x1, y1 in (box + np.outer([0, SURROUNDINGS], [-1, -1, 1, 1]))
            .clip(0)
            .astype(int)
        )
        low, middle = np.quantile(near, [0.16, 0.5])  # one deviation apart, whatever is brighter
        seen.append(ship.max() > middle + LEAST_CONTRAST * (middle - low))
    return np.array(seen, bool)


def _traffic(rng: Generator, side: int, longest: float) -> np.ndarray:
    """(N, 3): the row and column of each ship, from 0 to 1, and its length in pixels."""
    count = 0 if rng.random() < 0.15 else int(log_uniform(rng, 1, 14) * max(side / 256, 0.4))
    ships = [(*rng.random(2), log_uniform(rng, 3, longest)) for _ in range(count)]
    if ships and rng.random() < FLEET_SHARE:
        length, boats = log_uniform(rng, 4, longest / 2), int(log_uniform(rng, 5, 40))
        spread = rng.uniform(0.3, 1.2, 2) * length * boats**0.5 / side
        places = rng.normal(ships[0][:2], spread, (boats, 2)) % 1
        ships += [(*place, length * log_uniform(rng, 0.7, 1.4)) for place in places]
    return np.array(ships)


def _sea(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Mean amplitude: wind, and sometimes a slick or a front, swell or breaking waves."""
    log = smooth_noise(rng, shape, log_uniform(rng, 40, 300)) * rng.uniform(0, 0.25)
    if rng.random() < 0.15:
        log += np.tanh(smooth_noise(rng, shape, 90) * 4) * rng.uniform(0.1, 0.45)
    if rng.random() < 0.35:
        waves = smooth_noise(rng, shape, log_uniform(rng, 1.5, 8))
        crest = np.zeros((9, 9), np.float32)
        end = rng.integers(9)
        cv2.line(crest, (0, int(end)), (8, int(8 - end)), (1 / 4.5,))
        log += cv2.filter2D(waves, -1, crest if rng.random() < 0.5 else crest.T) * rng.uniform(
            0.04, 0.17
        )
    return np.exp(log)


def _coast(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Where land is: nowhere, everywhere, or along a shore or a river with breakwaters."""
    kind = rng.random()
    if kind < 0.68:
        return np.full(shape, kind < 0.18)
    relief = smooth_noise(rng, shape, log_uniform(rng, 60, 250))
    relief += smooth_noise(rng, shape, 14) * rng.uniform(0.02, 0.15)
    land = (abs(relief) > 0.35 if kind < 0.75 else relief > rng.uniform(-0.5, 1)).astype(np.uint8)
    for _ in range(rng.integers(8)):
        start = rng.integers(shape[0], size=2)
        if land[start[1], start[0]]:
            end = start + rng.integers(-110, 110, 2)
            cv2.line(land, start.tolist(), end.tolist(), (1,), int(rng.integers(1, 5)))
    return land > 0


def _ground(rng: Generator, pool: Pool, shape: tuple[int, ...], looks: int) -> np.ndarray:
    """Land of about unit amplitude: a real chip or a patchwork of fields, with buildings."""
    chip = pool.negative(rng) if rng.random() < 0.55 else None
    if chip:
        tile = np.rot90(chip.grey, int(rng.integers(4)))[: shape[0], : shape[1]]
        tile = np.pad(tile, [(0, shape[0] - len(tile)), (0, shape[1] - tile.shape[1])], "symmetric")
        ground = (tile.astype(np.float32) / chip.level) ** rng.uniform(0.7, 2.2)
    else:
        fields = rng.standard_normal((64, 64), np.float32) * rng.uniform(0.08, 0.35)
        shear = np.linalg.qr(rng.standard_normal((2, 2)))[0] / rng.uniform(5, 35, (2, 1))
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        log = cv2.warpAffine(
            fields, np.c_[shear, [0, 0]], shape[::-1], flags=flags, borderMode=cv2.BORDER_WRAP
        ) * (rng.random() < 0.7)
        for size in (3, 7, 20):
            log += smooth_noise(rng, shape, size) * rng.uniform(0.07, 0.22)
        ground = np.exp(log) * speckle(rng, shape, looks)
    buildings = np.zeros(shape, np.float32)
    for _ in range(int(log_uniform(rng, 1, 40) * shape[0] / 256)):
        spread = rng.normal(0, rng.uniform(0.5, 5, 2), (int(log_uniform(rng, 1, 14)), 2))
        rows, columns = (rng.integers(shape[0], size=2) + spread).astype(int).T % shape[0]
        buildings[rows, columns] = rng.exponential(log_uniform(rng, 15, 600), len(rows))
    return np.sqrt(ground**2 + cv2.GaussianBlur(buildings, (5, 5), rng.uniform(0.5, 0.9)))


def _ship(rng: Generator, pool: Pool, length: float) -> np.ndarray | None:
    """A real ship's power over the sea, at most 1, with a margin of a pixel."""
    picture = pool.labelled(rng)
    ships = picture.boxes[picture.labels == pool.ship]
    if picture.cluttered or not len(ships):
        return None
    x0, y0, x1, y1 = ships[rng.integers(len(ships))].clip(0).astype(int)
    excess = picture.grey[y0:y1, x0:x1].astype(np.float32) - (1.5 * picture.level + 10)
    if not excess.size or excess.max() < 40:
        return None
    shrink = min(length / max(excess.shape), 1)
    size = [max(round(side * shrink), 2) for side in excess.shape[::-1]]
    power = cv2.resize(excess.clip(0) ** 2, size, interpolation=cv2.INTER_AREA)
    # Saturation flattened the few strong scatterers that a ship really is.
    power *= np.exp(rng.standard_normal(power.shape, np.float32) * rng.uniform(0, 1.2))
    power = cv2.GaussianBlur(np.pad(power, 1), (3, 3), rng.uniform(0.3, 0.6))
    return np.rot90(power[:: rng.choice([-1, 1])], int(rng.integers(4))) / power.max()
