"""How well search finds the pictures that share a folder with the query."""

import os
from dataclasses import dataclass

import numpy as np

from cbir.collection import Collection
from cbir.errors import CbirError
from cbir.evaluation.metrics import average_precision, recall
from cbir.examples import Progress, read_folder
from cbir.features.profiles import Profile
from cbir.files import PathLike
from cbir.search.ranking import embeddings_of, nearest, rank
from cbir.store.generation import fit_generation
from cbir.store.segments import Segment
from cbir.store.store import SAMPLE_SIZE, Snapshot, Store
from cbir.threads import map_in_threads

# Each query ranks everything, so a larger set is measured on a sample of queries.
MOST_QUERIES = 2000


@dataclass(frozen=True)
class RetrievalReport:
    """The query itself is left out of every ranking."""

    pictures: int
    queries: int
    mean_average_precision: float
    precision_at_1: float
    precision_at_10: float
    #: How many of an exact search's best ten the shortlist and re-ranking find.
    shortlist_recall_at_10: float


def evaluate_retrieval(
    folder: PathLike | None = None,
    *,
    collection: Collection | None = None,
    profile: str | None = None,
    on_progress: Progress = lambda done, total: None,
) -> RetrievalReport:
    """Measure a folder on its own or, without one, a collection. Folders only score the answers.

    With both, the collection just lends the vectors that it has.
    """
    if collection is None:
        with Collection() as default:
            return evaluate_retrieval(
                folder, collection=default, profile=profile, on_progress=on_progress
            )
    if folder is None:
        labels = folder_names(collection.store())
        snapshot = collection.store().snapshot()
    else:
        chosen = Profile.load(profile or "default")
        examples = read_folder(folder, chosen, collection, on_progress)
        sample = {part: table[:SAMPLE_SIZE] for part, table in examples.vectors.items()}
        generation = fit_generation(chosen.families(), sample, len(examples.paths))
        assert generation, "The folder has pictures."
        ids = range(1, len(examples.paths) + 1)
        segment = Segment.build(ids, generation, [generation.embed(examples.vectors)])
        snapshot = Snapshot(generation, (segment,))
        labels = dict(enumerate(map(os.path.dirname, examples.paths), 1))
    return measure(snapshot, labels, snapshot.generation.weights, on_progress)


def folder_names(store: Store) -> dict[int, str]:
    """The folder of each picture, by content id."""
    places = store.catalogue.locations.of(list(range(1, store.snapshot().last_id + 1)))
    return {id_: os.fsdecode(os.path.dirname(found[0].path)) for id_, found in places.items()}


def measure(
    snapshot: Snapshot,
    labels: dict[int, str],
    weights: np.ndarray,
    on_progress: Progress = lambda done, total: None,
    most: int = MOST_QUERIES,
) -> RetrievalReport:
    """Rank the labelled pictures for each one that shares its label with another."""
    ids = np.array(list(labels), int)
    _, numbers, sizes = np.unique(list(labels.values()), return_inverse=True, return_counts=True)
    classes = np.full(snapshot.last_id + 1, -1)
    classes[ids] = numbers
    queries = np.random.default_rng(0).permutation(ids[sizes[numbers] > 1])[:most]
    if len(sizes) < 2 or not len(queries):
        raise CbirError("Evaluation needs two or more folders, one of them with several pictures.")

    def score(query_id: int) -> tuple[float, ...]:
        query = embeddings_of(snapshot, np.array([query_id]))[0]
        whole = rank(snapshot, query, weights, len(ids), lambda _: labels)
        others = whole.ids != query_id
        relevant = classes[whole.ids[others]] == classes[query_id]
        exact = whole.ids[others][np.argsort(-whole.similarities[others], kind="stable")[:10]]
        shortlisted, _ = nearest(snapshot, query, weights, 11, lambda _: labels)
        return (
            average_precision(relevant),
            relevant[0],
            relevant[:10].mean(),
            recall(shortlisted, exact),
        )

    scores = []
    for done, own_scores in enumerate(map_in_threads(score, queries), 1):
        scores.append(own_scores)
        on_progress(done, len(queries))
    return RetrievalReport(len(ids), len(queries), *np.mean(scores, axis=0).tolist())
