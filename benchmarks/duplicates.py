"""Whether `cbir duplicates` keeps its promises, and how much it finds."""

import hashlib
import json
import os
import random
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np
from PIL import Image

from benchmarks import pictures, stamps, versions
from benchmarks.harness import Bench, Row, cbir
from cbir._util.threads import map_in_threads

#: The thresholds were chosen on `logos` and `caltech`, with another seed.
SEED = 14
PER_EDIT = 60
#: The script takes long, so the peers see this many of each edit.
PER_EDIT_FOR_PEERS = 20
ORIGINAL_PX = 640

Groups = list[list[dict[str, Any]]]


class Planted(NamedTuple):
    edit: str
    original: str
    version: str
    has_camera_data: bool


def groups_of(collection: Path, *options: object) -> Groups:
    return [line["copies"] for line in cbir("duplicates", "-c", collection, *options).lines()]


def quick_profile(bench: Bench) -> str:
    """One cheap family. Without `--crops`, the search for duplicates uses none."""
    path = bench.scratch("quick.json")
    path.write_text(json.dumps({"format": 1, "name": "quick", "families": {"hsv_moments": None}}))
    return str(path)


def plant(folder: Path, photographs: Sequence[Path], seed: int) -> list[Planted]:
    """One version of each. Names and dates say nothing, and a third have no camera data."""

    def write(number: int) -> Planted:
        chance = random.Random(f"{seed} {number}")
        turn, which = divmod(number, len(versions.EDITS))
        name, (_, edit) = list(versions.EDITS.items())[which]
        original, is_camera = folder / "originals" / f"{number}.jpg", turn % 3 > 0
        shot = versions.exposed(versions.scene_of(photographs[number], ORIGINAL_PX), chance)
        shot.save(original, quality=92, exif=versions.camera_data() if is_camera else Image.Exif())
        with Image.open(original) as saved:
            changed = edit(Image.fromarray(np.asarray(saved)), chance)
        version = versions.save(changed, folder / "versions" / str(number), chance)
        for path in (original, version):
            os.utime(path, (0, chance.randrange(10**9, 16 * 10**8)))
        return Planted(name, str(original), str(version), is_camera)

    for name in ("originals", "versions"):
        (folder / name).mkdir(parents=True)
    return list(map_in_threads(write, range(len(photographs))))


def outcomes(planted: Sequence[Planted], groups: Groups) -> list[str | None]:
    """Each version's relation, if it is in its original's group."""
    relations = {
        (one["path"], other["path"]): other["relation"]
        for group in groups
        for one in group
        for other in group
    }
    return [relations.get((pair.original, pair.version)) for pair in planted]


def false_pairs(planted: Sequence[Planted], groups: Groups) -> set[frozenset[str]]:
    listed = {frozenset((a["path"], b["path"])) for g in groups for a, b in combinations(g, 2)}
    return listed - {frozenset((pair.original, pair.version)) for pair in planted}


def _promises(bench: Bench, photographs: Sequence[Path]) -> Iterator[Row]:
    folder, collection = bench.scratch("look-alikes"), bench.scratch("look-alikes-collection")
    list(map_in_threads(lambda job: job(), versions.look_alikes(folder, photographs, SEED)))
    shots = [bench.data / "ukbench", bench.data / "uav/flight"]
    cbir(
        "index",
        folder,
        *shots,
        bench.data / "kthtips",
        "-c",
        collection,
        "--profile",
        quick_profile(bench),
    )
    count = cbir("status", "-c", collection).lines()[0]["pictures"]
    wrong = sum(c["relation"] in ("identical", "copy") for g in groups_of(collection) for c in g)
    yield Row(f"Different pictures called `identical` or `copy`, of {count:,}", str(wrong), "0")

    collection = bench.scratch("shots-collection")
    cbir("index", folder / "burst", *shots, "-c", collection, "--profile", "classic")
    count = cbir("status", "-c", collection).lines()[0]["pictures"]
    groups = groups_of(collection, "--crops", "--bursts")
    relations = Counter(copy["relation"] for group in groups for copy in group)
    yield Row(
        f"Separate shots called `crop`, of {count:,}", str(relations["crop"]), "under 1 in 1,000"
    )
    yield Row("The same called `edit`", str(relations["edit"]))
    families = Counter(
        Path(group[0]["path"]).name.partition("-")[0]
        for group in groups
        if len(group) == 4 and Path(group[0]["path"]).parent.name == "burst"
    )
    total = len(list((folder / "burst").iterdir())) // 4
    yield Row("Made-up bursts of four that `--bursts` lists whole", f"{len(families)} of {total}")


def peer_vectors(bench: Bench, paths: Sequence[str]) -> list[np.ndarray]:
    """pHash's and the script's. The script takes minutes, so the work folder keeps them."""
    digest = hashlib.sha256(b"".join(Path(path).read_bytes() for path in paths)).hexdigest()
    if not (kept := bench.work / f"peer-vectors-{digest[:16]}.npz").exists():
        (folder := bench.scratch("for-peers") / "pictures").mkdir(parents=True)
        for number, path in enumerate(paths):
            (folder / f"{number:05}.jpg").symlink_to(path)
        hashes = np.array([bits for _, bits in bench.peer("peer_phash.py", folder).lines()])
        index = faiss.read_index(str(bench.scripted(folder)[0] / "index.faiss"))
        np.savez(kept, hashes * 2.0 - 1, index.reconstruct_n(0, index.ntotal))
    return list(np.load(kept).values())


def _stamps(bench: Bench, photographs: Sequence[Path]) -> Iterator[Row]:
    """In a collection of their own, as each scene has other versions among the look-alikes."""
    folder, collection = bench.scratch("stamps"), bench.scratch("stamps-collection")
    list(map_in_threads(lambda job: job(), stamps.stamps(folder, photographs, SEED)))
    cbir("index", folder, "-c", collection, "--profile", quick_profile(bench))
    wrong = sum(c["relation"] in ("identical", "copy") for g in groups_of(collection) for c in g)
    title = f"One changed digit on a photograph called `copy`, of {len(photographs):,} pairs"
    yield Row(title, str(wrong), "0")


def _peers(
    bench: Bench, planted: Sequence[Planted], others: Sequence[Path], groups: Groups
) -> Iterator[Row]:
    """Each peer gets the threshold at which it makes as many false pairs as cbir does."""
    paths = [path for pair in planted for path in pair[1:3]] + list(map(str, others))
    allowed = sum(pair <= set(paths) for pair in false_pairs(planted, groups))
    misses = [outcomes(planted, groups).count(None)]
    for vectors in peer_vectors(bench, paths):
        likeness, rows = vectors @ vectors.T, 2 * np.arange(len(planted))
        true = likeness[rows, rows + 1].copy()
        likeness[rows, rows + 1] = -np.inf
        threshold = np.sort(likeness[np.triu_indices(len(paths), 1)])[-1 - allowed]
        misses.append(int((true <= threshold).sum()))
    yield Row(
        f"Misses of {len(planted)} at {allowed} false pairs: cbir / pHash / the script's vectors",
        " / ".join(map(str, misses)),
        "half of either's",
    )


def _versions(bench: Bench, photographs: Sequence[Path]) -> Iterator[Row]:
    folder, views = bench.scratch("planted"), bench.data / "ukbench"
    planted = plant(folder, photographs[: PER_EDIT * len(versions.EDITS)], SEED)
    train, test, both = (bench.scratch(name) for name in ("train", "test", "both"))
    cbir("index", folder / "originals", views, "-c", train, "--profile", "classic")
    cbir("index", folder / "versions", "-c", test, "--profile", "classic")
    cbir("index", folder / "versions", "-c", shutil.copytree(train, both))
    groups = groups_of(both, "--crops")
    found = outcomes(planted, groups)
    for name, (relation, _) in versions.EDITS.items():
        own = [outcome for pair, outcome in zip(planted, found, strict=True) if pair.edit == name]
        shares = f"{1 - own.count(None) / len(own):.3f} / {own.count(relation) / len(own):.3f}"
        yield Row(f"Found / called `{relation}` of the original: {name}", shares, "0.97 / none")
    promised = sum(
        o == "copy" != versions.EDITS[p.edit][0] for p, o in zip(planted, found, strict=True)
    )
    yield Row("Edits and crops called `copy`", str(promised), "0")
    yield Row("False pairs", str(len(false_pairs(planted, groups))))
    for has_data, words, target in ((True, "with", "0.98"), (False, "without", "")):
        best = [o != "best" for p, o in zip(planted, found, strict=True) if o and p[3] == has_data]
        yield Row(f"The original is best, {words} camera data", f"{np.mean(best):.3f}", target)
    leaks = groups_of(test, "--against", train)
    share = 1 - outcomes(planted, leaks).count(None) / len(planted)
    yield Row(
        "Leaks found by plain `--against` / false pairs",
        f"{share:.3f} / {len(false_pairs(planted, leaks))}",
        "0.97 / none",
    )
    some = planted[: PER_EDIT_FOR_PEERS * len(versions.EDITS)]
    yield from _peers(bench, some, pictures.jpegs(views), groups)


def run(bench: Bench) -> Iterator[Row]:
    photographs = pictures.jpegs(bench.data / "corel1k")
    random.Random(SEED).shuffle(photographs)
    yield from _promises(bench, photographs + pictures.jpegs(bench.data / "scene-tree")[:40])
    yield from _stamps(bench, photographs)
    yield from _versions(bench, photographs)
