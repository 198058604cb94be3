"""What each release stored still opens, whole. `make.py` says what a release's folder holds.

No picture is at the path that these collections know, as if their drive were unplugged.
"""

import json
from importlib.metadata import version
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cbir
from cbir.features.profiles import Profile
from cbir.indexer import Summary, index

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/stored.tar.xz"))
LABELS = ["lines", "shapes/boxes", "shapes/discs"]
KEPT_MODEL = ", ".join(LABELS)

since_tags = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def files(files_of, release):
    return files_of(release)


@pytest.fixture
def stored(unpack, release):
    with cbir.Collection(unpack(release, "collection")) as collection:
        yield collection


@pytest.fixture
def organised(unpack, release):
    with cbir.Collection(unpack(release, "organised")) as collection:
        yield collection


def classes_of(model, release):
    queries = [release / "queries" / f"{label}.jpg" for label in LABELS]
    return [one.label for one in cbir.classify(cbir.load_model(model), queries, threshold=0.5)]


def check_labels(stored, release):
    given = {
        entry.id: Path(entry.path).parent.relative_to("/pictures").as_posix()
        for entry in stored.browse(99)
    }
    for model in (None, "unnamed" if release.name == "0.1.0" else KEPT_MODEL):
        assert {tag.id: tag.name for tag in stored.tags.of() if tag.model == model} == given
    assert stored.store().catalogue.tags.classes() == given
    assert {entry.path for entry in stored.browse(label="discs")} == paths_of("shapes/discs")


def check_vectors(collection, release):
    """Each family alone finds a picture by its pixels, and the local codes find a part of it."""
    path = "/pictures/shapes/boxes/1.jpg"
    picture = pixels(release / path.lstrip("/"))
    for family in collection.status().weights:
        (hit,) = collection.search(picture, k=1, features=[family])
        assert (hit.path, hit.similarity) == (path, pytest.approx(1, abs=0.03)), family
    (hit,) = collection.search(np.rot90(picture[10:90, 20:120]), k=1)
    assert hit.path == path
    assert hit.outline[0] == pytest.approx([120, 10], abs=3)


def paths_of(label):
    return {f"/pictures/{label}/{number}.jpg" for number in range(3)}


def pixels(file):
    return np.asarray(Image.open(file))


def test_this_release_is_stored():
    assert version("cbir") in [path.name for path in RELEASES], "Run tests/stored/make.py"


@pytest.mark.databases
def test_status_and_labels(stored, release, files):
    status, answers = stored.status(), json.loads((files / "answers.json").read_text())
    assert (status.sources, status.pictures, status.missing) == (["/pictures"], 8, 1)
    assert [failure.path for failure in status.failures] == ["/pictures/empty.jpg"]
    assert (status.profile, status.weights) == ("default", answers["weights"])
    assert status.labels == dict.fromkeys(LABELS, 3)
    check_labels(stored, release)
    similarities = {str(hit.id): hit.similarity for hit in stored.search(1, k=9)}
    assert similarities == pytest.approx(answers["similarities"], abs=2e-3)
    assert stored.check().problems == []


def test_search(stored, release):
    for label in LABELS:
        hits = stored.search(release / "queries" / f"{label}.jpg", k=3)
        assert {hit.path: hit.missing for hit in hits} == {
            path: path == "/pictures/lines/2.jpg" for path in paths_of(label)
        }


def test_thumbnails(stored, release):
    entries = stored.browse(99)
    assert len(entries) == 9
    for entry in entries:
        thumbnail = pixels(BytesIO(stored.thumbnail(entry.id))).astype(int)
        assert np.abs(thumbnail - pixels(release / entry.path.lstrip("/"))).mean() < 10


def test_metadata(stored):
    (entry,) = stored.browse(keyword="été", before="2020", near=(48.5, 2.25, 1))
    details = stored.details(entry.id)
    assert (details.paths, details.keywords) == (["/pictures/lines/0.jpg"], ["été"])
    assert (details.width, details.height, details.taken) == (128, 96, "2020-05-17T12:00:00")
    assert (details.latitude, details.longitude) == (48.5, 2.25)


def test_classification(stored, release, files):
    assert classes_of(files / "scenes.model", release) == LABELS
    assert classes_of(files / "pyramid.model", release) == LABELS
    found = cbir.classify_collection(cbir.load_model(files / "scenes.model"), stored)
    answers = json.loads((files / "answers.json").read_text())
    probabilities = sorted(one.probability for one in found)
    assert probabilities == pytest.approx(answers["probabilities"], abs=2e-3)
    assert stored.status().labels == dict.fromkeys(LABELS, 3)


def test_adding_a_picture(stored, release):
    new = release / "queries" / "lines.jpg"
    assert index(stored, new) == Summary(indexed=1, unchanged=0, moved=0, missing=0, failed=0)
    first, *others = stored.search(new, k=4)
    assert first.path == str(new.resolve())
    assert {hit.path for hit in others} == paths_of("lines")


def test_every_stored_vector_means_what_it_did(stored, release):
    assert {"dinov2", "spm"} <= set(stored.status().weights)
    check_vectors(stored, release)


def test_indexing_and_pruning_without_the_drive_lose_nothing(stored, release):
    assert index(stored).missing == 9
    pruning = stored.prune()
    assert (pruning.forgotten, pruning.absent) == (False, ["/pictures"])
    check_labels(stored, release)
    for label in LABELS:
        hits = stored.search(release / "queries" / f"{label}.jpg", k=3)
        assert {hit.path for hit in hits} == paths_of(label)
    # None of the vectors had to be made again from a thumbnail.
    store = stored.store()
    assert store.catalogue.recipes_lacking(f.spec for f in store.extracted_families()) == []
    assert stored.check().problems == []


def test_profile_vocabulary_and_hash(unpack, release, files):
    ranked = Profile.load(files / "ranked.json")
    own = {"vocabulary": files / "own.vocabulary", "hash_file": files / "own.hash"}
    with cbir.Collection(unpack(release, "custom")) as custom:
        store = custom.store()
        assert store.profile.selection == ranked.selection
        assert store.profile.vocabulary == ranked.vocabulary == own["vocabulary"].read_bytes()
        assert set(custom.status().weights) == set(ranked.selection)
        assert custom.search(release / "pictures/lines/1.jpg")[0].path == "/pictures/lines/1.jpg"
        index(custom, files=[], profile="classic", **own)
        assert store.catalogue.recipes_lacking(f.spec for f in store.extracted_families()) == []
        check_vectors(custom, release)


@since_tags
@pytest.mark.databases
def test_tags_and_their_origins(organised, release):
    def said(path):
        tags = organised.tags.of(f"/pictures/{path}")
        return {(tag.name, tag.model) for tag in tags}

    assert said("lines/0.jpg") == {("people/Zoë", None), ("lines", KEPT_MODEL)}
    assert said("lines/2.jpg") == set()  # A person rejected what the model gave.
    assert said("shapes/boxes/0.jpg") == {
        *((name, None) for name in ("boxes", "dark", "mistake")),
        ("dark", "taught"),
        ("shapes/boxes", KEPT_MODEL),
    }
    assert sorted(organised.store().catalogue.tags.classes().values()) == 3 * ["boxes"] + 3 * [
        "discs"
    ]
    (held,) = organised.tags.held()
    assert (held.paths, held.tags) == (["/pictures/overwritten.jpg"], ["people/Zoë"])
    assert organised.tags.undo().description == "add mistake"
    assert "mistake" not in organised.tags.counts()
    organised.search(1)  # On a server, this builds the machine's segments.
    assert organised.check().problems == []


@since_tags
def test_items_sidecars_and_decisions(organised, release):
    (hit,) = organised.search(release / "queries/shapes/boxes.jpg", k=1)
    assert (hit.path, hit.page) == ("/pictures/pages.tif", 2)
    assert [item.page for item in organised.items(hit.id)] == [1, 2, 3]
    (rated,) = organised.files(keyword="hiver", rating=4)
    assert rated.path == "/pictures/lines/1.jpg"
    paths = {entry.path for entry in organised.files()}
    assert "zip://member.jpg::file:///pictures/album.zip" in paths
    assert not paths & {"/pictures/removed.jpg", "/pictures/excluded.jpg"}
    decisions = organised.store().catalogue.findings.decisions()
    assert organised.cleanup.decisions() == 2
    assert sorted((bool(one.label), one.path) for one in decisions) == [
        (False, b"/pictures/zz kept.jpg"),
        (True, b"/pictures/distinct.jpg"),
        (True, b"/pictures/lines/0.jpg"),
    ]


@since_tags
def test_added_files_and_kept_models(organised, release, tmp_path):
    assert cbir.applied_classifiers(organised) == {"categories": ["dark"], "models": [KEPT_MODEL]}
    index(organised)
    (added,) = organised.files(label="added")
    assert Path(added.path).is_relative_to(tmp_path) and not added.missing
    assert organised.original(added.id) == (release / "queries/shapes/discs.jpg").read_bytes()
    new = cbir.indexer.add(organised, release / "queries/shapes/boxes.jpg")
    tags = {(tag.name, tag.model) for tag in organised.tags.of(new.id)}
    assert tags == {("dark", "taught earlier"), ("shapes/boxes", KEPT_MODEL)}
