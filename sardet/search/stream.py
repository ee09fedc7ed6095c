"""A scene as the network sees it: resampled, scaled to grey, and streamed from top to bottom."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from sardet.scene.resampling import plan_resampling
from sardet.scene.scene import Scene
from sardet.search.windows import Strip
from sardet_model.scaling import Scaling, grey_strips

COARSE_SIDE = 2048  # the most cells along a side of the coverage mask and the overview


class Stream:
    """Iterate once. Afterwards `has_data` and `overview` show the whole image, coarsely."""

    def __init__(
        self, scene: Scene, scaling: Scaling, spacing: tuple[float, float] | None, overview: bool
    ) -> None:
        self.scene, self.scaling = scene, scaling
        self.resampling = plan_resampling(scene.width, scene.spacing, spacing, scaling.cell)
        self.height, self.width = self.resampling.height(scene.height), self.resampling.width_out
        wanted = max(self.height, self.width) / COARSE_SIDE
        self.step = int(np.clip(2 ** np.ceil(np.log2(wanted)), 4, scaling.cell))
        self._has_data: list[np.ndarray] = []
        self._overview: list[np.ndarray] | None = [] if overview else None

    @property
    def has_data(self) -> np.ndarray:
        mask = np.vstack(self._has_data)
        # Single dark pixels are 0 too, but only an area of them is nodata.
        return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3))).view(bool)

    @property
    def overview(self) -> np.ndarray | None:
        return np.vstack(self._overview) if self._overview else None

    def __iter__(self) -> Iterator[Strip]:
        if self.scene.radiometry.kind == "display":
            pairs = (
                (x, x if x.dtype == np.uint8 else cv2.convertScaleAbs(x)) for x in self._amplitude()
            )
            yield from self._strips(pairs)
        else:
            yield from self._strips(grey_strips(self._amplitude(), self.scaling))

    def _amplitude(self) -> Iterator[np.ndarray]:
        resampling = self.resampling
        pieces = map(resampling.apply, self.scene.strips(resampling.rows_in))
        while group := list(islice(pieces, self.scaling.cell // resampling.rows_out)):
            yield group[0] if len(group) == 1 else np.vstack(group)

    def _strips(self, pairs: Iterator[tuple[np.ndarray, np.ndarray]]) -> Iterator[Strip]:
        step = self.step
        shrink = step if max(self.height, self.width) > COARSE_SIDE else 1
        for index, (amplitude, grey) in enumerate(pairs):
            rows = np.minimum(np.arange(0, len(grey), step) + step // 2, len(grey) - 1)
            columns = np.minimum(np.arange(0, self.width, step) + step // 2, self.width - 1)
            self._has_data.append(amplitude[rows][:, columns] > 0)
            if self._overview is not None:
                size = (max(self.width // shrink, 1), -(-len(grey) // shrink))
                self._overview.append(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))
            yield Strip(index * self.scaling.cell, amplitude, grey)
