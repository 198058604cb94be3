"""The files that photo managers keep beside a picture: XMP, and Google Takeout's JSON."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from operator import eq
from typing import Any, BinaryIO, NamedTuple

from cbir._util.files import SMALL_FILE_BYTES
from cbir._util.picture_formats import PICTURE_SUFFIXES
from cbir.errors import UnreadablePictureError
from cbir.images.annotations import Annotations, DateKind, position, tidy_keywords
from cbir.images.xmp import read_xmp
from cbir.sources.addresses import split_name

#: Takeout clips a name to this many characters, and then adds any counter and `.json`.
TAKEOUT_CHARACTERS = 46
_SUPPLEMENT = ".supplemental-metadata"
_COUNTED = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
# An edited version has no JSON of its own.
_EDITED = re.compile(r"-(edited|bearbeitet|modifié|editado|modificato|bewerkt|edytowane|編集済み)$")


class Sidecar(NamedTuple):
    annotations: Annotations
    #: The name that Takeout's picture had before it was clipped.
    title: str = ""


def is_sidecar(path: bytes) -> bool:
    """By its name alone. The `NAME.json` beside each picture of a data set is not one."""
    if not path[-5:].lower().endswith((b".xmp", b".json")):
        return False
    stem, suffix = os.path.splitext(_key(split_name(path)[1]))
    stem = _without_counter(stem)[0]
    if suffix == ".xmp" or len(stem) == TAKEOUT_CHARACTERS:
        return True
    return os.path.splitext(stem)[1] in (_SUPPLEMENT, *PICTURE_SUFFIXES)


class SidecarNames:
    """Tells which of a folder's files are the sidecars of a picture in it."""

    def __init__(self, names: Iterable[bytes]) -> None:
        self._by_key: dict[str, list[bytes]] = {}
        #: Takeout's names without their counters. Clipping gives several pictures the same one.
        self._clipped: dict[str, list[bytes]] = {}
        for name in sorted(filter(is_sidecar, names)):
            self._by_key.setdefault(key := _key(name), []).append(name)
            if key.endswith(".json"):
                stem = _without_counter(key.removesuffix(".json"))[0]
                if len(stem) == TAKEOUT_CHARACTERS:
                    self._clipped.setdefault(stem, []).append(name)

    def of(self, picture: bytes) -> list[bytes]:
        """The names of this one's sidecars, the most trusted first.

        `IMG.xmp` serves both `IMG.CR2` and `IMG.JPG`, and Takeout's JSON serves `IMG-edited.jpg`.
        """
        if not self._by_key:
            return []
        key = _key(picture)
        stem = os.path.splitext(key)[0]
        # `a.jpg.xmp` is not the sidecar of `a.jpg.png`.
        xmp = [key] if os.path.splitext(stem)[1] in PICTURE_SUFFIXES else [key, stem]
        takeout = [name for name in _takeout_names(key) if name in self._by_key][:1]
        found = []
        for wanted in dict.fromkeys([*(f"{name}.xmp" for name in xmp), *takeout]):
            if spellings := self._by_key.get(wanted):
                found.append(max(spellings, key=lambda name: sum(map(eq, name, picture))))
        return found

    def alike(self, picture: bytes) -> list[bytes]:
        """Takeout's files among which only the titles tell which is this picture's, if any is."""
        stem = os.path.splitext(_key(picture))[0]
        is_ambiguous = len(stem) > TAKEOUT_CHARACTERS and not _without_counter(stem)[1]
        return self._clipped.get(stem[:TAKEOUT_CHARACTERS], []) if is_ambiguous else []


def is_title_of(title: str, picture: bytes) -> bool:
    """Takeout may have clipped the picture's name too, and put `_` for punctuation."""
    stem = _EDITED.sub("", os.path.splitext(_key(picture))[0])
    return re.sub(r"\W", "_", _key(title)).startswith(re.sub(r"\W", "_", stem))


def shared_start(picture: bytes) -> bytes:
    """What the names of all its sidecars start with."""
    stem = _without_counter(os.path.splitext(os.fsdecode(picture))[0])[0]
    return os.fsencode(_EDITED.sub("", stem)[:TAKEOUT_CHARACTERS])


def read_sidecar(name: bytes, file: BinaryIO) -> Sidecar:
    """Raises `UnreadablePictureError` if it is damaged or too large."""
    content = file.read(SMALL_FILE_BYTES + 1)
    try:
        if len(content) > SMALL_FILE_BYTES:
            raise UnreadablePictureError(f"it is over the limit of {SMALL_FILE_BYTES >> 20} MB")
        if not content.strip():
            return Sidecar(Annotations())
        # XML starts with an ASCII character as JSON does, so the same rule tells its encoding.
        text = content.decode(json.detect_encoding(content), "replace")
        return Sidecar(read_xmp(text)) if name.lower().endswith(b".xmp") else _read_takeout(text)
    except UnreadablePictureError as error:
        raise UnreadablePictureError(f"this sidecar is not used, as {error}") from None


def _read_takeout(text: str) -> Sidecar:
    try:
        record: Any = json.loads(text)
    except (ValueError, RecursionError):
        raise UnreadablePictureError("its JSON is damaged") from None
    # Other programs' JSON has these names too, with any structure.
    odd = (LookupError, TypeError, ValueError, OverflowError)
    title, taken, people = "", None, []
    place: tuple[float | None, float | None] = (None, None)
    with suppress(*odd):
        title = str(record["title"])
    with suppress(*odd):
        if seconds := int(record["photoTakenTime"]["timestamp"]):
            taken = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    for name in ("geoData", "geoDataExif"):
        with suppress(*odd):
            if place[0] is None:
                place = position(float(record[name]["latitude"]), float(record[name]["longitude"]))
    with suppress(*odd):
        people = [f"People/{person['name']}" for person in record["people"]]
    found = Annotations(taken, DateKind.UNIVERSAL, *place, keywords=tidy_keywords(people))
    return Sidecar(found, title)


def _takeout_names(picture: str) -> Iterator[str]:
    stem, suffix = os.path.splitext(picture)
    uncounted, counter = _without_counter(stem)
    original = _EDITED.sub("", uncounted)
    for base, end in dict.fromkeys([(stem, ""), (uncounted, counter), (original, counter)]):
        for supplement in (_SUPPLEMENT, ""):
            # Clipping must not take the counter off, which would give another picture's name.
            if end or not counter or len(base) <= TAKEOUT_CHARACTERS:
                yield f"{(base + suffix + supplement)[:TAKEOUT_CHARACTERS]}{end}.json"
            yield f"{base}{suffix}{supplement}{end}.json"


def _without_counter(stem: str) -> tuple[str, str]:
    match = _COUNTED.fullmatch(stem) if stem.endswith(")") else None
    return (match[1], match[2] or "") if match else (stem, "")


def _key(name: bytes | str) -> str:
    """Names keep neither their case nor their Unicode form on the way between systems."""
    text = name if isinstance(name, str) else name.decode(errors="surrogateescape")
    return unicodedata.normalize("NFC", text).lower()
