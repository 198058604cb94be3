"""TIFF, a strip or a row of tiles at a time, from the smallest overview that is large enough."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags

from cbir.errors import UnreadablePictureError
from cbir.images import read_raw
from cbir.images.codecs import tifffile
from cbir.images.limits import Size, check_size, reserve
from cbir.images.raster import (
    BAND_PIXELS,
    Raster,
    Sizing,
    band_rows,
    read_rows,
    same_shape,
    split,
)
from cbir.images.samples import Samples, render, render_bytes

#: tifffile's page, whose attributes have types too loose to check.
Page = Any
Photometric = tifffile.PHOTOMETRIC

#: Overviews and sensor data come early, so a stack of many pages need not be walked to its end.
MAX_PAGES = 32
_SENSOR_PHOTOMETRICS = {Photometric.CFA, Photometric.LINEAR_RAW}
#: Sony, Epson, Samsung (two), Nikon, Kodak and Pentax.
_SENSOR_COMPRESSIONS = {32767, 32769, 32770, 32772, 34713, 65000, 65535}
_JPEG_COMPRESSIONS = {6, 7, 33007, 34892}
_LABS = {Photometric.CIELAB, Photometric.ICCLAB}
#: Colour models whose samples mean something only at their full scale.
_FIXED_MODELS = {Photometric.YCBCR, *_LABS}


def read(stream: BinaryIO, sizing: Sizing) -> Raster:
    with tifffile.TiffFile(stream, name="picture", offset=0) as tiff:
        pages = _pages(tiff)
        first = pages[0]
        sensors = list(filter(_is_sensor_data, pages))
        if first.is_dng or sensors:
            for sensor in sensors:
                _check_complete(sensor)
            return read_raw.read(stream, sizing)
        full = next((page for page in pages if not page.is_reduced), first)
        target = sizing(_size(full))
        page = _overview(full, pages, target)
        _check_complete(page)
        channels, samples = _channels(page)
        rendering = render_bytes(_size(page), target, ranged=samples.ranged)
        with reserve(_reading_bytes(page) + rendering):
            blocks = _rows(page, channels, stream) if _is_plain(page) else _segments(page, channels)
            bands = (_interpret(page, band, samples) for block in blocks for band in split(block))
            pixels = render(bands, samples, _size(page), target)
        orientation = full.tags.valueof(ExifTags.Base.Orientation)
        return Raster(pixels, _size(full), full.iccprofile, orientation or 1)


def _pages(tiff: Any) -> list[Page]:
    """The first pages and their children. Damage behind the first page costs only an overview."""
    if not tiff.pages:
        raise EOFError
    pages = [tiff.pages.first]
    with suppress(Exception):
        pages.extend(islice(pages[0].pages or (), MAX_PAGES))
    with suppress(Exception):
        pages.extend(page.aspage() for page in islice(tiff.pages, 1, MAX_PAGES))
    return pages


def _size(page: Page) -> Size:
    return int(page.imagewidth), int(page.imagelength)


def _is_sensor_data(page: Page) -> bool:
    return page.photometric in _SENSOR_PHOTOMETRICS or page.compression in _SENSOR_COMPRESSIONS


def _check_complete(page: Page) -> None:
    segments = zip(page.dataoffsets, page.databytecounts, strict=False)
    if any(offset + length > page.parent.filehandle.size for offset, length in segments):
        raise EOFError


def _overview(full: Page, pages: list[Page], target: Size) -> Page:
    # Reduced pages that follow another full one are copies of that one.
    following = takewhile(
        lambda page: page.is_reduced or page.is_mask, pages[pages.index(full) + 1 :]
    )
    overviews = [
        page
        for page in following
        if not page.is_mask
        and page.samplesperpixel == full.samplesperpixel
        and max(_size(page)) >= max(target)
        and same_shape(_size(page), _size(full))
    ]
    return min([full, *overviews], key=lambda page: page.imagewidth)


def _channels(page: Page) -> tuple[list[int], Samples]:
    """Which channels to read, and what they mean once `_interpret` has been over them."""
    count, model = page.samplesperpixel, page.photometric
    extras = dict(enumerate(page.extrasamples, start=count - len(page.extrasamples)))
    alphas = [channel for channel, kind in extras.items() if kind and channel > 0][:1]
    if model == Photometric.PALETTE:
        return [0], Samples()
    if model == Photometric.SEPARATED:
        return [0, 1, 2, 3], Samples()
    colours = [0, 1, 2] if count - len(alphas) >= 3 else [0]
    premultiplied = any(extras[channel] == tifffile.EXTRASAMPLE.ASSOCALPHA for channel in alphas)
    samples = Samples(alpha=bool(alphas), premultiplied=premultiplied)
    # One geographic band holds heights or classes, even when they fit in a byte.
    measured = page.is_geotiff and count == 1 and page.bitspersample == 8
    if model not in _FIXED_MODELS and (measured or page.dtype not in (np.uint8, np.bool_)):
        inverted = model == Photometric.MINISWHITE
        samples = replace(samples, ranged=True, no_data=no_data(page), inverted=inverted)
    return colours + alphas, samples


def no_data(page: Page) -> float | None:
    """The value that marks a gap. tifffile's own is zero where the file declares none."""
    try:
        return float(page.tags.valueof("GDAL_NODATA"))
    except (TypeError, ValueError):
        return None


def _is_plain(page: Page) -> bool:
    """Whether rows can be read straight from the file, however tall its strips are."""
    return page.is_final and not page.is_tiled and page.imagedepth == 1


def _segment_size(page: Page) -> Size:
    if page.is_tiled:
        return page.tilewidth, page.tilelength
    return page.imagewidth, min(page.rowsperstrip, page.imagelength)


def _reading_bytes(page: Page) -> int:
    if page.dtype is None:
        raise UnreadablePictureError("this TIFF's type of sample is not supported")
    pixel_bytes = page.samplesperpixel * page.dtype.itemsize
    if _is_plain(page):
        return 2 * BAND_PIXELS * pixel_bytes
    width, height = _segment_size(page)
    check_size((width, height))
    row_bytes = max(width, page.imagewidth) * pixel_bytes
    # The previous row of segments is still held while the next is decoded and put together.
    return 3 * height * row_bytes + max(page.databytecounts)


def _rows(page: Page, channels: list[int], stream: BinaryIO) -> Iterator[np.ndarray]:
    planes, _, height, width, interleaved = page.shaped
    dtype = page.dtype.newbyteorder(page.parent.byteorder)
    row_bytes = width * interleaved * dtype.itemsize

    def rows(plane: int, top: int, bottom: int) -> np.ndarray:
        stream.seek(page.dataoffsets[0] + (plane * height + top) * row_bytes)
        return read_rows(stream, (bottom - top, width, interleaved), dtype)

    for top, bottom in band_rows((width, height)):
        if planes > 1:
            yield np.dstack([rows(plane, top, bottom) for plane in channels])
        else:
            yield _select(rows(0, top, bottom), channels)


def _segments(page: Page, channels: list[int]) -> Iterator[np.ndarray]:
    """Each strip, or each row of tiles, with its planes put together."""
    planes, depth, height, width, _ = page.shaped
    segment_width, segment_height = _segment_size(page)
    lefts, tops = range(0, width, segment_width), range(0, height, segment_height)
    per_plane = len(lefts) * len(tops) * -(-depth // page.tiledepth)
    file = page.parent.filehandle
    kept = [0] if planes > 1 else channels

    def segment(index: int, rows: int, columns: int) -> np.ndarray:
        if not page.databytecounts[index]:  # Sparse files leave out the tiles that hold no data.
            return np.full((rows, columns, len(kept)), page.nodata, page.dtype)
        file.seek(page.dataoffsets[index])
        data = file.read(page.databytecounts[index])
        decoded = page.decode(data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)
        return _select(decoded[0][0, :rows, :columns], kept)

    def across(plane: int, row: int) -> np.ndarray:
        first = plane * per_plane + row * len(lefts)
        rows = min(segment_height, height - tops[row])
        parts = [
            segment(index, rows, min(segment_width, width - left))
            for index, left in enumerate(lefts, start=first)
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    for row in range(len(tops)):
        if planes > 1:
            yield np.dstack([across(plane, row) for plane in channels])
        else:
            yield across(0, row)


def _select(block: np.ndarray, channels: list[int]) -> np.ndarray:
    """The wanted channels: as a view when they come first, since a strip can be gigabytes."""
    return block[..., : len(channels)] if channels[-1] < len(channels) else block[..., channels]


def _interpret(page: Page, band: np.ndarray, samples: Samples) -> np.ndarray:
    """A band as grey, RGB or CMYK: in bytes, unless its range has yet to be found."""
    model, bits = page.photometric, page.bitspersample
    if samples.ranged:
        return band
    if model == Photometric.PALETTE:
        # The standard asks for 16-bit entries, but some writers store bytes.
        palette = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        return palette.T.astype(np.uint8).take(band[..., 0], axis=0)
    if band.dtype.itemsize > 1:
        band = (band >> (bits - 8)).astype(np.uint8)
    elif isinstance(bits, int) and bits < 8:
        band = band * np.uint8(255 // (2**bits - 1))
    band = band.view(np.uint8)
    decoded_as_rgb = page.compression in _JPEG_COMPRESSIONS and page.shaped[0] == 1
    if model == Photometric.MINISWHITE:
        colours = ~band[..., :1]
    elif model == Photometric.YCBCR and not decoded_as_rgb:
        colours = cv2.cvtColor(band[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    elif model in _LABS:
        signs = np.array([0, 128, 128] if model == Photometric.CIELAB else 0, np.uint8)
        colours = cv2.cvtColor(band[..., :3] ^ signs, cv2.COLOR_Lab2RGB)
    else:
        return band
    return np.dstack([colours, band[..., -1]]) if samples.alpha else colours
