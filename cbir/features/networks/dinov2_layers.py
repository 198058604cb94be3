"""DINOv2-S (Oquab and others, 2023) from its published weights, for pictures of one size."""

import math

import cv2
import numpy as np

from cbir.features.networks.transformer import (
    Block,
    Layer,
    VisionTransformer,
    for_raw_pixels,
    joined,
)
from cbir.features.networks.weights import Weights, layer, within

PATCH_PX = 14
LAYERS = 12
IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)


def read(weights: Weights, side_px: int) -> VisionTransformer:
    """Its tokens are the class token, and then one for each patch."""
    positions, grid = weights["embeddings.position_embeddings"][0], side_px // PATCH_PX
    trained_grid = math.isqrt(len(positions) - 1)
    planes = positions[1:].T.reshape(-1, trained_grid, trained_grid)
    resized = [cv2.resize(plane, (grid, grid), interpolation=cv2.INTER_CUBIC) for plane in planes]
    projection = layer(weights, "embeddings.patch_embeddings.projection")
    kernel, bias = for_raw_pixels(projection, IMAGENET_MEAN, IMAGENET_DEVIATION)
    class_token = weights["embeddings.cls_token"][0] + positions[0]
    return VisionTransformer(
        kernel,
        np.vstack([class_token, np.reshape(resized, (len(planes), -1)).T + bias]),
        side_px,
        [_block(within(weights, f"encoder.layer.{number}")) for number in range(LAYERS)],
        layer(weights, "layernorm"),
        has_outliers=False,
        has_tanh_gelu=False,
    )


def _block(weights: Weights) -> Block:
    def scaled(linear: str, scale: str) -> Layer:
        (weight, bias), gain = layer(weights, linear), weights[f"{scale}.lambda1"]
        return Layer(weight * gain[:, None], bias * gain)

    roles = "query", "key", "value"
    return Block(
        layer(weights, "norm1"),
        joined([layer(weights, f"attention.attention.{role}") for role in roles]),
        scaled("attention.output.dense", "layer_scale1"),
        layer(weights, "norm2"),
        layer(weights, "mlp.fc1"),
        scaled("mlp.fc2", "layer_scale2"),
    )
