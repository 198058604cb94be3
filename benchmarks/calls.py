"""Each HTTP route and Python call: the first time, and then warm, among 1,000 and 10,000."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import cbir
from benchmarks import pictures
from benchmarks.commands import collection_copy
from benchmarks.harness import Bench, Row
from benchmarks.queries import post, serving

COLUMNS = ("First call", "Warm")
COUNTS = (1000, 10_000)
ROUNDS = 15
ROUTES = (
    "search?id=7",
    "search?id=7&good=8&bad=9&weight.colour=2",
    "search?id=7&min_side=260&after=2020",
    "search.csv?id=7",
    "pictures",
    "pictures/7",
    "pictures/7/thumbnail",
    "pictures/7/image",
    "categories",
    "status",
    "failures.csv",
    "match?a=7&b=8",
    "duplicates",
    "duplicates.csv",
    "ranking",
)
Calls = dict[str, Callable[[], object]]


def run(bench: Bench) -> Iterator[Row]:
    folders = [collection_copy(bench, count) for count in COUNTS]
    query = pictures.jpegs(bench.data / "ukbench")[0]
    with ExitStack() as stack:
        addresses = [stack.enter_context(serving(folder))[0] for folder in folders]
        yield from _rows([_routes(address, query) for address in addresses])
    with ExitStack() as stack:
        collections = [stack.enter_context(cbir.Collection(folder)) for folder in folders]
        yield from _rows([_methods(collection, query) for collection in collections])


def _routes(address: str, query: Path) -> Calls:
    def get(path: str) -> bytes:
        while True:
            with urlopen(f"http://{address}/{path}") as reply:
                if reply.status != 202:
                    return reply.read()
            time.sleep(0.05)

    return {
        "The floor: a static file": partial(get, "static/logo.svg"),
        "`POST /search`": partial(post, address, query),
        **{f"`/{route}`": partial(get, f"api/{route}") for route in ROUTES},
        "The browsing page": partial(get, ""),
        "A page of hits": partial(get, "search?id=7"),
    }


def _methods(collection: cbir.Collection, query: Path) -> Calls:
    return {
        "The floor: `describe(path)`": partial(cbir.describe, query),
        "`search(path)`": partial(collection.search, query),
        "`search(path, region=...)`": partial(collection.search, query, region=(40, 40, 200, 160)),
        "`search(id)`": partial(collection.search, 7),
        "`search(id, k=1000)`": partial(collection.search, 7, 1000),
        "`browse(100)`": partial(collection.browse, 100),
        "`details(id)`": partial(collection.details, 7),
        "`status()`": collection.status,
        "`indexer.index()`, unchanged": partial(cbir.indexer.index, collection),
    }


def _rows(calls: list[Calls]) -> Iterator[Row]:
    for name in calls[0]:
        times = [[_milliseconds(of_size[name]) for _ in range(ROUNDS)] for of_size in calls]
        first = " / ".join(f"{rounds[0]:,.0f}" for rounds in times)
        warm = " / ".join(f"{statistics.median(rounds[1:]):,.1f}" for rounds in times)
        yield Row(name, f"{first} ms", f"{warm} ms")


def _milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)
