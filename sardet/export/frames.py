"""Results as the two tables that every output is made from."""

from collections.abc import Sequence
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import shapely

from sardet.results import DETECTION_FIELDS, SCENE_FIELDS, SceneResult
from sardet.search.suspects import fixed


def detections_frame(results: Sequence[SceneResult]) -> geopandas.GeoDataFrame:
    tables = [result.detections() for result in results]
    empty = np.zeros(0, object)
    columns = {
        name: np.concatenate([table[name] for table in tables if len(table[name])] or [empty])
        for name in (*DETECTION_FIELDS, "geometry")
    }
    frame = _frame(columns, DETECTION_FIELDS, results)
    if frame.crs is None and len(results) > 1:
        corners = frame[["col_min", "row_max", "col_max", "row_min"]].to_numpy() * [1, -1, 1, -1]
        frame.geometry = shapely.box(*corners.T)
    days = (frame["time"] - pd.Timestamp(0, tz="UTC")).dt.days.where(frame["class"] == "ship")
    frame.loc[fixed(frame[["lon", "lat"]].to_numpy(), days.to_numpy(float)), "suspect"] = "fixed"
    return frame


def scenes_frame(results: Sequence[SceneResult]) -> geopandas.GeoDataFrame:
    names = (*SCENE_FIELDS, "geometry")
    columns = {name: [result.row.get(name) for result in results] for name in names}
    return _frame(columns, SCENE_FIELDS, results)


def _frame(
    columns: dict[str, Any], fields: dict[str, str], results: Sequence[SceneResult]
) -> geopandas.GeoDataFrame:
    crs = next((result.crs for result in results if result.crs), None) if results else "EPSG:4326"
    table = {name: pd.Series(columns[name]).astype(kind) for name, kind in fields.items()}
    return geopandas.GeoDataFrame(table, geometry=geopandas.GeoSeries(columns["geometry"], crs=crs))
