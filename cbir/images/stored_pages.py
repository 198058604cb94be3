"""Every page and frame of a file exactly as it is stored, to tell whether two files differ."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from cbir._util.picture_formats import HEADER_BYTES, identify
from cbir.images.colour import changes_colours
from cbir.images.decoder import decode
from cbir.images.limits import check_size

#: Comparing takes about 40 bytes for each pixel. The largest cameras' frames are within this.
MAX_COMPARED_PIXELS = 110_000_000
_PILLOW_FORMATS = {"JPEG", "PNG", "GIF", "BMP", "WebP", "AVIF", "HEIF", "Netpbm"}
_EIGHT_BIT_MODES = {"1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX"}
#: JPEG in its four guises, JPEG 2000, WebP and JPEG XL.
_LOSSY_TIFF = {6, 7, 33007, 34892, 33003, 33005, 34712, 50001, 50002, 52546}


@dataclass(frozen=True)
class JpegCoding:
    #: The quantisation steps, `(8, 8)`, of luma and of any chroma.
    steps: tuple[np.ndarray, ...]
    #: How many pixels across and down share one of chroma.
    subsampling: tuple[int, int]
    content: bytes

    def planes(self) -> np.ndarray:
        """Y, Cb and Cr, which have not been clipped to what RGB can show."""
        image = Image.open(BytesIO(self.content), formats=["JPEG"])
        image.draft("YCbCr", None)
        return np.atleast_3d(np.asarray(image))


@dataclass(frozen=True)
class StoredPage:
    #: `(height, width, channels)`, not yet turned upright. Without a `meaning`, they are uint8:
    #: grey or RGB, and then any alpha.
    samples: np.ndarray
    is_lossy: bool = False
    orientation: int = 1
    #: None for sRGB.
    icc_profile: bytes | None = None
    #: What else it takes to interpret deep, signed, inked or many-banded samples.
    meaning: str | None = None
    #: False if the file may hold more than the decoder gives, such as further bits or a depth map.
    is_whole: bool = True
    duration_ms: float = 0
    jpeg: JpegCoding | None = None
    is_webp: bool = False


def turned(samples: np.ndarray, orientation: int, *, back: bool = False) -> np.ndarray:
    """A view of stored samples turned upright by an EXIF orientation, or the other way."""
    if back:
        orientation = {6: 8, 8: 6}.get(orientation, orientation)
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    rows, columns = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return samples[::rows, ::columns]


def stored_pages(content: bytes) -> Iterator[StoredPage]:
    """Damaged or very large pages raise whatever their decoder does."""
    format_name = identify(content[:HEADER_BYTES])
    if format_name == "TIFF":
        yield from _tiff_pages(content)
    elif format_name in _PILLOW_FORMATS:
        yield from _pillow_pages(content, format_name)
    else:
        yield shown_page(content)


def shown_page(content: bytes) -> StoredPage:
    """The first page in eight bits, as a viewer shows it."""
    return StoredPage(decode(content, most_pixels=MAX_COMPARED_PIXELS).rgb, True, is_whole=False)


def open_image(content: bytes, format_name: str) -> Any:
    """With Pillow, which has then decoded no pixels."""
    if format_name == "HEIF":
        from pillow_heif import HeifImageFile

        return HeifImageFile(BytesIO(content))
    return Image.open(BytesIO(content), formats=[format_name.upper().replace("NETPBM", "PPM")])


def _pillow_pages(content: bytes, format_name: str) -> Iterator[StoredPage]:
    image = open_image(content, format_name)
    # The further pictures of a JPEG are previews and maps, and count as attachments.
    frames = 1 if format_name == "JPEG" else getattr(image, "n_frames", 1)
    for frame in ImageSequence.Iterator(image) if frames > 1 else [image]:
        check_size(frame.size, MAX_COMPARED_PIXELS)
        if format_name == "PNG" and content[24] == 16:
            from cbir.images.codecs import imagecodecs

            deep = np.atleast_3d(imagecodecs.png_decode(content))
            page = StoredPage(deep, meaning="numbers", is_whole=frames == 1)
        elif frame.mode not in _EIGHT_BIT_MODES:
            page = StoredPage(np.atleast_3d(np.asarray(frame)), meaning=frame.mode)
        else:
            is_whole = _is_whole(frame, format_name, content)
            mode = ("L" if frame.mode[0] in "1L" else "RGB") + "A" * frame.has_transparency_data
            pixels = np.asarray(frame if frame.mode == mode else frame.convert(mode))
            page = StoredPage(np.atleast_3d(pixels), is_whole=is_whole)
        yield replace(
            page,
            is_lossy=_is_lossy(format_name, content),
            orientation=frame.getexif().get(ExifTags.Base.Orientation, 1),
            icc_profile=_profile(frame.info.get("icc_profile"), page),
            duration_ms=frame.info.get("duration", 0) if frames > 1 else 0,
            jpeg=_jpeg(frame, content) if format_name == "JPEG" else None,
            is_webp=format_name == "WebP",
        )


def _is_whole(image: Any, format_name: str, content: bytes) -> bool:
    if format_name == "HEIF":
        extras = image.info.get("depth_images") or image.info.get("aux")
        return image.info.get("bit_depth", 8) == 8 and not extras
    if format_name == "AVIF":  # The third byte of each coding's description flags a high depth.
        return not any(found[1][2] & 0x40 for found in re.finditer(rb"(?s)av1C(...)", content))
    if format_name == "Netpbm":  # More pictures, or deeper samples, make a file longer.
        return len(content) <= image.tile[0].offset + image.width * image.height * len(image.mode)
    return True


def _is_lossy(format_name: str, content: bytes) -> bool:
    return b"VP8 " in content if format_name == "WebP" else format_name in ("JPEG", "AVIF", "HEIF")


def _profile(profile: bytes | None, page: StoredPage) -> bytes | None:
    channels = 1 if page.samples.shape[2] < 3 else 3
    return profile if profile and (page.meaning or changes_colours(profile, channels)) else None


def _jpeg(image: Any, content: bytes) -> JpegCoding | None:
    is_rgb = image.info.get("adobe_transform") == 0 and image.mode == "RGB"
    layers = image.layer
    if image.mode not in ("L", "RGB") or is_rgb or len({layer[1:3] for layer in layers[1:]}) > 1:
        return None
    steps = (np.array(image.quantization[layer[3]], np.float32).reshape(8, 8) for layer in layers)
    across, down = (max(layers[0][axis] // layers[-1][axis], 1) for axis in (1, 2))
    return JpegCoding(tuple(steps), (across, down), content)


def _tiff_pages(content: bytes) -> Iterator[StoredPage]:
    from cbir.images.codecs import tifffile

    with tifffile.TiffFile(BytesIO(content), name="picture", offset=0) as tiff:
        for listed in tiff.pages:
            first: Any = listed.aspage()
            for page in (first, *(first.pages or ())):
                # ImageJ may describe only the first of many planes.
                if not page.is_reduced:
                    yield replace(_tiff_page(page), is_whole=not tiff.is_imagej)


def _tiff_page(page: Any) -> StoredPage:
    check_size((page.imagewidth, page.size // page.imagewidth // 4 + 1), MAX_COMPARED_PIXELS)
    planes = page.asarray(squeeze=False, maxworkers=1)
    samples = planes.transpose(2, 3, 0, 1, 4).reshape(page.imagelength, page.imagewidth, -1)
    model, extras = int(page.photometric), tuple(map(int, page.extrasamples))
    is_rgb = model == 2 or (model == 6 and page.compression == 7)
    is_usual = (
        (is_rgb or model == 1)
        and extras in ((), (2,))
        and samples.shape[2] == (3 if is_rgb else 1) + len(extras)
    )
    palette = page.colormap.tobytes().hex() if page.colormap is not None else ""
    meaning = "numbers" if is_usual else f"{model} {extras} {palette}"
    is_plain = is_usual and samples.dtype == np.uint8 and page.bitspersample == 8
    found = StoredPage(
        samples,
        page.compression in _LOSSY_TIFF,
        int(page.tags.valueof(ExifTags.Base.Orientation) or 1),
        meaning=None if is_plain else meaning,
    )
    return replace(found, icc_profile=_profile(page.iccprofile, found))
