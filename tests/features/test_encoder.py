"""The transformer kernel, against the float graph."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tiny_transformer
from scipy.special import ndtr
from tiny_transformer import kernel_error, tiny, with_an_outlier

from cbir._util.threads import map_in_threads
from cbir.features.networks import pictures
from cbir.features.networks.encoder import GELU_REACH, GELU_TERMS
from cbir.features.networks.processor import instructions

TOLERANCE = 0.06
on_x86 = pytest.mark.skipif(not instructions(), reason="needs AVX2")


@on_x86
@pytest.mark.parametrize(("grid", "class_tokens"), [(1, 0), (3, 1), (8, 0), (8, 1), (11, 0)])
def test_any_number_of_tokens_gives_the_float_result(grid, class_tokens):
    assert kernel_error(tiny(grid, class_tokens)) < TOLERANCE


@on_x86
def test_an_outlier_does_not_overflow():
    assert kernel_error(with_an_outlier(tiny())) < TOLERANCE


@on_x86
def test_avx2_alone_gives_the_float_result_too():
    haswell = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    command = [sys.executable, tiny_transformer.__file__]
    plain, outlying = subprocess.check_output(command, env=os.environ | haswell).split()
    assert max(float(plain), float(outlying)) < TOLERANCE


def test_the_series_is_gelu():
    x = np.linspace(-GELU_REACH, GELU_REACH, 801)
    shares = 0.5 + x * np.polyval(GELU_TERMS, x * x)
    np.testing.assert_allclose(x * shares, x * ndtr(x), atol=3e-4)
    np.testing.assert_allclose(shares[[0, -1]], [0, 1], atol=1e-6)


def test_a_result_depends_on_neither_threads_nor_earlier_pictures():
    network = pictures.PictureNetwork("tiny-threads", tiny().side_px, tiny)
    shape = 40, tiny().side_px, tiny().side_px, 3
    given = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    backwards = [network.infer(pixels) for pixels in given[::-1]]
    np.testing.assert_array_equal(list(map_in_threads(network.infer, given)), backwards[::-1])


def test_other_processors_get_the_same_tokens_from_a_graph(monkeypatch):
    network = pictures.PictureNetwork("tiny-graph", tiny().side_px, tiny)
    pixels = pictures.trial_picture(tiny().side_px)
    expected = network.infer(pixels)
    monkeypatch.setattr(pictures, "instructions", lambda: None)
    assert np.linalg.norm(network.infer(pixels) - expected) < TOLERANCE * np.linalg.norm(expected)


@pytest.fixture(autouse=True)
def models_apart(tmp_path, monkeypatch):
    for name in ("cached_path", "writable_path"):
        monkeypatch.setattr(f"cbir.features.networks.runtime.{name}", tmp_path.joinpath)
