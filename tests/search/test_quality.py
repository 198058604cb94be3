"""How well the default profile ranks real photographs, and what the evaluation says of it."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from skimage import data

import cbir
from cbir.cli import main
from cbir.indexer import index
from cbir.search import ranking

SCENES = ("astronaut", "brick", "chelsea", "coffee", "coins", "grass", "rocket", "page")
VIEWS = 5


def view(scene, seed):
    """A part of it in false colours, so that only what it shows is left to go by."""
    random, picture = np.random.default_rng(seed), Image.fromarray(getattr(data, scene)())
    size = np.array(picture.size)
    corner = random.uniform(0, 0.4, 2) * size
    grey = picture.convert("L").resize((128, 128), box=(*corner, *(corner + 0.6 * size)))
    dark, light = random.uniform(0, 90, 3), random.uniform(150, 255, 3)
    return Image.fromarray(np.uint8(dark + np.asarray(grey)[..., None] / 255 * (light - dark)))


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quality")
    for seed, scene in enumerate(SCENES * VIEWS):
        (folder / "views" / scene).mkdir(parents=True, exist_ok=True)
        view(scene, seed).save(folder / "views" / scene / f"{seed}.png")
    with cbir.Collection(folder / "collection") as collection:
        index(collection, folder / "views")
        yield collection


def test_views_of_a_scene_come_first_whatever_their_colours(views):
    learned = cbir.evaluate_retrieval(views, weights={"parts": 0})
    assert learned.mean_average_precision > 0.97
    assert cbir.evaluate_retrieval(views, features="colour").mean_average_precision < 0.6


def test_the_threshold_keeps_the_scene_and_nothing_for_a_stranger(views):
    hits = views.search(view("chelsea", 99), 40, threshold=0.5, weights={"parts": 0})
    assert [Path(hit.path).parent.name for hit in hits] == ["chelsea"] * VIEWS
    assert views.search(view("horse", 99).convert("RGB"), threshold=0.5) == []


def test_plain_output_marks_the_end_of_good_hits_on_stderr_alone(views, tmp_path):
    view("chelsea", 99).save(query := tmp_path / "query.png")
    ran = CliRunner().invoke(main, ["search", str(query), "-c", views.name])
    assert all(float(line.split()[0]) <= 1 for line in ran.stdout.splitlines())
    assert "Good hits end" in ran.output.splitlines()[VIEWS]


def test_a_broken_shortlist_shows_in_the_recall_of_a_small_collection(views, monkeypatch):
    assert cbir.evaluate_retrieval(views, features="dinov2").shortlist_recall_at_10 > 0.9
    monkeypatch.setattr(ranking, "shortlist", lambda *given: np.arange(1, given[-1] + 1))
    assert cbir.evaluate_retrieval(views, features="dinov2").shortlist_recall_at_10 < 0.7
