"""Keep compiled kernels in cbir's cache folder, each under a hash of all that it was made from.

Numba's own cache goes by the source file's path, misses a constant that is imported from another
module, and raises where it cannot write.
"""

import hashlib
import inspect
import io
import logging
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from cbir._util.cache import cached_path, say_once
from cbir._util.files import printable, replacing

_config: Any = numba.config


class KernelCache(NullCache):
    """A file for each signature. One that is damaged or cannot be written costs only time."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._name = function.__name__.strip("_<>")
        versions = sys.implementation.cache_tag, numba.__version__, np.__version__
        self._key = repr((versions, options, _config.BOUNDSCHECK, list(_parts(function))))

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        # Numba's own cache calls `refresh`, which imports all that compiling needs, SciPy too.
        rtsys.initialize(target_context)
        try:
            stored = zlib.decompress(self._path(sig, target_context.codegen()).read_bytes())
        except (OSError, zlib.error):
            say_once(logging.INFO, "Compiling kernels for this processor (once)")
            return None
        (name, kind, (machine_code, _)), described, *rest = _Unpickler(io.BytesIO(stored)).load()
        library = name, kind, (machine_code, _outline(described))
        return CompileResult._rebuild(target_context, library, described, *rest)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # It holds addresses that are this process's own.
            return
        path = self._path(sig, cres.codegen)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(zlib.compress(dumps(cres._reduce())))  # For its checksum.
        except OSError as error:
            variable = "NUMBA_CACHE_DIR" if _config.CACHE_DIR else "CBIR_CACHE"
            say_once(
                logging.WARNING,
                f"Cannot keep kernels in {printable(path.parent)} ({error.strerror}), so every "
                f"run compiles them; set {variable} to a writable folder.",
            )

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = repr((self._key, signature, codegen.magic_tuple()))
        name = f"kernels/{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"
        return Path(_config.CACHE_DIR, name) if _config.CACHE_DIR else cached_path(name)


def _outline(described: Any) -> bytes:
    """Stands in for a kernel's bitcode, which Numba would search slowly for just these names."""
    names = described.llvm_func_name, described.llvm_cpython_wrapper_name
    source = "".join(f'define void @"{name}"() {{ ret void }}\n' for name in names)
    return llvm.parse_assembly(source).as_bitcode()


class _Unpickler(pickle.Unpickler):
    """Numba would import the module of each function that a kernel calls, for globals that
    machine code never reads."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if (module, name) == ("numba.core.environment", "_rebuild_env"):
            return lambda _, *rest: found(__name__, *rest)
        return found


def _parts(value: Any) -> Iterator[object]:
    """What decides the machine code: the bytecode, and the constants that Numba freezes in it."""
    if isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        names = sorted(set(_names(value.__code__)) & value.__globals__.keys())
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        used = [value.__globals__[name] for name in names]
        yield from _parts((value.__code__, value.__defaults__, *cells, *used))
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames
        yield from _parts(value.co_consts)
    elif isinstance(value, tuple):
        yield [list(_parts(item)) for item in value]
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif hasattr(value, "__wrapped__") and (module := inspect.getmodule(value.__wrapped__)):
        yield value.__name__, _source(module)  # An intrinsic, with the overloads beside it.
    else:
        yield value.__name__ if isinstance(value, ModuleType) else value


@cache
def _source(module: ModuleType) -> str:
    file = getattr(module, "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).hexdigest() if file else ""


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
