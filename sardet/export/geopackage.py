"""Write sardet's layers into a new GeoPackage, or in the place of an earlier run's."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from sardet.export.database import connected, locked, stamp_version, tables, transaction
from sardet.export.formats import geometry_type, install, writing
from sardet.export.frames import detections_frame, scenes_frame
from sardet.export.layers import Layers
from sardet.export.styles import detections_style, scenes_style
from sardet.results import SceneResult
from sardet_model.errors import SardetError

_STYLES_TABLE = """CREATE TABLE IF NOT EXISTS layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
    f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256),
    styleName TEXT(30), styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
    owner TEXT(30), ui TEXT(30),
    update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')))"""


def write_geopackage(
    results: Sequence[SceneResult],
    classes: Iterable[str],
    path: Path,
    staging: Path,
    wait: float,
    extras: Callable[[sqlite3.Connection], None] = lambda db: None,
) -> None:
    """All or nothing. The layers of other programs stay. `extras` adds tables of its own."""
    staged = staging / "staged.gpkg"
    staged.unlink(missing_ok=True)
    if not _is_geopackage(path, wait):
        _write_layers(results, classes, staged, path, extras)
        with writing(path):
            for leftover in ("-wal", "-shm", "-journal"):  # these would be replayed into it
                path.with_name(path.name + leftover).unlink(missing_ok=True)
            install(staged, path)
        return
    # QGIS may have the file open, so it is changed through SQLite and never swapped for another.
    with connected(path, wait) as live:
        version = live.execute("PRAGMA data_version").fetchone()
        with connected(staged, wait, path) as copy:
            _copy(live, copy, path, wait)
            copy.execute("PRAGMA journal_mode = DELETE")
        _write_layers(results, classes, staged, path, extras)
        with connected(staged, wait, path) as copy:
            if lost := _layer_names(live) - _layer_names(
                copy
            ):  # GDAL starts afresh if it is unsure
                raise SardetError(
                    f"{path}: cannot keep its layer {min(lost)}; choose another output"
                )
            if live.execute("PRAGMA data_version").fetchone() != version:
                raise SardetError(f"{path} was edited while sardet was writing it; run again")
            _copy(copy, live, path, wait)


def _layer_names(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT lower(table_name) FROM gpkg_contents")}


def _is_geopackage(path: Path, wait: float) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        if file.read(15) != b"SQLite format 3":
            return False
    with connected(path, wait) as db:
        if "gpkg_contents" not in tables(db):
            raise SardetError(f"{path} is a database but no GeoPackage; choose another output")
    return True


def _copy(source: sqlite3.Connection, target: sqlite3.Connection, path: Path, wait: float) -> None:
    deadline = time.monotonic() + wait

    def give_up(status: int, remaining: int, total: int) -> None:
        if status == sqlite3.SQLITE_BUSY and time.monotonic() >= deadline:
            raise locked(path, wait)

    source.backup(target, progress=give_up)


def _write_layers(
    results: Sequence[SceneResult],
    classes: Iterable[str],
    staged: Path,
    path: Path,
    extras: Callable[[sqlite3.Connection], None],
) -> None:
    detections, scenes = detections_frame(results), scenes_frame(results)
    layers = {
        "detections": (detections, geometry_type(detections)),
        "scenes": (scenes, "MultiPolygon"),
    }
    with writing(path):
        for name, (frame, kind) in layers.items():
            # Version 1.4, GDAL's default, makes QGIS 3.22 warn.
            options = {"dataset_options": {"VERSION": "1.2"}, "use_arrow": True}
            frame.to_file(staged, layer=name, driver="GPKG", geometry_type=kind, **options)
    with connected(staged, 0, path) as db, transaction(db):
        for table in tables(db) & {
            "gpkgext_sardet_rows",
            "gpkgext_sardet_scenes",
            "gpkgext_sardet_files",
        }:
            db.execute(f"DROP TABLE {table}")
        stamp_version(db)
        Layers(db).claim_rows("1")
        _add_styles(db, {"detections": detections_style(classes), "scenes": scenes_style()})
        extras(db)


def _add_styles(db: sqlite3.Connection, styles: dict[str, str]) -> None:
    """Ours is the default, unless the analyst has saved a default of their own."""
    db.execute(_STYLES_TABLE)
    db.execute(
        "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier, srs_id) "
        "VALUES ('layer_styles', 'attributes', 'layer_styles', 0)"
    )
    for layer, style in styles.items():
        db.execute(
            "DELETE FROM layer_styles WHERE f_table_name = ? AND styleName = 'sardet'", [layer]
        )
        db.execute(
            "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, "
            "f_geometry_column, styleName, styleQML, styleSLD, useAsDefault, description, owner) "
            "VALUES ('', '', :layer, 'geom', 'sardet', :style, '', NOT EXISTS (SELECT 1 FROM "
            "layer_styles WHERE f_table_name = :layer AND useAsDefault), 'Made by sardet', '')",
            {"layer": layer, "style": style},
        )
