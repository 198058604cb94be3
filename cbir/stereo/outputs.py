"""The files that a surface is saved as."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from cbir.errors import CbirError
from cbir.files import PathLike, printable, replacing
from cbir.stereo.cloud import write_ply
from cbir.stereo.disparity_files import check_writable, write_floats
from cbir.stereo.surface import Surface

PREVIEW_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


@dataclass(frozen=True)
class Outputs:
    disparity: Path
    confidence: Path | None = None
    preview: Path | None = None
    cloud: Path | None = None

    def check(self, inputs: Iterable[PathLike | None]) -> None:
        """Refuse now what would fail, or do harm, after the long job."""
        for path in filter(None, (self.disparity, self.confidence)):
            check_writable(path)
        if self.preview and self.preview.suffix.lower() not in PREVIEW_FORMATS:
            raise CbirError(f"{printable(self.preview)} is a picture; end it in .png or .jpg.")
        if self.cloud and self.cloud.suffix.lower() != ".ply":
            raise CbirError(f"{printable(self.cloud)} is a point cloud; end it in .ply.")
        taken = list(filter(None, inputs))
        for path in filter(None, (self.disparity, self.confidence, self.preview, self.cloud)):
            if not path.parent.is_dir():
                raise CbirError(f"There is no folder {printable(path.parent)}; create it first.")
            if not os.access(path.parent, os.W_OK):
                raise CbirError(f"Cannot write in {printable(path.parent)}; check the permissions.")
            if any(_same(path, other) for other in taken):
                raise CbirError(
                    f"{printable(path)} would overwrite an input or another output; "
                    "choose another name."
                )
            taken.append(path)

    def write(self, surface: Surface) -> int | None:
        """Returns the number of points, if a cloud was asked for."""
        write_floats(self.disparity, surface.disparity)
        if self.confidence:
            write_floats(self.confidence, surface.confidence)
        if self.preview:
            with replacing(self.preview) as file:
                kind = PREVIEW_FORMATS[self.preview.suffix.lower()]
                Image.fromarray(surface.preview()).save(file, kind, compress_level=1)
        if not self.cloud:
            return None
        cloud = surface.cloud()
        write_ply(self.cloud, cloud)
        return len(cloud.points)


def _same(a: PathLike, b: PathLike) -> bool:
    try:
        return os.path.samefile(a, b)
    except OSError:
        return os.path.realpath(a) == os.path.realpath(b)
