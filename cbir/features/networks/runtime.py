"""Fetch a network's published weights once, and run the graph that is built from them."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cbir.errors import CbirError
from cbir.files import cache_folder, replacing

log = logging.getLogger(__name__)

Weights = dict[str, np.ndarray]
WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Release:
    """One exact set of weights on the Hugging Face hub."""

    repository: str
    revision: str
    sha256: str
    megabytes: int

    def weights(self) -> Weights:
        """Read them from `$CBIR_MODEL_DIR` if that is set, or else from the hub."""
        from safetensors.numpy import load

        folder = os.environ.get("CBIR_MODEL_DIR")
        path = Path(folder, WEIGHTS_FILE) if folder else self._download()
        if not path.is_file():
            raise CbirError(f"{path} does not exist; copy it there from {self.repository}.")
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise CbirError(f"{path} is not the one that {self.repository} publishes; replace it.")
        return load(content)

    def _download(self) -> Path:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import hf_hub_download

        log.info("Fetching %s (%d MB, once)", self.repository, self.megabytes)
        try:
            return Path(hf_hub_download(self.repository, WEIGHTS_FILE, revision=self.revision))
        except Exception as error:  # The hub passes on the errors of whichever client it uses.
            raise CbirError(
                f"Could not download {self.repository} ({type(error).__name__}); use --profile "
                f"classic, which needs no model, or --model-dir with a folder that holds its "
                f"{WEIGHTS_FILE}."
            ) from error


class Network:
    """A graph that is built into the user's cache and loaded on first use. Threads share it."""

    def __init__(self, file_name: str, build: Callable[[], bytes]) -> None:
        self._file_name = file_name
        self._build = build
        self._lock = threading.Lock()
        self._session: Any = None

    def load(self) -> None:
        with self._lock:
            if self._session is None:
                self._session = self._open_cached()

    def __call__(self, **inputs: np.ndarray) -> np.ndarray:
        self.load()
        return self._session.run(None, inputs)[0]

    def _open_cached(self) -> Any:
        path = cache_folder() / self._file_name
        if not path.exists():
            model = self._build()
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(model)
        try:
            return open_session(path.read_bytes())
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise CbirError(f"{path} is damaged; delete it, and it will be rebuilt.") from error


def open_session(model: bytes) -> Any:
    """An ONNX Runtime session that works on the calling thread alone, and reports to nobody."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, at import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
