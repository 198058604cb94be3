"""Indexing on a real Dask scheduler with worker processes, on loopback."""

import dataclasses
import itertools
import logging

import dask
import pytest
from distributed import LocalCluster
from documents import scene, write_pages
from sourcing import contents, free_port, listed, pack, run

from cbir import CbirError, Collection, families
from cbir.indexer import cluster as coordinator
from cbir.sources import archives

# Runs in every worker. It notes each decoding, and lets files with certain names do harm.
MISCHIEF = """
import os, signal
from cbir.features import extraction
from cbir.indexer import extract

# Dask runs this text twice.
read_file, decode = vars(extract).setdefault("sound", (extract.read_file, extraction.decode))

def harmful(job, extractor):
    if b"killer" in job.path or (b"once" in job.path and not os.path.exists(job.path + b".done")):
        if b"once" in job.path:
            os.mkdir(job.path + b".done")
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    if b"unmounted" in job.path:
        return extract.ReadResult.of_error(job.path, FileNotFoundError())
    return read_file(job, extractor)

def noted(*arguments):
    with open({decodings!r}, "a") as file:
        file.write(".")
    return decode(*arguments)

extract.read_file, extraction.decode = harmful, noted

import cbir
@cbir.family("slow", kind="tint", size=3, values="measures", profiles=(), costly=True)
def slow(picture):
    return picture.rgb.mean(axis=(0, 1))
"""


@pytest.fixture(scope="module")
def decodings(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster") / "decodings"


@pytest.fixture(scope="module")
def scheduler(decodings):
    # Dask gives up on a task at its first death, which spares the tests some restarts.
    # A worker that is slow to restart on a busy machine must not be given up.
    settings = {"scheduler.allowed-failures": 0, "deploy.lost-worker-timeout": "1h"}
    with (
        dask.config.set({f"distributed.{name}": value for name, value in settings.items()}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
            preload=[MISCHIEF.format(decodings=str(decodings))],
        ) as cluster,
    ):
        yield cluster.scheduler_address


@pytest.fixture
def few(tmp_path):
    """A profile that a restarted worker is quick to load."""
    path = tmp_path / "few.json"
    path.write_text('{"format": 1, "name": "few", "families": {"hsv_histogram": null}}')
    return path


def test_a_cluster_gives_what_threads_give(collection, photos, tmp_path, scheduler, decodings):
    assert run(collection, photos, scheduler=scheduler) == {"indexed": 4}
    with Collection(tmp_path / "local") as local:
        run(local, photos)
        for path in photos.iterdir():
            ours, theirs = (
                c.extractor(c.store().profile).extract_path(path).vectors
                for c in (collection, local)
            )
            assert {p: v.tobytes() for p, v in ours.items()} == {
                p: v.tobytes() for p, v in theirs.items()
            }
    assert decodings.read_text() == "...."

    pictures = contents(photos)
    for name in ("a.zip", "a.tar", "a.tar.gz"):
        pack(photos / name, pictures)
    (photos / "0.png").rename(photos / "moved.png")
    (photos / "broken.png").touch()
    counts = run(collection, scheduler=scheduler)
    assert counts == {"unchanged": 3, "moved": 1, "indexed": 12, "failed": 1}
    assert decodings.read_text() == "....."  # The broken one.


def test_workers_unpack_compressed_tars(collection, photos, tmp_path, scheduler, few, monkeypatch):
    streamed, list_members = [], archives.list_members
    monkeypatch.setattr(
        archives, "list_members", lambda *given: streamed.append(given) or list_members(*given)
    )
    (folder := tmp_path / "shards").mkdir()
    pictures = contents(photos) | {"notes.bin": b"no picture", "broken.png": b"\x89PNG"}
    for number in range(4):
        pack(folder / f"{number}.tar.gz", pictures)
    counts = {"indexed": 16, "failed": 4}
    assert run(collection, folder, scheduler=scheduler, profile=few) == counts
    assert not streamed

    whole = (folder / "0.tar.gz").read_bytes()
    (folder / "cut.tar.gz").write_bytes(whole[: len(whole) * 2 // 3])
    run(collection, scheduler=scheduler)
    assert len(streamed) == 1
    with Collection(tmp_path / "local") as local:
        run(local, folder, profile=few)
        assert listed(collection) == listed(local)
        assert collection.status().failures == local.status().failures


def test_workers_leave_a_costly_family_to_the_second_pass(
    collection, photos, tmp_path, scheduler, monkeypatch
):
    # Only the workers can extract it.
    slow = dataclasses.replace(families()["lab_moments"], name="slow", size=3, extract=None)
    monkeypatch.setitem(families(), "slow", dataclasses.replace(slow, costly=True))
    profile = tmp_path / "two.json"
    profile.write_text('{"format": 1, "name": "two", "families": {"tamura": null, "slow": null}}')
    run(collection, photos, profile=profile, scheduler=scheduler, second_pass=False)
    assert list(collection.status().weights) == ["tamura"]
    assert run(collection, profile=profile, scheduler=scheduler) == {"unchanged": 4}
    assert collection.status().weights["slow"] > 0


def test_another_version_is_refused(indexed, scheduler, monkeypatch):
    changed = dataclasses.replace(families()["tamura"], version="another")
    monkeypatch.setitem(families(), "tamura", changed)
    with pytest.raises(CbirError, match="another version of tamura"):
        run(indexed, scheduler=scheduler)
    monkeypatch.setattr(coordinator.Cluster, "check_workers", lambda self: None)
    with pytest.raises(CbirError, match="another version of tamura"):  # As one that joins late.
        run(indexed, scheduler=scheduler)


def test_a_worker_that_lacks_the_mount_is_named(collection, tmp_path, make_picture, scheduler):
    with pytest.raises(CbirError, match="mount it"):
        run(collection, make_picture(tmp_path / "unmounted.png", 1), scheduler=scheduler)


def test_a_killed_worker_loses_nothing(collection, photos, scheduler, few):
    (photos / "1.png").rename(photos / "1 once.png")
    assert run(collection, photos, scheduler=scheduler, profile=few) == {"indexed": 4}
    assert (photos / "1 once.png.done").exists()


def test_a_file_that_is_fatal_is_tried_on_the_next_run(collection, photos, scheduler, few):
    fatal = (photos / "1.png").rename(photos / "1 killer.png")
    assert run(collection, photos, scheduler=scheduler, profile=few) == {"indexed": 3, "failed": 1}
    (failure,) = collection.status().failures
    assert (failure.path, failure.reason) == (str(fatal), coordinator.KILLER)
    assert len(listed(collection)) == 3
    assert run(collection, profile=few) == {"unchanged": 3, "indexed": 1}


def test_a_scheduler_that_is_not_there(collection, photos, monkeypatch):
    monkeypatch.setattr(coordinator, "CONNECT_TIMEOUT_S", 0.2)
    with pytest.raises(CbirError, match="dask scheduler"):
        run(collection, photos, scheduler=f"tcp://127.0.0.1:{free_port()}")


def test_a_scheduler_that_stops(collection, photos):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:

        def stop(done, total):
            if next(calls) == 1:
                cluster.close()

        calls = itertools.count()
        with pytest.raises(CbirError, match="scheduler is gone"):
            run(collection, photos, scheduler=cluster.scheduler_address, on_progress=stop)


def test_a_cluster_shares_out_the_items_of_a_file(collection, tmp_path, scheduler):
    pages = [scene(seed, 64, 64) for seed in range(18)]
    path = write_pages(tmp_path / "scan.tif", pages)
    assert run(collection, path, scheduler=scheduler) == {"indexed": 1}
    assert [item.page for item in collection.items(path)] == [*range(1, 19)]
    assert collection.search(pages[17])[0].page == 18
