"""Small scenes and products, and ways to run the command and read what it wrote."""

import json
import subprocess
import sys

import geopandas
import numpy as np
import pyproj
import pytest
import rasterio
import torch
from click.testing import CliRunner
from rasterio.control import GroundControlPoint
from rasterio.transform import from_origin
from simulate_scene import SHIPS, simulate

from sardet.cli import main

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
UTM = {"crs": "EPSG:32631", "transform": from_origin(480_000, 5_750_000, 10, 10)}
CENTRES = np.array(SHIPS)[:, :2]
GEOD = pyproj.Geod(ellps="WGS84")
COMMAND = [sys.executable, "-m", "sardet"]
SAFE_NAME = "S1A_IW_GRDH_1SDV_20220612T173329_20220612T173354_043633_05359A_EA25"


def run(*args, status=0, **kwargs):
    result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False, **kwargs)
    assert result.exit_code == status, result.output
    return result


def summary(*args, status=0, **kwargs):
    return json.loads(run(*args, "--json", status=status, **kwargs).stdout)


def refusal(*args, status=1):
    """The one line with which the command refuses."""
    [line] = run(*args, status=status).stderr.splitlines()
    return line


def start(*args, **kwargs):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, args)], **pipes, **kwargs)


def write(path, pixels, place=UTM, names=None, tags=None, mask=None, **profile):
    bands = pixels.reshape(-1, *pixels.shape[-2:])
    count, height, width = bands.shape
    profile = {"dtype": bands.dtype, "count": count, "height": height, "width": width} | profile
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", **place, **profile) as raster:
        raster.write(bands)
        raster.update_tags(**tags or {})
        if names:
            raster.descriptions = names
        if mask is not None:
            raster.write_mask(mask)
    return path


def small_scene(path, seed=0, ships=((60, 70, 18, 30), (150, 120, 22, 100)), **options):
    return write(path, simulate((192, 224), ships, seed), **options)


def rows(path, layer="detections"):
    return geopandas.read_file(path, layer=layer if str(path).endswith(".gpkg") else None)


def centres_of(frame):
    return np.column_stack([frame.col_min + frame.col_max, frame.row_min + frame.row_max]) / 2


def assert_finds(frame, expected=CENTRES, within=3, allowed=()):
    """Each expected place once, and nothing else but near the `allowed` ones."""
    places = np.vstack([expected, *allowed])
    near = np.linalg.norm(centres_of(frame)[:, None] - places, axis=2) < within
    assert near[:, : len(expected)].sum(0).tolist() == [1] * len(expected)
    assert near.any(1).all(), centres_of(frame)[~near.any(1)]


def swath_lonlat(columns, lines, origin=(2.5, 54.0)):
    """A Sentinel-1 pass that flies north and looks east, in 10 m pixels from the first's centre."""
    frame = pyproj.Proj(proj="aeqd", lon_0=origin[0], lat_0=origin[1], ellps="WGS84")
    return frame(np.multiply(columns, 10.0), np.multiply(lines, 10.0), inverse=True)


def swath_gcps(origin=(2.5, 54.0), height=0.0):
    places = [(column, line) for line in range(0, 6001, 2000) for column in range(0, 26001, 1300)]
    return [GroundControlPoint(r, c, *swath_lonlat(c, r, origin), height) for c, r in places]


def write_safe(folder, pixels, images=("vh", "vv"), **grid):
    """A miniature GRD product, with the tags that sardet reads."""
    safe = folder / f"{SAFE_NAME}.SAFE"
    (safe / "annotation").mkdir(parents=True)
    tag = "transmitterReceiverPolarisation"
    (safe / "manifest.safe").write_text(
        f"<m><productType>GRD</productType><{tag}>VV</{tag}><{tag}>VH</{tag}></m>"
    )
    points = "".join(
        f"<geolocationGridPoint><line>{p.row}</line><pixel>{p.col}</pixel><latitude>{p.y}</latitude>"
        f"<longitude>{p.x}</longitude><height>{p.z}</height><incidenceAngle>"
        f"{30 + p.col / 1625}</incidenceAngle></geolocationGridPoint>"
        for p in swath_gcps(**grid)
    )
    for name in ("vh", "vv"):
        stem = f"s1a-iw-grd-{name}-20220612t173329-20220612t173354-043633-05359a-001"
        (safe / "annotation" / f"{stem}.xml").write_text(
            "<product><adsHeader><startTime>2022-06-12T17:33:29.500000</startTime></adsHeader>"
            "<generalAnnotation><list><downlinkInformation><swath>IW1</swath><prf>1717.1</prf>"
            "</downlinkInformation></list></generalAnnotation><imageAnnotation><imageInformation>"
            "<rangePixelSpacing>10</rangePixelSpacing></imageInformation></imageAnnotation>"
            f"<geolocationGrid><list>{points}</list></geolocationGrid></product>"
        )
        if name in images:
            write(safe / "measurement" / f"{stem}.tiff", pixels, place={})
    return safe
