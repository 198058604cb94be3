"""The options of a search, each declared once for Python, the command line and HTTP."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import make_dataclass, replace
from typing import Annotated, Any, NamedTuple, Unpack

from cbir._util.files import printable
from cbir._util.options import (
    NAMED_NUMBERS,
    NAMES,
    PICTURE,
    TEXT,
    Option,
    ValueType,
    declared,
    number,
    numbers,
    parse_keywords,
    refuse_unknown,
    whole,
)
from cbir.errors import CbirError
from cbir.search.colour_names import COLOURS
from cbir.search.filters import FILTERS, Filters

PARTS = "parts"
#: Enough to drown every other weight, and too little to overflow a score.
LARGEST_FACTOR = 10**6


class Region(NamedTuple):
    """A box in the upright query's original pixels."""

    x: float
    y: float
    width: float
    height: float


def _region(x: float, y: float, width: float, height: float) -> Region:
    if min(width, height) < 1:
        raise CbirError("A region is X,Y,W,H in pixels, with a width and height of 1 or more.")
    return Region(x, y, width, height)


def _file(value: Any) -> int | str:
    if isinstance(value, os.PathLike) or (isinstance(value, str) and not value.isdecimal()):
        return os.fspath(value)
    return whole(1).parse(getattr(value, "id", value))


def _factors(value: Any) -> dict[str, float]:
    factors = NAMED_NUMBERS.parse(value)
    for name, factor in factors.items():
        if not 0 <= factor <= LARGEST_FACTOR:
            raise CbirError(
                f"The weight of {printable(name)} must be zero or more, "
                f"up to {LARGEST_FACTOR:,}, not {factor}."
            )
    return factors


class SearchOptions(Filters, total=False):
    """The keywords of a search: these, and the filters."""

    offset: Annotated[int, Option(whole(0), "Skip this many results, for paging.", default=0)]
    text: Annotated[
        str | None, Option(TEXT, "Words to search by. Needs the text profile.", default="")
    ]
    not_text: Annotated[str | None, Option(TEXT, "Less like these words.", default="")]
    colour: Annotated[
        str | Sequence[str] | None,
        Option(
            COLOURS,
            "With much of this colour: a name or a hex value.",
            repeated=True,
            flags=("--colour", "--color"),
            metavar="COLOUR",
        ),
    ]
    good: Annotated[
        Any, Option(PICTURE, "More like this picture.", repeated=True, metavar="PICTURE")
    ]
    bad: Annotated[
        Any,
        Option(
            PICTURE,
            "Less like this picture.",
            repeated=True,
            flags=("--not", "--bad"),
            metavar="PICTURE",
        ),
    ]
    inside: Annotated[
        Any,
        Option(
            ValueType(_file, "a path or an id", TEXT.schema),
            "Search only in this file, given by its path, a hit or an id, and find all its places.",
            flags=("--inside",),
            metavar="FILE",
        ),
    ]
    threshold: Annotated[
        float | None,
        Option(number(-1, 1), "Leave out hits that score lower. Good hits score 0.5 or more."),
    ]
    weights: Annotated[
        Mapping[str, float] | None,
        Option(
            replace(
                NAMED_NUMBERS, parse=_factors, form="NAME=FACTOR, with a factor of zero or more"
            ),
            "Multiply the weight of a kind or family from `cbir features`, or of `parts`.",
            repeated=True,
            flags=("--weight",),
            metavar="NAME=FACTOR",
            prefix="weight",
        ),
    ]
    features: Annotated[
        str | Sequence[str] | None,
        Option(NAMES, "Use only these families or kinds.", repeated=True, metavar="A,B"),
    ]
    region: Annotated[
        Sequence[float] | None,
        Option(
            numbers("X,Y,W,H", _region),
            "Search for this part of the query alone, in its own pixels.",
            metavar="X,Y,W,H",
        ),
    ]


K = Option(whole(1, math.inf), "The most results to return.", name="k", default=10, flags=("-k",))
#: By name, with the filters last.
OPTIONS = {"k": K} | dict(sorted(declared(SearchOptions).items(), key=lambda o: o[0] in FILTERS))

_Fields: Any = make_dataclass("_Fields", list(OPTIONS), frozen=True)


class Options(_Fields):
    """The checked options of one search, each as an attribute.

    Parameters
    ----------
    k : int
        The most hits to return.
    **options
        The items of `SearchOptions`, which include the filters.

    Raises
    ------
    CbirError
        If an option is unknown, or its value is not valid.
    """

    def __init__(self, k: int = K.default, **options: Unpack[SearchOptions]) -> None:
        super().__init__(**parse_keywords(OPTIONS, {"k": k, **options}))

    @classmethod
    def for_browsing(cls, k: int, offset: int, filters: Filters) -> "Options":
        """Without a query there is no ranking, so its options are refused.

        :meta private:
        """
        if ranking := [name for name in filters if name in OPTIONS and name not in FILTERS]:
            raise CbirError(f"`{ranking[0]}` is no filter, and needs a query; use `search`.")
        refuse_unknown(filters, FILTERS, "filter")
        return cls(k, offset=offset, **filters)

    @property
    def filters(self) -> dict[str, Any]:
        """The filters that are set, by name."""
        values = {name: getattr(self, name) for name in FILTERS}
        return {name: value for name, value in values.items() if value not in (None, [])}

    @property
    def parts_factor(self) -> float:
        """How much a verified part counts. Words, or chosen features, ask for something else."""
        return self.weights.get(PARTS, 0 if self.features or self.text or self.not_text else 1)
