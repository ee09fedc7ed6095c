"""Land, areas of interest, the area searched, and suspects."""

import geopandas
import numpy as np
import pytest
import shapely
from helpers import CENTRES, UTM, assert_finds, centres_of, rows, run, write, write_safe
from simulate_scene import simulate

import sardet
from sardet.geography.coast import situate
from sardet.search.suspects import fixed

WEST_HALF = shapely.box(470_000, 5_700_000, 483_500, 5_800_000)


def polygons(path, *shapes, crs=32631):
    frame = geopandas.GeoDataFrame(geometry=shapely.segmentize(shapes, 500), crs=UTM["crs"])
    frame.to_crs(crs).to_file(path)
    return path


@pytest.mark.parametrize(
    ("lon", "lat", "on_land", "kilometres"),
    [
        (2.35, 48.86, True, (100, 170)),  # Paris
        (2.6, 51.42, False, (27, 33)),  # off Belgium
        (33.0, -1.0, False, (15, 90)),  # Lake Victoria
        (-123.39, -48.88, False, (2600, 2750)),  # Point Nemo
        (179.999, 67.0, True, (60, 160)),  # Chukotka, where the coastline's polygons are cut
        (10.0, -80.0, True, (300, 1300)),  # Antarctica
    ],
)
def test_known_places(lon, lat, on_land, kilometres):
    situation = situate(np.array([[lon, lat]]), None)
    assert situation.on_land[0] == on_land
    assert kilometres[0] < situation.shore_m[0] / 1000 < kilometres[1]


@pytest.mark.parametrize("crs", [32631, 4326, 3857])
def test_an_aoi_in_any_crs_limits_the_search_and_the_area(scene, tmp_path, crs):
    aoi = polygons(tmp_path / "aoi.gpkg", WEST_HALF, crs=crs)
    run("detect", scene, "-o", tmp_path / "a.gpkg", "--aoi", aoi)
    assert_finds(rows(tmp_path / "a.gpkg"), CENTRES[CENTRES[:, 0] < 350])
    searched = rows(tmp_path / "a.gpkg", "scenes")
    assert searched.area[0] == pytest.approx(3500 * 6400, rel=0.005)
    assert searched.area_km2[0] == pytest.approx(22.4, rel=0.005)


def test_an_aoi_elsewhere_gives_an_empty_result(scene, tmp_path):
    assert sardet.detect(scene, aoi=polygons(tmp_path / "far.shp", shapely.box(0, 0, 9, 9))).empty


def test_land_is_flagged_and_sea_only_keeps_ships_near_the_shore(scene, tmp_path):
    coast = polygons(tmp_path / "land.geojson", WEST_HALF, crs=4326)
    frame = sardet.detect(scene, coastline=coast)
    columns = centres_of(frame)[:, 0]
    assert_finds(frame)
    assert frame.on_land.tolist() == (columns < 350).tolist()
    assert frame.shore_m.to_numpy() == pytest.approx(np.abs(columns - 350) * 10, abs=5)
    assert_finds(sardet.detect(scene, coastline=coast, sea_only=True), CENTRES[CENTRES[:, 0] > 250])


def test_the_searched_area_leaves_out_nodata(pixels, tmp_path):
    holed = pixels.copy()
    holed[:, :160] = holed[300:500, 300:400] = 0
    run("detect", write(tmp_path / "a.tif", holed), "-o", tmp_path / "a.gpkg")
    assert rows(tmp_path / "a.gpkg", "scenes").area[0] == pytest.approx(
        (holed > 0).sum() * 100, rel=0.01
    )


def test_a_faint_copy_one_ambiguity_away_is_flagged_and_kept(tmp_path):
    places = [(100, 60), (100, 565), (300, 565), (100, 300)]  # the second is the ghost
    amplitude = simulate((640, 384), [(*place, 16, 30) for place in places])
    amplitude[45:75, 85:115] *= np.where(amplitude[45:75, 85:115] > 150, 10, 1).astype(np.uint16)
    frame = sardet.detect(write_safe(tmp_path, amplitude))
    assert_finds(frame, places)
    assert_finds(frame[frame.suspect.notna()], places[1:2])
    assert set(frame.suspect.dropna()) == {"ghost"}


@pytest.mark.parametrize(
    ("days", "metres_apart", "expected"),
    [
        ([0, 12, 24], 15, True),
        ([0, 1, 3, 7], 0, False),
        ([0, 0, 99], 0, False),
        ([0, 12, 24], 300, False),
    ],
)
def test_fixed_needs_one_place_on_several_dates_weeks_apart(days, metres_apart, expected):
    lonlat = np.array([[179.9999, 54 + i * metres_apart / 111e3] for i in range(len(days))])
    assert fixed(lonlat, np.array(days, float)).tolist() == [expected] * len(days)
