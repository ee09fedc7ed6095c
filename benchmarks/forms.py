"""One product as a folder, a zip, a lone image, and ten times its size:
`forms.py PRODUCT.SAFE WORK_FOLDER`. It needs 11 GB of disk."""

import sys
import time
import zipfile
from pathlib import Path

import geopandas
import numpy as np
import rasterio
from common import SARDET, timed, write_raster


def detect(name: str, scene: Path, work: Path) -> geopandas.GeoDataFrame:
    seconds, memory = timed(*SARDET, "detect", scene, "-o", work / "a.gpkg", "--overwrite", "-q")
    frame = geopandas.read_file(work / "a.gpkg", layer="detections")
    print(f"{name}: {seconds:.1f} s, {memory:.2f} GB, {len(frame)} rows", flush=True)
    return frame


def main(product: Path, work: Path) -> None:
    work.mkdir(exist_ok=True)
    [image] = product.glob("measurement/*-vh-*.tiff")
    packed = work / product.with_suffix(".zip").name
    if not packed.exists():
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in sorted(product.rglob("*")):
                if "-vv-" not in path.name or path.suffix != ".tiff":  # never read
                    archive.write(path, path.relative_to(product.parent))
    started = time.perf_counter()
    with zipfile.ZipFile(packed) as archive:
        band = archive.open(str(image.relative_to(product.parent)))
        while band.read(1 << 20):
            pass
    print(f"decompressing the band once: {time.perf_counter() - started:.1f} s")
    print("same rows:", detect("folder", product, work).equals(detect("zip", packed, work)))
    detect("its VH image alone", image, work)
    with rasterio.open(image) as source:
        pixels = source.read(1)
    for down, across in ((1, 1), (5, 2)):
        scene = write_raster(work / "tiled.tif", np.tile(pixels, (down, across)))
        detect(f"as a GeoTIFF, {down} down and {across} across", scene, work)
    scene.unlink()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
