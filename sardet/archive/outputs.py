"""Where a run's results go: one new file, a GeoPackage that grows, or a file a scene."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sardet.archive.ledger import Ledger
from sardet.export.database import connected, is_ours, stamp_version, tables, transaction
from sardet.export.staging import claimed
from sardet.results import SceneResult
from sardet_model.errors import SardetError

INDEX = ".sardet-index.sqlite"


@dataclass(frozen=True)
class Destination:
    path: Path
    suffix: str  # of the file, or of each file in the folder
    is_folder: bool = False
    append: bool = False
    overwrite: bool = False
    wait: float = 30.0


class Output(Protocol):
    ledger: Ledger

    def commit(self, result: SceneResult | None, obsolete: list[str]) -> None:
        """Keep a result and the ledger's changes, and drop the `obsolete` scenes, as one step."""


class Collected:
    """Holds results until the run ends."""

    def __init__(self) -> None:
        self.ledger = Ledger()
        self.results: list[SceneResult] = []

    def commit(self, result: SceneResult | None, obsolete: list[str]) -> None:
        self.results += [result] if result else []


@contextmanager
def open_output(destination: Destination, classes: tuple[str, ...]) -> Iterator[Output]:
    """Refuses at once what it could not write at the end."""
    path = destination.path.resolve()
    if destination.is_folder:
        path.mkdir(exist_ok=True)
        path /= INDEX
    with claimed(path, destination.wait) as staging:
        _check_writable(destination, path)
        writer = _Writer(classes, staging, destination.wait)
        if destination.is_folder:
            with connected(path, destination.wait) as db:
                folder = _Folder(db, destination, writer)
                yield folder
            if not (folder.ledger.scenes or destination.append):
                path.unlink()
        elif destination.append:
            with writer.appending(path) as db:
                yield _Growing(db)
        else:
            collected = Collected()
            yield collected
            if any(result.identity for result in collected.results):
                writer.write(collected.results, path, collected.ledger)


def _check_writable(destination: Destination, path: Path) -> None:
    # A .prj or .qml of the same name may belong to the scene itself.
    is_shapefile = path.suffix.lower() == ".shp"
    parts = [path.with_suffix(part) for part in (".dbf", ".shx", ".prj", ".qml") if is_shapefile]
    taken = next((part for part in (path, *parts) if part.exists()), None)
    if taken and not (destination.overwrite or destination.append):
        grows = destination.is_folder or destination.suffix == ".gpkg"
        raise SardetError(
            f"{destination.path if taken == path else taken} exists; use --overwrite to replace it"
            + " or --append to add to it" * grows
        )
    if taken and not (taken.is_file() and os.access(taken, os.W_OK)):
        raise SardetError(f"cannot write {destination.path}: it is not a writable file")


@dataclass(frozen=True)
class _Writer:
    """Imports its formats late: a night with nothing new should not load pandas."""

    classes: tuple[str, ...]
    staging: Path
    wait: float

    def write(self, results: list[SceneResult], path: Path, ledger: Ledger | None = None) -> None:
        from sardet.export.formats import write_file
        from sardet.export.frames import detections_frame
        from sardet.export.geopackage import write_geopackage

        if path.suffix.lower() == ".gpkg":
            extras = (ledger or Ledger()).save
            write_geopackage(results, self.classes, path, self.staging, self.wait, extras)
        else:
            write_file(detections_frame(results), path, self.staging)

    @contextmanager
    def appending(self, path: Path) -> Iterator[sqlite3.Connection]:
        """The GeoPackage at `path`, with our layers in it and in WGS 84."""
        names: set[str] = set()
        if path.exists():
            with connected(path, self.wait) as db:
                names = tables(db) & {"detections", "scenes"}
                if names and not (len(names) == 2 and is_ours(db, path)):
                    raise SardetError(
                        f"{path}: its layer {min(names)} is not part of a whole sardet output, so "
                        "it cannot be appended to"
                    )
        if not names:
            self.write([], path)
        with connected(path, self.wait) as db:
            _to_degrees(db, path)
            yield db


def _to_degrees(db: sqlite3.Connection, path: Path) -> None:
    """A first run on one scene, without --append, wrote in that scene's CRS."""
    code, definition = db.execute(
        "SELECT srs_id, definition FROM gpkg_geometry_columns JOIN gpkg_spatial_ref_sys "
        "USING (srs_id) WHERE table_name = 'detections'"
    ).fetchone()
    if code == 4326:
        return
    if definition == "undefined" or definition.startswith("LOCAL_CS"):
        raise SardetError(f"{path} has no CRS, so it cannot be appended to")
    from sardet.export.layers import Layers
    from sardet.geography.placing import reprojection

    with transaction(db):
        Layers(db).reproject(reprojection(definition))


def _put(db: sqlite3.Connection, result: SceneResult | None, obsolete: list[str]) -> None:
    from sardet.export.layers import Layers

    layers = Layers(db)
    for scene_id in obsolete:
        layers.remove(scene_id, result.row["scene_id"] if result else None)
    if result:
        layers.put(result)


class _Growing:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self.ledger = db, Ledger(db)

    def commit(self, result: SceneResult | None, obsolete: list[str]) -> None:
        with transaction(self._db):
            _put(self._db, result, obsolete)
            self.ledger.save(self._db)


class _Folder:
    """A file is written before the index says so; after a kill between them it is written again."""

    def __init__(self, db: sqlite3.Connection, destination: Destination, writer: _Writer) -> None:
        self._db, self._destination, self._writer = db, destination, writer
        with transaction(db):
            if not is_ours(db, destination.path):
                stamp_version(db)
            self.ledger = Ledger(db)
        self._paths = {key: self._path(done.name, key) for key, done in self.ledger.scenes.items()}
        present = {path.name for path in destination.path.iterdir()}
        for scene_id, path in self._paths.items():
            if path.name not in present:
                self.ledger.forget_scene(scene_id)

    def _path(self, name: str, scene_id: str) -> Path:
        safe = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name).encode()[:180].decode(errors="ignore")
        return (
            self._destination.path / f"{safe.lstrip('.')}_{scene_id[:10]}{self._destination.suffix}"
        )

    def commit(self, result: SceneResult | None, obsolete: list[str]) -> None:
        if result and result.identity:
            scene_id = result.identity.scene_id
            path = self._path(result.row["scene"], scene_id)
            earlier = [self._paths.pop(key) for key in (*obsolete, scene_id) if key in self._paths]
            earlier = [old for old in earlier if old != path and old.exists()]
            self._write(result, path, earlier, obsolete)
            self._paths[scene_id] = path
        with transaction(self._db):
            self.ledger.save(self._db)

    def _write(
        self, result: SceneResult, path: Path, earlier: list[Path], obsolete: list[str]
    ) -> None:
        keeps_edits = path.suffix == ".gpkg" and self._destination.append
        if path.suffix == ".gpkg" and earlier and not path.exists():
            earlier.pop().rename(path)
        if keeps_edits and path.exists() and result.crs:
            with self._writer.appending(path) as db, transaction(db):
                _put(db, result, obsolete)
        else:
            self._writer.write([result], path)
        for old in earlier if path.suffix != ".gpkg" else ():
            for part in old.parent.iterdir() if path.suffix == ".shp" else [old]:
                if part.stem == old.stem:
                    part.unlink()
