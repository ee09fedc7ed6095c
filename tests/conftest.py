import os
from pathlib import Path

import pytest
from helpers import write
from hypothesis import settings
from simulate_scene import simulate

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """Real images and products."""
    folder = Path(os.environ.get("SARDET_TEST_DATA", "/nonexistent"))
    if not (folder / "products").is_dir():
        pytest.skip("set SARDET_TEST_DATA to the folder of real data")
    return folder


@pytest.fixture(scope="session")
def pixels():
    return simulate()


@pytest.fixture(scope="session")
def scene(pixels, tmp_path_factory):
    return write(tmp_path_factory.mktemp("scene") / "scene.tif", pixels)
