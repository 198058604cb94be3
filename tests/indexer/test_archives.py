"""Zip and tar files as sources."""

import errno
import io
import os
import shutil

import fsspec
import pytest
from sourcing import contents, listed, member_url, pack, run

from cbir import CbirError
from cbir.features import extraction
from cbir.features.profiles import Profile
from cbir.indexer import extract, members
from cbir.sources import archives
from cbir.sources.addresses import address_of, folder_of, location_of, name_of

kinds = pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])


@pytest.fixture
def pictures(photos):
    return contents(photos)


@pytest.fixture
def box(tmp_path):
    return tmp_path / "box"


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz"])
def test_a_hit_names_a_member_that_opens(collection, box, pictures, photos, name, caplog):
    odd = "./in here/写真 [1]*.png"
    clutter = {"0.json": b"{}", "0.cls": b"3", "0.bin": b"x", "__MACOSX/._0.png": b"x"}
    archive = pack(box / name, {odd: pictures["0.png"], "bare": pictures["1.png"], **clutter})
    assert run(collection, archive) == {"indexed": 2}
    assert not caplog.records
    hit = collection.search(photos / "0.png")[0]
    assert hit.path == member_url(archive, odd)
    with fsspec.open(hit.path) as file:
        assert file.read() == pictures["0.png"]
    assert collection.search(hit.path)[0].path == hit.path
    assert name_of(hit.path) == "写真 [1]*.png"
    for folder in (folder_of(hit.path), archive / "in here"):
        assert [found.path for found in collection.search(hit.id, folder=folder)] == [hit.path]
    assert len(collection.search(hit.id, folder=archive)) == 2


@kinds
def test_the_full_view_and_duplicates(collection, box, make_picture, name):
    loose = make_picture(box / "large.png", 1, side_px=600)
    archive = pack(box / name, {"m.png": loose.read_bytes()})
    assert run(collection, box) == {"indexed": 2}
    assert {c.path for c in collection.duplicates()[0]} == {
        str(loose),
        member_url(archive, "m.png"),
    }
    loose.unlink()
    assert collection.picture(1, 600).width == 600


@pytest.mark.databases
@kinds
def test_an_archive_rests_leaves_returns_and_moves(collection, box, pictures, name, monkeypatch):
    pack(box / name, pictures)
    (box / f"{name}.png").write_bytes(pictures["0.png"])  # Sorts between it and its members.
    assert run(collection, box) == {"indexed": 5}
    monkeypatch.delattr(extraction, "decode")
    with monkeypatch.context() as patch:
        patch.delattr(members, "open_file")
        assert run(collection) == {"unchanged": 5}
    assert not collection.check().problems
    away = box.rename(box.with_name("away"))
    assert run(collection) == {"missing": 5}
    away.rename(box)
    assert run(collection) == {"unchanged": 5}
    box.rename(away)
    assert run(collection, away) == {"moved": 5}
    away.rename(box)
    assert run(collection) == {"moved": 5}


@kinds
def test_members_change(collection, box, pictures, name, make_picture, tmp_path):
    run(collection, pack(box / name, pictures))
    new = make_picture(tmp_path / "new.png", 9).read_bytes()
    archive = pack(
        box / name, {"0.png": pictures["0.png"], "1.png": new, "b.png": pictures["2.png"]}
    )
    assert run(collection) == {"unchanged": 1, "indexed": 1, "moved": 1, "missing": 1}
    assert run(collection) == {"unchanged": 3, "missing": 1}
    assert listed(collection) == {
        member_url(archive, member): member == "3.png"
        for member in ("0.png", "1.png", "b.png", "3.png")
    }


@kinds
def test_a_stopped_archive_resumes(collection, box, pictures, name, monkeypatch):
    monkeypatch.setattr(extract, "BATCH_FILES", 1)
    monkeypatch.setattr(extract, "QUEUED_PER_WORKER", 1)

    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(collection, pack(box / name, pictures), workers=1, on_progress=stop)
    read, read_file = [], extract.read_file
    monkeypatch.setattr(extract, "read_file", lambda j, e: read.append(j) or read_file(j, e))
    assert run(collection) == {"unchanged": 2, "indexed": 2}
    assert len(read) == 2


def test_a_compressed_tar_is_read_once(collection, box, pictures, monkeypatch):
    archive, counts = pack(box / "a.tar.gz", pictures), []

    class Counted(io.FileIO):
        def read(self, size=-1):
            counts.append(len(content := super().read(size)))
            return content

    monkeypatch.setattr(members, "open_file", lambda path, *_: Counted(path))
    monkeypatch.delattr(extract, "open_file")
    assert run(collection, archive) == {"indexed": 4}
    assert sum(counts) < archive.stat().st_size + 1024


@pytest.mark.filterwarnings("ignore:Duplicate name")
@kinds
def test_the_later_of_two_namesakes_counts(collection, box, pictures, photos, name):
    archive = pack(box / name, [("a.png", pictures["0.png"]), ("a.png", pictures["1.png"])])
    assert run(collection, archive) == {"indexed": 1}
    for query in (photos / "1.png", member_url(archive, "a.png")):
        assert collection.search(query)[0].similarity == pytest.approx(1, abs=1e-3)


@kinds
def test_a_damaged_archive_is_reported_and_the_rest_goes_on(collection, box, pictures, name):
    archive = pack(box / name, pictures)
    whole = archive.read_bytes()
    archive.write_bytes(whole[: sum(map(len, pictures.values())) * 3 // 4])
    (box / "z.png").write_bytes(pictures["0.png"])
    first = run(collection, box)
    assert "damaged" in {f.path: f.reason for f in collection.status().failures}[str(archive)]
    assert (first["indexed"] > 1) == (name != "a.zip")
    assert run(collection) == {"unchanged": first["indexed"], "failed": first["failed"]}
    archive.write_bytes(whole)
    assert run(collection) == {"unchanged": first["indexed"], "indexed": 5 - first["indexed"]}


def test_a_bad_header_is_not_taken_for_the_end_of_a_tar(collection, box, pictures):
    archive = pack(box / "a.tar", pictures)
    archive.write_bytes(archive.read_bytes().replace(b"2.png", b"X.png"))
    assert run(collection, archive) == {"indexed": 2, "failed": 1}


def test_encrypted_and_corrupt_members(collection, box, pictures):
    archive = pack(box / "a.zip", pictures)
    content = bytearray(archive.read_bytes())
    content[content.index(b"PK\1\2") + 8] |= 1
    content[content.index(b"1.png") + 200] ^= 255
    archive.write_bytes(content)
    assert run(collection, archive) == {"indexed": 2, "failed": 2}
    encrypted, corrupt = collection.status().failures
    assert (encrypted.path, encrypted.reason) == (member_url(archive, "0.png"), "it is encrypted")
    assert "damaged" in corrupt.reason
    assert run(collection) == {"unchanged": 2, "failed": 2}


@kinds
def test_a_member_past_the_limit(collection, box, pictures, name, monkeypatch):
    monkeypatch.setattr(archives, "LARGEST_MEMBER_BYTES", 1 << 20)
    large = {"large.png": bytes(2 << 20), "film.bin": bytes(2 << 20)}
    assert run(collection, pack(box / name, large | pictures)) == {"indexed": 4, "failed": 1}
    assert "over the limit of 1 MB" in collection.status().failures[0].reason


@kinds
def test_a_failed_read_loses_no_member(collection, box, pictures, name, monkeypatch):
    run(collection, archive := pack(box / name, pictures))
    archive.touch()

    class Failing(io.FileIO):
        def read(self, size=-1):
            if self.tell() > 1000:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    with monkeypatch.context() as patch:
        patch.setattr(members, "open_file", lambda path, *_: Failing(path))
        counts = run(collection)
    assert (counts["failed"], counts.get("missing")) == (1, None)
    assert run(collection) == {"unchanged": 4}


@kinds
def test_a_family_is_added_later(collection, box, pictures, name, tmp_path):
    few = tmp_path / "few.json"
    few.write_text('{"format": 1, "name": "few", "families": {"tamura": null}}')
    run(collection, pack(box / name, pictures), profile=few)
    assert run(collection) == {"unchanged": 4}
    specs = [family.spec for family in Profile("classic").families()]
    assert not list(collection.store().catalogue.paths_lacking(specs))


def test_a_rescan_steps_over_members(collection, box, pictures):
    shutil.copy(pack(box / "a.zip", pictures), box / "b.zip")
    run(collection, box)
    rows = collection.store().catalogue.locations.rows(bytes(box), page=2, members=False)
    assert [row.path for row in rows] == [bytes(box / "a.zip"), bytes(box / "b.zip")]


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_an_archive_inside_another_is_counted(collection, box, pictures, tmp_path, name):
    inner = pack(tmp_path / "inner.zip", pictures).read_bytes()
    pack(box / name, {**pictures, "inner.zip": inner, "more.tar.gz": inner})
    assert run(collection, box) == {"indexed": len(pictures), "skipped": {"nested": 2}}
    assert collection.status().skipped == {"nested": 2}


def test_a_picture_named_like_an_archive(collection, photos):
    (photos / "0.png").rename(photos / "0.zip")
    assert run(collection, photos) == {"indexed": 4}


@pytest.mark.parametrize(
    "address",
    [
        os.path.abspath("/a/b.png"),
        "s3://b/k y.png",
        f"zip://x::y/z.png::file://{os.path.abspath('/a.zip')}",
        "tar://m::s3://b/a.tar",
    ],
)
def test_addresses_and_locations_correspond(address):
    assert address_of(location_of(address)) == address


def test_a_member_that_is_not_there(indexed, box, pictures):
    with pytest.raises(CbirError, match="no such member"):
        indexed.search(member_url(pack(box / "a.zip", pictures), "9.png"))
