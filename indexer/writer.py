"""Write what was read to the catalogue, one transaction for each batch, and count the files."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

from cbir.images.kinds import KINDS
from cbir.sources.addresses import archive_kind, in_bucket, is_member, split_member
from cbir.sources.folders import is_within
from cbir.sources.reading import stamp_of
from cbir.store.added import is_added, is_kept
from cbir.store.catalogue import Catalogue
from cbir.store.locations import (
    FINDABLE,
    UNSTAMPED,
    Failure,
    LocationRow,
    State,
)
from cbir.store.transaction import Transaction

from .extract import BATCH_FILES, RETRY, ReadResult


class Writer:
    def __init__(self, catalogue: Catalogue, on_failure: Callable[[Failure], None]) -> None:
        self.catalogue = catalogue
        self.counts: Counter[str] = Counter()
        self._on_failure = on_failure
        self._new_states: dict[State | None, list[bytes]] = {}
        self._linked_sources = catalogue.locations.linked_sources()
        # Where a bucket need not, or cannot, be asked whether an object is still there.
        self._trusted: list[bytes] = []
        # Contents that were counted as copies, and may yet turn out to have left an archive.
        self._copies: Counter[int | None] = Counter()
        self._gone_archives: list[bytes] = []
        self._left_archives: set[bytes] = set()
        self._outdated: list[bytes] = []
        # Cached so that a thousand identical copies do not each look at all the others.
        self._vacated = lru_cache(maxsize=2 * BATCH_FILES)(self._find_vacated)

    def note_failure(self, failure: Failure) -> None:
        self.counts["failed"] += 1
        self._on_failure(failure)

    def note_unchanged(self, path: bytes, state: str) -> None:
        self.counts["unchanged"] += 1
        self.note_seen(path, state)

    def note_lost(self, count: int) -> None:
        """Files that were counted, and then were gone or unreadable when they were read again."""
        unchanged = min(count, self.counts["unchanged"])
        self.counts["unchanged"] -= unchanged
        self.counts["indexed"] -= min(count - unchanged, self.counts["indexed"])

    def note_seen(self, path: bytes, state: str) -> None:
        if state == State.MISSING:
            self._set_state(path, State.PRESENT)

    def note_gone(self, path: bytes, state: str) -> None:
        if state == State.PRESENT:
            self._set_state(path, State.MISSING)
        elif state not in (State.MISSING, State.MOVED, State.REMOVED):
            if archive_kind(path) and not is_member(path):
                self._gone_archives.append(path)
            self._set_state(path, None)

    def note_left(self, members: Iterable[LocationRow]) -> None:
        """The rows that their archive no longer has. Only its end tells, so a move may be late."""
        for row in members:
            if row.state == State.PRESENT and self._copies[row.content_id]:
                self._copies[row.content_id] -= 1
                self.counts.update(indexed=-1, moved=1)
                self._set_state(row.path, State.MOVED)
            else:
                self.note_gone(row.path, row.state)
        self.flush_states()

    def note_excluded(self, path: bytes) -> None:
        """Its vectors stay until `prune`, so taking the pattern back costs no extraction."""
        if archive_kind(path):
            with self.catalogue.transaction() as transaction:
                transaction.delete_members(path)
        self._set_state(path, None)

    def note_outdated(self, member: bytes) -> None:
        """Have it read when its archive is next opened."""
        self._outdated.append(member)
        if len(self._outdated) >= BATCH_FILES:
            self.flush_states()

    def trust(self, root: bytes) -> None:
        """The catalogue says all that can be known about which objects are below this prefix."""
        self._trusted.append(root)

    def _set_state(self, path: bytes, state: State | None) -> None:
        """None drops the row, which is only done where no picture is known."""
        paths = self._new_states.setdefault(state, [])
        paths.append(path)
        if len(paths) >= BATCH_FILES:
            self.flush_states()

    def flush_states(self) -> None:
        with self.catalogue.transaction() as transaction:
            self._write_states(transaction)

    def _write_states(self, transaction: Transaction) -> None:
        for state, paths in self._new_states.items():
            if state == State.MISSING:  # A picture may have been added after its folder was listed.
                transaction.set_state([path for path in paths if not is_kept(path)], state)
            elif state:
                transaction.set_state(paths, state)
            else:
                transaction.delete_locations(paths)
        for archive in self._gone_archives:
            transaction.mark_members_missing(archive)
        for archive in self._left_archives:  # It may come back, with the members that moved.
            transaction.unstamp_archives(archive)
        if self._outdated:
            transaction.unstamp(self._outdated)
        for done in (self._new_states, self._gone_archives, self._left_archives, self._outdated):
            done.clear()

    def commit(self, results: list[ReadResult]) -> None:
        results = sorted(results, key=lambda result: result.path)
        before = self.catalogue.locations.at_each([result.path for result in results])
        # Drives and buckets are asked first, as a person's tag may be waiting for the transaction.
        known = self.catalogue.content_ids([result.sha256 for result in results if result.sha256])
        for result in results:
            if result.sha256 in known:
                old = before.get(result.path)
                old_id = old.content_id if old and old.state != State.MOVED else None
                self.counts[self._classify(old_id, known[result.sha256])] += 1
        with self.catalogue.transaction() as transaction:
            results = _unless_removed(transaction, results)
            read = {result.sha256: result for result in results if result.sha256}
            extracted = {r.sha256: r.extracted for r in results if r.sha256 and r.extracted}
            content_ids, added = transaction.put_contents(list(read), extracted)
            # A picture that was known when its file was read may have been removed since.
            results = [r for r in results if not r.sha256 or r.sha256 in content_ids]
            read = {sha256: r for sha256, r in read.items() if sha256 in content_ids}
            transaction.add_details(
                {content_ids[sha256]: r.embedded for sha256, r in read.items() if r.embedded}
            )
            transaction.items.begin({content_ids[h]: r.layout for h, r in read.items() if r.layout})
            rows = []
            for result in results:
                old, content_id = before.get(result.path), content_ids.get(result.sha256 or b"")
                if result.state == State.SKIPPED and old and old.content_id:
                    result = _lacking_decoder(result)
                if result.state == State.MISSING:
                    if old:
                        self.note_gone(old.path, old.state)
                    continue
                row = LocationRow(
                    result.path, result.state, content_id, *result.stamp, result.reason
                )
                if result.state == State.FAILED:
                    self.note_failure(row.failure)
                    if result.stamp == RETRY and old and old.state in FINDABLE:
                        if not transaction.has_content(old.content_id):
                            continue
                        row = _kept(old, result.reason)
                elif content_id in added:
                    self.counts["indexed"] += 1
                rows.append(row)
            self._write_states(transaction)
            transaction.put_locations(rows)
            transaction.add_sidecars({r.path: r.sidecar for r in results if r.sidecar})

    def _classify(self, old_id: int | None, content_id: int) -> str:
        """How to count a file whose content is known."""
        if old_id == content_id:
            return "unchanged"
        if not (vacated := self._vacated(content_id)):
            self._copies[content_id] += 1
            return "indexed"
        self._new_states.setdefault(State.MOVED, []).append(path := vacated.pop())
        if is_member(path) and self._is_gone(path):
            self._left_archives.add(split_member(path)[0])
        return "moved"

    def _find_vacated(self, content_id: int) -> list[bytes]:
        """The paths where this content was, and no file is now."""
        return [
            row.path
            for row in self.catalogue.locations.of_content(content_id)
            if row.state in FINDABLE and (row.state == State.MISSING or self._is_gone(row.path))
        ]

    def _is_gone(self, path: bytes) -> bool:
        file = split_member(path)[0]
        if not in_bucket(file):
            return not os.path.isfile(file) or any(is_within(file, s) for s in self._linked_sources)
        if any(is_within(file, root) for root in self._trusted):
            return False
        try:
            return stamp_of(file) is None
        except OSError:
            self.trust(b"/".join(file.split(b"/")[:3]))
            return False


def _unless_removed(transaction: Transaction, results: list[ReadResult]) -> list[ReadResult]:
    """Writing a file whose picture was removed while it waited would bring the picture back."""
    removed, kept = transaction.removed_among([result.path for result in results]), []
    for result in results:
        path, stamp = result.path, result.stamp
        if removed.get(path) in (stamp, stamp._replace(changed_ns=UNSTAMPED)):
            kept.append(ReadResult(path, stamp, State.REMOVED))
        elif not (result.sha256 and is_added(path, result.sha256)) or is_kept(path):
            kept.append(result)
    return kept


def _kept(old: LocationRow, reason: str | None) -> LocationRow:
    """A failure that is not the file's own fault says nothing against the picture that it held."""
    return old._replace(state=State.PRESENT, changed_ns=UNSTAMPED, reason=reason)


def _lacking_decoder(skipped: ReadResult) -> ReadResult:
    """For a picture that was read before, such as when its extra was still installed."""
    kind = KINDS[skipped.reason or ""]
    if not kind.extra:
        return skipped
    return ReadResult(skipped.path, RETRY, State.FAILED, f"it needs an extra; {kind.remedy}")
