"""What an output has done: which file held which scene, and what each scene was."""

import sqlite3
from collections import defaultdict
from typing import NamedTuple

from sardet.results import Identity

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS gpkgext_sardet_files (key TEXT PRIMARY KEY, signature TEXT, "
    "scene_id TEXT, failed INTEGER)",
    "CREATE TABLE IF NOT EXISTS gpkgext_sardet_scenes (scene_id TEXT PRIMARY KEY, "
    "acquisition TEXT, checksum TEXT, band TEXT, time TEXT, name TEXT, recipe TEXT)",
)


class File(NamedTuple):
    signature: str
    scene_id: str | None  # the last scene that was read from it
    failed: bool


class Done(NamedTuple):
    identity: Identity
    name: str
    recipe: str  # a digest of the weights and settings


class Ledger:
    """Kept in memory. `save` writes what changed, in the transaction that writes the results."""

    def __init__(self, db: sqlite3.Connection | None = None) -> None:
        self.files: dict[str, File] = {}
        self.scenes: dict[str, Done] = {}
        self.acquisitions: set[str] = set()
        self._keys_of: dict[str | None, set[str]] = defaultdict(set)
        self._changed_files: set[str] = set()
        self._changed_scenes: set[str] = set()
        if db:
            self.save(db)
            for key, *file in db.execute("SELECT * FROM gpkgext_sardet_files"):
                self.put_file(key, File(*file))
            for *identity, name, recipe in db.execute("SELECT * FROM gpkgext_sardet_scenes"):
                self.put_scene(Done(Identity(*identity), name, recipe))
            self._changed_files, self._changed_scenes = set(), set()

    def put_file(self, key: str, file: File) -> None:
        if old := self.files.get(key):
            self._keys_of[old.scene_id].discard(key)
        self.files[key] = file
        self._keys_of[file.scene_id].add(key)
        self._changed_files.add(key)

    def put_scene(self, done: Done) -> None:
        self.scenes[done.identity.scene_id] = done
        self.acquisitions.add(done.identity.acquisition)
        self._changed_scenes.add(done.identity.scene_id)

    def forget_scene(self, scene_id: str) -> None:
        del self.scenes[scene_id]
        self._changed_scenes.add(scene_id)

    def keys_of(self, scene_id: str) -> set[str]:
        return self._keys_of[scene_id]

    def save(self, db: sqlite3.Connection) -> None:
        for statement in _SCHEMA:
            db.execute(statement)
        files = [(key, *self.files[key]) for key in self._changed_files]
        db.executemany("REPLACE INTO gpkgext_sardet_files VALUES (?, ?, ?, ?)", files)
        for scene_id in self._changed_scenes:
            db.execute("DELETE FROM gpkgext_sardet_scenes WHERE scene_id = ?", [scene_id])
            if done := self.scenes.get(scene_id):
                row = (*done.identity, done.name, done.recipe)
                db.execute("INSERT INTO gpkgext_sardet_scenes VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        self._changed_files, self._changed_scenes = set(), set()
