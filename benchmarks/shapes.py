"""Draw four classes of shapes in MSAR-1.0's layout: `shapes.py FOLDER [COUNT]`."""

import sys
from pathlib import Path

import cv2
import numpy as np
from common import write_voc

NAMES = ("船只", "飞机", "桥梁", "油罐")


def shape(rng: np.random.Generator, kind: int) -> np.ndarray:
    """A filled ellipse, a cross, a long bar or a ring, cut to its box."""
    canvas = np.zeros((128, 128), np.uint8)
    size, angle = int(rng.integers(9, 20)), rng.uniform(0, np.pi)

    def bar(reach: int, turn: float) -> None:
        step = (reach * np.array([np.cos(angle + turn), np.sin(angle + turn)])).astype(int)
        cv2.line(canvas, (64 - step).tolist(), (64 + step).tolist(), 1, 3)

    if kind == 0:
        cv2.ellipse(canvas, (64, 64), (size, size // 3), np.degrees(angle), 0, 360, 1, -1)
    elif kind == 1:
        bar(size, 0)
        bar(size, np.pi / 2)
    elif kind == 2:
        bar(2 * size + 10, 0)
    else:
        cv2.circle(canvas, (64, 64), size, 1, 3)
    x, y, width, height = cv2.boundingRect(canvas)
    return canvas[y : y + height, x : x + width]


def main(folder: str, count: str = "400") -> None:
    rng, root = np.random.default_rng(0), Path(folder) / "MSAR-1.0 dataset"
    for number in range(1, int(count) + 1):
        image, labels = rng.rayleigh(20, (256, 256)), []
        for quarter in rng.permutation(4)[: rng.integers(1, 5)]:
            kind = int(rng.integers(4))
            mask = shape(rng, kind)
            room = 128 - np.array(mask.shape)
            top, left = np.array(divmod(quarter, 2)) * 128 + rng.integers(room)
            bottom, right = top + len(mask), left + mask.shape[1]
            image[top:bottom, left:right] += mask * rng.uniform(120, 230)
            labels.append((NAMES[kind], left, top, right, bottom))
        write_voc(root, f"0{number}", image, labels)


if __name__ == "__main__":
    main(*sys.argv[1:])
