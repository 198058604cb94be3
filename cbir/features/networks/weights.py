"""A network's tensors by name, read from a safetensors file only as they are used."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from cbir.features.networks.transformer import Layer

Weights = Mapping[str, np.ndarray]


class WeightsFile(Weights):
    """Each look-up maps one float32 tensor afresh, so its pages go when the array does.

    The `safetensors` package would keep every page that it has read, which can be gigabytes.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self._entries = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            self._start = file.tell()
        self._entries.pop("__metadata__", None)

    def __getitem__(self, name: str) -> np.ndarray:
        entry = self._entries[name]
        offset = self._start + entry["data_offsets"][0]
        return np.asarray(np.memmap(self._path, "<f4", "r", offset, tuple(entry["shape"])))

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def within(weights: Weights, module: str) -> Weights:
    """The tensors of one module, by their names inside it."""
    prefix = f"{module}."
    return {name.removeprefix(prefix): weights[name] for name in weights if name.startswith(prefix)}


def layer(weights: Weights, name: str) -> Layer:
    return Layer(weights[f"{name}.weight"], weights[f"{name}.bias"])
