"""Fetch a network's published weights once, and run the graph that is built from them."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

import numpy as np

from cbir._util.cache import REMEDY, cached_path, is_writable, say_once, writable_path
from cbir._util.files import replacing
from cbir.errors import CbirError, InternalError
from cbir.features.networks.weights import Weights, WeightsFile

log = logging.getLogger(__name__)

# ONNX Runtime reads this once, at import, and a plug-in may be the first to import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Opened = TypeVar("Opened")
WEIGHTS_FILE = "model.safetensors"

# One build at a time, as each takes hundreds of megabytes.
_making = threading.Lock()


@dataclass(frozen=True)
class Release:
    """One exact revision of a model on the Hugging Face hub."""

    repository: str
    revision: str
    #: By file name.
    sha256: dict[str, str]
    megabytes: int
    #: How to do without the model, as an instruction.
    alternative: str

    def weights(self) -> Weights:
        return WeightsFile(self.file(WEIGHTS_FILE))

    def file(self, name: str) -> Path:
        """A checked file from `$CBIR_MODEL_DIR` if that is set, or else from the hub."""
        if folder := os.environ.get("CBIR_MODEL_DIR"):
            if self._is_intact(path := self._find(Path(folder), name), name):
                return path
            raise CbirError(
                f"{path} is not the one that {self.repository} publishes; "
                f"copy that to {Path(folder, self._subfolder, name)}."
            )
        for again in (False, True):
            if self._is_intact(path := self._download(name, again=again), name):
                return path
        raise self._not_downloaded(f"{name} arrived damaged")

    def _is_intact(self, path: Path, name: str) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256[name]

    @property
    def _subfolder(self) -> str:
        return self.repository.rpartition("/")[2]

    def _find(self, folder: Path, name: str) -> Path:
        """A folder that serves only one model needs no subfolder."""
        own = folder / self._subfolder / name
        for path in (own, folder / name):
            if path.is_file():
                return path
        raise CbirError(f"{own} does not exist; copy it there from {self.repository}.")

    def _download(self, name: str, *, again: bool) -> Path:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

        shared = Path(constants.HF_HUB_CACHE)
        target = shared if is_writable(shared) else writable_path("hub")
        cached = try_to_load_from_cache(self.repository, name, target, self.revision)
        cached = cached or try_to_load_from_cache(self.repository, name, shared, self.revision)
        if isinstance(cached, str) and not again and not is_writable(shared):
            return Path(cached)
        if not is_writable(target):
            raise CbirError(f"There is nowhere to download {self.repository} to; {REMEDY}.")
        if again:
            log.warning("The %s of %s is damaged, so it is fetched again", name, self.repository)
        elif name == WEIGHTS_FILE and not isinstance(cached, str):
            log.info("Fetching %s (%s MB, once)", self.repository, f"{self.megabytes:,}")
        try:
            return Path(
                hf_hub_download(
                    self.repository,
                    name,
                    revision=self.revision,
                    cache_dir=target,
                    force_download=again,
                )
            )
        except Exception as error:  # The hub passes on the errors of whichever client it uses.
            cause = f"{name} is damaged; " if again else ""
            raise self._not_downloaded(cause + type(error).__name__) from error

    def _not_downloaded(self, cause: str) -> CbirError:
        return CbirError(
            f"Could not download {self.repository} ({cause}); "
            f"{self.alternative}, or --model-dir with a folder that holds its "
            f"{' and '.join(self.sha256)} in {self._subfolder}/."
        )


@dataclass(frozen=True)
class CachedFile:
    """A file that is made from a release once, into the user's cache."""

    name: str
    write: Callable[[BinaryIO], object]

    def make(self) -> Path:
        path = cached_path(self.name)
        if not path.exists():
            with _making:
                if not path.exists():
                    self._write_to(path)
        return path

    def open(self, read: Callable[[Path], Opened]) -> Opened:
        """One that cannot be read is made again."""
        path = self.make()
        with suppress(Exception):  # The readers' errors share no narrower base.
            return read(path)
        with _making:
            # Another thread may have mended it, or an earlier run beside a read-only cache.
            path = writable_path(self.name)
            with suppress(Exception):
                return read(path)
            log.warning("%s is damaged, so it is made again", self.name)
            self._write_to(path)
        try:
            return read(path)
        except Exception as error:
            raise InternalError.of(f"loading {path}", error) from error

    def _write_to(self, path: Path) -> None:
        if not is_writable(path.parent):
            raise CbirError(f"There is nowhere to keep {self.name}; {REMEDY}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            self.write(file)


class Built(Generic[Opened]):
    """What is built into the user's cache and opened on first use. Threads share it."""

    def __init__(
        self, file_name: str, build: Callable[[], bytes], read: Callable[[bytes | Path], Opened]
    ) -> None:
        self.file = CachedFile(file_name, lambda file: file.write(build()))
        self._build, self._read = build, read
        self._lock = threading.Lock()
        self._opened: Opened | None = None

    def load(self) -> Opened:
        with self._lock:
            if self._opened is None:
                path = cached_path(self.file.name)
                if os.path.exists(path) or is_writable(path.parent):
                    self._opened = self.file.open(self._read)
                else:
                    say_once(logging.WARNING, f"Every run has to build the networks; {REMEDY}.")
                    self._opened = self._read(self._build())
            return self._opened


class Network(Built[Any]):
    """An ONNX graph on the CPU."""

    def __init__(self, file_name: str, build: Callable[[], bytes]) -> None:
        super().__init__(file_name, build, open_session)

    def load(self) -> Any:
        import_runtime()  # Its failure says nothing about the file.
        return super().load()

    def __call__(self, **inputs: np.ndarray) -> np.ndarray:
        return self.load().run(None, inputs)[0]


def import_runtime() -> Any:
    """ONNX Runtime, imported late and with its telemetry off."""
    import onnxruntime

    return onnxruntime


def open_session(model: bytes | Path, provider: str = "CPUExecutionProvider") -> Any:
    """An ONNX Runtime session that starts no threads of its own."""
    runtime = import_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # A session keeps the bytes that it was given, but cannot open every file name.
    if isinstance(model, Path) and not str(model).isascii():
        model = model.read_bytes()
    # The fallback would print an error to stdout, and try again on the CPU.
    return runtime.InferenceSession(model, options, providers=[provider], enable_fallback=False)
