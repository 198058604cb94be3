"""How long a warm search takes, with queries that are not in the collection."""

import http.client
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

from benchmarks import pictures
from benchmarks.harness import CBIR, Bench, Row
from cbir import Collection

COLLECTIONS = ((10_000, "default"), (100_000, "classic"))
TARGET = "40 ms"


def run(bench: Bench) -> Iterator[Row]:
    small = pictures.jpegs(bench.data / "corel1k")[::20]
    large = pictures.jpegs(pictures.twelve_megapixel(bench, 100))[:20]
    for count, profile in COLLECTIONS:
        among = f"among {count:,}, `{profile}`"
        with Collection(pictures.collection(bench, count, profile)) as collection:
            ids, search = list(range(1, 51)), collection.search
            yield Row(f"A small picture {among}", median_ms(search, small), TARGET)
            yield Row(f"12 MP {among}", median_ms(search, large))
            yield Row(f"A stored id {among}", median_ms(search, ids))
            whole = partial(search, weights={"parts": 0})
            yield Row(f"A stored id without parts {among}", median_ms(whole, ids))
            started = time.perf_counter()
            done = len(list(collection.search_each(small * 2)))
            rate = done / (time.perf_counter() - started)
            yield Row(f"Small pictures on all cores {among}", f"{rate:.0f} a second")


def median_seconds(ask: Callable[..., object], queries: list) -> float:
    ask(queries[-1])
    times = []
    for query in queries:
        started = time.perf_counter()
        ask(query)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def median_ms(ask: Callable[..., object], queries: list) -> str:
    return f"{1000 * median_seconds(ask, queries):.0f} ms"


@contextmanager
def serving(collection: Path, *folders: Path) -> Iterator[tuple[str, int]]:
    """Run `cbir serve`, and yield its address (host and port) and its process id."""
    command = [str(CBIR), "serve", "-c", str(collection), "--port", "0", "--json"]
    command += map(str, folders)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            yield json.loads(server.stdout.readline())["url"].removeprefix("http://"), server.pid
        finally:
            server.terminate()


def post(address: str, path: Path) -> None:
    with path.open("rb") as file:
        boundary, body = encode_multipart({"image": FileStorage(file, path.name), "k": "10"})
    connection = http.client.HTTPConnection(address)
    headers = {"Content-Type": f'multipart/form-data; boundary="{boundary}"'}
    connection.request("POST", "/api/search", body, headers)
    response = connection.getresponse()
    if response.status != 200:
        raise RuntimeError(response.read())
    response.read()
