"""An open scene."""

import hashlib
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.env import set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window
from zlib_ng.zlib_ng import crc32

from sardet.scene.bands import Band, band_labels, choose, choose_band
from sardet.scene.georeferencing import find_georeferencing
from sardet.scene.locators import ground_steps
from sardet.scene.metadata import acquisition_time, find_radiometry
from sardet.scene.names import is_url, polarisation_in, shown
from sardet.scene.pixels import band_values, probe_bands, rows_of
from sardet.scene.products import Product, find_product
from sardet_model.errors import SardetError
from sardet_model.radiometry import Radiometry, to_amplitude

MOST_COLUMNS, MOST_ROWS, MOST_PIXELS = 300_000, 5_000_000, 2 * 10**10
MOST_BANDS = 64
GDAL_OPTIONS = {
    # Without these, a JPEG or a PNG that is cut off reads as if it were whole.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    "GDAL_CACHEMAX": 16 << 20,
    "GDAL_HTTP_MAX_RETRY": 2,
    "GDAL_HTTP_RETRY_DELAY": 1,
    "GDAL_HTTP_CONNECTTIMEOUT": 30,
    "GDAL_HTTP_LOW_SPEED_TIME": 120,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
}


class Scene:
    def __init__(
        self, product: Product, dataset: DatasetReader, band: str | None, scale: str
    ) -> None:
        _check_raster(dataset)
        self.product, self.dataset, self._scale = product, dataset, scale
        self.name, self.height, self.width = product.name, dataset.height, dataset.width
        self.band = self._choose_band(band)
        self.time, self.time_reason = acquisition_time(dataset, product)
        self.georeferencing = find_georeferencing(dataset, product.annotation)
        self.checksum = ""  # of the pixels, once they have all been read

    def _choose_band(self, wanted: str | None) -> Band:
        if annotation := self.product.annotation:
            return Band((1,), annotation.polarisation, "--band" if wanted else "preferred")
        if self.dataset.driver == "SAFE" and (code := re.search(r"_1SD([VH])_", self.name)):
            declared = ["VH", "VV"] if code[1] == "V" else ["HH", "HV"]
            wanted = declared[choose(declared, wanted)]
            if wanted not in band_labels(self.dataset):  # GDAL drops it without a word
                raise SardetError(f"its {wanted} image is missing")
        own = polarisation_in(self.name) or polarisation_in(
            self.dataset.tags().get("POLARIZATION", "")
        )
        return choose_band(self.dataset, own, wanted, probe_bands(self.dataset))

    @cached_property
    def radiometry(self) -> Radiometry:
        return find_radiometry(self.dataset, self.product, self.band, self._scale)

    @cached_property
    def spacing(self) -> np.ndarray | None:
        """Metres on the ground from one column, and from one row, to the next."""
        if self.georeferencing.sea.crs is None:
            return None
        centre = np.full((2, 2), [self.width / 2, self.height / 2])
        return ground_steps(self.georeferencing.sea, centre, centre + np.eye(2))[1]

    @property
    def is_safe(self) -> bool:
        return bool(self.product.annotation) or self.dataset.driver == "SAFE"

    @property
    def acquisition(self) -> str:
        """A key from the grid and the time, which needs no pixels and ignores the path."""
        time = self.time and self.time.replace(microsecond=0)
        return _digest(self.width, self.height, self.georeferencing.terrain.signature, time)

    @property
    def known_by_time(self) -> bool:
        """Whether it is one polarisation of a dated product, all of which count as one scene."""
        return bool(self.time and (self.is_safe or polarisation_in(self.name)))

    @property
    def scene_id(self) -> str:
        return self.acquisition if self.known_by_time else _digest(self.acquisition, self.checksum)

    def amplitude(self, window: Window, raw: np.ndarray) -> np.ndarray:
        """From the `raw` values of the band's indexes: amplitude or display grey, 0 for nodata."""
        values, valid = band_values(self.dataset, self.band.indexes, window, raw)
        amplitude = to_amplitude(values, self.radiometry)
        return amplitude if valid is None else amplitude * valid

    def strips(self, rows: int) -> Iterator[np.ndarray]:
        """The whole scene, `rows` at a time, as `amplitude` gives it."""
        dataset = self.dataset
        # Every band goes into the checksum, so that a scene's id does not depend on --band.
        alike = len(set(dataset.dtypes)) == 1 and not self.is_safe
        read = dataset.indexes if alike and dataset.count <= 4 else self.band.indexes
        own = [read.index(index) for index in self.band.indexes]
        sums = [0] * len(read)
        set_gdal_config("GDAL_CACHEMAX", _cache_bytes(dataset))  # `open_scene` restores it
        for window in rows_of(dataset, rows):
            raw = dataset.read(read, window=window)
            sums = [crc32(band, before) for band, before in zip(raw, sums, strict=True)]
            yield self.amplitude(window, raw[own[0] : own[-1] + 1])
        self.checksum = "".join(f"{value:08x}" for value in sums)


@contextmanager
def open_scene(source: str, band: str | None = None, scale: str = "auto") -> Iterator[Scene]:
    """Open a product. Whatever goes wrong with it in the block becomes one line that names it."""
    try:
        product = find_product(source, band)
        # Listing a folder of 10,000 scenes for each one's side files would cost the square.
        with rasterio.Env(**GDAL_OPTIONS, GDAL_DISABLE_READDIR_ON_OPEN=True):
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                dataset = rasterio.open(product.raster)
            with dataset:
                yield Scene(product, dataset, band, scale)
    except (SardetError, RasterioError, CPLE_BaseError, OSError) as error:
        raise SardetError(f"{shown(source)}: {_cause(error, source)}") from error


def _cause(error: BaseException, source: str) -> str:
    if isinstance(error, SardetError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    text = " ".join(str(error.__cause__ or error).split())
    if is_url(source):
        text = re.sub(r"(?<=://)[^/\s]*@|\?\S+", "", text)
    if "not recognized as" in text:
        return f"not a raster format that GDAL {rasterio.__gdal_version__} reads"
    if error.__cause__ or "TIFFRead" in text:
        return f"cannot be read whole; it may be cut off or damaged ({text})"
    return text


def _check_raster(dataset: DatasetReader) -> None:
    if not dataset.count:
        raise SardetError("a container with no band of its own; export its image as a GeoTIFF")
    height, width = dataset.shape
    if width > MOST_COLUMNS or height > MOST_ROWS or width * height > MOST_PIXELS:
        raise SardetError(
            f"{width:,} x {height:,} pixels is over the limit of {MOST_COLUMNS:,} columns, "
            f"{MOST_ROWS:,} rows and {MOST_PIXELS:,} pixels"
        )
    if dataset.count > MOST_BANDS:
        raise SardetError(f"{dataset.count} bands is over the limit of {MOST_BANDS}")
    if dataset.driver == "ENVI" and Path(dataset.name).is_file():  # GDAL would fill it with zeros
        declared = dataset.count * width * height * np.dtype(dataset.dtypes[0]).itemsize
        if Path(dataset.name).stat().st_size < declared:
            raise SardetError("the file is shorter than its header says; it may be cut off")


def _cache_bytes(dataset: DatasetReader) -> int:
    """Room for one row of blocks, so that none is decoded twice."""
    dtype = dataset.dtypes[0].replace("complex_int16", "int32")
    line = dataset.width * (dataset.count * np.dtype(dtype).itemsize + 1)
    if dataset.driver == "VRT":  # the blocks that count are its sources', which it does not tell
        return min(1024 * line, 96 << 20)
    return int(1.1 * dataset.block_shapes[0][0] * line) + (4 << 20)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
