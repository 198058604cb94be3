"""Indexing beside the peer script: time, memory and connections."""

import shutil
from collections.abc import Iterator

from benchmarks import pictures
from benchmarks.harness import CBIR, Bench, Row, cbir, run_process

PROFILE_TARGETS = {"default": "4x", "fast": "10x", "classic": "5x"}


def run(bench: Bench) -> Iterator[Row]:
    corel, large = bench.data / "corel1k", pictures.twelve_megapixel(bench, 100)
    # Downloads and compilation happen once for each user, so neither side is timed on them.
    few = pictures.small(bench, 8)
    bench.scripted(few)
    for profile in PROFILE_TARGETS:
        bench.indexed(few, profile)

    for name, folder, profiles in (
        ("corel1k", corel, list(PROFILE_TARGETS)),
        ("100 JPEGs of 12 MP", large, ["default"]),
    ):
        script = bench.scripted(folder)[1]
        yield Row(f"The script, {name}", f"{script.seconds:.1f} s")
        for profile in profiles:
            seconds = bench.indexed(folder, profile)[1].seconds
            measured = f"{seconds:.1f} s, {script.seconds / seconds:.1f}x"
            yield Row(f"`{profile}`, {name}", measured, PROFILE_TARGETS[profile])

    many = pictures.small(bench, 10_000)
    runs = [bench.indexed(folder)[1] for folder in (corel, many, large)]
    peaks = " / ".join(f"{finished.peak_mb:.0f}" for finished in runs)
    yield Row("Peak memory: 1,000 / 10,000 / 12 MP pictures", f"{peaks} MB", "1 GB, flat")
    yield Row("`default`, 10,000 pictures", f"{runs[1].seconds:.0f} s")
    kilobytes = cbir("status", "-c", bench.indexed(corel)[0]).lines()[0]["disk_bytes"] / 1e6
    yield Row("Disk for a corel1k picture, thumbnail included", f"{kilobytes:.1f} KB", "40 KB")
    yield Row("Connections while indexing and searching", _connections(bench), "0")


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
