"""SigLIP 2 itself, against `transformers`. Run with `pytest -m large_download`."""

import numpy as np
import pytest
from record_siglip2 import RECORD, TEXTS, picture

from cbir.features import siglip2
from cbir.features.networks import tokens
from cbir.images import Picture

pytestmark = pytest.mark.large_download


@pytest.fixture(scope="module")
def recorded():
    with np.load(RECORD) as arrays:
        return dict(arrays)


def test_tokens_equal_those_of_transformers(recorded):
    ids = [tokens.token_ids(tokens.normalise(text), siglip2.VOCABULARY.make()) for text in TEXTS]
    assert ids == recorded["ids"].tolist()


def test_vectors_point_where_those_of_transformers_do(recorded):
    assert siglip2.siglip2(Picture(picture())) @ recorded["picture"] > 0.995
    assert (siglip2.embed_texts(TEXTS) * recorded["texts"]).sum(axis=1).min() > 0.999
    np.testing.assert_allclose(siglip2.LOGIT_SCALE, recorded["scale"], atol=0.01)


def test_any_text_gets_a_unit_row():
    rows = siglip2.embed_texts(["caf\udce9", "\0", "x" * 1_000_000, "<eos>"])
    assert rows.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-5)
    assert siglip2.embed_texts([]).shape == (0, siglip2.SIZE)
