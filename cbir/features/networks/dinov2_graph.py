"""DINOv2-S (Oquab and others, 2023) as an ONNX graph for square pictures of one size."""

import cv2
import numpy as np

from cbir.features.networks.graph import Graph
from cbir.features.networks.weights import Weights, pair, within

PATCH_PX = 14
WIDTH = 384
LAYERS = 12
HEADS = 6
EPSILON = 1e-6
IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)


def build(weights: Weights, side_px: int, *, quantised: bool = True) -> bytes:
    """A model from `pixels` (0 to 255; see `picture_shape`) to tokens (batch, 1 + patches, 384)."""
    graph = Graph(quantised=quantised)
    tokens = _embed(graph, weights, side_px // PATCH_PX)
    for layer in range(LAYERS):
        tokens = _block(graph, within(weights, f"encoder.layer.{layer}"), tokens)
    tokens = graph.layer_norm(tokens, *pair(weights, "layernorm"), EPSILON)
    return graph.serialise({"pixels": graph.picture_shape(side_px)}, tokens)


def _embed(graph: Graph, weights: Weights, grid: int) -> str:
    positions = weights["embeddings.position_embeddings"][0]
    trained_grid = round((len(positions) - 1) ** 0.5)
    planes = positions[1:].T.reshape(WIDTH, trained_grid, trained_grid)
    resized = [cv2.resize(plane, (grid, grid), interpolation=cv2.INTER_CUBIC) for plane in planes]

    kernel, bias = pair(weights, "embeddings.patch_embeddings.projection")
    offsets = np.reshape(resized, (WIDTH, -1)).T
    tokens = graph.patches("pixels", kernel, bias, offsets, IMAGENET_MEAN, IMAGENET_DEVIATION)
    class_token = graph.repeated(weights["embeddings.cls_token"] + positions[0], tokens)
    return graph.node("Concat", class_token, tokens, axis=1)


def _block(graph: Graph, weights: Weights, tokens: str) -> str:
    def add_scaled(branch: str, linear: str, scale: str) -> str:
        weight, bias = pair(weights, linear)
        gain = weights[f"{scale}.lambda1"]
        return graph.node("Add", tokens, graph.linear(branch, weight * gain[:, None], bias * gain))

    normed = graph.layer_norm(tokens, *pair(weights, "norm1"), EPSILON)
    query, key, value = (
        graph.linear(normed, *pair(weights, f"attention.attention.{role}"))
        for role in ("query", "key", "value")
    )
    attended = graph.attention(query, key, value, HEADS)
    tokens = add_scaled(attended, "attention.output.dense", "layer_scale1")
    normed = graph.layer_norm(tokens, *pair(weights, "norm2"), EPSILON)
    hidden = graph.gelu(graph.linear(normed, *pair(weights, "mlp.fc1")))
    return add_scaled(hidden, "mlp.fc2", "layer_scale2")
