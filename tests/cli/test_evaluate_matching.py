import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from skimage import data

from cbir import CbirError
from cbir.cli import main
from cbir.evaluation import matching
from cbir.evaluation.homography_file import read_homography


@pytest.fixture(autouse=True)
def pair(tmp_path, monkeypatch):
    """b.png is a part of a.png, and H says which."""
    monkeypatch.chdir(tmp_path)
    pixels = data.astronaut()[:200, 100:340]
    Image.fromarray(pixels).save("a.png")
    Image.fromarray(pixels[16:, 64:]).save("b.png")
    (tmp_path / "H").write_text("1 0 -64\n0 1 -16\n0 0 1\n")
    (tmp_path / "flat").write_text("1 2 3\n2 4 6\n0 0 1\n")


def run(arguments):
    command = ["evaluate", "matching", *arguments.split()]
    return CliRunner().invoke(main, command, catch_exceptions=False)


@pytest.mark.parametrize("side_px", [2048, 150])
def test_a_pair_at_full_size_and_reduced(monkeypatch, side_px):
    monkeypatch.setattr(matching, "WORKING_SIDE_PX", side_px)
    score = json.loads(run("a.png b.png --homography H --json").stdout)
    assert (score["detector"], score["descriptor"]) == ("hessian", "hsi")
    assert score["repeatability"] > 0.6
    assert score["correct_matches"] > 0.9 * score["matches"] > 30
    assert 0.5 < score["recall"][-1] <= 1


def test_a_warp_with_a_table_and_a_plot():
    result = run("a.png --tilt 0 --detector orb --descriptor orb --descriptor sift --plot c.png")
    names = [line.split()[:2] for line in result.stdout.splitlines()[1:]]
    assert names == [["orb", "orb"], ["orb", "sift"]]
    assert Image.open("c.png").width > 500


def test_one_pixel_scores_nothing():
    Image.new("RGB", (1, 1)).save("dot.png")
    score = json.loads(run("dot.png --json").stdout)
    assert (score["repeatability"], score["matches"], score["recall"]) == (0, 0, [])


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("a.png b.png", 2, "go together"),
        ("a.png --homography H", 2, "go together"),
        ("a.png b.png --homography H --scale 2", 2, "leave them or B out"),
        ("a.png b.png --homography a.png", 1, "a.png is over the limit"),
        ("a.png b.png --homography flat", 1, "with an inverse"),
        ("a.png b.png --homography gone", 1, "gone"),
        ("H", 1, "Cannot read H"),
        ("a.png --detector surf", 1, "choose from"),
        ("a.png --keypoints 20001", 1, "1 to 20,000"),
        ("a.png --scale 0", 1, "scale"),
        ("a.png --tilt nan", 1, "tilt"),
    ],
)
def test_mistakes(arguments, status, words):
    result = run(arguments)
    assert result.exit_code == status
    assert words in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "  1.5e+00 0 -2\r\n0\t1 3\r\n0 0 1\r\n\r\n",
        "Picture 1 to 2\n1.5,0,-2\n0,1,3\n0,0,1 # 3 x 3\n",
        "1,5;0;\N{MINUS SIGN}2\n0;1;3\n0;0;1",
        "H12 = [1.5 0 -2; 0 1 3; 0 0 1];",
        "array([[1.5, 0., -2.],\n [0., 1., 3.],\n [0., 0., 1.]])",
        "[[1.5,0,-2],[0,1,3],[0,0,1]]",
    ],
)
def test_homographies_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "H").write_bytes(text.encode(encoding))
    np.testing.assert_array_equal(read_homography("H"), [[1.5, 0, -2], [0, 1, 3], [0, 0, 1]])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1 0 0\n0 1 0",
        "1 0 0\n0 nan 0\n0 0 1",
        "1.5 0 1,234\n0 1 0\n0 0 1",
        "1 " * 16,
        "1 0 (5)\n0 1 0\n0 0 1",
    ],
)
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "H").write_text(text)
    with pytest.raises(CbirError, match="nine numbers"):
        read_homography("H")
