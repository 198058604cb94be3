"""Get the verdict on two pictures: from an earlier run, or else by reading their files."""

import json
import logging
from collections import OrderedDict
from itertools import product

import numpy as np

from cbir._util.files import printable
from cbir._util.picture_formats import HEADER_BYTES, identify
from cbir.curation.duplicates.files import Content
from cbir.curation.duplicates.memory import Memory
from cbir.curation.duplicates.originals import Original
from cbir.curation.duplicates.placement import SAME_FRAME
from cbir.curation.duplicates.screening import Candidate, Scope, grey_thumbnails_of, screen
from cbir.curation.duplicates.verdicts import Role, Verdict, judge
from cbir.errors import UnreadablePictureError
from cbir.images.stored_pages import MAX_COMPARED_PIXELS
from cbir.sources.addresses import address_of
from cbir.sources.reading import open_location

log = logging.getLogger(__name__)

#: A larger file is not read into memory, and so can only be identical.
MAX_COMPARED_BYTES = 1 << 30
#: The best picture of a group stays decoded while it is compared with the others.
DECODED = 3


class Comparer:
    """For one thread."""

    def __init__(self, memory: Memory, scope: Scope) -> None:
        self._memory, self._scope = memory, scope
        self._originals: OrderedDict[Content, Original | None] = OrderedDict()

    def verdict(
        self, first: Content, second: Content, candidate: Candidate, *, screened: bool
    ) -> Verdict | None:
        """None if they are different pictures, or if either cannot be read now."""
        if first.sha256 > second.sha256:
            verdict = self.verdict(second, first, candidate.swapped(), screened=screened)
            return verdict and verdict.swapped()
        # What the thumbnails rule out depends on the search; what the originals say does not.
        how = np.array_equal(candidate.placement, SAME_FRAME), *(() if screened else self._scope)
        key = first.sha256 + second.sha256 + bytes(how)
        if (kept := self._memory.get(key)) is not None:
            return _parse(kept)
        found: Candidate | None = candidate
        if not screened:
            greys = grey_thumbnails_of((first, second))
            found = screen(
                greys[first], greys[second], candidate.placement, self._scope, candidate.in_crowd
            )
        try:
            verdict = found and self._judge(first, second, found.placement)
        except Exception as error:  # Decoders raise every kind, and one pair spoils no other.
            names = (printable(address_of(content.files[0].path)) for content in (first, second))
            log.warning("Cannot compare %s with %s: %s", *names, error)
            return None
        self._memory.put(key, json.dumps(verdict and list(vars(verdict).values())).encode())
        return verdict

    def _judge(self, first: Content, second: Content, placement: np.ndarray) -> Verdict | None:
        one, other = self._original(first), self._original(second)
        return judge(one, other, placement) if one and other else None

    def _original(self, content: Content) -> Original | None:
        """None for what is too large, and for a PDF or a video, which hold more than pixels."""
        if content not in self._originals:
            row, original = content.row, None
            if row.size <= MAX_COMPARED_BYTES and row.width * row.height <= MAX_COMPARED_PIXELS:
                with open_location(content.files[0].path) as file:
                    is_picture = identify(file.read(HEADER_BYTES)) is not None
                if is_picture:
                    if (data := content.read()) is None:
                        raise UnreadablePictureError("a file has changed or cannot be read")
                    original = Original(data, content.files[0].path)
            self._originals[content] = original
            if len(self._originals) > DECODED:
                self._originals.popitem(last=False)
        self._originals.move_to_end(content)
        return self._originals[content]


def kept_verdict(memory: Memory, first: bytes, second: bytes) -> Verdict | None:
    """Any that a search has left on the pictures with these hashes."""
    start = b"".join(sorted((first, second)))
    endings = (bytes(how) for length in (1, 3) for how in product((0, 1), repeat=length))
    verdicts = (_parse(memory.get(start + ending) or b"null") for ending in endings)
    verdict = next(filter(None, verdicts), None)
    return verdict.swapped() if verdict and first > second else verdict


def _parse(kept: bytes) -> Verdict | None:
    if (fields := json.loads(kept)) is None:
        return None
    (first, second), merit, lean, placement = fields
    return Verdict((Role(*first), Role(*second)), merit, lean, tuple(placement))
