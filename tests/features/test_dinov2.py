import json

import numpy as np
import onnx
import pytest
from record_dinov2 import RECORD, pattern
from skimage import data

from cbir.errors import CbirError
from cbir.features.dinov2 import NETWORKS, RELEASE, SIDE_PX
from cbir.features.networks.dinov2_layers import read
from cbir.features.networks.graph import vision_graph
from cbir.features.networks.runtime import open_session
from cbir.images import Picture


@pytest.fixture(scope="module")
def models():
    network = read(RELEASE.weights(), SIDE_PX)
    return {quantised: vision_graph(network, quantised=quantised) for quantised in (False, True)}


def tokens(model, pixels):
    return open_session(model).run(None, {"pixels": pixels.astype(np.float32)})[0]


def test_the_float_graph_equals_transformers_alone_or_in_a_batch(models):
    batch = np.stack([255 - pattern(), pattern()])
    alone = np.vstack([tokens(models[False], pixels[None]) for pixels in batch])
    np.testing.assert_allclose(alone[1, :, :2], json.loads(RECORD.read_text()), atol=5e-3)
    np.testing.assert_allclose(tokens(models[False], batch), alone, atol=1e-3)


def test_eight_bits_keep_the_direction_of_the_class_token(models):
    pixels = Picture(data.astronaut()).resized(SIDE_PX, SIDE_PX).rgb
    exact = tokens(models[False], pixels[None])[0, 0]
    for found in tokens(models[True], pixels[None])[0, 0], NETWORKS[SIDE_PX].infer(pixels)[0]:
        assert exact @ found / np.linalg.norm(exact) / np.linalg.norm(found) > 0.98


def test_no_pair_of_products_can_saturate_sixteen_bits(models):
    constants = map(
        onnx.numpy_helper.to_array, onnx.load_from_string(models[True]).graph.initializer
    )
    largest = max(np.abs(array.astype(int)).max() for array in constants if array.dtype == np.int8)
    assert 2 * 255 * largest <= np.iinfo(np.int16).max


def test_other_weights_in_a_model_folder_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("CBIR_MODEL_DIR", str(tmp_path))
    with pytest.raises(CbirError, match="does not exist"):
        RELEASE.weights()
    (tmp_path / "model.safetensors").write_bytes(b"something else")
    with pytest.raises(CbirError, match="not the one"):
        RELEASE.weights()
