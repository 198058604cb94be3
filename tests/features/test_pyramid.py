"""Dense SIFT, the vocabulary file and the `spm` family."""

import hashlib
import io
from importlib.resources import files

import cv2
import numpy as np
import pytest

from cbir.errors import CbirError
from cbir.features import pyramid
from cbir.features.dense_sift import FAINT_GRADIENT, GRID_SIDE, SIDE_PX, dense_sift
from cbir.features.registry import families
from cbir.features.vocabulary import PAIRS, Vocabulary
from cbir.images.picture import Picture

SHIPPED = (files("cbir.data") / "vocabulary.npz").read_bytes()


@pytest.fixture
def picture():
    blobs = np.random.default_rng(0).integers(0, 256, (50, 50, 3), dtype=np.uint8)
    return Picture(cv2.resize(blobs, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC))


def slow_sift(grey):
    dy, dx = (slope[1:-1, 1:-1] for slope in np.gradient(np.pad(grey * 1.0, 1, mode="edge")))
    turn = np.arctan2(dy, dx)[..., None] - np.arange(8) * np.pi / 4
    turn = np.abs((turn + np.pi) % (2 * np.pi) - np.pi)
    shares = np.sin(np.maximum(np.pi / 4 - turn, 0)) / np.sin(np.pi / 4)
    tents = np.maximum(1 - np.abs(np.arange(SIDE_PX) - np.arange(1.5, SIDE_PX, 4)[:, None]) / 4, 0)
    directions = np.hypot(dx, dy)[..., None] * shares
    bins = np.einsum("ay,bx,yxd->abd", tents, tents, directions, optimize=True)
    corners = range(0, 2 * GRID_SIDE, 2)
    patches = np.array([bins[y : y + 4, x : x + 4].ravel() for y in corners for x in corners])
    return np.sqrt(patches / (patches.sum(axis=1, keepdims=True) + FAINT_GRADIENT * 16 * 16))


def npz(**arrays):
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


def test_descriptors_equal_the_slow_ones(picture):
    np.testing.assert_allclose(dense_sift(picture), slow_sift(picture.grey()), atol=1e-5)


def test_each_patch_gets_its_nearest_word(picture):
    centres, patches = pyramid.shipped_vocabulary().centres, dense_sift(picture)[::16]
    nearest = np.linalg.norm(patches[:, None] - centres, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(pyramid.spm(picture)[::16], nearest)


def test_a_mirror_image_has_the_other_word_of_each_pair(picture):
    grid = pyramid.spm(picture).reshape(GRID_SIDE, GRID_SIDE)
    mirror = pyramid.spm(Picture(picture.rgb[:, ::-1])).reshape(GRID_SIDE, GRID_SIDE)
    assert (mirror[:, ::-1] == grid ^ 1).mean() > 0.99


def test_histograms_count_the_whole_and_each_band():
    grids = np.zeros((40, GRID_SIDE**2), np.float32)
    grids[:, -GRID_SIDE:] = 7
    grids[0] = np.nan
    table = families()["spm"].table(grids)

    expected = np.zeros((4, PAIRS))
    expected[:, 0] = np.array([31, 11, 11, 9]) / 64
    expected[[0, 3], 3] = 1 / 64
    assert table.dtype == np.float32
    assert np.isnan(table[0]).all()
    np.testing.assert_array_equal(table[1:], np.tile(expected.ravel(), (39, 1)))


def test_the_version_changes_with_the_shipped_vocabulary():
    """Stored grids mean nothing with other words: raise `VERSION`, then record both here."""
    assert (pyramid.VERSION, hashlib.sha256(SHIPPED).hexdigest()[:16]) == ("3", "60da5d059c513125")


def test_another_vocabulary_gives_other_words_under_another_version(picture):
    centres = pyramid.shipped_vocabulary().centres[::2]
    own = pyramid.with_vocabulary(Vocabulary.with_mirror_images(centres[::-1]).to_bytes())
    shipped = families()["spm"]

    assert len({own.version, shipped.version, pyramid.with_vocabulary(SHIPPED).version}) == 3
    assert (own.name, own.summary) == (shipped.name, shipped.summary)
    np.testing.assert_array_equal(own.extract(picture) // 2, PAIRS - 1 - pyramid.spm(picture) // 2)


DAMAGED = {
    "empty": b"",
    "text": b"words",
    "cut": SHIPPED[:-100],
    "changed": SHIPPED[:9000] + b"x" * 8 + SHIPPED[9008:],
    "other-arrays": npz(x=1),
    "newer": npz(format=2, centres=np.zeros((PAIRS, 128), np.float16)),
    "few-words": npz(format=1, centres=np.zeros((3, 128), np.float16)),
    "not-numbers": npz(format=1, centres=np.full((PAIRS, 128), np.nan, np.float16)),
    "pickled": npz(format=1, centres=np.full((PAIRS, 128), None)),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_vocabulary_is_refused(name):
    with pytest.raises(CbirError, match="cbir learn vocabulary"):
        pyramid.with_vocabulary(DAMAGED[name])
