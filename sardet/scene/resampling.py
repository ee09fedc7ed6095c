"""Bring pixels to the size that the weights were trained for, strip by strip."""

from dataclasses import dataclass

import cv2
import numpy as np

TOLERANCE = 1.25  # training varies scale and aspect by more than this
MOST_ENLARGEMENT = 2.7
FINEST_SHRINK = 5.0  # 0.5 m for weights of 2.5 m; finer pixels work too, but were never tried
MOST_SHRINK = 32.0


@dataclass(frozen=True)
class Resampling:
    """Every `rows_in` source rows of `width_in` become `rows_out` rows of `width_out`."""

    width_in: int
    width_out: int
    rows_in: int
    rows_out: int

    @property
    def factors(self) -> np.ndarray:
        """Source pixels to a resampled one, along a row and along a column."""
        return np.array([self.width_in / self.width_out, self.rows_in / self.rows_out])

    def height(self, source_height: int) -> int:
        whole, rest = divmod(source_height, self.rows_in)
        return whole * self.rows_out + (max(round(rest / self.factors[1]), 1) if rest else 0)

    def apply(self, strip: np.ndarray) -> np.ndarray:
        size = (self.width_out, self.height(len(strip)))
        if size == strip.shape[::-1]:
            return strip
        x: np.ndarray = strip.astype(np.float32)
        shrunk = (min(size[0], strip.shape[1]), min(size[1], len(strip)))
        if shrunk != strip.shape[::-1]:  # looks add in power
            unit = max(float(x.max()), 1e-30) / 1e6  # keeps the squares within float32
            x = np.sqrt(cv2.resize((x / unit) ** 2, shrunk, interpolation=cv2.INTER_AREA)) * unit
        return cv2.resize(x, size)


def plan_resampling(
    width: int, spacing: np.ndarray | None, trained: tuple[float, float] | None, rows: int
) -> Resampling:
    """Square pixels of the nearest trained size. `rows` is a multiple of every `rows_out`."""
    factors = np.ones(2)
    if spacing is not None and spacing.min() > 0:
        target = float(spacing.max())
        # Far coarser than the weights, nothing is gained by multiplying the pixels.
        if trained and target < 1.5 * MOST_ENLARGEMENT * trained[1]:
            target = max(float(np.clip(target, *trained)), target / MOST_ENLARGEMENT)
        if np.abs(np.log(target / spacing)).max() > np.log(TOLERANCE):
            factors = np.minimum(target / spacing, MOST_SHRINK)
    rows_out = rows // 4 if factors[1] > 1.5 else rows
    width_out = max(round(width / factors[0]), 1)
    return Resampling(width, width_out, round(rows_out * factors[1]), rows_out)


def spacing_warning(spacing: np.ndarray | None, trained: tuple[float, float] | None) -> str:
    if spacing is None or trained is None:
        return ""
    finest, coarsest = trained[0] / FINEST_SHRINK, trained[1] * MOST_ENLARGEMENT
    if 0.95 * finest <= spacing.max() <= 1.05 * coarsest:
        return ""
    return (
        f"its pixels of {spacing.max():.3g} m are outside the {finest:.2g} to {coarsest:.0f} m "
        "that the weights serve, so targets may be missed"
    )
