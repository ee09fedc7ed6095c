"""What stands behind `sardet.detect`."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from geopandas import GeoDataFrame

from sardet.archive.discovery import find_sources
from sardet.archive.tasks import search
from sardet.archive.workers import Job
from sardet.export.frames import detections_frame
from sardet.results import SceneResult
from sardet.scene.names import shown
from sardet.search.detector import Detector
from sardet.settings import Settings
from sardet_model.errors import SardetError

log = logging.getLogger(__name__)


def detect_frame(inputs: Sequence[str | os.PathLike[str]], options: dict[str, Any]) -> GeoDataFrame:
    settings = Settings.of(**options)
    detector = Detector(settings)
    sources = find_sources([os.fspath(path) for path in inputs], settings.band)
    for source in sources:
        if source.problem:
            raise SardetError(f"{shown(source.path)}: {source.problem}")
    job = Job(settings, detector.weights.sha256, in_degrees=len(sources) > 1)
    results: dict[str, SceneResult] = {}
    for source in sources:
        result = search(source.path, job)
        results.setdefault(result.row["scene_id"], result)
        for warning in result.warnings:
            log.warning("%s: %s", shown(source.path), warning)
    return detections_frame(list(results.values()))
