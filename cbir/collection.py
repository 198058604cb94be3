"""The public object: indexed pictures that can be searched."""

import copy
import logging
import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO, Self, SupportsIndex, Unpack

import numpy as np

from cbir._util.files import PathLike, default_collection
from cbir._util.lists import one_or_many
from cbir._util.options import LARGEST_NUMBER
from cbir._util.progress import Progress, quietly
from cbir._util.threads import map_in_threads
from cbir.errors import CbirError, UnreadablePictureError
from cbir.features.extraction import Extractor
from cbir.features.profiles import Profile
from cbir.features.registry import text_family
from cbir.images import Picture, open_picture, read_any_copy
from cbir.labels.pictures import Pictures, picture_ids
from cbir.search import browsing, display
from cbir.search.filters import Filters
from cbir.search.hits import Hit, Hits
from cbir.search.items import Item, items_of, picture_of, with_places
from cbir.search.options import Options, SearchOptions
from cbir.search.queries import Query
from cbir.search.searcher import run_search
from cbir.sources.addresses import address_of, location_of
from cbir.store.added import copies_of
from cbir.store.addresses import database_at
from cbir.store.locations import Failure, State
from cbir.store.second_pass import Coverage, word_coverage
from cbir.store.store import Store

# A search or a rescan needs none of these, so the methods that do import them.
if TYPE_CHECKING:
    from cbir.curation.audit import Doubt
    from cbir.curation.duplicates.cleanup import Cleanup
    from cbir.curation.duplicates.finder import Copy
    from cbir.curation.groups import Group
    from cbir.labels.tags import Tags
    from cbir.search.overview import Overview
    from cbir.store.checking import CheckReport
    from cbir.store.export import Export
    from cbir.store.pruning import PruneReport

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Status:
    """What a collection holds.

    Attributes
    ----------
    collection, profile : str
        Their names.
    sources : list of str
        The folders, archives and buckets that were indexed.
    pictures, missing : int
        The files that are present and searchable, and those that have vanished.
    failures : list of Failure
        What could not be read.
    skipped : dict
        How many files of each known kind, such as `video`, were not read.
    weights : dict
        Each family's weight in a search, the largest first.
    labels : dict
        How many files have each tag or one nested in it: those that the `label` filter lists.
    kinds : list of str
        The kinds of its families.
    searches_text : bool
        Whether it can be searched by words.
    disk_bytes : int
        The space that it takes.
    word_coverage : Coverage or None
        Set while indexing has not yet given words to every picture.
    """

    collection: str
    profile: str
    sources: list[str]
    pictures: int
    missing: int
    failures: list[Failure]
    skipped: dict[str, int]
    weights: dict[str, float]
    labels: dict[str, int]
    kinds: list[str]
    searches_text: bool
    disk_bytes: int
    word_coverage: Coverage | None = None


class Collection:
    """Indexed pictures that can be searched.

    Threads may share it. Nothing is created until `cbir.indexer.index` adds to it, and until then
    whatever reads it raises `CbirError`.

    Parameters
    ----------
    folder : path, optional
        A folder or a `postgresql://` URL. Default: `$CBIR_COLLECTION`, or a folder among your
        application data.

    Attributes
    ----------
    name : str
        The folder, or the URL without its password.
    folder : pathlib.Path
        Where its files are. For a URL, that is this machine's cache of the search index.
    is_read_only : bool
        Whether its folder cannot be written. It can still be searched, listed and served.

    Raises
    ------
    CbirError
        If `folder` is empty text.
    """

    def __init__(self, folder: PathLike | None = None) -> None:
        if folder == "":  # An unset variable must not stand for the default collection.
            raise CbirError("The collection's folder is empty text; name one, or leave it out.")
        self._database = database_at(folder or default_collection())
        self.name = self._database.name
        self.folder = self._database.folder
        self.is_read_only = self._database.is_read_only
        self._store: Store | None = None
        self._told_coverage: Coverage | None = None
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the database and the search index. Any later use opens them again."""
        if self._store:
            self._store.close()
        self._store = None

    def exists(self) -> bool:
        """Tell whether the collection has been created.

        Returns
        -------
        bool
        """
        return self._store is not None or self._database.exists()

    def open(self) -> None:
        """Open the collection now rather than on first use, migrating it if it is older.

        Raises
        ------
        CbirError
            If it does not exist, is damaged, or is from a newer release.
        """
        self.store()

    def store(self, *, create: bool = False) -> Store:
        """The storage underneath, for the rest of the package.

        :meta private:
        """
        with self._opening:
            if self._store is None:
                if not create and not self.exists():
                    raise CbirError(
                        f"There is no collection in {self.name}; make one with `cbir index`."
                    )
                self._store = Store(self._database)
            return self._store

    def twin(self) -> "Collection":
        """The same collection, with connections of its own.

        :meta private:
        """
        twin = copy.copy(self)
        twin._store, twin._opening = None, threading.Lock()
        return twin

    def owns(self, path: bytes) -> bool:
        """Whether a resolved path is one of the collection's own files, which no walk may open.

        :meta private:
        """
        inside = path.startswith(os.fsencode(self.folder))  # Spares a server the question.
        return inside and self.exists() and self.store().owns(path)

    def extractor(self, profile: Profile) -> Extractor:
        """Describes pictures with a profile's families, using any vectors that are stored here.

        :meta private:
        """
        if not self.exists():
            return Extractor(profile.families())
        return Extractor(profile.families(), self.store().catalogue.find)

    def search(
        self, query: Query | Iterable[Query] = (), k: int = 10, **options: Unpack[SearchOptions]
    ) -> Hits:
        """The `k` best files, best first. A list of examples is one combined query.

        Parameters
        ----------
        query : picture or list of pictures
            A path, bytes, an open file, a Pillow image, a uint8 array of grey, RGB or RGBA, a hit
            or an id. A one-dimensional array is a list of ids.
        k : int
            The most hits to return.
        **options
            The fields of `cbir.Options`.

        Returns
        -------
        Hits
            A list of `Hit`, which a notebook shows as thumbnails.

        Raises
        ------
        CbirError
            If an option is unknown or not valid, or an example cannot be read.
        """
        chosen = Options(k, **options)
        examples: list[Any] = list(one_or_many(query))
        named = examples and isinstance(examples[0], str | os.PathLike)
        found = run_search(self.store(), examples, chosen)
        files = found.hits(chosen, location_of(examples[0]) if named else None)
        hits = Hits(with_places(self.store().catalogue, files, found.boxes))
        display.attach_thumbnails(hits, self.thumbnail)
        hits.word_coverage = found.word_coverage
        if found.word_coverage not in (None, self._told_coverage):
            self._told_coverage = found.word_coverage
            log.warning("%s so far; the others cannot be found by words yet.", found.word_coverage)
        return hits

    def search_each(
        self, queries: Iterable[Query], k: int = 10, **options: Unpack[SearchOptions]
    ) -> Iterator[list[Hit] | UnreadablePictureError]:
        """Search for each query on all cores. Yields, in order, its hits or its error.

        Parameters
        ----------
        queries : iterable of pictures
            Each is a query of its own.
        k : int
            The most hits for each.
        **options
            The fields of `cbir.Options`.

        Returns
        -------
        iterator of list of Hit or UnreadablePictureError

        Raises
        ------
        CbirError
            If an option is unknown or not valid.
        """

        def search(query: Query) -> list[Hit] | UnreadablePictureError:
            try:
                return self.search(query, k, **options)
            except UnreadablePictureError as error:
                return error

        Options(k, **options)  # Refuses a bad option now, rather than at the first result.
        return map_in_threads(search, one_or_many(queries))

    def save_contact_sheet(self, hits: Iterable[Hit], path: PathLike) -> None:
        """Write the thumbnails of hits in a grid, with their scores and names.

        Parameters
        ----------
        hits : list of Hit
            Up to 1,000, from this collection.
        path : path
            The JPEG file to write.

        Raises
        ------
        CbirError
            If there are too many, or the file cannot be written or is a picture that cbir did not
            write.
        """
        display.save_contact_sheet(list(one_or_many(hits)), self.thumbnail, path)

    def duplicates(
        self,
        *,
        crops: bool = False,
        bursts: bool = False,
        against: "Collection | None" = None,
        prefer: PathLike | Iterable[PathLike] = (),
        on_progress: Progress = quietly,
    ) -> "list[list[Copy]]":
        """Find the groups of duplicates, and say how each file is related to the best one.

        Parameters
        ----------
        crops : bool, optional
            Add cropped, turned, mirrored and framed versions, which is slower.
        bursts : bool, optional
            Add groups of other shots of the same moment, the sharpest first.
        against : Collection, optional
            List only the groups that also have a member in this other collection, crops included.
        prefer : path or list of paths, optional
            Of files that are as good as each other, the one in these folders is the best.
        on_progress : callable, optional
            Called with the work done and the total.

        Returns
        -------
        list of list of Copy
            Each group has its best file first.

        Raises
        ------
        CbirError
            If `against` is this collection, or a preferred folder holds no indexed picture.
        """
        from cbir.curation.duplicates.finder import find_duplicates
        from cbir.curation.duplicates.screening import Scope

        stores = [collection.store() for collection in (self, against) if collection]
        groups = find_duplicates(stores, Scope(crops, bursts), prefer, on_progress)
        return [[copy for _, copy in group] for group in groups]

    @property
    def cleanup(self) -> "Cleanup":
        """Move duplicates away, put them back, and keep decisions about them."""
        from cbir.curation.duplicates.cleanup import Cleanup

        return Cleanup(self)

    def groups(self, on_progress: Progress = quietly) -> "list[Group]":
        """Find the groups that the pictures fall into. Every picture is in one of them.

        Parameters
        ----------
        on_progress : callable, optional
            Called with the work done and the total, the first time that names are suggested.

        Returns
        -------
        list of Group
            The largest first.
        """
        from cbir.curation.groups import find_groups

        return find_groups(self.store(), on_progress)

    def group_of(self, picture: SupportsIndex | PathLike) -> "Group":
        """Find the one of `groups` that has a picture.

        Parameters
        ----------
        picture : int or path
            Its id or its file.

        Returns
        -------
        Group

        Raises
        ------
        CbirError
            If the collection lacks the picture.
        """
        from cbir.curation.groups import group_with

        return group_with(self.groups(), picture_ids(self.store().catalogue, picture)[0])

    def diverse(self, count: int, **filters: Unpack[Filters]) -> list[browsing.Entry]:
        """Pick pictures that differ from each other, and together stand for all.

        Parameters
        ----------
        count : int
            How many, up to 2,000.
        **filters
            The filters among `cbir.Options`.

        Returns
        -------
        list of Entry
            One path of each, in order of path.

        Raises
        ------
        CbirError
            If the count or a filter is not valid.
        """
        from cbir.curation.groups import pick_diverse

        return pick_diverse(self.store(), count, filters)

    def audit(
        self,
        issue: str | Iterable[str] = (),
        *,
        from_folders: bool = False,
        on_progress: Progress = quietly,
    ) -> "list[Doubt]":
        """List the doubtful files, without opening any.

        Parameters
        ----------
        issue : str or list of str, optional
            Only those with one of these `Doubt.issues`.
        from_folders : bool, optional
            Check each picture against its folder, and not against the tags that people gave.
        on_progress : callable, optional
            Called with the work done and the total.

        Returns
        -------
        list of Doubt
            In order of path.

        Raises
        ------
        CbirError
            If an issue is unknown.
        """
        from cbir.curation.audit import audit

        return audit(self.store(), issue, from_folders=from_folders, on_progress=on_progress)

    def learn_weights(
        self,
        table: PathLike | None = None,
        *,
        from_folders: bool = False,
        from_tags: bool = False,
        forget: bool = False,
        replace: bool = False,
    ) -> dict[str, float]:
        """Fit the search weights again from the stored vectors.

        Labels from a table or from the folders are added to those given before, and are kept as
        tags. Of a picture's several labels, the rarest counts.

        Parameters
        ----------
        table : path, optional
            A CSV table of paths and labels.
        from_folders : bool, optional
            Take each picture's folder as its label.
        from_tags : bool, optional
            Take the tags that people have given so far as labels.
        forget : bool, optional
            Drop the labels given here before, and learn without. Other tags stay.
        replace : bool, optional
            Put the new labels in place of those given here before.

        Returns
        -------
        dict
            Each family's weight, the largest first.

        Raises
        ------
        CbirError
            If the table cannot be read, or gives too few classes.
        """
        from cbir.labels.assignment import learn_weights

        learn_weights(
            self.store(),
            table,
            from_folders=from_folders,
            from_tags=from_tags,
            forget=forget,
            replace=replace,
        )
        return self.status().weights

    def check(self, on_progress: Progress = quietly) -> "CheckReport":
        """Verify the database, its rows and the search index, and repair what is derived.

        Parameters
        ----------
        on_progress : callable, optional
            Called with the work done and the total.

        Returns
        -------
        CheckReport
        """
        from cbir.store.checking import check

        return check(self.store(), on_progress)

    def prune(
        self,
        under: PathLike | None = None,
        *,
        dry_run: bool = False,
        confirm: "Callable[[PruneReport], bool]" = lambda plan: True,
    ) -> "PruneReport":
        """Forget the files that the indexer found gone, and that are still gone.

        Parameters
        ----------
        under : path, optional
            Only those below this path. A source whose files are all gone, as on an unplugged
            drive, is kept unless this names it or a path in it.
        dry_run : bool, optional
            Report, and forget nothing.
        confirm : callable, optional
            Called with the plan, a `PruneReport`. Nothing is forgotten unless it returns true.

        Returns
        -------
        PruneReport
        """
        from cbir.store.pruning import prune

        return prune(self.store(), under, (lambda plan: False) if dry_run else confirm)

    def remove(self, pictures: Pictures) -> int:
        """Take pictures out of the collection at once, with their thumbnails and tags.

        The copy that `cbir.indexer.add` kept is deleted. Any other file stays where it is, and is
        not indexed again until it changes.

        Parameters
        ----------
        pictures : pictures
            Ids, hits, files or folders. Identical files are one picture.

        Returns
        -------
        int
            How many were removed.

        Raises
        ------
        CbirError
            If the collection lacks one of them. Then none is removed.
        """
        from cbir.store.removal import remove

        return remove(self.store(), picture_ids(self.store().catalogue, pictures))

    def export(
        self,
        folder: PathLike,
        *,
        features: Iterable[str] | None = None,
        on_progress: Progress = quietly,
    ) -> "Export":
        """Write `pictures.csv` and, row for row, the embeddings and raw vectors.

        Parameters
        ----------
        folder : path
            A new folder.
        features : str or list of str, optional
            The families whose raw vectors to write. Default: all.
        on_progress : callable, optional
            Called with the work done and the total.

        Returns
        -------
        Export

        Raises
        ------
        CbirError
            If the folder is in use, or the collection lacks a family.
        """
        from cbir.store.export import export

        return export(self.store(), folder, features, on_progress)

    def warm_up(self) -> None:
        """Load the index, the network and the kernels now, so that the first search is quick."""
        self.search(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8))

    def thumbnail(self, picture_id: SupportsIndex) -> bytes | None:
        """Get a picture's stored thumbnail.

        Parameters
        ----------
        picture_id : int
            The picture's id, as in `Hit.id`.

        Returns
        -------
        bytes or None
            A small JPEG, or `None` if there is no such picture.
        """
        return self.store().catalogue.thumbnail(operator.index(picture_id))

    def picture(
        self, picture_id: SupportsIndex, long_side_px: int, box: Sequence[int] | None = None
    ) -> Picture:
        """Decode a picture from its file, or from its thumbnail if the file cannot be read.

        Parameters
        ----------
        picture_id : int
            The picture's id, as in `Hit.id`.
        long_side_px : int
            A larger picture is reduced to this.
        box : list of int, optional
            Only this part: x, y, width and height, in the same pixels as `Hit.box`.

        Returns
        -------
        Picture

        Raises
        ------
        CbirError
            If the collection has no picture with this id.
        """
        return picture_of(self.store().catalogue, operator.index(picture_id), long_side_px, box)

    def items(
        self, picture_id: SupportsIndex | PathLike, k: int | None = None, offset: int = 0
    ) -> list[Item]:
        """List the pages, frames or tiles of a file. An ordinary picture has one item.

        Parameters
        ----------
        picture_id : int or path
            The id of any of them, as in `Hit.id`, or the file.
        k : int, optional
            The most to return. Default: all.
        offset : int
            How many to skip, for paging.

        Returns
        -------
        list of Item
            In order of page and time. Tiles go from large to small.

        Raises
        ------
        CbirError
            If the collection has no picture with this id.
        """
        return items_of(self.store().catalogue, picture_id, k, offset)

    def original(self, picture_id: SupportsIndex) -> bytes:
        """The bytes of a picture's file.

        Parameters
        ----------
        picture_id : int
            The picture's number in the collection.

        Returns
        -------
        bytes

        Raises
        ------
        UnreadablePictureError
            If no copy of the file can be read now.
        """
        catalogue, id_ = self.store().catalogue, operator.index(picture_id)
        return read_any_copy(
            copies_of(catalogue, id_, catalogue.locate(id_)[1]), lambda file: file.read()
        )

    def open_original(self, picture_id: SupportsIndex) -> AbstractContextManager[BinaryIO]:
        """Open a picture's file, which may be too large to read whole.

        Parameters
        ----------
        picture_id : int
            The picture's number in the collection.

        Returns
        -------
        context manager
            It gives a seekable binary file.

        Raises
        ------
        UnreadablePictureError
            If the file cannot be opened now.
        """
        places = self.store().catalogue.locate(operator.index(picture_id))[1]
        return open_picture(address_of(places[0].path))

    def sha256(self, picture_id: SupportsIndex) -> str | None:
        """The hash of a picture's file, which unlike its id is the same in every collection.

        Parameters
        ----------
        picture_id : int
            The picture's number in the collection.

        Returns
        -------
        str or None
            Hexadecimal digits, or None if there is no such picture.
        """
        catalogue = self.store().catalogue
        content_id = catalogue.items.at(operator.index(picture_id)).content_id
        return (catalogue.sha256(content_id) or b"").hex() or None

    def version(self) -> object:
        """A value to compare with an earlier one, to tell whether a cached report is outdated.

        Returns
        -------
        object
        """
        return self.store().version(), self.tags.version()

    def pictures_version(self) -> object:
        """As `version`, but tags do not change it.

        :meta private:
        """
        return self.store().version()

    def entries(self, ids: Iterable[int]) -> list[browsing.Entry]:
        """One path of each of these pictures that is still there.

        :meta private:
        """
        from cbir.curation.points import entries

        return entries(self.store(), list(ids))

    def is_indexing(self) -> bool:
        """Tell whether an indexer, in any process, is at work on the collection now.

        Returns
        -------
        bool
        """
        return self.exists() and self.store().has_writer()

    def follow(self) -> None:
        """Let go of a collection that was deleted, so that one made in its place is seen.

        :meta private:
        """
        with self._opening:
            if self._store and self._store.is_replaced():
                self.close()

    def details(self, picture_id: SupportsIndex) -> browsing.Details:
        """Get a picture's paths, size, EXIF and labels.

        Parameters
        ----------
        picture_id : int
            The picture's id, as in `Hit.id`.

        Returns
        -------
        Details

        Raises
        ------
        CbirError
            If the collection has no picture with this id.
        """
        return browsing.details(self.store().catalogue, operator.index(picture_id))

    def browse(
        self, k: int = 10, offset: int = 0, *, by_date: bool = False, **filters: Unpack[Filters]
    ) -> list[browsing.Entry]:
        """List one path of each picture, the latest to be indexed first.

        Parameters
        ----------
        k : int
            The most pictures to return.
        offset : int
            How many to skip, for paging.
        by_date : bool, optional
            List the latest to be taken first. Where that date is unknown, the file's counts.
        **filters
            The filters among `cbir.Options`.

        Returns
        -------
        list of Entry

        Raises
        ------
        CbirError
            If a keyword is no filter, or its value is not valid.
        """
        store, options = self.store(), Options.for_browsing(k, offset, filters)
        return (
            browsing.newest(store, options)
            if by_date
            else browsing.browse(store.catalogue, options)
        )

    def overview(self, **filters: Unpack[Filters]) -> "Overview":
        """Count the pictures in all, by date and by folder.

        Parameters
        ----------
        **filters
            The filters among `cbir.Options`.

        Returns
        -------
        Overview

        Raises
        ------
        CbirError
            If a keyword is no filter, or its value is not valid.
        """
        from cbir.search.overview import Overview

        return Overview(self.store(), Options.for_browsing(1, 0, filters).filters)

    def missing(self) -> list[str]:
        """List the files that the indexer found gone, in order of path.

        Returns
        -------
        list of str
        """
        rows = self.store().catalogue.locations.rows(states=[State.MISSING])
        return [address_of(row.path) for row in rows]

    def files(
        self, k: int | None = None, offset: int = 0, **filters: Unpack[Filters]
    ) -> Iterator[browsing.Entry]:
        """List every path of each picture in order of path, as `cbir list` does.

        Parameters
        ----------
        k : int, optional
            The most files to yield. Default: all.
        offset : int
            How many to skip, for paging.
        **filters
            The filters among `cbir.Options`.

        Returns
        -------
        iterator of Entry

        Raises
        ------
        CbirError
            If a keyword is no filter, or its value is not valid.
        """
        options = Options.for_browsing(LARGEST_NUMBER if k is None else k, offset, filters)
        return browsing.files(self.store().catalogue, options)

    @property
    def tags(self) -> "Tags":
        """The pictures' tags, to read and to change."""
        from cbir.labels.tags import Tags

        return Tags(self.store())

    def keywords(self) -> dict[str, int]:
        """Count the embedded XMP and IPTC keywords.

        Returns
        -------
        dict
            How many pictures have each.
        """
        return self.store().catalogue.keyword_counts()

    def status(self) -> Status:
        """Report what the collection holds, and which files could not be read.

        Returns
        -------
        Status
        """
        store = self.store()
        locations, generation = store.catalogue.locations, store.snapshots.stored_generation()
        counts, fitted = locations.counts(), generation.families if generation else ()
        weights = (
            zip(generation.specs, generation.weights.tolist(), strict=True) if generation else ()
        )
        return Status(
            collection=self.name,
            profile=store.profile.name,
            sources=[address_of(source) for source in locations.sources()],
            pictures=counts[State.PRESENT],
            missing=counts[State.MISSING],
            failures=[*locations.failures(), *store.catalogue.items.failures()],
            skipped=dict(locations.skipped()),
            weights={
                spec.name: round(weight, 4) for spec, weight in sorted(weights, key=lambda w: -w[1])
            },
            labels=store.catalogue.tags.counts(files=True),
            kinds=sorted({family.kind for family in fitted}),
            searches_text=text_family(family.spec.name for family in fitted) is not None,
            disk_bytes=store.disk_bytes(),
            word_coverage=word_coverage(store.catalogue, generation),
        )
