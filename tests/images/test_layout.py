"""Pages, frames and tiles, from files to pictures."""

import io
import os
import sys
import zlib

import numpy as np
import pytest
import tifffile
from documents import on_ground, scene, write_map, write_pages, write_soundtrack, write_video
from PIL import Image

from cbir.errors import MissingDecoderError, UnreadablePictureError
from cbir.images import decode, read_pdf, read_tiff, read_video, tiles
from cbir.images.layout import layout_of, read_place
from cbir.images.places import Place, centre

SCENES = [scene(seed) for seed in range(4)]


def opened(path):
    """The first arguments of `layout_of` and `read_place`."""
    return io.BytesIO(path.read_bytes()), decode(path, 64).original_size, os.fsencode(path)


def items_of(path):
    file, size, key = opened(path)
    layout = layout_of(file, size, key)
    return layout, [item for part in layout.parts for item in part.read(file, 400)]


def which(picture):
    rgb = picture.resized(192, 128).rgb.astype(int)
    errors = [np.abs(rgb - known).mean() for known in SCENES]
    assert min(errors) < 12
    return int(np.argmin(errors))


@pytest.mark.parametrize("suffix", ["jpg", "png", "gif", "webp", "tif"])
def test_an_ordinary_picture_has_no_layout(tmp_path, suffix):
    Image.fromarray(SCENES[0]).save(path := tmp_path / f"one.{suffix}")
    assert layout_of(*opened(path)) is None


@pytest.mark.parametrize("suffix", ["tif", "pdf"])
def test_every_page_is_an_item(tmp_path, suffix):
    pages = [*SCENES[:2], SCENES[3], SCENES[2]]
    layout, items = items_of(path := write_pages(tmp_path / f"scan.{suffix}", pages))
    assert (layout.first, which(decode(path))) == (Place(1), 0)
    assert [(item.place.page, which(item.picture)) for item in items] == [(2, 1), (3, 3), (4, 2)]
    assert which(read_place(*opened(path), Place(4), 400)) == 2


def test_overviews_are_no_pages_even_if_unmarked(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "slide.tif") as tiff:
        tiff.write(SCENES[0], tile=(32, 32))
        tiff.write(SCENES[0][::2, ::2])
        tiff.write(SCENES[0][::4, ::4], subfiletype=1)
        tiff.write(SCENES[1])
    assert [(item.place.page, which(item.picture)) for item in items_of(path)[1]] == [(2, 1)]


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "avif"])
def test_an_animation_has_an_item_for_each_shot(tmp_path, suffix):
    frames = [SCENES[0], SCENES[1], np.roll(SCENES[1], 1, axis=1), SCENES[2]]
    layout, items = items_of(path := write_pages(tmp_path / f"a.{suffix}", frames, duration=100))
    assert layout.first == Place(time_s=0)
    assert [(item.place.time_s, which(item.picture)) for item in items] == [(0.1, 1), (0.3, 2)]
    assert which(read_place(*opened(path), Place(time_s=0.3), 400)) == 2


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("mp4", "libx264"), ("mkv", "mpeg4"), ("avi", "mpeg4"), ("ts", "mpeg2video"), ("flv", "flv")],
)
def test_a_video_has_a_frame_for_each_shot_and_every_two_seconds(tmp_path, suffix, codec):
    lengths = [3, 0.6, 41.4, 2]
    path = write_video(tmp_path / f"v.{suffix}", [*zip(SCENES, lengths, strict=True)], codec=codec)
    layout, items = items_of(path)
    times = [item.place.time_s for item in items]
    assert len(layout.parts) == 2
    assert np.diff([0, *times, 47]).max() <= 2.5
    assert len(times) < 30
    shown = np.searchsorted(np.cumsum(lengths), np.add(times, 0.01)).tolist()
    assert [which(item.picture) for item in items] == shown
    assert set(shown) == {0, 1, 2, 3}
    assert which(read_place(*opened(path), items[-1].place, 400)) == 3


@pytest.mark.parametrize("turn", [90, 180, -90])
def test_a_video_is_upright(tmp_path, turn):
    path = write_video(tmp_path / "v.mp4", [(np.rot90(SCENES[1], -turn // 90), 1)], turn=turn)
    assert decode(path).original_size == (192, 128)
    assert which(decode(path)) == which(items_of(path)[1][0].picture) == 1


def test_a_video_says_when_and_where(tmp_path):
    tags = {"creation_time": "2021-06-05T10:20:30Z", "location": "+48.8577-002.2950/"}
    path = write_video(tmp_path / "v.mp4", [(SCENES[0], 1)], **tags)
    with read_video.open_video(opened(path)[0]) as video:
        taken, *position = video.recorded()
    assert taken.isoformat() == "2021-06-05T10:20:30+00:00"
    assert position == pytest.approx([48.8577, -2.295], abs=1e-3)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi", "d.pdf"])
def test_a_truncated_file_says_so(tmp_path, name):
    path = tmp_path / name
    write_pages(path, SCENES) if "pdf" in name else write_video(path, [(s, 1) for s in SCENES])
    with pytest.raises(UnreadablePictureError, match="truncated"):
        decode(path.read_bytes()[: path.stat().st_size // 2])


def test_encrypted_and_soundtrack_only_files_say_so(tmp_path):
    with pytest.raises(UnreadablePictureError, match="only a soundtrack"):
        decode(write_soundtrack(tmp_path / "sound.mp4"))
    keys = {"encryption_key": "01" * 16, "encryption_kid": "02" * 16}
    options = {"encryption_scheme": "cenc-aes-ctr", **keys}
    with pytest.raises(UnreadablePictureError, match="encrypted"):
        decode(write_video(tmp_path / "v.mp4", [(SCENES[0], 1)], options=options))
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P -1/O(%s)/U(%s)>>/Root" % (b"o" * 32, b"u" * 32)
    with pytest.raises(UnreadablePictureError, match="encrypted"):
        decode(write_pages(tmp_path / "d.pdf", SCENES).read_bytes().replace(b"/Root", lock))


def test_limits_on_pages_and_length(tmp_path, monkeypatch):
    for module in (read_pdf, read_tiff):
        monkeypatch.setattr(module, "MAX_PAGES", 3)
    monkeypatch.setattr(read_video, "MAX_VIDEO_HOURS", 0)
    with pytest.raises(UnreadablePictureError, match="limit of 3 pages"):
        decode(write_pages(tmp_path / "d.pdf", SCENES))
    with pytest.raises(UnreadablePictureError, match=r"only its first .* limit of 3 pages"):
        items_of(write_pages(tmp_path / "d.tif", SCENES))
    with pytest.raises(UnreadablePictureError, match="limit of 0 hours"):
        decode(write_video(tmp_path / "v.mp4", [(SCENES[0], 1)]))


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    paths = (
        write_pages(tmp_path / "d.pdf", SCENES),
        write_video(tmp_path / "v.mp4", [(SCENES[0], 1)]),
    )
    for module, path in zip(("pypdfium2", "av"), paths, strict=True):
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(MissingDecoderError, match="pip install"):
            decode(path)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"tile": (32, 48), "compression": "zlib"},
        {"rowsperstrip": 7, "compression": "zlib", "planarconfig": "separate"},
    ],
)
def test_a_window_is_that_part_of_the_upright_picture(tmp_path, orientation, storage):
    pixels = np.moveaxis(SCENES[0], 2, 0) if "planarconfig" in storage else SCENES[0]
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite(
        path := tmp_path / "w.tif", pixels, photometric="rgb", extratags=tags, **storage
    )
    window = read_place(*opened(path), Place(box=(11, 30, 100, 70)), 400)
    assert np.array_equal(window.rgb, decode(path).rgb[30:100, 11:111])


def test_a_reduced_window_comes_from_an_overview(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "pyramid.tif") as tiff:
        tiff.write(np.zeros((256, 384, 3), np.uint8), tile=(64, 64))
        tiff.write(SCENES[1], tile=(64, 64), subfiletype=1)
    window = read_place(*opened(path), Place(box=(100, 40, 200, 100)), 100)
    assert np.array_equal(window.rgb, SCENES[1][20:70, 50:150])


def test_all_windows_of_measurements_are_scaled_alike(tmp_path):
    heights = np.tile(np.linspace(2000, 3000, 512, dtype=np.float32), (300, 1))
    path = write_map(tmp_path / "dem.tif", heights, compression="zlib")
    low, high = (read_place(*opened(path), Place(box=(x, 0, 50, 50)), 50) for x in (0, 460))
    assert low.rgb.max() < 40 < 215 < high.rgb.min()


def test_a_map_is_tiled_at_several_scales_without_its_empty_tiles(tmp_path):
    pixels = scene(0, 1100, 600)
    pixels[:, :400] = 0
    layout, items = items_of(write_map(tmp_path / "map.tif", pixels))
    assert layout.first.box == (0, 0, 1100, 600)
    boxes = [item.place.box for item in items]
    assert {box[2] for box in boxes} == {256, 512}
    assert {box[0] for box in boxes if box[2] == 256} == {256, 384, 512, 640, 768, 844}
    last = items[-1]
    assert np.array_equal(last.picture.rgb, pixels[344:, 844:])
    assert centre(last.footprint) == pytest.approx(on_ground(972, 472), abs=1e-6)


def test_the_gigapixel_limit_spares_a_tiff_in_tiles(tmp_path):
    def sparse():
        yield from [b""] * (40 * 40 - 1)
        yield zlib.compress(scene(0, 1024, 1024)[..., 0].tobytes())

    shape, path = (40_960, 40_960), tmp_path / "huge.tif"
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(sparse(), shape=shape, dtype=np.uint8, tile=(1024, 1024), compression="zlib")
        tiff.write(np.zeros((640, 640), np.uint8), subfiletype=1)
    corner = read_place(*opened(path), Place(box=(40_704, 40_704, 256, 256)), 400)
    assert np.array_equal(corner.rgb[..., 0], scene(0, 1024, 1024)[768:, 768:, 0])
    absent = read_place(*opened(path), Place(box=(0, 0, 20_000, 40_960)), 1024)
    assert (absent.rgb.shape, absent.rgb.max()) == ((1024, 500, 3), 0)
    with pytest.raises(UnreadablePictureError, match="1 gigapixel"):
        decode(path)


@pytest.mark.parametrize(
    ("size", "traits", "side"),
    [
        ((8160, 6144), "", None),
        ((16320, 12240), "has_camera", None),
        ((8000, 8000), "", 512),
        ((5000, 4000), "is_tiled", 512),
        ((16000, 3600), "has_camera", 900),
        ((20000, 40), "", None),
        ((1024, 1024), "is_map", None),
        ((1500, 1500), "is_map", 256),
    ],
)
def test_only_what_is_far_beyond_a_camera_frame_is_tiled(size, traits, side):
    flags = {name: name in traits for name in ("is_map", "is_tiled", "has_camera")}
    assert tiles.smallest_tile_px(size, **flags) == side


@pytest.mark.parametrize("group_bytes", [read_video.GROUP_BYTES, 2000])
def test_a_shot_between_two_key_frames_is_found(tmp_path, monkeypatch, group_bytes):
    monkeypatch.setattr(read_video, "GROUP_BYTES", group_bytes)
    shots = [*zip(SCENES, (2.6, 0.5, 0.5, 3), strict=True)]
    fixed = {"x264-params": "keyint=20:scenecut=0"}
    path = write_video(tmp_path / "v.mp4", shots, codec="libx264", encoding=fixed)
    assert {which(item.picture) for item in items_of(path)[1]} == {0, 1, 2, 3}


def test_a_video_of_over_four_gigabytes_that_was_cut_short_says_so():
    start = b"\0\0\0\x10ftypisom\0\0\0\0" + b"\0\0\0\1mdat" + (5 << 30).to_bytes(8)
    with pytest.raises(UnreadablePictureError, match="truncated"):
        decode(start + bytes(100))
