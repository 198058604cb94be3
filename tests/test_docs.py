"""The manual's examples are run, page by page, on made-up pictures in a temporary home.

Of a `sh` block the `cbir` lines are run, and of a `python` block every statement. An example that
names a new file needs it in the `stage` fixture.
"""

import ast
import glob
import os
import re
import shlex
import shutil
from importlib.resources import files
from itertools import takewhile
from pathlib import Path
from unittest import mock

import click
import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from documents import write_map, write_pages, write_video
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from threadpoolctl import threadpool_limits

import cbir
from cbir._util.files import cache_folder
from cbir.cli import COMMANDS, main
from cbir.features import registry
from cbir.images import Picture
from cbir.stereo.disparity_files import write_floats

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)

#: An example that matches is only parsed, and so is one that its block gives an environment.
OUT_OF_REACH = {
    "it never ends": r"cbir serve|--watch",
    "a bucket or a cluster": r"s3://|--scheduler",
    "the 1.5 GB model": r"--profile text|--text|--names|classify\(\[",
    "minutes of training": r"cbir learn stereo",
}


def is_in_reach(example):
    return not re.search("|".join(OUT_OF_REACH.values()), example)


def examples_of(page):
    blocks = BLOCK.findall(PAGES[page].read_text())
    return [(language, code) for language, code in blocks if language in ("sh", "python")]


def find_command(words):
    """The real command that these words start with, and the rest of them."""
    command = main
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        _, command, words = command.resolve_command(click.Context(command), words)
    return command, words


def expand(word):
    """As the shell would, with `/mnt` brought into the temporary home."""
    word = os.path.expanduser(re.sub(r"^/mnt/", "~/mnt/", word))
    return sorted(glob.glob(word)) or [word]


def run_sh(code):
    is_plain = True
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        is_plain &= words[:1] != ["export"]
        if "cbir" not in words:
            continue
        written = takewhile(lambda word: word not in "|>&", words[words.index("cbir") + 1 :])
        arguments = [path for word in written for path in expand(word)]
        if is_plain and words[0] == "cbir" and is_in_reach(shlex.join(words)):
            result = CliRunner().invoke(main, arguments, input="y\n", catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            assert "Cannot read" not in result.stderr, line
        else:
            command, rest = find_command(arguments)
            command.make_context(line, rest)


def run_python(code):
    # The example of a family is the body of a module, without its imports.
    module = {"family": registry.family, "Vector": registry.Vector, "Picture": Picture, "np": np}
    names = module if code.startswith("@family") else {}
    for statement in ast.parse(code).body:
        if is_in_reach(ast.unparse(statement)):
            exec(compile(ast.Module([statement], []), "<example>", "exec"), names)


def textured(seed, size_px):
    """Blobs of many sizes, so that there are keypoints, words and depths to find."""
    random = np.random.default_rng(seed)
    grids = (random.normal(0, 30, (size_px[1] // px, size_px[0] // px, 3)) for px in (3, 8, 24))
    layers = (cv2.resize(grid, size_px, interpolation=cv2.INTER_CUBIC) for grid in grids)
    return (128 + sum(layers)).clip(0, 255).astype(np.uint8)


def save(pixels, *paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)


def make_single_pictures(make_picture):
    save(textured(0, (600, 400)), "photo.jpg")
    names = ["beach.jpg", "cat1.jpg", "cat2.jpg", "c.jpg", "d.jpg", "scan.tif", "queries/1.jpg"]
    for seed, name in enumerate(names):
        make_picture(Path(name), seed)


def make_documents():
    write_map(Path("ortho.tif"), textured(3, (1100, 256)))
    write_pages(Path("report.pdf"), [textured(seed, (96, 120)) for seed in (4, 5)])
    write_video(Path("film.mp4"), [(textured(6, (128, 96)), 1)])


def make_pairs():
    """A hill, seen from two places side by side, and flat ground that has shifted."""
    ground = textured(1, (240, 160))
    y, x = np.mgrid[:160, :200].astype(np.float32)
    disparity = 8 + 8 * np.exp(-((x - 100) ** 2 + (y - 80) ** 2) / 2000)
    left, right = cv2.remap(ground, x + 20 - disparity, y, cv2.INTER_LINEAR), ground[:, 20:220]
    save(left, "IMG_1.jpg", "im0.png", "left.png", "frames/1.jpg")
    save(right, "IMG_2.jpg", "im1.png", "right.png", "frames/2.jpg")
    write_floats("truth.pfm", disparity)
    Path("calib.txt").write_text("cam0=[200 0 100; 0 200 80; 0 0 1]\ndoffs=0\nbaseline=100\n")
    shutil.copy(str(files("cbir.data") / "stereo.onnx"), "mine.onnx")
    save(ground[:, :200], "a.jpg", "a.png")
    save(right, "b.jpg", "b.png")
    Path("H.txt").write_text("1 0 -20\n0 1 0\n0 0 1\n")


def make_network():
    """With the input and output of ResNet-18."""
    weights = np.random.default_rng(0).standard_normal((512, 3, 1, 1), np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("GlobalAveragePool", ["x"], ["m"]),
            helper.make_node("Conv", ["m", "w"], ["y"]),
        ],
        "network",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, 224, 224])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 512, 1, 1])],
        [numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    Path("resnet18.onnx").write_bytes(model.SerializeToString())


def make_collections(home, make_picture):
    rows = ["path,label"]
    for seed in range(6):
        label = ("indoor", "outdoor")[seed % 2]
        make_picture(home / "Pictures" / label / f"{seed}.png", seed)
        rows.append(f"{label}/{seed}.png,{label}")
    Path("labels.csv").write_text("\n".join(rows))
    for name in ("examples", "held-out"):
        shutil.copytree(home / "Pictures", name)
    save(textured(2, (96, 96)), home / "Slides" / "1.png")
    make_picture(home / "Aerial" / "card-1" / "IMG_0015.jpg", 8)
    make_picture(home / "mnt" / "scans" / "1.png", 6)
    gone = make_picture(home / "mnt" / "old" / "1.png", 7)
    with cbir.Collection("holidays") as collection:
        cbir.indexer.index(collection, [home / "Pictures", gone.parent])
        gone.unlink()
        cbir.indexer.index(collection)
    for name in ("collection", "test", "train"):
        shutil.copytree("holidays", name)


@pytest.fixture(scope="module")
def stage(tmp_path_factory, make_picture):
    """A home, and in its folder `work` the files that the examples name."""
    home = tmp_path_factory.mktemp("home")
    (home / "work").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home / "work")
        make_single_pictures(make_picture)
        make_documents()
        make_pairs()
        make_network()
        make_collections(home, make_picture)
    return home


@pytest.fixture
def reader(stage, tmp_path, monkeypatch):
    """Stands in a copy of `work`. What the examples change in this process is undone."""
    monkeypatch.chdir(shutil.copytree(stage / "work", tmp_path / "work"))
    cbir.families()  # So that the built-in ones outlast the patch below.
    environment = {
        "HOME": str(stage),
        "CBIR_COLLECTION": "collection",
        # The real caches spare a download, and a search for fonts.
        "CBIR_CACHE": str(cache_folder()),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache")),
    }
    with (
        mock.patch.dict(os.environ, environment),
        mock.patch.dict(registry._registered),
        threadpool_limits(1),  # On such small inputs more threads would only spin.
    ):
        yield
    registry.families.cache_clear()


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)])
def test_the_examples_run(page, reader):
    for language, code in examples_of(page):
        {"sh": run_sh, "python": run_python}[language](code)


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("cbir search nowhere.jpg", AssertionError),
        ("cbir serve --prot 80", click.NoSuchOption),
        ("export A=b\ncbir match a.jpg", click.MissingParameter),
        ("A=b cbir evaluate nothing", click.UsageError),
    ],
)
def test_a_wrong_example_is_noticed(line, error, reader):
    with pytest.raises(error):
        run_sh(line)


def options_of(command):
    """With those of its subcommands."""
    params = command.get_params(click.Context(command))
    own = {name for param in params for name in (*param.opts, *param.secondary_opts)}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_in_the_prose_exist(page):
    prose = BLOCK.sub("", PAGES[page].read_text())
    for mention in re.findall(rf"`((?:cbir|(?:{'|'.join(COMMANDS)})(?=[^`]* -)) [^`]+)`", prose):
        command, rest = find_command(mention.removeprefix("cbir ").split())
        named = {word for word in rest if re.fullmatch(r"--?[a-z][a-z-]*", word)}
        assert named <= options_of(command), mention


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / (name or page)
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text()), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
