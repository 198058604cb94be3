import io
from datetime import datetime, timedelta, timezone

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from cbir.images.metadata import Metadata, read_metadata

MAIN = {Base.Make: "Acme ", Base.Model: "Kite 2"}
PHOTO = {
    Base.DateTimeOriginal: "2020:02:29 13:14:15",
    Base.OffsetTimeOriginal: "-03:00",
    Base.FocalLength: 4.5,
    Base.FocalLengthIn35mmFilm: 24,
}
PLACE = {
    GPS.GPSLatitudeRef: "S",
    GPS.GPSLatitude: (33, 30, 0),
    GPS.GPSLongitudeRef: "W",
    GPS.GPSLongitude: (70, 15, 0),
    GPS.GPSAltitudeRef: b"\1",
    GPS.GPSAltitude: 12.5,
}
TAKEN = datetime(2020, 2, 29, 13, 14, 15, tzinfo=timezone(timedelta(hours=-3)))


def saved(kind="JPEG", main=MAIN, photo=PHOTO, gps=PLACE):
    exif, file, image = Image.Exif(), io.BytesIO(), Image.new("RGB", (64, 48))
    exif.update({**main, IFD.Exif: photo, IFD.GPSInfo: gps})
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(file, exif=exif.tobytes())
    else:
        image.save(file, kind, exif=exif.tobytes())
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "HEIF"])
def test_every_container(kind):
    expected = Metadata(TAKEN, "Acme", "Kite 2", 4.5, 24, 1, -33.5, -70.25, -12.5)
    assert read_metadata(saved(kind)) == expected


@pytest.mark.parametrize("bigtiff", [False, True])
def test_a_tiff_of_five_bands(bigtiff, tmp_path):
    tags = [(Base.Make, "s", 0, "Acme"), (Base.Orientation, "H", 1, 6)]
    bands = np.zeros((8, 8, 5), np.float32)
    tifffile.imwrite(tmp_path / "a", bands, planarconfig="contig", extratags=tags, bigtiff=bigtiff)
    assert read_metadata(tmp_path / "a") == Metadata(make="Acme", orientation=6)


def test_the_focal_length_follows_from_the_sensor_and_survives_resizing():
    sensor = {
        Base.FocalLength: 6.0,
        Base.ExifImageWidth: 4000,
        Base.ExifImageHeight: 3000,
        Base.FocalPlaneXResolution: 5000.0,
        Base.FocalPlaneResolutionUnit: 3,
    }
    assert read_metadata(saved(photo=sensor)).focal_px((1600, 1200)) == pytest.approx(1200)
    assert Metadata(focal_mm=6).focal_px((1600, 1200)) is None


@pytest.mark.parametrize("latitude", [(0, 0, 0), (91, 0, 0), (IFDRational(1, 0), 0, 0)])
def test_values_that_make_no_sense_are_absent(latitude):
    main = {Base.Make: "\0\0", Base.Orientation: 77}
    photo = {Base.DateTimeOriginal: "0000:00:00 00:00:00", Base.FocalLength: IFDRational(0, 0)}
    gps = {GPS.GPSLatitude: latitude, GPS.GPSLongitude: (0, 0, 0), GPS.GPSAltitude: 5}
    assert read_metadata(saved("JPEG", main, photo, gps)) == Metadata()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_damage_never_raises(kind):
    random, whole = np.random.default_rng(0), np.frombuffer(saved(kind), np.uint8)
    for _ in range(100):
        damaged = whole.copy()
        damaged[random.integers(0, min(len(whole), 400), 6)] = random.integers(0, 256, 6)
        assert read_metadata(damaged[: random.integers(1000)].tobytes()).orientation in range(1, 9)
    assert read_metadata(b"") == Metadata()
