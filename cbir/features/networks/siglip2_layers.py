"""The two towers of SigLIP 2 (Tschannen and others, 2025), from its published weights."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from cbir.features.networks.graph import Graph
from cbir.features.networks.transformer import (
    Block,
    Layer,
    VisionTransformer,
    for_raw_pixels,
    joined,
)
from cbir.features.networks.weights import Weights, layer, within

MID_GREY = np.full(3, 127.5, np.float32)
PATCH_POSITIONS = "vision_model.embeddings.position_embedding.weight"


def read_vision(weights: Weights) -> VisionTransformer:
    """The picture's tower, up to the tokens that `build_pooling` takes."""
    projection = layer(weights, "vision_model.embeddings.patch_embedding")
    kernel, bias = for_raw_pixels(projection, MID_GREY, MID_GREY)
    positions = weights[PATCH_POSITIONS]
    return VisionTransformer(
        kernel,
        positions + bias,
        math.isqrt(len(positions)) * kernel.shape[1],
        list(_blocks(weights, "vision_model")),
        layer(weights, "vision_model.post_layernorm"),
        has_outliers=True,
        has_tanh_gelu=True,
    )


def build_pooling(weights: Weights, *, quantised: bool = True) -> bytes:
    """A model from `tokens` (1, patches, width) to (1, 1, width): one learned query attends."""
    graph, head = _graph(quantised), within(weights, "vision_model.head")
    matrix, bias = head["attention.in_proj_weight"], head["attention.in_proj_bias"]
    width = matrix.shape[1]
    query = graph.node("Identity", head["probe"] @ matrix[:width].T + bias[:width])
    key, value = graph.split(graph.linear("tokens", Layer(matrix[width:], bias[width:])), 2)
    pooled = graph.attention(query, key, value, width)
    pooled = graph.linear(pooled, layer(head, "attention.out_proj"))
    perceptron = (layer(head, name) for name in ("layernorm", "mlp.fc1", "mlp.fc2"))
    pooled = graph.add_perceptron(pooled, *perceptron)
    return graph.serialise({"tokens": [1, *weights[PATCH_POSITIONS].shape]}, pooled)


def build_text(weights: Weights, *, quantised: bool = True) -> bytes:
    """A model from `tokens` (1, length, width), rows of the token table, to (1, 1, width)."""
    graph = _graph(quantised)
    positions = weights["text_model.embeddings.position_embedding.weight"]
    tokens = graph.node("Add", "tokens", positions)
    for block in _blocks(weights, "text_model"):
        tokens = graph.block(tokens, block)
    # The model was trained without a mask, to leave its answer in the last place, padding or not.
    last = graph.node("Gather", tokens, np.array([-1]), axis=1)
    last = graph.layer_norm(last, layer(weights, "text_model.final_layer_norm"))
    embedding = graph.float_linear(last, layer(weights, "text_model.head"))
    return graph.serialise({"tokens": [1, *positions.shape]}, embedding)


def _graph(quantised: bool) -> Graph:
    return Graph(quantised=quantised, has_outliers=True, has_tanh_gelu=True)


def _blocks(weights: Weights, tower: str) -> Iterator[Block]:
    for number in count():
        if not (own := within(weights, f"{tower}.encoder.layers.{number}")):
            return
        yield Block(
            layer(own, "layer_norm1"),
            joined([layer(own, f"self_attn.{role}_proj") for role in "qkv"]),
            layer(own, "self_attn.out_proj"),
            layer(own, "layer_norm2"),
            layer(own, "mlp.fc1"),
            layer(own, "mlp.fc2"),
        )
