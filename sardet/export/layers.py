"""Change a GeoPackage's `detections` and `scenes` in place, sparing what an analyst did to them.

A table of ours holds a digest of each row as we wrote it. A row that no longer matches it, or has
a value in a column of the analyst's, is theirs, and is never deleted or changed.
"""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import shapely

from sardet.export.database import from_blob, quoted, tables, to_blob
from sardet.results import DETECTION_FIELDS, SCENE_FIELDS, SceneResult
from sardet.search.suspects import FIXED_CELL, fixed
from sardet_model.boxes import iou

FIELDS = {"detections": DETECTION_FIELDS, "scenes": SCENE_FIELDS}
SQL_TYPES = {"string": "TEXT", "float64": "REAL", "int64": "INTEGER", "boolean": "BOOLEAN"}
BOX = ("col_min", "row_min", "col_max", "row_max")
MOST_NEIGHBOURS = 50  # earlier hits looked at for each new one; a fixed place is told by three
SAME_TARGET = 0.3  # IoU between a new box and one that the analyst has worked on


class Layers:
    """Call everything inside a transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.geometry = dict(
            db.execute("SELECT table_name, column_name FROM gpkg_geometry_columns")
        )
        db.execute(
            "CREATE TABLE IF NOT EXISTS gpkgext_sardet_rows (scene_id TEXT, "
            "digest INTEGER, PRIMARY KEY (scene_id, digest)) WITHOUT ROWID"
        )
        added = {layer: self._prepare(layer) for layer in FIELDS}
        self._shape = quoted(self.geometry["detections"])
        # Whole numbers, since SQLite's text for a fraction differs between its versions.
        values = ", ".join(
            f"CAST({quoted(name)} * 1e7 AS INTEGER)"
            if kind in ("float64", "boolean")
            else quoted(name)
            for name, kind in DETECTION_FIELDS.items()
        )
        self._digest = f"sardet_digest({self._shape}, json_array({values}))"
        self._as_written = (
            "EXISTS (SELECT 1 FROM gpkgext_sardet_rows AS ours "
            f"WHERE ours.scene_id = detections.scene_id AND ours.digest = {self._digest})"
        )
        self._unannotated = {layer: " AND ".join(["1", *tests]) for layer, tests in added.items()}

    def _prepare(self, layer: str) -> list[str]:
        """Restore what a GIS may have dropped; return a test of blankness for each added column."""
        columns = {row[1].lower(): row for row in self.db.execute(f"PRAGMA table_info({layer})")}
        for name in FIELDS[layer].keys() - columns.keys():
            kind = SQL_TYPES.get(FIELDS[layer][name], "DATETIME")
            self.db.execute(f"ALTER TABLE {layer} ADD COLUMN {quoted(name)} {kind}")
        self.db.execute(f"CREATE INDEX IF NOT EXISTS {layer}_by_scene ON {layer} (scene_id)")
        return [
            f"{quoted(name)} IS ({default or 'NULL'})"
            for _, name, _, _, default, is_key in columns.values()
            if not is_key and name.lower() not in (*FIELDS[layer], self.geometry[layer].lower())
        ]

    def claim_rows(self, where: str, values: Sequence[Any] = ()) -> None:
        query = f"SELECT scene_id, {self._digest} FROM detections WHERE {where}"
        self.db.execute(f"INSERT OR IGNORE INTO gpkgext_sardet_rows {query}", values)

    def update_rows(self, change: str, where: str, values: Sequence[Any] = ()) -> None:
        """Change those of the chosen rows that are still as we wrote them."""
        query = f"SELECT rowid FROM detections WHERE {where} AND {self._as_written}"
        for (row,) in self.db.execute(query, values).fetchall():
            self.db.execute(f"UPDATE detections SET {change} WHERE rowid = ?", [row])
            self.claim_rows("rowid = ?", [row])

    def remove(self, scene_id: str, successor: str | None = None) -> None:
        """Delete a scene's own rows. What the analyst worked on passes to `successor`."""
        untouched = f"{self._as_written} AND {self._unannotated['detections']}"
        self.db.execute(f"DELETE FROM detections WHERE scene_id = ? AND {untouched}", [scene_id])
        self.db.execute("DELETE FROM gpkgext_sardet_rows WHERE scene_id = ?", [scene_id])
        if successor != scene_id:
            blank = self._unannotated["scenes"]
            self.db.execute(f"DELETE FROM scenes WHERE scene_id = ? AND {blank}", [scene_id])
            self.db.execute("UPDATE scenes SET status = 'replaced' WHERE scene_id = ?", [scene_id])
            if successor:
                query = "UPDATE detections SET scene_id = ? WHERE scene_id = ?"
                self.db.execute(query, [successor, scene_id])

    def put(self, result: SceneResult) -> None:
        """Add a scene, or replace what an earlier run found in it. Geometry is in WGS 84."""
        scene_id = result.row["scene_id"]
        self.remove(scene_id, scene_id)
        row = {name: result.row.get(name) for name in (*SCENE_FIELDS, "geometry")}
        self._insert_scene(row)
        columns = result.detections()
        fresh = ~self._already_there(scene_id, columns)
        columns = {name: values[fresh] for name, values in columns.items()}
        if not fresh.any():
            return
        (last,) = self.db.execute("SELECT coalesce(max(rowid), 0) FROM detections").fetchone()
        self._insert("detections", zip(*(x.tolist() for x in columns.values()), strict=True))
        self._extend("detections", columns["geometry"])
        self.claim_rows("rowid > ?", [last])
        if row["time"]:
            self._flag_fixed(last)

    def _insert_scene(self, row: dict[str, Any]) -> None:
        names = ", ".join(
            f"{quoted(name)} = ?" for name in (*SCENE_FIELDS, self.geometry["scenes"])
        )
        values = [*map(_stored, row.values()), row["scene_id"]]
        if not self.db.execute(f"UPDATE scenes SET {names} WHERE scene_id = ?", values).rowcount:
            self._insert("scenes", [tuple(row.values())])
        self._extend("scenes", np.array([row["geometry"]]))

    def _insert(self, layer: str, rows: Iterable[tuple[Any, ...]]) -> None:
        names = [*map(quoted, FIELDS[layer]), quoted(self.geometry[layer])]
        query = f"INSERT INTO {layer} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        self.db.executemany(query, ([*map(_stored, row)] for row in rows))

    def _extend(self, layer: str, shapes: np.ndarray) -> None:
        """Keep the layer's declared extent and geometry type true."""
        shapes = shapes[shapely.is_geometry(shapes)]
        if not len(shapes):
            return
        self.db.execute(
            "UPDATE gpkg_contents SET min_x = min(coalesce(min_x, :0), :0), "
            "min_y = min(coalesce(min_y, :1), :1), max_x = max(coalesce(max_x, :2), :2), "
            "max_y = max(coalesce(max_y, :3), :3), "
            "last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE table_name = :layer",
            {"layer": layer, **dict(zip("0123", shapely.total_bounds(shapes), strict=True))},
        )
        if (shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOLYGON).any():
            self.db.execute(
                "UPDATE gpkg_geometry_columns SET geometry_type_name = 'GEOMETRY' "
                "WHERE table_name = ? AND geometry_type_name = 'POLYGON'",
                [layer],
            )

    def _already_there(self, scene_id: str, columns: dict[str, np.ndarray]) -> np.ndarray:
        """Which new detections stand for a target that has a row of the analyst's."""
        query = f"SELECT det_id, {self._shape}, {', '.join(BOX)} FROM detections WHERE scene_id = ?"
        boxes = np.column_stack([columns[name] for name in BOX])
        taken = np.zeros(len(boxes), bool)
        for det_id, blob, *box in self.db.execute(query, [scene_id]) if len(boxes) else ():
            if None in box:  # drawn by hand
                taken |= shapely.intersects(columns["geometry"], blob and from_blob(blob))
                continue
            overlap = iou(boxes, np.array(box)) + (columns["det_id"] == det_id)
            taken[overlap.argmax()] |= overlap.max() > SAME_TARGET
        return taken

    def _flag_fixed(self, last: int) -> None:
        """Judge the rows after row `last` together with a bounded number of hits near each."""
        index = f"rtree_detections_{self.geometry['detections']}".lower()
        if index not in tables(self.db):  # the analyst has dropped the spatial index
            return
        index = quoted(index)
        dated = "class = 'ship' AND date(time) IS NOT NULL AND lon IS NOT NULL"
        select = "SELECT detections.rowid, lon, lat, julianday(date(time)) FROM"
        new = self.db.execute(f"{select} detections WHERE rowid > ? AND {dated}", [last]).fetchall()
        nearby = (
            f"{select} {index} CROSS JOIN detections ON detections.rowid = {index}.id "
            f"WHERE maxx >= ? AND minx <= ? AND maxy >= ? AND miny <= ? AND {dated} "
            f"LIMIT {MOST_NEIGHBOURS}"
        )
        hits = set(new)
        for _, lon, lat, _ in new:
            north = 4 * FIXED_CELL / 111e3
            east = north / np.cos(np.radians(lat))
            hits.update(self.db.execute(nearby, [lon - east, lon + east, lat - north, lat + north]))
        rows = list(hits)
        lonlat = np.array([row[1:3] for row in rows], float).reshape(-1, 2)
        days = np.array([row[3] for row in rows], float)
        for position in np.flatnonzero(fixed(lonlat, days)):
            where = "rowid = ? AND suspect IS NOT 'fixed'"
            self.update_rows("suspect = 'fixed'", where, [rows[position][0]])

    def reproject(self, to_degrees: Callable[[shapely.Geometry], shapely.Geometry]) -> None:
        """Move both layers to WGS 84, which an output of several scenes is in."""
        self.db.create_function("in_degrees", 1, lambda x: x and to_blob(to_degrees(from_blob(x))))
        ours = self.db.execute(f"SELECT rowid FROM detections WHERE {self._as_written}").fetchall()
        for layer in FIELDS:
            shape = quoted(self.geometry[layer])
            self.db.execute(f"UPDATE {layer} SET {shape} = in_degrees({shape})")
            extent = ", ".join(
                f"{end}(ST_{end}{axis}({shape}))" for end in ("Min", "Max") for axis in "XY"
            )
            self.db.execute(
                f"UPDATE gpkg_contents SET srs_id = 4326, (min_x, min_y, max_x, max_y) = (SELECT "
                f"{extent} FROM {layer} WHERE {shape} IS NOT NULL) WHERE table_name = '{layer}'"
            )
            self.db.execute(
                "UPDATE gpkg_geometry_columns SET srs_id = 4326 WHERE table_name = ?", [layer]
            )
        for row in ours:
            self.claim_rows("rowid = ?", row)


def _stored(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return to_blob(value) if isinstance(value, shapely.Geometry) else value
