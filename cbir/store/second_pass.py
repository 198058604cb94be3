"""Which costly families are still being filled in, and how far that is.

While some pictures lack such a family, generations give it no weight. So a search by example
treats all pictures alike, and only words use it.
"""

from dataclasses import dataclass

from cbir.errors import CbirError
from cbir.features.registry import Family, text_family
from cbir.store.catalogue import Catalogue
from cbir.store.generation import Generation

SETTING = "second_pass"


@dataclass(frozen=True)
class Coverage:
    """How far indexing has got with words. As text it is a sentence that says so.

    Attributes
    ----------
    done, total : int
        How many pictures a search by words looks at, and how many there are. Pages, frames and
        tiles count singly, and identical files once.
    """

    done: int
    total: int

    def __str__(self) -> str:
        return f"Words cover {self.done:,} of {self.total:,} pictures"


def deferred_families(catalogue: Catalogue) -> list[Family]:
    """The profile's families that wait for a second pass."""
    names = catalogue.setting(SETTING)
    return [f for f in catalogue.profile().families() if f.name in names] if names else []


def set_deferred(catalogue: Catalogue, families: list[Family]) -> None:
    with catalogue.transaction() as transaction:
        transaction.put_setting(SETTING, [family.name for family in families])
        transaction.put_setting("refit_due", True)


def unfinished_error(name: str) -> CbirError:
    return CbirError(
        f"Not every picture has the feature {name!r} yet; wait for `cbir index` to finish, "
        "or run it again if it stopped."
    )


def word_coverage(catalogue: Catalogue, generation: Generation | None) -> Coverage | None:
    """None if words cover every picture, or the collection is not meant to have any."""
    counts = generation.unfinished if generation else {}
    if not (counts or catalogue.setting(SETTING)):
        return None
    fitted = {spec.name for spec in generation.specs} if generation else set()
    family = text_family({*fitted, *counts, *(f.name for f in deferred_families(catalogue))})
    if family is None or family.name in fitted - counts.keys():
        return None
    if generation is None or family.name not in counts:
        return Coverage(0, catalogue.content_count())
    done, total = counts[family.name]
    return Coverage(done, total + max(catalogue.content_count() - generation.fitted_count, 0))
