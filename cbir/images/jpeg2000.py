"""JPEG 2000 without its finest wavelet levels, so that an orthophoto is never held whole."""

import struct
from contextlib import suppress

from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from cbir.images.limits import Size

#: A wavelet's coarse band aliases and lies off centre. Averaging down by this much hides both.
OVERSAMPLING = 4
#: The boxes before the codestream hold profiles and georeferencing, and are far shorter.
HEADER_BYTES = 2**20
# Markers and fields of ITU-T T.800, annex A.
_START, _CODING_STYLE = b"\xff\x4f\xff\x51", 0xFF52
_SEGMENT = struct.Struct(">HH")
_ORIGIN_AND_COMPONENTS = struct.Struct(">16xQ16xH")
_LEVELS = struct.Struct("9xB")


class ReducibleJpeg2000(Jpeg2KImageFile):
    def draft(self, mode: str | None, size: Size | None) -> None:
        """As a JPEG's. Pillow's own `reduce` rounds sizes down where OpenJPEG rounds up."""
        assert size and self.fp
        factor = min(self.width // size[0], self.height // size[1]) // OVERSAMPLING
        if factor < 2 or self.mode.startswith("P"):
            return
        self.fp.seek(0)
        levels = min(factor.bit_length() - 1, _droppable_levels(self.fp.read(HEADER_BYTES)))
        self._size = -(-self.width >> levels), -(-self.height >> levels)
        [tile] = self.tile
        assert isinstance(tile.args, tuple)
        arguments = (tile.args[0], levels, *tile.args[2:])
        self.tile = [tile._replace(extents=(0, 0, *self.size), args=arguments)]


def _droppable_levels(header: bytes) -> int:
    """Zero with an offset origin or subsampled components, which Pillow would misplace."""
    with suppress(ValueError, struct.error):
        start = header.index(_START)
        origin, components = _ORIGIN_AND_COMPONENTS.unpack_from(header, start)
        sampling = header[start + _ORIGIN_AND_COMPONENTS.size :][: 3 * components]
        if origin or {*sampling[1::3], *sampling[2::3]} != {1}:
            return 0
        start += 2
        while (segment := _SEGMENT.unpack_from(header, start))[0] != _CODING_STYLE:
            start += 2 + segment[1]
        return _LEVELS.unpack_from(header, start)[0]
    return 0
