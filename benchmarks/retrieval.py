"""Mean average precision beside the peer script's, and the shortlist's recall."""

import json
from collections.abc import Iterator
from pathlib import Path

import faiss
import numpy as np

from benchmarks import pictures
from benchmarks.harness import Bench, Row, cbir
from cbir.evaluation.metrics import average_precision

TARGETS = {
    "default": {"corel1k": "0.975", "ukbench": "0.993", "ucmerced": "0.68", "kthtips": "0.89"},
    "classic": {"corel1k": "0.68", "ukbench": "0.98", "ucmerced": "0.42"},
    "fast": {},
}


def run(bench: Bench) -> Iterator[Row]:
    for name in TARGETS["default"]:
        folder = bench.data / name
        yield Row(f"mAP, {name}, the script", f"{_script_precision(bench.scripted(folder)[0]):.3f}")
        for profile, targets in TARGETS.items():
            precision = _evaluate(bench.indexed(folder, profile)[0])["mean_average_precision"]
            yield Row(f"mAP, {name}, `{profile}`", f"{precision:.3f}", targets.get(name, ""))
    recall = _evaluate(bench.indexed(pictures.small(bench, 10_000))[0])["shortlist_recall_at_10"]
    yield Row("Recall@10 against exact search, 10,000 pictures", f"{recall:.4f}", "0.99")


def _evaluate(collection: Path) -> dict[str, float]:
    return cbir("evaluate", "retrieval", "-c", collection).lines()[0]


def _script_precision(output: Path) -> float:
    index = faiss.read_index(str(output / "index.faiss"))
    labels = np.array(
        [Path(p).parent.name for p in json.loads((output / "paths.json").read_text())]
    )
    _, rankings = index.search(index.reconstruct_n(0, index.ntotal), index.ntotal)
    precisions = [
        average_precision(labels[ranking[ranking != query]] == labels[query])
        for query, ranking in enumerate(rankings)
    ]
    return float(np.mean(precisions))
