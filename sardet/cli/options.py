"""Options that several commands share."""

import math
import re
from pathlib import Path
from typing import Any

import click

from sardet.settings import SCALES

PATH = click.Path(path_type=Path, readable=False)


class Number(click.FloatRange):
    """A range that NaN and infinity do not slip through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is no number", param, ctx)


POSITIVE = Number(0, min_open=True)


def _device(ctx: click.Context, param: click.Parameter, value: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", value):
        raise click.BadParameter("use auto, cpu, cuda or cuda:N")
    return value


def _renames(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("use OLD=NEW, or OLD= to drop a class")
    pairs = (value.split("=", 1) for value in values)
    return {name.strip(): new.strip() for old, new in pairs for name in old.split(",")}


device = click.option(
    "--device",
    default="auto",
    metavar="auto|cpu|cuda[:N]",
    callback=_device,
    help="Where the network runs; auto takes CUDA when it is there.",
)
weights = click.option(
    "--weights", type=PATH, metavar="FILE", help="Weights to use instead of the bundled ship ones."
)
rename = click.option(
    "--rename",
    multiple=True,
    metavar="OLD[,OLD]=NEW",
    callback=_renames,
    help="Rename or merge labelled classes; OLD= drops one. Repeatable.",
)
band = click.option(
    "--band", metavar="VV|1", help="Polarisation or band number; by default VH, HV, VV or else HH."
)
scale = click.option(
    "--scale",
    type=click.Choice(SCALES, case_sensitive=False),
    default="auto",
    help="What the pixel values are.",
)
reviewed_area = click.option(
    "--aoi", type=PATH, metavar="FILE", help="Polygons of the area whose labels are complete."
)
