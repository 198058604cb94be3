"""What a person said of a group: that its files are not duplicates, or which one to keep."""

import os
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable

from cbir._util.files import PathLike, printable
from cbir._util.lists import one_or_many
from cbir.curation.duplicates.files import Content, File
from cbir.errors import CbirError
from cbir.sources.addresses import location_of
from cbir.store.findings import Decision
from cbir.store.store import Store


class Decisions:
    """They go by content, to outlast a move or a rename, and by path, to outlast an edit."""

    def __init__(self, store: Store) -> None:
        self._labels: dict[bytes, Counter[str]] = defaultdict(Counter)
        #: A later choice outranks an earlier one, and the chosen file outranks its former bytes.
        self._kept: dict[bytes, tuple[int, bytes]] = {}
        catalogue = store.catalogue
        for number, (label, sha256, path) in enumerate(catalogue.findings.decisions(), 1):
            row = catalogue.locations.at(path)
            current = catalogue.sha256(row.content_id) if row and row.content_id else sha256
            for rank, content in enumerate(dict.fromkeys((sha256, current)), 2 * number):
                if label:
                    self._labels[content][label] += 1
                else:
                    self._kept[content] = rank, path

    def are_distinct(self, first: Content, second: Content) -> bool:
        """Given one content twice, whether its files are."""
        own, other = (self._labels.get(c.sha256, Counter()) for c in (first, second))
        return max(own.values(), default=0) > 1 if first is second else bool(own & other)

    def choice(self, content: Content) -> int:
        """Zero unless a person chose it."""
        return self._kept.get(content.sha256, (0, b""))[0]

    def is_chosen(self, file: File) -> bool:
        return self._kept.get(file.row.sha256, (0, b""))[1] == file.path


def mark_distinct(store: Store, paths: Iterable[PathLike]) -> None:
    label = uuid.uuid4().hex
    decisions = {_decision(store, label, path) for path in one_or_many(paths)}
    if len(decisions) < 2:
        raise CbirError("It takes two files to be different; name at least two.")
    store.catalogue.findings.decide(list(decisions))


def choose(store: Store, path: PathLike) -> None:
    store.catalogue.findings.decide([_decision(store, "", path)])


def _decision(store: Store, label: str, path: PathLike) -> Decision:
    # A file behind a link is stored under the link's name.
    named = (os.fsencode(os.path.abspath(path)), location_of(path))
    for row in filter(None, map(store.catalogue.locations.at, named[::-1])):
        if row.content_id:
            return Decision(label, store.catalogue.sha256(row.content_id), row.path)
    raise CbirError(f"{printable(path)} is not in the collection; check the path, or index it.")
