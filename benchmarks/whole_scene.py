"""sardet beside its peers on one Sentinel-1 product, each as a whole process.

whole_scene.py PRODUCT.SAFE WORK_FOLDER [PEERS_PYTHON]
"""

import statistics
import sys
from pathlib import Path

import geopandas
import pandas as pd
from common import SARDET, hits, timed

PEERS = ("sahi-openvino", "geodeep", "sahi-default")


def main(product: Path, work: Path, peers_python: Path | None = None) -> None:
    work.mkdir(exist_ok=True)
    [image] = product.glob("measurement/*-vh-*.tiff")
    truth, default = product.with_name("ships.csv"), None
    detect = [*SARDET, "detect", product, "-o", work / "ships.gpkg", "--overwrite", "-q"]
    timed(*detect)  # fills sardet's cache and the system's
    repeats = 3 if peers_python else 1
    for options, times in (([], repeats), (["--sea-only"], repeats), (["--no-screen"], 1)):
        seconds, memory = zip(*(timed(*detect, *options) for _ in range(times)), strict=True)
        line = f"sardet {' '.join(options):12} {statistics.median(seconds):6.1f} s"
        line += f" {max(memory):5.2f} GB"
        if truth.exists():
            frame = geopandas.read_file(work / "ships.gpkg", layer="detections")
            found, false = hits(frame, pd.read_csv(truth)[["col", "row"]].to_numpy())
            default = default if options else found
            line += f"  {found.sum()} of {len(found)} ships, {false} false;"
            line += f" {(found & default).sum()} of them also by default" * bool(options)
        print(line, flush=True)
    if peers_python:
        peer = [peers_python, Path(__file__).with_name("peer.py")]
        if not (work / "geodeep.onnx").exists():
            timed(*peer, "prepare", work, image)
        for name in PEERS:
            print("{:19} {:6.1f} s {:5.2f} GB".format(name, *timed(*peer, name, work)), flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
