"""Write results to a file, or into a GeoPackage that is already there."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sardet.archive.ledger import Ledger
from sardet.export.database import connected, is_ours, tables, transaction
from sardet.results import SceneResult
from sardet_model.errors import SardetError
lazy from sardet.export.formats import write_file
lazy from sardet.export.frames import detections_frame
lazy from sardet.export.geopackage import write_geopackage
lazy from sardet.export.layers import Layers
lazy from sardet.geography.placing import reprojection


@dataclass(frozen=True)
class Destination:
    path: Path
    suffix: str  # of the file, or of each file in the folder
    is_folder: bool = False
    append: bool = False
    overwrite: bool = False
    wait: float = 30.0


@dataclass(frozen=True)
class Writer:
    """Imports its formats late: a night with nothing new should not load pandas."""

    classes: tuple[str, ...]
    staging: Path
    wait: float

    def write(self, results: list[SceneResult], path: Path, ledger: Ledger | None = None) -> None:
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
    with transaction(db):
        Layers(db).reproject(reprojection(definition))


def put_scene(db: sqlite3.Connection, result: SceneResult | None, obsolete: list[str]) -> None:
    layers = Layers(db)
    for scene_id in obsolete:
        layers.remove(scene_id, result.row["scene_id"] if result else None)
    if result:
        layers.put(result)
