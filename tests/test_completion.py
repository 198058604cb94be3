"""Shell completion, and the lazy loading that keeps it quick."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

import cbir
from cbir.cli import COMMANDS, main

PAGE = Path(__file__).parents[1] / "docs" / "systems.md"


def in_shell(shell, script):
    """The lines that a script prints after the manual's line for this shell."""
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    setup = re.search(rf"`([^`]*{shell}_source[^`]*)`", PAGE.read_text())[1].replace("\\|", "|")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [shell, "-c", f"{setup}\n{script}"]
    return subprocess.check_output(command, env=os.environ | {"PATH": path}, text=True).splitlines()


def offered(*words):
    items = ShellComplete(main, {}, "cbir", "").get_completions(list(words[:-1]), words[-1])
    return [item.value if item.type == "plain" else f"<{item.type}>" for item in items]


def test_bash_completes():
    script = 'COMP_WORDS=(cbir s); COMP_CWORD=1; _cbir_completion cbir; echo "${COMPREPLY[@]}"'
    assert in_shell("bash", script) == ["search serve status stereo"]


def test_fish_completes():
    assert in_shell("fish", "complete -C 'cbir dup'") == [
        f"duplicates\t{COMMANDS['duplicates'][1]}"
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("''", list(COMMANDS)),
        ("--v", ["--version"]),
        ("learn w", ["weights"]),
        ("index --w", ["--workers", "--watch"]),
        ("match --model f", ["fundamental"]),
        ("index Pic", ["<file>"]),
        ("search a.jpg --good b", ["<file>"]),
        ("evaluate retrieval --profile le", ["<file>"]),
        ("train examples -o ''", ["<file>"]),
    ],
)
def test_what_is_offered(line, expected):
    assert offered(*shlex.split(line)) == expected


@pytest.mark.parametrize(
    ("line", "commands"),
    [("", []), ("index ", ["cbir.indexer.command"]), ("search ", ["cbir.cli.search"])],
)
def test_completion_loads_no_other_command_and_no_large_library(line, commands):
    script = (
        "import atexit, sys; from cbir.cli import main\n"
        "atexit.register(lambda: print(*sys.modules)); main(prog_name='cbir')"
    )
    asking = {"COMP_WORDS": f"cbir {line}", "COMP_CWORD": str(len(line.split()) + 1)}
    environment = os.environ | asking | {"_CBIR_COMPLETE": "bash_complete"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    watched = ["numpy", "sqlalchemy", *(module for module, _ in COMMANDS.values())]
    assert [module for module in watched if module in printed.split()] == commands


@pytest.mark.skipif(not hasattr(click.exceptions, "NoSuchCommand"), reason="Click is too old")
def test_a_mistyped_command_gets_a_suggestion():
    assert "'search'" in CliRunner().invoke(main, ["serach"]).stderr


@pytest.mark.parametrize("package", [cbir, cbir.indexer], ids=["cbir", "indexer"])
def test_every_public_name_loads(package):
    loaded = [getattr(package, name).__name__.rpartition(".")[2] for name in package.__all__]
    assert loaded == package.__all__


def test_python_completes_the_names_that_are_not_loaded_yet():
    assert "Collection" in dir(cbir)
