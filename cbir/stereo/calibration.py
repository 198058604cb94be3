"""Read a Middlebury `calib.txt`."""

import math
import re

from cbir.errors import CbirError
from cbir.files import PathLike, printable
from cbir.stereo.cloud import Rig
from cbir.text import as_text

#: A calibration is a dozen lines; a picture named by mistake is not read to its end.
LONGEST_BYTES = 2**16
#: A resized copy's sides are rounded, so its proportions differ a little.
PROPORTION_TOLERANCE = 0.01


def read_calibration(source: PathLike | bytes, size: tuple[int, int]) -> Rig:
    """The rig for pictures of this width and height, which may be resized copies."""
    if isinstance(source, bytes):
        name, content = "The calibration", source[:LONGEST_BYTES]
    else:
        with open(source, "rb") as file:
            name, content = printable(source), file.read(LONGEST_BYTES)
    lines = (line.partition("=") for line in as_text(content).splitlines())
    entries = {key.strip().lower(): value for key, _, value in lines}

    def numbers(key: str, count: int = 1, *, signed: bool = False) -> list[float]:
        try:
            values = [float(word) for word in re.findall(r"[^\s;\[\]]+", entries.get(key, ""))]
        except ValueError:
            values = []
        if len(values) != count or not math.isfinite(sum(values)) or not (signed or values[0] > 0):
            raise CbirError(
                f"{name} has no usable `{key}=` line; write it as in a Middlebury calib.txt, "
                "with decimal points."
            )
        return values

    focal, _, x, _, _, y, *_ = numbers("cam0", 9)
    (baseline_mm,) = numbers("baseline")
    if "doffs" in entries or "cam1" not in entries:
        (offset,) = numbers("doffs", signed=True)
    else:
        offset = numbers("cam1", 9)[2] - x
    scale = size[0] / numbers("width")[0] if "width" in entries else 1.0
    if "height" in entries and not math.isclose(
        scale * numbers("height")[0], size[1], rel_tol=PROPORTION_TOLERANCE
    ):
        raise CbirError(
            f"{name} is for pictures of other proportions than {size[0]} x {size[1]}; "
            "use the one that came with this pair."
        )
    centre = (x + 0.5) * scale - 0.5, (y + 0.5) * scale - 0.5
    return Rig(focal * scale, centre, baseline_mm / 1000, offset * scale)
