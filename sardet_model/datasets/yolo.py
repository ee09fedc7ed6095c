"""YOLO: a data.yaml that names the classes, and one text file of relative boxes an image."""

from pathlib import Path, PureWindowsPath
from typing import Any

import yaml
from PIL import Image

from sardet_model.datasets.records import (
    Dataset,
    ImageIndex,
    Label,
    number,
    read_lines,
    split_named,
)
from sardet_model.errors import SardetError


def read_yolo(root: Path, index: ImageIndex) -> Dataset | None:
    config = _config(root)
    if config is None:
        return None
    listed = config["names"]
    pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
    names = {float(key): str(name).strip() for key, name in pairs if name}
    dataset = Dataset(root, "YOLO", classes={name: int(key) + 1 for key, name in names.items()})
    splits = {
        PureWindowsPath(line).name: split
        for split in ("test", "val", "train")
        if (listing := root / str(config.get(split))).is_file()
        for line in read_lines(listing)
    }
    for image in index.images:
        parts = image.relative_to(root).parts
        twin = root.joinpath(*("labels" if part == "images" else part for part in parts))
        path = next((p for p in (twin, image) if p.with_suffix(".txt").is_file()), None)
        if path is None:
            dataset.problems["images with no label file, taken as empty"].append(image.name)
        lines = read_lines(path.with_suffix(".txt")) if path else []
        with Image.open(image) as header:
            labels = [_label(line, names, *header.size) for line in lines]
        dataset.add(image, labels, splits.get(image.name) or split_named(*parts[-2::-1]))
    for path in root.glob("**/labels/**/[!.]*.txt"):
        if path.name != "classes.txt" and not index.find(path.stem):
            dataset.note_missing(path.stem)
    return dataset


def _config(root: Path) -> dict[str, Any] | None:
    for path in sorted(root.glob("[!.]*.y*ml")):
        try:
            # Every value stays text, so that a class called `no` or `007` keeps its name.
            config = yaml.load(path.read_bytes(), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise SardetError(f"{path}: not valid YAML ({error})") from error
        if isinstance(config, dict) and "names" in config:
            return config
    return None


def _label(line: str, names: dict[float, str], width: int, height: int) -> Label:
    key, *values = map(number, line.split())
    if len(values) in (4, 5):  # a fifth is the score of a saved prediction
        x, y, across, down = values[:4]
        values = [x - across / 2, y - down / 2, x + across / 2, y + down / 2]
    if len(values) < 4 or len(values) % 2 or not all(-1 <= value <= 2 for value in values):
        return "", 0, 0, 0, 0
    xs, ys = [x * width for x in values[::2]], [y * height for y in values[1::2]]
    return names.get(key, ""), min(xs), min(ys), max(xs), max(ys)
