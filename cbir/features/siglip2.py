"""Pictures and texts in one space, according to SigLIP 2."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from types import ModuleType

import numpy as np
from PIL import Image

from cbir.features.networks import tokens
from cbir.features.networks.pictures import PictureNetwork
from cbir.features.networks.runtime import WEIGHTS_FILE, CachedFile, Network, Release
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture

TOKENISER_FILE = "tokenizer.json"
RELEASE = Release(
    repository="google/siglip2-base-patch16-224",
    revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    sha256={
        WEIGHTS_FILE: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        TOKENISER_FILE: "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
    },
    megabytes=1535,
    alternative="do without words (--profile default, or --profile classic for no model at all)",
)
VERSION = "1"
SIZE = 768
SIDE_PX = 224
#: What the model learned to multiply a cosine by, to make it a logit.
LOGIT_SCALE = 112.67
#: The usual cosine of a short text and a photograph that it does not describe.
UNRELATED_COSINE = 0.03
REMEMBERED_TEXTS = 1024

# Four files are made from the weights, and one check of 1.5 GB is enough.
_weights = cache(RELEASE.weights)


def _layers() -> ModuleType:
    """Imported late, as it imports ONNX."""
    from cbir.features.networks import siglip2_layers

    return siglip2_layers


VISION = PictureNetwork("siglip2-base-vision", SIDE_PX, lambda: _layers().read_vision(_weights()))
POOLING = Network("siglip2-base-pooling-int8-v1.onnx", lambda: _layers().build_pooling(_weights()))
TEXT = Network(f"siglip2-base-text-int8-v{VERSION}.onnx", lambda: _layers().build_text(_weights()))
TABLE = CachedFile(
    f"siglip2-base-tokens-v{VERSION}.npy", lambda file: tokens.write_table(_weights(), file)
)
VOCABULARY = CachedFile(
    f"siglip2-base-vocabulary-v{VERSION}.sqlite",
    lambda file: tokens.write_vocabulary(RELEASE.file(TOKENISER_FILE), file),
)


def _prepare() -> None:
    """Also makes what texts need, so that whoever has indexed can search by words offline."""
    for file in (TEXT.file, TABLE, VOCABULARY):
        file.make()
    POOLING.load()
    VISION.prepare()


def embed_texts(texts: Sequence[str]) -> np.ndarray:
    """`(texts, 768)` float32 unit rows, to compare by cosine with the raw vectors of `siglip2`.

    Case and spacing make no difference, and only the first 63 tokens of a text count.
    """
    rows = [_embed(tokens.normalise(text)) for text in texts]
    return np.array(rows, np.float32).reshape(len(rows), SIZE)


@family(
    "siglip2",
    kind="meaning",
    size=SIZE,
    values="embedding",
    version=VERSION,
    profiles=("text",),
    prepare=_prepare,
    embed_texts=embed_texts,
    logit_scale=LOGIT_SCALE,
    unrelated_cosine=UNRELATED_COSINE,
    download_mb=RELEASE.megabytes,
)
def siglip2(picture: Picture) -> Vector:
    """What words would say of the picture, by SigLIP 2 (Tschannen and others, 2025)."""
    # The published preprocessing. `Picture.resized` would move the vector more than 8 bits do.
    square = Image.fromarray(picture.rgb).resize((SIDE_PX, SIDE_PX), Image.Resampling.BILINEAR)
    return _unit(POOLING(tokens=VISION.infer(np.asarray(square))[None]))


@lru_cache(REMEMBERED_TEXTS)
def _embed(text: str) -> Vector:
    ids = VOCABULARY.open(partial(tokens.token_ids, text))
    rows = TABLE.open(lambda path: np.load(path, mmap_mode="r")[ids])
    return _unit(TEXT(tokens=rows[None].astype(np.float32)))


def _unit(embedding: np.ndarray) -> Vector:
    return embedding.ravel() / np.linalg.norm(embedding)
