"""Guess the stored codes of a picture's mirror image from its own, without its pixels.

A code's bits nearly determine its descriptor, and so the mirrored descriptor's bits. A linear map
between the two gets five bits in six right, which is enough to propose a pair.
"""

from functools import lru_cache

import cv2
import numpy as np

from cbir.images import Picture
from cbir.matching import hessian
from cbir.matching.hsi import hsi
from cbir.matching.hsi_codes import read_hash
from cbir.matching.mirroring import mirrored_hsi
from cbir.matching.stored_codes import CODE_BYTES, SIDE_UNITS

#: The map is fitted on one picture of this size, with this many shapes and as many keypoints.
SAMPLE_PX, SAMPLES = 640, 5000
RIDGE = 50


def mirrored(codes: np.ndarray, sizes: np.ndarray, bit_map: np.ndarray) -> np.ndarray:
    """`codes` are `(pictures, codes, bytes)`, and `sizes` those pictures' widths and heights."""
    result, bytes_guessed = codes.copy(), bit_map.shape[1] // 8
    for rows in result:
        bits = np.unpackbits(rows[:, :CODE_BYTES], axis=1).astype(np.float32)
        rows[:, :bytes_guessed] = np.packbits(bits @ bit_map[:-1] > -bit_map[-1], axis=1)
    widths = np.rint(SIDE_UNITS * sizes[:, :1] / sizes.max(axis=1, keepdims=True))
    result[..., CODE_BYTES] = (widths - codes[..., CODE_BYTES]).clip(0)
    result[..., CODE_BYTES + 3] = np.uint8(128) - codes[..., CODE_BYTES + 3]
    return result


@lru_cache(maxsize=2)
def fit_bit_map(hash_file: bytes | None, code_bytes: int) -> np.ndarray:
    """From all of a code's bits and a one, to the first bytes of the mirrored code."""
    picture, learned = _dead_leaves(), read_hash(hash_file)
    described = hsi(picture, hessian.detect(picture, SAMPLES))
    bits = np.c_[np.unpackbits(learned.encode(described)[0], axis=1), np.ones(len(described))]
    wanted = mirrored_hsi(described) @ learned.projection - learned.thresholds
    ridge = np.diag([RIDGE / 4] * (bits.shape[1] - 1) + [0])
    solved = np.linalg.solve(bits.T @ bits + ridge, bits.T @ wanted[:, : 8 * code_bytes])
    return solved.astype(np.float32)


def _dead_leaves() -> Picture:
    """Overlapping shapes of all sizes, whose patches are much like those of photographs."""
    chance, pixels = np.random.default_rng(0), np.zeros((SAMPLE_PX, SAMPLE_PX, 3), np.uint8)
    colours = chance.uniform(20, 235, (SAMPLES, 1)) + chance.normal(0, 22, (SAMPLES, 3))
    radii = chance.uniform(0.8, 4, (SAMPLES, 2)) / chance.uniform(0.04, 1, (SAMPLES, 1))
    centres, angles = chance.integers(SAMPLE_PX, size=(SAMPLES, 2)), chance.uniform(0, 180, SAMPLES)
    shapes = (values.tolist() for values in (centres, radii.astype(int), angles, colours))
    for centre, axes, angle, colour in zip(*shapes, strict=True):
        cv2.ellipse(pixels, centre, axes, angle, 0, 360, colour, cv2.FILLED)
    return Picture(cv2.GaussianBlur(pixels, (0, 0), 0.7))
