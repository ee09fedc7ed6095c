"""What a search can be asked for. The command line reads this, so it imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sardet_model.errors import SardetError

SCALES = ("auto", "amplitude", "power", "db", "display")
TILE, OVERLAP = 512, 64
TILE_RANGE = (64, 4096)


@dataclass(frozen=True)
class Settings:
    """The options of `sardet detect` that decide what is found."""

    weights: Path | None = None
    device: str = "auto"
    min_score: float | None = None
    classes: tuple[str, ...] = ()
    band: str | None = None
    scale: str = "auto"
    tile: int = TILE
    overlap: int | None = None
    screen: bool = True
    aoi: Path | None = None
    sea_only: bool = False
    coastline: Path | None = None
    pictures: bool = False  # keep an overview and a chip of each target, for the report

    def __post_init__(self) -> None:
        if self.scale not in SCALES:
            raise SardetError(f"--scale must be one of {', '.join(SCALES)}")
        if not TILE_RANGE[0] <= self.tile <= TILE_RANGE[1]:
            raise SardetError("--tile must be from {} to {}".format(*TILE_RANGE))
        if not 0 <= self.window_overlap <= self.tile * 3 // 4:
            raise SardetError("--overlap must be from 0 to three quarters of --tile")
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise SardetError("--min-score must be from 0 to 1")

    @classmethod
    def of(cls, **options: Any) -> Settings:
        """From options as people give them: paths as text, classes as "a,b", a band as a number."""
        options = {name: value for name, value in options.items() if value is not None}
        for name in options.keys() & {"weights", "aoi", "coastline"}:
            options[name] = Path(options[name]).absolute()  # workers have other working folders
        if "band" in options:
            options["band"] = str(options["band"])
        classes = options.get("classes", ())
        names = classes.split(",") if isinstance(classes, str) else classes
        options["classes"] = tuple(name.strip() for name in names if name.strip())
        return cls(**options)

    @property
    def window_overlap(self) -> int:
        return min(OVERLAP, self.tile // 4) if self.overlap is None else self.overlap
