"""A file is a `copy` only if removing it loses nothing."""

import io
import random

import cv2
import numpy as np
import pytest
import tifffile
from annotating import bag, xmp
from duplicating import camera, decoded, encoded, invoice, photo, relations, written
from PIL import Image, ImageOps, PngImagePlugin

from cbir.curation.duplicates.originals import Original
from cbir.curation.duplicates.placement import SAME_FRAME
from cbir.curation.duplicates.quantisation import MEAN_ROUNDING, ROUNDING, unexplained
from cbir.curation.duplicates.verdicts import judge
from cbir.images.stored_pages import turned

SUBSAMPLINGS = ["4:4:4", "4:2:2", "4:2:0"]
SAVED = {
    "rough": lambda p: encoded(p, quality=35),
    "full chroma": lambda p: encoded(p, quality=95, subsampling=0),
    "lossless": lambda p: encoded(p, "PNG"),
    "webp": lambda p: encoded(p, "WEBP", quality=85),
    "half": lambda p: encoded(p.reduce(2), quality=80),
    "lanczos": lambda p: encoded(p.resize((p.width * 2 // 3, p.height * 2 // 3), 1), "PNG"),
    "squeezed": lambda p: encoded(p.resize((224, 224))),
    "enlarged": lambda p: encoded(p.reduce(2).resize((p.width * 4 // 3, p.height * 4 // 3))),
}


def is_promised(first, second):
    return "copy" in (relations(first, second) or ())


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("picture", [photo(), invoice()], ids=["photo", "invoice"])
def test_a_picture_saved_again_is_a_copy_and_its_original_is_not(picture, how):
    original = encoded(picture, quality=90, exif=camera())
    assert relations(original, SAVED[how](decoded(original))) == ("edit", "copy")


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("size", [12, 20])
@pytest.mark.parametrize("total", ["134.20", "184.26"])
def test_one_digit_makes_another_page(how, size, total):
    found = relations(encoded(invoice(size=size), "PNG"), SAVED[how](invoice(total, size)))
    assert found is None or (how, found) == ("enlarged", ("edit", "edit"))


@pytest.mark.parametrize("how", SAVED)
def test_one_digit_on_a_photograph_or_its_colour_is_a_difference(how):
    first, digit, colour = (
        written(photo("rocket"), (20, 20), text, 20, ink)
        for text, ink in (
            ("10:38", (230, 130, 130)),
            ("10:33", (230, 130, 130)),
            ("10:38", (90, 205, 110)),
        )
    )
    assert not any(
        is_promised(encoded(first, "PNG"), SAVED[how](other)) for other in (digit, colour)
    )


@pytest.mark.parametrize("form", ["JPEG", "WEBP", "AVIF"])
@pytest.mark.parametrize("ink", ["red", "#ff8000", "green", "faint"])
def test_a_small_digit_on_a_photograph_is_a_difference_however_it_is_saved(form, ink):
    chance, scene = random.Random(form + ink), photo().crop((100, 60, 260, 170))
    for _ in range(20 if form == "JPEG" else 4):
        at, size = (chance.randrange(100), chance.randrange(90)), chance.choice([11, 14])
        colour = tuple(level + 35 for level in scene.getpixel(at)) if ink == "faint" else ink
        first, other = (written(scene, at, f"'98 7 1{digit}", size, colour) for digit in "83")
        small = chance.choice([scene.size, (120, 82), (80, 55)])
        coding = {"quality": chance.randint(60, 90), "subsampling": chance.choice(SUBSAMPLINGS)}
        same, changed = (encoded(p.resize(small), form, **coding) for p in (first, other))
        assert is_promised(encoded(first, "PNG"), same) or form != "JPEG"
        assert changed == same or not is_promised(encoded(first, "PNG"), changed)


@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
def test_another_programs_rounding_leaves_a_copy_but_hides_no_red_digit(subsampling):
    def reduced(picture):
        bands = [np.asarray(band.convert("F").resize((273, 187), 1)) for band in picture.split()]
        pixels = np.dstack(bands).clip(0, 255).round().astype(np.uint8)
        return encoded(Image.fromarray(pixels), quality=85, subsampling=subsampling)

    first, other = (written(photo("rocket"), (20, 200), t, 11, "red") for t in ("7 18", "7 13"))
    assert relations(encoded(first, "PNG"), reduced(first)) == ("edit", "copy")
    assert not is_promised(encoded(first, "PNG"), reduced(other))


@pytest.mark.parametrize("form", ["WEBP", "AVIF"])
def test_a_coding_that_could_hide_a_digit_is_an_edit_and_not_the_best(form):
    small = encoded(photo("rocket").reduce(2), form, quality=85)
    verdict = judge(Original(encoded(photo("rocket"), "PNG")), Original(small), SAME_FRAME)
    assert (verdict.merit, verdict.roles[1].relation) == (1, "edit")
    assert "could hide a small change" in verdict.roles[1].reason


@pytest.mark.parametrize(
    ("form", "quality"), [("JPEG", 70), ("JPEG", 95), ("WEBP", 80), ("PNG", 0)]
)
@pytest.mark.parametrize("dimmed", [1, 20, 255])
def test_two_exposures_of_a_still_scene_are_not_copies(form, quality, dimmed):
    scene = np.asarray(photo()) // dimmed + 6.0
    grains = np.random.default_rng(0).normal(0, 2, (2, *scene.shape[:2], 1))
    shots = (Image.fromarray((scene + grain).clip(0, 255).astype(np.uint8)) for grain in grains)
    assert not is_promised(*(encoded(shot, form, quality=quality) for shot in shots))


@pytest.mark.parametrize("quality", [60, 75, 85])
def test_another_exposure_is_no_copy_at_a_lower_quality(quality):
    scene = np.asarray(decoded(encoded(photo().reduce(2).resize((363, 250)), "PNG")), float)
    grains = np.random.default_rng(0).normal(0, 1.5, (2, *scene.shape[:2], 1))
    first, second = (Image.fromarray((scene + g).clip(0, 255).astype(np.uint8)) for g in grains)
    assert not is_promised(encoded(first, quality=95), encoded(second, quality=quality))


def test_the_time_of_saving_is_no_loss():
    (resaved := camera())[0x0132] = "2024:01:01 10:00:00"
    original = encoded(photo(), exif=camera(), quality=92)
    assert relations(original, encoded(decoded(original).reduce(2), exif=resaved))[1] == "copy"


def test_blank_pages_and_masks_must_be_equal_to_the_last_level():
    white, mask = Image.new("L", (90, 60), 255), np.zeros((60, 90), np.uint8)
    assert not is_promised(encoded(white), encoded(white.reduce(2)))
    assert not is_promised(encoded(white), encoded(white.point(lambda level: 254)))
    (other := mask.copy())[5, 5] = 1
    assert not is_promised(*(encoded(Image.fromarray(m), "PNG") for m in (mask, other)))


def test_transparency_counts_and_so_does_what_it_hides():
    def clear(picture, level):
        (copy := picture.convert("RGBA")).putalpha(
            written(Image.new("L", copy.size, 255), (9, 9), "8", 40, level)
        )
        return copy

    first = encoded(clear(photo(), 0), "PNG")
    assert relations(first, encoded(clear(photo(), 0), "TIFF")) == ("copy", "copy")
    hidden = written(photo(), (9, 9), "8", 40, "red")
    for other in (clear(photo(), 9), photo(), clear(hidden, 0)):
        assert not is_promised(first, encoded(other, "PNG"))


@pytest.mark.parametrize("channels", [1, 3])
def test_the_low_bits_of_deep_samples_count(channels):
    deep = np.asarray(photo())[..., :channels].astype(np.uint16) * 256
    (other := deep.copy())[9, 9] += 1
    first, second = (cv2.imencode(".png", samples)[1].tobytes() for samples in (deep, other))
    assert not is_promised(first, second)
    packed = cv2.imencode(".png", deep, [cv2.IMWRITE_PNG_COMPRESSION, 9])[1].tobytes()
    assert relations(first, packed) == ("copy", "copy")
    shallow = cv2.imencode(".png", (deep >> 8).astype(np.uint8))[1].tobytes()
    assert relations(first, shallow)[0] == "edit"


def test_a_fifth_band_and_a_georeference_count():
    def tiff(samples, **options):
        tifffile.imwrite(
            file := io.BytesIO(),
            samples,
            photometric="minisblack",
            planarconfig="contig",
            metadata=None,
            **options,
        )
        return file.getvalue()

    bands = np.asarray(photo())[..., [0, 1, 2, 0, 1]]
    (other := bands.copy())[9, 9, 4] ^= 1
    assert not is_promised(tiff(bands), tiff(other))
    placed = tiff(bands, extratags=[(33922, "d", 6, (0, 0, 0, 500, 600, 0))])
    assert relations(placed, tiff(bands, compression="zlib")) == ("edit", "copy")


@pytest.mark.parametrize("form", ["TIFF", "GIF", "PNG", "WEBP"])
def test_every_page_and_frame_counts(form):
    def book(*pages, **options):
        first = photo().reduce(2)
        return encoded(first, form, save_all=True, append_images=pages, lossless=True, **options)

    whole = book(invoice().resize((182, 125)), last := written(photo().reduce(2), (9, 9), "18"))
    second = invoice().resize((182, 125))
    assert relations(whole, book(second, last, dpi=(9, 9), loop=0)) == ("copy", "copy")
    assert relations(whole, book(second, written(photo().reduce(2), (9, 9), "13"))) is None
    assert relations(whole, book(second)) is None
    assert relations(whole, book()) is None


def _with_text():
    (text := PngImagePlugin.PngInfo()).add_text("parameters", "a lighthouse at dusk")
    return text


@pytest.mark.parametrize(
    "options",
    [
        {"exif": camera()},
        {"exif": camera(gps=48)},
        {"xmp": xmp(bag("dc:subject", "Harbour")).encode()},
        {"xmp": xmp(attributes='xmp:Rating="5"').encode()},
        {"comment": "Grandmother, 1962"},
        {"form": "PNG", "pnginfo": _with_text()},
    ],
)
def test_a_smaller_file_that_says_more_is_no_copy(options):
    assert relations(encoded(photo(), "PNG"), encoded(photo().reduce(2), **options)) == (
        "edit",
        "edit",
    )


def test_another_place_or_an_attached_video_is_not_lost():
    here, there = (encoded(photo(), exif=camera(gps=degrees)) for degrees in (48, 49))
    assert relations(here, there) == ("edit", "edit")
    assert relations(here, here + b"\0\0\0\x18ftypmp42") == ("copy", "edit")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_copy_may_be_stored_turned(orientation):
    (exif := Image.Exif())[0x0112] = orientation
    stored = Image.fromarray(turned(np.asarray(photo()), orientation, back=True))
    content = encoded(stored, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert np.array_equal(turned(np.asarray(decoded(content)), orientation), upright)
    assert relations(encoded(photo(), "PNG"), content) == ("edit", "copy")


def test_the_unexplained_is_the_distance_to_the_quantisation_cell():
    first, second = np.random.default_rng(0).integers(20, 230, (2, 8, 8), dtype=np.uint8)
    steps = np.arange(64, dtype=np.float32).reshape(8, 8) + 2
    gaps = np.abs(cv2.dct(first - second.astype(np.float32))) - steps / 2 - ROUNDING
    gaps[0, 0] -= MEAN_ROUNDING
    excess, detail, _ = unexplained(first, second, steps)
    assert excess.item() == pytest.approx(np.linalg.norm(gaps.clip(0)), rel=1e-4)
    assert detail.item() == pytest.approx(8 * first.std(), rel=1e-4)
