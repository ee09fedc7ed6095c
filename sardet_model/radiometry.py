"""What an image's numbers mean, told from the shape of its speckle, and their amplitude.

Speckled power is nearly gamma-distributed, and its cube root is symmetric whatever the gain or
the number of looks. So the exponent that makes flat areas symmetric is about 1/3 for power and
2/3 for amplitude, while decibels lean the other way.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

PATCH = 16
MOST_PATCHES = 2000
HUGE = 1e30  # fill values such as -3.4e38 and 9.97e36 lie beyond
DB_FLOOR = -60.0  # this far under the scene's middle, a value is fill such as -99 or -9999
DB_CEILING = 150.0


@dataclass(frozen=True)
class Radiometry:
    """`kind` is amplitude, power, db or display, and `reason` says how that is known.

    The quantity itself is `(value - origin) * step`.
    """

    kind: str
    reason: str
    step: float = 1.0
    origin: float = 0.0
    sure: bool = True


def to_amplitude(values: np.ndarray, radiometry: Radiometry) -> np.ndarray:
    """Amplitude of any gain, 0 where there is no data; for `display`, uint8 greys."""
    kind, step, origin = radiometry.kind, radiometry.step, radiometry.origin
    if kind == "amplitude" and values.dtype == np.uint16 and not origin:
        return values
    if kind == "display" and values.dtype == np.uint8:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        x = values.astype(np.float32)
        if kind == "display":
            return np.nan_to_num((x - origin) * step + 0.5, posinf=0).clip(0, 255).astype(np.uint8)
        if kind == "db":
            # 0 dB is a real value, but an area of it is an undeclared margin.
            margin = cv2.morphologyEx((x == 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
            x = (x - np.float32(origin)) * np.float32(step)
            valid = (x > DB_FLOOR) & (x < DB_CEILING) & (margin == 0)
            x = np.exp(x * np.float32(np.log(10) / 20))
        else:
            if origin:
                x = np.where(x == 0, x, x - np.float32(origin))
            valid = (x > 0) & (x < HUGE)
        x[~valid] = 0
    return np.sqrt(x, out=x) if kind == "power" else x


def patches(samples: Iterable[np.ndarray]) -> np.ndarray:
    """(N, PATCH * PATCH) squares of the samples that hold data; NaN in a sample marks nodata."""
    found = [np.zeros((0, PATCH**2))]
    for sample in samples:
        rows, columns = (side // PATCH for side in sample.shape)
        grid = sample[: rows * PATCH, : columns * PATCH].reshape(rows, PATCH, columns, PATCH)
        x = grid.swapaxes(1, 2).reshape(-1, PATCH**2)
        x = x[(np.abs(x) < np.float64(HUGE)).all(1)]
        x = x[((x == 0) | (x == -9999) | (x == x[:, :1])).mean(1) < 0.5]
        found.append(_thinned(x).astype(np.float64))
    return _thinned(np.concatenate(found))


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // MOST_PATCHES + 1]


def guess_radiometry(samples: list[np.ndarray], kind: str = "", reason: str = "") -> Radiometry:
    """Judge from 2-D samples of the pixels. A `kind` that is already known is only completed."""
    dtype = samples[0].dtype
    if kind in ("amplitude", "power"):
        return Radiometry(kind, reason)
    if dtype == np.uint8 and kind != "db":
        return Radiometry("display", reason or "8-bit pixels")
    x = patches(samples)
    few = not len(x)
    if few:  # a tiny or a flat image
        x = np.concatenate([sample.ravel() for sample in samples]).astype(np.float64)
        x = x[(np.abs(x) < HUGE) & (x != 0) & (x != -9999)][None]
    if not x.size or x.min() == x.max():
        return Radiometry(kind or "amplitude", reason or "no varying pixels")
    if kind == "display":
        top = next((top for top in (1.0, 255.0) if x.max() <= top), x.max())
        return Radiometry(kind, reason, 255 / top)
    if kind == "db":
        return _decibels(x, reason)
    middle = np.median(x)
    if middle < 0 or np.mean(x < 0) > 0.02:
        # Subtracting thermal noise leaves some negative power, but never a spread like decibels'.
        if np.median(x.std(1)) < 0.2:
            return Radiometry("power", "small values of both signs, as after noise removal")
        if middle < 0 or _residuals(x)[1] < 0.3:
            return _decibels(x, "negative values")
    if few:
        kind = "power" if middle < 1 else "amplitude"
        return Radiometry(kind, "too few varying pixels to see speckle", sure=False)
    return _positive(x[x.mean(1) > 0], dtype)


def _calmest(x: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The patches with least texture, less the very flattest, which are often filled or clipped."""
    order = np.argsort(spread)
    return x[order[len(x) // 20 : len(x) * 6 // 10 + 1]]


def _residuals(x: np.ndarray) -> tuple[float, float]:
    """The deviation and the skewness within calm patches."""
    calm = _calmest(x, x.std(1))
    residuals = calm - calm.mean(1, keepdims=True)
    deviation = max(float(residuals.std()), 1e-12)
    return deviation, float(np.mean((residuals / deviation) ** 3))


def _decibels(x: np.ndarray, reason: str) -> Radiometry:
    """Find how many units make a decibel: speckle's deviation is 0.6 to 6 dB."""
    deviation, skew = _residuals(x)
    middle = float(np.median(x))
    step = 10 ** -float(np.floor(np.log10(deviation / 0.7)))
    if deviation < 8 and abs(middle) < 100 and (deviation < 6 or middle > -45):
        step = 1.0
    elif middle < -60 and deviation * (decade := 10 ** -np.floor(np.log10(middle / -4))) < 8:
        step = float(decade)  # calibrated backscatter lies between -4 and -40 dB
    if step != 1 and skew < -0.25:
        # The logarithm of gamma speckle ties its deviation to its skewness.
        implied = min(-4.4 * skew, 5.6) / deviation
        step = step if 0.5 < step / implied < (3 if middle < 0 else 1.6) else implied
    scaled = "" if step == 1 else f", {1 / step:.3g} units to the decibel"
    return Radiometry("db", reason + scaled, step, middle)


def _positive(x: np.ndarray, dtype: np.dtype) -> Radiometry:
    calm = _calmest(x, x.std(1) / x.mean(1))
    ratios = calm / calm.mean(1, keepdims=True)
    low, mid, high = np.quantile(ratios, [0.05, 0.5, 0.95]).clip(1e-6)
    exponents = np.arange(0.01, 3, 0.02)
    skewed_right = (high / mid) ** exponents + (low / mid) ** exponents > 2
    exponent = float(exponents[skewed_right.argmax()]) if skewed_right.any() else 3.0
    contrast, middle = float(ratios.std()), float(np.median(x))
    reason = f"speckle of contrast {contrast:.2f}, symmetric at exponent {exponent:.2f}"
    if exponent > 1.2 and middle > 1:
        return _decibels(x, reason)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        # Few products keep power in 16 bits, so only pure power speckle overrules the type.
        pure = 0.27 < exponent < 0.39 and 0.4 < contrast < 0.6
        return Radiometry("power" if pure else "amplitude", reason, sure=contrast > 0.03)
    counts = 3 < middle < 700  # the level of a product's own digital numbers
    if contrast < 0.4 and not counts and np.quantile(x, 0.9999) > 250 * middle:
        return Radiometry("power", f"{reason}, with targets too bright for amplitude")
    if exponent > 0.5:
        return Radiometry("amplitude", reason)
    if exponent < 0.42 and contrast > 0.4:
        return Radiometry("power", reason, sure=not counts)
    # Texture and averaging lower the exponent too. Power taken for amplitude only sharpens
    # contrast, while the opposite mistake loses faint targets, so doubt favours amplitude.
    power = not counts and contrast > (0.33 if 0.015 < middle < 1500 else 0.2)
    return Radiometry("power" if power else "amplitude", reason, sure=False)
