import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sardet_model.boxes import centres
from sardet_model.datasets.outlines import bounds, drawn_outlines, echo_outline
from sardet_model.datasets.pool import Picture
from sardet_model.datasets.rearranging import Hull, around, moored, rotated
from sardet_model.datasets.sensor import coarsened
from sardet_model.datasets.simulation import stand_out
from sardet_model.datasets.tones import speckle

SEA, LAND, SHIP = 20, 120, 255
SHORE = 230  # land lies below this row
seeds, headings = st.integers(0, 10**6), st.integers(0, 179)


def harbour(heading, outlined=True, coast=False, label=0):
    """One ship, 50 by 10 pixels, in the middle of the sea."""
    grey = np.full((300, 300), SEA, np.uint8)
    grey[SHORE:] = LAND if coast else SEA
    cv2.ellipse(grey, (150, 150), (25, 5), heading, 0, 360, SHIP, -1)
    box = echo_box(grey)
    corners = np.argwhere(grey == SHIP)[:, None, ::-1] + [[0, 0], [0, 1], [1, 0], [1, 1]]
    hull = cv2.convexHull(corners.reshape(-1, 2).astype(np.float32))[:, 0]
    outline = hull if outlined else echo_outline(grey, box, SEA)
    labels, taught = np.array([label]), np.ones(2, bool)
    return Picture(grey, box[None], labels, taught, SEA, coast, False, [outline], outlined), box


def echo_box(grey):
    x, y, width, height = cv2.boundingRect((grey > (SHIP + SEA) / 2).astype(np.uint8))
    return np.array([x, y, x + width, y + height], float)


@given(seeds, headings, st.booleans())
def test_a_box_stays_tight_at_any_angle(seed, heading, outlined):
    picture, focus = around(*harbour(heading, outlined), 60)
    turned, focus = rotated(np.random.default_rng(seed), picture, focus, ship=0)
    assert not np.array_equal(turned.grey, picture.grey)
    assert turned.boxes.tolist() == [focus.tolist()]
    assert focus == pytest.approx(echo_box(turned.grey), abs=1.5 if outlined else 3.5)


def test_other_classes_are_turned_only_by_drawn_outlines():
    for outlined in (False, True):
        picture, box = harbour(30, outlined, label=1)
        turned, _ = rotated(np.random.default_rng(0), picture, box, ship=0)
        assert np.array_equal(turned.grey, picture.grey) != outlined


def test_drawn_outlines_count_only_when_every_box_has_one():
    boxes = np.array([[0, 0, 20, 10], [50, 50, 60, 90]], float)
    drawn = [np.array([[50, 50], [60, 90], [55, 89.0]]), np.array([[0, 0], [19, 10], [0, 9.0]])]
    assert bounds(drawn_outlines(boxes, drawn)).tolist() == boxes.tolist()
    assert drawn_outlines(boxes, drawn[:1]) == []


@given(seeds, headings, st.booleans())
def test_every_moored_copy_is_labelled_and_afloat(seed, heading, coast):
    picture, box = harbour(heading, coast=coast)
    before = picture.grey.copy()
    fuller, focus = moored(np.random.default_rng(seed), picture, box, ship=0)
    assert np.array_equal(picture.grey, before)
    assert focus.tolist() in fuller.boxes.tolist()
    assert fuller.labels.tolist() == [0] * len(fuller.boxes)
    unlabelled = fuller.grey > 200
    for x0, y0, x1, y1 in (fuller.boxes + np.array([-1, -1, 2, 2])).astype(int):
        unlabelled[y0:y1, x0:x1] = False
    assert not unlabelled.any()
    x, y = centres(fuller.boxes).astype(int).T
    assert (fuller.grey[y, x] > 200).all()
    assert not coast or (y < SHORE + 5).all()


def test_ships_are_moored_alongside_each_other_and_along_the_shore():
    picture, box = harbour(90, coast=True)
    firsts = [moored(np.random.default_rng(seed), picture, box, 0)[0] for seed in range(30)]
    hulls = [Hull.of(fuller.outlines[1]) for fuller in firsts]
    at_shore = [abs(hull.centre[1] - SHORE) < 20 for hull in hulls]
    assert 8 < sum(at_shore) < 22
    for hull, quay in zip(hulls, at_shore, strict=True):
        assert abs(np.sin(hull.heading)) == pytest.approx(0 if quay else 1, abs=0.15)


@given(seeds, st.sampled_from([1, 2.5]))
def test_a_coarse_ship_stays_where_it_was(seed, zoom):
    grey = np.roll(harbour(0)[0].grey, (-60, 45), (0, 1))
    coarse = coarsened(np.random.default_rng(seed), grey, np.array([100, 60]), zoom)
    row, column = np.unravel_index(coarse.argmax(), coarse.shape)
    assert coarse.shape == (60, 100)
    assert abs(row + 0.5 - 90 / 5) < 3 and abs(column + 0.5 - 195 / 3) < 10


@given(seeds)
def test_a_stretch_hides_a_bright_point_but_not_a_hull(seed):
    amplitude = speckle(np.random.default_rng(seed), (128, 128), 4).copy()
    amplitude[30, 30] = amplitude[90:96, 80:100] = 10
    boxes = np.array([[28, 28, 33, 33], [79, 89, 101, 97]], float)
    assert stand_out(amplitude * 22, boxes, 1).tolist() == [True, True]
    low, high = np.quantile(np.log(amplitude), [0.02, 0.98])
    shown = ((np.log(amplitude) - low) / (high - low) * 255).clip(0, 255).astype(np.float32)
    assert stand_out(shown, boxes, 1).tolist() == [False, True]
