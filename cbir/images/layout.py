"""Find out what a file holds beyond one plain picture, and read any of it."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import BinaryIO, NamedTuple

from cbir.errors import MissingDecoderError, UnreadablePictureError
from cbir.images import ground, read_animation, read_pdf, read_video, tiles
from cbir.images.decoder import decode, reading, upright_srgb
from cbir.images.limits import Size
from cbir.images.metadata import read_metadata
from cbir.images.parts import Animation, Pages, Stretch, Tiles, animation_frames, read_page
from cbir.images.picture import Picture
from cbir.images.places import Layout, Part, Place, Refusal
from cbir.images.raster import target_size
from cbir.images.windows import read_window

PAGES_PER_PART = 16
#: A part starts at the key frame before it, which may be ten seconds back.
STRETCH_S = 30


class Tiling(NamedTuple):
    #: Or else the tiles are the smallest alone, and side by side, as on a map of classes.
    overlap: bool = True
    #: Cuts any picture that is larger, in place of the very large ones alone.
    side_px: int | None = None


INDEXED = Tiling()


def layout_of(file: BinaryIO, size: Size, key: bytes, tiling: Tiling = INDEXED) -> Layout | None:
    """None for an ordinary picture. No pixels are decoded, but for a video's first.

    `size` is the upright size of what `decode` gives, and `key` is unique to the content.
    """
    try:
        with reading(file) as format_name:
            if format_name == "video":
                return _of_video(file)
            if format_name == "PDF":
                with read_pdf.open_pdf(file) as document:
                    return Layout(Place(1), _page_parts(list(range(len(document)))))
            if format_name == "TIFF":
                return _of_tiff(file, size, key, tiling)
            if read_animation.is_animated(file, format_name):
                return Layout(Place(time_s=0.0), [Animation()])
            return None if format_name == "RAW" else _of_large(file, size, key, tiling)
    except MissingDecoderError:
        raise
    except UnreadablePictureError as error:
        return Layout(Place(), [Refusal(f"only its first picture can be read: {error}")])


def _of_video(file: BinaryIO) -> Layout:
    with read_video.open_video(file) as video:
        poster_s = video.frame_at(None)[0]
        starts = [STRETCH_S * n for n in range(max(round(video.duration_s / STRETCH_S), 1))]
    # The last is open, as a header may understate the length.
    spans = zip(starts, [*starts[1:], math.inf], strict=True)
    return Layout(Place(time_s=poster_s), [Stretch(*span, poster_s) for span in spans])


def _page_parts(directories: list[int]) -> list[Part]:
    pages = list(enumerate(directories, 1))
    return [Pages(pages[at : at + PAGES_PER_PART]) for at in range(1, len(pages), PAGES_PER_PART)]


def _of_tiff(file: BinaryIO, size: Size, key: bytes, tiling: Tiling) -> Layout | None:
    from cbir.images import read_tiff

    with read_tiff.open_tiff(file) as tiff:
        nearby = read_tiff.nearby_pages(tiff)
        if read_tiff.is_raw(nearby):
            return None
        full, pages = read_tiff.full_page(nearby), _page_parts(read_tiff.page_directories(tiff))
        is_map, georeference = bool(full.is_geotiff), None
        if is_map and ground.is_installed() and read_tiff.orientation_of(full) == 1:
            with suppress(Exception):  # Damaged tags do not spoil the pixels.
                georeference = ground.Georeference.of(full)
    page = 1 if pages else None
    large = _of_large(file, size, key, tiling, page, georeference, is_map, full.is_tiled)
    if not (large or pages or is_map):
        return None
    layout = large or Layout(Place(page), [])
    return replace(
        layout,
        parts=[*pages, *layout.parts],
        footprint=georeference.footprint((0, 0, *size)) if georeference else None,
        lacks=ground.EXTRA if is_map and not ground.is_installed() else None,
    )


def _of_large(
    file: BinaryIO,
    size: Size,
    key: bytes,
    tiling: Tiling,
    page: int | None = None,
    georeference: ground.Georeference | None = None,
    is_map: bool = False,
    is_tiled: bool = False,
) -> Layout | None:
    smallest = partial(tiles.smallest_tile_px, size, is_map=is_map, is_tiled=is_tiled)
    overlap, side_px = tiling
    # Only a picture that might be tiled is worth a look at its EXIF.
    if not side_px and smallest(has_camera=False):
        side_px = smallest(has_camera=read_metadata(file).focal_mm is not None)
    if not side_px or side_px > min(size):
        return None
    sides = tiles.tile_sides(size, side_px) if overlap else [side_px]
    parts: list[Part] = [
        Tiles(size, key, page, georeference, side, *block)
        for side in sides
        for block in tiles.blocks(size, side, side // 2 if overlap else side)
    ]
    return Layout(Place(page, None, (0, 0, *size)), parts)


def read_place(file: BinaryIO, size: Size, key: bytes, place: Place, long_side_px: int) -> Picture:
    """One item, or any box of the first picture. `size` and `key` are as for `layout_of`."""
    if place.box and place.box != (0, 0, *size):
        return read_window(file, size, place.box, long_side_px, key)
    with reading(file) as format_name:
        if format_name == "video":
            sizing = partial(target_size, long_side_px=long_side_px)
            return upright_srgb(read_video.read(file, sizing, place.time_s))
        if place.page and place.page > 1:
            directory = _directories(file)[place.page - 1] if format_name == "TIFF" else 0
            return read_page(file, place.page, directory, long_side_px)
        if place.time_s:
            return next(p for at, p in animation_frames(file, long_side_px) if at >= place.time_s)
    return decode(file, long_side_px)


def _directories(file: BinaryIO) -> list[int]:
    from cbir.images import read_tiff

    with read_tiff.open_tiff(file) as tiff:
        is_raw = read_tiff.is_raw(read_tiff.nearby_pages(tiff))
        return [] if is_raw else read_tiff.page_directories(tiff)
