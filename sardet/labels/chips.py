"""Cut a labelled scene into the images that training reads, scaled exactly as detection scales."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
import shapely
from rasterio import features
from rasterio.transform import Affine

from sardet.labels.reading import read_labels
from sardet.scene.scene import Scene
from sardet.search.stream import Stream
from sardet.search.windows import Grid, window_rows
from sardet_model.boxes import area
from sardet_model.datasets.layouts import finish
from sardet_model.datasets.records import Dataset
from sardet_model.errors import SardetError
from sardet_model.scaling import Scaling
from sardet_model.weights import Card

CHIP, OVERLAP = 384, 32
LEAST_VISIBLE = 0.5


def chip_dataset(
    scene: Scene,
    labels_path: Path,
    aoi: Path | None,
    card: Card | None,
    rename: Mapping[str, str],
    folder: Path,
) -> Dataset:
    """Write the chips into `folder`. `card` is that of the weights that training starts from."""
    labels = read_labels(scene, labels_path, aoi)
    if len(labels.boxes) and not area(labels.boxes).any():
        raise SardetError(f"{labels_path} holds points; training needs a box around each target")
    stream = Stream(
        scene, card.scaling if card else Scaling(), card.spacing if card else None, False
    )
    factors = np.tile(stream.resampling.factors, 2)
    boxes, names = labels.boxes / factors, np.array(labels.names, object)
    dataset = Dataset(Path(scene.name), "scene with vector labels")
    dataset.problems.update(labels.problems)
    for name in names[area(boxes) == 0]:
        dataset.problems["labels that are points, left out"].append(name)
    boxes, names = boxes[area(boxes) > 0], names[area(boxes) > 0]
    grid = Grid(stream.height, stream.width, CHIP, OVERLAP)
    folder.mkdir(parents=True)
    for rows in window_rows(stream, grid):
        for window in grid.row(rows.top):
            grey, corners = rows.grey(window), np.array(window)
            if labels.area is not None:  # what was not reviewed becomes nodata
                part = shapely.clip_by_rect(labels.area, *corners * factors)
                place = Affine.scale(*factors[:2]) * Affine.translation(*window[:2])
                grey *= not part.is_empty and features.geometry_mask(
                    [part], grey.shape, place, invert=True
                )
            if not grey.any():
                continue
            cut = (boxes - corners[[0, 1, 0, 1]]).clip(0, grey.shape[::-1] * 2)
            visible = area(cut) / area(boxes)
            seen = [
                (name, *box) for name, box in zip(names[visible > 0], cut[visible > 0], strict=True)
            ]
            whole = visible[visible > 0] >= LEAST_VISIBLE
            path = folder / f"{window[1]}-{window[0]}.png"
            path.write_bytes(cv2.imencode(".png", grey)[1].tobytes())
            record = dataset.add(
                path, [label for label, keep in zip(seen, whole, strict=True) if keep]
            )
            record.ignored = [label for label, keep in zip(seen, whole, strict=True) if not keep]
    finish(dataset, rename)
    return dataset
