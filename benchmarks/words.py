"""Class names as text queries on corel1k, beside SigLIP 2 in `transformers`."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import Bench, Row, cbir
from cbir.evaluation.metrics import average_precision

PEER = "peer_words.py"
ALLOWED_LOSS = 0.01


def run(bench: Bench) -> Iterator[Row]:
    folder = bench.data / "corel1k"
    names = sorted(path.name for path in folder.iterdir() if path.is_dir())
    # These come first, so that neither side's download or one-off build is timed.
    texts = dict(bench.peer(PEER, "texts", *names).lines())
    cbir("features", min(folder.rglob("*.jpg")), "--profile", "text")

    embedding = bench.peer(PEER, "pictures", folder)
    paths, vectors = map(np.array, zip(*embedding.lines(), strict=True))
    theirs = _precision(
        {name: paths[np.argsort(-vectors @ texts[name])].tolist() for name in names}
    )
    their_query = bench.peer(PEER, "texts", names[0])

    collection, indexing = bench.indexed(folder, "text")
    searches = {n: cbir("search", "--text", n, "-k", len(paths), "-c", collection) for n in names}
    rankings = {n: [hit["path"] for hit in run.lines()[0]["hits"]] for n, run in searches.items()}
    if any(len(ranking) != len(paths) for ranking in rankings.values()):
        raise RuntimeError("A search left pictures out, which would flatter its precision.")
    ours = _precision(rankings)
    query_seconds = median(run.seconds for run in searches.values())

    yield Row("mAP of class names, corel1k, `transformers`", f"{theirs:.3f}")
    yield Row("mAP of class names, corel1k", f"{ours:.3f}", f"{theirs - ALLOWED_LOSS:.3f}")
    yield Row("Embedding corel1k, `transformers`", f"{embedding.seconds:.0f} s")
    yield Row("Indexing corel1k, every family of `text`", f"{indexing.seconds:.0f} s", "faster")
    yield Row("Embedding one text, `transformers`, whole process", f"{their_query.seconds:.2f} s")
    yield Row("`search --text`, whole process, median", f"{query_seconds:.2f} s", "faster")


def _precision(rankings: dict[str, list[str]]) -> float:
    """Mean average precision, given the ranked paths for each folder's name."""
    precisions = [
        average_precision(np.array([Path(path).parent.name == name for path in paths]))
        for name, paths in rankings.items()
    ]
    return float(np.mean(precisions))
