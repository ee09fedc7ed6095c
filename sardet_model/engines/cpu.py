"""The network on OpenVINO. It is converted from torch once, so later runs need no torch."""

import hashlib
import io
import logging
import platform
import subprocess
import sys
import threading
import zipfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from sardet_model.cache import cache_folder, cached
from sardet_model.errors import SardetError
from sardet_model.weights import Weights

log = logging.getLogger(__name__)
FIXED_STEP = 64
_importing = threading.Lock()
# OpenVINO's bindings deadlock when two threads are the first to hand it an array.
_binding = threading.Lock()


def import_openvino() -> ModuleType:
    """Import it with its telemetry package hidden; otherwise the import sends a usage event."""
    with _importing:
        if "openvino" not in sys.modules:
            sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino
    return openvino


class CpuEngine:
    """One single-threaded stream a core. `precision` is bf16, int8 or f32; by default the best."""

    batch_pixels = 512**2

    def __init__(self, weights: Weights, part: str, cores: int, precision: str = "") -> None:
        self._core = import_openvino().Core()
        self._weights, self._part = weights, part
        abilities = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self._processor = (self._core.get_property("CPU", "FULL_DEVICE_NAME"), abilities)
        precision = precision or _best_precision(abilities, weights, part)
        self._numbers = "int8" if precision == "int8" else "float"
        self._options = {
            # Left to itself it would pick float16 on Arm, whose range is not checked for our sums.
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
            "NUM_STREAMS": str(cores),
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": 1500,  # kernels of about five window shapes
        }
        self.name, self.streams = f"OpenVINO {precision} on {cores} cores", cores
        self._compiling = threading.Lock()
        self._models: dict[int, tuple[Any, list[Any]]] = {}  # each with its idle requests

    def __call__(self, batch: np.ndarray) -> tuple[np.ndarray, ...]:
        if self._part == "gate":
            return self._infer(0, batch)
        # A graph of fixed size is a third faster, but each takes a moment to load. The choice
        # rests on the size alone, so that a result never depends on what was run before.
        count, height, width = batch.shape
        side = height if height == width and height % FIXED_STEP == 0 else 0
        size = _batch_size(side)
        groups = np.resize(batch, (-(-count // size), size, height, width))
        results = [self._infer(side, group) for group in groups]
        return tuple(np.concatenate(outputs)[:count] for outputs in zip(*results, strict=True))

    def _infer(self, side: int, batch: np.ndarray) -> tuple[np.ndarray, ...]:
        if side not in self._models:
            with self._compiling:
                self._models[side] = self._models.get(side) or (self._compiled(side), [])
        model, idle = self._models[side]
        with _binding:
            request = idle.pop() if idle else model.create_infer_request()
            request.start_async(batch)  # only an asynchronous request gets a stream of its own
        request.wait()
        with _binding:
            outputs = tuple(tensor.data.copy() for tensor in request.output_tensors)
            idle.append(request)
        return outputs

    def _compiled(self, side: int) -> Any:
        """For squares of `side` pixels, or with 0, for any shape."""
        package = Path(__file__).parents[1]
        sources = sorted([*package.glob("network/*.py"), *package.glob("engines/*.py")])
        code = [source.read_bytes() for source in sources]
        key = [self._weights.sha256, self._numbers, import_openvino().get_version(), code]

        def compile_into(path: Path) -> None:
            graph = _bundle(self._part, key, self._convert)
            model = self._core.read_model(graph["model.xml"], graph["model.bin"])
            if side:
                model.reshape([_batch_size(side), side, side])
            compiled = self._core.compile_model(model, "CPU", self._options)
            with zipfile.ZipFile(path, "w") as bundle:
                bundle.writestr("blob", compiled.export_model().getvalue())

        bundle = _bundle(
            f"{self._part}-{_batch_size(side)}x{side}",
            [key, self._processor, self._options],
            compile_into,
        )
        return self._core.import_model(io.BytesIO(bundle["blob"]), "CPU", self._options)

    def _convert(self, path: Path) -> None:
        """In a process of its own, so that torch's memory is given back before the first scene."""
        log.debug("converting the %s, once, into %s", self._part, cache_folder())
        module = [sys.executable, "-P", "-m", "sardet_model.engines.conversion"]
        command = [*module, str(self._weights.path), self._part, self._numbers, str(path)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2] or "the conversion was killed"
            raise SardetError(f"cannot prepare the CPU engine: {cause}")


def _best_precision(abilities: list[str], weights: Weights, part: str) -> str:
    """Integers are no faster than bfloat16, and are used only for weights checked with them."""
    if "BF16" in abilities:
        return "bf16"
    checked = part == "network" and weights.card.int8_error is not None
    return "int8" if checked and platform.machine() in ("x86_64", "AMD64") else "f32"


def _batch_size(side: int) -> int:
    """The smallest squares share a run, which would otherwise be mostly reading the weights."""
    return 4 if side == FIXED_STEP else 1


def _bundle(name: str, key: object, build: Callable[[Path], None]) -> dict[str, bytes]:
    """The files of a cached zip, whose checksums tell if the cache was damaged."""
    name = f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.zip"

    def read() -> dict[str, bytes]:
        with zipfile.ZipFile(cached(name, build)) as bundle:
            return {member: bundle.read(member) for member in bundle.namelist()}

    try:
        return read()
    except zipfile.BadZipFile:
        (cache_folder() / name).unlink(missing_ok=True)
        return read()
