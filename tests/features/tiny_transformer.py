"""A made-up vision transformer, and the kernel's error on it. It also runs as a script."""

from dataclasses import replace

import numpy as np

from cbir.features.networks.graph import vision_graph
from cbir.features.networks.runtime import open_session
from cbir.features.networks.transformer import Block, Layer, VisionTransformer

WIDTH, HIDDEN, PATCH_PX = 128, 192, 2


def tiny(grid=3, class_tokens=1):
    random = np.random.default_rng(0)

    def normal(mean, deviation, *shape):
        return random.normal(mean, deviation, shape).astype(np.float32)

    def linear(outputs, inputs):
        return Layer(normal(0, 0.1, outputs, inputs), normal(0, 0.1, outputs))

    def norm():
        return Layer(normal(1, 0.1, WIDTH), normal(0, 0.1, WIDTH))

    def block():
        attention = norm(), linear(3 * WIDTH, WIDTH), linear(WIDTH, WIDTH)
        return Block(*attention, norm(), linear(HIDDEN, WIDTH), linear(WIDTH, HIDDEN))

    return VisionTransformer(
        normal(0, 0.002, WIDTH, PATCH_PX, PATCH_PX, 3),
        normal(0, 0.2, grid * grid + class_tokens, WIDTH),
        grid * PATCH_PX,
        [block(), block()],
        norm(),
        has_outliers=False,
        has_tanh_gelu=False,
    )


def with_an_outlier(network):
    """One large channel meets one large weight. Rotated, all their products are the largest."""

    def spiked(block):
        bias, weight = block.perceptron_norm.bias.copy(), block.expansion.weight.copy()
        bias[0], weight[::2, 0] = 300, 5
        return block._replace(
            perceptron_norm=block.perceptron_norm._replace(bias=bias),
            expansion=block.expansion._replace(weight=weight),
        )

    return replace(network, blocks=[spiked(block) for block in network.blocks])


def kernel_error(network):
    """The worst token's, against the float graph."""
    from cbir.features.networks.encoder import Encoder
    from cbir.features.networks.packing import pack

    shape = 2, network.side_px, network.side_px, 3
    pictures = np.random.default_rng(1).integers(256, size=shape, dtype=np.uint8)
    session = open_session(vision_graph(network, quantised=False))
    expected = session.run(None, {"pixels": pictures.astype(np.float32)})[0]
    found = list(map(Encoder(pack(network)), pictures))
    return (np.linalg.norm(found - expected, axis=2) / np.linalg.norm(expected, axis=2)).max()


if __name__ == "__main__":
    print(kernel_error(tiny()), kernel_error(with_an_outlier(tiny())))
