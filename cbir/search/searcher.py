"""One search from end to end: whole pictures and parts, side by side."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from cbir.errors import CbirError
from cbir.search.hits import Found
from cbir.search.options import Options
from cbir.search.parts import Verified, find_parts
from cbir.search.queries import Example, Query, embed_examples, extractor_for, read_example
from cbir.search.ranking import rank, with_evidence
from cbir.store.locations import Place
from cbir.store.store import Store


def run_search(store: Store, queries: Sequence[Query], options: Options) -> Found:
    if not queries:
        raise CbirError("A search needs at least one picture.")
    if options.region and len(queries) > 1:
        raise CbirError("A region belongs to one picture; search with one, or with --each.")
    snapshot = store.snapshot()
    weights = options.family_weights(snapshot.generation)
    among = options.allowed_ids(store.catalogue)
    extractor = extractor_for(snapshot.generation, store)
    examples = [read_example(store, extractor, query, options.region) for query in queries]
    places: dict[int, list[Place]] = {}

    def admit(ids: list[int]) -> dict[int, list[Place]]:
        ids = ids if among is None else np.array(ids)[np.isin(ids, among)].tolist()
        found = store.catalogue.locations.of(ids)
        places.update(found)
        return found

    def verify(examples: list[Example]) -> dict[int, Verified]:
        found = [
            item
            for e in examples
            for item in find_parts(store, snapshot, e.picture, admit, e.keypoint_count).items()
        ]
        return dict(sorted(found, key=lambda item: item[1].evidence))  # The strongest stays.

    with ThreadPoolExecutor(1) as pool:
        verifying = pool.submit(verify, examples if options.parts_factor else [])
        query = embed_examples(snapshot, extractor, examples)
        ranking = rank(snapshot, query, weights, options.k, admit, among)
        verified = verifying.result()
    evidence = {id_: options.parts_factor * found.evidence for id_, found in verified.items()}
    ranking = with_evidence(ranking, snapshot, query, weights, evidence)
    return Found(snapshot, query, weights, ranking, verified, places)
