"""What the name of a product says about it."""

import re
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

POLARISATIONS = ("VH", "HV", "VV", "HH")  # by preference: ships stand out most in cross-pol
RASTER_SUFFIXES = {
    ".tif",
    ".tiff",
    ".vrt",
    ".png",
    ".jpg",
    ".jpeg",
    ".jp2",
    ".ntf",
    ".nitf",
    ".img",
}
PRODUCT_FILES = ("manifest.safe", "product.xml")  # a folder with one of these is one scene

_POLARISATION = re.compile(r"(?<![a-z])(vh|hv|vv|hh)(?![a-z])", re.IGNORECASE)
_TIME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)[-T_]?(\d\d)[-:]?(\d\d)[-:]?(\d\d)(?!\d)", re.IGNORECASE
)


def is_url(source: str) -> bool:
    return bool(re.match(r"(https?|s3|gs|az)://|/vsi", source, re.IGNORECASE))


def shown(source: str) -> str:
    """A source as messages and outputs give it: a URL loses its password and signed query."""
    if is_url(source):
        return re.sub(r"(?<=://)[^/]*@", "", source.partition("?")[0])
    return source.encode(errors="backslashreplace").decode()


def product_name(source: str) -> str:
    """The last part of the path, less its extensions."""
    path = unquote(urlsplit(source).path) if is_url(source) else Path(source).absolute().as_posix()
    last = PurePosixPath(shown(path))
    if last.name.lower() in PRODUCT_FILES:
        last = last.parent
    while last.suffix.lower() in {*RASTER_SUFFIXES, ".zip", ".safe"}:
        last = last.with_suffix("")
    return last.name


def polarisation_in(text: str) -> str | None:
    """The polarisation that `text` names, if it names exactly one."""
    found = {word.upper() for word in _POLARISATION.findall(text)}
    return found.pop() if len(found) == 1 else None


def without_polarisation(name: str) -> str:
    """What the `_VV` and `_VH` files of one acquisition have in common."""
    if not polarisation_in(name):
        return name
    return re.sub(r"^(s1.*)-00\d", r"\1", _POLARISATION.sub("*", name))


def time_in(name: str) -> datetime | None:
    for found in _TIME.finditer(name):
        try:
            year, month, day, hour, minute, second = map(int, found.groups())
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
        except ValueError:
            continue
    return None


def scale_in(name: str) -> str:
    """The radiometry that a standard ASF or OPERA name declares."""
    if asf := re.match(r"S1[A-D]_\w\w_\d{8}T\d{6}_\w{3}_RTC\d\d_\w_[gs]([pad])\w{4}_", name):
        return {"p": "power", "a": "amplitude", "d": "db"}[asf[1]]
    return "power" if re.match(r"OPERA_L2_RTC-S1_.*_v\d\.\d+_[VH]{2}", name) else ""
