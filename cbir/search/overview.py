"""Count a collection's pictures: in all, by date and by folder.

Each count is the number of pictures that browsing lists when that date or folder is added to the
filters.
"""

import difflib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbir._util.dates import period
from cbir._util.text import folded
from cbir.sources.addresses import (
    BUCKET_SCHEME,
    address_of,
    as_folder,
    plain_path,
    separator_after,
    slashed,
    split_name,
)
from cbir.store.filters import resolve_folders
from cbir.store.locations import FileLocation
from cbir.store.store import Store

#: What paths start with that no filter can name.
ROOTS = (b"/", BUCKET_SCHEME)
SUGGESTIONS = 12


@dataclass(frozen=True)
class Folder:
    """A folder that holds pictures.

    Attributes
    ----------
    path : str
        Its address, for the filter `folder`.
    name : str
        Its last part, after those of any parents that hold nothing else.
    pictures : int
        How many are in it and below it.
    """

    path: str
    name: str
    pictures: int


class Overview:
    """The pictures that pass some filters. `Collection.overview` makes one.

    Identical copies count as one picture. A picture's date is when it was taken or, where that is
    unknown, when its file was last changed.

    Attributes
    ----------
    pictures : int
        How many there are.

    Parameters
    ----------
    store : Store
        The collection's storage.
    filters : dict
        The checked filters, by name.
    """

    def __init__(self, store: Store, filters: Mapping[str, Any]) -> None:
        self._table = table = store.files.current()
        # The tree and the timeline ask about many folders and dates, so those are spared the SQL.
        others = {
            name: v for name, v in filters.items() if name not in ("folder", "after", "before")
        }
        self._passes = store.files.passing(table, others)
        self._chosen = resolve_folders(store.catalogue, filters.get("folder", ()))
        if self._chosen:
            self._passes = self._passes & table.is_within(self._chosen)
        if after := filters.get("after"):
            self._passes = self._passes & (table.moments >= np.datetime64(period(after)[0], "s"))
        if before := filters.get("before"):
            self._passes = self._passes & (table.moments < np.datetime64(period(before)[1], "s"))
        self.pictures = self._count(range(len(table.ids)))

    def ids(self) -> list[int]:
        """List the pictures, newest first.

        Returns
        -------
        list of int
        """
        return self._table.ids[self._newest_rows()].tolist()

    def files(self, k: int, offset: int) -> list[tuple[int, FileLocation]]:
        """One file of each picture, in the order of `ids`.

        :meta private:
        """
        table, rows = self._table, self._newest_rows()[offset:][:k].tolist()
        return [(int(table.ids[r]), FileLocation(table.paths[r], table.missing[r])) for r in rows]

    def timeline(self, *, months: bool = False) -> dict[str, int]:
        """Count the pictures of each year.

        Parameters
        ----------
        months : bool, optional
            Count each month instead.

        Returns
        -------
        dict
            By `2020` or `2020-05`, as the filters `after` and `before` take them, oldest first.
        """
        unit = "datetime64[M]" if months else "datetime64[Y]"
        periods = self._table.moments[self._passes].astype(unit).astype(np.int64)
        pairs = _distinct((periods << 32) + self._table.ids[self._passes])
        found, counts = np.unique(pairs >> 32, return_counts=True)
        return dict(zip(map(str, found.astype(unit)), counts.tolist(), strict=True))

    def folders(self) -> list[Folder]:
        """List the folders inside those of the filter `folder`, or without it the topmost ones.

        Returns
        -------
        list of Folder
            In order of name.
        """
        parents = sorted(map(as_folder, self._chosen)) or [b""]
        found = [folder for parent in parents for folder in self._children(parent)]
        return sorted(found, key=lambda folder: folded(folder.name))

    def folder_trail(self) -> list[Folder]:
        """List the folders from the topmost one down to that of the filter `folder`.

        Returns
        -------
        list of Folder
            Their counts are of the pictures that pass. It is empty unless one folder is chosen.
        """
        trail: list[Folder] = []
        goal, parent = as_folder(self._chosen[0]) if len(self._chosen) == 1 else b"", b""
        while inner := next((f for f, _ in self._branches(parent) if goal.startswith(f)), None):
            trail.append(_folder(inner, parent, self.pictures))
            parent = inner
        return trail

    def folders_like(self, text: str) -> list[Folder]:
        """Suggest folders for a part of a name or a path, or for a misspelt name.

        Parameters
        ----------
        text : str
            What was typed.

        Returns
        -------
        list of Folder
            A dozen at most, the likeliest first.
        """
        wanted = folded(text).replace("\\", "/").rstrip("/")
        plain = {f: folded(os.fsdecode(plain_path(f))).replace("\\", "/") for f in self._walk(b"")}
        names = {folder: path.rstrip("/").rpartition("/")[2] for folder, path in plain.items()}
        last = wanted.rpartition("/")[2]
        found = [folder for folder, path in plain.items() if wanted in path]
        if not found:
            close = difflib.get_close_matches(last[:100], set(names.values()), SUGGESTIONS)
            found = [folder for folder, name in names.items() if name in close]
        found.sort(key=lambda f: (names[f] != last, last not in names[f], len(f)))
        counts = ((f, self._count(self._table.starting_with(f))) for f in found)
        return [_folder(folder, b"", count) for folder, count in counts if count][:SUGGESTIONS]

    def _count(self, rows: range) -> int:
        some = slice(rows.start, rows.stop)
        return len(_distinct(self._table.ids[some][self._passes[some]]))

    def _newest_rows(self) -> np.ndarray:
        """A copy is younger than its picture, so the oldest file stands for it."""
        rows = self._table.by_date[self._passes[self._table.by_date]]
        return rows[np.sort(np.unique(self._table.ids[rows], return_index=True)[1])][::-1]

    def _children(self, parent: bytes) -> Iterator[Folder]:
        for folder, rows in self._branches(parent):
            if count := self._count(rows):
                yield _folder(folder, parent, count)

    def _walk(self, parent: bytes) -> Iterator[bytes]:
        for folder, _ in self._branches(parent):
            yield folder
            yield from self._walk(folder)

    def _branches(self, parent: bytes) -> Iterator[tuple[bytes, range]]:
        """The next folders that hold a file or fork, each ending in its separator."""
        paths = self._table.paths
        rows = self._table.starting_with(parent) if parent else range(len(paths))
        row = rows.start
        while row < rows.stop:
            cut = paths[row].find(separator_after(parent or paths[row]), len(parent)) + 1
            if not cut:
                row += 1
                continue
            inside = self._table.starting_with(paths[row][:cut])
            ends = paths[inside[0]], paths[inside[-1]]
            shared = os.path.commonprefix(ends) or b""  # noqa: RUF071
            folder = shared[: max(cut, shared.rfind(separator_after(shared)) + 1)]
            yield from self._branches(folder) if folder in ROOTS else [(folder, inside)]
            row = inside.stop


def _distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique` hashes them, which takes ten times as long."""
    ordered = np.sort(values)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def _folder(folder: bytes, parent: bytes, pictures: int) -> Folder:
    own, above = (plain_path(path).rstrip(b"/\\") for path in (folder, parent))
    name = slashed(own)[len(above) + 1 :] if parent else split_name(own)[1]
    return Folder(address_of(folder[:-1]), os.fsdecode(name or own), pictures)
