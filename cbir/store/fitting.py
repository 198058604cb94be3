"""Fit a generation to a collection, and tell when that is due again."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from cbir.features.registry import Family
from cbir.learning.information import sample_labelled
from cbir.store.catalogue import Catalogue
from cbir.store.extraction import (
    extracted_families,
    part_families,
    unfitted_families,
)
from cbir.store.generation import METHOD, Generation, fit_family, fit_generation
from cbir.store.second_pass import deferred_families
from cbir.store.segments import SegmentFolder
from cbir.store.settings import DELETED_COUNT

log = logging.getLogger(__name__)

# Enough to settle the axes. A larger sample would set the peak of an indexer's memory.
SAMPLE_SIZE = 2048
# The growth that calls for a refit. A refit rewrites every segment, so large collections wait
# longer, and the work for each added picture stays constant.
SMALL_GROWTH = 1.1
LARGE_GROWTH = 2.0
# Deleted pictures keep their rows in the segments, and their places in a shortlist, until then.
SHRINKAGE = 0.1


def fit(catalogue: Catalogue) -> Generation | None:
    """None if no picture has vectors."""
    profile = catalogue.profile()
    deferred = deferred_families(catalogue)
    families = [f for f in profile.families() if f.name not in {d.name for d in deferred}]
    sample_ids = catalogue.sample_ids(SAMPLE_SIZE)
    sample = catalogue.vectors(sample_ids, [family.spec for family in families])
    generation = fit_generation(families, sample, catalogue.content_count())
    if generation:
        specs: dict[str, Any] = {name: f and f.spec for name, f in part_families(profile).items()}
        generation = replace(generation, **specs)
    if generation and (labels := catalogue.tags.classes()):
        ids, classes = sample_labelled(labels)
        labelled = catalogue.vectors(ids, generation.specs)
        generation = generation.with_supervised_weights(labelled, classes)
    for family in deferred:
        generation = generation and _with_unfinished(catalogue, generation, family)
    return generation


def _with_unfinished(catalogue: Catalogue, generation: Generation, family: Family) -> Generation:
    """The family is fitted to the pictures that have it so far, and gets no weight."""
    done, lacking = catalogue.ids_having(family.spec), catalogue.ids_lacking([family.spec])
    counts = {family.name: (len(done), len(done) + len(lacking))}
    generation = replace(generation, unfinished=generation.unfinished | counts)
    sample = catalogue.vectors(done[:: len(done) // SAMPLE_SIZE + 1], [family.spec])
    if fitted := fit_family(family, sample):
        weights = np.append(generation.weights, np.float32(0))
        return replace(generation, families=(*generation.families, fitted), weights=weights)
    return generation


def is_outgrown(catalogue: Catalogue, generation: Generation) -> bool:
    growth = SMALL_GROWTH if generation.fitted_count < SAMPLE_SIZE else LARGE_GROWTH
    deleted, fitted = catalogue.setting(DELETED_COUNT) or 0, generation.fitted_count
    return catalogue.content_count() + deleted >= growth * fitted or deleted >= SHRINKAGE * fitted


def refresh(catalogue: Catalogue, segments: SegmentFolder, *, refit: bool) -> None:
    """Refit if that is due, and bring the segment files up to date. For the writer only."""
    generation = catalogue.undamaged_generation()
    refit = refit or generation is None or _is_outdated(catalogue, generation)
    refitted = fit(catalogue) if refit else None
    for name in generation.uninstalled() if generation and refitted else ():
        log.warning(
            "The family %r is not installed, so it is left out. Its vectors are kept.", name
        )
    if generation is None and refitted is None:
        catalogue.drop_generation()  # It may be a damaged one.
    if generation := refitted or generation:
        segments.write_all(generation)
        if refitted:
            catalogue.swap_generation(generation)
    segments.delete_unused(generation)


def _is_outdated(catalogue: Catalogue, generation: Generation) -> bool:
    extracted = {family.spec for family in extracted_families(catalogue.profile())}
    return (
        catalogue.setting("refit_due")
        or generation.method < METHOD
        or not generation.required_specs <= extracted
        or is_outgrown(catalogue, generation)
        or _has_unfitted_vectors(catalogue, generation)
    )


def _has_unfitted_vectors(catalogue: Catalogue, generation: Generation) -> bool:
    """As when a plug-in is installed again. A family with no vectors would only be left out."""
    specs = [family.spec for family in unfitted_families(generation, catalogue.profile())]
    tables = catalogue.vectors(catalogue.sample_ids(SAMPLE_SIZE), specs) if specs else {}
    return any(not np.isnan(table[:, 0]).all() for table in tables.values())
