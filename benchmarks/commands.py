"""Each command as a whole process, on a usual input and on ten times as much."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import cv2

from benchmarks import pictures
from benchmarks.harness import Bench, Row, cbir
from benchmarks.startup import import_seconds

COLUMNS = ("Elapsed", "Processor time")
COUNTS = (1000, 10_000)
TEXT_COUNTS = (100, 1000)
PAIR_WIDTHS_PX = (400, 1265)
NAMES = ("field", "street", "harbour", "forest")
Commands = dict[str, tuple[object, ...]]


def run(bench: Bench) -> Iterator[Row]:
    yield Row("Importing the libraries", f"{import_seconds():.1f} s")
    model = bench.scratch("timed.model")
    cbir("train", pictures.small(bench, 100), "-o", model)
    groups = {
        "30 / 300 pictures": [_on_pictures(bench, count, model) for count in (30, 300)],
        "1,000 / 10,000 stored": [_on_collection(bench, count, model) for count in COUNTS],
        "100 / 1,000 stored with `text`": [_by_words(bench, count) for count in TEXT_COUNTS],
        "0.1 / 1 MP": [_on_a_pair(bench, width) for width in PAIR_WIDTHS_PX],
        "3 / 30 frames": [_on_a_flight(bench, count) for count in (3, 30)],
    }
    for sizes, commands in groups.items():
        for name in commands[0]:
            runs = [cbir(*of_size[name]) for of_size in commands]
            elapsed = " / ".join(f"{finished.seconds:.1f}" for finished in runs)
            processor = " / ".join(f"{finished.processor_seconds:.1f}" for finished in runs)
            yield Row(f"`{name}`, {sizes}", f"{elapsed} s", f"{processor} s")


def collection_copy(bench: Bench, count: int, profile: str = "default") -> Path:
    """One that may be changed, as other suites share the original."""
    copy = bench.scratch(f"copy-{profile}-{count}")
    shutil.rmtree(copy, ignore_errors=True)
    return shutil.copytree(pictures.collection(bench, count, profile), copy)


def stereo_pair(bench: Bench, width_px: int) -> list[Path]:
    paths = []
    for name in ("im0.png", "im1.png"):
        pixels = pictures.read(bench.data / "stereo/calibrated/Motorcycle" / name)
        paths.append(bench.scratch(f"{width_px}-{name}"))
        scale = width_px / pixels.shape[1]
        cv2.imwrite(str(paths[-1]), cv2.resize(pixels, None, fx=scale, fy=scale))
    return paths


def _on_pictures(bench: Bench, count: int, model: Path) -> Commands:
    folder, stored = pictures.small(bench, count), pictures.collection(bench, COUNTS[0])
    files, output = pictures.jpegs(folder), ("-o", bench.scratch("out"))
    # An empty collection, so that no stored vector spares the work.
    own, fresh = ("-c", bench.scratch(f"timed-{count}")), ("-c", bench.scratch("no"))
    strangers = pictures.jpegs(bench.data / "corel1k")[:count]
    return {
        "index": ("index", folder, *own),
        "duplicates --crops": ("duplicates", "--crops", *own),
        "add": ("add", *strangers, *own),
        "search --each": ("search", *strangers, "--each", "-c", stored),
        "features": ("features", *files),
        "rank FOLDER": ("rank", folder, *fresh),
        "train": ("train", folder, *output, *fresh),
        "train --features spm": ("train", folder, *output, "--features", "spm", *fresh),
        "classify": ("classify", model, folder, *fresh),
        "evaluate classification": ("evaluate", "classification", model, folder, *fresh),
        "learn vocabulary": ("learn", "vocabulary", folder, *output),
        "learn hash": ("learn", "hash", folder, *output),
    }


def _on_collection(bench: Bench, count: int, model: Path) -> Commands:
    """In an order in which each finds what an earlier one left."""
    query, source = pictures.jpegs(bench.data / "ukbench")[0], pictures.small(bench, count)
    example, other = source / "0/0.jpg", source / "1/1.jpg"
    commands: Commands = {
        "index": ("index",),
        "search": ("search", query),
        "search --region": ("search", query, "--region", "40,40,200,160"),
        "search --good --not": ("search", query, "--good", example, "--not", other),
        "search --colour": ("search", "--colour", "green"),
        "search --after --min-side": ("search", query, "--after", 2020, "--min-side", 250),
        "list": ("list",),
        "list --folder --rating": ("list", "--folder", "3", "--rating", 0),
        "list --diverse 100": ("list", "--diverse", 100),
        "status": ("status",),
        "check": ("check",),
        "export": ("export", bench.scratch(f"export-{count}")),
        "duplicates": ("duplicates",),
        "groups": ("groups",),
        "audit": ("audit",),
        "rank": ("rank",),
        "evaluate retrieval": ("evaluate", "retrieval"),
        "tag add, a tenth": ("tag", "add", "tenth", source / "3"),
        "tag export": ("tag", "export", bench.scratch("tags.csv")),
        "tag undo": ("tag", "undo"),
        "teach": ("teach", "taught", example, "--no", other),
        "teach --apply": ("teach", "taught", "--apply"),
        "classify": ("classify", model),
        "add": ("add", query),
        "remove": ("remove", source / "2/2.jpg", "--yes"),
        "prune": ("prune", "--dry-run"),
        "learn weights --folders": ("learn", "weights", "--folders"),
    }
    folder = collection_copy(bench, count)
    return {name: (*command, "-c", folder) for name, command in commands.items()}


def _by_words(bench: Bench, count: int) -> Commands:
    folder = "-c", collection_copy(bench, count, "text")
    return {
        "search --text": ("search", "--text", "boats in a harbour", *folder),
        "classify --names": ("classify", "--names", ",".join(NAMES), *folder),
        "groups": ("groups", *folder),
    }


def _on_a_pair(bench: Bench, width_px: int) -> Commands:
    pair, cloud = stereo_pair(bench, width_px), bench.scratch("timed.ply")
    return {
        "match": ("match", *pair),
        "stereo --cloud": ("stereo", *pair, "-o", bench.scratch("timed.tif"), "--cloud", cloud),
    }


def _on_a_flight(bench: Bench, count: int) -> Commands:
    (folder := bench.scratch(f"frames-{count}")).mkdir()
    for path in pictures.jpegs(bench.data / "uav/flight")[:count]:
        shutil.copy(path, folder)
    return {"flight": ("flight", folder, "--colmap", bench.scratch(f"timed-{count}.db"))}
