"""What GDAL does not tell of a Sentinel-1 GRD: the declared bands and the viewing geometry."""

import zipfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from sardet.scene.bands import choose
from sardet.scene.names import polarisation_in
from sardet_model.errors import SardetError

Member = Path | zipfile.Path

EARTH_RADIUS, ORBIT_HEIGHT, ORBIT_SPEED, WAVELENGTH = 6.371e6, 7.03e5, 7590.0, 0.05547
GRID_COLUMNS = 21


@dataclass(frozen=True)
class Swath:
    """The geometry across an image. Columns count from the first pixel's outer corner."""

    spacing: float  # metres a pixel of the original product
    columns: np.ndarray
    incidence: np.ndarray  # degrees, at `columns`
    beam_ends: np.ndarray  # the last column of each sub-swath
    pulse_rates: np.ndarray  # hertz, of each sub-swath

    def incidence_at(self, columns: np.ndarray) -> np.ndarray:
        return np.radians(np.interp(columns, self.columns, self.incidence))

    def ambiguity_distance(self, columns: np.ndarray) -> np.ndarray:
        """Metres along the track from a target to its first azimuth ghosts."""
        near = EARTH_RADIUS * np.cos(self.incidence_at(columns))
        slant = np.sqrt(near**2 + ORBIT_HEIGHT * (2 * EARTH_RADIUS + ORBIT_HEIGHT)) - near
        beam = self.beam_ends[:-1].searchsorted(columns)
        return self.pulse_rates[beam] * WAVELENGTH * slant / (2 * ORBIT_SPEED)


@dataclass(frozen=True)
class Annotation:
    polarisation: str
    time: datetime
    grid: np.ndarray  # (N, 5): pixel, line, longitude, latitude, height
    swath: Swath | None


def nominal_swath(first: float, last: float, metres: float) -> Swath | None:
    """The usual geometry of a swath `metres` wide, for an image without its annotation."""
    across = np.array([0, 0.25, 0.5, 0.75, 1]) * (last - first) + first
    if 235e3 < metres < 280e3:
        ends = np.array([0.34, 0.68, 1]) * (last - first) + first
        incidence = np.array([30.3, 34.8, 38.9, 42.7, 46.1])
        return Swath(10, across, incidence, ends, np.array([1717.1, 1451.6, 1685.8]))
    if 380e3 < metres < 440e3:
        incidence = np.array([19, 27.3, 34.7, 41.2, 46.8])
        return Swath(40, across, incidence, across[-1:], np.array([np.nan]))
    return None


def open_safe(folder: Member, band: str | None) -> tuple[Member, Annotation]:
    """The image of the chosen polarisation, and its annotation."""
    manifest = _parse(folder / "manifest.safe")
    kind = manifest.findtext(".//{*}productType")
    if kind != "GRD":
        raise SardetError(
            f"this is a {kind or 'non-Sentinel-1'} product; of SAFE products only GRD is read"
        )
    declared = [tag.text for tag in manifest.iterfind(".//{*}transmitterReceiverPolarisation")]
    names = sorted(str(name) for name in declared)  # GDAL numbers the bands in this order
    polarisation = names[choose(names, band)]
    image = _member(folder / "measurement", polarisation, ".tiff")
    path = _member(folder / "annotation", polarisation, ".xml")
    try:
        return image, _annotation(_parse(path), polarisation)
    except (TypeError, ValueError) as error:
        raise SardetError(f"the annotation {path.name} is incomplete") from error


def _parse(path: Member) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(path.read_bytes())
    except ElementTree.ParseError as error:
        raise SardetError(f"{path.name} is damaged or cut off ({error})") from error


def _member(folder: Member, polarisation: str, suffix: str) -> Member:
    for path in folder.iterdir() if folder.exists() else ():
        named = path.name.lower().endswith(suffix) and not path.name.startswith(".")
        if named and polarisation_in(path.name) == polarisation:
            return path
    part = "image" if suffix == ".tiff" else "annotation"
    raise SardetError(f"its {polarisation} {part} is missing; the download may be incomplete")


def _annotation(root: ElementTree.Element, polarisation: str) -> Annotation:
    fields = ("pixel", "line", "longitude", "latitude", "height", "incidenceAngle")
    points = root.iterfind("geolocationGrid/*/geolocationGridPoint")
    grid = np.array([[point.findtext(name) for name in fields] for point in points], float)
    grid = grid.reshape(-1, len(fields))
    time = datetime.fromisoformat(root.findtext("adsHeader/startTime", "")).replace(tzinfo=UTC)
    beams = root.findall("generalAnnotation/*/downlinkInformation")
    rates = {beam.findtext("swath"): beam.findtext("prf") for beam in beams}
    merged = root.findall("swathMerging/*/swathMerge")
    ends = [beam.findtext(".//lastRangeSample") for beam in merged] or [None]
    pulse_rates = [rates.get(beam.findtext("swath")) for beam in merged] or [*rates.values(), None]
    columns, place = np.unique(grid[:, 0], return_inverse=True)
    swath = Swath(
        float(root.findtext("imageAnnotation/imageInformation/rangePixelSpacing", "")),
        columns,
        np.bincount(place, grid[:, 5]) / np.bincount(place),
        np.array(ends, float),
        np.array(pulse_rates, float),
    )
    return Annotation(polarisation, time, grid[:, :5], swath if len(columns) > 1 else None)
