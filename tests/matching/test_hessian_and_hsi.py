"""The default detector and descriptor."""

import io

import cv2
import numpy as np
import pytest
from skimage import data

from cbir.errors import CbirError
from cbir.images.picture import Picture
from cbir.learning.pair_hash import PairHash
from cbir.matching.hessian import detect
from cbir.matching.hsi import COMPONENTS, hsi
from cbir.matching.hsi_codes import FORMAT, describe, hash_to_bytes, hash_version, read_hash
from cbir.matching.keypoints import Keypoints
from cbir.matching.matcher import match_descriptors
from cbir.matching.scale_space import colour_pyramid, grid, in_lanes, intensity_pyramid


def from_grey(plane):
    return Picture(np.dstack([np.rint(plane).astype(np.uint8)] * 3))


def keypoint(x, y, size_px=4, angle=0):
    return Keypoints(np.float32([[x, y]]), np.float32([size_px]), np.float32([angle]))


@pytest.fixture(scope="module")
def photo():
    return Picture(data.astronaut()).scaled(400)


@pytest.mark.parametrize("sigma", [2, 3.3, 5, 9])
@pytest.mark.parametrize("depth", [-90, 90])
def test_finds_the_place_size_and_direction_of_a_blob(sigma, depth):
    y, x = np.mgrid[:120, :140]
    blob = np.exp(-((x - 70.3) ** 2 + (y - 58.6) ** 2) / (2 * sigma**2))
    brighter_below = np.clip((y - 58.6) / sigma, -6, 6) * 6
    found = detect(from_grey(128 + depth * blob + brighter_below), 1)
    assert found.xy[0] == pytest.approx([70.3, 58.6], abs=0.08 * sigma)
    assert found.size_px[0] == pytest.approx(2 * sigma, rel=0.12)
    assert found.angle[0] == pytest.approx(np.pi / 2, abs=0.25)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (5, 5), (9, 17), (64, 64)])
def test_takes_any_size_and_finds_nothing_on_a_blank(shape):
    blank = Picture(np.full((*shape, 3), 200, np.uint8))
    none = describe(blank, detect(blank, 10))
    assert (none.values.shape, none.margins.shape) == ((0, 32), (0, 256))
    noise = Picture(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
    assert len(detect(noise, 10)) <= 10
    for picture in (blank, noise):
        for point in (keypoint(0, 0), keypoint(-50, 1e6), keypoint(1, 1, 0), keypoint(1, 1, 1e5)):
            assert np.isfinite(describe(picture, point).margins).all()


def test_fewer_keypoints_are_the_first_of_more(photo):
    assert np.array_equal(detect(photo, 50).xy, detect(photo, 300).xy[:50])
    assert not len(detect(photo, 0))


def test_a_faint_half_keeps_keypoints():
    texture = data.gravel()[:200, :400].astype(float)
    texture[:, 200:] = 128 + (texture[:, 200:] - 128) / 3
    assert (detect(from_grey(texture), 600).xy[:, 0] > 200).sum() > 60


@pytest.mark.parametrize("pyramid", [intensity_pyramid, colour_pyramid])
@pytest.mark.parametrize("size_px", [2, 6])
def test_samples_in_the_frame_of_the_keypoint(pyramid, size_px):
    y, x = np.mgrid[:80, :80]
    levels = pyramid(from_grey(x + 2 * y))
    turned = keypoint(40.5, 38.25, size_px, np.pi / 2)
    along, across = grid(3, 1) * size_px / 2
    expected = (40.5 - across) + 2 * (38.25 + along)
    patches = levels.sample(turned, 1, in_lanes(grid(3, 1)))
    assert patches[0, 0, :9] == pytest.approx(expected, abs=0.01)


def test_colour_columns_tell_hues_apart_and_are_zero_in_grey(photo):
    def flat(rgb):
        return hsi(Picture(np.full((40, 40, 3), rgb, np.uint8)), keypoint(20, 20))[0]

    red, cyan = (flat(rgb)[COMPONENTS["hue"]] for rgb in ((200, 0, 0), (0, 200, 200)))
    assert red @ cyan == pytest.approx(-(red @ red), rel=0.01)
    assert red.any()
    grey = hsi(from_grey(photo.grey()), detect(photo, 50))
    assert not grey[:, COMPONENTS["saturation"].start :].any()


@pytest.mark.parametrize("grey", [False, True])
def test_matches_a_turned_and_reduced_crop(photo, grey):
    affine = cv2.getRotationMatrix2D((200, 200), 55, 0.85) - [[0, 0, 120], [0, 0, 120]]
    crop = Picture(cv2.warpAffine(photo.rgb, affine, (160, 160)))
    crop = from_grey(crop.grey()) if grey else crop
    a, b = detect(photo, 300), detect(crop, 300)
    pairs, _ = match_descriptors(describe(photo, a), describe(crop, b))
    errors = np.hypot(*(cv2.transform(a.xy[None], affine)[0][pairs[:, 0]] - b.xy[pairs[:, 1]]).T)
    assert (errors < 2).sum() >= 30
    assert (errors < 2).mean() > 0.8


def test_the_first_bits_are_balanced_unrelated_and_free_of_colour(photo):
    keypoints = detect(photo, 1000)
    codes = describe(photo, keypoints).values
    assert np.array_equal(
        codes[:, :18], describe(from_grey(photo.grey()), keypoints).values[:, :18]
    )
    bits = np.unpackbits(codes[:, :2], axis=1)
    assert np.abs(bits.mean(axis=0) - 0.5).max() < 0.15
    assert np.abs(np.corrcoef(bits.T) - np.eye(16)).mean() < 0.12


def test_uses_and_names_another_hash(photo):
    shipped, keypoints = read_hash(), detect(photo, 20)
    opposite = hash_to_bytes(PairHash(-shipped.projection, -shipped.thresholds))
    assert (describe(photo, keypoints, opposite).values == ~describe(photo, keypoints).values).all()
    assert hash_version(opposite) != hash_version(None)
    assert read_hash(opposite) is read_hash(bytes(bytearray(opposite)))


def test_refuses_a_damaged_hash():
    shipped = read_hash()

    def saved(**changes):
        file = io.BytesIO()
        np.savez(file, **{"format": FORMAT, **vars(shipped), **changes})
        return file.getvalue()

    read_hash(saved())
    for content in (
        b"",
        saved()[:5000],
        saved(format=FORMAT + 1),
        saved(projection=shipped.projection[1:]),
        saved(thresholds=shipped.thresholds * np.nan),
        saved(padding=np.zeros(10**6)),
    ):
        with pytest.raises(CbirError, match="cbir learn hash"):
            read_hash(content)
