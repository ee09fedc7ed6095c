"""Many scenes, and outputs that grow night after night."""

import os
import random
import resource
import shutil
import signal
import sqlite3
import time
from contextlib import closing, nullcontext
from pathlib import Path

import geopandas
import pandas as pd
import pytest
import shapely
from helpers import UTM, refusal, rows, run, small_scene, start, summary, write_safe
from rasterio.transform import from_origin
from simulate_scene import simulate

from sardet.archive.discovery import find_sources
from sardet.archive.workers import ThisProcess, default_jobs
from sardet.export.database import connected
from sardet.export.staging import claimed
from sardet_model.cache import cache_folder


@pytest.fixture
def archive(tmp_path):
    for seed, name in enumerate(["a/scene.tif", "b/scene.tif", "c.tif"]):
        small_scene(tmp_path / "archive" / name, seed)
    return tmp_path / "archive"


@pytest.fixture
def night(tmp_path, monkeypatch):
    """A run with --append, without the second that starting a worker takes."""
    monkeypatch.setattr("sardet.cli.detect._workers", lambda *args: nullcontext(ThisProcess()))

    def append(*args, output=tmp_path / "out.gpkg", status=0):
        result = summary("detect", *args, "-o", output, "--append", status=status)
        return [result[f"scenes_{name}"] for name in ("done", "skipped", "failed")]

    return append


def sql(path, *statements):
    with connected(path, 1) as db:
        return [db.execute(statement).fetchall() for statement in statements][-1]


def test_side_files_and_quick_looks_are_no_scenes(tmp_path):
    scenes = ["study_area.tif", "S1A_x.zip", "x.SAFE", "rtc_VH.tif", "chip.PNG", "sub/y.tif"]
    others = ["rtc_VV.tif", "rtc.png", "rtc_rgb.png", "rtc_inc_map.tif", "rtc_dem.tif", "out.gpkg"]
    others += ["rtc_VH.tif.ovr", "sub/y.jpg", "sub/y_mask.tif", "quick-look.png", "._a.tif"]
    for name in [*scenes[:2], *scenes[3:], *others, "x.SAFE/measurement/a.tiff"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    found = [
        Path(source.path).relative_to(tmp_path) for source in find_sources([str(tmp_path)], None)
    ]
    assert sorted(map(str, found)) == sorted(scenes)
    assert [Path(s.path).name for s in find_sources([f"{tmp_path}/rtc*"], "vv")] == ["rtc_VV.tif"]


def test_scenes_of_different_crss_and_equal_names_share_an_output(archive, tmp_path):
    place = {"crs": "EPSG:32755", "transform": from_origin(5e5, 5e6, 10, 10)}
    small_scene(archive / "far.tif", place=place)
    listed = "".join(f"{path}\r\n" for path in archive.rglob("*.tif"))
    assert (
        summary("detect", "-", "-o", tmp_path / "a.gpkg", "--jobs", 2, input=listed)["scenes_done"]
        == 4
    )
    frame = rows(tmp_path / "a.gpkg")
    assert frame.crs == "EPSG:4326"
    assert (frame.scene_id.nunique(), frame.det_id.nunique()) == (4, 8)
    assert shapely.contains_xy(frame.geometry, frame.lon, frame.lat).all()


def test_only_new_or_changed_content_is_searched(archive, tmp_path, night):
    assert night(archive) == [3, 0, 0]
    first = rows(tmp_path / "out.gpkg")
    os.utime(archive / "c.tif", (0, 0))
    shutil.copy(archive / "c.tif", archive / "copy.tif")
    assert night(archive) == [0, 4, 0]
    archive = archive.rename(tmp_path / "moved")
    assert night(archive) == [0, 4, 0]
    pd.testing.assert_frame_equal(rows(tmp_path / "out.gpkg"), first)
    shutil.rmtree(archive / "a")
    small_scene(archive / "b/scene.tif", ships=[(100, 100, 20, 0)])
    assert night(archive) == [1, 2, 0]
    assert rows(tmp_path / "out.gpkg", "scenes").detections.tolist() == [2, 2, 1]
    assert len(rows(tmp_path / "out.gpkg")) == 5


def test_a_reused_name_with_another_acquisition_keeps_the_old_rows(tmp_path, night):
    for day in (1, 2):
        path = small_scene(
            tmp_path / "latest.tif", day, tags={"datetime": f"2024-01-0{day}T06:00:00"}
        )
        assert night(path) == [1, 0, 0]
    assert len(rows(tmp_path / "out.gpkg")) == 4


def test_one_acquisition_counts_once(tmp_path, night):
    archive = tmp_path / "archive"
    safe = write_safe(archive, simulate((192, 224), [(60, 70, 18, 30)]))
    shutil.make_archive(str(safe.with_suffix("")), "zip", archive, safe.name)
    small_scene(archive / "S1A_20240101T060000_VV.tif")
    assert night(archive) == [2, 1, 0]
    small_scene(archive / "S1A_20240101T060000_VH.tif", 1)
    shutil.rmtree(safe)
    assert night(archive) == [0, 2, 0]
    assert len(rows(tmp_path / "out.gpkg")) == 3


def test_a_failed_scene_is_recorded_and_tried_again(archive, tmp_path, night):
    whole = small_scene(archive / "late.tif", 9).read_bytes()
    (archive / "late.tif").write_bytes(whole[:9000])
    assert night(archive, status=3) == [3, 0, 1]
    again = summary("detect", archive, "-o", tmp_path / "out.gpkg", "--append", status=3)
    assert (again["scenes_skipped"], again["scenes_failed_before"]) == (3, 1)
    assert rows(tmp_path / "out.gpkg", "scenes").status.tolist() == ["done"] * 3 + ["failed"]
    (archive / "late.tif").write_bytes(whole)
    assert night(archive) == [1, 3, 0]
    assert rows(tmp_path / "out.gpkg", "scenes").status.tolist() == ["done"] * 4


def test_an_empty_archive_is_a_failure(tmp_path):
    assert "no scene" in refusal("detect", tmp_path, "-o", tmp_path / "a.gpkg", "--append")


def test_new_settings_leave_finished_scenes_and_say_so(archive, tmp_path, night):
    night(archive)
    result = run("detect", archive, "-o", tmp_path / "out.gpkg", "--append", "--min-score", 0.99)
    assert "other weights or settings" in result.stderr
    assert len(rows(tmp_path / "out.gpkg")) == 6
    assert night(archive, "--redo", "--min-score", 0.99) == [3, 0, 0]
    assert rows(tmp_path / "out.gpkg").empty


@pytest.mark.parametrize("rewritten", [False, True])
def test_an_analysts_work_survives_a_redo(archive, tmp_path, night, rewritten):
    path = tmp_path / "out.gpkg"
    night(archive)
    sql(
        path,
        "ALTER TABLE detections ADD COLUMN note TEXT",
        "UPDATE detections SET note = 'ferry' WHERE fid = 1",
        "UPDATE detections SET class = 'buoy' WHERE fid = 3",
        "UPDATE detections SET geom = (SELECT geom FROM detections WHERE fid = 6) WHERE fid = 5",
        "INSERT INTO detections (geom, note) SELECT geom, 'drawn' FROM detections WHERE fid = 2",
        "ALTER TABLE scenes ADD COLUMN checked TEXT",
        "UPDATE scenes SET checked = 'yes'",
    )
    if rewritten:
        rows(path).to_file(path, layer="detections")
    before = rows(path).sort_values("det_id", ignore_index=True)
    assert night(archive, "--redo") == [3, 0, 0]
    pd.testing.assert_frame_equal(rows(path).sort_values("det_id", ignore_index=True), before)
    night(archive, "--redo", "--min-score", 0.99)
    assert len(rows(path)) == 4
    assert set(rows(path, "scenes").checked) == {"yes"}


def test_appending_to_a_single_scenes_output_moves_it_to_degrees(archive, tmp_path, night):
    path = tmp_path / "out.gpkg"
    run("detect", archive / "c.tif", "-o", path)
    assert rows(path).crs == UTM["crs"]
    assert night(archive) == [2, 1, 0]
    frame = geopandas.read_file(path, layer="detections", bbox=(2, 51, 3, 53))
    assert (len(frame), frame.crs) == (6, "EPSG:4326")
    assert shapely.contains_xy(frame.geometry, frame.lon, frame.lat).all()
    night(archive, "--redo", "--min-score", 0.99)
    assert rows(path).empty


def test_a_newer_or_foreign_geopackage_is_not_appended_to(archive, tmp_path, night):
    night(archive)
    sql(tmp_path / "out.gpkg", "UPDATE gpkgext_sardet_format SET version = 2")
    assert "newer sardet" in refusal("detect", archive, "-o", tmp_path / "out.gpkg", "--append")
    sql(tmp_path / "out.gpkg", "DROP TABLE gpkgext_sardet_format")
    assert "cannot be appended" in refusal(
        "detect", archive, "-o", tmp_path / "out.gpkg", "--append"
    )


def test_a_place_hit_for_weeks_is_flagged_fixed_with_or_without_append(tmp_path, night):
    for day in (1, 13, 25):
        ships = [(60, 70, 14, 30), (100 + 3 * day, 150, 18, 100)]
        small_scene(tmp_path / "in" / f"S1A_202401{day:02}T060000.tif", day, ships)
        night(tmp_path / "in")
    run("detect", tmp_path / "in", "-o", tmp_path / "once.gpkg")
    for name in ("out.gpkg", "once.gpkg"):
        assert rows(tmp_path / name).suspect.fillna("").tolist() == ["fixed", ""] * 3


@pytest.mark.parametrize("kind", ["gpkg", "shp"])
def test_a_folder_gets_one_file_a_scene(archive, tmp_path, night, kind):
    folder = tmp_path / "out"
    assert night(archive, "--format", kind, output=folder) == [3, 0, 0]
    next(folder.glob(f"c_*.{kind}")).unlink()
    small_scene(archive / "a/scene.tif", ships=[(100, 100, 20, 0)])
    assert night(archive, "--format", kind, output=folder) == [2, 1, 0]
    assert sorted(len(rows(path)) for path in folder.glob(f"*.{kind}")) == [1, 2, 2]
    assert "--append" in refusal("detect", archive, "-o", folder)


def test_a_locked_output_gets_a_bounded_wait(archive, tmp_path, night):
    path = tmp_path / "out.gpkg"
    night(archive / "a")
    command = ("detect", archive, "-o", path, "--wait", 0.2)
    with claimed(path, 0):
        assert "another sardet run" in refusal(*command, "--append")
    with closing(sqlite3.connect(path, isolation_level=None)) as qgis:
        qgis.execute("BEGIN IMMEDIATE")
        for mode in ("--append", "--overwrite"):
            assert "locked by another program" in refusal(*command, mode)
    assert night(archive) == [2, 1, 0]


def test_a_full_disk_leaves_a_valid_file_and_a_missing_home_is_no_matter(archive, tmp_path, night):
    path = tmp_path / "out.gpkg"
    night(archive / "a")
    for seed in range(3, 40):
        small_scene(archive / f"{seed}.tif", seed)
    limit = (path.stat().st_size,) * 2
    env = os.environ | {"HOME": "/nonexistent", "SARDET_CACHE": str(cache_folder())}
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit), "env": env}
    process = start("detect", archive, "-o", path, "--append", **full)
    messages = process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert messages.splitlines() == [f"Error: cannot write {path}: disk I/O error"]
    assert len(rows(path)) == rows(path, "scenes").detections.sum()


def test_the_cache_falls_back_when_home_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setenv("SARDET_CACHE", f"{__file__}/cache")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert cache_folder.__wrapped__().parent == tmp_path


def workers_of(process):
    children = Path(f"/proc/{process.pid}/task").glob("*/children")
    pids = [int(pid) for path in children for pid in path.read_text().split()]
    return [pid for pid in pids if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux")
def test_a_scene_that_kills_its_worker_fails_alone(archive, tmp_path):
    process, killed = start("detect", archive, "-o", tmp_path / "out.gpkg"), set()
    while len(killed) < 2 and process.poll() is None:
        for pid in set(workers_of(process)) - killed:
            os.kill(pid, signal.SIGKILL)
            killed.add(pid)
        time.sleep(0.02)
    assert "crashed its worker" in process.communicate(timeout=120)[1]
    assert process.returncode == 3
    assert rows(tmp_path / "out.gpkg", "scenes").status.tolist() == ["failed", "done", "done"]


def test_killed_runs_end_with_the_rows_of_an_unbroken_one(tmp_path, night):
    """SARDET_TEST_KILLS sets how many times."""
    kills, rng = int(os.environ.get("SARDET_TEST_KILLS", "4")), random.Random(0)
    for seed in range(12 * kills):
        small_scene(tmp_path / "in" / f"{seed}.tif", seed)
    night(tmp_path / "in", output=tmp_path / "whole.gpkg")
    path = tmp_path / "out.gpkg"
    for turn in range(kills):
        process = start("detect", tmp_path / "in", "-o", path, "--append", "-v")
        if turn % 4:
            process.stderr.readline()  # a scene has been committed
        time.sleep(rng.uniform(0, 0.15 if turn % 4 else 1.2))
        process.send_signal(signal.SIGTERM if turn == 1 else signal.SIGKILL)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        if path.exists():
            assert sql(path, "PRAGMA integrity_check") == [("ok",)]
            assert len(rows(path)) == rows(path, "scenes").detections.sum()
    night(tmp_path / "in")
    for layer in ("detections", "scenes"):
        pd.testing.assert_frame_equal(rows(path, layer), rows(tmp_path / "whole.gpkg", layer))
    assert not list(tmp_path.glob(".*"))


def test_dask_gives_the_same_rows_when_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    for seed in range(24):
        small_scene(tmp_path / "in" / f"{seed}.tif", seed)
    run("detect", tmp_path / "in", "-o", tmp_path / "local.gpkg", "--append")
    options = {"host": "127.0.0.1", "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        address = cluster.scheduler_address
        process = start(
            "detect",
            tmp_path / "in",
            "-o",
            tmp_path / "dask.gpkg",
            "--append",
            "-v",
            "--scheduler",
            address,
        )
        assert any("detections" in line for line in process.stderr)
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        process.communicate(timeout=180)
    assert process.returncode == 0
    pd.testing.assert_frame_equal(rows(tmp_path / "dask.gpkg"), rows(tmp_path / "local.gpkg"))


def test_only_many_small_images_get_more_jobs_by_default(tmp_path, monkeypatch):
    monkeypatch.setattr("sardet.archive.workers.usable_cores", lambda: 3)
    small, large, mosaic = tmp_path / "a.tif", tmp_path / "b.tif", tmp_path / "c.vrt"
    for path, size in ((small, 1000), (large, 3 << 20), (mosaic, 1000)):
        path.write_bytes(bytes(size))
    assert [default_jobs([str(small)] * count) for count in (1, 99, 100, 1000)] == [1, 1, 2, 3]
    for other in (large, mosaic, tmp_path / "gone.tif"):
        assert default_jobs([str(small)] * 200 + [str(other)]) == 1
