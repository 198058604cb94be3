"""A picture's local codes in the form that a collection stores."""

from dataclasses import replace
from functools import partial

import numpy as np

from cbir.features.registry import Family, Vector
from cbir.images.picture import Picture
from cbir.matching import hessian, hsi_codes
from cbir.matching.keypoints import Descriptors, Keypoints

NAME = "hsi_codes"
#: Change it with the detector or the layout. The hash has a version of its own.
VERSION = "1"
COUNT = 300
CODE_BYTES = 32
#: A code, then one byte each for x, y, size and angle. A size of zero marks an unused row.
ROW_BYTES = CODE_BYTES + 4
#: Positions and sizes are in units of which the picture's longer side has this many.
SIDE_UNITS = 255
SIZE_STEPS_PER_OCTAVE = 16
SMALLEST_SIZE_UNITS = 0.25
#: Fine codes are found with the picture at this size, where a hundredth of it has about 24. Two
#: more bytes in a row say where within its unit the keypoint lies.
FINE_SIDE_PX = 1600
FINE_COUNT = 2400
FINE_CANDIDATES = 5 * FINE_COUNT
FINE_GRID_SIDE = 20
FINE_ROW_BYTES = ROW_BYTES + 2
#: A picture up to this size shows little that its ordinary codes have not seen.
LEAST_FINE_SIDE_PX = 500


def codes_family(hash_file: bytes | None) -> Family:
    """Extracted and versioned like any family, but searched in an index of its own."""
    version = f"{VERSION}-{hsi_codes.hash_version(hash_file)}"
    describe = partial(extract, hash_file=hash_file)
    return Family(NAME, "parts", COUNT * ROW_BYTES, "bits", version, (), describe, dtype="|u1")


def fine_codes_family(hash_file: bytes | None) -> Family:
    """What `index --detail` adds, so that a small crop of a large picture finds it."""
    return replace(
        codes_family(hash_file),
        name=f"fine_{NAME}",
        size=FINE_COUNT * FINE_ROW_BYTES,
        extract=partial(_extract_fine, hash_file=hash_file),
        side_px=FINE_SIDE_PX,
    )


def extract(picture: Picture, hash_file: bytes | None, count: int = COUNT) -> Vector:
    """With fewer keypoints than `COUNT`, the further rows are unused."""
    rows = _rows(picture, hessian.detect(picture, count), COUNT, hash_file)
    return rows[:, :ROW_BYTES].ravel()


def _extract_fine(picture: Picture, hash_file: bytes | None) -> Vector:
    if max(picture.width, picture.height) <= LEAST_FINE_SIDE_PX:
        return np.zeros(FINE_COUNT * FINE_ROW_BYTES, np.uint8)
    keypoints = _evenly(hessian.detect(picture, FINE_CANDIDATES), picture)[:FINE_COUNT]
    return _rows(picture, keypoints, FINE_COUNT, hash_file).ravel()


def _evenly(keypoints: Keypoints, picture: Picture) -> Keypoints:
    """Each cell's best first, then each one's second, so that a dull part can be found too."""
    columns, rows = (keypoints.xy * FINE_GRID_SIDE / (picture.width, picture.height)).astype(int).T
    cells = rows * FINE_GRID_SIDE + columns
    by_cell = np.argsort(cells, kind="stable")
    ranks = np.arange(len(cells)) - np.searchsorted(cells[by_cell], cells[by_cell])
    return keypoints[by_cell[np.lexsort((by_cell, ranks))]]


def _rows(
    picture: Picture, keypoints: Keypoints, count: int, hash_file: bytes | None
) -> np.ndarray:
    scale = SIDE_UNITS / max(picture.width, picture.height)
    octaves = np.log2(keypoints.size_px * scale / SMALLEST_SIZE_UNITS)
    places = ((keypoints.xy + 0.5) * scale).clip(0, 255)
    rows = np.zeros((count, FINE_ROW_BYTES), np.uint8)
    used, whole = rows[: len(keypoints)], np.rint(places)
    used[:, :CODE_BYTES] = hsi_codes.codes(picture, keypoints, hash_file)
    used[:, CODE_BYTES : CODE_BYTES + 2] = whole
    used[:, CODE_BYTES + 2] = np.rint(octaves * SIZE_STEPS_PER_OCTAVE).clip(1, 255)
    used[:, CODE_BYTES + 3] = np.rint(keypoints.angle * 128 / np.pi) % 256
    used[:, ROW_BYTES:] = np.rint((places - whole + 0.5) * 255)
    return rows


def as_rows(stored: np.ndarray) -> np.ndarray:
    """`(pictures, codes, bytes)` from one stored vector of either family, or a table of them."""
    is_fine = stored.shape[-1] == FINE_COUNT * FINE_ROW_BYTES
    return stored.reshape(-1, *((FINE_COUNT, FINE_ROW_BYTES) if is_fine else (COUNT, ROW_BYTES)))


def is_used(rows: np.ndarray) -> np.ndarray:
    return rows[..., CODE_BYTES + 2] > 0


def keypoints_of(geometry: np.ndarray) -> Keypoints:
    """From `(n, 4)` bytes. They are in `SIDE_UNITS`, measured from the picture's corner."""
    values = geometry.astype(np.float32)
    sizes = SMALLEST_SIZE_UNITS * np.exp2(values[:, 2] / SIZE_STEPS_PER_OCTAVE)
    return Keypoints(values[:, :2], sizes, values[:, 3] * np.float32(np.pi / 128))


def unpack(rows: np.ndarray) -> tuple[Keypoints, Descriptors]:
    """One picture's features."""
    used = rows[is_used(rows)]
    keypoints = keypoints_of(used[:, CODE_BYTES:ROW_BYTES])
    if rows.shape[1] == FINE_ROW_BYTES:
        keypoints = replace(
            keypoints, xy=keypoints.xy + used[:, ROW_BYTES:] / np.float32(255) - 0.5
        )
    return keypoints, Descriptors(used[:, :CODE_BYTES].copy())
