"""Read pictures' tags: those that people gave, and those that models chose."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa

from cbir._util.lists import chunks
from cbir._util.text import folded
from cbir.store.locations import IS_SHOWN, PAGE_ROWS, Locations
from cbir.store.schema import locations, tags
from cbir.store.settings import FILES_VERSION, TAGS_VERSION, get_setting


class Origin(StrEnum):
    PERSON = "person"
    #: A person gave it as a label, to fit the search weights to.
    LABEL = "label"
    MODEL = "model"
    #: A person's "not this tag", which covers the tags nested in it.
    REJECTED = "rejected"


BY_PEOPLE = (Origin.PERSON, Origin.LABEL)
#: All that people said, which no run can make again.
ANSWERS = (*BY_PEOPLE, Origin.REJECTED)


class TagRow(NamedTuple):
    content_id: int
    #: Levels are joined by slashes: `outdoor/building/campus`.
    name: str
    origin: str = Origin.PERSON
    #: The model's name, and otherwise empty.
    model: str = ""
    probability: float | None = None


_veto = tags.alias("veto")
_VETOED = sa.exists().where(
    _veto.c.content_id == tags.c.content_id,
    _veto.c.origin == Origin.REJECTED,
    sa.func.substr(tags.c.name + "/", 1, sa.func.length(_veto.c.name) + 1) == _veto.c.name + "/",
)
#: The rows that give a picture a tag. A veto is applied on reading, so no model can outrun it.
IN_FORCE = tags.c.origin.in_(BY_PEOPLE) | ((tags.c.origin == Origin.MODEL) & ~_VETOED)
_IS_FOUND = IN_FORCE & Locations.is_findable(tags.c.content_id)


def lineage(name: str) -> list[str]:
    """`a/b` gives `a` and `a/b`."""
    levels = name.split("/")
    return ["/".join(levels[: depth + 1]) for depth in range(len(levels))]


class Names:
    """The tags' names. Spellings that differ only in case, spacing or Unicode form are one."""

    def __init__(self, names: Iterable[str]) -> None:
        self._keyed = sorted((f"{folded(name)}/", name) for name in names)
        self._spellings: dict[str, str] = {}
        for _, name in self._keyed:
            for part in lineage(name):
                self._spellings.setdefault(folded(part), part)

    def __iter__(self) -> Iterator[str]:
        return (name for _, name in self._keyed)

    @classmethod
    def stored(cls, connection: sa.Connection) -> "Names":
        """Hops from name to name in the index, where DISTINCT would read every row."""
        seen = sa.select(sa.func.min(tags.c.name).label("name")).cte(recursive=True)
        following = sa.select(sa.func.min(tags.c.name)).where(tags.c.name > seen.c.name)
        step = sa.select(following.scalar_subquery()).where(seen.c.name.is_not(None))
        return cls(filter(None, connection.scalars(sa.select(seen.union_all(step)))))

    def spell(self, name: str) -> str:
        """With each level as it was first written."""
        whole = ""
        for level in name.split("/"):
            whole = f"{whole}/{level}" if whole else level
            whole = self._spellings.setdefault(folded(whole), whole)
        return whole

    def under(self, name: str) -> list[str]:
        """This name, and those nested in it."""
        key = folded(name)
        start, end = (bisect_left(self._keyed, (key + mark,)) for mark in "/0")
        return [found for _, found in self._keyed[start:end]]

    def matching(self, name: str) -> list[str]:
        """As `under` or, if no tag starts with this name, those that have it at a lower level."""
        inner = f"/{folded(name)}/"
        return self.under(name) or [found for key, found in self._keyed if inner in key]


def select_rows(
    connection: sa.Connection,
    content_ids: Sequence[int] | None,
    *conditions: sa.ColumnElement[bool],
) -> list[TagRow]:
    """The rows of these pictures, or of all."""
    query = sa.select(*tags.c[TagRow._fields]).where(*conditions)
    if content_ids is None:
        return list(map(TagRow._make, connection.execute(query)))
    queries = (
        query.where(tags.c.content_id.in_(chunk)) for chunk in chunks(content_ids, PAGE_ROWS)
    )
    return [TagRow._make(row) for query in queries for row in connection.execute(query)]


class TagReader:
    """Queries on tags. `cbir.store.tag_edits` changes them."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        # Every page shows the counts, which take half a second for 200,000 tags.
        self._counts = lru_cache(maxsize=4)(self._count)

    def of(self, content_ids: Sequence[int] | None) -> list[TagRow]:
        """The tags in force on these pictures, or on all that a search can find."""
        with self._engine.connect() as connection:
            condition = _IS_FOUND if content_ids is None else IN_FORCE
            return sorted(select_rows(connection, content_ids, condition))

    def answers(self, content_ids: Sequence[int]) -> list[TagRow]:
        """The tags that people gave these pictures, and their rejections."""
        with self._engine.connect() as connection:
            return sorted(select_rows(connection, content_ids, tags.c.origin.in_(ANSWERS)))

    def stored(self) -> list[TagRow]:
        """The tags in force on all pictures, and the rejections."""
        with self._engine.connect() as connection:
            rejected = tags.c.origin == Origin.REJECTED
            return sorted(select_rows(connection, None, IN_FORCE | rejected))

    def named(self, name: str) -> list[TagRow]:
        """The findable pictures' tags in force at or under a name, and its rejections."""
        with self._engine.connect() as connection:
            names = Names.stored(connection)
            given = IN_FORCE & tags.c.name.in_(names.under(name))
            rejected = tags.c.name.in_(lineage(names.spell(name)))
            either = given | (rejected & (tags.c.origin == Origin.REJECTED))
            findable = Locations.is_findable(tags.c.content_id)
            return sorted(select_rows(connection, None, either, findable))

    def names(self) -> Names:
        """Those that a findable picture has."""
        found = sa.select(sa.exists().where(tags.c.name == sa.bindparam("name"), _IS_FOUND))
        with self._engine.connect() as connection:
            return Names(
                name
                for name in Names.stored(connection)
                if connection.scalar(found, {"name": name})
            )

    def counts(self, *, parents: bool = False, files: bool = False) -> dict[str, int]:
        """How many findable pictures, or files in a listing, have each tag or one nested in it."""
        with self._engine.connect() as connection:
            version = tuple(get_setting(connection, name) for name in (TAGS_VERSION, FILES_VERSION))
        return dict(self._counts(version, parents, files))

    def _count(self, version: object, parents: bool, files: bool) -> dict[str, int]:
        counted = sa.select(sa.func.count(tags.c.content_id.distinct())).where(_IS_FOUND)
        if files:
            counted = sa.select(sa.func.count(locations.c.path.distinct())).where(
                locations.c.content_id == tags.c.content_id, IN_FORCE, IS_SHOWN
            )
        query = counted.add_columns(tags.c.name).group_by(tags.c.name)
        with self._engine.connect() as connection:
            own = {row[1]: row[0] for row in connection.execute(query)}
            names = Names(own)

            def total(members: list[str]) -> int:
                if len(members) == 1:
                    return own[members[0]]
                return connection.execute(counted.where(tags.c.name.in_(members))).scalar_one()

            listed = {part for name in own for part in lineage(name)} if parents else own
            # Sorted here, because a server's order depends on its locale.
            return {name: total(names.under(name)) for name in sorted(listed)}

    def given(self, origins: Iterable[Origin] = BY_PEOPLE) -> dict[int, set[str]]:
        """The names that each findable picture has from these origins."""
        given = defaultdict(set)
        with self._engine.connect() as connection:
            for row in select_rows(connection, None, tags.c.origin.in_(list(origins)), _IS_FOUND):
                given[row.content_id].add(row.name)
        return dict(given)

    def classes(self) -> dict[int, str]:
        """One label for each picture, to fit the search weights to."""
        return one_class_each(self.given([Origin.LABEL]))


def one_class_each(given: dict[int, set[str]]) -> dict[int, str]:
    """Of each picture's innermost names, the rarest that another picture shares."""
    sizes = Counter(name for names in given.values() for name in names)

    def choose(names: set[str]) -> str:
        outer = {part for name in names for part in lineage(name)[:-1]}
        return min(names, key=lambda name: (sizes[name] < 2, name in outer, sizes[name], name))

    return {content_id: choose(given[content_id]) for content_id in sorted(given)}
