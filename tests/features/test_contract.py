"""What the engine relies on in every family."""

import numpy as np
import pytest

from cbir.features.registry import families
from cbir.images.picture import Picture


def noise(height, width, channels=3):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, channels), dtype=np.uint8)
    return np.broadcast_to(pixels, (height, width, 3)).copy()


PICTURES = {
    "black": np.zeros((60, 80, 3), np.uint8),
    "white": np.full((60, 80, 3), 255, np.uint8),
    "red": np.full((60, 80, 3), (255, 0, 0), np.uint8),
    "stripes": np.tile(np.array([[0] * 3, [255] * 3], np.uint8), (128, 64, 1)),
    "grey": noise(90, 70, channels=1),
    "colour": noise(300, 400),
    "one-pixel": noise(1, 1),
    "one-row": noise(1, 400),
    "one-column": noise(400, 1),
    "thin": noise(3, 400),
}


def marked(name):
    only_for_text = families()[name].profiles == ("text",)
    return pytest.param(name, marks=[pytest.mark.large_download] if only_for_text else [])


@pytest.fixture(params=[marked(name) for name in families()])
def family(request):
    return families()[request.param]


@pytest.mark.parametrize("name", PICTURES)
def test_gives_the_same_storable_vector_every_time(family, name):
    picture = Picture(PICTURES[name].copy())
    vector = family.extract(picture)

    assert vector.shape == (family.size,)
    assert np.isfinite(vector.astype(np.float16)).all()
    if family.values == "histogram":
        assert (vector >= 0).all()
    np.testing.assert_array_equal(picture.rgb, PICTURES[name])
    np.testing.assert_array_equal(family.extract(Picture(PICTURES[name])), vector)


def test_does_not_depend_on_views_that_other_families_have_used(family):
    shared = Picture(PICTURES["colour"])
    for other in families().values():
        if other.values != "embedding":
            other.extract(shared)
    alone = Picture(PICTURES["colour"])
    np.testing.assert_array_equal(family.extract(shared), family.extract(alone))


def test_says_what_it_is(family):
    assert family.summary.endswith(".")
