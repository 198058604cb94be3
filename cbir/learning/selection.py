"""Choose a small set of families and dimensions that tells what all of them do."""

import math
from collections.abc import Mapping
from itertools import islice

import numpy as np

from cbir.learning.information import Companions, dimension_information, greedy_order

#: The share of all dimensions that a selection keeps.
KEPT_SHARE = 0.25
#: The share of families that it keeps. Fewer save more extraction, and lose accuracy.
KEPT_FAMILIES = 2 / 3


def select(
    tables: Mapping[str, np.ndarray], similarities: Mapping[str, np.ndarray], classes: np.ndarray
) -> dict[str, list[int]]:
    """The columns to keep of each chosen family, in the order in which they were chosen."""
    budget = max(1, int(KEPT_SHARE * sum(table.shape[1] for table in tables.values())))
    order = greedy_order(similarities, Companions.of_classes(classes))
    names = [name for name, _ in islice(order, math.ceil(KEPT_FAMILIES * len(tables)))]
    # Long families get more, but not in proportion: their dimensions each tell less.
    sizes = {name: tables[name].shape[1] for name in names}
    counts = {}
    for name in sorted(names, key=sizes.__getitem__):
        claims = sum(sizes[other] ** 0.5 for other in names if other not in counts)
        counts[name] = min(sizes[name], round(budget * sizes[name] ** 0.5 / claims))
        budget -= counts[name]
    return {
        name: sorted(select_dimensions(tables[name], classes, counts[name]))
        for name in names
        if counts[name]
    }


def select_dimensions(table: np.ndarray, classes: np.ndarray, count: int) -> list[int]:
    """Greedily: each column's bits, less the share that its closest chosen column explains."""
    bits = np.maximum(dimension_information(table, classes), 0)
    centred = table - table.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    explained = (centred.T @ centred) ** 2
    known = np.zeros(len(bits))
    chosen: list[int] = []
    for _ in range(min(count, len(bits))):
        gains = bits * (1 - known)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        known = np.maximum(known, explained[chosen[-1]])
    return chosen


def by_family(tables: Mapping[str, np.ndarray], columns: list[int]) -> dict[str, list[int]]:
    """Turn columns of the tables side by side into each table's own."""
    own, start = {}, 0
    for name, table in tables.items():
        if inside := [c - start for c in sorted(columns) if 0 <= c - start < table.shape[1]]:
            own[name] = inside
        start += table.shape[1]
    return own
