"""What a sensor such as Sentinel-1 makes of a scene: coarse pixels, sidelobes and ghosts."""

import cv2
import numpy as np

from sardet_model.datasets.tones import LOOKS, log_uniform, smooth_noise, speckle

Generator = np.random.Generator
SATURATED = 235  # grey; lower than white, which JPEG does not keep
MOST_SATURATED = 0.08  # share of a crop; with more, its ships would drown in the glare
LABEL_MARGIN = 1.5  # pixels that people leave around an echo, however small it is


def widened(boxes: np.ndarray, lost: float) -> np.ndarray:
    """Shrunk labels, given back the share of their margin that was `lost`."""
    return boxes + np.array([-1, -1, 1, 1]) * LABEL_MARGIN * lost


def enlargement(rng: Generator) -> float:
    """Coarse scenes are enlarged before detection, so some samples are drawn small and enlarged."""
    return log_uniform(rng, 1.2, 2.7) if rng.random() < 0.3 else 1.0


def coarsened(rng: Generator, grey: np.ndarray, size: np.ndarray, zoom: float) -> np.ndarray:
    """`grey` at `size` (width, height), as seen through pixels `zoom` times as wide as those."""
    power: np.ndarray = grey.astype(np.float32) ** 2
    shrunk = np.ceil(size / zoom).astype(int).tolist()
    # A coarse pixel sums power, and has speckle of its own.
    power = cv2.resize(power, shrunk, interpolation=cv2.INTER_AREA)
    saturated = (grey >= SATURATED).astype(np.float32)
    if saturated.mean() < MOST_SATURATED and rng.random() < 0.6:
        power += _lost_power(rng, cv2.resize(saturated, shrunk, interpolation=cv2.INTER_AREA))
    amplitude = np.sqrt(power)
    if rng.random() < 0.7:
        amplitude *= speckle(rng, amplitude.shape, int(rng.choice(LOOKS[1:])))
    return cv2.resize(amplitude, size.tolist())


def _lost_power(rng: Generator, saturated: np.ndarray) -> np.ndarray:
    """What an 8-bit chip cut off its `saturated` share of each pixel, with its sidelobes."""
    lost = saturated * np.exp(smooth_noise(rng, saturated.shape, 1.5)) * log_uniform(rng, 0.5, 10)
    lost *= 255**2
    brightest = np.argsort(lost, None)[::-1][: rng.integers(12) : 3]
    for row, column in zip(*np.unravel_index(brightest, lost.shape), strict=True):
        add_sidelobes(rng, lost, int(row), int(column), float(lost[row, column]) ** 0.5 / 2)
    return lost


def add_sidelobes(rng: Generator, power: np.ndarray, row: int, column: int, peak: float) -> None:
    """A cross through the brightest scatterer, turned a little as in a map-projected scene."""
    angle = rng.uniform(-0.3, 0.3) * (rng.random() < 0.5)
    steps = np.arange(-70, 71)
    for turn in (angle, angle + np.pi / 2):
        arm = (peak * log_uniform(rng, 0.15, 1.6) / (abs(steps) + 2)) ** 2
        arm *= rng.exponential(1, len(steps)) * 0.5 + 0.5
        for across, share in ((-1, 0.25), (0, 1), (1, 0.25)):
            rows = np.rint(row + steps * np.cos(turn) + across * np.sin(turn)).astype(int)
            columns = np.rint(column + steps * np.sin(turn) - across * np.cos(turn)).astype(int)
            inside = (
                (np.minimum(rows, columns) >= 0) & (rows < len(power)) & (columns < power.shape[1])
            )
            power[rows[inside], columns[inside]] += arm[inside] * share


def add_ghost(rng: Generator, power: np.ndarray, ship: np.ndarray) -> None:
    """An azimuth ambiguity: a faint, smeared copy that is no target."""
    ghost = cv2.GaussianBlur(np.pad(ship, 8), (0, 0), rng.uniform(1, 2), sigmaY=rng.uniform(2, 5))
    if max(ghost.shape) < len(power):
        top, left = (rng.integers(len(power) - side) for side in ghost.shape)
        view = power[top : top + ghost.shape[0], left : left + ghost.shape[1]]
        view *= 1 + ghost / ghost.max() * rng.uniform(0.5, 2.5)
