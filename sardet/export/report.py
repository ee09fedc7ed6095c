"""The review page: one file, no network, and quick however many detections it holds."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sardet import __version__
from sardet.export.frames import detections_frame
from sardet.export.styles import class_colours, templates
from sardet.results import SceneResult
from sardet_model.files import replacing

SHOWN = [
    "class",
    "score",
    "det_id",
    "lon",
    "lat",
    "length_m",
    "width_m",
    "axis_deg",
    "on_land",
    "suspect",
]


def write_report(results: Sequence[SceneResult], skipped: int, path: Path) -> None:
    frame = detections_frame(results)
    table = frame[SHOWN].assign(
        x=(frame["col_min"] + frame["col_max"]) / 2,
        y=(frame["row_min"] + frame["row_max"]) / 2,
        scene=[i for i, result in enumerate(results) for _ in range(result.row["detections"])],
        chip=[_text(chip) for r in results if r.pictures for chip in r.pictures.chips],
    )
    data = {
        "scenes": [_scene(result) for result in results],
        "targets": table.astype(object).where(table.notna(), None).to_dict("records"),
        "colours": class_colours(frame["class"]),
    }
    page = templates().get_template("report.html")
    with replacing(path) as staged:
        staged.write_text(page.render(data=data, skipped=skipped, version=__version__), "utf-8")


def _text(jpeg: bytes | None) -> str:
    return b64encode(jpeg or b"").decode()


def _scene(result: SceneResult) -> dict[str, Any]:
    row, pictures = result.row, result.pictures
    return {
        name: row.get(name) for name in ("scene", "detections", "area_km2", "band", "error")
    } | {
        "time": row.get("time") and f"{row['time']:%Y-%m-%d %H:%M:%S} UTC",
        "size": pictures and pictures.size,
        "overview": pictures and _text(pictures.overview),
    }
