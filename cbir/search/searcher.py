"""One search from end to end: whole pictures and parts, side by side."""

from collections.abc import Sequence

import numpy as np

from cbir._util.threads import beside
from cbir.errors import CbirError
from cbir.features.registry import text_family
from cbir.search import feedback
from cbir.search.calibration import TIE
from cbir.search.candidates import CandidateFilter, Places
from cbir.search.colour_ranking import MEASURED, swatch_query, with_colours
from cbir.search.hits import SearchResult
from cbir.search.items import matched_boxes
from cbir.search.options import Options
from cbir.search.parts import VerifiedMatch, find_parts
from cbir.search.patches import COMPARED, PatchMatches
from cbir.search.queries import Example, Query, embed_examples, read_example
from cbir.search.ranking import with_evidence
from cbir.search.spread import merged_boxes, rank_places, thinned
from cbir.search.vectors import QueryVector
from cbir.search.weights import family_weights
from cbir.store.extraction import extractor_for
from cbir.store.generation import Generation
from cbir.store.second_pass import Coverage, word_coverage
from cbir.store.snapshot import Snapshot
from cbir.store.store import Store

UNFILTERED = Options()


def run_search(
    store: Store, queries: Sequence[Query], options: Options, places: Places | None = None
) -> SearchResult:
    """`places` are those of every picture, if the caller has them."""
    has_subject = bool(queries or options.good or options.text.strip())
    if not (has_subject or options.colour):
        raise CbirError("A search needs at least one picture, some words or a colour.")
    if not has_subject and options.not_text.strip():
        raise CbirError("Unwanted words steer a picture or other words; add one to the colours.")
    if options.region and len(queries) != 1:
        raise CbirError("A region belongs to one picture; search with one, or with --each.")
    snapshot = store.snapshot()
    generation = snapshot.generation
    extractor = extractor_for(generation, store.catalogue)
    examples = [read_example(store, extractor, query, options.region) for query in queries]
    good, bad = (
        [read_example(store, extractor, mark, None) for mark in marks]
        for marks in (options.good, options.bad)
    )
    refused = [mark.content_id for mark in bad if mark.content_id]
    coverage, only = _worded(store, snapshot, options)
    accept = CandidateFilter(store.catalogue, options, refused, places, only)

    def verify(examples: list[Example]) -> dict[int, VerifiedMatch]:
        found = [
            item
            for example in examples
            for item in find_parts(
                store, snapshot, example.picture, accept, example.keypoint_count
            ).items()
        ]
        return dict(sorted(found, key=lambda item: item[1].evidence))  # The strongest stays.

    with beside(lambda: verify(examples if options.parts_factor else [])) as verifying:
        wanted, unwanted = (
            embed_examples(generation, extractor, e) for e in (examples + good, bad)
        )
        if has_subject:
            query_vector = _query_vector(generation, options, wanted, unwanted)
        else:
            query_vector = swatch_query(generation, extractor, options.colour)
        count = max(options.offset + options.k, MEASURED if options.colour else 0)
        looks_inside = generation.patch_codes and options.parts_factor and len(examples + good) == 1
        count = max(count, COMPARED if looks_inside else 0)
        unfiltered = CandidateFilter(store.catalogue, UNFILTERED, refused, places, only)
        ranking = rank_places(snapshot, query_vector, count, accept, unfiltered)
        verified = verifying()
    evidence = {id_: options.parts_factor * found.evidence for id_, found in verified.items()}
    ranking = with_evidence(ranking, snapshot, query_vector, evidence)
    patches = None
    if looks_inside and len(ranking.ids):
        patches = PatchMatches.find(snapshot, (examples + good)[0].picture, ranking.ids[:COMPARED])
        ranking = patches.reorder(ranking, snapshot, query_vector)
    # The same pixels in another format tie with the query itself, which must still come first.
    own = [example.content_id for example in examples if example.content_id]
    is_itself = np.isin(ranking.ids, own) & (ranking.similarities > 1 - TIE)
    ranking = ranking[np.argsort(~is_itself, kind="stable")]
    if options.colour:
        ranking = with_colours(
            ranking[:count], store.catalogue, options.colour, alone=not has_subject
        )
    boxes = merged_boxes(snapshot, query_vector, ranking, accept, verified)
    ranking = thinned(ranking, accept, boxes)
    if generation.fine_codes:
        shown = [
            i for i in ranking.ids[: options.offset + options.k].tolist() if i not in accept.items
        ]
        boxes |= matched_boxes(store.catalogue, shown, verified, patches)
    return SearchResult(snapshot, query_vector, ranking, verified, accept.places, boxes, coverage)


def _worded(
    store: Store, snapshot: Snapshot, options: Options
) -> tuple[Coverage | None, np.ndarray | None]:
    """If the search has words, and some pictures have none yet: how many do, and which."""
    if not (options.text.strip() or options.not_text.strip()):
        return None, None
    generation = snapshot.generation
    if (coverage := word_coverage(store.catalogue, generation)) is None:
        return None, None
    family = text_family(spec.name for spec in generation.specs)
    if not (coverage.done and family):
        raise CbirError(
            f"{coverage} so far; wait for `cbir index` to add them, or run it again if it stopped."
        )
    return coverage, snapshot.ids_having(family.name)


def _query_vector(
    generation: Generation, options: Options, wanted: np.ndarray, unwanted: np.ndarray
) -> QueryVector:
    weights = feedback.feedback_weights(
        generation, family_weights(generation, options), wanted, unwanted
    )
    examples = QueryVector(feedback.combine(generation, weights, wanted, unwanted), weights)
    text, not_text = options.text.strip(), options.not_text.strip()
    if not (text or not_text):
        return examples
    return feedback.with_words(generation, examples, text, not_text, has_examples=len(wanted) > 0)
