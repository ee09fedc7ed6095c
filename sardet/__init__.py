"""Find ships and other targets in SAR satellite images."""

from typing import Any
lazy from os import PathLike

lazy from geopandas import GeoDataFrame

from sardet_model.errors import SardetError
lazy from sardet.api import detect_frame

__version__ = "0.1.0"
__all__ = ["SardetError", "__version__", "detect"]


def detect(inputs: str | PathLike[str] | list[str | PathLike[str]], **options: Any) -> GeoDataFrame:
    """The rows that `sardet detect` would write for a scene, a folder, a pattern or a list of them.

    `options` are the command's: weights, device, min_score, classes, band, scale, tile, overlap,
    screen, aoi, sea_only and coastline. A scene that cannot be searched raises `SardetError`.
    """
    return detect_frame(inputs if isinstance(inputs, list | tuple) else [inputs], options)
