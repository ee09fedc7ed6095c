"""The network on OpenVINO. It is converted from torch once, so later runs need no torch."""

import hashlib
import logging
import subprocess
import sys
import threading
import zipfile
from pathlib import Path
from types import ModuleType

import numpy as np

from sardet_model.cache import cache_folder, cached
from sardet_model.errors import SardetError
from sardet_model.weights import Weights

log = logging.getLogger(__name__)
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
    """One single-threaded stream a core, in bfloat16 where the processor has it."""

    batch_pixels = 512**2

    def __init__(self, weights: Weights, part: str, cores: int, precision: str = "") -> None:
        openvino = import_openvino()
        core = openvino.Core()
        # Left to itself it would pick float16 on Arm, whose range is not checked for our sums.
        fast = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        precision = precision or ("bf16" if fast else "f32")
        graph, constants = _converted(weights, part, openvino.get_version())
        options = {
            "INFERENCE_PRECISION_HINT": precision,
            "NUM_STREAMS": str(cores),
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": 1500,  # kernels of about five window shapes
        }
        self.name, self.streams = f"OpenVINO {precision} on {cores} cores", cores
        self._model = core.compile_model(core.read_model(graph, constants), "CPU", options)
        self._idle: list = []

    def __call__(self, batch: np.ndarray) -> tuple[np.ndarray, ...]:
        with _binding:
            request = self._idle.pop() if self._idle else self._model.create_infer_request()
            request.start_async(batch)  # only an asynchronous request gets a stream of its own
        request.wait()
        with _binding:
            outputs = tuple(tensor.data.copy() for tensor in request.output_tensors)
            self._idle.append(request)
        return outputs


def _converted(weights: Weights, part: str, version: str) -> tuple[bytes, bytes]:
    package = Path(__file__).parents[1]
    sources = [*sorted(package.glob("network/*.py")), package / "engines" / "conversion.py"]
    key = hashlib.sha256(f"{weights.sha256}{version}".encode())
    for source in sources:
        key.update(source.read_bytes())

    def convert(path: Path) -> None:
        log.debug("converting the %s for this processor, once, into %s", part, cache_folder())
        # In its own process, so that torch's memory is given back before the first scene.
        command = [
            "-P",
            "-m",
            "sardet_model.engines.conversion",
            str(weights.path),
            part,
            str(path),
        ]
        done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2] or "the conversion was killed"
            raise SardetError(f"cannot prepare the CPU engine: {cause}")

    def read() -> tuple[bytes, bytes]:
        with zipfile.ZipFile(cached(name, convert)) as bundle:
            return bundle.read("model.xml"), bundle.read("model.bin")

    name = f"{part}-{key.hexdigest()[:24]}.zip"
    try:
        return read()
    except zipfile.BadZipFile:  # its checksums show a damaged cache
        (cache_folder() / name).unlink(missing_ok=True)
        return read()
