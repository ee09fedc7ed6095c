"""Recognise a data set by its layout, and bring its class names and splits into our terms."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sardet_model.boxes import area
from sardet_model.datasets.coco import read_coco
from sardet_model.datasets.dota import read_dota
from sardet_model.datasets.records import Dataset, ImageIndex, files_under
from sardet_model.datasets.splits import split_at_random
from sardet_model.datasets.voc import read_voc
from sardet_model.datasets.yolo import read_yolo
from sardet_model.errors import SardetError

MSAR_NAMES = {
    "船只": "ship",
    "船": "ship",
    "飞机": "aircraft",
    "桥梁": "bridge",
    "油罐": "oil_tank",
}
KNOWN_CLASSES = ("ship", "aircraft", "bridge", "oil_tank")
SSDD_IMAGES = 1160


def read_dataset(path: Path, rename: Mapping[str, str] | None = None) -> Dataset:
    """Read a folder. `rename` maps class names to new ones; an empty new name drops the class."""
    path = path.parent if path.suffix in (".yaml", ".yml") and path.is_file() else path
    if not path.is_dir():
        raise SardetError(f"{path}: no such data set folder")
    dataset = _read_layout(_boxes_folder(path))
    dataset.path = path
    _check_images(dataset)
    names = {name for record in dataset.records for name in record.names if name}
    if names & MSAR_NAMES.keys():
        _as_msar(dataset, names)
    elif _is_bare_ssdd(dataset):
        for record in dataset.records:
            record.split = "test" if record.image.stem[-1] in "19" else "train"
    finish(dataset, rename or {})
    return dataset


def class_name(name: str, rename: Mapping[str, str]) -> str:
    """Our spelling of a known class, such as "Oil Tank" or MSAR's; then the user's renaming."""
    ours = name.lower().replace(" ", "_").replace("-", "_")
    ours = ours if ours in KNOWN_CLASSES else MSAR_NAMES.get(name, name)
    return rename.get(name, rename.get(ours, ours))


def finish(dataset: Dataset, rename: Mapping[str, str]) -> None:
    """Give the classes their final names and ids, and every image an id."""
    renamed = partial(class_name, rename=rename)
    for record in dataset.records:
        names = [renamed(name) for name in record.names]
        record.boxes = record.boxes[[bool(name) for name in names]].reshape(-1, 4)
        record.names = [name for name in names if name]
        record.ignored = [(renamed(label[0]), *label[1:]) for label in record.ignored]
    used = Counter(name for record in dataset.records for name in record.names)
    dataset.classes = {renamed(name): key for name, key in dataset.classes.items() if renamed(name)}
    for name in in_order(set(used) - dataset.classes.keys()):
        dataset.classes[name] = max(dataset.classes.values(), default=0) + 1
    stems = [record.image.stem for record in dataset.records]
    numbered = len({int(stem) for stem in stems if stem.isdecimal()}) == len(stems)
    for position, record in enumerate(dataset.records, 1):
        if record.image_id is None:
            record.image_id = int(record.image.stem) if numbered else position


def in_order(names: set[str]) -> list[str]:
    """Our four classes in their usual order, then the rest by name."""
    return [name for name in KNOWN_CLASSES if name in names] + sorted(names - set(KNOWN_CLASSES))


def _boxes_folder(path: Path) -> Path:
    """Official SSDD repeats its images in several styles; one of them is enough."""
    for pattern in ("coco_style", "BBox_SSDD/coco_style", "*/BBox_SSDD/coco_style"):
        for folder in path.glob(pattern):
            return folder
    return path


def _read_layout(root: Path) -> Dataset:
    index = ImageIndex(root)
    if not index.images:
        raise SardetError(f"{root}: no images in this folder")
    try:
        for reader in (read_yolo, read_coco, read_voc, read_dota):
            if (dataset := reader(root, index)) is not None:
                if not dataset.records:
                    kind, cases = next(iter(dataset.problems.items()))
                    raise SardetError(f"{root}: no usable labels; {kind}: {cases[0]}")
                return dataset
    except UnicodeDecodeError as error:
        raise SardetError(f"{root}: a label file is not UTF-8 text; save it as UTF-8") from error
    # Labels that we cannot read must not turn their images into examples of background.
    for path in files_under(root, {".txt", ".json", ".csv", ".geojson", ".gpkg", ".shp"}):
        if index.find(path.stem) or not path.stem.lower().startswith(("readme", "licen")):
            raise SardetError(
                f"{path}: looks like labels, but not COCO, VOC, DOTA or YOLO with a data.yaml"
            )
    dataset = Dataset(root, "negatives")
    for image in index.images:
        dataset.add(image, [])
    return dataset


def _check_images(dataset: Dataset) -> None:
    """Headers only, so that a broken file is reported now and not an hour into training."""
    readable = []
    for record in dataset.records:
        if not cv2.haveImageReader(str(record.image)):
            dataset.problems["unreadable images, left out"].append(record.image.name)
            continue
        readable.append(record)
        with suppress(OSError, Image.DecompressionBombError), Image.open(record.image) as header:
            for position in np.flatnonzero(area(record.boxes.clip(0, header.size * 2)) == 0):
                dataset.problems["boxes outside their image, left out"].append(record.image.name)
                record.names[position] = ""
    if not readable:
        raise SardetError(f"{dataset.path}: none of its images can be read")
    dataset.records = readable


def _as_msar(dataset: Dataset, names: set[str]) -> None:
    dataset.layout = "MSAR-1.0"
    strays = names - MSAR_NAMES.keys() - set(KNOWN_CLASSES)
    for record in dataset.records:
        for position, name in enumerate(record.names):
            if name in strays:
                dataset.problems[f"boxes of the stray class {name!r}, left out"].append(
                    record.image.name
                )
                record.names[position] = ""
    if not any(record.split for record in dataset.records):
        split_at_random(dataset.records, {"test": 0.1, "val": 0.2})


def _is_bare_ssdd(dataset: Dataset) -> bool:
    stems = {record.image.stem for record in dataset.records if not record.split}
    return stems == {f"{number:06}" for number in range(1, SSDD_IMAGES + 1)}
