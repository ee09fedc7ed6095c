"""Writing a file all or nothing."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

STAGING_PREFIX = ".sardet-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only if the block succeeds."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=path.parent) as folder:
        staged = Path(folder) / path.name
        yield staged
        with staged.open("r+b") as file:
            os.fsync(file.fileno())
        staged.replace(path)
