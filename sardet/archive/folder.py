"""An output folder: one file a scene, and an index of what is done."""

import re
import sqlite3
from pathlib import Path

from sardet.archive.ledger import Ledger
from sardet.archive.writer import Destination, Writer, put_scene
from sardet.export.database import is_ours, stamp_version, transaction
from sardet.results import SceneResult


class Folder:
    """A file is written before the index says so; after a kill between them it is written again."""

    def __init__(self, db: sqlite3.Connection, destination: Destination, writer: Writer) -> None:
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
                put_scene(db, result, obsolete)
        else:
            self._writer.write([result], path)
        for old in earlier if path.suffix != ".gpkg" else ():
            for part in old.parent.iterdir() if path.suffix == ".shp" else [old]:
                if part.stem == old.stem:
                    part.unlink()
