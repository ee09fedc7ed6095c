"""Random changes of brightness and speckle, covering the ways in which SAR images are shown."""

from functools import cache

import cv2
import numpy as np

FIELD_SIDE = 1024
LOOKS = (1, 2, 4, 4, 5, 10, 24)  # Sentinel-1 GRD has 4.4; averaged products have more


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@cache
def _speckle_field(looks: int, grain: float) -> np.ndarray:
    rng = np.random.default_rng([looks, round(grain * 100)])
    power = np.zeros((FIELD_SIDE, FIELD_SIDE), np.float32)
    for _ in range(2 * looks):
        power += cv2.GaussianBlur(rng.standard_normal(power.shape, np.float32), (5, 5), grain) ** 2
    return np.sqrt(power / power.mean())


def speckle(rng: np.random.Generator, shape: tuple[int, ...], looks: int) -> np.ndarray:
    """Amplitude speckle of unit power, correlated over about a pixel or not at all."""
    field = _speckle_field(looks, float(rng.choice([0.3, 0.6, 0.75])))
    top, left = (rng.integers(FIELD_SIDE - side + 1) for side in shape)
    return field[top : top + shape[0], left : left + shape[1]]


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], size: float) -> np.ndarray:
    """Noise of about unit deviation whose features are `size` pixels across."""
    coarse = rng.standard_normal([int(side / size) + 2 for side in shape], np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def stretched(rng: np.random.Generator, amplitude: np.ndarray) -> np.ndarray:
    """As a GIS shows a scene: amplitude or decibels, between percentiles or fixed limits."""
    shown = np.log(amplitude + 0.5) if rng.random() < 0.65 else amplitude
    low, middle, high = np.quantile(shown[::3, ::3], [0.02, 0.5, 0.98])
    low -= (middle - low) * rng.uniform(0, 1) ** 2
    high += (high - middle) * rng.choice([0, rng.uniform(0, 6)])
    return (shown - low) * (255 / max(high - low, 1e-3))


def retoned(rng: np.random.Generator, grey: np.ndarray, level: float, usual: float) -> np.ndarray:
    """A labelled image in another tone. `level` is its background and `usual` a scene's."""
    choice = rng.random()
    if choice < 0.05:
        return stretched(rng, grey)
    gain, gamma = log_uniform(rng, 0.75, 1.35), log_uniform(rng, 0.8, 1.25)
    if choice < 0.3:
        gain *= float(np.clip(usual / level, 0.6, 3))
    elif choice < 0.4 and level < 160:
        gamma = float(np.clip(np.log(usual / 255) / np.log(level / 255), 0.6, 2))
    elif choice < 0.5:
        gain = log_uniform(rng, 0.45, min(3, max(120 / level, 1)))
    return (grey / 255) ** gamma * (255 * gain)


def retoned_negative(rng: np.random.Generator, grey: np.ndarray, level: float) -> np.ndarray:
    """Background at any brightness, with the long bright tail that 8-bit chips have lost."""
    if rng.random() < 0.2:
        return grey
    return (grey / level) ** rng.uniform(0.8, 2.6) * log_uniform(rng, 12, 100)
