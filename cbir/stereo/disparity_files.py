"""Read and write disparity maps: float TIFF, PFM, and 16-bit PNG in 256ths of a pixel."""

import re
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from cbir.errors import CbirError
from cbir.files import PathLike, printable, replacing

LARGEST_PIXELS = 1_000_000_000
PFM_HEADER = re.compile(rb"Pf\s+(\d{1,9})\s+(\d{1,9})\s+(\S{1,40})[ \t]*\r?\n")
WRITTEN_SUFFIXES = (".tif", ".tiff", ".pfm")


def read_disparity(path: PathLike) -> np.ndarray:
    """`(height, width)` float32, with NaN where it is unknown. The content decides the format."""
    with open(path, "rb") as file:
        head = file.read(256)
        try:
            if header := PFM_HEADER.match(head):
                width, height = int(header[1]), int(header[2])
                _check_size((height, width))
                # Only the sign of the scale counts: it gives the byte order. Rows run upwards.
                order = "<f4" if float(header[3]) < 0 else ">f4"
                file.seek(header.end())
                values = np.fromfile(file, order, width * height).reshape(height, width)[::-1]
            elif head.startswith(b"\x89PNG"):
                image = Image.open(file, formats=["PNG"])
                _check_size(image.size)
                if image.mode != "I;16":
                    raise ValueError("a PNG must be 16-bit grey")
                levels = np.asarray(image)
                values = np.where(levels > 0, levels / 256, np.nan)
            else:
                file.seek(0)
                page = tifffile.TiffFile(file, name="disparity").pages.first
                _check_size(page.shape)
                values = page.asarray()
                if values.dtype.kind != "f":
                    raise ValueError("a TIFF must hold floats")
                values[values == (page.nodata or np.nan)] = np.nan
        except Exception as error:  # Each reader has several kinds.
            raise CbirError(
                f"{printable(path)} is not a disparity map ({error}); "
                "use a float TIFF, a PFM or a 16-bit PNG."
            ) from error
    return np.where(np.isfinite(values), values, np.nan).astype(np.float32)


def _check_size(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not 0 < shape[0] * shape[1] <= LARGEST_PIXELS:
        raise ValueError("it must have one band, of up to a gigapixel")


def check_writable(path: PathLike) -> None:
    if Path(path).suffix.lower() not in WRITTEN_SUFFIXES:
        raise CbirError(f"Cannot write floats to {printable(path)}; end its name in .tif or .pfm.")


def write_floats(path: PathLike, values: np.ndarray) -> None:
    """As TIFF or PFM, by the suffix."""
    check_writable(path)
    with replacing(Path(path)) as file:
        if Path(path).suffix.lower() == ".pfm":
            file.write(f"Pf\n{values.shape[1]} {values.shape[0]}\n-1\n".encode())
            file.write(values[::-1].astype("<f4").tobytes())
        else:
            tifffile.imwrite(file, values.astype(np.float32), photometric="minisblack")
