"""Make as many pictures as a benchmark needs, as variants of those in the public sets."""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import Bench, cbir
from cbir._util.threads import map_in_threads

# Without corel1k and ukbench, whose pictures serve as queries and as the sources of crops.
SMALL_SETS = ("ucmerced", "scene15", "scene-tree", "people-building-landscape")
# They also serve as classes, where only the time matters.
FOLDERS = 10


def twelve_megapixel(bench: Bench, count: int) -> Path:
    """Variants of the full-size aerial frames, at their own size."""
    return _variants(bench.work / f"12mp-{count}", jpegs(bench.data / "uav/full-size"), count)


def small(bench: Bench, count: int) -> Path:
    """Variants of the small sets' pictures."""
    originals = [path for name in SMALL_SETS for path in jpegs(bench.data / name)]
    return _variants(bench.work / f"small-{count}", originals, count)


def collection(bench: Bench, count: int, profile: str = "default") -> Path:
    """Of so many `small` pictures. The work folder keeps it, so a suite must not change it."""
    folder = bench.work / f"{profile}-{count}"
    cbir("index", small(bench, count), "-c", folder, "--profile", profile)
    return folder


def jpegs(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.jpg"))


def read(path: Path) -> np.ndarray:
    """BGR pixels."""
    pixels = cv2.imread(str(path))
    if pixels is None:
        raise FileNotFoundError(path)
    return pixels


def _variants(folder: Path, originals: list[Path], count: int) -> Path:
    """Each is shifted with wrap-around, perhaps mirrored, and tinted."""

    def write(number: int) -> None:
        path = folder / str(number % FOLDERS) / f"{number}.jpg"
        if path.exists():
            return
        random = np.random.default_rng(number)
        pixels = read(originals[random.integers(len(originals))])
        pixels = np.roll(pixels, random.integers(pixels.shape[:2]) // 3, axis=(0, 1))
        if random.random() < 0.5:
            pixels = cv2.flip(pixels, 1)
        pixels = cv2.transform(pixels, np.diag(random.uniform(0.8, 1.2, 3)))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes())

    list(map_in_threads(write, range(count)))
    return folder
