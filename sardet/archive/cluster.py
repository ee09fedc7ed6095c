"""Run tasks on a Dask distributed cluster."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from sardet.archive.workers import Job, Workers, run_task
from sardet.scene.names import shown
from sardet_model.errors import SardetError


class ClusterLostError(ConnectionError):
    """The run cannot go on, and no scene is to blame."""


def _on_worker(task: str, path: str, job: Job) -> Any:
    from distributed import get_worker

    try:
        return run_task(task, path, replace(job, cores=get_worker().state.nthreads))
    except SardetError as error:
        return error  # raised, it would fill the worker's log with a traceback


class Cluster:
    def __init__(self, client: Any, wait: float) -> None:
        self._client, self._wait = client, wait
        self._await_worker()
        self.lanes = 2 * sum(client.nthreads().values())

    def _await_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, self._wait or 0.1)
        except (TimeoutError, OSError, RuntimeError) as error:
            message = f"the Dask scheduler has no worker, or is gone (waited {self._wait:g} s)"
            raise ClusterLostError(message) from error

    def call(self, task: str, path: str, job: Job) -> Any:
        from distributed import KilledWorker

        try:
            future = self._client.submit(_on_worker, task, path, job, pure=False)
            while not future.done():
                try:
                    future.exception(timeout=5)
                except TimeoutError:
                    self._await_worker()
            answer = future.result()
        except KilledWorker as error:
            raise SardetError(f"{shown(path)}: it crashed every worker that tried it") from error
        except (CancelledError, RuntimeError) as error:
            raise ClusterLostError("the connection to the Dask scheduler was lost") from error
        if isinstance(answer, SardetError):
            raise answer
        return answer


@contextmanager
def cluster_workers(url: str, wait: float) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError as error:
        raise SardetError("--scheduler needs Dask: install sardet with its `dask` extra") from error
    try:
        client = Client(url, timeout=max(min(wait, 10), 1), set_as_default=False)
    except (OSError, ValueError) as error:
        raise SardetError(f"cannot reach a Dask scheduler at {shown(url)}") from error
    with client:
        yield Cluster(client, wait)
