"""`cbir stereo` from a drone's frames to a cloud, and its depths on a calibrated pair."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Bench, Row, cbir
from cbir.stereo.calibration import read_calibration
from cbir.stereo.disparity_files import read_disparity
from cbir.stereo.surface import TRUSTED


def run(bench: Bench) -> Iterator[Row]:
    # This run comes first, as it also compiles what the timed one needs.
    pair = bench.data / "stereo/calibrated/Motorcycle"
    found, confidence = bench.scratch("cloud-pair.tif"), bench.scratch("cloud-confidence.tif")
    cbir("stereo", pair / "im0.png", pair / "im1.png", "-o", found, "--confidence", confidence)
    truth = read_disparity(pair / "disp0GT.pfm")
    offset = read_calibration(pair / "calib.txt", (truth.shape[1], truth.shape[0])).offset_px
    errors = abs((truth + offset) / (read_disparity(found) + offset) - 1)
    kept = read_disparity(confidence) > TRUSTED
    yield Row("Median depth error on the calibrated pair", f"{np.nanmedian(errors):.2%}", "1%")
    measured = f"{np.nanmedian(errors[kept]):.2%}, on {kept.mean():.0%} of the pixels"
    yield Row("The same for the cloud's points", measured)

    frames = sorted((bench.data / "uav/full-size").glob("*.jpg"))[:2]
    outputs = "-o", bench.scratch("cloud.tif"), "--cloud", bench.scratch("cloud.ply")
    finished = cbir("stereo", *frames, *outputs)
    summary = finished.lines()[0]
    cost = f"{finished.seconds:.1f} s, {finished.peak_mb:.0f} MB"
    yield Row("Two 12 MP frames to a cloud", cost, "60 s, 4 GB")
    yield Row("Its points", f"{summary['points']:,}")
    yield Row("Median distance of matches from their rows", f"{summary['row_error_px']:.2f} px")
