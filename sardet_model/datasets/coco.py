"""COCO JSON: one file a split. HRSID, SSDD and SARDet-100K ship like this."""

import json
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any

from sardet_model.datasets.records import (
    Dataset,
    ImageIndex,
    Label,
    files_under,
    number,
    polygons,
    split_named,
    subset_named,
)
from sardet_model.errors import SardetError


def read_coco(root: Path, index: ImageIndex) -> Dataset | None:
    dataset = Dataset(root, "COCO")
    subsets: dict[str, str] = {}
    seen: set[Path] = set()
    # A file of all the images, such as HRSID's train_test2017.json, yields to the splits' files.
    for path in sorted(files_under(root, {".json"}), key=lambda path: not _split(path, root)):
        try:
            content = json.loads(path.read_bytes())
            if not isinstance(content, dict) or "images" not in content:
                continue
            if subset := subset_named(path.stem):
                subsets.update({_stem(image): subset for image in content["images"]})
            else:
                _add_file(dataset, path, content, index, seen)
        except (KeyError, TypeError, ValueError) as error:
            raise SardetError(f"{path}: not valid COCO JSON ({error!r})") from error
    for record in dataset.records:
        record.subset = subsets.get(record.image.stem, "")
    return dataset if dataset.records or dataset.problems else None


def _key(value: object) -> str:
    """An id, whether it was written 7, 7.0 or "7"."""
    return str(value).strip().removesuffix(".0")


def _stem(image: dict[str, Any]) -> str:
    return PureWindowsPath(image["file_name"]).stem


def _split(path: Path, root: Path) -> str:
    both = "train" in path.stem and "test" in path.stem
    return "" if both else split_named(path.stem, *path.relative_to(root).parts[-2::-1])


def _add_file(
    dataset: Dataset, path: Path, content: dict[str, Any], index: ImageIndex, seen: set[Path]
) -> None:
    names = {_key(entry["id"]): str(entry["name"] or "").strip() for entry in content["categories"]}
    dataset.classes.update({name: int(key) for key, name in names.items() if name})
    labels: dict[tuple[str, bool], list[Label]] = defaultdict(list)
    outlines: dict[str, list[list[object]]] = defaultdict(list)
    known = {_key(image["id"]) for image in content["images"]}
    for entry in content.get("annotations") or []:
        if _key(entry["image_id"]) not in known:
            dataset.problems["boxes of unlisted images, left out"].append(_key(entry["image_id"]))
        box = entry.get("bbox") or ()
        x, y, width, height = map(number, box if len(box) == 4 else [None] * 4)
        label = names.get(_key(entry["category_id"]), ""), x, y, x + width, y + height
        labels[_key(entry["image_id"]), entry.get("iscrowd") in (1, "1")].append(label)
        if isinstance(parts := entry.get("segmentation"), list):  # and not a run-length mask
            outlines[_key(entry["image_id"])] += [p for p in parts if isinstance(p, list)]
    split = _split(path, dataset.path)
    for entry in content["images"]:
        near = (*path.parts, path.stem, split, *PureWindowsPath(entry["file_name"]).parts)
        image = index.find(_stem(entry), *near)
        if image is None:
            dataset.note_missing(entry["file_name"])
        elif split or image not in seen:
            seen.add(image)
            record = dataset.add(image, labels[_key(entry["id"]), False], split)
            record.image_id, record.ignored = entry["id"], labels[_key(entry["id"]), True]
            record.outlines = polygons(outlines[_key(entry["id"])])
