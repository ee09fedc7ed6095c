"""Outputs in the programs that people open them with. Each test skips without its program."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import UTM, run, small_scene, swath_gcps, write

SYSTEM_PYTHON = "/usr/bin/python3"


def has_qgis():
    probe = [SYSTEM_PYTHON, "-c", "import qgis"]
    return (
        Path(SYSTEM_PYTHON).exists() and not subprocess.run(probe, capture_output=True).returncode
    )


@pytest.mark.skipif(not has_qgis(), reason="needs QGIS")
@pytest.mark.parametrize("output", ["a.gpkg", "a.shp"])
@pytest.mark.parametrize("gcps", [False, True])
def test_qgis_draws_styled_detections_on_their_ships(pixels, tmp_path, output, gcps):
    place = {"gcps": swath_gcps(), "crs": "EPSG:4326"} if gcps else UTM
    scene = write(tmp_path / "S1A_20240101T060000.tif", pixels, place)
    run("detect", scene, "-o", tmp_path / output)
    layer = f"{tmp_path / output}" + "|layername=detections" * (output == "a.gpkg")
    command = [
        SYSTEM_PYTHON,
        Path(__file__).with_name("qgis_render.py"),
        scene,
        layer,
        tmp_path / "map",
    ]
    env = {"QT_QPA_PLATFORM": "offscreen", "HOME": str(tmp_path), "PATH": "/usr/bin"}
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=120)
    facts = json.loads(done.stdout)
    assert facts.pop("layers") in (["detections", "scenes"], ["a"])
    assert facts == {
        "renderer": "RuleRenderer",
        "alias": "Length (m)",
        "temporal": True,
        "messages": [],
    }
    assert "version" not in done.stderr.lower()

    def picture(view):
        both, raster = (
            cv2.imread(str(tmp_path / f"map-{view}-{name}.png")) for name in ("both", "raster")
        )
        return both[..., 2].astype(int) - both[..., 0] > 120, raster[..., 0]

    yellow, _ = picture("far")
    assert cv2.connectedComponents(yellow.astype(np.uint8))[0] - 1 == 6
    yellow, grey = picture("near")
    assert cv2.connectedComponents(yellow.astype(np.uint8))[0] - 1 == 1  # the ring has gone
    # QGIS does not know that Sentinel-1's GCPs are half a pixel off, so some rim may stick out.
    outline, ship = np.argwhere(yellow), np.argwhere(grey > np.quantile(grey, 0.99))
    assert ((ship > outline.min(0)) & (ship < outline.max(0))).all(1).mean() > 0.85


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_works_in_a_browser_and_names_stay_text(tmp_path):
    small_scene(tmp_path / "in" / "<img src=x onerror=document.title=1><!--<script>.tif")
    small_scene(tmp_path / "in" / "b.tif", 1, [(100, 100, 30, 45)])
    (tmp_path / "in" / "broken.tif").touch()
    page = tmp_path / "report.html"
    run("detect", tmp_path / "in", "-o", tmp_path / "a.gpkg", "--report", page, status=3)
    assert not re.search("https?:", page.read_text())
    sort = 'byId("sort").value = "length_m,1"; byId("sort").dispatchEvent(new Event("change"))'
    page.write_text(page.read_text().replace("</body>", f"<script>{sort}</script></body>"))
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = [f"--disable-{name}" for name in quiet] + ["--no-sandbox"] * (os.geteuid() == 0)
    command = [
        "chromium",
        "--headless",
        "--no-first-run",
        f"--user-data-dir={tmp_path}/profile",
        *flags,
    ]
    dom = subprocess.run(
        [*command, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    lengths = [int(text) for text in re.findall(r"<figcaption>ship \S+\n(\d+)", dom)]
    assert len(lengths) == 3
    assert lengths == sorted(lengths)
    assert "<title>sardet report</title>" in dom
    assert "&lt;img src=x" in dom
    assert "broken (failed)" in dom
