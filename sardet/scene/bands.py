"""Which band of a raster holds the backscatter."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from sardet.scene.names import POLARISATIONS, polarisation_in
from sardet_model.errors import SardetError

_AUXILIARY = re.compile(
    r"angle|mask|alpha|elevation|layover|shadow|phase|latitude|longitude|incid|ratio|noise"
    r"|(?<![a-z])(inc|dem)(?![a-z])",
    re.IGNORECASE,
)
_IN_PHASE = re.compile(r"(i|real)(?![a-z])", re.IGNORECASE)
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


@dataclass(frozen=True)
class Band:
    """`indexes` count from 1: one band, an I/Q pair or red, green and blue."""

    indexes: tuple[int, ...]
    name: str
    reason: str
    label: str = ""  # the band's description and unit, which may tell its radiometry


def choose(labels: Sequence[str], wanted: str | None) -> int:
    """The position of the band that the user named or numbered, or else of the preferred one."""
    names = [polarisation_in(label) or label.upper() for label in labels]
    usable = [i for i, label in enumerate(labels) if not _AUXILIARY.search(label)]
    if wanted is None:
        if not usable:
            raise SardetError(f"no backscatter band among: {', '.join(labels)}; use --band")
        return min(usable, key=lambda i: [*POLARISATIONS, names[i]].index(names[i]))
    if wanted.isdecimal() and 1 <= int(wanted) <= len(labels):
        return int(wanted) - 1
    for i in [*usable, *range(len(labels))]:
        if wanted.upper() in (names[i], labels[i].upper()):
            return i
    listed = ", ".join(f"{i} {label}".strip() for i, label in enumerate(labels, 1))
    raise SardetError(f"no band {wanted}; it has: {listed}")


def band_labels(dataset: DatasetReader) -> list[str]:
    keys = ("POLARIZATION", "POLARIMETRIC_INTERP", "NITF_ISUBCAT")
    return [
        "alpha"
        if colour == ColorInterp.alpha
        else description or next(filter(None, map(dataset.tags(index).get, keys)), "")
        for index, description, colour in zip(
            dataset.indexes, dataset.descriptions, dataset.colorinterp, strict=True
        )
    ]


def choose_band(
    dataset: DatasetReader, product_polarisation: str | None, wanted: str | None, probe: np.ndarray
) -> Band:
    """`probe` is a (bands, rows, columns) sample, for bands that have no names."""
    labels = band_labels(dataset)
    named = any(map(polarisation_in, labels))
    if not named and product_polarisation:
        labels[0] = f"{labels[0]} {product_polarisation}".strip()
    by_number = wanted is not None and wanted.isdecimal()
    if (
        dataset.colorinterp[:3] == _RGB
        and dataset.dtypes[0] == "uint8"
        and not (named or by_number)
    ):
        choose(labels[:1], wanted)
        return Band((1, 2, 3), product_polarisation or "RGB", "the mean of a colour image")
    if not named and wanted is None and len(probe) > 1:
        labels = [
            "angle or mask" if _is_smooth(x) else old for old, x in zip(labels, probe, strict=True)
        ]
        labels = band_labels(dataset) if set(labels) == {"angle or mask"} else labels
    position = choose(labels, wanted)
    label = labels[position]
    name = polarisation_in(label) or str(position + 1)
    paired = _IN_PHASE.match(label) or (len(labels) == 2 and not named and _is_iq(probe))
    if paired and position + 1 < len(labels):
        return Band((position + 1, position + 2), name, "an I/Q pair")
    reason = "the preferred polarisation" if named else "the first backscatter band"
    reason = "--band" if wanted else "the only band" if len(labels) == 1 else reason
    return Band((position + 1,), name, reason, f"{label} {dataset.units[position] or ''}")


def _is_smooth(band: np.ndarray) -> bool:
    """Backscatter has speckle; an incidence angle or a mask hardly changes between pixels."""
    with np.errstate(invalid="ignore"):
        bends = np.abs(np.diff(np.abs(band).astype(float), 2))
        return bool(np.mean(bends > 1e-4 * np.abs(band[:, 1:-1])) < 0.005) if bends.size else False


def _is_iq(probe: np.ndarray) -> bool:
    """Two uncorrelated bands, each centred on zero."""
    if probe.dtype.kind not in "if":
        return False
    pair = probe.reshape(2, -1).astype(float)
    signs = np.sign(pair[:, (np.abs(pair) < 9999).all(0) & (pair != 0).any(0)])
    return signs.size > 0 and bool(np.abs([*signs.mean(1), signs.prod(0).mean()]).max() < 0.15)
