"""`cbir flight` beside pycolmap's extraction and matching, and what the mapper makes of each."""

import sys
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from benchmarks import pictures
from benchmarks.harness import Bench, Row, cbir, run_process

#: The peer as its README has it, in a process that imports nothing else.
PEER = """
import sys, pycolmap
pycolmap.extract_features(sys.argv[2], sys.argv[1])
pycolmap.match_exhaustive(sys.argv[2])
"""


def run(bench: Bench) -> Iterator[Row]:
    frames = bench.data / "uav/flight"
    # Compilation happens once for each user, so it is not timed.
    cbir("flight", bench.data / "uav/full-size", "--colmap", bench.scratch("flight-warm.db"))

    theirs, ours = bench.scratch("flight-peer.db"), bench.scratch("flight.db")
    peer = run_process(sys.executable, "-P", "-c", PEER, frames, theirs)
    finished = cbir("flight", frames, "--colmap", ours)
    yield Row("pycolmap's extraction and matching", f"{peer.seconds:.1f} s, {peer.peak_mb:.0f} MB")
    speed = f"{finished.seconds:.1f} s, {peer.seconds / finished.seconds:.1f}x"
    yield Row("`flight`", f"{speed}, {finished.peak_mb:.0f} MB", "4x")
    summary = finished.lines()[0]
    yield Row("Pairs matched / tried", f"{summary['pairs_matched']} / {summary['pairs_tried']}")
    yield Row("Mapped from pycolmap's database", _mapped(theirs, frames))
    yield Row("Mapped from `flight`'s", _mapped(ours, frames), "30 of 30, under 1 px")

    bare, database = _anonymous(bench, frames), bench.scratch("flight-bare.db")
    cbir("flight", bare, "--colmap", database)
    yield Row("The same without EXIF, and with the names out of order", _mapped(database, bare))


def _anonymous(bench: Bench, frames: Path) -> Path:
    """Copies that leave retrieval to choose the pairs by itself."""
    folder = bench.scratch("flight-bare")
    folder.mkdir()
    for path in pictures.jpegs(frames):
        with Image.open(path) as image:
            image.save(folder / f"{path.stem[::-1]}.jpg", quality="keep")
    return folder


def _mapped(database: Path, frames: Path) -> str:
    import pycolmap

    pycolmap.logging.minloglevel = pycolmap.logging.ERROR.value
    models = pycolmap.incremental_mapping(database, frames, database.with_suffix(""))
    if not models:
        return "no model"
    model = max(models.values(), key=lambda model: model.num_reg_images())
    return (
        f"{model.num_reg_images()} of {len(pictures.jpegs(frames))} frames, "
        f"{model.num_points3D():,} points, {model.compute_mean_reprojection_error():.2f} px"
    )
