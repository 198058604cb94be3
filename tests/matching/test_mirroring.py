import cv2
import numpy as np

from cbir.images import Picture
from cbir.matching import hessian
from cbir.matching.hsi import hsi
from cbir.matching.mirroring import mirrored_hsi, mirrored_keypoints


def test_derived_features_are_those_of_the_mirror_image():
    # At this size every level of the pyramids keeps its first and last column.
    noise = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
    picture = Picture(cv2.resize(noise, (257, 193), interpolation=cv2.INTER_CUBIC))
    mirror = Picture(cv2.flip(picture.rgb, 1))
    own, theirs = hessian.detect(picture, 60), hessian.detect(mirror, 600)
    derived = mirrored_keypoints(own, picture.width)
    gaps = np.linalg.norm(derived.xy[:, None] - theirs.xy, axis=2)
    theirs = theirs[gaps.argmin(axis=1)]
    assert np.median(gaps.min(axis=1)) < 0.01
    assert np.median(np.abs(derived.angle - theirs.angle)) < 0.01
    np.testing.assert_allclose(mirrored_hsi(hsi(picture, own)), hsi(mirror, derived), atol=0.01)
