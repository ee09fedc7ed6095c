"""One writer at a time for an output, and a place beside it to prepare files in."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sardet_model.errors import SardetError


@contextmanager
def claimed(path: Path, wait: float) -> Iterator[Path]:
    """Lock `path` against other runs and yield an empty folder. The lock dies with the process."""
    if not path.parent.is_dir():
        raise SardetError(f"cannot write {path}: the folder {path.parent} does not exist")
    folder = path.with_name(f".{path.name}.staging")
    lock = FileLock(path.with_name(f".{path.name}.lock"), wait)
    try:
        lock.acquire()
    except Timeout as error:
        raise SardetError(
            f"{path}: another sardet run is writing it (waited {wait:g} s)"
        ) from error
    except OSError as error:
        raise SardetError(f"cannot write {path}: {error.strerror}") from error
    try:
        shutil.rmtree(folder, ignore_errors=True)  # what a killed run left
        folder.mkdir()
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
