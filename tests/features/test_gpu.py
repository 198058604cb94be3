"""The GPU's path, with ONNX Runtime's CPU provider in the place of CUDA."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from skimage import data
from tiny_transformer import tiny

from cbir.errors import CbirError
from cbir.features import dinov2
from cbir.features.networks import cuda, pictures, runtime
from cbir.features.networks.graph import vision_graph
from cbir.features.networks.runtime import import_runtime, open_session
from cbir.indexer import index

SIDE_PX = tiny().side_px
PIXELS = pictures.trial_picture(SIDE_PX)
ON_CPU, ON_GPU = "CPU", "GPU"
CPU = "CPUExecutionProvider"


@pytest.fixture
def network(tmp_path, monkeypatch):
    """It tries a GPU after two calls."""
    monkeypatch.setattr(runtime, "cached_path", tmp_path.joinpath)
    monkeypatch.delenv("CBIR_GPU", raising=False)
    monkeypatch.setattr(pictures, "PICTURES_BEFORE_GPU", 2)
    return pictures.PictureNetwork("tiny", SIDE_PX, tiny)


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setattr(cuda, "check_device", lambda: None)
    monkeypatch.setattr(cuda, "PROVIDER", CPU)
    monkeypatch.setattr(import_runtime(), "preload_dlls", lambda: None)


def places(network):
    """Only the GPU's graph gives the float result exactly."""
    session = open_session(vision_graph(tiny(), quantised=False))
    exact = session.run(None, {"pixels": PIXELS[None].astype(np.float32)})[0][0]
    return [ON_GPU if np.array_equal(network.infer(PIXELS), exact) else ON_CPU for _ in range(4)]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("", [ON_CPU, ON_CPU, ON_GPU, ON_GPU]), ("0", [ON_CPU] * 4), ("1", [ON_GPU] * 4)],
)
def test_the_setting_says_when_the_gpu_takes_over(network, device, monkeypatch, setting, expected):
    monkeypatch.setenv("CBIR_GPU", setting)
    assert places(network) == expected


def test_an_unknown_setting_is_refused(network, monkeypatch):
    monkeypatch.setenv("CBIR_GPU", "off")
    with pytest.raises(CbirError, match="neither 0 nor 1"):
        network.prepare()


@pytest.mark.parametrize(
    ("providers", "driver", "cause"),
    [
        ([], None, "extra is not installed"),
        ([cuda.PROVIDER], None, "no NVIDIA driver"),
        ([cuda.PROVIDER], SimpleNamespace(cuInit=lambda flags: 100), "no device"),
    ],
)
def test_a_missing_gpu_is_mentioned_only_if_required(
    network, monkeypatch, caplog, tmp_path, providers, driver, cause
):
    monkeypatch.setattr(import_runtime(), "get_available_providers", lambda: [*providers, CPU])
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [])
    monkeypatch.setattr(cuda, "DRIVER", str(tmp_path / "absent"))
    if driver:
        monkeypatch.setattr(cuda, "ctypes", SimpleNamespace(CDLL=lambda name: driver))
    assert places(network) == [ON_CPU] * 4
    assert not caplog.text
    assert not list(tmp_path.glob("*float*"))
    monkeypatch.setenv("CBIR_GPU", "1")
    with pytest.raises(CbirError, match=cause):
        network.prepare()


def test_an_overwritten_package_gets_the_command_that_repairs_it(
    network, monkeypatch, caplog, tmp_path
):
    (tmp_path / "onnxruntime_gpu-1.24.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(import_runtime(), "get_available_providers", lambda: [CPU])
    assert places(network) == [ON_CPU] * 4
    assert "--force-reinstall" in caplog.text


def test_a_provider_that_is_left_out_gets_one_warning(network, device, monkeypatch, caplog):
    monkeypatch.setattr(cuda, "PROVIDER", "CUDAExecutionProvider")
    monkeypatch.setattr(cuda, "open_session", lambda model, provider: open_session(model))
    assert places(network) == [ON_CPU] * 4
    assert caplog.text.count("could not load its CUDA libraries") == 1


@pytest.mark.parametrize(
    "fault",
    [lambda t: t * np.nan, np.zeros_like, lambda t: t[::-1], lambda t: t[:, ::-1], lambda t: 2 * t],
)
def test_a_device_that_computes_wrongly_is_refused(network, device, monkeypatch, caplog, fault):
    def open_faulty(model):
        session = open_session(model)
        return SimpleNamespace(run=lambda *given: [fault(session.run(*given)[0])])

    monkeypatch.setattr(cuda, "open_on_device", open_faulty)
    first, *later = (network.infer(PIXELS) for _ in range(4))
    np.testing.assert_array_equal(later, [first] * 3)
    assert caplog.text.count("off the CPU's") == 1
    monkeypatch.setenv("CBIR_GPU", "1")
    with pytest.raises(CbirError, match="off the CPU's"):
        network.prepare()


def test_a_failure_on_the_device_names_the_way_out(network, device, monkeypatch):
    monkeypatch.setenv("CBIR_GPU", "1")
    with pytest.raises(CbirError, match="CBIR_GPU=0"):
        network.infer(PIXELS[:1])


def test_float_vectors_find_their_twins_in_a_collection_made_on_the_cpu(
    collection, device, tmp_path, monkeypatch
):
    # Overlapping views of each scene, so that the runners-up are close.
    scenes = (data.astronaut(), data.coffee())
    views = [scene[:256, left : left + 256] for scene in scenes for left in (0, 24, 48)]
    (tmp_path / "views").mkdir()
    for number, view in enumerate(views):
        Image.fromarray(view).save(tmp_path / "views" / f"{number}.png")
    monkeypatch.setenv("CBIR_GPU", "0")
    index(collection, tmp_path / "views", profile="fast")
    monkeypatch.setenv("CBIR_GPU", "1")
    monkeypatch.setattr(runtime, "cached_path", tmp_path.joinpath)
    monkeypatch.setattr(dinov2.NETWORKS[dinov2.FAST_SIDE_PX], "_gpu", None)
    for number, view in enumerate(views):
        best = collection.search(view, k=1, features=["meaning"])[0]
        assert best.path.endswith(f"{number}.png")
        assert 0.98 < best.similarity < 0.9999  # The same graph would give one.
