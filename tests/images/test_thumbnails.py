import numpy as np
import pytest

from cbir.images import Picture, contact_sheet, decode, thumbnail


def plain(width, height, colour):
    return Picture(np.full((height, width, 3), colour, np.uint8))


@pytest.mark.parametrize(
    ("size", "expected"), [((400, 300), (256, 192)), ((20, 30), (20, 30)), ((1, 900), (1, 256))]
)
def test_thumbnail_is_small_and_never_enlarged(size, expected):
    small = decode(thumbnail(plain(*size, (200, 100, 0))))
    assert small.original_size == expected
    np.testing.assert_allclose(small.rgb[0, 0], (200, 100, 0), atol=3)


def test_contact_sheet_keeps_the_order_and_takes_any_caption():
    captions = ["caf\udce9\n\0.jpg", "写真" * 500, ""]
    tiles = [thumbnail(plain(256, 256, colour)) for colour in 255 * np.eye(3)]
    sheet = decode(contact_sheet(list(zip(tiles, captions, strict=True))))
    assert sheet.rgb[[100, 100, 400], [100, 400, 100]].argmax(axis=1).tolist() == [0, 1, 2]


def test_empty_contact_sheet():
    assert decode(contact_sheet([])).width > 0
