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


def what_is_missing() -> str | None:
    """Why this machine offers no GPU, if it does not."""
    # This lists what the package was built with, whatever the machine has.
    if PROVIDER not in import_runtime().get_available_providers():
        return "this ONNX Runtime is built without CUDA"
    try:
        driver = ctypes.CDLL(DRIVER)
    except OSError:
        return "there is no NVIDIA driver"
    status = driver.cuInit(0)
    return f"the NVIDIA driver offers no device, with CUDA error {status}" if status else None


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
