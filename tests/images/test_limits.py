import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile

from cbir.images import decode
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
