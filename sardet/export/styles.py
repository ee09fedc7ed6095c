"""The QGIS styles that outputs carry."""

from collections.abc import Iterable
from functools import cache
from itertools import cycle

from jinja2 import Environment, PackageLoader, StrictUndefined

# Bright hues that stand out on grey radar images.
COLOURS = {
    "ship": "255,214,0",
    "aircraft": "0,229,255",
    "bridge": "105,240,120",
    "oil_tank": "255,128,40",
}
MORE_COLOURS = ("255,90,90", "130,170,255", "200,255,90", "255,170,210", "90,255,210")
ALIASES = {
    "class": "Class",
    "score": "Score",
    "det_id": "Detection ID",
    "scene_id": "Scene ID",
    "scene": "Scene",
    "time": "Acquired (UTC)",
    "lon": "Longitude",
    "lat": "Latitude",
    "col_min": "Left (pixel)",
    "row_min": "Top (pixel)",
    "col_max": "Right (pixel)",
    "row_max": "Bottom (pixel)",
    "length_m": "Length (m)",
    "width_m": "Width (m)",
    "axis_deg": "Axis (° from north)",
    "on_land": "On land",
    "shore_m": "To shore (m)",
    "suspect": "Suspect",
}


@cache
def templates() -> Environment:
    loader = PackageLoader("sardet.export")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def class_colours(classes: Iterable[str]) -> dict[str, str]:
    spare = cycle(MORE_COLOURS)
    return {name: COLOURS.get(name) or next(spare) for name in sorted(set(classes))}


def detections_style(classes: Iterable[str], time_type: str = "datetime") -> str:
    """Every row meets exactly one rule, also of a class that comes later or is drawn by hand."""
    colours = COLOURS | class_colours(classes)
    # Aircraft, bridges and tanks belong on land; only a ship there is in doubt.
    ashore = 'coalesce("class" = \'ship\' AND "on_land", false)'
    sound = f'"suspect" IS NULL AND NOT {ashore}'
    rules = [
        (name, f'"class" = {_literal(name)} AND {sound}', colour, "circle")
        for name, colour in colours.items()
    ]
    listed = ", ".join(map(_literal, colours))
    rules += [
        (
            "other",
            f"coalesce(\"class\", '') NOT IN ({listed}) AND {sound}",
            "255,255,255",
            "circle",
        ),
        ("ship on land", f'"suspect" IS NULL AND {ashore}', "190,150,110", "square"),
        ("suspect: ghost or fixed", '"suspect" IS NOT NULL', "235,90,255", "diamond"),
    ]
    template = templates().get_template("detections.qml")
    return template.render(rules=rules, aliases=ALIASES, time_type=time_type)


def scenes_style() -> str:
    return templates().get_template("scenes.qml").render(time_type="datetime")


def _literal(text: str) -> str:
    """As a string in a QGIS expression."""
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
