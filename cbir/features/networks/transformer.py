"""A transformer encoder as plain arrays, apart from whose it is and from what runs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

HEAD_WIDTH = 64
EPSILON = 1e-6


class Layer(NamedTuple):
    """A linear layer's weight, `(outputs, inputs)`, or a layer norm's gain; and the bias."""

    weight: np.ndarray
    bias: np.ndarray


class Block(NamedTuple):
    """Attention and then a perceptron, each after a layer norm and added to its input."""

    attention_norm: Layer
    query_key_value: Layer
    attention_output: Layer
    perceptron_norm: Layer
    expansion: Layer
    contraction: Layer


@dataclass(frozen=True)
class VisionTransformer:
    """From the patches of a square picture to a token for each, after any class token."""

    #: `(width, patch_px, patch_px, 3)`, for values from 0 to 255.
    patch_kernel: np.ndarray
    #: `(tokens, width)`: all that is added to a patch's projection, or a class token whole.
    offsets: np.ndarray
    side_px: int
    blocks: Sequence[Block]
    final_norm: Layer
    #: Whether a few channels are so large that one 8-bit scale for a picture would not do.
    has_outliers: bool
    #: Whether it was trained with the tanh approximation of GELU.
    has_tanh_gelu: bool


def joined(layers: Sequence[Layer]) -> Layer:
    """One linear layer that gives the outputs of several, end to end."""
    weights, biases = zip(*layers, strict=True)
    return Layer(np.vstack(weights), np.hstack(biases))


def for_raw_pixels(patches: Layer, mean: np.ndarray, deviation: np.ndarray) -> Layer:
    """PyTorch's patch convolution, with its channels last and their standardising folded in."""
    kernel = patches.weight.transpose(0, 2, 3, 1) / deviation
    return Layer(kernel, patches.bias - (kernel * mean).sum(axis=(1, 2, 3)))
