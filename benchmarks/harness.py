"""Run the product and its peers as whole processes."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
CBIR = Path(sys.executable).with_name("cbir")
# A child's peak memory starts from its parent's, so a process that holds nothing starts it.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as figures:
    print(time.perf_counter() - started, usage.ru_maxrss, sum(usage[:2]), file=figures)
sys.exit(status != 0)
"""


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_mb: float
    output: str
    processor_seconds: float

    def lines(self) -> list[Any]:
        return [json.loads(line) for line in self.output.splitlines()]


def run_process(*command: object) -> Finished:
    with tempfile.NamedTemporaryFile("r") as figures:
        launcher = [sys.executable, "-S", "-c", LAUNCHER, figures.name]
        ran = subprocess.run([*launcher, *map(str, command)], capture_output=True, text=True)
        if ran.returncode:
            raise RuntimeError(f"{command[:3]} failed:\n{ran.stderr}")
        seconds, peak, processor = map(float, figures.read().split())
    peak_mb = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Finished(seconds, peak_mb, ran.stdout, processor)


def cbir(*arguments: object) -> Finished:
    return run_process(CBIR, *arguments, "--json")


class Bench:
    """The data, a work folder, and the runs that several suites share."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        self._runs = work / "runs"
        shutil.rmtree(self._runs, ignore_errors=True)
        self._runs.mkdir(parents=True)
        self._finished: dict[Path, Finished] = {}

    def scratch(self, name: str) -> Path:
        """A path that is cleared before each benchmark."""
        return self._runs / name

    def indexed(self, pictures: Path, profile: str = "default") -> tuple[Path, Finished]:
        """A new collection of these pictures, and the run that made it."""
        folder = self.scratch(f"{pictures.parent.name}-{pictures.name}-{profile}")
        if folder not in self._finished:
            self._finished[folder] = cbir("index", pictures, "-c", folder, "--profile", profile)
        return folder, self._finished[folder]

    def scripted(self, pictures: Path, style: str = "usual") -> tuple[Path, Finished]:
        """The usual or the tuned script's output for these pictures, and its run."""
        folder = self.scratch(f"{pictures.parent.name}-{pictures.name}-{style}-script")
        if folder not in self._finished:
            self._finished[folder] = self.peer("peer_script.py", pictures, folder, style)
        return folder, self._finished[folder]

    def peer(self, script: str, *arguments: object) -> Finished:
        """Run a script in the peers' own environment, which is made on first use."""
        environment, requirements = self.work / "peers", HERE / "peer-requirements.txt"
        python, installed = environment / "bin" / "python", environment / requirements.name
        if not installed.exists() or installed.read_text() != requirements.read_text():
            run_process(sys.executable, "-m", "venv", environment)
            run_process(python, "-m", "pip", "install", "-r", requirements)
            shutil.copy(requirements, installed)
        return run_process(python, "-P", HERE / script, *arguments)
