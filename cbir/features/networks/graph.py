"""Write the layers of a transformer as an ONNX graph with 8-bit matrix products."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

RUNTIME_DOMAIN = "com.microsoft"
# Without VNNI, x86 adds two products of a byte and a weight in 16 bits. 255 * 64 * 2 still fits,
# so every processor computes the same sums.
LARGEST_WEIGHT = 64


class Graph:
    """Collects nodes. Each method takes and returns the names of tensors."""

    def __init__(self, *, quantised: bool) -> None:
        self.quantised = quantised
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Apply an operator. Arrays among the inputs become constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def linear(self, tokens: str, weight: np.ndarray, bias: np.ndarray) -> str:
        """`tokens @ weight.T + bias`, with `weight` shaped (outputs, inputs) as PyTorch has it."""
        if not self.quantised:
            return self.node("Add", self.node("MatMul", tokens, weight.T), bias)
        step = np.maximum(np.abs(weight).max(axis=1), 1e-12) / LARGEST_WEIGHT
        levels = np.round(weight.T / step).astype(np.int8)
        return self.node(
            "DynamicQuantizeMatMul", tokens, levels, step, "", bias, domain=RUNTIME_DOMAIN
        )

    def layer_norm(self, tokens: str, gain: np.ndarray, bias: np.ndarray, epsilon: float) -> str:
        return self.node("LayerNormalization", tokens, gain, bias, epsilon=epsilon)

    def attention(self, query: str, key: str, value: str, heads: int) -> str:
        return self.node(
            "MultiHeadAttention", query, key, value, num_heads=heads, domain=RUNTIME_DOMAIN
        )

    def gelu(self, tokens: str) -> str:
        return self.node("Gelu", tokens, domain=RUNTIME_DOMAIN)

    def serialise(self, inputs: dict[str, list[int | str]], output: str) -> bytes:
        """The model file, given the shape of each float input."""
        graph = helper.make_graph(
            self._nodes,
            "network",
            [
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
                for name, shape in inputs.items()
            ],
            [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)],
            self._constants,
        )
        operator_sets = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=operator_sets, ir_version=8)
        return model.SerializeToString()

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(values), name))
        return name
