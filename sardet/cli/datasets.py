"""What `train`, `eval` and `info` share in reading data sets."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sardet.cli.command import log
from sardet_model.errors import SardetError
lazy from sardet.labels.chips import chip_dataset
lazy from sardet.scene.scene import open_scene
lazy from sardet_model.datasets.layouts import read_dataset
lazy from sardet_model.datasets.records import Dataset
lazy from sardet_model.weights import Card

VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".fgb", ".parquet", ".kml")


def is_scene(path: Path) -> bool:
    """Anything but a plain folder."""
    product = path.suffix.lower() == ".safe" or any(
        (path / name).exists() for name in ("manifest.safe", "product.xml")
    )
    return product or (path.is_file() and path.suffix not in (".yaml", ".yml"))


def report_problems(name: str, problems: Mapping[str, list[str]]) -> None:
    for kind, cases in problems.items():
        log.warning("%s: %s: %d (first: %s)", name, kind, len(cases), cases[0])


def read_datasets(
    paths: Sequence[Path],
    truth: Sequence[Path],
    aoi: Path | None,
    card: Card | None,
    rename: Mapping[str, str],
    scratch: Path,
) -> list[Dataset]:
    """Folders, and scenes. A scene's labels follow it, or are the `truth` of its position."""
    vectors = [
        path for path in paths if path.suffix.lower() in VECTOR_SUFFIXES and not path.is_dir()
    ]
    paths, truth = [path for path in paths if path not in vectors], [*vectors, *truth]
    scenes = list(filter(is_scene, paths))
    if len(truth) not in ((1, len(scenes)) if scenes else (0,)):
        raise SardetError(
            f"{(scenes or truth)[0]}: give a data set's folder, or scenes with --truth LABELS "
            "(one file for all, or one for each)"
        )
    datasets = []
    for path in paths:
        if path not in scenes:
            datasets.append(read_dataset(path, rename))
            continue
        labels, folder = truth[scenes.index(path) % len(truth)], scratch / str(len(datasets))
        with open_scene(str(path)) as scene:
            datasets.append(chip_dataset(scene, labels, aoi, card, rename, folder))
    return datasets
