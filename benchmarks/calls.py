"""Each feature over HTTP and from Python, on a usual input and on ten times as much.

A cell has the first call at both sizes, and then the median of the later ones, in milliseconds.
"""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.request import Request, urlopen

from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

import cbir
from benchmarks import pictures
from benchmarks.commands import (
    COUNTS,
    NAMES,
    PAIR_WIDTHS_PX,
    TEXT_COUNTS,
    collection_copy,
    stereo_pair,
)
from benchmarks.harness import Bench, Row
from benchmarks.queries import serving

COLUMNS = ("HTTP: first; warm", "Python: first; warm")
#: A call is repeated this often, but not once it has taken so long in all.
ROUNDS, PATIENCE_S = 9, 1.0
Call = Callable[[], object]
#: By feature, its request and its Python call. None where an interface does not have it.
Calls = dict[str, tuple[Call | None, Call | None]]
Table = Callable[["Client", cbir.Collection, Bench, int], Calls]


class Client:
    def __init__(self, address: str) -> None:
        self._address = address

    def __call__(self, path: str, method: str = "GET", **fields: object) -> bytes:
        """A field that is a path is sent as a file. Waits for work in the background."""
        while True:
            request = Request(f"http://{self._address}/{path}", method=method)
            if fields:
                with ExitStack() as files:
                    boundary, request.data = encode_multipart(
                        {
                            name: FileStorage(files.enter_context(value.open("rb")), value.name)
                            if isinstance(value, Path)
                            else value
                            for name, value in fields.items()
                        }
                    )
                request.add_header("Content-Type", f'multipart/form-data; boundary="{boundary}"')
            with urlopen(request) as reply:
                if reply.status != 202:
                    return reply.read()
            time.sleep(0.05)

    def get(self, route: str) -> Call:
        return partial(self, f"api/{route}")

    def post(self, route: str, **fields: object) -> Call:
        return partial(self, f"api/{route}", "POST", **fields)


def run(bench: Bench) -> Iterator[Row]:
    yield from _rows(bench, "default", COUNTS, (_searching, _listing, _pairs, _organising))
    yield from _rows(bench, "text", TEXT_COUNTS, (_words,))


def _searching(http: Client, own: cbir.Collection, bench: Bench, count: int) -> Calls:
    query, search = pictures.jpegs(bench.data / "ukbench")[0], own.search
    return {
        "The floor: a static file; `describe`": (
            partial(http, "static/logo.svg"),
            partial(cbir.describe, query),
        ),
        "Search by a picture": (http.post("search", image=query), partial(search, query)),
        "By a region": (
            http.post("search", image=query, region="40,40,200,160"),
            partial(search, query, region=(40, 40, 200, 160)),
        ),
        "By a stored id": (http.get("search?id=7"), partial(search, 7)),
        "With marks and weights": (
            http.get("search?id=7&good=8&bad=9&weight.colour=2"),
            partial(search, 7, good=[8], bad=[9], weights={"colour": 2}),
        ),
        "With filters on metadata": (
            http.get("search?id=7&min_side=250&after=2020"),
            partial(search, 7, min_side=250, after="2020"),
        ),
        "By colour": (http.get("search?colour=green"), partial(search, colour="green")),
        "1,000 hits": (http.get("search.csv?id=7"), partial(search, 7, 1000)),
        "A page of hits": (partial(http, "search?id=7"), None),
    }


def _listing(http: Client, own: cbir.Collection, bench: Bench, count: int) -> Calls:
    return {
        "The browsing page": (partial(http, ""), None),
        "The latest 100": (http.get("pictures"), partial(own.browse, 100)),
        "Every file": (http.get("pictures.csv"), lambda: list(own.files())),
        "A folder's files": (
            http.get("files?folder=3&k=1000"),
            lambda: list(own.files(folder="3")),
        ),
        "Counts by date": (http.get("timeline"), lambda: own.overview().timeline()),
        "Details": (http.get("pictures/7"), partial(own.details, 7)),
        "A thumbnail": (http.get("pictures/7/thumbnail"), partial(own.thumbnail, 7)),
        "The original": (http.get("pictures/7/image"), partial(own.picture, 7, 2048)),
        "Tags and keywords": (http.get("categories"), lambda: (own.tags.counts(), own.keywords())),
        "Status": (http.get("status"), own.status),
        "An unchanged rescan": (None, partial(cbir.indexer.index, own)),
        "Check": (None, own.check),
    }


def _pairs(http: Client, own: cbir.Collection, bench: Bench, count: int) -> Calls:
    a, b = stereo_pair(bench, PAIR_WIDTHS_PX[COUNTS.index(count)])
    return {
        "Match, 0.1 / 1 MP": (http.post("match", a=a, b=b), partial(cbir.match, a, b)),
        "Stereo, 0.1 / 1 MP": (http.post("stereo", a=a, b=b), partial(cbir.reconstruct, a, b)),
    }


def _organising(http: Client, own: cbir.Collection, bench: Bench, count: int) -> Calls:
    new, tenth = pictures.jpegs(bench.data / "ukbench")[1], pictures.small(bench, count) / "3"
    category = cbir.Category("taught", own)

    def add_and_remove() -> None:
        added = json.loads(http("api/pictures", "POST", image=new))
        http(f"api/pictures/{added['id']}", "DELETE")

    return {
        "Duplicates": (http.get("duplicates"), own.duplicates),
        "Groups": (http.get("groups"), own.groups),
        "100 diverse pictures": (http.get("diverse?k=100"), partial(own.diverse, 100)),
        "Audit": (http.get("audit"), own.audit),
        "Rank features": (http.get("ranking"), partial(cbir.rank_features, collection=own)),
        "Tag a tenth, and undo": (
            _both(http.post("tags/add", name="tenth", all="1", folder="3"), http.post("tags/undo")),
            _both(partial(own.tags.add, "tenth", tenth), own.tags.undo),
        ),
        "Teach: an answer, and the next questions": (
            _both(
                http.post("teach/answer", name="taught", yes="7", no="8"),
                http.get("teach?name=taught"),
            ),
            _both(partial(category.answer, 7, 8), category.lesson),
        ),
        "Teach: apply": (http.post("teach/apply", name="taught"), category.apply),
        "Add a picture, and remove it": (
            add_and_remove,
            lambda: own.remove(cbir.indexer.add(own, new).id),
        ),
    }


def _words(http: Client, own: cbir.Collection, bench: Bench, count: int) -> Calls:
    return {
        "Search by words, 100 / 1,000": (
            http.get("search?text=boats"),
            partial(own.search, text="boats"),
        ),
        "Classify by names, 100 / 1,000": (
            None,
            lambda: list(cbir.classify_collection(NAMES, own)),
        ),
    }


def _both(first: Call, second: Call) -> Call:
    return lambda: (first(), second())


def _rows(
    bench: Bench, profile: str, counts: tuple[int, ...], tables: tuple[Table, ...]
) -> Iterator[Row]:
    """Each interface has its own copy, so that neither finds the other's work done."""
    with ExitStack() as stack:
        sides = []
        for count in counts:
            served = bench.scratch(f"served-{profile}-{count}")
            collection_copy(bench, count, profile).rename(served)
            http = Client(stack.enter_context(serving(served))[0])
            own = stack.enter_context(cbir.Collection(collection_copy(bench, count, profile)))
            sides.append((http, own, bench, count))
        for table in tables:
            of_sizes = [table(*side) for side in sides]
            for name in of_sizes[0]:
                by_interface = zip(*(calls[name] for calls in of_sizes), strict=True)
                yield Row(name, *map(_cell, by_interface))


def _cell(calls: tuple[Call | None, ...]) -> str:
    times = [_milliseconds(call) for call in calls if call]
    first = " / ".join(f"{own[0]:,.0f}" for own in times)
    warm = " / ".join(f"{statistics.median(own[1:]):,.0f}" for own in times)
    return f"{first}; {warm}" if times else "-"


def _milliseconds(call: Call) -> list[float]:
    times: list[float] = []
    while len(times) < 2 or (len(times) < ROUNDS and sum(times) < 1000 * PATIENCE_S):
        started = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - started))
    return times
