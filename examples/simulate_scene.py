"""Write a small SIMULATED radar scene: speckled sea with drawn ships. No pixel of it is real.

python examples/simulate_scene.py simulated.tif
"""

import sys

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin

SEA, LOOKS = 40.0, 4.4  # amplitude and speckle as in a Sentinel-1 GRD
# Column, row, length in pixels, and bearing of the hull in degrees.
SHIPS = [
    (90, 120, 22, 30),
    (300, 80, 16, 100),
    (480, 250, 28, 150),
    (200, 400, 12, 0),
    (620, 470, 20, 65),
    (430, 560, 25, 120),
]


def simulate(shape=(640, 768), ships=SHIPS, seed=0) -> np.ndarray:
    """Amplitude, as uint16."""
    rng = np.random.default_rng(seed)
    hulls = np.zeros(shape, np.uint8)
    for column, row, length, bearing in ships:
        corners = cv2.boxPoints(
            ((column - 0.5, row - 0.5), (max(length / 7, 2), length - 1), bearing)
        )
        cv2.fillConvexPoly(hulls, np.rint(corners * 16).astype(np.int32), 1, shift=4)
    echo = cv2.GaussianBlur(hulls * rng.gamma(2, 60, shape), (3, 3), 0.5)
    return (SEA * np.sqrt(rng.gamma(LOOKS, 1 / LOOKS, shape) + echo)).astype(np.uint16)


def main(path: str) -> None:
    pixels = simulate()
    profile = {"height": len(pixels), "width": pixels.shape[1], "count": 1, "dtype": "uint16"}
    north_sea = {"crs": "EPSG:32631", "transform": from_origin(480_000, 5_750_000, 10, 10)}
    with rasterio.open(path, "w", driver="GTiff", **profile, **north_sea) as raster:
        raster.write(pixels, 1)
    print(f"{path}: a simulated scene with {len(SHIPS)} ships")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "simulated.tif")
