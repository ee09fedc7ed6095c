"""Every engine against PyTorch in float32, and the screen against no screen."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from helpers import assert_finds, centres_of, needs_gpu, write
from safetensors.numpy import load_file, save_file
from simulate_scene import simulate

import sardet
from sardet.search.detector import Detector
from sardet.settings import Settings
from sardet_model.engines import predict
from sardet_model.engines.choice import open_engine
from sardet_model.engines.cpu import CpuEngine
from sardet_model.engines.pytorch import TorchEngine, load_part
from sardet_model.scaling import Scaling, to_grey
from sardet_model.weights import read_weights, write_weights


def reference():
    return TorchEngine(load_part(read_weights(), "network"), torch.device("cpu"))


@pytest.mark.parametrize(
    ("make", "tolerance"),
    [
        (lambda: CpuEngine(read_weights(), "network", 1, "f32"), 0.001),
        (lambda: CpuEngine(read_weights(), "network", 1, "int8"), 0.05),
        (lambda: open_engine(read_weights(), "cpu"), 0.05),
        pytest.param(lambda: open_engine(read_weights(), "cuda"), 0.02, marks=needs_gpu),
    ],
)
def test_engines_agree(pixels, make, tolerance):
    images = [to_grey(pixels[:300, :500], Scaling()), to_grey(pixels[300:, 150:], Scaling())]
    for found, expected in zip(
        predict(make(), images, 0.4), predict(reference(), images, 0.4), strict=True
    ):
        assert len(expected) > 1
        ours, theirs = (boxes[boxes.xyxy[:, 0].argsort()] for boxes in (found, expected))
        np.testing.assert_allclose(ours.score, theirs.score, atol=tolerance)
        np.testing.assert_allclose(ours.xyxy, theirs.xyxy, atol=20 * tolerance)


def test_weights_of_format_1_run_without_integers(tmp_path):
    bundled, path = read_weights(), tmp_path / "old.safetensors"
    card = asdict(bundled.card) | {"format_version": 1}
    del card["int8_error"]
    arrays = {name: x for name, x in load_file(bundled.path).items() if "ranges." not in name}
    save_file(arrays, path, {"sardet": json.dumps(card)})
    old = read_weights(path)
    assert (old.format_version, old.card) == (1, replace(bundled.card, int8_error=None))
    assert "int8" not in open_engine(old, "cpu").name
    torch.testing.assert_close(
        load_part(old, "network").state_dict(), reference().module.state_dict()
    )


def test_a_batch_that_runs_out_of_memory_is_halved():
    class Small(torch.nn.Module):
        def forward(self, batch):
            if len(batch) > 2:
                raise torch.OutOfMemoryError
            return (batch[:, 0, 0],)

    batch = np.arange(7, dtype=np.uint8).repeat(4).reshape(7, 2, 2)
    assert TorchEngine(Small(), torch.device("cpu"))(batch)[0].tolist() == list(range(7))


def test_the_screen_finds_the_same_ships_with_a_fraction_of_the_work(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    places = np.mgrid[60:2000:430, 70:2000:440].reshape(2, -1).T + rng.integers(-30, 30, (25, 2))
    ships = [(x, y, *rng.integers([6, 0], [30, 180]).tolist()) for x, y in places.tolist()]
    path = write(tmp_path / "a.tif", simulate((2000, 2000), ships))
    seen, call = [], CpuEngine.__call__

    def counted(self, batch):
        seen.append(batch.size * (batch.ndim == 3))
        return call(self, batch)

    monkeypatch.setattr(CpuEngine, "__call__", counted)
    whole = sardet.detect(path, screen=False, device="cpu")
    work = sum(seen)
    assert_finds(whole, places)
    assert_finds(sardet.detect(path, device="cpu"), centres_of(whole), within=1)
    assert sum(seen) - work < work / 3


@pytest.mark.parametrize("overlap", [0, 32, 64])
def test_the_screen_loses_no_ship_at_any_distance_from_a_seam(tmp_path, overlap):
    offsets = np.arange(-72, 9, 8)
    seams = 256 + (256 - overlap) * (np.arange(len(offsets)) % 2)
    along = 60 + 90 * np.arange(len(offsets))
    places = np.r_[np.c_[seams + offsets, along], np.c_[along + 600, seams + offsets]]
    ships = [(x, y, 14 + i, 37 * i) for i, (x, y) in enumerate(places.tolist())]
    path = write(tmp_path / "a.tif", simulate((1024, 1620), ships))
    assert_finds(sardet.detect(path, tile=256, overlap=overlap), places)


def test_the_screen_stands_aside_where_it_was_not_checked(tmp_path):
    bundled, path = read_weights(), tmp_path / "w.safetensors"
    card = replace(bundled.card, screen=None, int8_error=None)
    write_weights(path, card, {"network": bundled.tensors("network")})
    assert Detector(Settings()).screens(1000)
    for settings in (Settings(weights=path), Settings(min_score=0.05), Settings(screen=False)):
        assert not Detector(settings).screens(1000)
