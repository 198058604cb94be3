"""Rank features by mutual information, select a set, and validate both as the thesis does."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cbir._util.files import PathLike
from cbir._util.outputs import writing_output
from cbir._util.progress import Progress, quietly
from cbir._util.threads import map_in_threads
from cbir.collection import Collection
from cbir.errors import CbirError
from cbir.evaluation.datasets import read_folder
from cbir.evaluation.validation import FOLDS, Validation, validate
from cbir.features.profiles import Profile
from cbir.features.recipe import Vectors
from cbir.features.registry import Family
from cbir.labels.assignment import classes_to_rank_by, label_paths, require_classes
from cbir.learning.folds import stratified_folds
from cbir.learning.information import (
    PositivePairs,
    dimension_information,
    joint_information,
    sample_labelled,
    similarity_matrix,
)
from cbir.learning.selection import by_family, select
from cbir.learning.space import fit_space, standardise

LISTED_DIMENSIONS = 20


@dataclass(frozen=True)
class RankedFamily:
    """How informative one family is.

    Attributes
    ----------
    name, kind : str
        The family.
    bits : float
        Its mutual information with the labels.
    validation : Validation
        Two independent checks.
    """

    name: str
    kind: str
    bits: float
    validation: Validation


@dataclass(frozen=True)
class RankedDimension:
    """How informative one dimension is.

    Attributes
    ----------
    family : str
        The family's name.
    dimension : int
        The index in its vector.
    bits : float
        Its mutual information with the labels.
    """

    family: str
    dimension: int
    bits: float


@dataclass(frozen=True)
class FeatureRanking:
    """The result of `rank_features`.

    Attributes
    ----------
    pictures, classes : int
        How many of each were used.
    label_bits : float
        The entropy of the labels: the most that any feature could tell.
    families : list of RankedFamily
        The most informative first.
    dimensions : list of RankedDimension
        The twenty most informative.
    sets : dict
        A `Validation` of `all` dimensions, the `selected` ones, and as many at `random`.
    profile : Profile
        The selection.
    """

    pictures: int
    classes: int
    label_bits: float
    families: list[RankedFamily]
    dimensions: list[RankedDimension]
    sets: dict[str, Validation]
    profile: Profile

    def as_dict(self) -> dict[str, Any]:
        """What `cbir rank --json` prints.

        Returns
        -------
        dict
            The fields, with the profile's dimensions by family as `selected`.
        """
        found = {name: value for name, value in asdict(self).items() if name != "profile"}
        return found | {"selected": self.profile.selection or {}}

    def save_profile(self, path: PathLike) -> None:
        """Write the selection as a profile.

        Parameters
        ----------
        path : path
            The file, for any `profile` argument.

        Raises
        ------
        CbirError
            If the file cannot be written, or is a picture that cbir did not write.
        """
        with writing_output(path) as file:
            named = replace(self.profile, name=Path(path).stem)
            file.write(json.dumps(named.to_dict()).encode() + b"\n")


def rank_features(
    folder: PathLike | None = None,
    *,
    collection: Collection | None = None,
    labels: PathLike | None = None,
    profile: PathLike | None = None,
    on_progress: Progress = quietly,
) -> FeatureRanking:
    """Rank features by their mutual information with labels, and select a set.

    Parameters
    ----------
    folder : path, optional
        The pictures. Without it, those of the collection are used.
    collection : Collection, optional
        Default: the default collection. With `folder`, it only lends its stored vectors.
    labels : path, optional
        A table of paths and labels. Default: the labels given to `Collection.learn_weights`, or
        else each picture's folder.
    profile : str or path, optional
        The families to rank. Default: `default`, or the collection's.
    on_progress : callable, optional
        Called with the work done and the total.

    Returns
    -------
    FeatureRanking

    Raises
    ------
    CbirError
        If there are too few classes, or the collection lacks a family of the profile.
    """
    collection = collection or Collection()
    if folder is not None:
        chosen = Profile.load(profile or "default")
        by_path: dict[str, str] = {}

        def sample(paths: list[str]) -> list[str]:
            by_path.update(label_paths(paths, labels))
            require_classes(by_path.values())
            return sample_labelled(by_path)[0]

        examples = read_folder(folder, chosen, collection, on_progress, sample)
        given = {row: by_path[path] for row, path in enumerate(examples.paths)}
    else:
        store = collection.store()
        chosen = store.profile
        if profile:
            chosen = replace(Profile.load(profile), vocabulary=chosen.vocabulary)
        given = classes_to_rank_by(store, labels)
    require_classes(given.values())
    keys, classes = sample_labelled(given)
    families = chosen.families()
    if folder is not None:
        vectors: Vectors = {spec: table[keys] for spec, table in examples.vectors.items()}
    else:
        vectors = store.catalogue.vectors(keys, [family.spec for family in families])
    if lacking := [spec.name for spec, table in vectors.items() if np.isnan(table).any()]:
        raise CbirError(f"Some pictures have no {lacking[0]} vector; run `cbir index` to add it.")
    return _rank(families, vectors, classes, chosen)


def _rank(
    families: Sequence[Family], vectors: Vectors, classes: np.ndarray, source: Profile
) -> FeatureRanking:
    named = {family.name: family for family in families}
    tables = {family.name: family.table(vectors[family.spec]) for family in families}

    def embed(name: str, columns: list[int] | None = None) -> np.ndarray:
        return fit_space(tables[name], named[name].values, columns).embed(tables[name])

    embedded = dict(zip(tables, map_in_threads(embed, tables), strict=True))
    splits = stratified_folds(classes, FOLDS)

    def select_on(rows: np.ndarray) -> dict[str, list[int]]:
        similarities = {name: similarity_matrix(own[rows]) for name, own in embedded.items()}
        seen = {n: standardise(table[rows], named[n].values)[0] for n, table in tables.items()}
        return select(seen, similarities, classes[rows])

    def validate_sets(selections: Sequence[Mapping[str, list[int]]]) -> Validation:
        joined = map_in_threads(
            lambda s: np.hstack([embed(*item) for item in s.items()]), selections
        )
        return validate(list(joined), splits, classes, sum(map(len, selections[0].values())))

    # The selection is made afresh within each fold, so its error is on pictures that it never saw.
    training = [np.flatnonzero(~held_out) for held_out in splits]
    selected, *fold_selections = map_in_threads(select_on, [np.arange(len(classes)), *training])
    total = sum(table.shape[1] for table in tables.values())
    random, size = np.random.default_rng(0), sum(map(len, selected.values()))
    at_random = [by_family(tables, random.permutation(total)[:size].tolist()) for _ in splits]
    everything = np.hstack(list(embedded.values()))
    sets = {
        "all": validate([everything] * len(splits), splits, classes, total),
        "selected": validate_sets(fold_selections),
        "random": validate_sets(at_random),
    }

    positives = PositivePairs.of_classes(classes)
    shares = np.bincount(classes) / len(classes)
    label_bits = float(-(shares * np.log2(shares)).sum())
    # With few pictures in a class, the estimate for a perfect feature overshoots the entropy.
    perfect = joint_information(similarity_matrix(np.eye(len(shares))[classes]), positives)
    scale = min(1, label_bits / perfect)
    ranked = [
        RankedFamily(
            name,
            named[name].kind,
            min(scale * joint_information(similarity_matrix(own), positives), label_bits),
            validate([own] * len(splits), splits, classes, tables[name].shape[1]),
        )
        for name, own in embedded.items()
    ]
    dimensions = [
        RankedDimension(name, dimension, bits)
        for name, table in tables.items()
        for dimension, bits in enumerate(dimension_information(table, classes).tolist())
    ]
    return FeatureRanking(
        pictures=len(classes),
        classes=len(shares),
        label_bits=label_bits,
        families=sorted(ranked, key=lambda family: -family.bits),
        dimensions=sorted(dimensions, key=lambda found: -found.bits)[:LISTED_DIMENSIONS],
        sets=sets,
        profile=Profile(
            "selected", dict(selected), source.vocabulary, local_codes=source.has_local_codes
        ),
    )
