"""What a search of one scene gives, in a form that travels between processes."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

# Names have at most ten characters, so that a shapefile keeps them. Types are pandas'.
DETECTION_FIELDS = {
    "class": "string",
    "score": "float64",
    "det_id": "string",
    "scene_id": "string",
    "scene": "string",
    "time": "datetime64[ms, UTC]",
    "lon": "float64",
    "lat": "float64",
    "col_min": "float64",
    "row_min": "float64",
    "col_max": "float64",
    "row_max": "float64",
    "length_m": "float64",
    "width_m": "float64",
    "axis_deg": "float64",
    "on_land": "boolean",
    "shore_m": "float64",
    "suspect": "string",
}
SCENE_FIELDS = {
    "scene_id": "string",
    "scene": "string",
    "time": "datetime64[ms, UTC]",
    "status": "string",
    "detections": "int64",
    "area_km2": "float64",
    "band": "string",
    "scale": "string",
    "weights": "string",
    "settings": "string",
    "version": "string",
    "error": "string",
}


class Identity(NamedTuple):
    """How an archive recognises a scene again."""

    scene_id: str
    acquisition: str  # grid and time
    checksum: str  # pixels
    band: str
    time: str | None


@dataclass(frozen=True)
class Pictures:
    """JPEGs for the report."""

    overview: bytes
    size: tuple[int, int]  # the scene's width and height
    chips: list[bytes | None]


@dataclass
class SceneResult:
    """`row` is for the `scenes` layer, and `columns` for `detections`. Geometry is in `crs`."""

    row: dict[str, Any]
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    crs: str | None = None  # WKT
    identity: Identity | None = None  # None if the scene failed
    warnings: list[str] = field(default_factory=list)
    pictures: Pictures | None = None

    def detections(self) -> dict[str, np.ndarray]:
        """Every field and the geometry, with the scene's own values repeated and the rest null."""

        def repeated(name: str, kind: str) -> np.ndarray:
            if kind == "float64":
                return np.full(self.row["detections"], np.nan)
            return np.repeat(np.array([self.row.get(name)], object), self.row["detections"])

        return {
            name: self.columns[name] if name in self.columns else repeated(name, kind)
            for name, kind in (DETECTION_FIELDS | {"geometry": ""}).items()
        }
