"""The names and the contents of XMP and Takeout sidecars."""

import json
from datetime import UTC, datetime
from io import BytesIO

import pytest
from annotating import bag, xmp

from cbir.errors import UnreadablePictureError
from cbir.images.annotations import Annotations, DateKind
from cbir.images.sidecars import SidecarNames, is_sidecar, read_sidecar

LONG = "Screenshot_20200101-101010_A very long name of an app"


def read(content, name=b"a.xmp"):
    content = content.encode() if isinstance(content, str) else content
    return read_sidecar(name, BytesIO(content)).annotations


@pytest.mark.parametrize(
    ("picture", "own", "foreign"),
    [
        ("a.jpg", ["a.jpg.xmp", "a.xmp", "a.jpg.json"], ["a.png.xmp", "a.json", "ab.xmp"]),
        ("a.CR2", ["a.cr2.XMP", "a.XMP"], ["a.jpg.xmp"]),
        ("a.jpg", ["a.xmp"], ["A.xmp"]),
        ("a.jpg.png", [], ["a.jpg.xmp"]),
        ("e\u0301.jpg", ["\xe9.xmp"], []),
        ("a.jpg", ["a.jpg.supplemental-metadata.json"], ["a.jpg.supplemental-metadata(1).json"]),
        ("a(1).jpg", ["a.jpg.supplemental-metadata(1).json"], ["a.jpg.supplemental-metadata.json"]),
        ("a(1).jpg", ["a(1).jpg.json"], ["a.jpg(1).json"]),
        ("a(2).jpg", [], ["a.jpg.json", "a.jpg(1).json"]),
        ("a-edited.jpg", ["a.jpg.json"], ["a.xmp"]),
        (
            "PXL_20230101_101010123.MP.jpg",
            ["PXL_20230101_101010123.MP.jpg.supplemental-met.json"],
            [],
        ),
        (f"{LONG}.jpg", [f"{LONG[:46]}.json"], [f"{LONG[:46]}(1).json"]),
        (f"{LONG}(1).jpg", [f"{LONG[:46]}(1).json"], [f"{LONG[:46]}.json"]),
    ],
)
def test_sidecars_are_found_by_name(picture, own, foreign):
    names = SidecarNames(name.encode() for name in [*foreign, *own, picture])
    assert [name.decode() for name in names.of(picture.encode())] == own


def test_other_files_are_no_sidecars():
    assert not any(map(is_sidecar, [b"/a/0001.json", b"/a/package.lock.json", b"/a/b.jpg"]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_xmp_is_read_in_any_encoding(encoding):
    packet = '\n<?xml version="1.0" encoding="UTF-8"?>' + xmp(
        bag("lr:hierarchicalSubject", "Saisons | Été")
        + bag("digiKam:TagsList", "Saisons/Été", "B"),
        'xmp:Rating="4" exif:GPSLatitude="33,30S" exif:GPSLongitude="70,15,36W" '
        'exif:DateTimeOriginal="2016:01:28 12:00:00.000" xmp:CreateDate="2020"',
    )
    taken = datetime(2016, 1, 28, 12)
    expected = Annotations(taken, DateKind.CAPTURED, -33.5, -70.26, 4, ("Saisons/Été", "B"))
    assert read(packet.encode(encoding)) == expected


def test_nonsense_and_the_metadata_of_ingredients_are_left_out():
    inner = '<rdf:Description xmp:Rating="5" xmp:CreateDate="1999"/>'
    odd = 'xmp:Rating="99" exif:GPSLatitude="1.2.3N" photoshop:DateCreated="0000-00-00"'
    assert read(xmp(bag("xmp:Pantry", inner), odd)) == read(b"") == Annotations()
    assert read(xmp("", 'xmp:ModifyDate="2020-01-01"')).taken is None
    assert read(xmp("", 'photoshop:DateCreated="1962-06"')).taken == datetime(1962, 6, 1)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        (b"a.xmp", xmp("")[:-20], "XML is damaged"),
        (
            b"a.xmp",
            '<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><a>&c;</a>',
            "document type",
        ),
        (b"a.xmp", b" " * (17 << 20), "limit of 16 MB"),
        (b"a.xmp", bytes(range(256)), "damaged"),
        (b"a.jpg.json", '{"title": ', "JSON is damaged"),
        (b"a.jpg.json", "[" * 100_000, "JSON is damaged"),
    ],
    ids=range(6),
)
def test_a_bad_sidecar_is_refused_with_its_cause(name, content, reason):
    with pytest.raises(UnreadablePictureError, match=reason):
        read(content, name)


def test_takeout_gives_a_date_a_place_and_people():
    record = {
        "photoTakenTime": {"timestamp": "-86400"},
        "geoData": {"latitude": 0.0, "longitude": 0.0},
        "geoDataExif": {"latitude": 59.91, "longitude": 10.75},
        "people": [{"name": "Grandmother"}],
    }
    taken = datetime(1969, 12, 31, tzinfo=UTC)
    expected = Annotations(taken, DateKind.UNIVERSAL, 59.91, 10.75, None, ("People/Grandmother",))
    assert read(json.dumps(record), b"a.jpg.json") == expected
    for other in ("[1]", "3", '{"geoData": {"latitude": NaN, "longitude": 1}, "people": 2}'):
        found = read(other, b"a.jpg.json")
        assert (found.taken, found.latitude, found.keywords) == (None, None, ())


def test_the_better_date_wins():
    camera = Annotations(datetime(2011, 12, 31, 22), DateKind.CAPTURED)
    same_moment = Annotations(datetime(2012, 1, 1, 6, tzinfo=UTC), DateKind.UNIVERSAL)
    corrected = Annotations(datetime(1980, 1, 1, tzinfo=UTC), DateKind.UNIVERSAL)
    scanned = Annotations(datetime(2020, 1, 1), DateKind.DIGITISED)
    assert same_moment.over(camera) == scanned.over(camera) == camera
    assert corrected.over(camera) == corrected
