"""Apply a search's `weights` and `features` to the collection's learned weights."""

import numpy as np

from cbir.errors import CbirError
from cbir.search.options import PARTS, Options
from cbir.store.generation import Generation
from cbir.store.second_pass import unfinished_error


def family_weights(generation: Generation, options: Options) -> np.ndarray:
    """One for each family, summing to one."""
    factors = {name: factor for name, factor in options.weights.items() if name != PARTS}
    if not factors and not options.features:
        return generation.weights
    weights = generation.weights.astype(float)
    if options.features:
        weights *= np.any([_members(generation, name) for name in options.features], axis=0)
    for name, factor in factors.items():
        weights[_members(generation, name)] *= factor
    if not weights.any():
        raise CbirError("Those weights leave nothing to search by; raise one above zero.")
    return (weights / weights.sum()).astype(np.float32)


def _members(generation: Generation, name: str) -> np.ndarray:
    if name in generation.unfinished:
        raise unfinished_error(name)
    members = np.array([name in (f.spec.name, f.kind) for f in generation.families])
    if not members.any():
        known = sorted({f.kind for f in generation.families}) + [p.name for p in generation.specs]
        raise CbirError(f"The collection has no feature {name!r}; choose from {', '.join(known)}.")
    return members
