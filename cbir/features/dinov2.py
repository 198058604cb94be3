"""What a picture shows, according to DINOv2-S."""

from functools import partial

import numpy as np

from cbir.features.networks import dinov2_layers
from cbir.features.networks.pictures import PictureNetwork
from cbir.features.networks.runtime import WEIGHTS_FILE, Release
from cbir.features.networks.transformer import VisionTransformer
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture

RELEASE = Release(
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    sha256={WEIGHTS_FILE: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
    megabytes=88,
    alternative="use --profile classic, which needs no model",
)
VERSION = "1"
SIZE = 768
# The class token suits objects, and the mean patch token scenes and textures.
SECTIONS = (0.75, 0.25)
# On photographs 168 px ranks as well as the stock 224 px, at half the cost.
SIDE_PX = 168
FAST_SIDE_PX = 112
DETAIL_SIDE_PX = 336


def _read(side_px: int) -> VisionTransformer:
    return dinov2_layers.read(RELEASE.weights(), side_px)


NETWORKS = {
    side_px: PictureNetwork(f"dinov2-small-{side_px}px", side_px, partial(_read, side_px))
    for side_px in (SIDE_PX, FAST_SIDE_PX, DETAIL_SIDE_PX)
}


def infer(picture: Picture, side_px: int) -> np.ndarray:
    """The class token, and then a token for each patch."""
    # Squeezed, not cropped, so that nothing near the edges is lost.
    return NETWORKS[side_px].infer(picture.resized(side_px, side_px).rgb)


def _describe(picture: Picture, side_px: int) -> Vector:
    """The class token beside the mean patch token, each of length one."""
    tokens = infer(picture, side_px)
    halves = np.stack([tokens[0], tokens[1:].mean(axis=0)])
    return (halves / np.linalg.norm(halves, axis=1, keepdims=True)).ravel()


@family(
    "dinov2",
    kind="meaning",
    size=SIZE,
    values="embedding",
    version=VERSION,
    sections=SECTIONS,
    profiles=("default",),
    prepare=NETWORKS[SIDE_PX].prepare,
)
def dinov2(picture: Picture) -> Vector:
    """Objects and scenes, as the DINOv2-S network sees them (Oquab and others, 2023)."""
    return _describe(picture, SIDE_PX)


@family(
    "dinov2_fast",
    kind="meaning",
    size=SIZE,
    values="embedding",
    version=VERSION,
    sections=SECTIONS,
    profiles=("fast",),
    prepare=NETWORKS[FAST_SIDE_PX].prepare,
)
def dinov2_fast(picture: Picture) -> Vector:
    """DINOv2-S on a smaller input: twice as fast, and less sure of fine detail."""
    return _describe(picture, FAST_SIDE_PX)
