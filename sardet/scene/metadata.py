"""What a raster's tags say of its radiometry and its time."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from rasterio.io import DatasetReader

from sardet.scene.bands import Band
from sardet.scene.names import scale_in, time_in
from sardet.scene.pixels import sample_band
from sardet.scene.products import Product
from sardet_model.errors import SardetError
from sardet_model.radiometry import Radiometry, guess_radiometry

# TIFFTAG_DATETIME is left out: it is when the file was written.
TIME_TAGS = (
    "acquisition_start_time",
    "acquisition_start_utc",
    "zero_doppler_start_time",
    "acquisition_time",
    "acquisitiondatetime",
    "start_datetime",
    "start_time",
    "datetime",
    "nitf_idatim",
)
_WORDS = {
    "db": r"(?<![a-z])db(?![a-z])|decibel",
    "amplitude": "amplitude",
    "power": "intensity|power",
}


def acquisition_time(dataset: DatasetReader, product: Product) -> tuple[datetime | None, str]:
    """The time in UTC, and where it was found."""
    if product.annotation:
        return product.annotation.time, "the annotation"
    tags = {key.lower(): value for key, value in dataset.tags().items()}
    if capella := re.search(
        r'"start_timestamp": *"([^"]+)', tags.get("tifftag_imagedescription", "")
    ):
        tags["start_time"] = capella[1]
    for key in (key for key in TIME_TAGS if key in tags):
        time = time_in(tags[key])
        with suppress(ValueError):
            time = time if tags[key].isdecimal() else datetime.fromisoformat(tags[key])
        if time:
            return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC), f"the tag {key.upper()}"
    time = time_in(product.name)
    return time, "the name" if time else "neither tags nor name give one"


def find_radiometry(dataset: DatasetReader, product: Product, band: Band, scale: str) -> Radiometry:
    """The user's word first, then the metadata, then the pixels."""
    index = band.indexes[0] - 1
    dtype, step = dataset.dtypes[index], dataset.scales[index]
    if "complex" in dtype or len(band.indexes) == 2:
        return Radiometry("amplitude", "the magnitude of complex pixels")
    if scale == "auto" and dtype == "uint16" and (sensor := _amplitude_sensor(dataset, product)):
        return Radiometry("amplitude", f"the digital numbers of {sensor}")
    kind, reason = (scale, "--scale") if scale != "auto" else _declared(dataset, product, band)
    if dtype == "uint8" and step == 1 and scale in ("auto", "display"):
        return Radiometry("display", "8-bit pixels")
    samples = sample_band(dataset, band.indexes)
    offset = dataset.offsets[index]
    if (step, offset) != (1, 0) and scale != "display":
        samples = [np.where(x == 0, 0, x.astype(np.float32) * step + offset) for x in samples]
    guess = guess_radiometry(samples) if kind in ("amplitude", "power") else None
    if guess and guess.kind == "db" and guess.origin < 0:
        if scale != "auto":
            raise SardetError(f"its values are mostly negative, so not {kind}; try --scale db")
        return guess  # a name left over from before a conversion
    radiometry = guess_radiometry(samples, kind, reason)
    if (step, offset) == (1, 0) or scale == "display":
        return radiometry
    return replace(
        radiometry,
        reason=f"{radiometry.reason}, after the declared scale {step:g} and offset {offset:g}",
        step=radiometry.step * step,
        origin=(radiometry.origin - offset) / step,
    )


def _amplitude_sensor(dataset: DatasetReader, product: Product) -> str:
    tags = dataset.tags()
    description = tags.get("TIFFTAG_IMAGEDESCRIPTION", "")
    if product.annotation or dataset.driver == "SAFE" or description.startswith("Sentinel-1"):
        return "Sentinel-1"
    if "CALIBRATION_FACTOR" in tags:
        return "ICEYE"
    return "Capella" if '"scale_factor"' in description else "RADARSAT" * (dataset.driver == "RS2")


def _declared(dataset: DatasetReader, product: Product, band: Band) -> tuple[str, str]:
    tags = dataset.tags() | dataset.tags(band.indexes[0])
    units = [value for key, value in tags.items() if key.lower() in ("unit", "units")]
    text = " ".join([band.label, *units]).strip()
    for kind, pattern in _WORDS.items():
        if re.search(pattern, text, re.IGNORECASE):
            return kind, f"the band is labelled {text!r}"
    kind = scale_in(product.name)
    return kind, kind and "the product's name"
