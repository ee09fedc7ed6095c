"""DOTA: one text file an image, a line of four corners and a class for each target."""

from pathlib import Path

from sardet_model.datasets.records import (
    Dataset,
    ImageIndex,
    Label,
    files_under,
    number,
    polygons,
    read_lines,
    split_named,
)

LABEL_FOLDERS = {"labeltxt", "annfiles"}
HEADERS = ("imagesource:", "gsd:")


def read_dota(root: Path, index: ImageIndex) -> Dataset | None:
    texts = files_under(root, {".txt"})
    files = [path for path in texts if path.parent.name.lower() in LABEL_FOLDERS] or [
        path for path in texts if index.find(path.stem) and _has_corners(path)
    ]
    dataset = Dataset(root, "DOTA")
    for path in files:
        image = index.find(path.stem, *path.parts)
        if image is None:
            dataset.note_missing(path.stem)
        else:
            split = split_named(*path.relative_to(root).parts[-2::-1])
            rows = _rows(path)
            record = dataset.add(image, map(_label, rows), split)
            record.outlines = polygons(row[:8] for row in rows)
    return dataset if any(record.names for record in dataset.records) else None


def _rows(path: Path) -> list[list[str]]:
    return [line.split() for line in read_lines(path) if not line.startswith(HEADERS)]


def _has_corners(path: Path) -> bool:
    return all(len(row) in (9, 10) for row in _rows(path))


def _label(row: list[str]) -> Label:
    corners = [number(word) for word in row[:8]]
    if len(row) < 9 or any(value != value for value in corners):
        return "", 0, 0, 0, 0
    return row[8], min(corners[::2]), min(corners[1::2]), max(corners[::2]), max(corners[1::2])
