import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from skimage import data

from cbir.cli import main


@pytest.fixture(autouse=True)
def frames(tmp_path, monkeypatch):
    """In the working folder, b.png is a part of a.png, and c.png is blank."""
    monkeypatch.chdir(tmp_path)
    pixels = data.astronaut()[:240, 100:400]
    Image.fromarray(pixels).save("a.png")
    Image.fromarray(pixels[16:, 40:]).save("b.png")
    Image.new("RGB", (80, 60)).save("c.png")


def cbir(line, code=0):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_a_member_of_an_archive_is_matched():
    with zipfile.ZipFile("frames.zip", "w") as archive:
        archive.write("a.png")
    member = f"zip://a.png::file://{Path('frames.zip').resolve()}"
    assert json.loads(cbir(f"match {member} b.png --json").stdout)["inliers"] > 100
    assert "hsi" in cbir(f"evaluate matching {member} --keypoints 100").stdout


def test_match_prints_the_matrix_and_draws_it():
    found = json.loads(cbir("match a.png b.png --plot matches.png --json").stdout)
    assert np.allclose(found["matrix"], [[1, 0, -40], [0, 1, -16], [0, 0, 1]], atol=0.02)
    assert found["inliers"] > 100
    with Image.open("matches.png") as plot:
        assert plot.width > 2 * plot.height
    assert "no parallax" in cbir("match a.png b.png --model fundamental").stderr


def test_no_match_is_an_answer_not_an_error():
    found = json.loads(cbir("match c.png c.png --json --plot none.svg").stdout)
    assert (found["matrix"], found["inliers"]) == (None, 0)
    assert "do not match" in cbir("match c.png c.png").stdout


def test_flight_reports_what_is_left_out():
    Path("d.jpg").touch()
    result = cbir("flight . --colmap out.db")
    assert "Connects to nothing: c.png" in result.stdout
    assert "Cannot read d.jpg: the file is empty." in result.stderr
    assert "--overwrite" in cbir("flight . --colmap out.db", code=1).stderr
    summary = json.loads(cbir("flight . --colmap out.db --overwrite --plot g.svg --json").stdout)
    assert (summary["groups"], summary["isolated"]) == ([["a.png", "b.png"]], ["c.png"])
    assert Path("g.svg").exists()


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("match a.png gone.png", "Cannot read gone.png"),
        ("match a.png b.png --descriptor surf", "no descriptor 'surf'"),
        ("match a.png b.png --hash c.png", "hash"),
        ("match a.png b.png --hash c.png --descriptor orb", "for the hsi descriptor"),
        ("flight gone --colmap out.db", "not a folder"),
        ("flight empty --colmap out.db", "fewer than two"),
        ("flight . --colmap empty --overwrite", "is a folder"),
        ("flight . --colmap gone/out.db", "gone/out.db"),
    ],
)
def test_mistakes_get_one_sentence(line, complaint):
    Path("empty").mkdir()
    assert complaint in cbir(line, code=1).stderr
    assert not Path("out.db").exists()
