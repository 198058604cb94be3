"""The tags of pictures that have lost their paths to something else."""

import os
from dataclasses import dataclass
from typing import Any

from cbir._util.files import printable
from cbir._util.lists import one_or_many
from cbir.errors import CbirError
from cbir.labels.pictures import Pictures, picture_ids, picture_key
from cbir.sources.addresses import address_of
from cbir.sources.folders import is_within
from cbir.store import succession
from cbir.store.catalogue import Catalogue
from cbir.store.tag_edits import TagChange, editing
from cbir.store.tags import Origin


@dataclass(frozen=True)
class HeldTags:
    """The tags of a picture that was overwritten, damaged or excluded.

    Attributes
    ----------
    id : int
        The picture's number, for which `Collection.thumbnail` still works.
    paths : list of str
        Where it was, if that is known.
    tags : list of str
        What people gave it.
    rejected : list of str
        What people said that it is not.
    """

    id: int
    paths: list[str]
    tags: list[str]
    rejected: list[str]


def list_held(catalogue: Catalogue) -> list[HeldTags]:
    paths = _chosen(catalogue, None)
    held = {id_: HeldTags(id_, list(map(address_of, own)), [], []) for id_, own in paths.items()}
    for row in catalogue.tags.answers(list(paths)):
        one = held[row.content_id]
        if row.name not in (names := one.rejected if row.origin == Origin.REJECTED else one.tags):
            names.append(row.name)
    return list(held.values())


def restore(catalogue: Catalogue, held: Pictures, to: Pictures | None) -> TagChange:
    targets = {}
    for id_, paths in _chosen(catalogue, held).items():
        if to is None and not paths:
            raise CbirError(f"Where picture {id_} was is not known; name the one to get its tags.")
        targets[id_] = picture_ids(catalogue, map(address_of, paths) if to is None else to)
    with editing(catalogue) as edit:
        for id_, own in targets.items():
            for target in edit.current(own):
                edit.pass_on(id_, target)
            if own:
                edit.delete(edit.rows([id_]))
        return edit.record("restore held tags")


def discard(catalogue: Catalogue, held: Pictures) -> TagChange:
    ids = list(_chosen(catalogue, held))
    with editing(catalogue) as edit:
        edit.delete(edit.rows(ids))
        return edit.record("discard held tags")


def _chosen(catalogue: Catalogue, held: Any) -> dict[int, list[bytes]]:
    """With the former paths of each, or with those that were named."""
    known = succession.held_in(catalogue)
    chosen = known if held is None else {}
    for key in () if held is None else map(picture_key, one_or_many(held)):
        if isinstance(key, int):
            found = {key: known[key]} if key in known else {}
        else:
            inside = ((id_, [p for p in own if is_within(p, key)]) for id_, own in known.items())
            found = {id_: paths for id_, paths in inside if paths}
        if not found:
            name = key if isinstance(key, int) else printable(os.fsdecode(key))
            raise CbirError(f"No tags are held for {name}; `cbir tag held` lists them.")
        chosen.update(found)
    return chosen
