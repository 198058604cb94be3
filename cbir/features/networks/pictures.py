"""Run a vision transformer: singly in eight bits on the CPU, or in float batches on a GPU."""

import io
import logging
import os
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cbir.errors import CbirError
from cbir.features.networks import cuda
from cbir.features.networks.batches import Batcher
from cbir.features.networks.processor import instructions
from cbir.features.networks.runtime import Built, CachedFile, Network
from cbir.features.networks.transformer import VisionTransformer

log = logging.getLogger(__name__)

# A search or a small update is done with this many before it would pay to start CUDA.
PICTURES_BEFORE_GPU = 32
# Bounds the device's memory on a machine with very many threads.
LARGEST_BATCH = 64
#: How far the GPU's tokens for `trial_picture` may lie from the CPU's, as a share of their length.
#: Eight bits move them by up to 0.12, and swapping red and blue by 0.24 or more.
LARGEST_MISMATCH = 0.18


class PictureNetwork:
    """x86 processors run it as a kernel. Others, and the GPU, run it as an ONNX graph."""

    def __init__(self, name: str, side_px: int, read: Callable[[], VisionTransformer]) -> None:
        self._name, self._side_px, self._read = name, side_px, read
        self._kernel = Built(f"{name}-packed-v1.npy", self._pack, _open_packed)
        self._graph = Network(f"{name}-int8-v2.onnx", partial(self._build_graph, quantised=True))
        self._float_file = CachedFile(
            f"{name}-float-v2.onnx", lambda file: file.write(self._build_graph(quantised=False))
        )
        self._choosing = threading.Lock()
        self._pictures = 0
        self._gpu: Batcher | None = None

    def make(self) -> None:
        """Build the CPU's file, so that it can be loaded offline."""
        self._for_cpu().file.make()

    def prepare(self) -> None:
        """Load it for the CPU, and for the GPU if the user insists on that."""
        self._for_cpu().load()
        if _gpu_setting():
            self._choose()

    def infer(self, pixels: np.ndarray) -> np.ndarray:
        """The `(tokens, width)` of one `(side, side, 3)` uint8 picture."""
        return (self._choose() or self._on_cpu)(pixels)

    def _for_cpu(self) -> Built[Any]:
        return self._kernel if instructions() else self._graph

    def _on_cpu(self, pixels: np.ndarray) -> np.ndarray:
        if instructions():
            return self._kernel.load()(pixels)
        return self._graph(pixels=pixels[None].astype(np.float32))[0]

    def _pack(self) -> bytes:
        from cbir.features.networks.packing import pack

        np.save(file := io.BytesIO(), pack(self._read()))
        return file.getvalue()

    def _build_graph(self, *, quantised: bool) -> bytes:
        from cbir.features.networks.graph import vision_graph

        return vision_graph(self._read(), quantised=quantised)

    def _choose(self) -> Batcher | None:
        if (setting := _gpu_setting()) is False:
            return None
        with self._choosing:
            if not self._gpu and (setting or self._pictures == PICTURES_BEFORE_GPU):
                self._gpu = self._start_gpu(is_required=bool(setting))
            self._pictures += 1
            return self._gpu

    def _start_gpu(self, *, is_required: bool) -> Batcher | None:
        try:
            cuda.check_device()
            session = cuda.open_on_device(self._float_file.make())
            self._compare(session)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            problem = f"Cannot use a GPU ({_one_line(error)})"
            if is_required:
                raise CbirError(f"{problem}; unset CBIR_GPU to use the CPU.") from error
            if not isinstance(error, cuda.NoGpuError):
                log.warning("%s; staying on the CPU", problem)
            return None
        log.info("Running %s on the GPU", self._name)
        return Batcher(partial(_run_batch, session), LARGEST_BATCH)

    def _compare(self, session: Any) -> None:
        """A driver or a library that computes wrongly would spoil a collection without a sign."""
        picture = trial_picture(self._side_px)
        batch = np.stack([255 - picture, picture]).astype(np.float32)
        found, expected = session.run(None, {"pixels": batch})[0][1], self._on_cpu(picture)
        mismatch = np.linalg.norm(found - expected) / np.linalg.norm(expected)
        if not mismatch <= LARGEST_MISMATCH:  # NaN too.
            raise RuntimeError(f"its result for a trial picture is {mismatch:.0%} off the CPU's")


def trial_picture(side_px: int) -> np.ndarray:
    """Coloured rings, of which no two patches are alike."""
    y, x = np.mgrid[:side_px, :side_px][..., None] / side_px
    return (127.5 + 127 * np.sin(np.hypot(x - 0.3, y - 0.4) ** 2 * (30, 45, 70))).astype(np.uint8)


def _open_packed(source: bytes | Path) -> Callable[[np.ndarray], np.ndarray]:
    from cbir.features.networks.encoder import Encoder

    if isinstance(source, Path):
        return Encoder(np.load(source, mmap_mode="r"))
    return Encoder(np.load(io.BytesIO(source)))


def _gpu_setting() -> bool | None:
    """Whether the user insists on the GPU or forbids it. None leaves the choice to us."""
    try:
        return {"1": True, "0": False, "": None}[os.environ.get("CBIR_GPU", "")]
    except KeyError:
        raise CbirError("CBIR_GPU is neither 0 nor 1; correct it, or unset it.") from None


def _run_batch(session: Any, pixels: np.ndarray) -> np.ndarray:
    try:
        return session.run(None, {"pixels": pixels.astype(np.float32)})[0]
    except Exception as error:  # Left as it is, it would be blamed on the pictures.
        raise CbirError(
            f"The GPU failed ({_one_line(error)}); set CBIR_GPU=0 to use the CPU."
        ) from error


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".")
