"""A classifier that needs no examples: each class is known by its name alone."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cbir._util.text import folded
from cbir.classification.calibration import softmax
from cbir.curation.naming import CAPTION
from cbir.errors import CbirError
from cbir.features.profiles import Profile
from cbir.features.recipe import Vectors
from cbir.features.registry import families, text_family
from cbir.learning.space import unit_rows


class ZeroShotClassifier:
    """Stands in for a `Model`. The network is not loaded until probabilities are wanted."""

    def __init__(self, names: Sequence[str], preferred: Sequence[str] = ()) -> None:
        """It uses a text model among the `preferred` families if there is one."""
        family = text_family(preferred) or text_family(families())
        assert family and family.embed_texts
        self._family, self._embed_texts = family, family.embed_texts
        self.profile = Profile("text", {family.name: None})
        if isinstance(names, str):
            raise CbirError("Give a list of names, or a model from `cbir.load_model`.")
        self.labels = tuple(filter(None, (" ".join(name.split()) for name in names)))
        seen = set()
        for label in self.labels:
            if not _is_text(label):
                raise CbirError(f"The name {label!a} is not plain text; type it again.")
            if folded(label) in seen:
                raise CbirError(f"The name '{label}' is given twice; remove one.")
            seen.add(folded(label))
        if len(self.labels) < 2:
            raise CbirError("Give at least two names to choose between, such as 'cat,dog'.")

    def probabilities(self, vectors: Vectors) -> np.ndarray:
        """`(pictures, labels)`, given that one of the names fits each picture."""
        cosines = unit_rows(vectors[self._family.spec]) @ self._captions.T
        return softmax(self._family.logit_scale * cosines)

    @cached_property
    def _captions(self) -> np.ndarray:
        captions = [CAPTION.format(name.replace("/", " ")) for name in self.labels]
        return unit_rows(self._embed_texts(captions))


def _is_text(label: str) -> bool:
    """Control codes and lone surrogates suit neither a terminal nor a database."""
    return not any(unicodedata.category(character) in ("Cc", "Cs") for character in label)
