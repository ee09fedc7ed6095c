"""The formats that hold detections alone."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import geopandas
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from sardet.export.styles import detections_style
from sardet_model.errors import SardetError

SHAPEFILE_PARTS = (
    ".shx",
    ".dbf",
    ".prj",
    ".cpg",
    ".qml",
    ".qix",
    ".sbn",
    ".sbx",
    ".qpj",
    ".shp.xml",
)
FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn GDAL's complaints, such as a full disk, into one line."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            yield
    except (DataSourceError, DataLayerError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SardetError(f"cannot write {path}: {cause}") from error


def geometry_type(frame: geopandas.GeoDataFrame) -> str:
    """Only a target cut by the antimeridian has several parts."""
    return "Unknown" if (shapely.get_type_id(frame.geometry) == 6).any() else "Polygon"


def write_file(frame: geopandas.GeoDataFrame, path: Path, staging: Path) -> None:
    """Write in `staging`, and only then put the result in the place of `path`."""
    staged = staging / f"detections{path.suffix.lower()}"
    with writing(path):
        _write(frame, staged)
        if staged.suffix == ".shp":
            _install_side_files(staged, path)
        install(staged, path)


def install(staged: Path, path: Path) -> None:
    with staged.open("r+b") as file:
        os.fsync(file.fileno())
    if path.exists():
        staged.chmod(path.stat().st_mode)
    staged.replace(path)


def _install_side_files(staged: Path, path: Path) -> None:
    # With the .shp gone first and back last, a kill leaves no mix of old and new that opens.
    path.unlink(missing_ok=True)
    for suffix in SHAPEFILE_PARTS:
        path.with_suffix(suffix.upper()).unlink(missing_ok=True)
        path.with_suffix(suffix).unlink(missing_ok=True)
        if staged.with_suffix(suffix).exists():
            install(staged.with_suffix(suffix), path.with_suffix(suffix))


def _write(frame: geopandas.GeoDataFrame, path: Path) -> None:
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
        return
    if path.suffix in (".csv", ".shp"):
        codes, times = frame["time"].factorize(use_na_sentinel=False)
        text = times.strftime("%Y-%m-%dT%H:%M:%S.%f").astype("string").str[:-3] + "Z"
        frame = frame.assign(time=text.array[codes])
    if path.suffix == ".shp":  # QGIS 3.22 reads a logical field as the text "F", which is true
        frame = frame.assign(on_land=frame["on_land"].astype("Int32"))
    if path.suffix == ".csv":
        table = frame.to_wkt(rounding_precision=7)
        for name in ("class", "scene"):  # a spreadsheet would run these as formulas
            table[name] = table[name].str.replace(FORMULA, "'", regex=True)
        table.to_csv(path, index=False, encoding="utf-8")
        return
    if path.suffix == ".geojson" and frame.crs and not frame.crs.to_epsg(100):
        frame = frame.to_crs(4326)  # GeoJSON can name a CRS only by its code
    # FlatGeobuf's index would reorder the rows and drop those with no geometry.
    options = {".fgb": {"SPATIAL_INDEX": "NO"}, ".shp": {"RESIZE": "YES"}}.get(path.suffix, {})
    kind = "Polygon" if path.suffix == ".shp" else geometry_type(frame)
    frame.to_file(path, geometry_type=kind, layer_options=options, use_arrow=True)
    if path.suffix == ".shp":
        path.with_suffix(".qml").write_text(detections_style(frame["class"], "text"), "utf-8")
    if geopandas.read_file(path, columns=[], ignore_geometry=True, fid_as_index=True).shape[
        0
    ] != len(frame):
        raise OSError("it came out short; the disk may be full")
