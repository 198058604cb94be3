"""How long the search for duplicates takes: among 100,000 pictures, and along a timelapse."""

import random
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks import pictures, versions
from benchmarks.duplicates import Planted, outcomes, quick_profile
from benchmarks.harness import Bench, Row, cbir
from cbir import Collection
from cbir._util.threads import map_in_threads

COUNT = 100_000
COPY_SHARE = 0.05
FRAMES = (4_000, 40_000)
FRAME_SIZE = (240, 160)


def kept_collection(bench: Bench, name: str, make: Callable[[Path], object]) -> Path:
    """The work folder keeps it. What an earlier search for duplicates has found is forgotten."""
    if not (kept := bench.work / name).exists():
        make(new := bench.scratch(name))
        new.rename(kept)
    with Collection(kept) as collection:
        findings = collection.store().catalogue.findings
        for topic in ("candidates", "verdicts", "sidecars"):
            findings.write(topic, {}, findings.read(topic))
    return kept


def with_copies(bench: Bench, count: int) -> tuple[Path, list[Planted]]:
    """A collection of so many pictures and 5% of copies, and which those are."""
    many, folder = pictures.small(bench, count), bench.work / f"copies-{count}"

    def write(path: Path) -> Planted:
        chance, copy = random.Random(path.name), folder / path.name
        if copy.exists():
            pass
        elif chance.random() < 0.25:
            shutil.copy(path, copy)
        else:
            with Image.open(path) as picture:
                smaller = versions.scaled(picture, chance.choice([1, 0.5, 0.75]), chance)
            smaller.save(copy, quality=chance.randint(60, 85))
        return Planted("", str(path.resolve()), str(copy), False)

    def make(collection: Path) -> None:
        if (plain := bench.work / f"classic-{count}").exists():
            shutil.copytree(plain, collection)
        else:
            cbir("index", many, "-c", collection, "--profile", "classic")
        cbir("index", folder, "-c", collection)

    folder.mkdir(exist_ok=True)
    sources = random.Random(0).sample(pictures.jpegs(many), round(COPY_SHARE * count))
    planted = list(map_in_threads(write, sources))
    return kept_collection(bench, f"with-copies-{count}", make), planted


def _indexing_s(bench: Bench, count: int) -> float:
    """The rate for a thousand pictures, less the start, stands for that of the whole."""
    collection, run = bench.indexed(pictures.small(bench, 1000), "classic")
    return (run.seconds - cbir("status", "-c", collection).seconds) * count / 1000


def at_scale(bench: Bench, count: int = COUNT) -> Iterator[Row]:
    (collection, planted), indexing_s = with_copies(bench, count), _indexing_s(bench, count)
    title = f"{count:,} pictures with 5% of copies"
    first, second = (cbir("duplicates", "-c", collection) for _ in range(2))
    yield Row(
        f"{title}: first run / second", f"{first.seconds:.0f} / {second.seconds:.1f} s", "60 / 5 s"
    )
    found = outcomes(planted, [line["copies"] for line in first.lines()])
    yield Row("Those copies found", f"{len(found) - found.count(None)} of {len(found)}")
    crops = cbir("duplicates", "--crops", "-c", collection)
    figures = f"{crops.seconds:.0f} s, {crops.peak_mb:.0f} MB"
    yield Row("Then with `--crops`", figures, f"{indexing_s / 5:.0f} s, a fifth of indexing")


def timelapse(bench: Bench, count: int) -> Path:
    """A collection of one scene under drifting light, with grain and a passer-by, undated."""
    folder = bench.work / f"timelapse-{count}"
    scene = cv2.resize(pictures.read(pictures.jpegs(bench.data / "ukbench")[0]), FRAME_SIZE)

    def write(number: int) -> None:
        if not (path := folder / f"{number:05}.jpg").exists():
            grain = np.random.default_rng(number).normal(0, 2, (*scene.shape[:2], 1))
            frame = (
                (scene * (0.85 + 0.15 * np.sin(number / 300)) + grain).clip(0, 255).astype(np.uint8)
            )
            cv2.circle(frame, (number * 7 % 240, 30 + number // 35 % 100), 6, (20, 20, 200), -1)
            cv2.imwrite(str(path), frame, [cv2.IMWRITE_JPEG_QUALITY, 88])

    def make(collection: Path) -> None:
        folder.mkdir(exist_ok=True)
        list(map_in_threads(write, range(count)))
        cbir("index", folder, "-c", collection, "--profile", quick_profile(bench))

    return kept_collection(bench, f"timelapse-{count}-collection", make)


def along_a_timelapse(bench: Bench, counts: tuple[int, ...] = FRAMES) -> Iterator[Row]:
    seconds, listed = [], []
    for count in counts:
        found = cbir("duplicates", "-c", timelapse(bench, count))
        seconds.append(f"{found.seconds:.1f}")
        listed.append(str(sum(len(line["copies"]) for line in found.lines())))
    frames = " / ".join(f"{count:,}" for count in counts)
    yield Row(f"A timelapse of {frames} frames", f"{' / '.join(seconds)} s", "in proportion")
    yield Row("Its frames that are listed", " / ".join(listed), "none")


def run(bench: Bench) -> Iterator[Row]:
    yield from at_scale(bench)
    yield from along_a_timelapse(bench)
