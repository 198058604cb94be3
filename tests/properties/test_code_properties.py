"""What holds for binary codes of any size."""

import numpy as np
from fuzzing import cases, pick

from cbir.learning.hashing import allot, encode, fit_hash
from cbir.learning.pair_hash import PairHash
from cbir.matching.keypoints import Descriptors
from cbir.matching.matcher import match_descriptors


def hamming(a, b):
    return np.bitwise_count(a[:, None] ^ b).sum(axis=2)


def test_any_sample_gives_a_tight_frame_whose_codes_depend_on_direction_alone():
    for random in cases(30):
        rows, size = random.integers(1, 40, 2)
        bits = 8 * int(random.integers(-(-size // 8), 12))
        sample = random.standard_normal((rows, size), np.float32)
        sample = pick(random, [sample, sample[[0] * rows], sample * 0, sample * (sample > 1)])
        projection = fit_hash(sample, bits)
        np.testing.assert_allclose(projection @ projection.T, np.eye(size), atol=0.05)
        vectors = random.standard_normal((5, size), np.float32)
        codes = encode(vectors, projection)
        assert codes.shape == (5, bits // 8)
        np.testing.assert_array_equal(encode(4 * vectors, projection), codes)
        np.testing.assert_array_equal(encode(-vectors, projection), ~codes)


def test_an_allotment_is_within_bounds_and_in_proportion():
    for random in cases(300):
        count = random.integers(1, 6)
        weights = random.random(count) ** 4 * (random.random(count) < 0.8)
        weights[random.integers(count)] += 0.01
        available, total = random.integers(1, 64, count), int(random.integers(1, 128))
        units = allot(weights, available, total)
        assert ((units >= 0) & (units <= available)).all() and not units[weights == 0].any()
        assert units.sum() == total or (units.sum() < total and (units == available).any())
        assert abs(units - units.sum() * weights / weights.sum()).max() <= 1.5


def test_a_bit_flips_only_when_the_vector_moves_by_its_margin():
    for random in cases(50):
        projection = random.standard_normal((12, 32), np.float32)
        projection /= np.linalg.norm(projection, axis=0)
        learned = PairHash(projection, random.standard_normal(32, np.float32))
        vectors, moves = random.standard_normal((2, 20, 12), np.float32)
        codes, margins = learned.encode(vectors)
        flipped = np.unpackbits(codes ^ learned.encode(vectors + moves / 8)[0], axis=1) > 0
        assert flipped.any()
        assert (margins <= np.linalg.norm(moves / 8, axis=1)[:, None])[flipped].all()


def test_the_matcher_finds_what_comparing_every_pair_finds():
    for random in cases(100):
        width = pick(random, [4, 8, 32, 61, 64])
        a, b = (
            random.integers(256, size=(random.integers(2, 70), width), dtype=np.uint8) for _ in "ab"
        )
        distances = hamming(a, b)
        pairs, ratios = match_descriptors(Descriptors(a), Descriptors(b), ratio=1)
        first, second = np.sort(distances, axis=1)[pairs[:, 0], :2].T
        mutual = distances.argmin(axis=0)[distances.argmin(axis=1)] == np.arange(len(a))
        assert sorted(pairs[:, 0]) == np.flatnonzero(mutual).tolist()
        np.testing.assert_array_equal(distances[*pairs.T], first)
        np.testing.assert_allclose(ratios, first / second, rtol=1e-5)
