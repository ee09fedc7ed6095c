"""Draw a scene's detections, as in the README: `picture.py SCENE PICTURE.png`."""

import sys

import numpy as np
import rasterio
from common import SIDES, centres, draw_boxes
from matplotlib.figure import Figure

import sardet

COLOUR, MARGIN, CLOSE = "#ffd400", 50, 28


def main(scene: str, picture: str) -> None:
    frame = sardet.detect(scene)
    with rasterio.open(scene) as raster:
        amplitude = raster.read(1)
    shown, extent = np.sqrt(amplitude / np.median(amplitude)), (0, *amplitude.shape[::-1], 0)
    figure = Figure((10, 5), layout="constrained")
    panels = figure.subplot_mosaic([["all", "all", 0, 1], ["all", "all", 2, 3]])
    for axes in panels.values():
        axes.imshow(shown, "gray", vmin=0.6, vmax=4, extent=extent)
        axes.set_axis_off()
        draw_boxes(axes, frame[SIDES].to_numpy(), COLOUR)
    middles = centres(frame)
    middle, reach = (middles.min(0) + middles.max(0)) / 2, np.ptp(middles, 0).max() / 2 + MARGIN
    x, y = middle.clip(reach, np.array(amplitude.shape[::-1]) - reach)
    panels["all"].set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach))
    for panel, index in enumerate(frame.length_m.nlargest(4).index):
        (x, y), ship, axes = middles[index], frame.loc[index], panels[panel]
        axes.set(xlim=(x - CLOSE, x + CLOSE), ylim=(y + CLOSE, y - CLOSE))
        label = f"score {ship.score:.2f}, {ship.length_m:.0f} m long"
        axes.text(0.04, 0.04, label, color=COLOUR, transform=axes.transAxes)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
