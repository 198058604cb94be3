"""Made-up pictures, and collections that never touch the user's own."""

import gc
import logging
import os
import tarfile
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from postgres_server import running_server

import cbir
from cbir._util.files import cache_folder
from cbir.indexer import index
from cbir.store import postgres

DATABASES = ("sqlite", "postgresql")

# A test that empties the cache should not have to compile the kernels again.
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder()))


def pytest_configure(config):
    """Workers fill the cores, so threads of the numerical libraries would only spin."""
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk all the libraries that the tests import.


def pytest_generate_tests(metafunc):
    """Runs a test that is marked `databases` on each one that the mark names, or on both."""
    if mark := metafunc.definition.get_closest_marker("databases"):
        metafunc.parametrize("database", mark.args or DATABASES, indirect=True, scope="module")


def pytest_runtest_setup(item):
    if os.name == "nt" and item.get_closest_marker("posix"):
        pytest.skip("It needs what Windows lacks")


@pytest.fixture(autouse=os.name == "nt")
def links_or_skip(monkeypatch):
    """Windows makes symbolic links only with a privilege, and Wine pretends to."""
    make = os.symlink

    def symlink(target, link, *arguments, **options):
        with suppress(OSError):
            make(target, link, *arguments, **options)
        if not os.path.islink(link):
            pytest.skip("Symbolic links cannot be made here")

    monkeypatch.setattr(os, "symlink", symlink)


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with running_server() as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(postgres, "cache_folder", lambda: folder)
        yield server


@pytest.fixture(scope="module")
def database(request):
    return getattr(request, "param", "sqlite")


@pytest.fixture(scope="module")
def new_address(request, database):
    """`with new_address(folder)` gives that folder or, on PostgreSQL, the URL of a new schema."""
    server = request.getfixturevalue("postgres_server") if database == "postgresql" else None
    return lambda folder: server.new_schema() if server else nullcontext(str(folder))


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, new_address):
    with new_address(tmp_path / "collection") as address:
        monkeypatch.setenv("CBIR_COLLECTION", address)
        yield


@pytest.fixture(autouse=True)
def restored_logging(monkeypatch):
    """The command line takes the logger over, which would hide later warnings from `caplog`."""
    log = logging.getLogger("cbir")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)
    yield
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def make_picture():
    """`make_picture(path, seed)` writes a PNG of soft blobs. Equal seeds give equal bytes."""

    def make(path: Path, seed: int, side_px: int = 64) -> Path:
        random = np.random.default_rng(seed)
        cells = random.integers(3, 12)
        blobs = random.normal(random.uniform(40, 215, 3), 50, (cells, cells, 3))
        picture = Image.fromarray(blobs.clip(0, 255).astype(np.uint8))
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.resize((side_px, side_px), Image.Resampling.BICUBIC).save(path, "PNG")
        return path

    return make


@pytest.fixture
def photos(tmp_path, make_picture):
    """A folder with 0.png to 3.png."""
    for seed in range(4):
        make_picture(tmp_path / "photos" / f"{seed}.png", seed)
    return tmp_path / "photos"


@pytest.fixture
def collection(isolated):
    """The default collection, not yet made."""
    with cbir.Collection() as collection:
        yield collection


@pytest.fixture
def indexed(collection, photos):
    """The default collection, holding `photos`."""
    index(collection, photos, profile="classic")
    return collection


@pytest.fixture
def odd_paths(tmp_path, make_picture):
    """Pictures in one folder, whose names need care."""
    names = [b"caf\xe9", "写真 ü".encode(), b'a "b"\n\x1b[31m', b"<img src=x onerror=f()>'"]
    if os.name == "nt":
        names = [name.encode() for name in ("café", "写真 ü", "a 'b' [1] %TEMP%", "&amp; #😀;")]
    return [
        make_picture(tmp_path / "odd" / os.fsdecode(name + b".png"), seed)
        for seed, name in enumerate(names)
    ]


@pytest.fixture
def stereo_pair(tmp_path):
    """The files of a small rectified pair, whose disparity is 2 px."""
    scene = np.random.default_rng(0).integers(0, 256, (24, 33, 3), np.uint8)
    scene, paths = Image.fromarray(scene).resize((132, 96)), []
    for name, x in (("left.png", 0), ("right.png", 2)):
        paths.append(tmp_path / name)
        scene.crop((x, 0, x + 128, 96)).save(paths[-1])
    return paths


@pytest.fixture(scope="session")
def files_of(tmp_path_factory):
    """`files_of(release)` is a folder of all that a release stored. Tests must not change it."""

    @cache
    def unpacked(release):
        folder = tmp_path_factory.mktemp(release.name)
        with tarfile.open(release / "stored.tar.xz") as archive:
            for member in archive:
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (folder / member.name).write_bytes(archive.extractfile(member).read())
        return folder

    return unpacked
