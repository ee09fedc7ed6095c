"""What a worker does with a scene. Arguments and results travel between processes."""

from functools import lru_cache

from sardet.archive.workers import Job
from sardet.results import Identity, SceneResult
from sardet.scene.scene import open_scene
from sardet.search.detector import Detector
from sardet.search.run import identify, search_scene
from sardet_model.errors import SardetError


def peek(path: str, job: Job) -> tuple[str, bool]:
    """From the header alone: the acquisition's key, and whether that is the scene's id."""
    with open_scene(path, job.settings.band, job.settings.scale) as scene:
        return scene.acquisition, scene.known_by_time


def recognise(path: str, job: Job) -> Identity:
    """Read the pixels, but run no network."""
    with open_scene(path, job.settings.band, job.settings.scale) as scene:
        for _ in scene.strips(128):
            pass
        return identify(scene)


def search(path: str, job: Job) -> SceneResult:
    detector = _detector(job)
    with open_scene(path, job.settings.band, job.settings.scale) as scene:
        return search_scene(scene, detector, job.in_degrees, job.progress)


@lru_cache(maxsize=4)
def _detector(job: Job) -> Detector:
    detector = Detector(job.settings, job.cores)
    if detector.weights.sha256 != job.weights_sha256:
        raise SardetError(
            "a worker has other weights than this run; install the same sardet on all"
        )
    return detector
