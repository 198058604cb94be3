"""Keep pictures searchable under a new profile while their files cannot be read."""

import logging
from contextlib import suppress

from cbir._util.threads import map_in_threads
from cbir.errors import InternalError, UnreadablePictureError
from cbir.features.extraction import Extractor
from cbir.features.recipe import Vectors, as_stand_ins
from cbir.images import decode
from cbir.store.deletion import in_chunks
from cbir.store.store import Store

log = logging.getLogger(__name__)


def add_stand_ins(store: Store, names: set[str]) -> None:
    """Make these families' lacking vectors from the thumbnails. The files will replace them."""
    catalogue = store.catalogue
    extractor = Extractor(family for family in store.profile.families() if family.name in names)
    ids = catalogue.ids_lacking(family.spec for family in extractor.families)

    def describe(id_: int) -> Vectors | None:
        with suppress(UnreadablePictureError, InternalError):
            if stored := catalogue.picture(id_):
                vectors = extractor.extract(decode(stored.thumbnail), stored.vectors)
                return as_stand_ins(vectors, vectors.keys() - stored.vectors.keys())
        return None

    if ids:
        log.info("Describing %d pictures by their thumbnails, until they can be read", len(ids))
    for chunk in in_chunks(ids):
        described = dict(zip(chunk, map_in_threads(describe, chunk), strict=True))
        with catalogue.transaction() as transaction:
            transaction.put_vectors(
                {i: own for i, own in described.items() if own and transaction.has_content(i)}
            )
