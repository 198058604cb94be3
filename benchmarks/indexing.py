"""Indexing beside the usual script and the tuned one: time, memory and connections."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from unittest import mock

from benchmarks import pictures
from benchmarks.harness import CBIR, Bench, Finished, Row, cbir, run_process

ROUNDS = 3
#: Holds every library on both sides to the instructions of a processor without AVX-512 or VNNI.
AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+f16c,+lzcnt,+popcnt",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENCV_CPU_DISABLE": "AVX512F,AVX512-SKX,AVX512-COMMON",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_OPT_LEVEL": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def run(bench: Bench) -> Iterator[Row]:
    corel, large = bench.data / "corel1k", pictures.twelve_megapixel(bench, 100)
    yield from beside_the_scripts(bench, "corel1k", corel, "6x / 1.5x")
    yield from beside_the_scripts(bench, "100 JPEGs of 12 MP", large, "- / 1.5x")
    with mock.patch.dict(os.environ, AVX2_ONLY):
        yield from beside_the_scripts(bench, "corel1k, held to AVX2", corel, "3.5x / -", rounds=1)
    for profile in ("fast", "classic"):
        bench.indexed(pictures.small(bench, 8), profile)
        yield Row(f"corel1k with `{profile}`", f"{bench.indexed(corel, profile)[1].seconds:.1f} s")

    runs = [bench.indexed(folder)[1] for folder in (corel, pictures.small(bench, 10_000), large)]
    peaks = " / ".join(f"{finished.peak_mb:.0f}" for finished in runs)
    yield Row("Peak memory: 1,000 / 10,000 / 12 MP pictures", f"{peaks} MB", "1 GB")
    yield Row("10,000 pictures", f"{runs[1].seconds:.0f} s")
    kilobytes = cbir("status", "-c", bench.indexed(corel)[0]).lines()[0]["disk_bytes"] / 1e6
    yield Row("Disk for a corel1k picture, thumbnail included", f"{kilobytes:.1f} KB", "40 KB")
    yield Row("Connections while indexing and searching", _connections(bench), "0")


def beside_the_scripts(
    bench: Bench, name: str, folder: Path, targets: str, rounds: int = ROUNDS
) -> Iterator[Row]:
    """cbir and the tuned script take turns. The usual script is far behind, and runs once."""
    output = bench.scratch("timed")

    def ours(pictures: Path) -> Finished:
        shutil.rmtree(output, ignore_errors=True)
        return cbir("index", pictures, "-c", output)

    def script(pictures: Path, style: str = "tuned") -> Finished:
        return bench.peer("peer_script.py", pictures, output, style)

    # Downloads and compilation happen once for each user, so neither side is timed on them.
    ours(few := pictures.small(bench, 8))
    script(few)
    turns = [(ours(folder).seconds, script(folder).seconds) for _ in range(rounds)]
    (own, tuned), usual = map(median, zip(*turns, strict=True)), script(folder, "usual").seconds
    times = f"{own:.1f} / {usual:.1f} / {tuned:.1f} s"
    yield Row(
        f"{name}: cbir / usual / tuned",
        f"{times}: {usual / own:.1f}x / {tuned / own:.2f}x",
        targets,
    )


def _connections(bench: Bench) -> str:
    """Counted at the system call, so that native libraries are seen too."""
    if not shutil.which("strace"):
        return "not measured: install strace"
    trace, collection = bench.scratch("trace"), bench.scratch("traced")
    query = pictures.jpegs(bench.data / "ukbench")[0]
    for command in (("index", pictures.small(bench, 8)), ("search", query)):
        options = ("-f", "-A", "-e", "trace=connect,sendto,sendmsg", "-o", trace)
        run_process("strace", *options, CBIR, *command, "-c", collection)
    return str(trace.read_text().count("AF_INET"))
