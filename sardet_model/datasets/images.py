"""Read a data set's image as the grey levels that detection would give the network."""

from pathlib import Path

import cv2
import numpy as np

from sardet_model.errors import SardetError
from sardet_model.radiometry import guess_radiometry, to_amplitude
from sardet_model.scaling import Scaling, to_grey


def read_grey(path: Path, scaling: Scaling) -> np.ndarray:
    """(H, W) uint8."""
    content = np.fromfile(path, np.uint8)
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(content, flags) if content.size else None
    if pixels is None:
        raise SardetError(f"{path}: not a readable image")
    if pixels.dtype == np.uint8:
        return pixels
    radiometry = guess_radiometry([pixels])
    return to_grey(to_amplitude(pixels, radiometry), scaling)
