"""A GeoPackage as the SQLite database that it is. GDAL's bindings have no transactions.

Our own tables start with `gpkgext_`, which keeps them out of QGIS's list of layers.
"""

import hashlib
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

import shapely

from sardet_model.errors import SardetError

FORMAT_VERSION = 1
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)


@contextmanager
def connected(path: Path, wait: float, shown: Path | None = None) -> Iterator[sqlite3.Connection]:
    """A connection in autocommit mode. SQLite's errors in the block become one line."""
    try:
        with closing(sqlite3.connect(path, timeout=wait, isolation_level=None)) as db:
            # The triggers of a spatial index call these.
            db.create_function("ST_IsEmpty", 1, lambda blob: blob and blob[3] >> 4 & 1)
            for side, name in enumerate(("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")):
                db.create_function(name, 1, lambda blob, side=side: _bounds(blob)[side])
            db.create_function("sardet_digest", -1, _digest, deterministic=True)
            yield db
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
            raise locked(shown or path, wait) from error
        raise SardetError(f"cannot write {shown or path}: {error}") from error


def locked(path: Path, wait: float) -> SardetError:
    return SardetError(f"{path} is locked by another program, such as QGIS (waited {wait:g} s)")


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def tables(db: sqlite3.Connection) -> set[str]:
    return {
        name.lower()
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    }


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def stamp_version(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE IF NOT EXISTS gpkgext_sardet_format (version INTEGER)")
    db.execute("DELETE FROM gpkgext_sardet_format")
    db.execute("INSERT INTO gpkgext_sardet_format VALUES (?)", [FORMAT_VERSION])


def is_ours(db: sqlite3.Connection, path: Path) -> bool:
    if "gpkgext_sardet_format" not in tables(db):
        return False
    (version,) = db.execute("SELECT max(version) FROM gpkgext_sardet_format").fetchone()
    if version > FORMAT_VERSION:
        raise SardetError(f"{path}: its format {version} needs a newer sardet")
    return True


def to_blob(shape: shapely.Geometry | None) -> bytes | None:
    """GeoPackage's binary form of a shape in WGS 84."""
    if shape is None or shape.is_empty:
        return None
    west, south, east, north = shape.bounds
    return struct.pack("<2sBBi4d", b"GP", 0, 3, 4326, west, east, south, north) + shape.wkb


def from_blob(blob: bytes) -> shapely.Geometry:
    return shapely.from_wkb(_wkb(blob))


def _wkb(blob: bytes) -> bytes:
    return blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :]


@lru_cache(maxsize=1)
def _bounds(blob: bytes) -> tuple[float, ...]:
    return from_blob(blob).bounds


def _digest(geometry: bytes | None, values: str) -> int:
    digest = hashlib.blake2b((_wkb(geometry) if geometry else b"") + values.encode(), digest_size=7)
    return int.from_bytes(digest.digest())
