import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from skimage import data

from cbir.cli import main
from cbir.errors import CbirError
from cbir.features.networks.graph import Graph
from cbir.images import Picture
from cbir.stereo import network
from cbir.stereo.dense import match_dense
from cbir.stereo.disparity_files import read_disparity, write_floats
from cbir.stereo.training_pairs import crop, find_pairs, read_pair


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs") / "motorcycle"
    folder.mkdir()
    left, right, truth = data.stereo_motorcycle()
    Image.fromarray(left).save(folder / "left.png")
    Image.fromarray(right).save(folder / "right.png")
    write_floats(folder / "disparity.pfm", truth)
    return folder.parent


@pytest.mark.parametrize("suffix", [".tif", ".pfm"])
def test_written_maps_are_read_by_opencv_and_by_us(tmp_path, suffix):
    values, path = np.float32([[1.5, -2, 3], [4, 5, np.inf]]), tmp_path / f"d{suffix}"
    write_floats(path, values)
    np.testing.assert_array_equal(cv2.imread(str(path), cv2.IMREAD_UNCHANGED), values)
    np.testing.assert_array_equal(read_disparity(path), [[1.5, -2, 3], [4, 5, np.nan]])


def test_only_the_sign_of_a_pfm_scale_counts_and_zero_in_a_png_is_unknown(tmp_path):
    (tmp_path / "d.pfm").write_bytes(b"Pf\r\n2 1\r\n0.0039\r\n" + np.array([7, 8], ">f4").tobytes())
    Image.fromarray(np.uint16([[0, 384]])).save(tmp_path / "d.png")
    np.testing.assert_array_equal(read_disparity(tmp_path / "d.pfm"), [[7, 8]])
    np.testing.assert_array_equal(read_disparity(tmp_path / "d.png"), [[np.nan, 1.5]])


@pytest.mark.parametrize(
    "content", [b"", b"Pf\n3 3\n-1\n1234", b"Pf\n999999 999999\n-1\n", b"text"]
)
def test_a_damaged_map_is_named(tmp_path, content):
    (tmp_path / "d.pfm").write_bytes(content)
    with pytest.raises(CbirError, match="not a disparity map"):
        read_disparity(tmp_path / "d.pfm")


def test_augmented_crops_keep_their_truth(pairs):
    pair, random = read_pair(find_pairs([pairs])[0]), np.random.default_rng(0)
    agreement = np.zeros(3)
    for _ in range(30):
        left, right, target = crop(pair, random)
        known, rows = np.isfinite(target), np.indices(target.shape, np.float32)[0]
        for place, shift in enumerate((-0.5, 0, 0.5)):
            seen = cv2.remap(right, np.nan_to_num(target) + shift, rows, cv2.INTER_CUBIC)
            agreement[place] += (left * seen)[known].sum()
    assert agreement.argmax() == 1


def test_the_8_bit_network_agrees_with_pytorch():
    torch = pytest.importorskip("torch", reason="Training needs the `train` extra.")
    from cbir.stereo.training import Branch

    torch.manual_seed(0)
    branch, pixels = Branch(), network.normalise(data.camera()[100:140, 200:260])
    branch(torch.randn(2, 1, 20, 20))  # Moves the normalisations off their defaults.
    batch = torch.from_numpy(pixels)[None, None]
    expected = branch.eval()(batch)[0].detach().numpy()
    found = network.embed(pixels, branch.to_onnx(batch))
    # Untrained weights are small beside their shortcut, and so are rounded more than real ones.
    assert np.mean((found * expected).sum(0) / np.linalg.norm(found, axis=0)) > 0.97


def test_a_float_network_still_matches():
    graph, random = Graph(quantised=False), np.random.default_rng(0)
    weights = random.normal(size=(network.CHANNELS, 1, 5, 5)).astype(np.float32)
    output = graph.node("Conv", "pixels", weights, pads=[2] * 4)
    model = graph.serialise({"pixels": [1, 1, "height", "width"]}, output)
    left, right = (Picture(data.astronaut()[:90, x : x + 120]) for x in (0, 7))
    dense = match_dense(left, right, (0, 15), network=model)
    assert np.median(abs(dense.disparity - 7)) < 0.2


def test_training_lowers_the_loss(pairs, tmp_path, monkeypatch):
    pytest.importorskip("torch", reason="Training needs the `train` extra.")
    monkeypatch.setattr("cbir.stereo.training.SAMPLE_CROPS", 2)
    monkeypatch.setattr("cbir.stereo.training_pairs.CROP_HEIGHT_PX", 20)

    def loss(steps):
        arguments = [
            "learn",
            "stereo",
            pairs,
            "-o",
            tmp_path / "n.onnx",
            "--steps",
            steps,
            "--json",
        ]
        return json.loads(CliRunner().invoke(main, list(map(str, arguments))).stdout)["loss"]

    assert loss(30) < loss(1) - 0.3
    assert network.embed(np.ones((3, 4), np.float32), (tmp_path / "n.onnx").read_bytes()).shape == (
        32,
        3,
        4,
    )


def test_what_is_no_network_or_no_pair_is_named(pairs):
    with pytest.raises(CbirError, match="no stereo network"):
        network.embed(np.ones((3, 4), np.float32), b"junk")
    with pytest.raises(CbirError, match="no pairs"):
        find_pairs([pairs], ["motorcycle"])
