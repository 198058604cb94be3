"""`cbir evaluate stereo`"""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from cbir import CbirError, evaluate_stereo
from cbir.cli import main
from cbir.stereo.disparity_files import write_floats


def test_scores_worked_out_by_hand(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_floats("truth.pfm", np.array([[10, 10, 10], [-100, 10, np.nan]]))
    write_floats("found.tif", np.array([[11.5, 12.5, 14], [-104, np.nan, 0]]))
    command = ["evaluate", "stereo", "found.tif", "truth.pfm"]
    assert json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout) == {
        "pixels": 5,
        "missing_percent": 20,
        "d1_percent": 40,
        "bad_1_percent": 100,
        "bad_2_percent": 80,
        "bad_3_percent": 60,
        "mean_error_px": 3,
    }
    assert "40.00%" in CliRunner().invoke(main, [*command, "--plot", "errors.png"]).stdout
    assert Image.open("errors.png").format == "PNG"


def test_maps_that_cannot_be_compared():
    with pytest.raises(CbirError, match="3x2 and 2x3"):
        evaluate_stereo(np.ones((2, 3)), np.ones((3, 2)))
    with pytest.raises(CbirError, match="nothing to score"):
        evaluate_stereo(np.ones((2, 3)), np.full((2, 3), np.inf))
