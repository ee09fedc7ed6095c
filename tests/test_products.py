"""Containers, paths, URLs, and input that is broken."""

import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import rasterio.shutil
from helpers import (
    SAFE_NAME,
    assert_finds,
    refusal,
    rows,
    run,
    start,
    summary,
    write,
    write_safe,
)

import sardet


def zipped(safe):
    return shutil.make_archive(str(safe.with_suffix("")), "zip", safe.parent, safe.name)


def test_a_safe_gives_the_same_rows_as_folder_manifest_and_zip(pixels, tmp_path):
    safe = write_safe(tmp_path, pixels)
    frame = sardet.detect(safe)
    assert_finds(frame)
    assert set(frame.scene) == {SAFE_NAME}
    assert set(frame.time) == {pd.Timestamp("2022-06-12T17:33:29.5Z")}
    for other in (safe / "manifest.safe", zipped(safe)):
        pd.testing.assert_frame_equal(sardet.detect(other), frame)


def test_a_safe_without_its_preferred_image_fails_rather_than_use_another(pixels, tmp_path):
    safe = write_safe(tmp_path, pixels, images=["vv"])
    for product in (safe, zipped(safe)):
        assert "VH image is missing" in refusal("detect", product, "-o", tmp_path / "a.gpkg")
    assert_finds(sardet.detect(safe, band="VV"))


@pytest.mark.parametrize(
    ("name", "driver"),
    [
        ("海 a'b.TIF", "COG"),
        ("a.vrt", "VRT"),
        ("a[1].PNG", "PNG"),
        ("a.jpg", "JPEG"),
        ("a.img", "ENVI"),
    ],
)
def test_formats_and_awkward_names(pixels, tmp_path, name, driver):
    grey = write(tmp_path / "source.tif", (pixels // 2).clip(0, 255).astype(np.uint8))
    world = {"WORLDFILE": "YES"} if driver in ("PNG", "JPEG") else {}
    rasterio.shutil.copy(grey, tmp_path / name, driver=driver, **world)
    frame = sardet.detect(tmp_path / name)
    assert_finds(frame)
    assert frame.crs.to_epsg() == 32631


def test_a_world_file_takes_its_crs_from_a_prj_which_a_shapefile_does_not_clobber(pixels, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), (pixels // 2).clip(0, 255).astype(np.uint8))
    (tmp_path / "a.pgw").write_text("10\n0\n0\n-10\n480005\n5749995\n")
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_epsg(32631).to_wkt(version="WKT1_ESRI"))
    assert sardet.detect(tmp_path / "a.png").crs.to_epsg() == 32631
    assert "a.prj exists" in refusal("detect", tmp_path / "a.png", "-o", tmp_path / "a.shp")


def cut_off(driver, suffix, **options):
    def make(folder, pixels):
        source = write(folder / "whole.tif", (pixels // 2).clip(0, 255).astype(np.uint8))
        path = folder / f"bad{suffix}"
        rasterio.shutil.copy(source, path, driver=driver, **options)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        return path

    return make


def holding(name, content):
    return lambda folder, pixels: (folder / name).write_bytes(content) * 0 or folder / name


HUGE = (
    b'<VRTDataset rasterXSize="2000000000" rasterYSize="2000000000"><VRTRasterBand/></VRTDataset>'
)
BROKEN = {
    "missing": (lambda folder, pixels: folder / "bad.tif", "no such file"),
    "empty": (holding("bad.tif", b""), "empty"),
    "html": (holding("bad.tif", b"\n<!DOCTYPE html><title>403</title>"), "HTML"),
    "noise": (holding("bad.tif", bytes(range(256))), "not a raster"),
    "zip": (holding("bad.zip", b"PK\x03\x04 and no more"), "incomplete"),
    "huge": (holding("bad.vrt", HUGE), "limit"),
    "half a tiff": (cut_off("GTiff", ".tif"), "cut off"),
    "half a cog": (cut_off("COG", ".tif"), "cut off"),
    "half a png": (cut_off("PNG", ".png"), "cut off"),
    "half a jpeg": (cut_off("JPEG", ".jpg"), "cut off"),
    "half an envi": (cut_off("ENVI", ".img"), "cut off"),
}


@pytest.mark.parametrize("case", BROKEN)
def test_bad_input_gets_one_line_and_leaves_no_output(pixels, tmp_path, case):
    make, cause = BROKEN[case]
    path, out = make(tmp_path, pixels), tmp_path / "out"
    out.mkdir()
    line = refusal("detect", path, "-o", out / "a.gpkg")
    assert path.name in line
    assert cause in line
    assert not list(out.iterdir())


@pytest.mark.parametrize("values", [np.zeros((300, 300), np.uint16), np.full((1, 1), np.nan)])
def test_an_all_nodata_scene_is_a_valid_empty_result(tmp_path, values):
    run("detect", write(tmp_path / "a.tif", values), "-o", tmp_path / "a.gpkg")
    assert rows(tmp_path / "a.gpkg").empty
    assert rows(tmp_path / "a.gpkg", "scenes").area_km2.tolist() == [0]


class Ranges(SimpleHTTPRequestHandler):
    def do_GET(self):
        if "Range" not in self.headers or not (file := self.send_file()):
            return super().do_GET()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        body = file[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(file)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def send_file(self):
        path = Path(self.translate_path(self.path))
        return path.is_file() and path.read_bytes()

    def log_message(self, *args):
        pass


@pytest.fixture
def server(scene, tmp_path):
    (tmp_path / "bucket").mkdir()
    shutil.copy(scene, tmp_path / "bucket" / "scene.tif")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Ranges, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


@pytest.mark.parametrize(
    "url", ["http://{}/bucket/scene.tif?token=secret", "s3://bucket/scene.tif"]
)
def test_urls_are_read_and_their_secrets_stay_out_of_the_output(server, tmp_path, url):
    bucket = {"AWS_S3_ENDPOINT": server, "AWS_HTTPS": "NO", "AWS_VIRTUAL_HOSTING": "FALSE"}
    env = os.environ | bucket | {"AWS_NO_SIGN_REQUEST": "YES", "no_proxy": "127.0.0.1"}
    good = url.format(server)
    process = start(
        "detect", good, good.replace("scene", "gone"), "-o", tmp_path / "a.gpkg", env=env
    )
    messages = "".join(process.communicate(timeout=120))
    assert process.returncode == 3, messages
    assert_finds(rows(tmp_path / "a.gpkg"))
    assert "secret" not in messages
    assert b"secret" not in (tmp_path / "a.gpkg").read_bytes()


REAL = {
    "capella/sar_hh.tif": "amplitude",
    "capella/sar_masked.tif": "db",
    "gdal-fixtures/SAFE_FAKE/test.SAFE": "amplitude",
    "gdal-fixtures/nitf/sar_sicd.ntf": "amplitude",
    "gdal-fixtures/rs2": "display",
    "iceye/*.tif": "amplitude",
    "land-db/Spain*": "db",
    "opera/*.tif": "power",
    "pyrosar/*.tif": "db",
    "s1-shrunk-sea/*.tiff": "amplitude",
    "s1-slc/*.tiff": "amplitude",
}
REFUSED = {
    "gdal-fixtures/snap_tiff/*.zip": "another zip",
    "iceye/*.h5": "container",
    "pyrosar/*.zip": "VH image is missing",
    "s1-open-ocean/*.SAFE": "VH image is missing",
    "s1-rome/*.SAFE": "VH image is missing",
}


@pytest.mark.parametrize("pattern", REAL)
def test_real_products_run(data, tmp_path, pattern):
    [path] = (data / "products").glob(pattern)
    assert summary("detect", path, "-o", tmp_path / "a.gpkg")["scenes_done"] == 1
    assert rows(tmp_path / "a.gpkg", "scenes")["scale"].tolist() == [REAL[pattern]]


@pytest.mark.parametrize("pattern", REFUSED)
def test_real_broken_products_are_refused_for_the_true_reason(data, tmp_path, pattern):
    [path] = (data / "products").glob(pattern)
    assert REFUSED[pattern] in refusal("detect", path, "-o", tmp_path / "a.gpkg")
