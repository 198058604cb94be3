import importlib
import logging
import subprocess
import sys

import numba
import numpy as np
import pytest

from cbir._util import cache
from cbir._util.kernels import kernel, ones

COMPILING = "Compiling kernels for this processor (once)"
SOURCE = "def scaled(x):\n    return x * FACTOR + TABLE[1] + 1"


@pytest.fixture
def run(tmp_path, monkeypatch, caplog):
    """Defines a kernel anew, as another process would. Gives its result and what was said."""
    monkeypatch.setenv("CBIR_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    numba.config.reload_config()
    caplog.set_level(logging.INFO, "cbir")

    def run(source=SOURCE, file="one.py", factor=2, table=(0, 0), argument=10, **more):
        names = {"__name__": __name__, "FACTOR": factor, "TABLE": np.array(table), **more}
        exec(compile(source, file, "exec"), names)
        cache.say_once.cache_clear()
        caplog.clear()
        return kernel(names["scaled"])(argument), caplog.messages

    yield run
    monkeypatch.undo()
    numba.config.reload_config()
    cache.say_once.cache_clear()


def test_a_kernel_is_compiled_once_wherever_its_source_lies(run):
    assert run() == (21, [COMPILING])
    assert run("\n\n# Moved down.\n" + SOURCE, "elsewhere.py") == (21, [])


def test_whatever_changes_a_kernel_has_it_compiled_again(run):
    run()
    assert run(SOURCE.replace("+ 1", "+ 2"))[0] == 22
    assert run(SOURCE.replace("x *", "x -"))[0] == 9
    assert run(factor=3)[0] == 31
    assert run(table=(0, 5))[0] == 26
    assert run(argument=0.25)[0] == 1.5
    assert run() == (21, [])


def test_bits_are_counted_by_a_helper_that_is_part_of_the_key(run, monkeypatch):
    source, word = "def scaled(x):\n    return ones(x)", np.uint64(2**64 - 6)
    assert run(source, argument=word, ones=ones) == (62, [COMPILING])
    assert run(source, argument=word, ones=ones) == (62, [])
    monkeypatch.setattr(ones, "__code__", (lambda word: 0).__code__)
    assert run(source, argument=word, ones=ones)[1] == [COMPILING]


INTRINSIC = """
from numba.extending import intrinsic

@intrinsic
def joined(_, a):
    return a(a), lambda context, builder, signature, arguments: builder.{}(*arguments * 2)
"""


def test_a_change_to_an_intrinsic_has_it_compiled_again(run, tmp_path, monkeypatch):
    for operation, expected in (("add", 20), ("mul", 100)):
        (folder := tmp_path / operation).mkdir()
        (folder / "own_intrinsics.py").write_text(INTRINSIC.format(operation))
        monkeypatch.syspath_prepend(folder)
        joined = importlib.import_module("own_intrinsics").joined
        assert run("def scaled(x):\n    return joined(x)", joined=joined)[0] == expected
        del sys.modules["own_intrinsics"]


FRESH_PROCESS = """
import sys, numpy as np
from cbir._util.kernels import kernel

@kernel
def padded(values):
    if values.max() < 0:
        raise ValueError("negative")
    return np.full(values.max(), 1.5), values[1:]

print(*padded(np.array([1, 2])))
try:
    padded(np.array([-1]))
except ValueError as error:
    print(error, "numba.np.arraymath" in sys.modules)
"""


def test_a_cached_kernel_runs_without_the_modules_that_compiled_it(run):
    printed = [subprocess.check_output([sys.executable, "-c", FRESH_PROCESS]) for _ in range(2)]
    assert [text.decode().splitlines() for text in printed] == [
        ["[1.5 1.5] [2]", f"negative {compiled}"] for compiled in (True, False)
    ]


def test_a_damaged_kernel_is_compiled_again(run, tmp_path):
    run()
    [file] = (tmp_path / "cache/kernels").iterdir()
    file.write_bytes(file.read_bytes()[:-20] + bytes(20))
    assert [run(), run()] == [(21, [COMPILING]), (21, [])]


def test_a_temporary_folder_stands_in_for_a_cache_that_cannot_be_written(
    run, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "cache").write_text("A file is in the way, even of root.")
    assert "stands in for it" in run()[1][0]
    assert run() == (21, [])
    [spare] = tmp_path.glob("cbir-*")
    spare.chmod(0o777)  # Now another user could put code there.
    assert COMPILING in run()[1]


def test_a_kernel_runs_where_nothing_can_be_written(run, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "cache"))
    (tmp_path / "cache").write_text("A file is in the way, even of root.")
    result, said = run()
    assert result == 21
    assert "set CBIR_CACHE to a writable folder" in said[1]


def test_numbas_own_variable_is_honoured(run, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "numba"))
    numba.config.reload_config()
    run()
    assert len(list((tmp_path / "numba/kernels").iterdir())) == 1
    assert not (tmp_path / "cache").exists()
