"""One run over many scenes. Workers search; this, the one writer, decides what is kept."""

import hashlib
import logging
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from tqdm import tqdm

from sardet.archive.discovery import Source
from sardet.archive.ledger import Done, File
from sardet.archive.outputs import Output
from sardet.archive.workers import Job, Workers
from sardet.results import SceneResult
from sardet.scene.names import product_name, shown
from sardet_model.errors import SardetError

log = logging.getLogger(__name__)

REPEATS = 3  # times that one warning is given in a run

Verdict = SceneResult | SardetError | str  # searched, failed, or the id of a finished scene


@dataclass
class Summary:
    detections: int = 0
    scenes_done: int = 0
    scenes_skipped: int = 0
    scenes_failed: int = 0
    scenes_failed_before: int = 0  # of those that failed, how many did so last time too
    scenes_outdated: int = 0  # of those skipped, how many were done with other weights or settings
    failures: list[dict[str, object]] = field(default_factory=list)


class Run:
    def __init__(self, output: Output, job: Job, provenance: dict[str, str], redo: bool) -> None:
        self.output, self.ledger, self.job = output, output.ledger, job
        self.provenance, self.redo = provenance, redo
        self.summary = Summary()
        self.pictured: list[SceneResult] = []  # for the report
        recipe = provenance["weights"] + provenance["settings"]
        self._recipe = hashlib.sha256(recipe.encode()).hexdigest()[:16]
        self._settled: set[str] = set()  # scenes that this run has searched or vouched for
        self._signatures: dict[str, str] = {}
        self._warned: Counter[str] = Counter()

    def process(self, sources: list[Source], workers: Workers, progress: bool = False) -> Summary:
        pending = []
        for source in sources:
            signature = self._signatures[key := source.key] = source.signature()
            file = self.ledger.files.get(key)
            unchanged = file and not file.failed and file.signature == signature
            if file and unchanged and file.scene_id in self.ledger.scenes and not self.redo:
                self._skipped(str(file.scene_id))
            else:
                pending.append(source)
        verdicts = tqdm(
            self._verdicts(pending, workers),
            total=len(pending),
            unit="scene",
            disable=not progress or len(pending) < 2,
        )
        for source, verdict in verdicts:
            if isinstance(verdict, str) and verdict not in self.ledger.scenes:
                verdict = self._judge(source, workers)  # its scene was replaced in the meantime
            self._keep(source, verdict)
        for warning, count in self._warned.items():
            if count > REPEATS:
                log.warning("%d more scenes: %s", count - REPEATS, warning)
        return self.summary

    def _verdicts(
        self, sources: list[Source], workers: Workers
    ) -> Iterator[tuple[Source, Verdict]]:
        """In the order of `sources`, so that the output is the same whichever worker is quick."""
        if not workers.lanes:
            yield from ((source, self._judge(source, workers)) for source in sources)
            return
        pool = ThreadPoolExecutor(workers.lanes)
        waiting: deque[tuple[Source, Future[Verdict]]] = deque()
        try:
            for position, source in enumerate(sources, 1):
                waiting.append((source, pool.submit(self._judge, source, workers)))
                while len(waiting) > (3 * workers.lanes if position < len(sources) else 0):
                    first, future = waiting.popleft()
                    yield first, future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _judge(self, source: Source, workers: Workers) -> Verdict:
        """Search the scene, unless cheaper looks show that it has been done."""
        if source.problem:
            return SardetError(f"{shown(source.path)}: {source.problem}")
        try:
            if self.ledger.scenes:
                acquisition, is_id = workers.call("peek", source.path, self.job)
                if is_id and acquisition in self._settled and not self._was(source, acquisition):
                    return str(acquisition)
                if acquisition in self.ledger.acquisitions and not self.redo:
                    identity = workers.call("recognise", source.path, self.job)
                    if done := self.ledger.scenes.get(identity.scene_id):
                        old = done.identity
                        if old.checksum == identity.checksum or old.band != identity.band:
                            return old.scene_id
            result: SceneResult = workers.call("search", source.path, self.job)
        except SardetError as error:
            return error
        return result

    def _was(self, source: Source, scene_id: str) -> bool:
        file = self.ledger.files.get(source.key)
        return bool(file and file.scene_id == scene_id and not self.redo)

    def _skipped(self, scene_id: str) -> None:
        self._settled.add(scene_id)
        self.summary.scenes_skipped += 1
        self.summary.scenes_outdated += self.ledger.scenes[scene_id].recipe != self._recipe

    def _keep(self, source: Source, verdict: Verdict) -> None:
        key, before = source.key, self.ledger.files.get(source.key)
        if isinstance(verdict, SardetError):
            self._failed(source, str(verdict), before)
            return
        result = None if isinstance(verdict, str) else verdict
        scene_id = result.row["scene_id"] if result else str(verdict)
        if result and scene_id in self._settled and not self._was(source, scene_id):
            result = None  # a copy of a scene that this run has dealt with
        self.ledger.put_file(key, File(self._signatures[key], scene_id, False))
        if result and result.identity:
            self.ledger.put_scene(Done(result.identity, result.row["scene"], self._recipe))
        obsolete = [key] if before and before.failed else []
        if before and before.scene_id and self._is_replaced(before.scene_id, scene_id):
            self.ledger.forget_scene(before.scene_id)
            self._settled.discard(before.scene_id)
            obsolete.append(before.scene_id)
        self.output.commit(result, obsolete)
        if result is None:
            self._skipped(scene_id)
            return
        self._settled.add(scene_id)
        self.summary.scenes_done += 1
        self.summary.detections += result.row["detections"]
        self.pictured += [result] if result.pictures else []
        log.debug("%s: %d detections", shown(source.path), result.row["detections"])
        for warning in result.warnings:
            self._warned[warning] += 1
            if self._warned[warning] <= REPEATS:
                log.warning("%s: %s", shown(source.path), warning)

    def _is_replaced(self, old_id: str, new_id: str) -> bool:
        """A file changed. Was its old content an earlier version, or a scene in its own right?"""
        old, new = self.ledger.scenes.get(old_id), self.ledger.scenes[new_id]
        if old is None or old_id == new_id:
            return False
        times = {old.identity.time, new.identity.time}
        copies = self.ledger.keys_of(old_id)
        kept = any(self._signatures.get(key) == self.ledger.files[key].signature for key in copies)
        return not kept and (len(times) == 1 or None in times)

    def _failed(self, source: Source, message: str, before: File | None) -> None:
        again = bool(before and before.failed)
        log.error("%s%s", message, " (as in the last run)" * again)
        self.summary.scenes_failed += 1
        self.summary.scenes_failed_before += again
        self.summary.failures.append(
            {"path": shown(source.path), "error": message, "new": not again}
        )
        # Outputs get passed on, so they name the file but not the folders above it.
        cause = message.removeprefix(f"{shown(source.path)}: ")
        row = {"scene_id": source.key, "scene": product_name(source.path), "status": "failed"}
        result = SceneResult(self.provenance | row | {"detections": 0, "error": cause})
        self.ledger.put_file(source.key, File("", before.scene_id if before else None, True))
        self.output.commit(result, [])
        self.pictured += [result] if self.job.settings.pictures else []
