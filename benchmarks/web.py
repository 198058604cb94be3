"""The server on 10,000 pictures: a search, the first grid in a browser, and a crowd."""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from playwright.sync_api import sync_playwright

from benchmarks import pictures
from benchmarks.commands import collection_copy
from benchmarks.harness import CBIR, Bench, Row, run_process
from benchmarks.queries import median_ms, post, serving

CLIENTS = 8
CROWD_SECONDS = 60
MEMORY_SAMPLES = 6
# The time since navigation began, once every thumbnail in the window has loaded.
GRID_SHOWN = """() => {
  const shown = [...document.querySelectorAll(".tile img")]
    .filter((img) => img.getBoundingClientRect().top < innerHeight);
  return shown.length && shown.every((img) => img.naturalWidth) && performance.now();
}"""


def run(bench: Bench) -> Iterator[Row]:
    copy = collection_copy(bench, 10_000)
    queries = pictures.jpegs(bench.data / "corel1k")[::20]
    yield from measure(copy, queries, bench.data, CROWD_SECONDS)


def measure(folder: Path, queries: list[Path], more: Path, seconds: float) -> Iterator[Row]:
    """`more` has pictures to index while the crowd searches."""
    with serving(folder) as (address, pid):
        ids = [entry["id"] for entry in json.loads(_ask(address, "/api/pictures?k=50"))["pictures"]]
        uploaded = median_ms(lambda path: post(address, path), queries)
        yield Row("`POST /api/search`", uploaded, "100 ms")
        stored = median_ms(lambda id_: _ask(address, "/api/search", f"id={id_}".encode()), ids)
        yield Row("The same, by stored id", stored, "30 ms")
        for what, paths in (
            ("browsing", ["/"] * 5),
            ("a search", [f"/search?id={i}" for i in ids]),
        ):
            shown = _first_grid([f"http://{address}{path}" for path in paths[:5]])
            yield Row(f"First grid in Chromium, empty cache, {what}", shown, "500 ms")

        def visit(turn: int) -> None:
            id_ = ids[turn % len(ids)]
            post(address, queries[turn % len(queries)])
            for path in ("/", f"/search?id={id_}", f"/api/pictures/{id_}/thumbnail"):
                _ask(address, path)

        def count() -> int:
            return json.loads(_ask(address, "/api/status"))["pictures"]

        before = count()
        command = [str(CBIR), "index", str(more), "-c", str(folder)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
            try:
                yield from _crowd(visit, pid, seconds)
                state = "still running" if job.poll() is None else "ended early"
            finally:
                job.terminate()
        yield Row("Pictures indexed meanwhile", f"{count() - before} ({state})")


def _ask(address: str, path: str, form: bytes | None = None) -> bytes:
    with urlopen(f"http://{address}{path}", form) as reply:
        return reply.read()


def _first_grid(urls: list[str]) -> str:
    times = []
    with sync_playwright() as playwright:
        path = os.environ.get("CBIR_BROWSER") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        for url in urls:
            with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
                page.goto(url, wait_until="commit")
                times.append(page.wait_for_function(GRID_SHOWN).json_value())
        browser.close()
    return f"{statistics.median(times):.0f} ms"


def _crowd(visit: Callable[[int], None], pid: int, seconds: float) -> Iterator[Row]:
    end, turns = time.monotonic() + seconds, itertools.count()

    def client() -> int:
        errors = 0
        while time.monotonic() < end:
            try:
                visit(next(turns))
            except (OSError, HTTPException, RuntimeError):
                errors += 1
        return errors

    memory_mb = []
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        for _ in range(MEMORY_SAMPLES):
            time.sleep(seconds / MEMORY_SAMPLES)
            memory_mb.append(int(run_process("ps", "-o", "rss=", "-p", pid).output) // 1000)
    errors = sum(finished.result() for finished in clients)
    yield Row(
        f"{CLIENTS} clients for {seconds:.0f} s, during indexing",
        f"{errors} errors in {next(turns)} visits of four requests",
        "no errors",
    )
    yield Row("The server's memory, at even steps", f"{', '.join(map(str, memory_mb))} MB", "flat")
