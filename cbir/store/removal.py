"""Take pictures out of a collection at once, without waiting for an indexer."""

from collections.abc import Sequence

from cbir.store.deletion import delete_contents
from cbir.store.locations import FINDABLE, State
from cbir.store.locks import lock_contents, lock_tags
from cbir.store.store import Store
from cbir.store.transaction import Transaction


def remove(store: Store, picture_ids: Sequence[int]) -> int:
    """How many were removed. An unknown id raises `UnknownPictureError` before any is."""
    catalogue = store.catalogue
    for id_ in picture_ids:
        catalogue.locate(id_)
    owners = {catalogue.items.at(id_).content_id for id_ in picture_ids}
    hashes = {id_: sha256 for id_ in sorted(owners) if (sha256 := catalogue.sha256(id_))}
    for content_id, sha256 in hashes.items():
        store.added.discard(sha256)  # First, or an indexer could bring it back.
        with catalogue.database.small_write(catalogue.engine) as connection:
            lock_contents(connection)
            lock_tags(connection)
            transaction, rows = Transaction(connection), catalogue.locations.of_content(content_id)
            transaction.delete_locations([row.path for row in rows])
            # A user's own file stays where it is, and its stamp keeps the indexer from reading it.
            transaction.put_locations(
                [
                    row._replace(state=State.REMOVED, content_id=None, reason=None)
                    for row in rows
                    if row.state in FINDABLE and not store.added.holds(row.path, sha256)
                ]
            )
            delete_contents(connection, [content_id])
            transaction.put_setting("refit_due", True)  # So that it leaves the segments too.
    return len(hashes)
