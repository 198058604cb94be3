"""Write the layers of a transformer as an ONNX graph, with 8-bit or float matrix products."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cbir.features.networks.quantisation import ROTATED_CHANNELS, ROTATION, quantised, rotated
from cbir.features.networks.transformer import EPSILON, HEAD_WIDTH, Block, Layer, VisionTransformer

RUNTIME_DOMAIN = "com.microsoft"


def vision_graph(network: VisionTransformer, *, quantised: bool) -> bytes:
    """A model from `pixels` (0 to 255) to `(batch, tokens, width)`.

    In float it takes a batch. In eight bits it takes one picture, as a batch shares its scales.
    """
    graph = Graph(
        quantised=quantised, has_outliers=network.has_outliers, has_tanh_gelu=network.has_tanh_gelu
    )
    tokens = graph.patches("pixels", network)
    for block in network.blocks:
        tokens = graph.block(tokens, block)
    shape: list[int | str] = [1 if quantised else "batch", network.side_px, network.side_px, 3]
    return graph.serialise({"pixels": shape}, graph.layer_norm(tokens, network.final_norm))


class Graph:
    """Collects nodes. Each method takes and returns the names of tensors."""

    def __init__(
        self, *, quantised: bool, has_outliers: bool = False, has_tanh_gelu: bool = False
    ) -> None:
        self._is_quantised, self._has_outliers = quantised, has_outliers
        self._gelu = "FastGelu" if has_tanh_gelu else "Gelu"
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Apply an operator. Arrays among the inputs become constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def patches(self, pixels: str, network: VisionTransformer) -> str:
        """The first tokens. In float: eight bits here cost accuracy and save no time."""
        kernel = network.patch_kernel
        patch_px = kernel.shape[1]
        grid = network.side_px // patch_px
        patches = self.node("Reshape", pixels, np.array([-1, patch_px, grid, patch_px * 3]))
        patches = self.node("Transpose", patches, perm=[0, 2, 1, 3])
        patches = self.node("Reshape", patches, np.array([-1, grid * grid, kernel[0].size]))
        if class_tokens := len(network.offsets) - grid * grid:
            patches = self.node("Pad", patches, np.array([0, class_tokens, 0, 0, 0, 0]))
        return self.float_linear(patches, Layer(kernel.reshape(len(kernel), -1), network.offsets))

    def block(self, tokens: str, block: Block) -> str:
        normed = self.layer_norm(tokens, block.attention_norm)
        query, key, value = self.split(self.linear(normed, block.query_key_value), 3)
        attended = self.attention(query, key, value, len(block.attention_norm.bias))
        tokens = self.node("Add", tokens, self.linear(attended, block.attention_output))
        return self.add_perceptron(
            tokens, block.perceptron_norm, block.expansion, block.contraction
        )

    def add_perceptron(self, tokens: str, norm: Layer, expansion: Layer, contraction: Layer) -> str:
        hidden = self.linear(self.layer_norm(tokens, norm), expansion)
        hidden = self.node(self._gelu, hidden, domain=RUNTIME_DOMAIN)
        return self.node("Add", tokens, self.linear(hidden, contraction))

    def float_linear(self, tokens: str, layer: Layer) -> str:
        """As `linear`, but never quantised."""
        return self.node("Add", self.node("MatMul", tokens, layer.weight.T), layer.bias)

    def linear(self, tokens: str, layer: Layer) -> str:
        """`tokens @ weight.T + bias`.

        Outliers would leave the other inputs a few of the 256 levels. So where there are any, each
        token is rotated, which the weights undo, and scaled to fill the range by itself.
        """
        if not self._is_quantised:
            return self.float_linear(tokens, layer)
        if not self._has_outliers:
            return self._quantised_linear(tokens, *layer)
        groups = self.node("Reshape", tokens, np.array([-1, ROTATED_CHANNELS]))
        groups = self.node("MatMul", groups, ROTATION)
        tokens = self.node("Reshape", groups, np.array([1, -1, layer.weight.shape[1]]))
        peaks = self.node("ReduceMax", self.node("Abs", tokens), axes=[-1])
        peaks = self.node("Max", peaks, np.array([1e-12], np.float32))
        scaled = self.node("Div", tokens, peaks)
        product = self._quantised_linear(scaled, rotated(layer.weight), np.zeros_like(layer.bias))
        return self.node("Add", self.node("Mul", product, peaks), layer.bias)

    def _quantised_linear(self, tokens: str, weight: np.ndarray, bias: np.ndarray) -> str:
        return self.node(
            "DynamicQuantizeMatMul", tokens, *quantised(weight), "", bias, domain=RUNTIME_DOMAIN
        )

    def split(self, tokens: str, parts: int) -> list[str]:
        """Equal shares of each token's channels."""
        outputs = [f"Split_{len(self._nodes)}_{part}" for part in range(parts)]
        self._nodes.append(helper.make_node("Split", [tokens], outputs, axis=-1))
        return outputs

    def layer_norm(self, tokens: str, norm: Layer) -> str:
        return self.node("LayerNormalization", tokens, *norm, epsilon=EPSILON)

    def attention(self, query: str, key: str, value: str, width: int) -> str:
        heads = width // HEAD_WIDTH
        return self.node(
            "MultiHeadAttention", query, key, value, num_heads=heads, domain=RUNTIME_DOMAIN
        )

    def serialise(
        self, inputs: dict[str, list[int | str]], output: str, dtype: type = np.float32
    ) -> bytes:
        """The model file, given the shape of each float input and the type of the output."""
        output_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        graph = helper.make_graph(
            self._nodes,
            "network",
            [
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
                for name, shape in inputs.items()
            ],
            [helper.make_tensor_value_info(output, output_type, None)],
            self._constants,
        )
        operator_sets = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=operator_sets, ir_version=8)
        return model.SerializeToString()

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(values), name))
        return name
