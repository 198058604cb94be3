"""Suggest what a group of pictures shows, from a list of everyday subjects."""

import zlib
from contextlib import suppress
from importlib.resources import files

import numpy as np

from cbir._util.cache import writable_path
from cbir._util.files import replacing
from cbir._util.progress import Progress
from cbir.features.registry import Family, text_family
from cbir.learning.space import unit_rows
from cbir.store.store import Store

# The network learned from captions, so a name does better inside one.
CAPTION = "this is a photo of {}."
#: So many of a group's pictures, from typical to odd, are compared with the subjects.
MEMBERS = 24
#: A subject must lead an unrelated text by so many logits, or the group goes without a name.
LEAST_LEAD = 3.0


def suggest_names(store: Store, groups: list[list[int]], on_progress: Progress) -> list[str]:
    """No two are the same. One is empty where no subject fits, or no family knows words."""
    family = text_family(spec.name for spec in store.snapshot().generation.specs)
    if family is None:
        return [""] * len(groups)
    subjects = files("cbir.data").joinpath("subjects.txt").read_text("utf-8").splitlines()
    captions, names = _captions(family, subjects, on_progress), list[str]()
    for ids in groups:
        some = ids[:: -(-len(ids) // MEMBERS)]
        vectors = np.nan_to_num(store.catalogue.vectors(some, [family.spec])[family.spec])
        cosines = captions @ unit_rows(vectors).mean(axis=0)
        leads = family.logit_scale * (cosines - family.unrelated_cosine)
        fitting = [subjects[at] for at in np.argsort(-leads) if leads[at] >= LEAST_LEAD]
        choices = [*fitting[:1], *(f"{fitting[0]}, {other}" for other in fitting[1:])]
        names.append(next((name for name in choices if name not in names), ""))
    return names


def _captions(family: Family, subjects: list[str], on_progress: Progress) -> np.ndarray:
    """They take the network many seconds, so they are kept in the user's cache."""
    assert family.embed_texts
    texts = [CAPTION.format(subject) for subject in subjects]
    path = writable_path(f"subjects-{zlib.crc32(repr((family.spec, texts)).encode()):08x}.npy")
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    rows = []
    for text in texts:
        rows.append(family.embed_texts([text]))
        on_progress(len(rows), len(texts))
    captions = unit_rows(np.vstack(rows))
    with suppress(OSError), replacing(path) as file:
        np.save(file, captions)
    return captions
