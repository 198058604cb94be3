"""A space that is fitted within a small sample's span is the one that all columns would give."""

import numpy as np
import pytest

from cbir.learning import space


@pytest.mark.parametrize("count", [1, 5, 60])
def test_the_sample_compares_as_in_the_full_fit(count, monkeypatch):
    histograms = np.random.default_rng(0).dirichlet(np.full(300, 0.3), count).astype(np.float32)
    histograms[-1] = histograms[0]
    narrow = space.fit_space(histograms, "histogram")
    monkeypatch.setattr(space, "NARROW", 300)
    full = space.fit_space(histograms, "histogram")
    assert (narrow.axes.shape, narrow.axes.dtype) == (full.axes.shape, np.float32)
    found, wanted = (own.embed(histograms) for own in (narrow, full))
    assert found @ found.T == pytest.approx(wanted @ wanted.T, abs=1e-3)
