"""How soon `text` is searchable by example, beside `default`, and how soon it is done."""

import subprocess
import time
from collections.abc import Iterator

from benchmarks import pictures
from benchmarks.harness import CBIR, Bench, Row, cbir

#: What `cbir index` says once the first pass has stored its generation.
SEARCHABLE = "can be searched by example"


def run(bench: Bench) -> Iterator[Row]:
    corel, folder = bench.data / "corel1k", bench.scratch("two-passes")
    bench.indexed(pictures.small(bench, 8), "text")  # Downloads and compilation happen only once.
    default_s = bench.indexed(corel)[1].seconds
    yield Row("`default`, corel1k", f"{default_s:.1f} s")

    command = [str(part) for part in (CBIR, "index", corel, "-c", folder, "--profile", "text")]
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        said = [(time.perf_counter() - started, line) for line in process.stderr or ()]
    done_s = time.perf_counter() - started
    if process.returncode or cbir("status", "-c", folder).lines()[0]["word_coverage"]:
        raise RuntimeError(f"Indexing did not finish: {said}")
    first_s = next(seconds for seconds, line in said if SEARCHABLE in line)
    measured = f"{first_s:.1f} s, {first_s / default_s:.2f} times `default`"
    yield Row("`text`, until all is searchable by example", measured, "1.2 times")
    yield Row("`text`, until done", f"{done_s:.1f} s", "0.7 of its time in 0.1.0")
