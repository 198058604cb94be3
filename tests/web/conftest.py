"""Applications, servers and a browser."""

import io
import os
import shutil
import threading
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image
from skimage.data import stereo_motorcycle

import cbir
from cbir.indexer import index
from cbir.web import create_app, jobs
from cbir.web.server import listen, run

# The first takes a third less time, as it has no windows to keep.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("CBIR_TOKEN", raising=False)


@pytest.fixture(scope="session")
def archive(tmp_path_factory, make_picture):
    """`one` and `two` with 36 pictures each, a copy, a broken file and a detailed TIFF."""
    top = tmp_path_factory.mktemp("archive")
    for seed in range(72):
        make_picture(top / ("one", "two")[seed % 2] / f"{seed}.png", seed, 64 + 16 * (seed % 2))
    shutil.copy(top / "one/0.png", top / "one/twin.png")
    (top / "broken.jpg").write_text("not a picture")
    cells = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    Image.fromarray(cells).resize((640, 480), Image.Resampling.BICUBIC).save(top / "scene.tif")
    return top


@pytest.fixture(scope="session")
def crop(archive, tmp_path_factory):
    path = tmp_path_factory.mktemp("queries") / "crop.png"
    Image.open(archive / "scene.tif").crop((160, 120, 560, 420)).save(path)
    return path


@pytest.fixture(scope="session")
def frames(tmp_path_factory):
    """A rectified pair at a third of its size, with disparities from 2 to 20 px."""
    folder = tmp_path_factory.mktemp("frames")
    paths = folder / "left.png", folder / "right.png"
    for path, rgb in zip(paths, stereo_motorcycle()[:2], strict=True):
        Image.fromarray(rgb).reduce(3).save(path)
    return paths


@pytest.fixture(scope="session")
def archived(archive, tmp_path_factory):
    """A collection of `archive`, labelled by its folders. Tests leave it as it is."""
    with cbir.Collection(tmp_path_factory.mktemp("archived")) as collection:
        index(collection, archive, profile="classic")
        collection.learn_weights(from_folders=True)
        yield collection


@pytest.fixture(scope="session")
def ids(archived):
    """By file name."""
    return {os.path.basename(entry.path): entry.id for entry in archived.browse(100)}


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", None)


@pytest.fixture
def make_app(tmp_path):
    return lambda *args, **options: create_app(*args, upload_folder=tmp_path / "up", **options)


@pytest.fixture
def client(make_app, archived):
    return make_app(archived).test_client()


@pytest.fixture(scope="session")
def form():
    def form(content, name="query.png", **fields):
        return {"image": (io.BytesIO(content), name), **fields}

    return form


@pytest.fixture
def serve():
    """`serve(app)` runs it on waitress, and returns its URL. `serve.stop()` stops all."""
    running = ExitStack()

    def serve(app, port=0, host="127.0.0.1"):
        server, stop = running.enter_context(listen(app, host, port)), threading.Event()
        thread = threading.Thread(target=run, args=(server, stop))
        thread.start()
        running.callback(thread.join)
        running.callback(stop.set)
        return f"http://{f'[{host}]' if ':' in host else host}:{server.effective_port}"

    serve.stop = running.close
    with running:
        yield serve


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running, which other tests would meet."""
    path = os.environ.get("CBIR_BROWSER") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("CBIR_REQUIRE_BROWSER") else pytest.skip
        give_up("The pages were not tested in a browser: install Chromium, or set $CBIR_BROWSER.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """`visit(url)` gives a page for that server. A script's error, or anything that the content
    policy blocks, fails the test."""
    contexts, problems = [], []

    def visit(url, **options):
        contexts.append(browser.new_context(base_url=url, **options))
        contexts[-1].set_default_timeout(30_000)
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda note: "Content Security" in note.text and problems.append(note))
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def page(serve, make_app, archived, visit):
    return visit(serve(make_app(archived)))
