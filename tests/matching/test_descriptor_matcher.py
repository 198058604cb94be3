"""The matcher against a table of every distance."""

import numpy as np
import pytest

from cbir.matching import matcher
from cbir.matching.keypoints import Descriptors
from cbir.matching.matcher import match_descriptors


def slow_matches(distances, ratio, losses=None):
    found = {}
    for i, row in enumerate(distances):
        near = np.argsort(row, kind="stable")[: matcher.SHORTLIST]
        if losses is not None:
            row = losses[i]
            near = near[np.argsort(row[near], kind="stable")]
        j, own = near[0], row[near[0]] / row[near[1]]
        if own <= ratio and distances[:, j].argmin() == i:
            found[i, j] = own
    return found


def check(result, expected):
    pairs, ratios = result
    assert dict(zip(map(tuple, pairs), ratios, strict=True)) == pytest.approx(expected, rel=1e-4)
    assert (np.diff(ratios) >= 0).all()
    assert len(expected) > 10


def similar_bits(length):
    rng = np.random.default_rng(length)
    a = rng.random((90, 8 * length)) < 0.5
    return a, a[rng.permutation(90)[:71]] ^ (rng.random((71, 8 * length)) < 0.2)


@pytest.mark.parametrize("length", [5, 18, 32, 61, 96])
def test_hamming(length):
    a, b = similar_bits(length)
    codes = (Descriptors(np.packbits(bits, axis=1)) for bits in (a, b))
    expected = slow_matches((a[:, None] != b).sum(axis=2), 0.81)
    check(match_descriptors(*codes, ratio=0.81), expected)


@pytest.mark.parametrize("length", [18, 32, 64])
def test_minimised_loss(length):
    a, b = similar_bits(length)
    margins = np.random.default_rng(0).random(a.shape, np.float32)
    differing = a[:, None] != b
    losses = (differing * (margins[:, None] + matcher.BIT_COST)).sum(axis=2) ** matcher.LOSS_POWER
    codes = Descriptors(np.packbits(a, axis=1), margins), Descriptors(np.packbits(b, axis=1))
    check(match_descriptors(*codes, ratio=1), slow_matches(differing.sum(axis=2), 1, losses))


def test_floats(monkeypatch):
    monkeypatch.setattr(matcher, "BLOCK", 500)
    rng = np.random.default_rng(0)
    a = rng.standard_normal((90, 16), np.float32)
    b = a[:60] + 0.6 * rng.standard_normal((60, 16), np.float32)
    expected = slow_matches(np.linalg.norm(a[:, None] - b, axis=2), 0.8)
    check(match_descriptors(Descriptors(a), Descriptors(b)), expected)


@pytest.mark.parametrize(
    "rows",
    [
        Descriptors(np.eye(3, 32, dtype=np.float32)),
        Descriptors(np.eye(3, 32, dtype=np.uint8)),
        Descriptors(np.eye(3, 32, dtype=np.uint8), np.ones((3, 256), np.float32)),
    ],
)
def test_empty_lone_and_tied_rows(rows):
    assert match_descriptors(rows[:0], rows)[0].shape == (0, 2)
    assert match_descriptors(rows, rows[:0])[0].shape == (0, 2)
    assert match_descriptors(rows, rows[::-1])[0].tolist() == [[0, 2], [1, 1], [2, 0]]
    for ambiguous in (rows[:1], rows[[0, 0]]):
        assert not len(match_descriptors(rows, ambiguous)[0])
        assert match_descriptors(rows, ambiguous, ratio=1)[0].tolist() == [[0, 0]]


def test_refuses_different_kinds():
    with pytest.raises(ValueError, match="different kinds"):
        match_descriptors(Descriptors(np.eye(2, dtype=np.uint8)), Descriptors(np.eye(2)))
