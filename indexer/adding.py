"""Add one picture from outside, without waiting for an indexer."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import closing
from io import BytesIO

from PIL import Image

from cbir._util.files import PathLike
from cbir._util.lists import one_or_many
from cbir._util.picture_formats import identify, identify_document
from cbir.collection import Collection
from cbir.errors import CbirError, UnreadablePictureError
from cbir.features.profiles import Profile
from cbir.images import HEADER_BYTES, PictureLike, decode, read_picture
from cbir.images.inputs import Pixels
from cbir.images.kinds import kind_of
from cbir.images.opening import open_picture
from cbir.images.picture_files import has_picture_suffix
from cbir.labels.names import tag_name
from cbir.search.browsing import Entry
from cbir.sources.addresses import address_of, name_of
from cbir.store.locations import Failure, State
from cbir.store.store import Store

from .options import RunOptions
from .run import Run

#: Enough to prove that a file decodes.
PROBE_SIDE_PX = 64
#: With a suffix, and four bytes for each character, this fits in any file system's names.
NAME_CHARACTERS = 56
SUFFIXES = {"JPEG": "jpg", "JPEG 2000": "jp2", "JPEG XL": "jxl", "video": "mp4"}
#: What some file system refuses.
UNSAFE = re.compile(
    r'[\x00-\x1f\x7f<>:"|?*\ud800-\udfff]|^(?=(con|prn|aux|nul|com\d|lpt\d)\b)', re.I
)


def add(
    collection: Collection,
    picture: PictureLike,
    *,
    name: str | None = None,
    tags: str | Iterable[str] = (),
    profile: PathLike | None = None,
) -> Entry:
    """Keep a copy of a picture in the collection. On return it is searchable, and has its tags.

    It does not wait for an indexer. Adding the same bytes again only adds the tags.

    Parameters
    ----------
    collection : Collection
        It is created if it does not exist.
    picture : picture
        A path, a file's bytes or an open file. A Pillow image or an array is kept as a PNG.
    name : str, optional
        The copy's file name. Default: the path's own, or `picture`.
    tags : str or list of str, optional
        As for `Tags.add`.
    profile : str or path, optional
        For a collection that has no pictures yet, as for `index`.

    Returns
    -------
    Entry
        Its id, and the path of the copy.

    Raises
    ------
    CbirError
        If it is no picture, a tag's name is not valid, or the collection has another profile.
    """
    names = [tag_name(tag) for tag in one_or_many(tags)]
    chosen = None if profile is None else Profile.load(profile)
    content = _bytes_of(picture)
    if name is None and isinstance(picture, str | os.PathLike):
        name = name_of(os.fspath(picture))
    store, sha256 = collection.store(create=True), hashlib.sha256(content).digest()
    if chosen and store.catalogue.content_count():
        if chosen.name != store.profile.name:
            raise CbirError(
                f"The collection has the profile {store.profile.name}; leave the profile out, "
                "or change it with `cbir index --profile`."
            )
        chosen = None
    is_new = not store.added.paths(sha256)
    path = store.added.keep(sha256, _file_name(name or "", content), content)
    try:
        content_id = _index(store, path, chosen or store.profile)
    except BaseException:
        if is_new and not store.catalogue.find(sha256):
            store.added.discard(sha256)
        raise
    if names:
        collection.tags.add(names, content_id)
    store.refit_if_outgrown()
    return Entry(content_id, address_of(path), missing=False)


def _bytes_of(picture: PictureLike) -> bytes:
    if isinstance(picture, Pixels):
        encoded = BytesIO()
        Image.fromarray(read_picture(picture).rgb).save(encoded, "PNG")
        return encoded.getvalue()
    with open_picture(picture) as file:
        decode(file, PROBE_SIDE_PX)
        file.seek(0)
        return file.read()


def _file_name(given: str, content: bytes) -> str:
    """Its suffix must be a picture's, or the indexer would take it for an archive or a sidecar."""
    name = UNSAFE.sub("_", re.split(r"[/\\]", given)[-1].strip(". ")) or "picture"
    stem, suffix = os.path.splitext(name)
    kind = kind_of(os.fsencode(name))
    if not (has_picture_suffix(os.fsencode(name)) or (kind and kind.is_readable)):
        header = content[:HEADER_BYTES]
        known = identify(header) or identify_document(header) or "picture"
        stem, suffix = name, "." + SUFFIXES.get(known, known.lower())
    return stem[:NAME_CHARACTERS] + suffix


def _index(store: Store, path: bytes, profile: Profile) -> int:
    failures: list[Failure] = []
    for _ in range(2):  # A picture that was known may be pruned between reading and writing.
        with closing(Run(store, profile, RunOptions(on_failure=failures.append))) as run:
            run.add_kept(path)
        row = store.catalogue.locations.at(path)
        if row and row.state == State.PRESENT and row.content_id:
            return row.content_id
        if failures:
            break
    if not os.path.exists(path):
        raise CbirError("The picture was removed while it was being added; add it again.")
    with store.catalogue.transaction() as transaction:
        transaction.delete_locations([path])
    reason = failures[0].reason if failures else "it is of no kind that can be indexed"
    raise UnreadablePictureError(f"Cannot add the picture: {reason}.")
