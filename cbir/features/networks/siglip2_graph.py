"""The two towers of SigLIP 2 (Tschannen and others, 2025) as ONNX graphs."""

import math

import numpy as np

from cbir.features.networks.graph import Graph
from cbir.features.networks.weights import Weights, pair, within

HEAD_WIDTH = 64
EPSILON = 1e-6
MID_GREY = np.full(3, 127.5, np.float32)


def build_vision(weights: Weights, *, quantised: bool = True) -> bytes:
    """A model from `pixels` (0 to 255; see `picture_shape`) to embeddings (batch, 1, width)."""
    graph = Graph(quantised=quantised)
    kernel, bias = pair(weights, "vision_model.embeddings.patch_embedding")
    positions = weights["vision_model.embeddings.position_embedding.weight"]
    tokens = graph.patches("pixels", kernel, bias, positions, MID_GREY, MID_GREY)
    tokens = _encode(graph, weights, "vision_model", tokens)
    tokens = graph.layer_norm(tokens, *pair(weights, "vision_model.post_layernorm"), EPSILON)
    pooled = _pool(graph, within(weights, "vision_model.head"), tokens)
    side_px = math.isqrt(len(positions)) * kernel.shape[-1]
    return graph.serialise({"pixels": graph.picture_shape(side_px)}, pooled)


def build_text(weights: Weights, *, quantised: bool = True) -> bytes:
    """A model from `tokens` (1, length, width), rows of the token table, to (1, 1, width)."""
    graph = Graph(quantised=quantised)
    positions = weights["text_model.embeddings.position_embedding.weight"]
    tokens = _encode(graph, weights, "text_model", graph.node("Add", "tokens", positions))
    # The model was trained without a mask, to leave its answer in the last place, padding or not.
    last = graph.node("Gather", tokens, np.array([-1]), axis=1)
    last = graph.layer_norm(last, *pair(weights, "text_model.final_layer_norm"), EPSILON)
    embedding = graph.float_linear(last, *pair(weights, "text_model.head"))
    return graph.serialise({"tokens": [1, *positions.shape]}, embedding)


def _encode(graph: Graph, weights: Weights, tower: str, tokens: str) -> str:
    layer = 0
    while own := within(weights, f"{tower}.encoder.layers.{layer}"):
        tokens = _block(graph, own, tokens)
        layer += 1
    return tokens


def _block(graph: Graph, weights: Weights, tokens: str) -> str:
    gain, bias = pair(weights, "layer_norm1")
    normed = graph.layer_norm(tokens, gain, bias, EPSILON)
    matrices, biases = zip(*(pair(weights, f"self_attn.{r}_proj") for r in "qkv"), strict=True)
    # One product, so that the tokens are rotated and quantised once.
    projected = graph.robust_linear(normed, np.vstack(matrices), np.hstack(biases))
    query, key, value = graph.split(projected, 3)
    attended = graph.attention(query, key, value, len(gain) // HEAD_WIDTH)
    attended = graph.robust_linear(attended, *pair(weights, "self_attn.out_proj"))
    return _add_perceptron(graph, weights, "layer_norm2", graph.node("Add", tokens, attended))


def _add_perceptron(graph: Graph, weights: Weights, norm: str, tokens: str) -> str:
    normed = graph.layer_norm(tokens, *pair(weights, norm), EPSILON)
    hidden = graph.tanh_gelu(graph.robust_linear(normed, *pair(weights, "mlp.fc1")))
    return graph.node("Add", tokens, graph.robust_linear(hidden, *pair(weights, "mlp.fc2")))


def _pool(graph: Graph, weights: Weights, tokens: str) -> str:
    """One learned query attends to all the patches."""
    matrix, bias = weights["attention.in_proj_weight"], weights["attention.in_proj_bias"]
    width = matrix.shape[1]
    query = graph.repeated(weights["probe"] @ matrix[:width].T + bias[:width], tokens)
    key, value = graph.split(graph.robust_linear(tokens, matrix[width:], bias[width:]), 2)
    pooled = graph.attention(query, key, value, width // HEAD_WIDTH)
    pooled = graph.robust_linear(pooled, *pair(weights, "attention.out_proj"))
    return _add_perceptron(graph, weights, "layernorm", pooled)
