"""The filters of search and browsing.

A filter is an item of `Filters` here, and a condition of the same name in `cbir.store.filters`.
Its Python keyword, command-line option, HTTP field and place in the page follow from the item.
"""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, TypedDict

from cbir._util.dates import period
from cbir._util.files import PathLike
from cbir._util.options import TEXT, Option, ValueType, declared, numbers, whole
from cbir.errors import CbirError


def _date(value: str | date) -> str | date:
    period(value)
    return value


def _circle(latitude: float, longitude: float, km: float) -> tuple[float, float, float]:
    if abs(latitude) > 90 or abs(longitude) > 180 or km < 0:
        raise CbirError("A position is LATITUDE,LONGITUDE,KM, such as 48.86,2.35,10.")
    return latitude, longitude, km


DATE = ValueType(_date, "a year, a month or a day", TEXT.schema)


class Filters(TypedDict, total=False):
    """A picture must pass every filter. A filter with several values needs any one of them."""

    folder: Annotated[
        PathLike | Sequence[PathLike] | None,
        Option(
            TEXT,
            "Only pictures in this folder, which may be relative to a source.",
            repeated=True,
            metavar="DIR",
            wide=True,
        ),
    ]
    after: Annotated[
        str | date | None,
        Option(
            DATE,
            "Only from this year, month or day on: 2020-05.",
            metavar="DATE",
            title="Taken from",
            placeholder="2020-05",
        ),
    ]
    before: Annotated[
        str | date | None,
        Option(
            DATE,
            "Only up to the end of this year, month or day.",
            metavar="DATE",
            title="Taken until",
            placeholder="2024",
        ),
    ]
    min_side: Annotated[
        int | None,
        Option(
            whole(0),
            "Only if the longer side is at least this.",
            metavar="PX",
            title="Min side, px",
        ),
    ]
    max_side: Annotated[
        int | None,
        Option(
            whole(0), "Only if the longer side is at most this.", metavar="PX", title="Max side, px"
        ),
    ]
    label: Annotated[
        str | Sequence[str] | None,
        Option(
            TEXT, "Only pictures with this tag, or one nested in it.", repeated=True, title="Tag"
        ),
    ]
    keyword: Annotated[
        str | Sequence[str] | None,
        Option(
            TEXT,
            "Only pictures with this keyword, at any level, in the file or a sidecar.",
            repeated=True,
        ),
    ]
    rating: Annotated[
        int | None,
        Option(
            whole(0, 5),
            "Only with at least this many stars. 0 leaves out the rejected.",
            metavar="STARS",
            title="Least stars",
        ),
    ]
    near: Annotated[
        Sequence[float] | None,
        Option(
            numbers("LATITUDE,LONGITUDE,KM", _circle),
            "Only taken within this many kilometres of a position.",
            metavar="LAT,LON,KM",
            placeholder="Latitude, longitude, km",
            wide=True,
        ),
    ]


FILTERS = declared(Filters)
