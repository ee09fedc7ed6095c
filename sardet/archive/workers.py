"""Where tasks run: in this process, in local worker processes, or on a Dask cluster."""

import logging
import multiprocessing
import os
import queue
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

from tqdm import tqdm
lazy import torch

from sardet.scene.names import shown
from sardet.settings import Settings
from sardet_model.engines.choice import usable_cores
from sardet_model.errors import SardetError
lazy from sardet.archive import tasks

log = logging.getLogger(__name__)

SMALL_BYTES = 2 << 20
SMALL_FILES_A_JOB = 50  # fewer are done before another worker has started
MOST_DEFAULT_JOBS = 4


@dataclass(frozen=True)
class Job:
    """What is the same for every scene of a run."""

    settings: Settings
    weights_sha256: str
    in_degrees: bool
    cores: int = 0
    progress: bool = False


class Workers(Protocol):
    lanes: int  # how many calls to have under way at once

    def call(self, task: str, path: str, job: Job) -> Any:
        """Run a function of `sardet.archive.tasks`. A scene's failure is a `SardetError`."""


def default_jobs(paths: list[str]) -> int:
    """One large scene keeps every core busy, but a small image only one."""
    jobs = min(len(paths) // SMALL_FILES_A_JOB, usable_cores(), MOST_DEFAULT_JOBS)
    with suppress(OSError):
        if jobs > 1 and all(
            path.lower().endswith((".tif", ".tiff", ".png", ".jpg"))
            and Path(path).stat().st_size < SMALL_BYTES
            for path in paths
        ):
            return jobs
    return 1


def run_task(task: str, path: str, job: Job) -> Any:
    try:
        return getattr(tasks, task)(path, job)
    except SardetError:
        raise
    except Exception as error:  # one odd scene must not end a night's run
        log.debug("unexpected error", exc_info=True)
        raise SardetError(f"{shown(path)}: unexpected {type(error).__name__}: {error}") from error


class ThisProcess:
    lanes = 0

    def call(self, task: str, path: str, job: Job) -> Any:
        return run_task(task, path, job)


def _serve(pipe: Connection) -> None:
    def die_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a killed worker leaks
    try:
        while True:
            request = pipe.recv()
            try:
                pipe.send(run_task(*request))
            except SardetError as error:
                pipe.send(error)
    except EOFError, OSError:
        os._exit(0)


class _Process:
    """One worker, started when first needed and again after a crash."""

    def __init__(self, device: str) -> None:
        self.device, self.closed = device, False
        self._process: Any = None

    def call(self, task: str, path: str, job: Job) -> Any:
        for _ in range(2):  # the first death may not have been this scene's doing
            if self.closed:
                break
            if self._process is None:
                context = multiprocessing.get_context("spawn")
                self._pipe, theirs = context.Pipe()
                process = context.Process(target=_serve, args=[theirs], daemon=True)
                process.start()
                theirs.close()
                self._process = process
            try:
                self._pipe.send((task, path, job))
                answer = self._pipe.recv()
            except EOFError, OSError:
                self._process.join()
                self._process = None
                continue
            if isinstance(answer, SardetError):
                raise answer
            return answer
        raise SardetError(f"{shown(path)}: it crashed its worker twice, or ran it out of memory")

    def close(self) -> None:
        self.closed = True
        if process := self._process:
            process.kill()


class Processes:
    """Each has its share of the cores, and the GPUs are dealt out in turn."""

    def __init__(self, count: int, device: str) -> None:
        devices = [device]
        if device == "cuda":
            devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        self.lanes, self._cores = count, max(usable_cores() // count, 1)
        self.all = [_Process(devices[index % len(devices)]) for index in range(count)]
        self._idle: queue.LifoQueue[_Process] = queue.LifoQueue()
        for process in self.all:
            self._idle.put(process)

    def call(self, task: str, path: str, job: Job) -> Any:
        process = self._idle.get()
        try:
            settings = replace(job.settings, device=process.device)
            return process.call(task, path, replace(job, settings=settings, cores=self._cores))
        finally:
            self._idle.put(process)


@contextmanager
def local_workers(count: int, device: str) -> Iterator[Workers]:
    workers = Processes(count, device)
    try:
        yield workers
    finally:
        for process in workers.all:
            process.close()
