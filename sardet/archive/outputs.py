"""Where a run's results go: one new file, a GeoPackage that grows, or a file a scene."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from sardet.archive.folder import Folder
from sardet.archive.ledger import Ledger
from sardet.archive.writer import Destination, Writer, put_scene
from sardet.export.database import connected, transaction
from sardet.export.staging import claimed
from sardet.results import SceneResult
from sardet_model.errors import SardetError

INDEX = ".sardet-index.sqlite"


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
        writer = Writer(classes, staging, destination.wait)
        if destination.is_folder:
            with connected(path, destination.wait) as db:
                folder = Folder(db, destination, writer)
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


class _Growing:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self.ledger = db, Ledger(db)

    def commit(self, result: SceneResult | None, obsolete: list[str]) -> None:
        with transaction(self._db):
            put_scene(self._db, result, obsolete)
            self.ledger.save(self._db)
