"""Lay a vision transformer's weights out in the order in which its kernel reads them."""

import numpy as np

from cbir.features.networks.processor import LONGEST_WEIGHTS, ROUNDING, RUN_WORDS, ZERO_LEVEL
from cbir.features.networks.products import TILE_COLUMNS
from cbir.features.networks.quantisation import ROTATED_CHANNELS, quantised, rotated
from cbir.features.networks.transformer import Layer, VisionTransformer


def pack(network: VisionTransformer) -> np.ndarray:
    """One record of named arrays, which `numpy.save` writes and `numpy.load` can map.

    `levels` holds the blocks' linear layers one after another, and `runs` what cancels the inputs'
    `ZERO_LEVEL` in each run of them. `terms` has three rows: what cancels it in a whole output, and
    the outputs' steps and biases.
    """
    linears = [
        _linear(layer)
        for block in network.blocks
        for layer in (
            block.query_key_value,
            block.attention_output,
            block.expansion,
            block.contraction,
        )
    ]
    levels, runs, terms = zip(*linears, strict=True)
    norms = [norm for b in network.blocks for norm in (b.attention_norm, b.perceptron_norm)]
    width = len(network.patch_kernel)
    arrays = {
        "patch_panels": _panels(network.patch_kernel.reshape(width, -1).T.astype(np.float32)),
        "offsets": network.offsets.astype(np.float32),
        "norms": np.array([*norms, network.final_norm], np.float32),
        "levels": np.vstack(levels),
        "runs": np.vstack(runs),
        "terms": np.hstack(terms),
        "sizes": np.array([network.patch_kernel.shape[1], len(network.blocks[0].expansion.bias)]),
    }
    record = np.zeros((), [(name, array.dtype, array.shape) for name, array in arrays.items()])
    for name, array in arrays.items():
        record[name] = array
    return record


def _linear(layer: Layer) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # The kernel's rotation only adds and subtracts, which lengthens its inputs.
    weight = rotated(layer.weight) / ROTATED_CHANNELS**0.5
    by_sums = len(weight), -1, RUN_WORDS, 2, 2
    longest = np.sqrt(
        np.einsum("orwhb,orwhb->orh", *[weight.reshape(by_sums)] * 2).max(axis=(1, 2))
    )
    levels, step = quantised(weight, longest / (LONGEST_WEIGHTS - ROUNDING))
    levels = np.ascontiguousarray(levels.T)
    runs = -ZERO_LEVEL * np.einsum("orwhb->orh", levels.reshape(by_sums), dtype=np.int32)
    run_words = np.ascontiguousarray(runs, np.int16).view(np.int32)[..., 0]
    terms = np.array([runs.sum(axis=(1, 2)), step, layer.bias], np.float32)
    return _panels(levels.view(np.int32).T), _panels(run_words.T), terms


def _panels(words: np.ndarray) -> np.ndarray:
    """All the rows of a tile's columns, and then those of the next tile."""
    return np.vstack(np.hsplit(words, words.shape[1] // TILE_COLUMNS)).copy("C")
