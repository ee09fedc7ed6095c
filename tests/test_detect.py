"""The command on one scene: seams, formats, and outputs that already exist."""

import csv
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from helpers import CENTRES, assert_finds, refusal, rows, run, small_scene, summary, write

import sardet
from sardet_model.weights import read_weights, write_weights


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "fgb", "parquet", "csv"])
def test_every_format_holds_the_rows_of_the_python_api(pixels, tmp_path, suffix):
    source = write(tmp_path / "S1_20220612T173329.tif", pixels)
    empty = small_scene(tmp_path / "empty.tif", ships=())
    read = {"parquet": geopandas.read_parquet, "csv": pd.read_csv}.get(suffix, rows)
    path, expected = tmp_path / f"a.{suffix}", sardet.detect(source)
    assert summary("detect", source, "-o", path)["detections"] == len(CENTRES)
    frame = read(path)
    assert list(frame.columns) == list(expected.columns)
    assert frame.det_id.tolist() == expected.det_id.tolist()
    assert (pd.to_datetime(frame.time) == expected.time).all()
    for name in ("score", "lon", "col_min", "length_m", "on_land"):
        np.testing.assert_allclose(frame[name].astype(float), expected[name].astype(float))
    if suffix != "csv":
        assert frame.crs.to_epsg() == 32631
        assert shapely.hausdorff_distance(frame.geometry, expected.geometry).max() < 1e-3
    run("detect", empty, "-o", path, "--overwrite")
    assert read(path).empty
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("tile", [256, 416, 512])
@pytest.mark.parametrize("real", [False, True])
def test_a_mosaic_gives_every_ship_once(request, pixels, tmp_path, tile, real):
    ships, unsure = CENTRES, np.zeros((0, 2))
    if real:
        products = request.getfixturevalue("data") / "products"
        table = pd.read_csv(products / "anchorage-ships.csv")
        ships, unsure = (
            table[table.kind == k][["col", "row"]].to_numpy() for k in ("ship", "unsure")
        )
        with rasterio.open(products / "anchorage.tif") as raster:
            pixels = raster.read(1)
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, None] * pixels.shape[::-1]
    frame = sardet.detect(write(tmp_path / "a.tif", np.tile(pixels, (2, 2))), tile=tile)
    assert_finds(frame, (ships + corners).reshape(-1, 2), 7, (unsure + corners).reshape(-1, 2))


def test_an_existing_output_is_refused_and_survives_a_failure(scene, tmp_path):
    path = tmp_path / "a.gpkg"
    run("detect", scene, "-o", path)
    before = path.read_bytes()
    assert "--overwrite" in refusal("detect", scene, "-o", path)
    (tmp_path / "cut.tif").write_bytes(scene.read_bytes()[:500_000])
    refusal("detect", tmp_path / "cut.tif", "-o", path, "--overwrite")
    assert path.read_bytes() == before


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_overwrite_keeps_other_layers_also_while_the_file_is_open(scene, tmp_path, journal):
    path = tmp_path / "a.gpkg"
    geopandas.GeoDataFrame({"name": ["port"]}, geometry=[shapely.Point(3, 51)], crs=4326).to_file(
        path, layer="mine"
    )
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute(f"PRAGMA journal_mode = {journal}")
        other.execute("SELECT * FROM mine").fetchall()
        run("detect", scene, "-o", path, "--overwrite")
        run("detect", small_scene(tmp_path / "b.tif"), "-o", path, "--overwrite")
        assert other.execute("SELECT count(*) FROM detections").fetchone() == (2,)
        assert other.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    assert rows(path, "mine").name.tolist() == ["port"]
    assert rows(path, "scenes").scene.tolist() == ["b"]


@pytest.mark.parametrize("mode", ["--overwrite", "--append"])
def test_a_geopackage_that_holds_the_scene_itself_keeps_it(pixels, tmp_path, mode):
    grey = (pixels // 2).clip(0, 255).astype(np.uint8)
    path = write(tmp_path / "a.gpkg", grey, driver="GPKG", tile_format="PNG")
    run("detect", path, "-o", path, mode)
    assert_finds(rows(path))
    with rasterio.open(path) as raster:
        np.testing.assert_array_equal(raster.read(1), grey)


def test_overwrite_leaves_no_stale_shapefile_side_files(scene, pixels, tmp_path):
    run("detect", scene, "-o", tmp_path / "a.shp")
    (tmp_path / "a.qix").write_text("an index of the old rows")
    run(
        "detect", write(tmp_path / "plain.tif", pixels, {}), "-o", tmp_path / "a.shp", "--overwrite"
    )
    assert {path.suffix for path in tmp_path.glob("a.*")} == {
        ".shp",
        ".shx",
        ".dbf",
        ".cpg",
        ".qml",
    }


def test_a_scene_named_like_a_formula_stays_text(tmp_path):
    run("detect", small_scene(tmp_path / '=SUM(1,"x");\'.tif'), "-o", tmp_path / "a.csv")
    with (tmp_path / "a.csv").open() as file:
        assert {row["scene"] for row in csv.DictReader(file)} == {"'=SUM(1,\"x\");'"}


@pytest.mark.parametrize(
    ("options", "cause", "status"),
    [
        (["-o", "nowhere/a.gpkg"], "does not exist", 1),
        (["-o", "a.kml"], ".gpkg", 2),
        (["-o", "a.shp", "--append"], ".gpkg", 2),
        (["--weights", "gone.safetensors"], "no such weights", 1),
        (["--weights", __file__], "not a whole sardet weights", 1),
        (["--device", "cuda:63"], "no such GPU", 1),
        (["--device", "tpu"], "auto, cpu", 2),
        (["--classes", "ship,aircraft"], "sardet train", 1),
        (["--min-score", "nan"], "--min-score", 2),
        (["--tile", "256", "--overlap", "256"], "--overlap", 2),
        (["--aoi", __file__], "not a readable vector", 1),
        (["--report", "nowhere/a.html"], "cannot write", 1),
    ],
)
def test_wrong_options_get_one_line(scene, tmp_path, monkeypatch, options, cause, status):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal("detect", scene, "-o", "a.gpkg", *options, status=status)
    assert not list(tmp_path.iterdir())


def test_quiet_is_silent_and_options_come_from_the_environment(scene, tmp_path):
    env = {
        "SARDET_OUTPUT": str(tmp_path / "a.gpkg"),
        "SARDET_MIN_SCORE": "0.99",
        "SARDET_QUIET": "1",
    }
    assert run("detect", scene, env=env).output == ""
    assert rows(tmp_path / "a.gpkg").empty


def test_weights_carry_their_card_and_refuse_a_newer_format(scene, tmp_path, monkeypatch):
    bundled, path = read_weights(), tmp_path / "w.safetensors"
    card = replace(bundled.card, classes=("boat",), screen=None)
    write_weights(path, card, {"network": bundled.tensors("network")})
    assert read_weights(path).card == card
    assert summary("info", path)["classes"] == ["boat"]
    monkeypatch.setattr("sardet_model.weights.FORMAT_VERSION", 0)
    assert "newer sardet" in refusal("info", path)


def loaded_modules(code):
    report = "import sys; print(*(name for name, module in sys.modules.items() if module))"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\n{report}"], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


def test_help_loads_nothing_heavy():
    assert not loaded_modules("import sardet.cli") & {"numpy", "torch", "rasterio"}


def test_detection_on_the_cpu_loads_neither_torch_nor_telemetry(scene):
    modules = loaded_modules(f"import sardet; sardet.detect({str(scene)!r}, device='cpu')")
    assert "openvino" in modules
    assert not modules & {"torch", "openvino_telemetry"}


def test_the_model_package_needs_no_geospatial_package():
    code = "import sardet.cli, sardet_model.training.trainer, sardet_model.evaluation.plots"
    assert not loaded_modules(code) & {"rasterio", "shapely", "pyproj", "geopandas", "openvino"}
