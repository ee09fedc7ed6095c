"""Windows a second through the torch engine. It needs no geospatial package, so it runs on a bare
GPU host: `python -m benchmarks.network [DEVICE]`."""

import sys
import time

import numpy as np

from sardet_model.engines import predict
from sardet_model.engines.pytorch import TorchEngine, load_part, torch_device
from sardet_model.weights import read_weights

SCENE_WINDOWS = 2242  # a Sentinel-1 IW image in windows of 512 px that overlap by 64


def main(device: str = "auto") -> None:
    weights = read_weights()
    engine = TorchEngine(load_part(weights, "network"), torch_device(device))
    sea = np.sqrt(np.random.default_rng(0).gamma(4.4, 22**2 / 4.4, (512, 512))).astype(np.uint8)
    batch = [sea] * (engine.batch_pixels // sea.size)
    predict(engine, batch, weights.card.threshold)
    started, windows = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < 3:
        windows += len(predict(engine, batch, weights.card.threshold))
    print(
        f"{engine.name}: {windows / seconds:.0f} windows a second, "
        f"{SCENE_WINDOWS * seconds / windows:.1f} s a scene unscreened"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
