"""`sardet info`."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
lazy import numpy as np
lazy import yaml

from sardet.cli import options
from sardet.cli.command import Command, show
from sardet.cli.datasets import is_scene
from sardet.scene.names import is_url
lazy from sardet.scene.resampling import plan_resampling, spacing_warning
lazy from sardet.scene.scene import open_scene
lazy from sardet_model.datasets.layouts import read_dataset
lazy from sardet_model.datasets.splits import twins
lazy from sardet_model.weights import read_weights


@click.command(cls=Command)
@click.argument("path", required=False)
@options.band
@options.scale
@options.weights
def info(path: str | None, band: str | None, scale: str, weights: Path | None) -> None:
    """Show how a scene, a data set or a weights file is understood, and why.

    With no PATH, show the card of the bundled weights.
    """
    if path is None or path == "bundled":
        facts = _weights(weights)
    elif path.lower().endswith((".safetensors", ".pt", ".pth", ".onnx")):
        facts = _weights(Path(path))
    elif is_url(path) or is_scene(Path(path)) or not Path(path).exists():
        facts = _scene(path, band, scale, weights)
    else:
        facts = _dataset(Path(path))
    plain = json.loads(json.dumps(facts))
    show(
        facts,
        yaml.safe_dump(
            plain, sort_keys=False, allow_unicode=True, width=200, default_flow_style=None
        ).rstrip(),
    )


def _weights(path: Path | None) -> dict[str, Any]:
    weights = read_weights(path)
    return {
        "path": str(weights.path),
        "sha256": weights.sha256,
        "format_version": weights.format_version,
    } | asdict(weights.card)


def _scene(source: str, band: str | None, scale: str, weights: Path | None) -> dict[str, Any]:
    card = read_weights(weights).card
    with open_scene(source, band, scale) as scene:
        dataset, radiometry, locator = scene.dataset, scene.radiometry, scene.georeferencing.sea
        index = scene.band.indexes[0] - 1
        nodata = [f"declared {value}" for value in [dataset.nodatavals[index]] if value is not None]
        nodata += ["its mask"] * any(
            flag.name == "per_dataset" for flag in dataset.mask_flag_enums[index]
        )
        nodata += ["areas of 0"] + ["NaN, infinities, fill values"] * (radiometry.kind != "display")
        factors = plan_resampling(
            scene.width, scene.spacing, card.spacing, card.scaling.cell
        ).factors
        centre = locator.lonlat(np.array([[scene.width, scene.height]]) / 2)[0]
        spacing = scene.spacing
        placed = spacing is not None
        return {
            "scene": scene.name,
            "format": dataset.driver,
            "width": scene.width,
            "height": scene.height,
            "type": dataset.dtypes[index],
            "band": scene.band.name,
            "band_reason": scene.band.reason,
            "scale": radiometry.kind,
            "scale_reason": radiometry.reason + "; ambiguous, see --scale" * (not radiometry.sure),
            "nodata": ", ".join(nodata),
            "spacing_m": None if spacing is None else spacing.round(2).tolist(),
            "searched_at_m": None if spacing is None else (spacing * factors).round(2).tolist(),
            "georeferencing": locator.description,
            "crs": locator.crs and locator.crs.to_string(),
            "centre_lon_lat": centre.round(5).tolist() if placed else None,
            "time": scene.time and scene.time.isoformat(),
            "time_reason": scene.time_reason,
            "warning": spacing_warning(scene.spacing, card.spacing) or None,
        }


def _dataset(path: Path) -> dict[str, Any]:
    dataset = read_dataset(path)
    splits: dict[str, Counter[str]] = {}
    for record in dataset.records:
        for name in (
            record.split or "all",
            *[f"{record.split} {record.subset}"] * bool(record.subset),
        ):
            splits.setdefault(name, Counter()).update(["images", *record.names])
    return {
        "layout": dataset.layout,
        "classes": list(dataset.classes),
        "images": len(dataset.records),
        "boxes": sum(len(record.names) for record in dataset.records),
        "splits": {name: dict(counts) for name, counts in sorted(splits.items())},
        "duplicates_across_splits": [
            [f"{record.split}/{record.image.name}" for record in same]
            for same in twins(dataset.records)
            if len({record.split for record in same}) > 1
        ],
        "problems": {
            kind: {"count": len(cases), "first": cases[0]}
            for kind, cases in dataset.problems.items()
        },
    }
