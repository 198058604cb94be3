"""Write the Siamese network with 8-bit convolutions, which take a quarter of the time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbir.features.networks.graph import Graph
from cbir.features.networks.quantisation import LARGEST_WEIGHT
from cbir.stereo.network import MIDDLE

#: The 256 levels span all but this share of the sampled values.
CLIPPED_SHARE = 1e-4
#: A channel that is seldom used keeps this share of the usual range, for pictures that use it.
LEAST_RANGE = 0.25


@dataclass(frozen=True)
class Layer:
    """A convolution, with its shortcut and normalisation folded in. All but the last rectify."""

    weights: np.ndarray
    biases: np.ndarray
    dilation: int
    #: `(channels, samples)`: what it was given and gave on some training pictures.
    inputs: np.ndarray
    outputs: np.ndarray


def quantised(layers: Sequence[Layer]) -> bytes:
    """An ONNX file from float pixels to vectors of bytes, which stand around `MIDDLE`."""
    graph, one = Graph(quantised=True), np.array(1, np.float32)
    # Each channel's step is folded into the weights, so every tensor's own scale is 1.
    steps, zero = _steps(layers[0].inputs, signed=True), np.array(MIDDLE, np.uint8)
    values = graph.node("QuantizeLinear", "pixels", steps[0, ...], zero)
    for layer in layers:
        signed = layer is layers[-1]
        out_steps, out_zero = _steps(layer.outputs, signed), np.array(MIDDLE * signed, np.uint8)
        weights = layer.weights * (steps / out_steps[:, None])[..., None, None]
        scales = np.maximum(abs(weights).max(axis=(1, 2, 3)), 1e-6) / LARGEST_WEIGHT
        exact = weights / scales[:, None, None, None]
        levels = _rounded(exact)
        # Rectified inputs have a mean, on which rounding the weights leaves a bias.
        lost = (exact - levels).sum(axis=(2, 3)) @ (layer.inputs.mean(axis=1) / steps)
        biases = np.rint(layer.biases / out_steps / scales + lost).astype(np.int32)
        values = graph.node(
            "QLinearConv",
            *(values, one, zero, levels, scales, np.zeros(len(scales), np.int8)),
            *(one, out_zero, biases),
            dilations=[layer.dilation] * 2,
            pads=[layer.dilation] * 4,
        )
        steps, zero = out_steps, out_zero
    return graph.serialise({"pixels": [1, 1, "height", "width"]}, values, np.uint8)


def _steps(samples: np.ndarray, signed: bool) -> np.ndarray:
    """Each channel's. Those of a vector must be equal, or it would turn."""
    if signed:
        step = np.quantile(abs(samples), 1 - CLIPPED_SHARE) / (MIDDLE - 1)
        return np.full(len(samples), step, np.float32)
    ranges = np.quantile(samples, 1 - CLIPPED_SHARE, axis=1)
    return (np.maximum(ranges, LEAST_RANGE * ranges.mean()) / 255).astype(np.float32)


def _rounded(weights: np.ndarray) -> np.ndarray:
    """Each tap's error passes to the next, as neighbouring pixels are alike and it then cancels."""
    taps = weights.reshape(*weights.shape[:2], -1)
    levels = np.diff(np.rint(taps.cumsum(axis=2)), axis=2, prepend=0)
    return levels.clip(-LARGEST_WEIGHT, LARGEST_WEIGHT).astype(np.int8).reshape(weights.shape)
