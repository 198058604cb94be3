"""DINOv2's patch tokens as short binary codes, by which a small object is found in a picture."""

from functools import cache
from importlib.resources import files

import numpy as np

from cbir.features.dinov2 import DETAIL_SIDE_PX, NETWORKS, SIDE_PX, infer
from cbir.features.registry import Family, Vector
from cbir.images.picture import Picture

#: Change it with data/patch_hash.npz.
VERSION = "1"
GRID_SIDE = 24
#: A code is this many 64-bit words.
WORDS = 2
#: Whitening the weaker axes as well would only raise their noise.
WHITENED_AXES = 256


def patch_tokens(picture: Picture, side_px: int = DETAIL_SIDE_PX) -> np.ndarray:
    """A row for each patch, in reading order."""
    return infer(picture, side_px)[1:]


def fit_patch_hash(tokens: np.ndarray) -> dict[str, np.ndarray]:
    """The arrays of data/patch_hash.npz: a centre, and a whitening that is turned at random."""
    centre = tokens.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(tokens.T))
    whitening = (axes / np.sqrt(variances))[:, ::-1][:, :WHITENED_AXES]
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(WHITENED_AXES,) * 2))[0]
    return {"centre": centre, "projection": np.float32(whitening @ rotation[:, : 64 * WORDS])}


def query_codes(picture: Picture) -> np.ndarray:
    """`(patches, WORDS)` uint64. A query is seen smaller, as it is only a part of its hits."""
    return _encode(patch_tokens(picture, SIDE_PX))


def as_words(stored: np.ndarray) -> np.ndarray:
    """`(pictures, WORDS, patches)` uint64 from a table of stored vectors."""
    return stored.view("<u8").reshape(len(stored), WORDS, GRID_SIDE**2)


def _extract(picture: Picture) -> Vector:
    """Word by word, so that a search compares many patches with one instruction."""
    return np.ascontiguousarray(_encode(patch_tokens(picture)).T).view(np.uint8).ravel()


def _encode(tokens: np.ndarray) -> np.ndarray:
    arrays = _shipped_hash()
    return np.packbits((tokens - arrays["centre"]) @ arrays["projection"] > 0, axis=1).view("<u8")


@cache
def _shipped_hash() -> dict[str, np.ndarray]:
    with (files("cbir.data") / "patch_hash.npz").open("rb") as file:
        return dict(np.load(file))


def _prepare() -> None:
    NETWORKS[SIDE_PX].make()  # For queries, which may be made offline.
    NETWORKS[DETAIL_SIDE_PX].prepare()


#: Stored by `index --detail`. It has no weight in a search, so it is not registered.
PATCH_CODES = Family(
    "patch_codes", "parts", 8 * WORDS * GRID_SIDE**2, "bits", VERSION, (), _extract, _prepare, "|u1"
)
