import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import cbir
from cbir.cli import main
from cbir.indexer import index


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """The folder says how the stripes lie. Colour says nothing."""
    folder, random = tmp_path_factory.mktemp("stripes"), np.random.default_rng(0)
    for name, along in zip(("flat", "upright"), np.mgrid[:64, :64], strict=True):
        (folder / name).mkdir()
        for number in range(20):
            wave = 30 * np.sin(along * random.uniform(0.5, 0.9))[..., None]
            pixels = random.uniform(50, 200, 3) + wave + random.normal(0, 4, (64, 64, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{name}{number}.png")
    return folder


@pytest.fixture
def striped(collection, stripes):
    index(collection, stripes, profile="classic")
    return collection


def run(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)


def weight_of(weights, kind):
    return sum(w for name, w in weights.items() if cbir.families()[name].kind == kind)


def test_rank_finds_what_tells_and_its_profile_saves_work(stripes, tmp_path, collection):
    profile, chart = tmp_path / "lean.json", tmp_path / "chart.png"
    result = run("rank", stripes, "--profile", "classic", "-o", profile, "--plot", chart)
    ranking = json.loads(result.stdout)
    families = {family["name"]: family for family in ranking["families"]}
    best = ranking["families"][0]
    assert best["kind"] in ("texture", "layout")
    assert best["bits"] > 0.7
    assert best["validation"]["classifier_error"] == 0
    assert families["hsv_histogram"]["bits"] < 0.15
    assert ranking["dimensions"][0]["bits"] > 0.7
    sets = ranking["sets"]
    assert sets["selected"]["dimensions"] == sets["all"]["dimensions"] // 4
    assert sets["selected"]["distance_ratio"] > sets["random"]["distance_ratio"]
    assert Image.open(chart).width > 500

    index(collection, stripes, profile=profile)
    assert set(collection.status().weights) == set(ranking["selected"]) < set(families)
    hits = collection.search(stripes / "flat" / "flat0.png", k=5)
    assert all("flat" in hit.path for hit in hits)


@pytest.mark.databases
def test_labels_change_the_weights_until_they_are_forgotten(striped, stripes, tmp_path):
    before = striped.status().weights
    table = tmp_path / "labels.csv"
    table.write_text("".join(f"{p.name};{p.parent.name}\n" for p in stripes.glob("*/*")))
    taught = json.loads(run("learn", "weights", "--labels", table).stdout)["weights"]
    assert weight_of(taught, "colour") < 0.75 * weight_of(before, "colour")
    assert striped.learn_weights() == taught == striped.learn_weights(from_folders=True)
    assert striped.status().labels == {"flat": 20, "upright": 20}
    assert cbir.rank_features(collection=striped).label_bits == 1
    assert striped.learn_weights(forget=True) == before


@pytest.mark.databases
def test_a_label_filters_before_the_cut(striped, stripes):
    query = stripes / "flat" / "flat0.png"
    assert "No picture has the tag" in run("search", query, "--label", "upright").stderr
    striped.learn_weights(from_folders=True)
    hits = json.loads(run("search", query, "--label", "Upright", "-k", 30).stdout)["hits"]
    assert {hit["path"] for hit in hits} == set(map(str, stripes.glob("upright/*")))


def test_one_query_can_override_the_weights(striped, stripes):
    query, learned = stripes / "flat" / "flat0.png", striped.status().weights

    def own_shares(*options):
        return json.loads(run("search", query, *options).stdout)["hits"][0]["shares"]

    assert {n for n, s in own_shares("--features", "gabor,sar").items() if s > 0.01} == {
        "gabor",
        "sar",
    }
    colour, doubled = weight_of(learned, "colour"), own_shares("--weight", "colour=2")
    del doubled["neighbours"], doubled["parts"]
    assert weight_of(doubled, "colour") == pytest.approx(2 * colour / (1 + colour), abs=0.005)


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        (["--weight", "colour"], 2, "NAME=FACTOR"),
        (["--weight", "colour=nan"], 2, "zero or more"),
        (["--features", "dinov2"], 1, "no feature 'dinov2'"),
        (["--features", "sar", "--weight", "texture=0"], 1, "nothing to search by"),
    ],
)
def test_bad_weights_are_explained(indexed, photos, options, code, cause):
    result = run("search", photos / "0.png", *options)
    assert (result.exit_code, cause in result.stderr) == (code, True)


def test_one_class_cannot_be_ranked(indexed):
    for result in (run("rank"), run("learn", "weights", "--folders")):
        assert (result.exit_code, "at least two" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    "content", ["{", "[]", '{"format": 1, "name": "x", "families": {"sar": [999]}}']
)
def test_a_damaged_profile_is_refused(photos, tmp_path, content):
    (tmp_path / "p.json").write_text(content)
    result = run("index", photos, "--profile", tmp_path / "p.json")
    assert (result.exit_code, "is not a profile" in result.stderr) == (1, True)


def test_rank_reads_only_the_pictures_that_it_uses(stripes, collection, monkeypatch):
    monkeypatch.setattr("cbir.learning.information.balanced_sample.__defaults__", (24,))
    totals = set()
    ranking = cbir.rank_features(
        stripes, collection=collection, profile="classic", on_progress=lambda _, n: totals.add(n)
    )
    assert (totals, ranking.pictures, ranking.classes) == ({24}, 24, 2)
