"""Seams, with a perfect detector that reports what each window sees of each target."""

import numpy as np
import shapely
from hypothesis import assume, given
from hypothesis import strategies as st

from sardet.search.merge import concentric, merge
from sardet.search.windows import Grid, Strip, window_rows
from sardet_model.boxes import Boxes, centres, suppress

grids = st.builds(
    Grid,
    st.integers(300, 900),
    st.integers(300, 900),
    st.sampled_from([128, 200, 256]),
    st.sampled_from([0, 16, 32, 64]),
)


def merged(targets, grid, jitter=0.0, seed=0):
    rng = np.random.default_rng(seed)
    boxes, windows = [], []
    for window in (window for top in grid.starts(grid.height) for window in grid.row(top)):
        for part in shapely.intersection(targets, shapely.box(*window)):
            if part.area > 0:
                box = np.array(part.bounds)
                box += rng.uniform(-1, 1, 4) * min(jitter, *(box[2:] - box[:2]) / 10)
                boxes.append(box)
                windows.append(window)
    found = Boxes(np.array(boxes), rng.uniform(0.5, 1, len(boxes)), np.zeros(len(boxes), int))
    return merge(found, np.array(windows), grid).boxes


def assert_same(boxes, targets, within):
    error = np.abs(boxes.xyxy[:, None] - shapely.bounds(targets)).max(2)
    assert len(boxes) == len(targets)
    assert error.min(0).max() <= within


@given(grids, st.integers(0, 10**6))
def test_each_target_comes_out_once_and_whole(grid, seed):
    rng = np.random.default_rng(seed)
    corners = np.mgrid[: grid.width - 95 : 100, : grid.height - 95 : 100].reshape(2, -1).T
    corners = corners + rng.uniform(0, 20, corners.shape)
    targets = shapely.box(*np.hstack([corners, corners + rng.uniform(5, 70, corners.shape)]).T)
    assert_same(merged(targets, grid, 0.7, seed), targets, within=0.71)


@given(grids, st.floats(0, 180), st.floats(0, 60))
def test_a_target_longer_than_a_window_is_joined(grid, angle, shift):
    hull = shapely.affinity.rotate(
        shapely.box(10 + shift / 9, 120 + shift, 270, 140 + shift), angle
    )
    assert_same(merged([hull], grid), [hull], within=1 if grid.overlap else 3)


@given(grids, st.integers(0, 150), st.booleans())
def test_ships_moored_side_by_side_stay_apart(grid, shift, upright):
    assume(grid.overlap)  # without any, two hulls that meet on a seam look like one
    boxes = np.array(
        [[60 + shift, 90 + 13 * i, 145 + shift, 103 + 13 * i] for i in range(12)], float
    )
    targets = shapely.box(*boxes[:, [1, 0, 3, 2] if upright else [0, 1, 2, 3]].T)
    assert_same(merged(targets, grid, 0.5), targets, within=0.51)


def test_a_cut_box_is_dropped_if_a_window_that_saw_the_place_whole_found_nothing():
    found = Boxes(np.array([[246.0, 50, 256, 60]]), np.ones(1), np.zeros(1, int))
    assert len(merge(found, np.array([[0, 0, 256, 256]]), Grid(256, 600, 256, 64)).boxes) == 0


def test_a_sliver_is_dropped_also_when_two_windows_cut_it_alike():
    found = Boxes(np.array([[210.0, 252, 220, 256]] * 2), np.ones(2), np.zeros(2, int))
    windows = np.array([[0, 0, 256, 256], [192, 0, 448, 256]])
    assert len(merge(found, windows, Grid(600, 600, 256, 64)).boxes) == 0


def test_of_two_boxes_on_one_centre_the_better_stays():
    xyxy = np.array([[5.0, 0, 15, 30], [2, 4, 18, 28], [9, 0, 19, 30], [5, 0, 15, 30]])
    found = Boxes(xyxy, np.array([0.5, 0.7, 0.6, 0.4]), np.array([0, 0, 0, 1]))
    assert concentric(found).tolist() == [True, False, False, False]
    wide = Boxes(np.array([[0.0, 0, 20, 30], [3, 0, 23, 30]]), found.score[:2], found.label[:2])
    assert concentric(wide).tolist() == [True, False]
    assert not len(concentric(Boxes.joined([])))


def test_there_is_no_cap_and_classes_do_not_suppress_each_other():
    corners = np.mgrid[:400:10, :400:10].reshape(2, -1).T.astype(float)
    xyxy = np.tile(np.hstack([corners, corners + 8]), (4, 1))
    kept = suppress(Boxes(xyxy, np.linspace(1, 0.5, len(xyxy)), np.repeat([0, 0, 1, 1], 1600)))
    assert np.bincount(kept.label).tolist() == [1600, 1600]
    np.testing.assert_allclose(centres(kept.xyxy[:1600]), corners + 4)


@given(st.integers(1, 900), st.integers(64, 300), st.integers(0, 48))
def test_windows_cover_the_image_and_few_strips_are_held(height, tile, overlap):
    image = np.arange(height * 3).reshape(height, 3)
    strips = (Strip(top, *[image[top : top + 128]] * 2) for top in range(0, height, 128))
    grid, seen = Grid(height, 3, tile, overlap), np.zeros(height, bool)
    for rows in window_rows(strips, grid):
        [window] = grid.row(rows.top)
        np.testing.assert_array_equal(rows.grey(window), image[window[1] : window[3]])
        assert len(rows.strips) <= tile // 128 + 2
        seen[window[1] : window[3]] = True
    assert seen.all()
