"""Where a scene's time goes, and the floors under it: `stages.py SCENE`."""

import sys
import time
from collections import Counter
from functools import wraps

import torch
from torch.utils.flop_counter import FlopCounterMode

import sardet
from sardet.scene.scene import open_scene
from sardet.search import run, screen, sweep
from sardet.search.stream import Stream
from sardet.search.windows import Grid
from sardet.settings import OVERLAP, TILE
from sardet_model.engines.cpu import CpuEngine
from sardet_model.engines.pytorch import load_part
from sardet_model.weights import read_weights

spent, pixels = Counter(), Counter()


def clock(owner, name, stage):
    """Add the time inside a function, over all threads, to the stage that its arguments name."""
    function = getattr(owner, name)

    @wraps(function)
    def clocked(*args):
        started = time.perf_counter()
        result = function(*args)
        spent[stage(*args)] += time.perf_counter() - started
        return result

    setattr(owner, name, clocked)


def engine_stage(engine, batch):
    stage = "gate" if batch.ndim == 4 else f"LRMSNet at {batch.shape[-1]} px"
    pixels[stage] += len(batch)
    return stage


def elapsed(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main(source: str) -> None:
    weights = read_weights()
    with open_scene(source) as scene:
        read = min(elapsed(lambda: sum(1 for _ in scene.strips(128))) for _ in range(2))
        stream = Stream(scene, weights.card.scaling, weights.card.spacing, False)
        print(f"floor, read and checksum: {read:.2f} s")
        print(f"scaling: {elapsed(lambda: sum(1 for _ in stream)) - read:.2f} s")
    clock(CpuEngine, "__call__", engine_stage)
    clock(CpuEngine, "_compiled", lambda *args: "of which loading engines")
    clock(screen, "gate_maps", lambda *args: "gate, with pooling")
    clock(sweep, "sighting_of", lambda *args: "measuring")
    clock(sweep, "merge", lambda *args: "merging")
    clock(run, "describe", lambda *args: "geolocation and coastline")
    whole = elapsed(lambda: sardet.detect(source, device="cpu"))
    print(f"sardet.detect(): {whole:.2f} s; summed over threads:")
    for stage, seconds in spent.most_common():
        print(f"  {stage}: {seconds:.2f} s" + f" for {pixels[stage]} images" * (stage in pixels))

    with FlopCounterMode(display=False) as counter:
        load_part(weights, "network")(torch.zeros(1, TILE, TILE))
    flops = counter.get_total_flops() * len(Grid(stream.height, stream.width, TILE, OVERLAP))
    matrix = torch.rand(2048, 2048).to(
        torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    )
    rate = 2 * 2048**3 / min(elapsed(lambda: matrix @ matrix) for _ in range(10))
    print(
        f"floor, LRMSNet everywhere: {flops / 1e12:.1f} TFLOP "
        f"at {rate / 1e9:.0f} GFLOP/s: {flops / rate:.1f} s"
    )


if __name__ == "__main__":
    main(sys.argv[1])
