"""The graphs, the tokeniser and the model folder, on tiny made-up models."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.special import softmax
from tokenizers import Tokenizer, models

from cbir.errors import CbirError
from cbir.features import dinov2, siglip2
from cbir.features.networks import tokens
from cbir.features.networks.graph import Graph, vision_graph
from cbir.features.networks.runtime import WEIGHTS_FILE, open_session
from cbir.features.networks.siglip2_layers import build_pooling, build_text, read_vision
from cbir.features.networks.transformer import Layer
from cbir.features.networks.weights import WeightsFile

WIDTH, HIDDEN, LAYERS, PATCH_PX, GRID, LENGTH = 128, 96, 2, 4, 3, 5


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    square, row = (WIDTH, WIDTH), (WIDTH,)
    perceptron = {"mlp.fc1": (HIDDEN, WIDTH), "mlp.fc2": (WIDTH, HIDDEN)}
    block = {f"self_attn.{role}_proj": square for role in ("q", "k", "v", "out")}
    block |= perceptron | {"layer_norm1": row, "layer_norm2": row}
    head = perceptron | {"layernorm": row, "attention.out_proj": square}
    layers = {
        "vision_model.embeddings.patch_embedding": (WIDTH, 3, PATCH_PX, PATCH_PX),
        "vision_model.post_layernorm": row,
        "text_model.final_layer_norm": row,
        "text_model.head": square,
    }
    layers |= {f"vision_model.head.{name}": shape for name, shape in head.items()}
    for tower in ("vision_model", "text_model"):
        for layer in range(LAYERS):
            layers |= {f"{tower}.encoder.layers.{layer}.{n}": s for n, s in block.items()}
    shapes = {
        "vision_model.embeddings.position_embedding.weight": (GRID * GRID, WIDTH),
        "vision_model.head.probe": (1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": (3 * WIDTH,),
        "text_model.embeddings.position_embedding.weight": (LENGTH, WIDTH),
        tokens.TABLE: (20, WIDTH),
    }
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    tensors = {
        name: random.normal("norm" in name and "weight" in name, 0.1, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    path = tmp_path_factory.mktemp("model") / WEIGHTS_FILE
    save_file(tensors, path, {"format": "pt"})
    return WeightsFile(path)


def linear(weights, name, x):
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def norm(weights, name, x):
    x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
    return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attend(*roles):
    heads = zip(*(np.hsplit(role, WIDTH // 64) for role in roles), strict=True)
    return np.hstack([softmax(query @ key.T / 8, axis=1) @ value for query, key, value in heads])


def perceptron(weights, name, x):
    x = linear(weights, f"{name}.fc1", x)
    x = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    return linear(weights, f"{name}.fc2", x)


def encode(weights, tower, x):
    x = x + weights[f"{tower}.embeddings.position_embedding.weight"]
    for layer in range(LAYERS):
        own = f"{tower}.encoder.layers.{layer}"
        normed = norm(weights, f"{own}.layer_norm1", x)
        attended = attend(*(linear(weights, f"{own}.self_attn.{r}_proj", normed) for r in "qkv"))
        x = x + linear(weights, f"{own}.self_attn.out_proj", attended)
        x = x + perceptron(weights, f"{own}.mlp", norm(weights, f"{own}.layer_norm2", x))
    return x


def slow_vision(weights, pixels):
    own, head = "vision_model.embeddings.patch_embedding", "vision_model.head"
    strips = np.vsplit(pixels / 127.5 - 1, GRID)
    patches = [patch for strip in strips for patch in np.hsplit(strip, GRID)]
    x = np.einsum("pyxc,ocyx->po", patches, weights[f"{own}.weight"]) + weights[f"{own}.bias"]
    x = norm(weights, "vision_model.post_layernorm", encode(weights, "vision_model", x))
    matrix, bias = (weights[f"{head}.attention.in_proj_{part}"] for part in ("weight", "bias"))
    query = np.hsplit(weights[f"{head}.probe"][0] @ matrix.T + bias, 3)[0]
    x = attend(query, *np.hsplit(x @ matrix.T + bias, 3)[1:])
    x = linear(weights, f"{head}.attention.out_proj", x)
    return x + perceptron(weights, f"{head}.mlp", norm(weights, f"{head}.layernorm", x))


def slow_text(weights, rows):
    x = norm(weights, "text_model.final_layer_norm", encode(weights, "text_model", rows))
    return linear(weights, "text_model.head", x)[-1]


def error(model, expected, **inputs):
    inputs = {name: values.astype(np.float32) for name, values in inputs.items()}
    found = open_session(model).run(None, inputs)[0].reshape(expected.shape)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("quantised", "tolerance"), [(False, 1e-4), (True, 0.08)])
def test_the_towers_equal_their_slow_twins(weights, quantised, tolerance):
    batch = np.random.default_rng(1).uniform(0, 255, (3, GRID * PATCH_PX, GRID * PATCH_PX, 3))
    expected = np.array([slow_vision(weights, pixels) for pixels in batch])
    tower = open_session(vision_graph(read_vision(weights), quantised=quantised))
    found = tower.run(None, {"pixels": np.float32(batch[-1:] if quantised else batch)})[0]
    pooling = build_pooling(weights, quantised=quantised)
    assert error(pooling, expected[-1], tokens=found[-1:]) < tolerance
    rows = weights[tokens.TABLE][:LENGTH]
    text = build_text(weights, quantised=quantised)
    assert error(text, slow_text(weights, rows), tokens=rows[None]) < tolerance


def test_an_outlying_token_does_not_coarsen_the_others():
    random = np.random.default_rng(0)
    weight, x = random.normal(size=(2, WIDTH, WIDTH)).astype(np.float32)
    x[0, 0], x[1] = 1000, 0

    def error_of_the_rest(has_outliers):
        graph = Graph(quantised=True, has_outliers=has_outliers)
        product = graph.linear("x", Layer(weight, np.zeros(WIDTH, np.float32)))
        rest = graph.node("Gather", product, np.arange(1, WIDTH), axis=1)
        return error(graph.serialise({"x": [1, *x.shape]}, rest), x[1:] @ weight.T, x=x[None])

    assert error_of_the_rest(has_outliers=True) < 0.02 < 0.5 < error_of_the_rest(has_outliers=False)


def test_the_largest_products_add_up_on_this_processor():
    graph, ones = Graph(quantised=True), np.ones((WIDTH, WIDTH), np.float32)
    model = graph.serialise({"x": [1, *ones.shape]}, graph.linear("x", Layer(ones, 0 * ones[0])))
    assert error(model, ones @ ones, x=ones[None]) < 1e-6


def test_the_table_is_written_in_steps(weights, tmp_path, monkeypatch):
    monkeypatch.setattr(tokens, "ROWS_PER_STEP", 7)
    with (tmp_path / "table.npy").open("wb") as file:
        tokens.write_table(weights, file)
    table = np.load(tmp_path / "table.npy", mmap_mode="r")
    np.testing.assert_array_equal(table, weights[tokens.TABLE].astype(np.float16))


def test_the_few_merges_give_the_tokens_that_all_do(tmp_path):
    merges = [("b", "1"), ("a", "b"), ("▁", "a"), ("ab", "ab"), ("a", "b1"), ("▁a", "b1")]
    known = ["<pad>", "<eos>", *tokens.BYTE_TOKENS, *"ab1▁", *map("".join, merges)]
    ids = {token: number for number, token in enumerate(known)}
    (tmp_path / "all.json").write_text(json.dumps({"model": {"vocab": ids, "merges": merges}}))
    path = tmp_path / "odd ?#%name"
    with path.open("wb") as file:
        tokens.write_vocabulary(tmp_path / "all.json", file)
    whole = Tokenizer(models.BPE(ids, merges, byte_fallback=True)).compile()
    random = np.random.default_rng(0)
    for length in range(0, 200, 5):
        text = tokens.normalise("".join(random.choice([*'aAbb1 é"\udce9'], length)))
        expected = [*whole.encode(text.replace(" ", "▁")).ids[:63], 1]
        assert tokens.token_ids(text, path) == expected + [0] * (64 - len(expected))


def test_normalising():
    assert tokens.normalise(" Red\t\0BUS \udce9\n") == "red bus \ufffd"


def test_one_folder_serves_both_models(tmp_path, monkeypatch):
    monkeypatch.setenv("CBIR_MODEL_DIR", str(tmp_path))
    first, second = (
        replace(module.RELEASE, sha256={WEIGHTS_FILE: hashlib.sha256(content).hexdigest()})
        for module, content in ((dinov2, b"first"), (siglip2, b"second"))
    )
    (tmp_path / WEIGHTS_FILE).write_bytes(b"first")
    with pytest.raises(CbirError, match=r"copy that to .*siglip2-base-patch16-224"):
        second.file(WEIGHTS_FILE)
    (tmp_path / "siglip2-base-patch16-224").mkdir()
    (tmp_path / "siglip2-base-patch16-224" / WEIGHTS_FILE).write_bytes(b"second")
    assert first.file(WEIGHTS_FILE).read_bytes() == b"first"
    assert second.file(WEIGHTS_FILE).read_bytes() == b"second"


def test_a_failed_download_names_the_remedies(monkeypatch):
    def download(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.delenv("CBIR_MODEL_DIR", raising=False)
    with pytest.raises(CbirError, match=r"siglip2.*--profile default.*--model-dir.*tokenizer.json"):
        siglip2.RELEASE.weights()
