"""A costly family is filled in after everything can be searched by example."""

import json
import threading
import time
import zipfile
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import cbir
from cbir.cli import main
from cbir.errors import InternalError
from cbir.features import registry
from cbir.features.profiles import Profile
from cbir.indexer import Summary, deferring, extract, index, run, watch, watching
from cbir.web import create_app

COLOURS = ("red", "green", "blue")


@pytest.fixture
def model(monkeypatch):
    """A text model in the profile `classic`, to which a colour's name means that channel."""
    model = SimpleNamespace(calls=0, on_picture=lambda: None, on_prepare=lambda: None)

    def paint(picture):
        model.calls += 1
        model.on_picture()
        return picture.rgb.mean(axis=(0, 1))

    monkeypatch.setattr(extract, "BATCH_FILES", 2)
    monkeypatch.setattr(extract, "QUEUED_PER_WORKER", 1)
    monkeypatch.setattr(run, "SECOND_REFRESH_S", 0)
    monkeypatch.setattr(run, "REFIT_SHARE", float("inf"))
    cbir.families()
    with mock.patch.dict(registry._registered):
        model.install = lambda: cbir.family(
            "paint",
            kind="meaning",
            size=3,
            values="embedding",
            profiles="classic",
            prepare=lambda: model.on_prepare(),
            embed_texts=lambda texts: np.eye(3)[[COLOURS.index(text) for text in texts]],
        )(paint)
        model.install()
        yield model
    registry.families.cache_clear()


def draw(folder, numbers):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        pixels = np.random.default_rng(number).integers(0, 60, (24, 24, 3), np.uint8)
        pixels[..., number % 3] += 150
        Image.fromarray(pixels).save(folder / f"{number:02}-{COLOURS[number % 3]}.png")
    return folder


def stop_after(model, pictures, collection, *sources, **options):
    """Ctrl-C, once the model has seen that many."""

    def on_progress(done, total):
        if model.calls > pictures:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index(collection, sources, workers=1, on_progress=on_progress, **options)


def ranked(collection, query):
    return {hit.path: hit.score for hit in collection.search(query, 50)}


def test_examples_are_ranked_as_without_words_until_all_have_them(model, tmp_path):
    folder = draw(tmp_path / "pictures", range(9))
    query, seen = folder / "00-red.png", []
    with cbir.Collection(tmp_path / "c") as collection:
        model.on_prepare = lambda: seen.append((collection.status(), ranked(collection, query)))
        stop_after(model, 4, collection, folder, profile="classic")
        [(status, before)] = seen
        assert status.weights and status.word_coverage == cbir.Coverage(0, 9)
        assert len(before) == 9

        assert collection.status().word_coverage == cbir.Coverage(4, 9)
        assert ranked(collection, query) == pytest.approx(before, abs=2e-3)
        with pytest.raises(cbir.CbirError, match="Not every picture"):
            collection.search(query, features=["paint"])

        model.calls = 0
        assert index(collection).unchanged == 9
        assert model.calls == 3  # Six were written, and only four of those refitted.
        status = collection.status()
        assert status.word_coverage is None and status.weights["paint"] > 0.1
        hits = collection.search(text="blue", k=3)
        assert hits.word_coverage is None and all("blue" in hit.path for hit in hits)


def test_every_interface_says_how_far_words_are(model, tmp_path):
    folder = draw(tmp_path / "pictures", range(9))
    with cbir.Collection(tmp_path / "c") as collection:
        index(collection, folder, profile="classic", second_pass=False)
        assert model.calls == 0
        with pytest.raises(cbir.CbirError, match="Words cover 0 of 9 pictures"):
            collection.search(text="red")
        stop_after(model, 4, collection)
        hits = collection.search(text="green", k=9)
        assert hits.word_coverage == cbir.Coverage(4, 9) and "green" in hits[0].path
        assert not {"06", "07", "08"} & {hit.path.rsplit("-")[-2][-2:] for hit in hits}

        said, counts = "Words cover 4 of 9 pictures", {"done": 4, "total": 9}
        client = create_app(collection, upload_folder=tmp_path).test_client()
        assert client.get("/api/search?text=red").json["word_coverage"] == counts
        assert client.get("/api/status").json["word_coverage"] == counts
        assert all(said in client.get(page).text for page in ("/", "/?text=red", "/status"))

    def cli(*arguments):
        return CliRunner().invoke(main, [*arguments, "-c", str(tmp_path / "c")])

    assert said in cli("search", "--text", "red").stderr
    assert said not in cli("search", str(folder / "00-red.png")).stderr
    assert said in cli("status").stdout and '"done": 4' in cli("status", "--json").stdout


def test_a_complete_collection_takes_a_few_whole_and_many_in_two_passes(
    model, tmp_path, monkeypatch
):
    monkeypatch.setattr(deferring, "FEWEST_DEFERRED", 3)
    folder, weights = draw(tmp_path / "pictures", range(3)), []
    with cbir.Collection(tmp_path / "c") as collection:
        index(collection, folder, profile="classic")
        index(collection, draw(folder, [3]), second_pass=False)
        assert model.calls == 4 and collection.status().word_coverage is None

        def note(done, total):
            weights.append(collection.status().weights["paint"])

        index(collection, draw(folder, range(4, 8)), second_pass=False, on_progress=note)
        assert model.calls == 4 and set(weights) == {0}
        assert collection.status().word_coverage == cbir.Coverage(4, 8)


def test_members_pages_and_missing_files_get_their_words(model, tmp_path):
    loose, folder = draw(tmp_path / "loose", range(6)), tmp_path / "pictures"
    files = sorted(loose.iterdir())
    draw(folder, [6])
    with zipfile.ZipFile(folder / "some.zip", "w") as archive:
        for file in files[:3]:
            archive.write(file, file.name)
    first, *others = map(Image.open, files[3:])
    first.save(folder / "pages.tif", save_all=True, append_images=others)
    with cbir.Collection(tmp_path / "c") as collection:
        index(collection, folder, profile="classic", second_pass=False)
        assert collection.status().word_coverage == cbir.Coverage(0, 7)
        (folder / "06-red.png").unlink()
        index(collection)
        assert model.calls == 7 and collection.status().word_coverage is None
        found = {(hit.path.rsplit("/")[-1], hit.page) for hit in collection.search(text="red", k=3)}
        assert {page for _, page in found} == {None, 1} and ("06-red.png", None) in found


def test_a_model_that_cannot_be_had_leaves_the_pictures_searchable(model, tmp_path):
    def refuse():
        raise cbir.CbirError("No network.")

    model.on_prepare, folder = refuse, draw(tmp_path / "pictures", range(3))
    with cbir.Collection(tmp_path / "c") as collection:
        with pytest.raises(cbir.CbirError, match="No network"):
            index(collection, folder, profile="classic")
        assert len(ranked(collection, folder / "00-red.png")) == 3


def test_a_watcher_indexes_a_new_file_before_the_second_pass_ends(model, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "SETTLE_S", 0.01)
    monkeypatch.setattr(watching, "LISTEN_S", 0)
    folder, stop, calls = draw(tmp_path / "pictures", range(16)), threading.Event(), []
    time.sleep(0.05)
    model.on_prepare = lambda: draw(folder, [16])

    def on_summary(summary):
        calls.append(model.calls)

    with cbir.Collection(tmp_path / "c") as collection:
        options = {"profile": "classic", "workers": 1, "on_summary": on_summary, "stop": stop}
        thread = threading.Thread(target=watch, args=(collection, folder), kwargs=options)
        thread.start()
        deadline = time.monotonic() + 30
        while (len(calls) < 2 or collection.status().word_coverage) and time.monotonic() < deadline:
            time.sleep(0.1)
        stop.set()
        thread.join()
        assert calls[0] == 0 and calls[1] < 16
        assert len(collection.search(text="red", k=50)) == 17


def test_a_fault_at_one_picture_does_not_keep_the_second_pass_open(model, tmp_path, monkeypatch):
    def fail_at_green(picture, real=extract.thumbnail):
        assert picture.rgb[0, 0].argmax() != 1
        return real(picture)

    monkeypatch.setattr(extract, "thumbnail", fail_at_green)
    with cbir.Collection(tmp_path / "c") as collection:
        with pytest.raises(InternalError, match="01-green"):
            index(collection, draw(tmp_path / "pictures", range(4)), profile="classic")
        status = collection.status()
        assert status.word_coverage is None and status.weights["paint"] > 0


def test_a_file_that_goes_between_the_passes_is_counted_once(model, tmp_path):
    folder = draw(tmp_path / "pictures", range(3))
    model.on_prepare = lambda: (folder / "00-red.png").unlink(missing_ok=True)
    with cbir.Collection(tmp_path / "c") as collection:
        assert index(collection, folder, profile="classic") == Summary(2, 0, 0, 1, 0)


def test_a_stopped_second_pass_gives_way_to_a_profile_of_words_alone(model, tmp_path):
    folder, profile = draw(tmp_path / "pictures", range(3)), tmp_path / "words.json"
    profile.write_text(json.dumps(Profile("classic", {"paint": None}).to_dict()))
    with cbir.Collection(tmp_path / "c") as collection:
        index(collection, folder, profile="classic", second_pass=False)
        index(collection, profile=profile)
        assert collection.status().weights == {"paint": 1}


def test_a_model_is_not_kept_while_pictures_lack_its_features(model, tmp_path):
    folder = tmp_path / "pictures"
    folder.mkdir()
    for number, colour in enumerate(COLOURS):
        draw(folder / colour, range(number, 9, 3))
    trained = cbir.train(folder, features="paint").model
    with cbir.Collection(tmp_path / "c") as collection:
        model.calls = 0
        stop_after(model, 4, collection, folder, profile="classic")
        with pytest.raises(cbir.CbirError, match="Not every picture"):
            cbir.classify_collection(trained, collection, keep=True)
        index(collection)
        assert all(p.label for p in cbir.classify_collection(trained, collection, keep=True))
