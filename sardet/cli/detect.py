"""`sardet detect`."""

import os
import signal
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from sardet.cli import options
from sardet.cli.command import Command, log, show, wants_progress
from sardet.settings import OVERLAP, TILE, Settings
from sardet_model.errors import SardetError
lazy from sardet.archive.cluster import cluster_workers
lazy from sardet.archive.discovery import find_sources
lazy from sardet.archive.outputs import open_output
lazy from sardet.archive.run import Run, Summary
lazy from sardet.archive.workers import Job, ThisProcess, Workers, default_jobs, local_workers
lazy from sardet.archive.writer import Destination
lazy from sardet.export.report import write_report
lazy from sardet.geography.vectors import read_polygons
lazy from sardet.search.detector import Detector

FORMATS = ("gpkg", "shp", "geojson", "fgb", "parquet", "csv")


@click.command(cls=Command)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="OUTPUT",
    help=f"A file ending in .{', .'.join(FORMATS)}; or a folder, for one file a scene.",
)
@options.weights
@options.device
@click.option(
    "--min-score", type=options.Number(0, 1), help="By default, the weights' own threshold."
)
@click.option("--classes", metavar="a,b", help="Keep only these classes.")
@options.band
@options.scale
@click.option("--tile", type=int, default=TILE, show_default=True, help="Window side in pixels.")
@click.option("--overlap", type=int, help=f"Pixels that windows share.  [default: {OVERLAP}]")
@click.option("--no-screen", is_flag=True, help="Run the network on every valid window.")
@click.option("--aoi", type=options.PATH, metavar="FILE", help="Search only in these polygons.")
@click.option("--sea-only", is_flag=True, help="Skip land more than 1 km from water.")
@click.option("--coastline", type=options.PATH, metavar="FILE", help="Your own polygons of land.")
@click.option("--overwrite", is_flag=True, help="Replace OUTPUT; in a GeoPackage, only our layers.")
@click.option("--append", is_flag=True, help="Add unfinished scenes to a GeoPackage or a folder.")
@click.option("--redo", is_flag=True, help="As --append, but repeat finished scenes too.")
@click.option("--format", "kind", type=click.Choice(FORMATS), default="gpkg", help="For a folder.")
@click.option("--report", type=options.PATH, metavar="FILE.html", help="Also write a review page.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 512),
    help="Scenes to search at once.  [default: 1; up to 4 for many small images]",
)
@click.option("--scheduler", metavar="URL", help="Search on this Dask cluster.")
@click.option(
    "--wait",
    type=options.Number(0, 86400),
    default=30,
    metavar="SECONDS",
    show_default=True,
    help="How long to wait for a locked output or an absent cluster.",
)
def detect(
    inputs: tuple[str, ...],
    report: Path | None,
    jobs: int | None,
    scheduler: str | None,
    **given: Any,
) -> None:
    """Find targets in SAR scenes and write them to a GIS file.

    INPUT is a raster, a Sentinel-1 .SAFE folder or zip, a URL, a folder or pattern of them,
    or - for a list on stdin.

    \b
    Exit status: 0 done; 1 failed; 2 wrong usage; 3 some scenes failed.
    Example: sardet detect scene.tif -o ships.gpkg
    """
    started = time.monotonic()
    redo = given["redo"] or given["overwrite"]
    destination = _destination(given)
    try:
        settings = Settings.of(screen=not given.pop("no_screen"), pictures=bool(report), **given)
    except SardetError as error:
        raise click.UsageError(str(error)) from error
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))

    context = click.get_current_context()
    context.meta["failure"] = asdict(Summary()) | {"seconds": 0}
    detector = Detector(settings)
    _check_side_files(settings, report, replace=destination.overwrite or destination.append)
    sources = find_sources(_expanded(inputs), settings.band, str(destination.path.resolve()))
    if all(source.problem for source in sources):
        raise SardetError(
            f"{sources[0].path}: {sources[0].problem}" if sources else "no scene given"
        )
    alone = len(sources) == 1 and not scheduler
    in_degrees = destination.append or (len(sources) > 1 and not destination.is_folder)
    job = Job(settings, detector.weights.sha256, in_degrees, progress=alone and wants_progress())
    jobs = min(jobs or default_jobs([source.path for source in sources]), len(sources))
    with (
        _workers(detector, jobs, scheduler, alone, destination.wait) as workers,
        open_output(destination, detector.card.classes) as output,
    ):
        run = Run(output, job, detector.provenance, redo)
        summary = run.process(sources, workers, wants_progress())
    succeeded = summary.scenes_done + summary.scenes_skipped
    if report and succeeded:
        write_report(run.pictured, summary.scenes_skipped, report)
    seconds = time.monotonic() - started
    show(asdict(summary) | {"seconds": round(seconds, 2)})
    if succeeded:
        _tell(summary, destination.path, seconds)
    context.exit(1 if not succeeded else 3 if summary.scenes_failed else 0)


def _destination(given: dict[str, Any]) -> Destination:
    """Takes the options about the output out of `given`."""
    output, kind, overwrite = given.pop("output"), given.pop("kind"), given.pop("overwrite")
    append, path = given.pop("append") | given.pop("redo"), Path(output)
    suffix = path.suffix.lower()
    is_folder = (
        output.endswith(("/", os.sep))
        or not suffix
        or (path.is_dir() and suffix[1:] not in FORMATS)
    )
    if not output or (not is_folder and suffix[1:] not in FORMATS):
        raise click.UsageError(f"OUTPUT must end in .{', .'.join(FORMATS)}, or in / for a folder")
    if append and overwrite:
        raise click.UsageError("--overwrite cannot go with --append or --redo")
    if append and not is_folder and suffix != ".gpkg":
        raise click.UsageError("--append and --redo need a .gpkg file or a folder as OUTPUT")
    suffix = f".{kind}" if is_folder else suffix
    return Destination(path, suffix, is_folder, append, overwrite, given.pop("wait"))


def _expanded(inputs: tuple[str, ...]) -> list[str]:
    listed = os.fsdecode(sys.stdin.buffer.read()).lstrip("\ufeff") if "-" in inputs else ""
    lines = [line for line in listed.replace("\0", "\n").splitlines() if line.strip()]
    return [name for given in inputs for name in (lines if given == "-" else [given])]


def _check_side_files(settings: Settings, report: Path | None, replace: bool) -> None:
    for path in filter(None, (settings.aoi, settings.coastline)):
        read_polygons(path)
    if report is None:
        return
    if report.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("--report must end in .html")
    if report.is_dir() or not os.access(report.parent, os.W_OK):
        raise SardetError(f"cannot write {report}: its folder is missing or read-only")
    if report.exists() and not replace:
        raise SardetError(f"{report} exists; use --overwrite to replace it")


def _workers(
    detector: Detector, jobs: int, scheduler: str | None, alone: bool, wait: float
) -> AbstractContextManager[Workers]:
    if scheduler:
        return cluster_workers(scheduler, wait)
    device = detector.device
    # Among several scenes even one worker is a process of its own, so a crash spares the rest.
    return nullcontext(ThisProcess()) if alone else local_workers(jobs, device)


def _tell(summary: Summary, path: Path, seconds: float) -> None:
    def counted(count: int, noun: str) -> str:
        return f"{count} {noun}{'s' * (count != 1)}"

    parts = [
        f"{counted(summary.detections, 'detection')} in {counted(summary.scenes_done, 'scene')}"
    ]
    if summary.scenes_skipped:
        parts.append(f"{summary.scenes_skipped} skipped as done")
    if failed := summary.scenes_failed:
        parts.append(f"{failed} failed ({failed - summary.scenes_failed_before} new)")
    log.info("%s, %.1f s: %s", ", ".join(parts), seconds, path)
    if summary.scenes_outdated:
        log.info(
            "%s done with other weights or settings stayed as before; --redo repeats them",
            counted(summary.scenes_outdated, "scene"),
        )
