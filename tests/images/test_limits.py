import math
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pytest
import tifffile
from PIL import Image

import cbir
from cbir.images import decode, read_pillow
from cbir.images.limits import MemoryBudget


def test_jobs_share_the_budget_and_an_oversized_one_runs_alone():
    budget, running, seen, lock = MemoryBudget(10), [], [], threading.Lock()

    def job(needed):
        with budget.hold(needed):
            with lock:
                running.append(needed)
                seen.append(list(running))
            time.sleep(0.005)
            with lock:
                running.remove(needed)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(job, [4, 4, 50, 4, 3] * 4))
    assert all(sum(jobs) <= 10 or jobs == [50] for jobs in seen)
    assert any(len(jobs) > 1 for jobs in seen)


def test_a_failed_job_returns_its_share():
    budget = MemoryBudget(10)
    for _ in range(2):
        with pytest.raises(KeyError), budget.hold(10):
            raise KeyError


@pytest.mark.parametrize("layout", [{}, {"compression": "zlib"}, {"tile": (128, 128)}], ids=str)
def test_a_large_tiff_is_never_held_whole(layout, tmp_path):
    pixels = np.full((6000, 2000), 90, np.uint8)
    tifffile.imwrite(tmp_path / "scan.tif", pixels, **layout)
    tracemalloc.start()
    try:
        picture = decode(tmp_path / "scan.tif", 100)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (picture.rgb == 90).all()
    assert peak < pixels.nbytes / 3


@pytest.mark.parametrize(
    ("size", "options", "decoded"),
    [
        ((521, 387), {}, (66, 49)),
        ((387, 521), {"tile_size": (128, 128), "no_jp2": True}, (49, 66)),
        ((521, 387), {"num_resolutions": 2}, (261, 194)),
        ((521, 387), {"offset": (3, 5), "tile_size": (600, 600)}, (521, 387)),
    ],
)
def test_jpeg_2000_is_decoded_from_its_coarse_levels(size, options, decoded, monkeypatch):
    corners = np.random.default_rng(0).integers(256, size=(2, 2, 3), dtype=np.uint8)
    image, file = Image.fromarray(corners).resize(size, Image.Resampling.BILINEAR), BytesIO()
    image.save(file, "JPEG2000", **options)
    monkeypatch.setitem(read_pillow._MOST_DECODED_PIXELS, "JPEG 2000", math.prod(decoded))
    picture = decode(file, 16)
    expected = image.resize((picture.width, picture.height), Image.Resampling.BOX)
    assert picture.original_size == size
    np.testing.assert_allclose(picture.rgb.astype(int), expected, atol=8)
    monkeypatch.setitem(read_pillow._MOST_DECODED_PIXELS, "JPEG 2000", math.prod(decoded) - 1)
    with pytest.raises(cbir.UnreadablePictureError, match="over the limit"):
        decode(file, 16)


def test_a_stereo_frame_is_refused_from_its_header():
    header = b"P5 15000 15000 255 \0"
    with pytest.raises(cbir.UnreadablePictureError, match="over the limit of 200 megapixels"):
        cbir.reconstruct(header, header)
