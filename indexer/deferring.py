"""Decide which costly families are left to a second pass."""

from cbir.features.registry import Family
from cbir.sources.addresses import archive_kind
from cbir.store.backlog import Backlog
from cbir.store.fitting import SMALL_GROWTH
from cbir.store.second_pass import deferred_families, set_deferred
from cbir.store.store import Store

# Fewer new pictures than this are done in seconds, so a complete collection stays complete.
FEWEST_DEFERRED = 100
# What an archive is taken to spend on each picture, as only opening it would tell.
MEMBER_BYTES = 200_000


def defer(store: Store, backlog: Backlog) -> list[Family]:
    """The families that the first pass leaves out. They have no weight from now on."""
    catalogue, families = store.catalogue, store.profile.families()
    costly = [family for family in families if family.is_costly]
    if not costly:
        return []
    if len(costly) == len(families):  # With no others, a first pass would give nothing.
        costly = []
    before, generation = deferred_families(catalogue), catalogue.undamaged_generation()
    weighed = [
        family
        for family in costly
        if generation
        and family.spec in generation.specs
        and family.name not in generation.unfinished
    ]
    if weighed and not _is_large(backlog, catalogue.content_count()):
        costly = [family for family in costly if family in before or family not in weighed]
    if costly != before:
        set_deferred(catalogue, costly)
    if any(family in weighed for family in costly):
        store.refresh(refit=True)  # No picture may be stored without a family that has weight.
    return costly


def _is_large(backlog: Backlog, stored: int) -> bool:
    """Whether it repays the two refits that a second pass costs."""
    count = sum(1 + f.stamp.size // MEMBER_BYTES if archive_kind(f.path) else 1 for f in backlog)
    return count >= max(FEWEST_DEFERRED, (SMALL_GROWTH - 1) * stored)
