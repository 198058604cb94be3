"""Our own decoder for JPEGs at an eighth of their size, against libjpeg."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from skimage import data

from cbir.errors import UnreadablePictureError
from cbir.images import decode, read_pillow
from cbir.images.jpeg_eighth import decode_eighth


def encoded(mode="RGB", **options):
    file = BytesIO()
    Image.fromarray(data.astronaut()[:203, :309]).convert(mode).save(file, "JPEG", **options)
    return file.getvalue()


def by_libjpeg(content):
    image = Image.open(BytesIO(content))
    image.draft(None, (1, 1))
    return np.asarray(image).astype(int)


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize(
    "options",
    [{"quality": 30}, {"quality": 100}, {"optimize": True}, {"restart_marker_blocks": 7}],
    ids=str,
)
def test_it_gives_the_pixels_of_libjpeg(subsampling, options):
    content = encoded(subsampling=subsampling, **options)
    change = np.abs(decode_eighth(content + b"a trailer") - by_libjpeg(content))
    assert change.max() <= 2 * (subsampling == 2) and change.mean() < 0.02


@pytest.mark.parametrize(
    "options", [{"progressive": True}, {"mode": "L"}, {"mode": "CMYK"}, {"keep_rgb": True}], ids=str
)
def test_other_kinds_are_left_to_libjpeg(options):
    assert decode_eighth(encoded(**options)) is None


@pytest.mark.parametrize("restarts", [0, 5])
def test_damage_is_left_to_libjpeg_or_read_as_it_would(restarts):
    content, random, read = encoded(restart_marker_blocks=restarts), np.random.default_rng(0), 0
    for attempt in range(400):
        damaged = bytearray(content)
        # Half of the attempts are on the tables.
        damaged[random.integers(20, len(content) if attempt % 2 else 620)] = random.integers(256)
        if (pixels := decode_eighth(bytes(damaged))) is not None and attempt % 2:
            read += 1
            assert np.median(np.abs(pixels - by_libjpeg(damaged))) == 0
        assert decode_eighth(content[: attempt * len(content) // 400]) is None
    assert 0 < read < 200


def test_decoding_uses_it_and_still_turns_and_refuses(monkeypatch):
    exif = Image.Exif()
    exif[0x112] = 6
    content = encoded(subsampling=1, exif=exif)
    expected = decode(content, 30).rgb
    monkeypatch.setattr(read_pillow, "SKIMMED_BYTES", range(1 << 20))
    with pytest.raises(UnreadablePictureError, match="truncated"):
        decode(content[: len(content) // 2], 30)
    monkeypatch.delattr("PIL.ImageFile.ImageFile.load")
    np.testing.assert_array_equal(decode(content, 30).rgb, expected)
