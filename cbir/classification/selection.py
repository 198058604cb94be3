"""Choose the families that tell some classes apart, by mutual information."""

from collections.abc import Mapping

import numpy as np

from cbir.learning.information import (
    Companions,
    balanced_sample,
    greedy_order,
    joint_information,
    similarity_matrix,
)

# A family's weight is its own bits to this power. At 1, a weak family is offered at a weight that
# drowns a strong one, and so is refused even where a little of it would help.
POWER = 2
# The search ends after this many families in a row that add nothing.
PATIENCE = 2
# With fewer pictures than this, a choice would follow chance, so all that tell anything stay.
FEWEST_PICTURES = 20


def choose_families(embedded: Mapping[str, np.ndarray], classes: np.ndarray) -> dict[str, float]:
    """The families worth using, best first, with weights that add up to one."""
    rows = balanced_sample(classes)
    companions = Companions.of_classes(classes[rows])
    similarities = {name: similarity_matrix(table[rows]) for name, table in embedded.items()}
    bits = {name: joint_information(own, companions) for name, own in similarities.items()}
    most = max(bits.values())
    if most <= 0:
        return dict.fromkeys(embedded, 1 / len(embedded))
    weights = {name: (own / most) ** POWER for name, own in bits.items() if own > 0}
    weighted = {name: weight * similarities.pop(name) for name, weight in weights.items()}
    order: list[str] = []
    best_bits, kept = -np.inf, 0
    for name, joint_bits in greedy_order(weighted, companions):
        order.append(name)
        if joint_bits > best_bits or len(rows) < FEWEST_PICTURES:
            best_bits, kept = joint_bits, len(order)
        elif len(order) - kept >= PATIENCE:
            break
    total = sum(weights[name] for name in order[:kept])
    return {name: weights[name] / total for name in order[:kept]}
