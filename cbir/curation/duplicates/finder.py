"""Find the groups of duplicates in a collection, or between two."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

from cbir._util.files import PathLike, printable
from cbir._util.lists import one_or_many
from cbir._util.progress import Progress
from cbir._util.threads import map_in_threads
from cbir.curation.duplicates.candidates import find_candidates
from cbir.curation.duplicates.comparing import Comparer
from cbir.curation.duplicates.decisions import Decisions
from cbir.curation.duplicates.files import Content, File, Preferences, check_files, present_contents
from cbir.curation.duplicates.grouping import (
    Group,
    Neighbours,
    Rules,
    components,
    gather,
    neighbours_of,
    return_copies,
)
from cbir.curation.duplicates.memory import Memory
from cbir.curation.duplicates.screening import Candidate, Scope
from cbir.curation.duplicates.sidecar_facts import Fact, SidecarFacts
from cbir.curation.duplicates.verdicts import Relation, Role, Verdict
from cbir.errors import CbirError
from cbir.sources.addresses import address_of, is_url, location_of
from cbir.sources.reading import stamp_of
from cbir.store.store import Store

#: Removing such a file loses nothing that the best one lacks.
DISPOSABLE = ("identical", "copy")


@dataclass(frozen=True)
class Copy:
    """A file in a group of duplicates.

    Attributes
    ----------
    path : str
        The file.
    relation : str
        To the `best` of its group: `identical`, `copy`, `edit`, `crop`, `raw` or `burst`. Only
        `identical` and `copy` promise that removing the file loses nothing.
    width, height, bytes : int
        Its size.
    id : int
        The picture's id.
    collection : str
        The name of the collection that holds it.
    reason : str
        The relation in a sentence.
    """

    path: str
    relation: Relation
    width: int
    height: int
    bytes: int
    id: int
    collection: str
    reason: str


#: A group's files, the best first, each with what is said of it.
Listing = list[tuple[File, Copy]]


def find_duplicates(
    stores: Sequence[Store],
    scope: Scope,
    prefer: PathLike | Iterable[PathLike],
    on_progress: Progress,
) -> list[Listing]:
    """Of two stores, only the groups that span both, whatever their frames."""
    if len({store.name for store in stores}) < len(stores):
        raise CbirError("A collection cannot be held against itself; name another, or none.")
    folders = [location_of(folder) for folder in one_or_many(prefer)]
    for folder in folders:
        if not any(store.catalogue.locations.has_any(folder) for store in stores):
            name = printable(address_of(folder))
            raise CbirError(f"No picture was indexed in {name}; name another folder to prefer.")
    scope = scope._replace(crops=scope.crops or len(stores) > 1)
    return _Finder(stores, scope, Preferences(folders)).run(on_progress)


def file_stamps(groups: Iterable[Iterable[Copy]]) -> list[object]:
    """A value that changes when a listed file does, to tell whether a list is outdated."""
    stamps: list[object] = []
    for path in (copy.path for group in groups for copy in group if not is_url(copy.path)):
        with suppress(OSError):
            stamps.append(stamp_of(os.fsencode(path)))
    return stamps


class _Finder:
    def __init__(self, stores: Sequence[Store], scope: Scope, preferences: Preferences) -> None:
        self._stores, self._scope, self._preferences = stores, scope, preferences
        self._decisions = Decisions(stores[0])
        self._verdicts, self._sidecars = (Memory(stores[0], t) for t in ("verdicts", "sidecars"))
        self._facts = SidecarFacts(self._sidecars)

    def run(self, on_progress: Progress) -> list[Listing]:
        contents = present_contents(self._stores)
        rows = find_candidates(self._stores, contents, self._scope, on_progress)
        pairs = {(contents[a], contents[b]): candidate for (a, b), candidate in rows.items()}
        twins = {content for content in contents if len(content.stored) > 1}
        check_files(involved := twins.union(*pairs))
        for content in involved:
            content.files.sort(key=self._file_order(content.files))
        neighbours = neighbours_of({p: c for p, c in pairs.items() if p[0].files and p[1].files})
        listings = [self._list(Group(c, {})) for c in twins if c.files and c not in neighbours]
        done, sets = 0, list(components(neighbours))
        try:
            found = map_in_threads(lambda some: list(self._groups(some, neighbours)), sets)
            for some, groups in zip(sets, found, strict=True):
                on_progress(done := done + len(some), len(neighbours))
                listings += groups
        finally:
            present = {content.sha256 for content in contents}
            self._verdicts.save(lambda key: present.isdisjoint((key[:32], key[32:64])))
            self._sidecars.save()
        whole = [
            listing
            for listing in listings
            if len(listing) > 1 and len({file.store for file, _ in listing}) == len(self._stores)
        ]
        return sorted(whole, key=lambda group: (group[1][1].relation == "burst", group[0][0].path))

    def _groups(self, contents: list[Content], neighbours: Neighbours) -> Iterator[Listing]:
        """Versions; then the copies among those that must stay; then bursts among the best."""
        comparer = Comparer(self._verdicts, self._scope)
        rules = Rules(self._decisions.are_distinct, self._is_version, self._is_better)
        groups = list(gather(contents, neighbours, comparer, rules))
        return_copies(groups, neighbours, comparer, rules)
        for group in groups:
            yield self._list(group)
            staying = [c for c, v in group.members.items() if v.roles[1].relation != "copy"]
            for inner in gather(staying, neighbours, comparer, replace(rules, admits=_has_copy)):
                listing = self._list(inner)
                yield [entry for entry in listing if entry[1].relation in ("best", *DISPOSABLE)]
        if self._scope.bursts:
            shots = [group.best for group in groups]
            for burst in gather(shots, neighbours, comparer, replace(rules, admits=_is_burst)):
                yield self._list(burst, one_each=True)

    def _is_version(self, verdict: Verdict, candidate: Candidate) -> bool:
        """Among very many look-alikes, a small difference is the next frame and not an edit."""
        if candidate.in_crowd and len(self._stores) == 1:
            return _has_copy(verdict, candidate) or verdict.roles[0].relation == "raw"
        return not _is_burst(verdict, candidate)

    def _is_better(self, best: Content, other: Content, verdict: Verdict) -> bool:
        files = best.files[0], other.files[0]
        oldest_ns = min(file.row.modified_ns for file in files)
        first, second = (
            (
                -self._decisions.choice(content),
                sign * verdict.merit,
                self._preferences.wish(file),
                -len(self._facts_of(file)),
                sign * verdict.lean,
                self._preferences.guess(file, oldest_ns),
            )
            for content, file, sign in zip((best, other), files, (-1, 1), strict=True)
        )
        return second < first

    def _file_order(self, files: list[File]) -> Callable[[File], tuple[object, ...]]:
        oldest_ns = min((file.row.modified_ns for file in files), default=0)
        return lambda file: (
            not self._decisions.is_chosen(file),
            self._preferences.wish(file),
            -len(self._facts_of(file)),
            self._preferences.guess(file, oldest_ns),
        )

    def _facts_of(self, file: File) -> set[Fact]:
        return self._facts.of(file.path) if file.is_local else set()

    def _list(self, group: Group, *, one_each: bool = False) -> Listing:
        best, *twins = group.best.files
        if one_each or self._decisions.are_distinct(group.best, group.best):
            twins = []
        roles = [(twin, Role("identical", "It has the same bytes.")) for twin in twins]
        for content, verdict in sorted(group.members.items(), key=lambda item: item[1].merit):
            roles += [(file, verdict.roles[1]) for file in content.files[: 1 if one_each else None]]
        kept = self._facts_of(best)
        for place, (file, role) in enumerate(roles):
            if role.relation in DISPOSABLE and (lost := self._facts_of(file) - kept):
                topics = " and ".join(sorted({topic for topic, _ in lost}))
                roles[place] = (
                    file,
                    Role("edit", f"Its sidecar has {topics} that the best one lacks."),
                )
        if not one_each:
            roles.sort(
                key=lambda entry: (get_args(Relation).index(entry[1].relation), entry[0].path)
            )
        roles.insert(0, (best, Role("best", self._why_best(group, one_each))))
        return [(file, _copy(file, role)) for file, role in roles]

    def _why_best(self, group: Group, is_burst: bool) -> str:
        if self._decisions.choice(group.best):
            return "You chose to keep it."
        if is_burst:
            return "It is the sharpest."
        if any(verdict.merit > 0 for verdict in group.members.values()):
            return "It is the nearest to the original, by its detail and its metadata."
        if self._preferences.is_preferred(group.best.files[0]):
            return "It is as good as the others, and in a folder that you prefer."
        return "It is as good as the others, and comes first by sidecars, format, age and name."


def _has_copy(verdict: Verdict, _: Candidate) -> bool:
    return any(role.relation == "copy" for role in verdict.roles)


def _is_burst(verdict: Verdict, _: Candidate) -> bool:
    return verdict.roles[0].relation == "burst"


def _copy(file: File, role: Role) -> Copy:
    row = file.row
    is_real = not (file.is_link and file.is_local and role.relation == "best")
    path = address_of(row.path if is_real else os.path.realpath(row.path))
    return Copy(
        path, role.relation, row.width, row.height, row.size, row.id, file.store.name, role.reason
    )
