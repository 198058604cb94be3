"""Find a CUDA device, and open a graph on it."""

import ctypes
import logging
import os
from pathlib import Path
from typing import Any

from cbir.features.networks.runtime import import_runtime, open_session

log = logging.getLogger(__name__)

PROVIDER = "CUDAExecutionProvider"
DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
# The two packages hold the same files, so whichever pip installs last is the one that runs.
OVERWRITTEN = (
    "onnxruntime has overwritten onnxruntime-gpu, "
    "which `pip install --force-reinstall --no-deps onnxruntime-gpu` undoes"
)


class NoGpuError(Exception):
    """The machine or the installation has no GPU to offer, which is no fault."""


def check_device() -> None:
    """Raises `NoGpuError`, or another error if the installation is broken."""
    # This lists what the package was built with, whatever the machine has.
    if PROVIDER not in import_runtime().get_available_providers():
        from importlib import metadata

        if any(metadata.distributions(name="onnxruntime-gpu")):
            raise RuntimeError(OVERWRITTEN)
        raise NoGpuError("the gpu extra is not installed")
    try:
        driver = ctypes.CDLL(DRIVER)
    except OSError:
        raise NoGpuError("there is no NVIDIA driver") from None
    if status := driver.cuInit(0):
        raise NoGpuError(f"the NVIDIA driver offers no device, with CUDA error {status}")


def open_on_device(model: Path) -> Any:
    """A session on the first CUDA device, or an error."""
    runtime = import_runtime()
    # The preloader prints what it cannot find, and stdout is for results. To redirect stdout would
    # also catch the results that other threads print meanwhile.
    runtime.print = log.warning
    runtime.preload_dlls()
    session = open_session(model, PROVIDER)
    # A provider whose libraries fail to load is left out without an exception.
    if PROVIDER not in session.get_providers():
        raise RuntimeError("ONNX Runtime could not load its CUDA libraries")
    return session
