"""The whole matcher, on scenes whose disparity is known."""

import cv2
import numpy as np
import pytest
from skimage import data

from cbir import CbirError, evaluate_stereo
from cbir.images.picture import Picture
from cbir.stereo import tiles
from cbir.stereo.dense import find_range, match_dense


def texture(seed, shape=(130, 220)):
    noise = np.random.default_rng(seed).uniform(0, 255, (*shape, 3)).astype(np.uint8)
    return cv2.GaussianBlur(noise, (0, 0), 1)


def plane(disparity, rows=0.0):
    left = texture(0)
    shift = np.array([[1, 0, -disparity], [0, 1, rows]], float)
    right = cv2.warpAffine(left, shift, left.shape[1::-1], flags=cv2.INTER_LANCZOS4)
    return Picture(left), Picture(right)


@pytest.fixture(scope="module")
def motorcycle():
    left, right, truth = data.stereo_motorcycle()
    left, right = (Picture(rgb[:, :740]).resized(370, 250) for rgb in (left, right))
    return left, right, truth[::2, :740:2] / 2


@pytest.mark.parametrize("disparity", [-9.3, 0, 6.5])
def test_a_plane_is_found_to_a_fraction_of_a_pixel(disparity):
    dense = match_dense(*plane(disparity), (-12, 12))
    assert np.abs(dense.disparity - disparity)[:, 20:-20].mean() < 0.1
    assert dense.confidence[:, 20:-20].min() > 0.3


def test_black_margins_leave_the_rest_as_it_was():
    framed = [Picture(np.pad(view.rgb, ((0, 0), (150, 90), (0, 0)))) for view in plane(6.5)]
    dense = match_dense(*framed, (-12, 12))
    assert np.abs(dense.disparity - 6.5)[:, 170:-110].mean() < 0.1
    assert np.isfinite(dense.disparity).all()
    assert dense.confidence[:, :110].max() == 0


@pytest.mark.parametrize("rows", [-2.5, 1.5])
def test_rows_may_be_a_little_out_of_line(rows):
    dense = match_dense(*plane(5, rows), (0, 12))
    assert np.abs(dense.disparity - 5)[10:-10, 20:-20].mean() < 0.1


@pytest.mark.parametrize(
    "options", [{}, {"cost": "census"}, {"adaptive_penalties": False}, {"colour_constraint": False}]
)
def test_hidden_ground_is_filled_from_the_ground_with_low_confidence(options):
    left, roof = texture(0) // 2, texture(1, (70, 70)) // 2 + 120
    right = left.copy()
    left[30:100, 100:170] = right[30:100, 80:150] = roof
    dense = match_dense(Picture(left), Picture(right), (-4, 27), **options)
    assert np.abs(dense.disparity[40:90, 110:160] - 20).max() < 0.5
    hidden = np.s_[45:85, 85:93]
    assert np.median(np.abs(dense.disparity[hidden])) < 1
    assert np.median(dense.confidence[hidden]) <= 0.2


def test_a_nearly_blank_wall_keeps_its_own_disparity_around_an_object():
    random = np.random.default_rng(0)
    wall = 180 + (texture(0, (160, 266)) - 127.0) / 40
    left, right = wall[:, :260].copy(), wall[:, 6:].copy()
    left[50:110, 110:170] = right[50:110, 86:146] = texture(1, (60, 60)) // 2
    truth = np.full((160, 260), 6.0)
    truth[50:110, 110:170] = 24
    views = [
        Picture((rgb + random.normal(0, 0.7, rgb.shape)).round().astype(np.uint8))
        for rgb in (left, right)
    ]
    assert evaluate_stereo(match_dense(*views, (0, 31)).disparity, truth).d1_percent < 1


def test_the_range_of_a_noisy_pair_is_found():
    random = np.random.default_rng(0)
    left = 110 + texture(0) / 8
    right = np.vstack([np.roll(left[:65], -5, axis=1), np.roll(left[65:], -30, axis=1)])
    low, high = find_range(
        *(Picture((v + random.normal(0, 5, v.shape)).astype(np.uint8)) for v in (left, right))
    )
    assert -10 < low < 5 and 30 < high < 45


def test_a_real_pair(motorcycle):
    left, right, truth = motorcycle
    low, high = find_range(left, right)
    assert -15 < low < 4 and 30 <= high < 50
    assert evaluate_stereo(match_dense(left, right, (low, high)).disparity, truth).d1_percent < 8


def test_a_negative_range_is_found():
    low, high = find_range(*plane(-40))
    assert -50 < low < -40 < high < -30


def test_tiles_give_the_result_of_the_whole(motorcycle, monkeypatch):
    left, right, _ = motorcycle
    whole = match_dense(left, right, (0, 31)).disparity
    monkeypatch.setattr(tiles, "VOLUME_BYTES", 0)
    monkeypatch.setattr(tiles, "LEAST_THREAD_BYTES", 200 * 200 * 32 * 3)
    calls = []
    tiled = match_dense(left, right, (0, 31), on_progress=lambda *call: calls.append(call))
    assert (np.abs(tiled.disparity - whole) > 1).mean() < 0.002
    assert calls == [(done, 13) for done in range(14)]


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (3, 4)])
@pytest.mark.parametrize("disparities", [(0, 0), (-3, 50), (10**12, 10**13)])
def test_tiny_blank_pictures(shape, disparities):
    blank = Picture(np.zeros((*shape, 3), np.uint8))
    dense = match_dense(blank, blank, disparities)
    for values in (dense.disparity, dense.confidence):
        assert values.shape == shape and values.dtype == np.float32 and np.isfinite(values).all()


def test_blank_pictures_earn_no_confidence():
    blank = Picture(np.full((60, 90, 3), 99, np.uint8))
    assert np.median(match_dense(blank, blank, (-8, 8)).confidence) < 0.3


def test_bad_input_gets_a_sentence_before_any_work(monkeypatch):
    monkeypatch.delattr("cbir.stereo.dense.measure_noise")
    wide, small = (Picture(np.zeros((200, width, 3), np.uint8)) for width in (20_000, 9))
    with pytest.raises(CbirError, match="too large for memory"):
        match_dense(wide, wide, (-19_000, 19_000))
    with pytest.raises(CbirError, match="differ in size, 20000x200 and 9x200"):
        find_range(wide, small)
    with pytest.raises(CbirError, match="empty"):
        match_dense(small, small, (3, 2))
