"""Find the scenes among paths, patterns and folders. Nothing here opens an image."""

import glob
import hashlib
import os
import re
import zipfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from sardet.scene.names import (
    POLARISATIONS,
    PRODUCT_FILES,
    RASTER_SUFFIXES,
    is_url,
    polarisation_in,
    shown,
    without_polarisation,
)

_NEVER = re.compile(
    r"(^|[-_.])(quick-?_?look|thumb(nail)?|browse(image)?|preview|ql|inc_map|ls_map"
    r"|(local_)?incidence_angle|layover_shadow_mask|number_of_looks|rtc_anf\w*)$",
    re.IGNORECASE,
)
_BESIDE_A_SCENE = re.compile(r"[-_](mask|dem|area|rgb|angle|inc)$", re.IGNORECASE)
_PICTURES = {".png", ".jpg", ".jpeg"}


@dataclass(frozen=True)
class Source:
    """`problem` is set where it is already known that there is no scene."""

    path: str
    problem: str = ""

    @property
    def key(self) -> str:
        """Stands for the place, shared by its polarisations. Outputs keep this and not the path."""
        folder, name = os.path.split(shown(self.path))
        place = f"{folder}/{without_polarisation(name)}"
        return hashlib.sha256(place.encode()).hexdigest()[:16]

    def signature(self) -> str:
        """Changes whenever the content may have. A URL is taken never to change."""
        if is_url(self.path):
            return "remote"
        paths = [self.path]
        try:
            if os.path.isdir(self.path):
                images = os.path.join(self.path, "measurement")
                paths = sorted(
                    e.path for e in os.scandir(images if os.path.isdir(images) else self.path)
                )
            elif self.path.lower().endswith(".vrt"):
                paths += [path for path in _vrt_parts(self.path) if os.path.exists(path)]
            stats = [os.stat(path) for path in paths]
        except OSError:
            return ""
        return " ".join(f"{s.st_size}:{s.st_mtime_ns}:{s.st_ctime_ns}" for s in stats)


def find_sources(inputs: Iterable[str], band: str | None, output: str = "") -> list[Source]:
    """Each scene once, by the order of `inputs` and then of names. `output` is not looked in."""
    sources: list[Source] = []
    for given in inputs:
        if is_url(given):
            sources.append(Source(given))
            continue
        if os.path.lexists(given) or not re.search(r"[*?[]", given):
            paths = [os.path.abspath(given)]
        else:
            paths = _without_side_files(
                map(os.path.abspath, sorted(glob.glob(given, recursive=True)))
            )
        found = [source for path in paths for source in _sources_at(path, {output})]
        sources += found or [Source(os.path.abspath(given), "no scene found there")]
    families: dict[str, list[Source]] = {}
    for source in sources:
        families.setdefault(source.key, []).append(source)
    order = [(band or "").upper(), *POLARISATIONS, None]
    return [
        min(family, key=lambda source: order.index(polarisation_in(os.path.basename(source.path))))
        for family in families.values()
    ]


def _sources_at(path: str, visited: set[str]) -> Iterator[Source]:
    if os.path.basename(path).lower() in PRODUCT_FILES:
        path = os.path.dirname(path)
    if not os.path.isdir(path) or path.lower().endswith(".safe"):
        yield Source(path)
        return
    visited.add(os.path.realpath(path))
    try:
        entries = sorted(
            (e for e in os.scandir(path) if not e.name.startswith((".", "__MACOSX"))), key=_name
        )
    except OSError as error:
        yield Source(path, str(error.strerror))
        return
    if any(entry.name in PRODUCT_FILES for entry in entries):
        yield Source(path)
        return
    folders = {entry.path for entry in entries if entry.is_dir()}
    for child in _without_side_files((entry.path for entry in entries), folders):
        if child not in folders:
            yield Source(child)
        elif os.path.realpath(child) not in visited and not child.endswith("lost+found"):
            yield from _sources_at(child, visited)


def _name(entry: os.DirEntry[str]) -> str:
    return entry.name


def _without_side_files(paths: Iterable[str], folders: set[str] | None = None) -> list[str]:
    """Keep the folders and the scenes; drop quick-looks, masks and whatever is no raster."""
    paths = list(paths)
    if folders is None:  # a pattern's matches, which may reach inside a product
        paths = [
            path for path in paths if not re.search(r"\.safe/(?!manifest|measurement/)", path, re.I)
        ]
        folders = set(filter(os.path.isdir, paths))
    parts = {
        path: (stem, suffix.lower()) for path in paths for stem, suffix in [os.path.splitext(path)]
    }
    rasters = {
        path: (stem, suffix)
        for path, (stem, suffix) in parts.items()
        if (
            suffix in RASTER_SUFFIXES
            or suffix == ".safe"
            or (suffix == ".zip" and _holds_scene(path))
        )
        and not _NEVER.search(os.path.basename(stem))
    }
    mains = sorted(
        path
        for path, (stem, suffix) in rasters.items()
        if suffix not in _PICTURES and not _BESIDE_A_SCENE.search(stem)
    )

    def has_scene(prefix: str) -> bool:
        starts = [f"{prefix}{end}" for end in (".", "_VV", "_VH", "_HH", "_HV")]
        places = [bisect_left(mains, start) for start in starts]
        return any(
            "".join(mains[i : i + 1]).startswith(s) for i, s in zip(places, starts, strict=True)
        )

    def is_scene(path: str, stem: str, suffix: str) -> bool:
        if suffix == ".vrt":  # a view of files that are searched anyway
            return not any(part in rasters for part in _vrt_parts(path))
        base = _BESIDE_A_SCENE.sub("", stem)
        return not ((suffix in _PICTURES or base != stem) and has_scene(base))

    return [p for p in paths if p in folders or (p in rasters and is_scene(p, *rasters[p]))]


def _holds_scene(path: str) -> bool:
    """A zip that will not open counts, since it may be a scene that is still downloading."""
    with suppress(OSError, zipfile.BadZipFile):
        if not os.path.basename(path).startswith("S1"):
            with zipfile.ZipFile(path) as archive:
                endings = (*PRODUCT_FILES, *RASTER_SUFFIXES - _PICTURES)
                return any(name.lower().endswith(endings) for name in archive.namelist())
    return True


def _vrt_parts(path: str) -> list[str]:
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        names = re.findall(r"<SourceFilename[^>]*>([^<]+)", file.read(1 << 24))
        return [os.path.abspath(os.path.join(os.path.dirname(path), name)) for name in names]
    return []
