import json

import cv2
import geopandas
import numpy as np
import pytest
import shapely
from helpers import UTM, refusal, summary, write
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from simulate_scene import simulate

from sardet_model.datasets.images import read_grey
from sardet_model.datasets.layouts import read_dataset
from sardet_model.datasets.pool import Pool
from sardet_model.datasets.samples import draw_sample
from sardet_model.datasets.splits import select, training_splits
from sardet_model.scaling import Scaling

SIDE = 256
SHIPS = [(60, 70, 22, 0), (180, 150, 26, 90)]
# The second is drawn loosely and the third marks nothing, so that scores fall short of 1.
BOXES = [(57, 58, 63, 82), (164, 146, 196, 154), (100, 200, 120, 210)]


def image(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), (simulate((SIDE, SIDE), SHIPS, seed) // 2).clip(0, 255).astype(np.uint8))


def text(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, "utf-8")


def voc(root, stems, names=("ship",) * 3, boxes=BOXES, folders=("JPEGImages", "Annotations")):
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{a}</xmin><ymin>{b}</ymin><xmax>{c}</xmax>"
        f"<ymax>{d}</ymax></bndbox></object>"
        for name, (a, b, c, d) in zip(names, boxes, strict=True)
    )
    for seed, stem in enumerate(stems):
        image(root / folders[0] / f"{stem}.png", seed)
        text(
            root / folders[1] / f"{stem}.xml",
            f"<annotation><filename>x</filename>{objects}</annotation>",
        )
    return root


def coco_json(stems):
    boxes = [(i, [a, b, c - a, d - b]) for i in range(len(stems)) for a, b, c, d in BOXES]
    return json.dumps(
        {
            "images": [{"id": i, "file_name": f"{stem}.png"} for i, stem in enumerate(stems)],
            "categories": [{"id": 7, "name": "Ship"}],
            "annotations": [
                {
                    "id": key,
                    "image_id": i,
                    "category_id": 7,
                    "bbox": box,
                    "iscrowd": 0,
                    "area": box[2] * box[3],
                }
                for key, (i, box) in enumerate(boxes, 1)
            ],
        }
    )


def test_the_same_labels_score_the_same_in_every_layout_and_pycocotools_agrees(tmp_path):
    voc(tmp_path / "voc", ["a"])
    voc(tmp_path / "flat", ["a"], folders=("", ""))
    for layout in ("coco", "yolo", "dota"):
        image(tmp_path / layout / "images" / "a.png")
    text(tmp_path / "coco" / "labels.json", coco_json(["a"]))
    text(tmp_path / "yolo" / "data.yaml", "\ufeffnames: [ship]")
    relative = [
        np.array([a + c, b + d, 2 * (c - a), 2 * (d - b)]) / 2 / SIDE for a, b, c, d in BOXES
    ]
    text(
        tmp_path / "yolo/labels/a.txt",
        "\r\n".join("0 {} {} {} {}".format(*box) for box in relative),
    )
    corners = "".join(f"{a} {b} {c} {b} {c} {d} {a} {d} ship 0\n" for a, b, c, d in BOXES)
    text(tmp_path / "dota/labelTxt/a.txt", f"gsd:null\n{corners}")
    scene = write(tmp_path / "a.tif", cv2.imread(str(tmp_path / "coco/images/a.png"), 0))
    shapes = [
        shapely.box(*UTM["transform"] * box[:2], *UTM["transform"] * box[2:]) for box in BOXES
    ]
    geopandas.GeoDataFrame(geometry=shapes, crs=UTM["crs"]).to_crs(3857).to_file(
        tmp_path / "a.gpkg"
    )

    results = [summary("eval", tmp_path / layout) for layout in ("voc", "flat", "yolo", "dota")]
    on_scene = summary("eval", scene, "--truth", tmp_path / "a.gpkg")
    results.append(summary("eval", tmp_path / "coco", "--predictions", tmp_path / "found.json"))
    truth = COCO(tmp_path / "coco" / "labels.json")
    reference = COCOeval(truth, truth.loadRes(str(tmp_path / "found.json")), "bbox")
    for step in (reference.evaluate, reference.accumulate, reference.summarize):
        step()
    assert 0.2 < reference.stats[1] < 0.7
    for result in results:
        assert [result["map50_95"], result["map50"]] == pytest.approx(reference.stats[:2])
        assert result["classes"]["ship"]["recall"] == on_scene["recall"]
    # Detection centres each box on its echo, which can carry it over one of the stricter IoUs.
    assert on_scene["map50"] == pytest.approx(reference.stats[1])
    assert on_scene["map50_95"] == pytest.approx(reference.stats[0], abs=0.04)


def test_a_scene_is_judged_against_points_and_its_errors_are_drawn(scene, tmp_path):
    places = [UTM["transform"] * place for place in [(90, 120), (301, 80), (700, 30)]]
    geopandas.GeoDataFrame(geometry=shapely.points(places), crs=UTM["crs"]).to_file(
        tmp_path / "a.shp"
    )
    result = summary("eval", scene, "--truth", tmp_path / "a.shp", "--plots", tmp_path / "plots")
    assert (result["labels"], result["found"], result["false_alarms"]) == (3, 2, 4)
    assert result["false_alarms_per_1000_km2"] == pytest.approx(4000 / 49.2, rel=0.01)
    assert result["map50_95"] is None
    assert len(list((tmp_path / "plots").glob("*.png"))) == 3


def test_msar_gets_our_names_a_7_2_1_split_and_its_faults_counted(tmp_path):
    root = tmp_path / "MSAR-1.0 dataset"
    boxes = [(9, 9, 1, 1), (1, 1, 5, 5), (1, 1, 5, 5), (1, 1, 5, 5), (1, 1, 5, 5), (3, 3, 3, 9)]
    voc(root, [f"{i:02}" for i in range(21)], ["船只", "飞机", "桥梁", "油罐", "W", "船"], boxes)
    (root / "JPEGImages" / "20.png").unlink()
    facts = summary("info", tmp_path)
    assert facts["classes"] == ["ship", "aircraft", "bridge", "oil_tank"]
    assert {name: split["images"] for name, split in facts["splits"].items()} == {
        "train": 14,
        "val": 4,
        "test": 2,
    }
    assert sorted(problem["count"] for problem in facts["problems"].values()) == [1, 20, 20, 20]
    merged = read_dataset(root, {"aircraft": "ship", "bridge": ""})
    assert merged.records[0].names == ["ship", "ship", "oil_tank"]


def test_official_ssdd_and_hrsid_layouts(tmp_path):
    ssdd = tmp_path / "Official-SSDD-OPEN"
    voc(ssdd / "BBox_SSDD" / "voc_style", ["1", "2", "9"])
    for split, stems in {
        "train": "2",
        "test": "19",
        "test_inshore": "1",
        "test_offshore": "9",
    }.items():
        text(ssdd / f"BBox_SSDD/coco_style/annotations/{split}.json", coco_json(stems))
        for stem in stems:
            image(ssdd / f"BBox_SSDD/coco_style/images/{split}/{stem}.png", int(stem))
    hrsid = tmp_path / "HRSID_JPG"
    files = {
        "annotations/train2017": "2",
        "annotations/test2017": "19",
        "annotations/train_test2017": "129",
    }
    for name, stems in (
        files | {"inshore_offshore/inshore": "1", "inshore_offshore/offshore": "9"}
    ).items():
        text(hrsid / f"{name}.json", coco_json(stems))
    for stem in "129":
        image(hrsid / "JPEGImages" / f"{stem}.png")
    for root in (ssdd, hrsid):
        found = sorted((r.image.stem, r.split, r.subset) for r in read_dataset(root).records)
        assert found == [("1", "test", "inshore"), ("2", "train", ""), ("9", "test", "offshore")]
    assert set(summary("eval", ssdd)["subsets"]) == {"inshore", "offshore"}


def test_carving_keeps_scenes_together_and_drops_twins_of_test_images(tmp_path):
    tiles = read_dataset(voc(tmp_path / "tiles", [f"P{i // 3}_{i}" for i in range(45)]))
    other = voc(tmp_path / "other", ["a", "b"])
    text(other / "ImageSets/Main/test.txt", "a\nb")
    [(train, validation), _] = training_splits([tiles, read_dataset(other)], hold_out=True)
    parts = [
        {r.image.stem.split("_")[0] for r in part}
        for part in (train, validation, select(tiles, "holdout"))
    ]
    assert all(parts)
    assert sum(map(len, parts)) == len(set.union(*parts))
    assert not {"P0_0", "P0_1"} & {record.image.stem for record in train + validation}


def test_labels_that_cannot_be_read_never_pass_for_negatives(tmp_path):
    image(tmp_path / "a.png")
    assert summary("info", tmp_path)["layout"] == "negatives"
    text(tmp_path / "a.txt", "0 0.5 0.5 0.1 0.1")
    assert "data.yaml" in refusal("info", tmp_path)


def test_yolo_class_names_stay_as_they_were_typed(tmp_path):
    image(tmp_path / "a.png")
    text(tmp_path / "a.txt", "".join(f"{key} 0.5 0.5 0.1 0.1\n" for key in range(3)))
    text(tmp_path / "data.yaml", "names:\n  0: no\n  1: 007\n  2:\n")
    dataset = read_dataset(tmp_path)
    assert dataset.records[0].names == ["no", "007"]
    assert dataset.problems["empty or unreadable boxes, left out"] == ["a.png"]


def test_broken_images_and_boxes_off_the_image_are_reported(tmp_path):
    voc(tmp_path, "ab", ["ship"] * 2, [(1, 1, 9, 9), (300, 1, 320, 9)])
    text(tmp_path / "JPEGImages" / "b.png", "<html>")
    facts = summary("info", tmp_path)
    assert (facts["images"], facts["boxes"]) == (1, 1)
    assert sorted(problem["first"] for problem in facts["problems"].values()) == ["a.png", "b.png"]


def test_deep_images_are_scaled_as_scenes_are(pixels, tmp_path):
    write(tmp_path / "a.tif", pixels * 20)
    write(tmp_path / "b.tif", (20 * np.log10(pixels) - 55).astype(np.float32))
    first, second = (read_grey(tmp_path / name, Scaling()) for name in ("a.tif", "b.tif"))
    assert np.median(first) == pytest.approx(23, abs=1)
    assert np.abs(first.astype(int) - second).max() <= 1


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    """Two sets of one white block on grey, each labelling its own class."""
    sets = []
    for name in ("bridge", "oil_tank"):
        root = voc(tmp_path_factory.mktemp(name), ["a"], [name], [(100, 60, 160, 100)])
        cv2.imwrite(
            str(root / "JPEGImages/a.png"),
            np.pad(np.full((40, 60), 255, np.uint8), ((60, 90), (100, 40))),
        )
        sets.append(read_dataset(root))
    return Pool([(d, d.records) for d in sets], ["bridge", "oil_tank"], Scaling())


@given(st.integers(0, 10**6))
def test_boxes_follow_their_pixels_through_augmentation(blocks, seed):
    sample = draw_sample(np.random.default_rng(seed), blocks, 256, sar=False)
    covered = np.zeros(sample.grey.shape, bool)
    for label, *box in sample.targets:
        x0, y0, x1, y1 = np.rint(box).astype(int)
        assert (sample.grey[y0:y1, x0:x1] > 70).mean() > 0.85
        assert not sample.taught[(y0 + y1) // 16, (x0 + x1) // 16, 1 - int(label)]
        covered[max(y0 - 2, 0) : y1 + 2, max(x0 - 2, 0) : x1 + 2] = True
    background = np.kron(sample.taught.any(-1), np.ones((8, 8), bool)) & ~covered
    assert (sample.grey[background] > 128).mean() < 0.002


def test_outlines_are_read_from_every_layout_that_has_them(tmp_path):
    corners = [57, 58, 60, 58, 63, 82, 60, 82]
    root = voc(tmp_path / "voc", ["a"], ["ship"], BOXES[:1])
    points = "".join(f"<p>{x},{y}</p>" for x, y in np.reshape(corners, (4, 2)))
    drawn = f"<segm>{points}</segm><segm><p>1,</p><p/></segm></object>"
    text(
        root / "Annotations/a.xml",
        (root / "Annotations/a.xml").read_text().replace("</object>", drawn),
    )
    content = json.loads(coco_json(["a"]))
    for entry, parts in zip(
        content["annotations"], ([corners, [1, 2]], {"counts": "0"}, None), strict=True
    ):
        entry["segmentation"] = parts
    text(tmp_path / "coco/labels.json", json.dumps(content))
    text(tmp_path / "dota/a.txt", " ".join(map(str, corners)) + " ship 0")
    for layout in ("voc", "coco", "dota"):
        if layout != "voc":
            image(tmp_path / layout / "a.png")
        [record] = read_dataset(tmp_path / layout).records
        assert [outline.ravel().tolist() for outline in record.outlines] == [corners]


def test_crops_dwell_on_hard_places(tmp_path):
    pixels = np.zeros((2000, 2000), np.uint8)
    pixels[1500:1520, 300:340] = 255
    root = voc(tmp_path, ["a"], ["bridge"], [(10, 10, 30, 30)])
    cv2.imwrite(str(root / "JPEGImages/a.png"), pixels)
    dataset = read_dataset(root)
    pool, rng = Pool([(dataset, dataset.records)], ["bridge"], Scaling()), np.random.default_rng(0)

    def seen():
        return sum(draw_sample(rng, pool, 128, sar=False).grey.any() for _ in range(100))

    assert seen() < 5
    pool.dwell_on({0: [[300, 1500, 340, 1520]]})
    assert 25 < seen() < 55


def test_real_ssdd(data):
    facts = summary("info", data / "ssdd")
    assert (facts["images"], facts["boxes"], facts["splits"]["test"]["images"]) == (1160, 2587, 232)
    assert summary("eval", data / "ssdd")["map50"] >= 0.96
