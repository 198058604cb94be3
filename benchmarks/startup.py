"""Short commands beside the time that their libraries take to import, and the very first run."""

import statistics
import sys
from collections.abc import Iterator

from benchmarks import pictures
from benchmarks.harness import CBIR, Bench, Row, run_process

LIBRARIES = "numpy, cv2, faiss, sqlalchemy.orm, PIL.Image, onnxruntime, numba"
ROUNDS = 7


def run(bench: Bench) -> Iterator[Row]:
    folder = pictures.collection(bench, 1000)
    query = pictures.jpegs(bench.data / "ukbench")[0]
    floor = import_seconds()
    yield Row("Importing the libraries", f"{floor:.2f} s")
    for what, arguments, target in (
        ("`cbir --help`", ["--help"], "0.4x"),
        ("An unchanged rescan of 1,000", ["index", "-c", folder], "1.5x"),
        ("A cold search among 1,000", ["search", query, "-c", folder], "1.3x"),
    ):
        seconds = _median_seconds(CBIR, *arguments)
        yield Row(what, f"{seconds:.2f} s, {seconds / floor:.2f}x", target)
    yield _first_run(bench)


def import_seconds() -> float:
    return _median_seconds(
        "env", "ORT_DISABLE_TELEMETRY=1", sys.executable, "-c", f"import {LIBRARIES}"
    )


def _median_seconds(*command: object) -> float:
    return statistics.median(run_process(*command).seconds for _ in range(ROUNDS))


def _first_run(bench: Bench) -> Row:
    """With no kernel compiled and no network built. The weights are already downloaded."""
    caches = (f"{name}={bench.scratch(name)}" for name in ("NUMBA_CACHE_DIR", "CBIR_CACHE"))
    fresh = ("env", *caches, f"CBIR_COLLECTION={bench.scratch('first-run')}", CBIR)
    few = pictures.small(bench, 100)
    index = run_process(*fresh, "index", few).seconds
    search = run_process(*fresh, "search", pictures.jpegs(few)[0]).seconds
    return Row(
        "First run: indexing 100 pictures, then a search",
        f"{index:.0f} + {search:.0f} = {index + search:.0f} s",
        "60 s",
    )
