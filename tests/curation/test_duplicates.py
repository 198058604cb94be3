"""Relations, the best of a group, the identity of files, and what is kept between runs."""

import io
import json
import os
import shutil

import numpy as np
import pytest
import tifffile
from annotating import bag, xmp
from click.testing import CliRunner
from duplicating import camera, decoded, described, encoded, invoice, photo, put, written
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

import cbir
from cbir.cli import main
from cbir.curation.duplicates import candidates, comparing, files, sidecar_facts
from cbir.indexer import index

ORIGINAL = encoded(photo(), quality=92, exif=camera())
SMALL = encoded(decoded(ORIGINAL).reduce(2))


def on_a_screen(picture):
    screen = written(Image.new("RGB", (400, 800), "white"), (20, 20), "9:41   Gallery", 30)
    screen.paste(picture.resize((400, 275)), (0, 150))
    return written(screen, (20, 500), "128 likes\nAdd a comment", 30)


VERSIONS = {
    "bordered": ("edit", lambda p: ImageOps.expand(p, 40)),
    "brighter": ("edit", lambda p: ImageEnhance.Brightness(p).enhance(1.2)),
    "blurred": ("edit", lambda p: p.filter(ImageFilter.GaussianBlur(2))),
    "captioned": ("edit", lambda p: written(p, (20, 200), "PROOF", 30, "white")),
    "cropped": ("crop", lambda p: p.crop((60, 30, 300, 220))),
    "enlarged": ("copy", lambda p: p.reduce(2).resize((726, 500))),
    "grey": ("edit", lambda p: p.convert("L")),
    "mirrored": ("edit", ImageOps.mirror),
    "mirrored-crop": ("crop", lambda p: ImageOps.mirror(p.crop((40, 20, 330, 230)))),
    "screenshot": ("edit", on_a_screen),
    "squeezed": ("copy", lambda p: p.resize((224, 224))),
    "turned": ("edit", lambda p: p.rotate(90, expand=True)),
}


@pytest.fixture
def box(tmp_path):
    return tmp_path / "box"


@pytest.fixture
def found(collection, box):
    """Index the box, and describe its groups."""

    def found(**options):
        index(collection, box, profile="classic")
        return described(collection.duplicates(**options))

    return found


def write_versions(folder):
    for name, (_, change) in VERSIONS.items():
        put(folder / f"{name}.jpg", encoded(change(decoded(ORIGINAL)), quality=85))
    return {f"{name}.jpg": relation for name, (relation, _) in VERSIONS.items()}


def test_each_version_has_its_relation_to_the_original(collection, box, found):
    expected = write_versions(box)
    put(box / "z.jpg", ORIGINAL)
    put(box / "other.jpg", encoded(photo("rocket")))
    (group,) = found(crops=True)
    assert (group[0], dict(group[1:])) == (("z.jpg", "best"), expected)
    reasons = {os.path.basename(c.path): c.reason for c in collection.duplicates(crops=True)[0]}
    words = {"grey": "grey", "mirrored": "mirrored", "screenshot": "screenshot", "cropped": "50%"}
    assert all(word in reasons[f"{name}.jpg"] for name, word in words.items())
    plain = {"blurred", "brighter", "captioned", "enlarged", "grey", "squeezed", "z"}
    assert [{name[:-4] for name, _ in group} for group in found()] == [plain]


@pytest.mark.parametrize(
    "name", ["blurred", "bordered", "captioned", "enlarged", "grey", "screenshot"]
)
def test_without_metadata_the_pixels_tell_the_original(box, found, name):
    put(box / "a.png", encoded(VERSIONS[name][1](decoded(ORIGINAL)), "PNG"))
    os.utime(box / "a.png", (0, 0))
    put(box / "b (copy).png", encoded(decoded(ORIGINAL), "PNG"))
    assert found(crops=True) == [[("b (copy).png", "best"), ("a.png", VERSIONS[name][0])]]


def test_the_specks_of_a_palette_are_no_detail(box, found):
    put(box / "a.gif", encoded(photo().convert("P"), "GIF"))
    put(box / "b.png", encoded(photo(), "PNG"))
    assert found() == [[("b.png", "best"), ("a.gif", "edit")]]


def test_leaks_in_any_form_are_found_by_default(collection, box, tmp_path):
    expected = write_versions(box)
    for name in ("own.png", "own-again.png"):
        put(box / name, encoded(photo("rocket"), "PNG"))
    index(collection, box, profile="classic")
    profile = put(tmp_path / "p.json", b'{"format":1,"name":"p","families":{"tamura":null}}')
    with cbir.Collection(tmp_path / "train") as train:  # It has no local codes.
        index(train, put(tmp_path / "t" / "z.jpg", ORIGINAL).parent, profile=str(profile))
    result = CliRunner().invoke(main, ["duplicates", "--against", train.name, "--json"])
    ((best, *others),) = (json.loads(line)["copies"] for line in result.stdout.splitlines())
    assert (best["relation"], best["collection"]) == ("best", train.name)
    assert {os.path.basename(c["path"]): c["relation"] for c in others} == expected


def test_other_shots_are_bursts_only_when_asked_and_never_crops(box, found):
    for number, (shift, blur) in enumerate([(0, 1.5), (4, 0), (9, 0.8)]):
        shot = (
            photo(seed=number).crop((shift, shift, 340, 235)).filter(ImageFilter.GaussianBlur(blur))
        )
        put(box / f"{number}.jpg", encoded(shot, quality=90, exif=camera(number)))
    put(box / "later.jpg", encoded(photo(seed=5).crop((0, 0, 340, 235)), exif=camera(50)))
    for seed in range(2):
        put(box / f"tripod{seed}.jpg", encoded(photo("rocket", seed), quality=90))
    assert found(crops=True) == []
    burst, tripod = found(bursts=True)
    assert (burst, len(tripod)) == ([("1.jpg", "best"), ("2.jpg", "burst"), ("0.jpg", "burst")], 2)


def test_a_timelapse_makes_no_group_but_shows_a_copy_of_one_frame(box, found, monkeypatch):
    for number in range(60):
        (frame := photo(seed=number)).paste("yellow", (5 * number, 20, 5 * number + 14, 34))
        put(box / f"{number}.jpg", encoded(frame, quality=90))
    put(box / "sent.jpg", encoded(decoded((box / "37.jpg").read_bytes()).reduce(2)))
    judge, calls = comparing.judge, []
    monkeypatch.setattr(comparing, "judge", lambda *pair: calls.append(1) or judge(*pair))
    assert found(crops=True) == [[("37.jpg", "best"), ("sent.jpg", "copy")]]
    assert len(calls) < 3 * 60


def test_groups_do_not_chain(box, found):
    for name, left in (("a", 0), ("b", 120)):
        put(box / f"{name}.png", encoded(photo().crop((left, 0, left + 243, 250)), "PNG"))
    put(box / "both.png", encoded(photo().crop((125, 40, 240, 200)), "PNG"))
    (group,) = found(crops=True)
    assert [relation for _, relation in group] == ["best", "crop"]


def test_forms_are_apart_and_a_copy_of_one_is_found(box, found):
    for total in ("184.20", "134.20", "164.20"):
        put(box / f"{total}.png", encoded(invoice(total), "PNG"))
    put(box / "scan.jpg", encoded(invoice("134.20")))
    assert found(crops=True, bursts=True) == [[("134.20.png", "best"), ("scan.jpg", "copy")]]


def test_an_edit_that_must_stay_has_a_group_for_its_own_copies(box, found):
    put(box / "a.jpg", ORIGINAL)
    for name in ("grey.jpg", "grey (1).jpg"):
        put(box / name, encoded(decoded(ORIGINAL).convert("L")))
    assert found() == [
        [("a.jpg", "best"), ("grey (1).jpg", "edit"), ("grey.jpg", "edit")],
        [("grey.jpg", "best"), ("grey (1).jpg", "identical")],
    ]


def test_a_raw_file_and_its_jpeg_both_stay(box, found):
    pytest.importorskip("rawpy")
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Test")]
        writer.write(
            np.asarray(photo()), compression="jpeg", subfiletype=1, subifds=1, extratags=tags
        )
        mosaic = np.asarray(photo().convert("L")).astype(np.uint16) ** 2
        pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        writer.write(mosaic, photometric="cfa", extratags=pattern)
    put(box / "a.dng", file.getvalue())
    put(box / "a.jpg", ORIGINAL)
    put(box / "sent.jpg", SMALL)
    assert found() == [
        [("a.dng", "best"), ("a.jpg", "raw"), ("sent.jpg", "raw")],
        [("a.jpg", "best"), ("sent.jpg", "copy")],
    ]


def test_among_equals_a_preferred_folder_then_age_then_a_clean_name(collection, box, found):
    for name in ("IMG_7 (copy).jpg", "Copy of IMG_7.jpg", "z/IMG_7.jpg", "inbox/7 (1).jpg"):
        put(box / name, ORIGINAL)
    put(box / "small/s.jpg", SMALL)
    assert found()[0][0] == ("IMG_7.jpg", "best")
    assert found(prefer=[box / "small", box / "inbox"])[0][0] == ("7 (1).jpg", "best")
    os.utime(box / "Copy of IMG_7.jpg", (0, 10**9))
    assert found()[0][0] == ("Copy of IMG_7.jpg", "best")
    with pytest.raises(cbir.CbirError, match="No picture was indexed"):
        collection.duplicates(prefer=box / "inbx")


def test_what_a_sidecar_says_is_not_lost(collection, box, found):
    for name in ("a.jpg", "b.jpg"):
        put(box / name, ORIGINAL)
    put(box / "small.jpg", SMALL)
    assert found() == [[("a.jpg", "best"), ("b.jpg", "identical"), ("small.jpg", "copy")]]
    put(box / "b.jpg.xmp", xmp(bag("dc:subject", "Harbour")).encode())
    put(box / "small.xmp", xmp(bag("dc:subject", "Picnic")).encode())
    groups = described(collection.duplicates())
    assert groups == [[("b.jpg", "best"), ("a.jpg", "identical"), ("small.jpg", "edit")]]


@pytest.mark.posix
def test_one_file_is_never_its_own_duplicate(collection, box, found, tmp_path, caplog):
    os.link(put(box / "real.jpg", ORIGINAL), box / "hard.jpg")
    (box / "a.jpg").symlink_to(put(tmp_path / "outside" / "o.jpg", encoded(photo("rocket"))))
    index(collection, tmp_path / "outside", profile="classic")
    assert found() == []
    with cbir.Collection(tmp_path / "other") as other:
        index(other, box, profile="classic")
        assert collection.duplicates(against=other) == []
    assert "in both collections" in caplog.text
    shutil.copy(tmp_path / "outside/o.jpg", box / "twin.jpg")
    assert [{name for name, _ in group} for group in found()] == [{"o.jpg", "twin.jpg"}]


@pytest.mark.databases
def test_a_second_run_reads_nothing_but_sees_changes(collection, box, found, monkeypatch, caplog):
    for name, content in (("a.jpg", ORIGINAL), ("b.jpg", ORIGINAL), ("small.jpg", SMALL)):
        put(box / name, content)
    put(box / "a.xmp", xmp(bag("dc:subject", "Harbour")).encode())
    first = found(crops=True)
    with monkeypatch.context() as patch:
        for module, name in ((files, "open_location"), (comparing, "open_location")):
            patch.delattr(module, name)
        patch.delattr(sidecar_facts, "read_sidecar")
        patch.delattr(candidates, "_Search")
        assert described(collection.duplicates(crops=True)) == first
    (box / "a.jpg").unlink()
    assert described(collection.duplicates()) == [[("b.jpg", "best"), ("small.jpg", "copy")]]
    before = (box / "b.jpg").stat()
    put(box / "b.jpg", ORIGINAL[:-9] + bytes(9))
    os.utime(box / "b.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (collection.duplicates(), "left out: 2" in caplog.text) == ([], True)
    put(box / "b.jpg", ORIGINAL)
    put(box / "new.png", encoded(decoded(ORIGINAL), "PNG"))
    assert found(crops=True) == [[("b.jpg", "best"), ("new.png", "copy"), ("small.jpg", "copy")]]


def test_a_read_error_promises_nothing_and_is_not_remembered(collection, box, monkeypatch):
    put(box / "a.jpg", ORIGINAL)
    put(box / "small.jpg", SMALL)
    index(collection, box, profile="classic")
    with monkeypatch.context() as patch:
        patch.setattr(files, "open_location", lambda path: open(box / "absent", "rb"))  # noqa: SIM115
        assert collection.duplicates() == []
    assert len(collection.duplicates()) == 1


@pytest.mark.databases
def test_decisions_outlast_a_rename_until_they_are_forgotten(collection, box, found):
    paths = [put(box / "a.jpg", ORIGINAL), put(box / "small.jpg", SMALL)]
    assert (first := found()) == [[("a.jpg", "best"), ("small.jpg", "copy")]]
    assert CliRunner().invoke(main, ["duplicates", "--keep", str(paths[1])]).exit_code == 0
    assert found() == [[("small.jpg", "best"), ("a.jpg", "edit")]]
    collection.cleanup.mark_distinct(paths)
    paths[1].rename(box / "renamed.jpg")
    assert (found(), collection.cleanup.decisions()) == ([], 2)
    (box / "renamed.jpg").rename(paths[1])
    collection.cleanup.forget_decisions()
    assert found() == first
    with pytest.raises(cbir.CbirError, match="not in the collection"):
        collection.cleanup.keep(box / "absent.jpg")


def test_the_file_to_keep_stays_chosen_when_it_is_saved_again(collection, box, found):
    put(box / "a.jpg", ORIGINAL)
    small = put(box / "small.jpg", SMALL)
    found()
    collection.cleanup.keep(small)
    put(small, encoded(decoded(ORIGINAL).reduce(2), quality=60))
    assert found() == [[("small.jpg", "best"), ("a.jpg", "edit")]]


def test_a_copy_stays_with_its_original_beside_a_look_alike(box, found):
    for name, level in (("a.jpg", 1.0), ("b.jpg", 0.85)):
        shot = ImageEnhance.Brightness(photo(seed=int(100 * level))).enhance(level)
        content = put(box / name, encoded(shot, quality=90)).read_bytes()
        put(box / f"small-{name}", encoded(decoded(content).reduce(2)))
    assert found() == [[(name, "best"), (f"small-{name}", "copy")] for name in ("a.jpg", "b.jpg")]


def test_a_read_only_collection_is_not_asked_to_index(collection, box, monkeypatch, caplog):
    for name, content in (("a.jpg", ORIGINAL), ("b.jpg", ORIGINAL), ("small.jpg", SMALL)):
        put(box / name, content)
    index(collection, box, profile="classic")
    (box / "b.jpg").unlink()
    monkeypatch.setattr("cbir.store.addresses.is_read_only", lambda folder: True)
    with cbir.Collection(collection.name) as locked:
        assert described(locked.duplicates()) == [[("a.jpg", "best"), ("small.jpg", "copy")]]
    assert ("left out: 1" in caplog.text, "cbir index" in caplog.text) == (True, False)
