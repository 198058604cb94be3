"""Imports point down. Those inside functions count, and so do those made only for typing."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {"cbir": "cbir", "indexer": "cbir.indexer", "web": "cbir.web"}

#: The packages and modules of `cbir`, from the top. Each imports only itself and the rows below its
#: own, so there is no cycle. `__init__` stands for `import cbir` and the names that it exports.
LAYERS = """
    indexer web
    cli
    __init__
    classification
    evaluation
    examples hash_training vocabulary_training
    collection
    exporting labelling
    search
    extraction label_files
    stereo store
    matching
    features
    sampling
    picture_files
    images learning
    sources
    charts folders spreadsheets
    arrays compiled files npz progress text threads
    errors
"""
DEPTHS = {name: depth for depth, row in enumerate(LAYERS.splitlines()) for name in row.split()}


def sources():
    """The text of each module, by the name that it is installed under."""
    return {
        ".".join(
            (package, *path.relative_to(ROOT / folder).with_suffix("").parts)
        ): path.read_bytes()
        for folder, package in PACKAGES.items()
        for path in (ROOT / folder).rglob("*.py")
    }


def imports_of(module, source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            name = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"cbir.{alias.name}" if name == "cbir" else name for alias in node.names)


def layer_of(name):
    part = [*name.split("."), "__init__"][1]
    return part if part in DEPTHS else "__init__"


def upward_imports(module, source):
    own = layer_of(module)
    return {
        f"{module} imports {name}"
        for name in imports_of(module, source)
        if name.split(".")[0] == "cbir"
        and layer_of(name) != own
        and DEPTHS[layer_of(name)] <= DEPTHS[own]
    }


def test_every_module_has_a_layer():
    assert {module.split(".")[1] for module in sources()} == set(DEPTHS)


def test_imports_point_down():
    assert set().union(*(upward_imports(*item) for item in sources().items())) == set()


@pytest.mark.parametrize(
    ("module", "source", "target"),
    [
        ("cbir.store.store", "import cbir.search.hits", "cbir.search.hits"),
        ("cbir.store.store", "def f():\n from cbir.search import hits", "cbir.search"),
        ("cbir.store.store", "from ..search import hits", "cbir.search"),
        ("cbir.store.__init__", "from .. import search", "cbir.search"),
        ("cbir.search.hits", "from cbir import Collection", "cbir.Collection"),
        ("cbir.collection", "import cbir", "cbir"),
        ("cbir.web.app", "from cbir.indexer import index", "cbir.indexer"),
    ],
)
def test_an_import_that_points_up_is_found(module, source, target):
    assert upward_imports(module, source) == {f"{module} imports {target}"}
