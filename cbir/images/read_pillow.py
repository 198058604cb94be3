"""The formats that Pillow decodes: all but TIFF and camera RAW."""

import struct
import threading
import warnings
from collections.abc import Iterator
from importlib import import_module
from io import SEEK_END
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin

from cbir.errors import UnreadablePictureError
from cbir.images.limits import MAX_PIXELS, Size, check_size, reserve
from cbir.images.raster import Raster, Sizing, band_rows, read_rows, split
from cbir.images.samples import Samples, render, render_bytes

# These settings are process-wide because none can be scoped to a thread. Pillow refuses at twice
# its limit, which makes that ours, and warns about damaged metadata that we do without.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", module=r"PIL\.")
# Photo editors leave megabytes of history in one chunk. The cap on all chunks together remains.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY

#: Module, class, and peak bytes per pixel while decoding. Naming the class keeps every other
#: plug-in away from the file, and imports each only when it is needed.
_PLUGINS = {
    "JPEG": ("PIL.JpegImagePlugin", "JpegImageFile", 4),
    "PNG": ("PIL.PngImagePlugin", "PngImageFile", 4),
    "GIF": ("PIL.GifImagePlugin", "GifImageFile", 2),
    "BMP": ("PIL.BmpImagePlugin", "BmpImageFile", 4),
    "Netpbm": ("PIL.PpmImagePlugin", "PpmImageFile", 4),
    "WebP": ("PIL.WebPImagePlugin", "WebPImageFile", 16),
    "AVIF": ("PIL.AvifImagePlugin", "AvifImageFile", 14),
    "HEIF": ("pillow_heif", "HeifImageFile", 10),
    "JPEG 2000": ("cbir.images.jpeg2000", "ReducibleJpeg2000", 24),
}
#: Past these sizes, the decoders that hold several copies of a picture would need over 4 GB.
_MOST_DECODED_PIXELS = {
    **dict.fromkeys(("WebP", "AVIF", "HEIF"), 250_000_000),
    "JPEG 2000": 150_000_000,
}
#: Where the size is in formats whose animations make Pillow allocate as soon as it opens them.
_SIZE_FIELDS = {"PNG": struct.Struct(">16xII"), "GIF": struct.Struct("<6xHH")}
#: Few large reads mean few returns to Python, where threads wait for each other.
READ_BYTES = 2**20
#: 16-bit colour PNGs take 8 bytes a pixel. Above this size only their high bytes are decoded.
MAX_DEEP_PNG_PIXELS = 200_000_000
#: A smaller JPEG does not repay the tables of our own decoder, which holds a file twice in memory.
SKIMMED_BYTES = range(200_000, 32 << 20)
#: Pillow loads lazily, and two threads that load one image would corrupt it.
_loading = threading.Lock()


def open_image(stream: BinaryIO, format_name: str) -> Any:
    """Only its header is read."""
    stream.seek(0)
    if fields := _SIZE_FIELDS.get(format_name):
        check_size(fields.unpack(stream.read(fields.size)))
        stream.seek(0)
    module, class_name, _ = _PLUGINS[format_name]
    return getattr(import_module(module), class_name)(stream)


def read(stream: BinaryIO, format_name: str, sizing: Sizing) -> Raster:
    image, bytes_per_pixel = open_image(stream, format_name), _PLUGINS[format_name][2]
    image.decodermaxblock = READ_BYTES
    size = image.size
    target = sizing(size)
    if target != size:
        image.draft(None, _draft_size(size, target))
    check_size(image.size, _MOST_DECODED_PIXELS.get(format_name, MAX_PIXELS))
    with reserve(_working_bytes(image, size, target, bytes_per_pixel)):
        try:
            bands, samples = _bands(image, stream)
            pixels = render(bands, samples, image.size, target)
            return Raster(pixels, size, image.info.get("icc_profile"), _orientation(image))
        finally:
            # Free the pixels before the reservation. A file's own `close` would close the stream.
            Image.Image.close(image)
            del image


def read_image(image: Image.Image, sizing: Sizing) -> Raster:
    """The current frame of a caller's own image, which stays open."""
    sizing(image.size)
    try:
        with _loading:
            image.load()
            orientation = _orientation(image)  # Only now: loading a TIFF turns it upright.
    except Exception as error:  # A closed or damaged file raises every kind there is.
        raise UnreadablePictureError("its file is closed or damaged") from error
    pixels = render(*_loaded_bands(image), image.size, sizing(image.size))
    return Raster(pixels, image.size, image.info.get("icc_profile"), orientation)


def _draft_size(size: Size, target: Size) -> Size:
    """Let only the long side choose the scale: the short one has been rounded."""
    return (target[0], 1) if size[0] >= size[1] else (1, target[1])


def _working_bytes(image: Any, size: Size, target: Size, bytes_per_pixel: int) -> int:
    deep_colour = _is_deep_colour_png(image)
    if deep_colour:
        bytes_per_pixel *= 4  # Twice the depth, and the whole file beside it.
    needed = bytes_per_pixel * image.width * image.height
    if image.format == "JPEG" and "progressive" in image.info:
        # One 16-bit coefficient per sample, however small the picture is decoded.
        needed += 2 * image.layers * size[0] * size[1]
    return needed + render_bytes(image.size, target, ranged=deep_colour or _is_deep_grey(image))


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _is_deep_colour_png(image: ImageFile.ImageFile) -> bool:
    """Pillow drops the low byte of these, which would leave 12 bits in 16 nearly black."""
    return image.format == "PNG" and image.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B")


def _bands(image: ImageFile.ImageFile, stream: BinaryIO) -> tuple[Iterator[np.ndarray], Samples]:
    deep_colour = _is_deep_colour_png(image)
    if deep_colour and image.width * image.height <= MAX_DEEP_PNG_PIXELS:
        from cbir.images.codecs import imagecodecs

        stream.seek(0)
        pixels = imagecodecs.png_decode(stream.read())
        return split(pixels), Samples(alpha=pixels.shape[2] != 3, ranged=True)
    if image.format == "JPEG" and (eighth := _eighth(image, stream)) is not None:
        return split(eighth), Samples()
    if image.format == "PPM" and image.tile[0].codec_name == "ppm":
        return _netpbm_bands(image, stream), Samples(ranged=True)
    image.load()
    return _loaded_bands(image, ranged=deep_colour)


def _eighth(image: ImageFile.ImageFile, stream: BinaryIO) -> np.ndarray | None:
    """A camera's JPEG that is wanted at an eighth of its size, in half of Pillow's time."""
    if image.decoderconfig[:1] != (8,) or stream.seek(0, SEEK_END) not in SKIMMED_BYTES:
        return None
    from cbir.images.jpeg_eighth import decode_eighth

    stream.seek(0)
    return decode_eighth(stream.read())


def _loaded_bands(image: Image.Image, ranged: bool = False) -> tuple[Iterator[np.ndarray], Samples]:
    alpha = image.has_transparency_data
    if _is_deep_grey(image):
        samples = Samples(ranged=True, no_data=image.info.get("transparency"))
        return _converted_bands(image, image.mode), samples
    if image.mode == "CMYK":
        return _converted_bands(image, "CMYK"), Samples()
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    return _converted_bands(image, mode + "A" * alpha), Samples(alpha=alpha, ranged=ranged)


def _converted_bands(image: Image.Image, mode: str) -> Iterator[np.ndarray]:
    for top, bottom in band_rows(image.size):
        band = image if bottom - top == image.height else image.crop((0, top, image.width, bottom))
        yield np.atleast_3d(np.asarray(band if band.mode == mode else band.convert(mode)))


def _netpbm_bands(image: ImageFile.ImageFile, stream: BinaryIO) -> Iterator[np.ndarray]:
    """Binary samples whose maximum is not 255, which Pillow would convert one by one in Python."""
    _, _, offset, arguments = image.tile[0]
    assert isinstance(arguments, tuple)
    dtype = np.dtype(">u2" if arguments[-1] > 255 else "u1")
    stream.seek(offset)
    for top, bottom in band_rows(image.size):
        yield read_rows(stream, (bottom - top, image.width, len(image.getbands())), dtype)


def _orientation(image: Image.Image) -> int:
    try:
        # PNG's own method would decode the pixels to look for metadata behind them.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged metadata does not spoil the pixels.
        return 1
