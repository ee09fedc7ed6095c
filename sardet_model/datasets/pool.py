"""The training images, drawn at random through a cache of bounded size."""

from dataclasses import dataclass

import cv2
import numpy as np
from cachetools import LRUCache

from sardet_model.datasets.images import read_grey
from sardet_model.datasets.outlines import drawn_outlines, echo_outline
from sardet_model.datasets.records import Dataset, Record
from sardet_model.scaling import Scaling

CACHE_BYTES = 512 << 20
MOST_NEGATIVES = 0.1  # share of draws, however many negatives there are
MOST_EMPTY = 0.5  # draws of a labelled set's empty images, to each draw of another
PLAIN_KEPT = 0.4  # open sea is learnt early, so most draws of it are passed over
USUAL_LENGTH = 40  # pixels
MOST_HARD = 0.4  # share of draws; a few hard places get less, or they would be learnt by heart
HARD_POWER = 0.8  # an image's odds grow as this power of its number of hard places


@dataclass(frozen=True)
class Picture:
    """A decoded training image. `taught` (classes,) marks the classes that its set labels."""

    grey: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray  # -1 marks a region that counts neither way
    taught: np.ndarray
    level: float  # grey of the background
    cluttered: bool  # has bright things besides its targets, such as a shore
    negative: bool
    outlines: list[np.ndarray]  # one a box
    outlined: bool  # they were drawn, and not guessed from the echoes


def land_grey(level: float) -> float:
    """The mean grey above which a patch is not open water, where that has `level`."""
    return 1.6 * level + 15


def land_cells(coarse: np.ndarray, level: float, boxes: np.ndarray) -> np.ndarray:
    """Which cells of a `coarse` image are neither water nor near `boxes`, given in cells."""
    land = coarse > land_grey(level)
    for x0, y0, x1, y1 in (boxes + np.array([-1, -1, 2, 2])).clip(0).astype(int):
        land[y0:y1, x0:x1] = False
    return land


def rarity(boxes: np.ndarray) -> np.ndarray:
    """How much each target is favoured: crops cut or shrink long ones, so few are seen whole."""
    return ((boxes[:, 2:] - boxes[:, :2]).max(1) / USUAL_LENGTH).clip(1, 4)


class Pool:
    def __init__(
        self, sets: list[tuple[Dataset, list[Record]]], classes: list[str], scaling: Scaling
    ) -> None:
        self.classes, self.scaling = classes, scaling
        self.ship = [*classes, "ship"].index("ship")  # past the last label, if there are none
        self._entries = [(dataset, record) for dataset, records in sets for record in records]
        self._cache: LRUCache[int, Picture] = LRUCache(CACHE_BYTES, _size)
        negative = np.array([not dataset.classes for dataset, _ in self._entries])
        self._negatives = np.flatnonzero(negative)
        self._negative_share = min(negative.mean(), MOST_NEGATIVES)
        counts = np.array([(rarity(record.boxes) ** 2).sum() for _, record in self._entries])
        weights, empty = np.sqrt(counts.clip(0.5, 64)) * ~negative, (counts == 0) & ~negative
        if empty.any() and counts.any():  # the chips of a whole scene are nearly all empty
            weights[empty] *= min(MOST_EMPTY * weights[counts > 0].sum() / weights[empty].sum(), 1)
        self._cumulative = np.cumsum(weights)
        self.dwell_on({})

    def __len__(self) -> int:
        return len(self._entries)

    def dwell_on(self, places: dict[int, list[list[float]]]) -> None:
        """Set the hard places: boxes, by the index of their image."""
        self._hard = list(places.items())
        self._hard_cumulative = np.power([0, *map(len, places.values())], HARD_POWER).cumsum()

    def place(self, rng: np.random.Generator) -> tuple[Picture, np.ndarray | None]:
        """An image and, most times, a box to look at: a hard place or one of its targets."""
        if rng.random() < self._negative_share and (negative := self.negative(rng)):
            return negative, None
        if hard := self._hard_place(rng):
            return hard
        picture = self._any_picture(rng)
        if not len(picture.boxes) or rng.random() > 0.8:
            return picture, None
        odds = rarity(picture.boxes)
        return picture, rng.choice(picture.boxes, p=odds / odds.sum())

    def _hard_place(self, rng: np.random.Generator) -> tuple[Picture, np.ndarray] | None:
        """For some of the draws, an image and a box in it."""
        total = self._hard_cumulative[-1]
        if not total or rng.random() > min(total / len(self), MOST_HARD):
            return None
        index, boxes = self._hard[self._hard_cumulative[1:].searchsorted(rng.random() * total)]
        return self.picture(index), rng.choice(boxes)

    def _any_picture(self, rng: np.random.Generator) -> Picture:
        """Cluttered images, and those with many or long targets, come more often."""
        while True:
            picture = self.labelled(rng)
            if picture.cluttered or rng.random() < PLAIN_KEPT:
                return picture

    def labelled(self, rng: np.random.Generator) -> Picture:
        return self.picture(int(self._cumulative.searchsorted(rng.random() * self._cumulative[-1])))

    def negative(self, rng: np.random.Generator) -> Picture | None:
        return self.picture(int(rng.choice(self._negatives))) if len(self._negatives) else None

    def picture(self, index: int) -> Picture:
        if (picture := self._cache.get(index)) is None:
            picture = self._decode(*self._entries[index])
            if _size(picture) <= CACHE_BYTES:
                self._cache[index] = picture
        return picture

    def _decode(self, dataset: Dataset, record: Record) -> Picture:
        grey = read_grey(record.image, self.scaling)
        boxes = np.vstack([record.boxes, *(label[1:] for label in record.ignored)])
        labels = [*map(self.classes.index, record.names), *[-1] * len(record.ignored)]
        coarse = cv2.blur(grey, (8, 8))[::8, ::8]
        level = max(float(np.quantile(coarse, self.scaling.quantile)), 1.0)
        clutter = land_cells(coarse, level, boxes / 8)
        taught = np.array([name in dataset.classes or not dataset.classes for name in self.classes])
        drawn = drawn_outlines(boxes, record.outlines)
        return Picture(
            grey,
            boxes,
            np.array(labels, int),
            taught,
            level,
            cluttered=bool(clutter.mean() > 0.02),
            negative=not dataset.classes,
            outlines=drawn or [echo_outline(grey, box, level) for box in boxes],
            outlined=bool(drawn),
        )


def _size(picture: Picture) -> int:
    return picture.grey.nbytes
