"""From what the user gave to the raster that GDAL should open."""

import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rasterio.env import GDALVersion

from sardet.scene.names import PRODUCT_FILES, RASTER_SUFFIXES, is_url, product_name, shown
from sardet.scene.sentinel1 import Annotation, Member, open_safe
from sardet_model.errors import SardetError

_REMOTE = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}


@dataclass(frozen=True)
class Product:
    name: str
    raster: str  # as GDAL spells it
    annotation: Annotation | None = None


def find_product(source: str, band: str | None) -> Product:
    name = product_name(source)
    if is_url(source):
        return Product(name, _remote(source, name))
    path = Path(source).absolute()
    if not path.exists():
        raise SardetError("no such file or folder")
    if shown(str(path)) != str(path):
        raise SardetError("GDAL cannot open a path that is not valid UTF-8; rename it")
    if path.is_dir() or path.name.lower() == "manifest.safe":
        return _unpacked(name, path if path.is_dir() else path.parent, band)
    if not path.is_file():
        raise SardetError("not a regular file")
    with path.open("rb") as file:
        start = file.read(512)
    if not start:
        raise SardetError("the file is empty")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise SardetError("this is an HTML page, not an image; the download probably failed")
    if path.suffix.lower() != ".zip":
        return Product(name, str(path))
    try:
        with zipfile.ZipFile(path) as archive:
            return _zipped(name, archive, band)
    except zipfile.BadZipFile as error:
        raise SardetError(f"the zip is damaged or incomplete ({error})") from error


def _remote(url: str, name: str) -> str:
    scheme, _, rest = url.partition("://")
    if not url.startswith("/vsi"):
        url = _REMOTE[scheme.lower()] + rest if scheme.lower() in _REMOTE else f"/vsicurl/{url}"
    ending = shown(url).rstrip("/").lower()
    if ending.endswith(".safe") and not ending.endswith("manifest.safe"):
        return f"{url.rstrip('/')}/manifest.safe"
    if not ending.endswith(".zip"):
        return url
    return f"/vsizip/{{{url}}}" + (f"/{name}.SAFE/manifest.safe" if name.startswith("S1") else "")


def _unpacked(name: str, folder: Path, band: str | None) -> Product:
    if (folder / "product.xml").is_file():
        return Product(name, str(folder / "product.xml"))
    if (folder / "metadata" / "product.xml").is_file():
        if not GDALVersion.runtime().at_least("3.11"):
            raise SardetError(
                "an RCM product, which needs a rasterio built with GDAL 3.11 or later"
            )
        return Product(name, str(folder / "metadata" / "product.xml"))
    if not (folder / "manifest.safe").is_file():
        raise SardetError("the folder has no manifest.safe; the download may be incomplete")
    image, annotation = open_safe(folder, band)
    return Product(name, str(image), annotation)


def _zipped(name: str, archive: zipfile.ZipFile, band: str | None) -> Product:
    root = f"/vsizip/{{{archive.filename}}}"
    members = [PurePosixPath(member) for member in archive.namelist() if "__MACOSX" not in member]
    found = [member for member in members if member.name in PRODUCT_FILES] or [
        member for member in members if member.suffix.lower() in RASTER_SUFFIXES
    ]
    if len(found) != 1:
        count = f"{len(found)} products; unpack it" if found else "no image"
        nested = any(member.suffix.lower() == ".zip" for member in members)
        raise SardetError(f"the zip holds {'another zip; unpack it' if nested else count}")
    if found[0].name != "manifest.safe":
        return Product(name, f"{root}/{found[0]}")
    inside = str(found[0]).removesuffix("manifest.safe")
    folder: Member = zipfile.Path(archive, inside)
    image, annotation = open_safe(folder, band)
    return Product(
        found[0].parent.stem or name, f"{root}/{inside}measurement/{image.name}", annotation
    )
