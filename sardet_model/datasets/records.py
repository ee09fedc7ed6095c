"""The one form that every data set layout is read into."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp"}

Label = tuple[str, float, float, float, float]  # class, then xmin, ymin, xmax, ymax in pixels


@dataclass
class Record:
    """One image. `boxes` (N, 4) are xyxy from its outer corner, and `names` their classes."""

    image: Path
    boxes: np.ndarray
    names: list[str]
    split: str = ""  # the publisher's; empty when there is none
    subset: str = ""
    image_id: int | str | None = None
    ignored: list[Label] = field(default_factory=list)  # crowd regions, which count neither way
    outlines: list[np.ndarray] = field(default_factory=list)  # polygons (N, 2), in no order


@dataclass
class Dataset:
    """Labelled images. `classes` maps the classes that it labels to their COCO category ids."""

    path: Path
    layout: str
    records: list[Record] = field(default_factory=list)
    classes: dict[str, int] = field(default_factory=dict)
    problems: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def name(self) -> str:
        return self.path.resolve().name

    def add(self, image: Path, labels: Iterable[Label], split: str = "") -> Record:
        """Add an image, noting each box that had to be repaired or left out."""
        boxes, names = [], []
        for name, x0, y0, x1, y1 in labels:
            if not np.isfinite([x0, y0, x1, y1]).all() or x0 == x1 or y0 == y1 or not name:
                self.problems["empty or unreadable boxes, left out"].append(image.name)
                continue
            if x0 > x1 or y0 > y1:
                self.problems["boxes with swapped corners, repaired"].append(image.name)
            boxes.append((min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)))
            names.append(name)
        self.records.append(Record(image, np.array(boxes).reshape(-1, 4), names, split))
        return self.records[-1]

    def note_missing(self, name: str) -> None:
        self.problems["labelled images that are missing"].append(name)


def files_under(folder: Path, suffixes: set[str]) -> list[Path]:
    """Files at any depth, less hidden ones such as the `._name` twins that macOS leaves."""
    found: list[Path] = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__MACOSX")):
            continue
        if path.suffix.lower() in suffixes:
            found.append(path)
        elif path.is_dir():
            found += files_under(path, suffixes)
    return found


class ImageIndex:
    """Finds the image that a label file means, wherever under the root it lies."""

    def __init__(self, root: Path) -> None:
        self.images = files_under(root, IMAGE_SUFFIXES)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in self.images:
            self._by_stem[image.stem].append(image)

    def find(self, stem: str, *near: str) -> Path | None:
        """Of the images called `stem`, the one whose path has most of the folder names `near`."""
        return max(
            self._by_stem.get(stem, ()),
            key=lambda image: (len(set(near) & set(image.parts)), -len(image.parts)),
            default=None,
        )


def split_named(*names: str) -> str:
    """The split that the first telling file or folder name stands for."""
    for name in names:
        for word, split in (("train", "train"), ("val", "val"), ("test", "test")):
            if any(part.startswith(word) for part in name.lower().replace("-", "_").split("_")):
                return split
    return ""


def subset_named(name: str) -> str:
    return next((word for word in ("inshore", "offshore") if word in name.lower()), "")


def number(text: object) -> float:
    """A coordinate as label files spell it; NaN, which `Dataset.add` reports, if it is none."""
    try:
        return float(str(text))
    except ValueError:
        return float("nan")


def polygons(runs: Iterable[Iterable[object]]) -> list[np.ndarray]:
    """Runs of x, y, x, y as polygons (N, 2). They only refine boxes, so broken ones are dropped."""
    values = (np.array([*map(number, run)], np.float32) for run in runs)
    return [
        v.reshape(-1, 2) for v in values if len(v) >= 6 and len(v) % 2 == 0 and np.isfinite(v).all()
    ]


def read_lines(path: Path) -> list[str]:
    lines = path.read_text("utf-8-sig").splitlines()
    return [line.strip() for line in lines if line.strip()]
