"""Files that are slow to derive and quick to keep: the CPU engine and the coastline index."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from sardet_model.files import replacing


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """The cache's file `name`. If it is absent, one process builds it while the others wait."""
    path = cache_folder() / name
    if not path.exists():
        with FileLock(path.with_name(f"{name}.lock")):
            if not path.exists():
                with replacing(path) as staged:
                    build(staged)
    return path


@cache
def cache_folder() -> Path:
    """The user's cache, or for a cron user with no home, a private folder among the temporary."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    shared = Path(tempfile.gettempdir()) / f"sardet-cache-{user}"
    for folder in (Path(os.environ.get("SARDET_CACHE") or user_cache_path("sardet")), shared):
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        # Anyone could have made the shared one first, and put another network in it.
        if folder != shared or folder.lstat().st_uid == user:
            return folder
    private = tempfile.mkdtemp(prefix="sardet-")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    return Path(private)
