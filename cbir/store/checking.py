"""Verify a collection, and repair whatever can be made again."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from cbir._util.files import printable
from cbir._util.progress import Progress
from cbir.errors import DamagedGenerationError
from cbir.sources.addresses import address_of
from cbir.store import damaged_records, segments
from cbir.store.catalogue import Catalogue
from cbir.store.database import DAMAGE_REMEDY
from cbir.store.deletion import DEPENDANTS, in_chunks
from cbir.store.former_paths import note_leaving
from cbir.store.generation import Generation
from cbir.store.locations import FINDABLE, State, unstamp_archives
from cbir.store.schema import contents, locations, recipes, thumbnails, vectors
from cbir.store.settings import note_changed_files
from cbir.store.store import Store

INDEX_REMEDY = "run `cbir index`"
READ_REMEDY = "run `cbir index` while these files can be read"
NAMED_FILES = 3
LOST_REASON = "its record in the catalogue was damaged"
# Embeddings are float16 of at most one, and another processor may round them differently.
TOLERANCE = 2e-3


@dataclass(frozen=True)
class Problem:
    """Something that `Collection.check` found wrong.

    Attributes
    ----------
    what : str
        The fault.
    remedy : str or None
        What is left for the user to do. `None` if it has been repaired.
    """

    what: str
    remedy: str | None = None


@dataclass(frozen=True)
class CheckReport:
    """The result of `Collection.check`.

    Attributes
    ----------
    sound : bool
        Whether nothing is left for the user to do.
    problems : list of Problem
        What was found.
    """

    sound: bool
    problems: list[Problem]


def check(store: Store, on_progress: Progress) -> CheckReport:
    with store.writing():
        damage = store.catalogue.database.damage(store.catalogue.engine)
        # Nothing is written to a database that cannot be trusted.
        problems = [Problem(f"The database is damaged: {line}", DAMAGE_REMEDY) for line in damage]
        if not problems:
            with store.catalogue.engine.begin() as connection:
                problems += _check_rows(connection)
            damaged_records.find_damage(store.catalogue, on_progress)
            problems += _check_recipes(store.catalogue)
            problems += _check_derived(store, on_progress)
            damaged_records.add_checksums(store.catalogue)
            problems += _damaged_records(store.catalogue)
    return CheckReport(not any(problem.remedy for problem in problems), problems)


def _check_rows(connection: sa.Connection) -> Iterator[Problem]:
    """A file whose row names no picture, or should name none, is marked to be read again."""
    for table in DEPENDANTS:
        stray = table.delete().where(~sa.exists().where(contents.c.id == table.c.content_id))
        if count := connection.execute(stray).rowcount:
            yield Problem(f"Rows of {table.name} that belonged to no picture: {count}")

    unread = locations.update().values(
        state=State.FAILED, content_id=None, reason=LOST_REASON, size=-1
    )
    known = sa.exists().where(contents.c.id == locations.c.content_id)
    consistent = sa.or_(
        locations.c.state.in_((*FINDABLE, State.MOVED)) & known,
        locations.c.state.in_([state for state in State if state not in (*FINDABLE, State.MOVED)])
        & locations.c.content_id.is_(None),
    )
    note_leaving(connection, ~consistent & known)
    if connection.execute(unread.where(~consistent)).rowcount:
        note_changed_files(connection)
    waiting = sa.select(sa.func.count()).where(locations.c.reason == LOST_REASON)
    if count := connection.execute(waiting).scalar_one():
        unstamp_archives(connection, None)  # Or a member would not be read again.
        yield Problem(f"Files whose record was damaged: {count}", INDEX_REMEDY)


def _check_recipes(catalogue: Catalogue) -> Iterator[Problem]:
    """The vectors of one that is unreadable have been set aside."""
    with catalogue.engine.begin() as connection:
        ids = set(connection.scalars(sa.select(recipes.c.id)))
        for recipe_id in ids - damaged_records.readable_recipes(connection).keys():
            connection.execute(recipes.delete().filter_by(id=recipe_id))
            yield Problem("A list of feature families was unreadable")


def _damaged_records(catalogue: Catalogue) -> Iterator[Problem]:
    for table, what in ((vectors, "vectors or local codes"), (thumbnails, "thumbnails")):
        if paths := damaged_records.damaged_files(catalogue, table):
            names = [printable(address_of(path)) for path in paths[:NAMED_FILES]]
            listed = ", ".join(names + ["..."] * (len(paths) > NAMED_FILES))
            yield Problem(f"Pictures with damaged {what}: {len(paths)} ({listed})", READ_REMEDY)


def _check_derived(store: Store, on_progress: Progress) -> Iterator[Problem]:
    catalogue = store.catalogue
    specs = {family.spec for family in store.extracted_families()}
    if outdated := set(catalogue.paths_lacking(specs, details_version=0)):
        for table in damaged_records.RECORDS:
            outdated.difference_update(damaged_records.damaged_files(catalogue, table))
    if count := len(outdated):
        yield Problem(f"Pictures whose vectors are out of date: {count}", INDEX_REMEDY)
    try:
        generation = catalogue.generation()
    except DamagedGenerationError:
        yield Problem("The generation was damaged")
    else:
        if generation is None:
            if catalogue.sample_ids(1):
                yield Problem("No generation had been stored")
        elif not generation.required_specs <= specs:
            if count:
                return  # A refit now would leave out the families that are not extracted yet.
            yield Problem("The generation was made for other families")
        elif catalogue.setting("refit_due"):
            yield Problem("A refit had not finished")
        else:
            faults = Counter(_segment_faults(store, generation, on_progress))
            yield from (Problem(f"Segments that {fault}: {n}") for fault, n in faults.items())
            # Only a new generation makes the running servers let go of what they have mapped.
            if faults.keys() - {"were missing"}:
                catalogue.put_setting("refit_due", True)
    store.refresh()


def _segment_faults(store: Store, generation: Generation, on_progress: Progress) -> Iterator[str]:
    catalogue, last_id = store.catalogue, store.catalogue.state()[1]
    unsealed = set(damaged_records.lacking_checksums(catalogue, vectors))
    yield from ["failed their checksum"] * store.segments.delete_damaged_lists(generation)
    for ids in segments.segment_ranges(last_id):
        if len(ids) not in segments.SEGMENT_ROWS:
            continue
        if not store.segments.has_file(ids, generation):
            yield "were missing"
        elif (segment := store.segments.verified(ids, generation)) is None:
            yield "failed their checksum"
        else:
            differing = set[int]()
            for chunk in in_chunks(ids):
                wanted = generation.embed(catalogue.vectors(chunk, generation.specs))
                found = segment.embeddings[chunk[0] - ids[0] :][: len(chunk)]
                agrees = np.isclose(found, wanted, rtol=0, atol=TOLERANCE).all(axis=1)
                # A segment keeps the row of a picture that was pruned, or set aside, since.
                differing.update(np.compress(~agrees & wanted.any(axis=1), chunk).tolist())
                on_progress(chunk[-1], last_id)
            # Where only the segment has a checksum, it is the one to be believed.
            damaged_records.set_aside(catalogue, differing & unsealed, set())
            if differing - unsealed:
                yield "disagreed with the catalogue"
