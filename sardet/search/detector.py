"""The weights, loaded once, with the settings that they are run at."""

import json
import threading
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from sardet import __version__
from sardet.search.screen import screened
from sardet.search.windows import Grid, Window
from sardet.settings import Settings
from sardet_model.boxes import Boxes
from sardet_model.engines import Engine, predict
from sardet_model.engines.choice import open_engine, resolve_device
from sardet_model.errors import SardetError
from sardet_model.weights import Weights, read_weights

LOWEST_SCORE = 0.001  # under this lies only the noise of an empty sea
PIECE_SCORE = 0.5  # the cut-off end of a long target may score this share of the threshold
FEWEST_SCREENED = 16  # windows; a smaller scene is done before the gate has paid for its loading
_loading = {"network": threading.Lock(), "gate": threading.Lock()}


class Detector:
    """Checks the settings at once, and loads its engines only when they are needed."""

    def __init__(self, settings: Settings, cores: int = 0) -> None:
        self.settings, self._cores = settings, cores
        self.weights = read_weights(settings.weights)
        self.card = card = self.weights.card
        asked = card.threshold if settings.min_score is None else settings.min_score
        self.min_score = max(asked, LOWEST_SCORE)
        if missing := [name for name in settings.classes if name not in card.classes]:
            raise SardetError(
                f"these weights find {', '.join(card.classes)}, not {', '.join(missing)}; train "
                "others with `sardet train DATASET -o RUN` (MSAR-1.0 has ship, aircraft, bridge "
                "and oil_tank) and pass --weights RUN/best.safetensors"
            )
        self._labels = [card.classes.index(name) for name in settings.classes or card.classes]

    @cached_property
    def device(self) -> str:
        return resolve_device(self.settings.device)

    @property
    def provenance(self) -> dict[str, str]:
        """What decides the result, as the `scenes` layer records it."""
        settings = self.settings
        chosen = {
            "min_score": self.min_score,
            "classes": [self.card.classes[label] for label in self._labels],
            "band": settings.band,
            "scale": settings.scale,
            "tile": settings.tile,
            "overlap": settings.window_overlap,
            "screen": settings.screen,
            "aoi": settings.aoi and settings.aoi.name,
            "sea_only": settings.sea_only,
            "coastline": settings.coastline and settings.coastline.name,
        }
        return {
            "weights": self.weights.sha256,
            "settings": json.dumps(chosen),
            "version": __version__,
        }

    @property
    def network(self) -> Engine:
        return self.engine("network")

    def engine(self, part: str) -> Engine:
        with _loading[part]:
            return _engine(self.weights.path, self.weights.sha256, self.device, part, self._cores)

    def screens(self, windows: int) -> bool:
        """The gate is used only with the weights and the scores that it was checked for."""
        screen = self.card.screen
        wanted = self.settings.screen and windows >= FEWEST_SCREENED
        return bool(wanted and screen and self.min_score >= screen["lowest_score"])

    def find(self, grid: Grid, windows: dict[Window, np.ndarray], screen: bool) -> list[Boxes]:
        """The targets in each grey window, with pieces that score less than a target must."""
        network, images = self.network, list(windows.values())
        found: list[Boxes | None] = [None] * len(images)
        if screen and self.card.screen:
            cutoff = self.card.screen["cutoff"]
            found = screened(network, self.engine("gate"), cutoff, grid, windows, self.min_score)
        whole = [index for index, boxes in enumerate(found) if boxes is None]
        results = predict(network, [images[i] for i in whole], PIECE_SCORE * self.min_score)
        for index, boxes in zip(whole, results, strict=True):
            found[index] = boxes
        return [boxes[np.isin(boxes.label, self._labels)] for boxes in found if boxes is not None]


@lru_cache(maxsize=4)
def _engine(path: Path, sha256: str, device: str, part: str, cores: int) -> Engine:
    weights: Weights = read_weights(path)
    if weights.sha256 != sha256:
        raise SardetError(f"{path}: the weights changed during the run")
    return open_engine(weights, device, part, cores)
