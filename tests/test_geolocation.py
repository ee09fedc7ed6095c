import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from helpers import (
    GEOD,
    UTM,
    assert_finds,
    centres_of,
    rows,
    run,
    summary,
    swath_gcps,
    swath_lonlat,
    write,
    write_safe,
)
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine, GCPTransformer, from_origin
from simulate_scene import SHIPS, simulate

import sardet
from sardet.scene.scene import open_scene
from sardet.search.measure import measure


def metres_off(frame, lon, lat):
    return GEOD.inv(*(np.array(values) for values in (frame.lon, frame.lat, lon, lat)))[2]


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32631", UTM["transform"] * Affine.rotation(77)),
        ("EPSG:3413", from_origin(-3000, 3000, 10, 10)),  # around the North Pole
        ("EPSG:4326", from_origin(179.95, -30, 1.04e-4, 9e-5)),  # past 180 degrees
    ],
)
def test_affine_scenes(pixels, tmp_path, crs, transform):
    path = write(tmp_path / "a.tif", pixels, {"crs": crs, "transform": transform})
    frame = sardet.detect(path)
    assert_finds(frame)
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    assert metres_off(frame, *to_degrees.transform(*(transform * centres_of(frame).T))).max() < 0.1
    assert frame.crs == crs
    assert frame.lon.abs().max() <= 180
    run("detect", path, "-o", tmp_path / "a.gpkg", "--append")
    assert rows(tmp_path / "a.gpkg", "scenes").area_km2[0] == pytest.approx(49, rel=0.08)


def test_lengths_and_axes_are_on_the_ground(pixels, tmp_path):
    turned = {
        "crs": "EPSG:32631",
        "transform": from_origin(5e5, 575e4, 10, 10) * Affine.rotation(40),
    }
    frame = sardet.detect(write(tmp_path / "a.tif", pixels, turned))
    _, _, length, bearing = np.array(sorted(SHIPS, key=lambda ship: ship[1])).T
    assert frame.length_m.to_numpy() == pytest.approx(length * 10, abs=30)
    assert np.abs((frame.axis_deg - bearing - 40 + 90) % 180 - 90).max() < 5
    assert (frame.width_m < frame.length_m / 2.5).all()


def test_sidelobes_do_not_stretch_a_ship(tmp_path):
    power = simulate((256, 256), [(128, 128, 24, 50)]).astype(np.float32) ** 2
    arm = (4000 / (np.abs(np.arange(256) - 128) + 3)) ** 2
    power[128] += arm
    power[:, 128] += arm
    [ship] = sardet.detect(write(tmp_path / "a.tif", np.sqrt(power))).itertuples()
    assert ship.length_m == pytest.approx(240, rel=0.15)
    assert ship.axis_deg == pytest.approx(50, abs=8)


@pytest.mark.parametrize("longitude", [2.5, 179.9542])
def test_a_sentinel_grid_counts_from_pixel_centres_also_across_180(pixels, tmp_path, longitude):
    place = {"gcps": swath_gcps((longitude, 54)), "crs": "EPSG:4326"}
    run("detect", write(tmp_path / "a.tif", pixels, place), "-o", tmp_path / "a.gpkg")
    frame, scenes = rows(tmp_path / "a.gpkg"), rows(tmp_path / "a.gpkg", "scenes")
    assert_finds(frame)
    assert metres_off(frame, *swath_lonlat(*centres_of(frame).T - 0.5, (longitude, 54))).max() < 1
    west, _, east, _ = shapely.bounds(shapely.get_parts([*frame.geometry, *scenes.geometry])).T
    assert (east - west).max() < 0.2
    assert ("MultiPolygon" in set(frame.geom_type)) == (longitude > 179)


@pytest.mark.parametrize(("origin", "shift"), [((2.5, 54.0), 300), ((32.5, -1.0), 0)])
def test_terrain_is_flattened_at_sea_but_not_on_a_lake(pixels, tmp_path, origin, shift):
    frame = sardet.detect(write_safe(tmp_path, pixels, origin=origin, height=300))
    columns, lines = centres_of(frame).T - 0.5
    nearer = shift / np.tan(np.radians(30 + columns / 1625)) / 10
    assert metres_off(frame, *swath_lonlat(columns - nearer, lines, origin)).max() < 5
    assert not frame.on_land.any()


def test_sea_level_on_the_rome_product_agrees_with_its_orbit(data):
    """The reference solves range and Doppler at height 0, from the annotation's state vectors."""
    from xml.etree import ElementTree

    [safe] = (data / "products" / "s1-rome").iterdir()
    root = ElementTree.parse(next(safe.glob("annotation/s1*.xml")))
    epoch = pd.Timestamp(root.findtext("adsHeader/startTime"))

    def table(path, time, *fields):
        return np.array(
            [
                [(pd.Timestamp(e.findtext(time)) - epoch).total_seconds(), *map(e.findtext, fields)]
                for e in root.iterfind(path)
            ],
            float,
        )

    orbit = table(".//orbit", "time", "position/x", "position/y", "position/z")
    path = [np.polynomial.Polynomial.fit(orbit[:, 0], orbit[:, i], 6) for i in (1, 2, 3)]
    grid = table(
        ".//geolocationGridPoint", "azimuthTime", "slantRangeTime", "pixel", "line", "height"
    )
    hills = grid[grid[:, 4] > 300]
    satellite = np.column_stack([axis(hills[:, 0]) for axis in path])
    to_xyz = pyproj.Transformer.from_crs(4979, 4978, always_xy=True)
    with open_scene(str(safe), "VV") as scene:
        errors = {}
        for name in ("sea", "terrain"):
            lonlat = getattr(scene.georeferencing, name).lonlat(hills[:, 2:4] + 0.5)
            ground = np.column_stack(to_xyz.transform(*lonlat.T, np.zeros(len(hills))))
            slant = np.linalg.norm(ground - satellite, axis=1)
            errors[name] = np.abs(slant - hills[:, 1] * 299_792_458 / 2)
    assert np.median(errors["sea"]) < 10
    assert np.median(errors["terrain"]) > 300


def test_other_gcps_rpcs_and_geolocation_arrays(pixels, tmp_path):
    def lonlat(columns, lines):
        return 3 + np.asarray(columns) * 1.5e-4, 54 - np.asarray(lines) * 9e-5

    corners = [GroundControlPoint(r, c, *lonlat(c, r)) for r in (0, 640) for c in (0, 768)]
    terms = np.eye(20).tolist()
    rpcs = RPC(
        0, 1, 54, -9e-2, terms[0], terms[2], -0.5, 1000, 3, 0.15, terms[0], terms[1], -0.5, 1000
    )
    arrays = write(
        tmp_path / "xy.tif", np.stack(lonlat(*np.mgrid[:769:16, :641:16].swapaxes(1, 2))), {}
    )
    with rasterio.open(write(tmp_path / "arrays.tif", pixels, {}), "r+") as raster:
        steps = {"PIXEL_OFFSET": 0, "LINE_OFFSET": 0, "PIXEL_STEP": 16, "LINE_STEP": 16}
        bands = {"X_DATASET": arrays, "X_BAND": 1, "Y_DATASET": arrays, "Y_BAND": 2}
        raster.update_tags(ns="GEOLOCATION", **steps, **bands)
    write(tmp_path / "gcps.tif", pixels, {"gcps": corners, "crs": "EPSG:4326"})
    write(tmp_path / "rpcs.tif", pixels, {"rpcs": rpcs})
    for name in ("gcps", "rpcs", "arrays"):
        frame = sardet.detect(tmp_path / f"{name}.tif")
        assert frame.crs == "EPSG:4326"
        assert metres_off(frame, *lonlat(*centres_of(frame).T)).max() < 2, name


def test_a_plain_image_has_no_crs_and_says_so(pixels, tmp_path):
    result = run("detect", write(tmp_path / "a.tif", pixels, {}), "-o", tmp_path / "a.gpkg")
    frame = rows(tmp_path / "a.gpkg")
    assert "no CRS" in result.stderr
    assert frame.crs is None
    assert frame.lon.isna().all()
    assert_finds(frame)


@pytest.mark.parametrize(
    ("name", "tags", "time"),
    [
        ("S1A__IW___A_20150309T173017_VV.tif", {}, "2015-03-09T17:30:17+00:00"),
        (
            "a.tif",
            {"ACQUISITION_START_UTC": "2021-04-27T23:00:00+02:00"},
            "2021-04-27T21:00:00+00:00",
        ),
        ("a.tif", {"TIFFTAG_DATETIME": "2020:11:22 01:50:56"}, None),
    ],
)
def test_acquisition_time(pixels, tmp_path, name, tags, time):
    assert summary("info", write(tmp_path / name, pixels, tags=tags))["time"] == time


@pytest.mark.parametrize(("suffix", "turn"), [("gpkg", 0), ("shp", 0), ("gpkg", 177.4)])
def test_the_anchorage_ships_are_within_15_m(data, tmp_path, suffix, turn):
    truth = pd.read_csv(data / "products" / "anchorage-ships.csv")
    with rasterio.open(data / "products" / "anchorage.tif") as raster:
        pixels, (gcps, crs) = raster.read(1), raster.gcps
    with GCPTransformer(gcps, tps=True) as spline:
        lon, lat = spline.xy(truth.row - 0.5, truth.col - 0.5, offset="ul")
    moved = [
        GroundControlPoint(p.row, p.col, (p.x + turn + 180) % 360 - 180, p.y, p.z) for p in gcps
    ]
    run(
        "detect",
        write(tmp_path / "a.tif", pixels, {"gcps": moved, "crs": crs}),
        "-o",
        tmp_path / f"a.{suffix}",
    )
    frame, ships = rows(tmp_path / f"a.{suffix}"), (truth.kind == "ship").to_numpy()
    places = truth[["col", "row"]].to_numpy()
    assert_finds(frame, places[ships], 6, places[~ships])
    for x, y in zip(lon[ships] + turn, lat[ships], strict=True):
        assert metres_off(frame, [x] * len(frame), [y] * len(frame)).min() <= 15


def test_the_centre_does_not_follow_a_box_that_cuts_the_echo_nor_a_quay():
    chip = np.ones((60, 60), np.float32)
    chip[20:40, 26:32] = 10
    for box in np.array([[25, 19, 33, 41], [25, 25, 33, 41], [26, 18, 34, 36]], float):
        np.testing.assert_allclose((box[:2] + box[2:]) / 2 + measure(chip, box).shift, [29, 30])
    chip[:, 32:] = 10
    assert not measure(chip, np.array([26.0, 20, 32, 40])).shift.any()
