"""Runs in the peers' environment: `peer.py prepare FOLDER IMAGE`, then `peer.py NAME FOLDER`.

The peers get every favour: the scene is already 8-bit RGB, their networks are untrained and so
find nothing to merge, and they write no file.
"""

import json
import os
import sys
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1"}
sys.modules["openvino_telemetry"] = None


def prepare(image: str) -> None:
    import numpy as np
    import onnx
    import rasterio
    from ultralytics import YOLO, settings
    from ultralytics.nn.tasks import DetectionModel

    settings.update({"sync": False})
    with rasterio.open(image) as source:
        grey = (source.read(1) // 2).clip(0, 255).astype(np.uint8)
    place = {"crs": "EPSG:32631", "transform": rasterio.transform.from_origin(4e5, 58e5, 10, 10)}
    size = {"height": len(grey), "width": grey.shape[1], "count": 3, "dtype": "uint8"}
    with rasterio.open("scene.tif", "w", tiled=True, **place, **size) as target:
        for band in (1, 2, 3):
            target.write(grey, band)
    for name in ("yolov8n", "yolo26n"):
        model = YOLO(f"{name}.yaml")
        model.model, model.ckpt = DetectionModel(f"{name}.yaml", nc=1, verbose=False), {}
        model.model.args = {"task": "detect"}
        model.save(f"{name}.pt")
    YOLO("yolo26n.pt").export(format="openvino")
    graph = onnx.load(YOLO("yolov8n.pt").export(format="onnx"))
    config = {"det_type": "YOLO_v8", "resolution": 1000, "tiles_overlap": 5, "det_conf": 0.3}
    for key, value in (config | {"model_type": "Detector", "class_names": {"0": "ship"}}).items():
        graph.metadata_props.add(key=key, value=json.dumps(value))
    onnx.save(graph, "geodeep.onnx")


def sahi(weights: str, overlap: float) -> None:
    from PIL import Image
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    Image.MAX_IMAGE_PIXELS = None
    model = AutoDetectionModel.from_pretrained("ultralytics", model_path=weights, device="cpu")
    overlaps = {"overlap_height_ratio": overlap, "overlap_width_ratio": overlap}
    get_sliced_prediction(
        "scene.tif",
        model,
        slice_height=640,
        slice_width=640,
        perform_standard_pred=False,
        **overlaps,
    )


def geodeep() -> None:
    from geodeep import detect

    detect("scene.tif", "geodeep.onnx")


if __name__ == "__main__":
    images = [str(Path(path).absolute()) for path in sys.argv[3:]]
    os.chdir(sys.argv[2])
    os.environ["YOLO_CONFIG_DIR"] = str(Path.cwd())
    {
        "prepare": prepare,
        "sahi-default": lambda: sahi("yolov8n.pt", 0.2),
        "sahi-openvino": lambda: sahi("yolo26n_openvino_model", 0.1),
        "geodeep": geodeep,
    }[sys.argv[1]](*images)
