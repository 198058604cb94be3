"""Apply a model to files, or to a whole collection."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from cbir._util.files import PathLike, printable
from cbir._util.lists import one_or_many
from cbir._util.progress import Progress, quietly
from cbir._util.spreadsheets import writing_csv
from cbir.classification.applying import LEAST_PROBABILITY, keep_applied
from cbir.classification.items import describe_items, stored_probabilities
from cbir.classification.model import Model
from cbir.classification.zero_shot import ZeroShotClassifier
from cbir.collection import Collection
from cbir.errors import CbirError
from cbir.features.profiles import text_profile_hint
from cbir.features.recipe import Vectors
from cbir.images import PictureLike
from cbir.images.layout import Tiling
from cbir.images.picture_files import pictures_in
from cbir.images.places import PLACE_COLUMNS, place_cells, place_fields
from cbir.labels.assignment import save_answers
from cbir.labels.names import UNSURE
from cbir.sources.addresses import address_of
from cbir.store.locations import Locations
from cbir.store.second_pass import deferred_families, unfinished_error

log = logging.getLogger(__name__)

# Few enough that lines keep appearing, and enough to spread the cost of a call to the model.
FILES_PER_STEP = 32
STORED_PER_STEP = 1024
#: A network sees nothing in a smaller tile.
LEAST_TILE_PX = 32
COLUMNS = ("path", "label", "probability", "guess", "error")


@dataclass(frozen=True)
class Prediction:
    """The label of one picture, page, frame or tile. An unreadable one has a path and an error.

    Attributes
    ----------
    path : str
        Empty for a picture that was not given by its path.
    label : str or None
        The likeliest class, or `unsure` if its probability is under the threshold.
    probability : float or None
        That of the likeliest class.
    guess : str or None
        The likeliest class, whatever the threshold.
    error : str or None
        Why there is no label.
    box, page, time_s, latitude, longitude, footprint
        Its place, as in `Hit`. Only a GeoTIFF has a position here.
    """

    path: str
    label: str | None = None
    probability: float | None = None
    guess: str | None = None
    error: str | None = None
    box: list[int] | None = None
    page: int | None = None
    time_s: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    footprint: list[list[float]] | None = None

    def as_dict(self) -> dict[str, Any]:
        """Convert the prediction for JSON.

        Returns
        -------
        dict
            What `cbir classify --json` prints. An error and a place appear only where they apply.
        """
        always = COLUMNS[:-1]
        return {k: value for k, value in asdict(self).items() if k in always or value is not None}


def classify(
    model: Model | Sequence[str],
    pictures: PictureLike | Iterable[PictureLike],
    *,
    threshold: float = 0,
    collection: Collection | None = None,
    tile_px: int | None = None,
    whole: bool = False,
) -> Iterator[Prediction]:
    """Label pictures: each page or shot of a file that has several, and each tile of a large one.

    Parameters
    ----------
    model : Model or list of str
        A trained model, or the classes' names, to classify without training.
    pictures : path, bytes, file, PIL.Image.Image, ndarray or Picture
        One, or a list of them. A folder stands for the pictures below it.
    threshold : float, optional
        Answer `unsure` below this probability.
    collection : Collection, optional
        Lends the vectors that it has stored. Default: the default collection, if it exists.
    tile_px : int, optional
        Cut every file into tiles of this side. Default: only very large pictures, as they are
        indexed. The tiles lie side by side, and empty ones are left out.
    whole : bool, optional
        Give one answer for each file, from its first picture as a whole.

    Yields
    ------
    Prediction
        One for each picture, page, frame or tile, in order.

    Raises
    ------
    CbirError
        If the threshold is no probability, or a network cannot be loaded.
    """
    _check_threshold(threshold)
    if tile_px is not None and (whole or tile_px < LEAST_TILE_PX):
        raise CbirError(f"A tile has {LEAST_TILE_PX} px or more, and a whole picture has none.")
    collection = collection or Collection()
    classifier = _classifier(model, collection)
    extractor = collection.extractor(classifier.profile)

    expanded = (file for given in one_or_many(pictures) for file in _files(given, collection))
    tiling = None if whole else Tiling(overlap=False, side_px=tile_px)
    results = describe_items(expanded, extractor, tiling)
    while step := list(islice(results, FILES_PER_STEP)):
        readable = [item.vectors for item in step if not isinstance(item.vectors, Exception)]
        rows = iter(classifier.probabilities(extractor.stack(readable)) if readable else ())
        for path, found, place, footprint in step:
            if isinstance(found, Exception):
                yield Prediction(path, error=str(found))
            else:
                row = next(rows)
                label = classifier.labels[row.argmax()]
                yield _prediction(
                    path, label, row.max(), threshold, **place_fields(place, footprint)
                )


def classify_collection(
    model: Model | Sequence[str],
    collection: Collection | None = None,
    *,
    threshold: float = 0,
    replace: bool = False,
    keep: bool = False,
    on_progress: Progress = quietly,
) -> Iterator[Prediction]:
    """Label a whole collection, and save the labels as tags.

    They replace those of an earlier model with the same classes, and are added to all others. A
    file of several items gets the class that they make likeliest on average.

    Parameters
    ----------
    model : Model or list of str
        A trained model, or the classes' names, to classify without training.
    collection : Collection, optional
        Default: the default collection.
    threshold : float, optional
        Answer `unsure` below this probability.
    replace : bool, optional
        Drop the tags of all other models. People's tags always stay.
    keep : bool, optional
        Keep a copy of a trained model in the collection, to label new pictures as they are indexed.
        Both now and later, a picture that fits no class gets no tag.
    on_progress : callable, optional
        Called with the work done and the total.

    Returns
    -------
    iterator of Prediction
        One for each file. The labels are saved whether or not it is consumed.

    Raises
    ------
    CbirError
        If the collection lacks the features that the model needs.
    """
    _check_threshold(threshold)
    collection = collection or Collection()
    classifier, store = _classifier(model, collection), collection.store()
    catalogue, specs = store.catalogue, [family.spec for family in classifier.profile.families()]
    if lacking := sorted(set(specs) - {family.spec for family in store.profile.families()}):
        if isinstance(classifier, ZeroShotClassifier):
            raise CbirError(
                f"This collection cannot be labelled by names; {text_profile_hint()}, "
                "or name the pictures to classify."
            )
        raise CbirError(
            f"The collection lacks the model's {lacking[0].name} features; train with `-c` to "
            "use the collection's own, or name the pictures to classify."
        )
    probabilities: Callable[[Vectors], np.ndarray] = classifier.probabilities
    if keep:
        if not isinstance(model, Model) or not model.spaces:
            raise CbirError(
                "Names and the pyramid match SVM cannot tell that a picture fits no class, so they "
                "cannot be kept applied; use `cbir teach`, or an ordinary model from `cbir train`."
            )
        # Those that lack it would count as classified, and never get a tag.
        if waiting := [f.name for f in deferred_families(catalogue) if f.spec in specs]:
            raise unfinished_error(waiting[0])
        probabilities = partial(model.probabilities, open_set=True)
        threshold = max(threshold, LEAST_PROBABILITY)
    with store.writing():
        last_id = catalogue.state()[1]
        # By id. A picture that gets no class keeps a probability of zero.
        classes, confidences = np.zeros(last_id + 1, np.int32), np.zeros(last_id + 1)
        for start in range(1, last_id + 1, STORED_PER_STEP):
            ids = sorted(catalogue.locations.of(range(start, start + STORED_PER_STEP)))
            for id_, row in stored_probabilities(catalogue, ids, specs, probabilities):
                classes[id_], confidences[id_] = row.argmax(), row.max()
            on_progress(min(start + STORED_PER_STEP - 1, last_id), last_id)
        if not confidences.any():
            raise CbirError(
                f"No picture in {printable(store.name)} has the model's features yet; "
                "run `cbir index`."
            )

        def predict(content_id: int, path: str = "") -> Prediction:
            if not confidences[content_id]:
                return Prediction(
                    path, error=f"{printable(path)} is out of date; run `cbir index`."
                )
            label = classifier.labels[classes[content_id]]
            return _prediction(path, label, confidences[content_id], threshold)

        found = ((id_, predict(id_)) for id_ in map(int, np.flatnonzero(confidences)))
        answers = [(id_, str(p.label), p.probability or 0) for id_, p in found]
        if keep:
            answers = [answer for answer in answers if answer[2] >= threshold]
        save_answers(store, classifier.labels, answers, replace=replace)
        if keep and isinstance(model, Model):
            keep_applied(store, model, threshold, last_id)
    return (predict(id_, path) for id_, path in _stored_files(catalogue.locations, last_id))


def save_predictions(predictions: Iterable[Prediction], path: PathLike) -> None:
    """Write predictions as a CSV table.

    Parameters
    ----------
    predictions : iterable of Prediction
        From `classify` or `classify_collection`.
    path : path
        The file to write. It is checked before the first prediction is drawn.

    Raises
    ------
    CbirError
        If the file cannot be written, or is a picture that cbir did not write.
    """
    with writing_csv(path, [*COLUMNS, *PLACE_COLUMNS]) as add_row:
        for prediction in predictions:
            add_row([*(getattr(prediction, name) for name in COLUMNS), *place_cells(prediction)])


def _classifier(model: Model | Sequence[str], collection: Collection) -> Model | ZeroShotClassifier:
    if isinstance(model, Model):
        return model
    stored = collection.store().profile.families() if collection.exists() else []
    return ZeroShotClassifier(model, [family.name for family in stored])


def _check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise CbirError(f"A threshold is a probability from 0 to 1, not {threshold}.")


def _prediction(
    path: str, guess: str, probability: float, threshold: float, **place: Any
) -> Prediction:
    label = UNSURE if probability < threshold else guess
    return Prediction(path, label, float(probability), guess, **place)


def _stored_files(locations: Locations, last_id: int) -> Iterator[tuple[int, str]]:
    for start in range(1, last_id + 1, STORED_PER_STEP):
        places = locations.of(range(start, min(start + STORED_PER_STEP, last_id + 1)))
        for content_id in sorted(places):
            yield from ((content_id, address_of(place.path)) for place in places[content_id])


def _files(name: PictureLike, collection: Collection) -> list[PictureLike]:
    """The pictures below a folder, or else the one that was given."""
    if not isinstance(name, str | os.PathLike):
        return [name]
    if not os.path.isdir(name):
        return [os.fspath(name)]
    root, paths = os.fsencode(os.path.realpath(name)), list(pictures_in([name], collection.owns))
    if not paths:
        log.warning("%s has no pictures; check the path.", printable(name))
    return [os.path.join(name, os.fsdecode(os.path.relpath(path, root))) for path in paths]
