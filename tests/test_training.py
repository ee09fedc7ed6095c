import csv
import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
import torch
from helpers import CENTRES, UTM, assert_finds, refusal, rows, run, small_scene, summary
from test_datasets import voc

from sardet.labels.reading import read_labels
from sardet.scene.scene import open_scene
from sardet_model.boxes import Boxes
from sardet_model.datasets.pool import Picture
from sardet_model.settings import RECIPES
from sardet_model.training.mining import mistakes
from sardet_model.training.muon import Muon
from sardet_model.training.start import starting_network
from sardet_model.training.trainer import Trainer
from sardet_model.weights import read_weights


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    for name, recipe in RECIPES.items():
        monkeypatch.setitem(RECIPES, name, replace(recipe, shapes=((64, 4), (96, 2))))
    monkeypatch.setattr("sardet_model.training.calibration.SIDE", 64)
    return voc(tmp_path / "set", "abcdefg", ["ship", "ship", "buoy"])


@pytest.mark.parametrize("start", [[], ["--weights", "bundled"]])
def test_an_interrupted_run_resumes_to_the_same_weights(dataset, tmp_path, monkeypatch, start):
    monkeypatch.setattr("sardet_model.training.trainer.MINING_SHARE", 1)
    command = ["train", dataset, *start, "--epochs", 3, "--device", "cpu", "-o"]
    run(*command, tmp_path / "whole")
    step = Trainer._step

    def dies(self, *args):
        step(self, *args)
        if self.progress.step == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_step", dies)
        run(*command, tmp_path / "broken", status=1)
    assert "--resume" in refusal(*command, tmp_path / "broken")
    earlier = torch.load(tmp_path / "broken" / "checkpoint.pt")  # as release 0.1.0 wrote it
    del earlier["settings"]["batch"]
    torch.save(earlier, tmp_path / "broken" / "checkpoint.pt")
    run(*command, tmp_path / "broken", "--resume")
    whole, broken = (torch.load(tmp_path / name / "checkpoint.pt") for name in ("whole", "broken"))
    for part in ("network", "average"):
        torch.testing.assert_close(broken[part], whole[part], rtol=0, atol=0)
    assert whole["format_version"] == 1
    assert whole["progress"]["hard"] == broken["progress"]["hard"] != {}
    with (tmp_path / "broken" / "log.csv").open() as file:
        assert float(list(csv.DictReader(file))[-1]["epoch"]) >= 3


def test_the_papers_recipe_and_a_variant_are_recorded_in_the_card(dataset, tmp_path):
    run(
        "train",
        dataset,
        "-o",
        tmp_path / "run",
        "--minutes",
        0.02,
        "--recipe",
        "paper",
        "--variant",
        "baseline",
    )
    card = summary("info", tmp_path / "run" / "best.safetensors")
    assert (card["classes"], card["variant"], card["screen"]) == (
        ["ship", "buoy"],
        "baseline",
        None,
    )
    assert card["training"]["data"] == [{"name": "set", "layout": "VOC", "train": 6, "val": 1}]


def test_fine_tuning_carries_a_known_class_to_its_new_place():
    weights = read_weights()
    state = starting_network(["aircraft", "ship"], "lrmsnet", weights).state_dict()
    for name, old in weights.tensors("network").items():
        new = state[name][1:] if state[name].shape != old.shape else state[name]
        np.testing.assert_array_equal(new, old)


def test_mistakes_are_doubtful_labels_and_false_alarms_of_taught_classes():
    sure, doubtful, missed, false, speck = (
        [x, 0, x + side, side] for x, side in ((0, 20), (50, 20), (100, 20), (150, 20), (200, 6))
    )
    labels, taught = np.array([sure, doubtful, missed], float), np.array([True, False])
    picture = Picture(
        np.zeros((32, 256)), labels, np.zeros(3, int), taught, 20, False, False, [], False
    )
    found = Boxes(
        np.array([sure, doubtful, false, speck, missed], float),
        np.array([0.9, 0.4, 0.6, 0.6, 0.9]),
        np.array([0, 0, 0, 0, 1]),
    )
    assert mistakes(picture, found).tolist() == [doubtful, missed, false]
    assert mistakes(replace(picture, cluttered=True), found).tolist()[-1] == speck
    crowded = replace(picture, boxes=np.array([sure, false], float), labels=np.array([0, -1]))
    assert mistakes(crowded, found).tolist() == [doubtful]


def test_two_processes_train_one_network(dataset, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    train = [
        "sardet",
        "train",
        dataset,
        "-o",
        tmp_path / "run",
        "--epochs",
        "5",
        "--device",
        "cpu",
        "--json",
    ]
    done = subprocess.run(
        [sys.executable, "-m", *launcher, "-m", *train], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert read_weights(Path(json.loads(done.stdout)["weights"])).card.classes == ("ship", "buoy")
    progress = torch.load(tmp_path / "run" / "checkpoint.pt")["progress"]
    assert (progress["step"], progress["samples"]) == (2, 48)


def test_labels_of_many_scenes_are_picked_by_scene_id(tmp_path):
    first = small_scene(tmp_path / "a.tif", ships=[(50, 50, 20, 0)])
    run("detect", first, small_scene(tmp_path / "b.tif"), "-o", tmp_path / "all.gpkg")
    with open_scene(str(first)) as scene:
        labels = read_labels(scene, tmp_path / "all.gpkg", None)
    expected = rows(tmp_path / "all.gpkg")[["col_min", "row_min", "col_max", "row_max"]][:1]
    np.testing.assert_allclose(labels.boxes, expected, atol=0.01)


def test_the_example_of_correcting_labels_and_fine_tuning(scene, tmp_path):
    labels, area = tmp_path / "ships.gpkg", tmp_path / "reviewed.gpkg"
    run("detect", scene, "-o", labels)
    corrected = rows(labels)
    corrected.geometry = corrected.buffer(5, join_style="mitre")
    corrected.to_file(labels, layer="detections")
    reviewed = shapely.box(480_000, 5_745_000, 487_680, 5_750_000)
    geopandas.GeoDataFrame(geometry=[reviewed], crs=UTM["crs"]).to_file(area)
    script = Path(__file__).parents[1] / "examples" / "correct_and_retrain.sh"
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(
        [script, scene, labels, area, tmp_path / "run", "--epochs", "4"],
        env=env,
        check=True,
        timeout=300,
    )
    assert_finds(rows(tmp_path / "run" / "ships.gpkg"), CENTRES)
    card = read_weights(tmp_path / "run" / "best.safetensors").card
    assert card.training["started_from"]["sha256"] == read_weights().sha256
    assert 0 < card.int8_error <= 0.02


def test_muon_takes_the_steps_of_pytorchs_in_either_precision():
    torch.manual_seed(0)
    for shape in ((16, 3, 3, 8), (32, 1, 1, 8)):
        start, gradients = torch.randn(shape), torch.randn(3, *shape)
        theirs = start.flatten(1).clone()
        reference = torch.optim.Muon([theirs], 0.1, 0.05, 0.9, adjust_lr_fn="match_rms_adamw")
        for gradient in gradients:
            theirs.grad = gradient.flatten(1)
            reference.step()
        for precision in (torch.float32, torch.bfloat16):
            kernel = start.clone().permute(0, 3, 1, 2)
            muon = Muon([kernel], 0.1, 0.05, precision)
            for gradient in gradients:
                kernel.grad = gradient.permute(0, 3, 1, 2)
                muon.step()
            ours = kernel.permute(0, 2, 3, 1).flatten(1)
            torch.testing.assert_close(ours, theirs, atol=0.005, rtol=0)
