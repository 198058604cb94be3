"""The feature families, by name. Each is a decorated function, in this package or a plug-in."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, wraps
from importlib.metadata import entry_points

import numpy as np

from cbir._util.lists import one_or_many
from cbir.errors import CbirError
from cbir.features.recipe import VectorSpec
from cbir.features.validation import check_declaration, checked_array, family_error, guarded
from cbir.images.picture import Picture
from cbir.learning.space import Values

Vector = np.ndarray
FeatureFunction = Callable[[Picture], Vector]
TextFunction = Callable[[Sequence[str]], np.ndarray]

PROFILES = ("default", "classic", "fast", "text")
ENTRY_POINT_GROUP = "cbir.families"
BUILT_IN_PACKAGE = "cbir.features"


@dataclass(frozen=True)
class Family:
    """One way to describe a picture as a vector of fixed length."""

    name: str
    kind: str
    size: int
    values: Values
    #: Changes whenever the vectors do, so that old and new ones are never compared.
    version: str
    profiles: tuple[str, ...]
    extract: FeatureFunction
    #: Loads what `extract` needs, so that a missing model stops a run before it starts.
    prepare: Callable[[], object] = field(default=lambda: None)
    dtype: str = "<f2"
    #: Turns a table of stored vectors into the values to compare, if a shorter form is stored.
    expand: Callable[[np.ndarray], np.ndarray] | None = None
    #: The columns of `table` that a profile keeps. None is all of them.
    columns: tuple[int, ...] | None = None
    #: How many principal axes a collection keeps. None is the default.
    axes: int | None = None
    #: From texts to rows in the space of the raw vectors, if it is a model of pictures and words.
    embed_texts: TextFunction | None = None
    logit_scale: float = 100.0
    download_mb: int = 0
    unrelated_cosine: float | None = None
    #: If the vector is several of equal length, end to end: each one's share before any evidence.
    sections: tuple[float, ...] = ()
    #: Whether indexing leaves it to a second pass. None means if it embeds texts.
    costly: bool | None = None

    @property
    def is_costly(self) -> bool:
        return self.embed_texts is not None if self.costly is None else self.costly

    @property
    def origin(self) -> str:
        """The dotted name of its function."""
        parts = (getattr(self.extract, name, None) for name in ("__module__", "__qualname__"))
        return ".".join(filter(None, parts))

    @property
    def is_built_in(self) -> bool:
        return self.origin.startswith(f"{BUILT_IN_PACKAGE}.")

    #: The long side that `extract` wants a picture at, if the usual one is too small for it.
    side_px: int | None = None

    def table(self, stored: np.ndarray) -> np.ndarray:
        """`(pictures, dimensions)` float32 from stored rows. A missing row is NaN in both."""
        if self.expand is None:
            return stored
        table = self.expand(np.nan_to_num(stored).astype(self.dtype))
        table[np.isnan(stored[:, 0])] = np.nan
        return table

    @property
    def dimensions(self) -> int:
        """How many columns `table` has."""
        return self.table(np.zeros((1, self.size), np.float32)).shape[1]

    @cached_property
    def spec(self) -> VectorSpec:
        return VectorSpec(self.name, self.version, self.dtype, self.size)

    @property
    def summary(self) -> str:
        """The first line of the extractor's docstring."""
        return (self.extract.__doc__ or "").partition("\n")[0]


_registered: dict[str, Family] = {}


def family(
    name: str,
    *,
    kind: str,
    size: int,
    values: Values,
    version: str = "1",
    profiles: str | Sequence[str] = ("default", "classic"),
    prepare: Callable[[], object] = lambda: None,
    dtype: str = "<f2",
    expand: Callable[[np.ndarray], np.ndarray] | None = None,
    axes: int | None = None,
    embed_texts: TextFunction | None = None,
    logit_scale: float = 100.0,
    download_mb: int = 0,
    unrelated_cosine: float | None = None,
    sections: Sequence[float] = (),
    costly: bool | None = None,
) -> Callable[[FeatureFunction], FeatureFunction]:
    """Register a function from a `Picture` to a vector as a feature family.

    The next `index` gives the new vector to every picture of a collection with one of its
    profiles. Several threads call the function at once, and it must not change the picture.

    Parameters
    ----------
    name : str
        Small letters, digits and underscores. No other family may have it.
    kind : str
        The group that shares a prior weight and a slider: "meaning", "colour", "texture",
        "layout", or a new word.
    size : int
        The length of the vector.
    values : {"histogram", "measures", "embedding"}
        How vectors are compared. Counts are square-rooted, measures in unlike units are
        standardised, and a network's embedding is taken as it is.
    version : str
        Change it whenever the values change, so that the stored ones are made again.
    profiles : str or sequence of str
        The built-in profiles that use it. "text" includes all of "default".
    prepare : callable
        Loads the model before the first picture, so that a missing one stops a run early.
    dtype : {"<f2", "<f4"}
        How the values are stored. With `expand` it may be any NumPy number type.
    expand : callable, optional
        Turns a table of stored rows into the values to compare, if a shorter form is stored.
    axes : int, optional
        How many principal axes a collection keeps. By default that is 512 with `embed_texts`,
        256 for another embedding, and 48 otherwise.
    embed_texts : callable, optional
        From a list of texts to a `(texts, size)` array in the same space as the pictures. It
        enables search by words and classification by names, and is called without `prepare`.
    logit_scale : float
        What the model multiplies the cosine of a text and a picture by, to make it a logit.
    download_mb : int
        What `prepare` downloads, for the messages that suggest this family's profile.
    unrelated_cosine : float, optional
        The usual cosine of a text and a picture that it does not describe. With it, words score
        well even where they fit most of a collection.
    sections : sequence of float
        If the vector is several of equal length, end to end, that a collection should weigh
        apart: each one's share before there is evidence. The shares sum to one.
    costly : bool, optional
        Whether `index` leaves it to a second pass, after everything can be searched by the other
        families. By default that is so with `embed_texts`.

    Returns
    -------
    callable
        A decorator that registers the function and returns it unchanged.

    Raises
    ------
    CbirError
        If an argument is invalid or the name is taken. Whatever uses the family later raises it
        if the function fails, or returns the wrong shape or a value that is not finite.
    """

    def register(extract: FeatureFunction) -> FeatureFunction:
        new = Family(
            name,
            kind,
            size,
            values,
            version,
            tuple(one_or_many(profiles)),
            extract,
            prepare,
            dtype,
            expand,
            axes=axes,
            embed_texts=embed_texts,
            logit_scale=logit_scale,
            download_mb=download_mb,
            unrelated_cosine=unrelated_cosine,
            sections=tuple(one_or_many(sections)),
            costly=costly,
        )
        if not new.is_built_in:
            check_declaration(new, PROFILES)
            _import_built_in()
            _check_clashes(new)
            new = _with_checks(new)
        _registered[name] = new
        families.cache_clear()
        return extract

    return register


@cache
def families() -> dict[str, Family]:
    """List the built-in families, those of installed plug-ins, and those registered since.

    Returns
    -------
    dict of str to Family
        By name, in order of kind and name. Each has the arguments of `family` as attributes.

    Raises
    ------
    CbirError
        If a plug-in cannot be imported.
    """
    _import_built_in()
    _import_plugins()
    return dict(sorted(_registered.items(), key=lambda item: (item[1].kind, item[0])))


def family_named(name: str) -> Family:
    """The family that a collection, a profile or a model names."""
    if found := families().get(name):
        return found
    raise CbirError(
        f"There is no family {name!r}; install the plug-in that provides it, or do without it. "
        "`cbir features` lists the families."
    )


def text_family(names: Iterable[str]) -> Family | None:
    """The one among these that embeds texts. A plug-in's comes first, as the user chose it."""
    known = families()
    able = [known[name] for name in names if name in known and known[name].embed_texts]
    return min(able, key=lambda family: (family.is_built_in, family.name), default=None)


@cache
def _import_built_in() -> None:
    for module in pkgutil.iter_modules(importlib.import_module(BUILT_IN_PACKAGE).__path__):
        importlib.import_module(f"{BUILT_IN_PACKAGE}.{module.name}")


def _import_plugins() -> None:
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry.load()
        except Exception as error:
            cause = str(error).rstrip(".") if isinstance(error, CbirError) else repr(error)
            raise CbirError(
                f"The plug-in {entry.dist.name if entry.dist else entry.name} cannot be loaded "
                f"({cause}); correct or uninstall it."
            ) from error


def _check_clashes(new: Family) -> None:
    for old in list(_registered.values()):
        if old.name == new.name:
            # The same function again is a notebook's cell that was run twice.
            if old.origin != new.origin:
                raise family_error(new.name, f"is already {old.origin}; choose another name")
        elif new.name == old.kind != new.kind or old.name == new.kind != old.kind:
            raise family_error(
                new.name, f"makes one word both a name and a kind, with {old.name!r}; change it"
            )


def _with_checks(family: Family) -> Family:
    extract = guarded(family.name, family.extract)
    embed = family.embed_texts and guarded(family.name, family.embed_texts)

    @wraps(family.extract)
    def checked_extract(picture: Picture) -> Vector:
        return checked_array(family, extract(picture), (family.size,))

    def checked_embed(texts: Sequence[str]) -> np.ndarray:
        rows = checked_array(family, embed and embed(list(texts)), (len(texts), family.size))
        return rows.astype(np.float32)

    return replace(
        family,
        extract=checked_extract,
        prepare=cache(guarded(family.name, family.prepare)),
        embed_texts=checked_embed if embed else None,
    )
