import json
from functools import cache

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from plyfile import PlyData
from skimage import data

import cbir
from cbir.cli.stereo import command
from cbir.stereo.calibration import read_calibration

SIZE, FOCAL_PX, HEIGHT_M = (400, 300), 300.0, 50.0
ROOF_M, ROOF_HALF_WIDTH_M = 5.0, 6.0
CALIBRATION = "cam0=[500 0 150; 0 500 120; 0 0 1]\ndoffs=16\nbaseline=200\nwidth=370\nheight=250\n"


@cache
def texture():
    noise = np.random.default_rng(0).normal(size=(900, 900)).astype(np.float32)
    grey = sum(sigma * cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (1.5, 4, 10))
    return (128 + 45 * grey / grey.std()).clip(0, 255).astype(np.uint8)


def photograph(position=(0, 0, 0), turn=(0, 0, 0), radial=0.0, roof_m=ROOF_M):
    """Flat ground, and a square roof that floats over it."""
    flat = (np.mgrid[: SIZE[1], : SIZE[0]][::-1].T - (np.array(SIZE) - 1) / 2) / FOCAL_PX
    rays = np.dstack([flat, 1 + radial * (flat**2).sum(2)]).swapaxes(0, 1)
    rays = rays @ cv2.Rodrigues(np.array(turn, float))[0].T
    ground, roof = (
        position[:2] + rays[..., :2] / rays[..., 2:] * (depth - position[2])
        for depth in (HEIGHT_M, HEIGHT_M - roof_m)
    )
    places = np.where(abs(roof).max(2, keepdims=True) < ROOF_HALF_WIDTH_M, roof, ground)
    return cv2.remap(texture(), (450 + 7 * places).astype(np.float32), None, cv2.INTER_LINEAR)


@cache
def motorcycle():
    left, right, truth = (values[:, :740] for values in data.stereo_motorcycle())
    left, right = (cv2.resize(v, (370, 250), interpolation=cv2.INTER_AREA) for v in (left, right))
    return left, right, np.where(np.isfinite(truth), truth, np.nan)[::2, ::2] / 2


@pytest.mark.parametrize(
    ("position", "radial", "roof_m"),
    [((5, 6, 1), 0, ROOF_M), ((-8, 1, 0), -0.08, ROOF_M), ((0, -8, 0), 0, 0)],
)
def test_frames_at_any_heading_give_a_metric_cloud(position, radial, roof_m):
    left = photograph(radial=radial, roof_m=roof_m)
    right = photograph(position, (0.03, -0.04, 0.5), radial, roof_m)
    surface = cbir.reconstruct(left, right, focal_px=FOCAL_PX, baseline_m=np.linalg.norm(position))
    summary, cloud = json.loads(json.dumps(surface.summary())), surface.cloud()
    assert summary["rectified"]
    assert summary["swapped"] == (position[0] < 0)
    assert summary["radial"] == pytest.approx(radial, abs=0.02)
    assert cloud.metric
    assert len(cloud.points) > 0.4 * left.size
    on_roof = abs(cloud.points[:, :2]).max(1) < ROOF_HALF_WIDTH_M
    errors = abs(cloud.points[:, 2] - (HEIGHT_M - roof_m * on_roof))
    assert np.median(errors[on_roof]) < 1
    assert np.quantile(errors, 0.95) < 1.5
    assert np.mean(cloud.colours == 0) < 0.005


def test_exif_gives_the_focal_length_and_the_baseline(tmp_path):
    for name, north_m in (("a.jpg", 0), ("b.jpg", 8)):
        exif = Image.Exif()
        exif.get_ifd(IFD.Exif)[Base.FocalLengthIn35mmFilm] = 26
        exif.get_ifd(IFD.GPSInfo).update(
            {GPS.GPSLatitude: (30.0, 0.0, north_m / 30.89), GPS.GPSLongitude: (9.0, 0.0, 0.0)}
        )
        Image.fromarray(photograph((0, -north_m, 0))).save(tmp_path / name, exif=exif, quality=95)
    surface = cbir.reconstruct(tmp_path / "a.jpg", (tmp_path / "b.jpg").read_bytes())
    assert surface.summary()["scale"] == "gps"
    assert np.median(surface.cloud().points[:, 2]) == pytest.approx(HEIGHT_M, rel=0.03)


def test_a_rectified_pair_keeps_its_grid_through_zero_and_with_dropped_rows():
    left, right, truth = motorcycle()
    surface = cbir.reconstruct(left, np.roll(right, (3, 20), axis=(0, 1)))
    assert not surface.summary()["rectified"]
    assert np.nanmedian(abs(surface.disparity - (truth - 20))) < 0.5
    cloud = surface.cloud()
    assert not cloud.metric
    assert len(cloud.points) == np.sum(surface.confidence > 0.3)


def test_a_swapped_pair_gives_the_same_depths():
    left, right, truth = motorcycle()
    surface = cbir.reconstruct(right, left, calibration=CALIBRATION.encode())
    assert surface.summary()["swapped"]
    assert np.median(surface.disparity) < 0
    expected = np.nanmedian(100 / (truth + 16))
    assert np.median(surface.cloud().points[:, 2]) == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize(
    ("right", "options", "cause"),
    [
        (photograph, {}, "no baseline"),
        (lambda: photograph(turn=(0.1, 0.1, 0.3)), {}, "no baseline"),
        (lambda: photograph((0, 0, 10)), {"focal_px": FOCAL_PX}, "line of sight"),
        (lambda: np.full((60, 80), 9, np.uint8), {}, "overlap"),
        (lambda: photograph()[:200], {"disparities": (0, 9)}, "differ in size"),
        (photograph, {"baseline_m": 1}, "no focal length"),
        (photograph, {"focal_px": float("nan")}, "positive"),
    ],
)
def test_bad_pairs_are_explained(right, options, cause):
    with pytest.raises(cbir.CbirError, match=cause):
        cbir.reconstruct(photograph(), right(), **options)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_calibrations_as_windows_saves_them(encoding):
    text = CALIBRATION.replace("=", " = ").replace("\n", " \r\n ")
    rig = read_calibration(text.encode(encoding), (740, 500))
    assert (rig.focal_px, rig.centre) == (1000, (300.5, 240.5))
    assert (rig.baseline_m, rig.offset_px) == (0.2, 32)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("=200", "=200,5", "baseline="), ("cam0", "cam", "cam0="), ("=250", "=300", "proportions")],
)
def test_bad_calibrations_are_explained(old, new, cause):
    with pytest.raises(cbir.CbirError, match=cause):
        read_calibration(CALIBRATION.replace(old, new).encode(), (370, 250))


def stereo(arguments):
    line = f"left.png right.tif {arguments}"
    return CliRunner().invoke(command, line.split(), catch_exceptions=False).stdout


@pytest.mark.parametrize("output", ["out.tif", "out.pfm"])
def test_the_command_writes_what_others_read(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    left, right, truth = motorcycle()
    Image.fromarray(left).save("left.png")
    cv2.imwrite("right.tif", cv2.cvtColor(right, cv2.COLOR_RGB2GRAY).astype(np.uint16) * 257)
    (tmp_path / "calib.txt").write_text(CALIBRATION)
    extras = "--confidence c.tif --preview p.png --cloud c.ply --calibration calib.txt"
    summary = json.loads(stereo(f"-o {output} --range -4 40 {extras} --json"))
    assert np.nanmedian(abs(cv2.imread(output, cv2.IMREAD_UNCHANGED) - truth)) < 0.5
    assert cv2.imread("p.png").shape == left.shape
    kept = cv2.imread("c.tif", cv2.IMREAD_UNCHANGED) > 0.3
    vertices = PlyData.read("c.ply")["vertex"]
    assert len(vertices) == summary["points"]
    assert np.array_equal(vertices["red"], left[kept][:, 0])
    assert np.nanmedian(abs(vertices["z"] * (truth[kept] + 16) / 100 - 1)) < 0.01
    assert "scale is unknown" in stereo(f"-o {output} --range 0 31 --cloud c.ply")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o right.tif", "overwrite"),
        ("-o a.tif --preview ./left.png", "overwrite"),
        ("-o a.tif --confidence a.tif", "overwrite"),
        ("-o a.png", ".tif or .pfm"),
        ("-o a.tif --cloud a.las", ".ply"),
        ("-o a.tif --cloud absent/a.ply", "no folder"),
    ],
)
def test_outputs_are_checked_first(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cbir.CbirError, match=cause):
        stereo(arguments)
