#!/usr/bin/env bash
# Runs pytest, with these arguments, on Windows' own Python and wheels under Wine.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$PWD/build/windows

for program in wine micromamba; do
    command -v $program >/dev/null || { echo "This needs $program; install it." >&2; exit 1; }
done
# NumPy needs Microsoft's C runtime, which conda-forge brings, in place of Wine's.
export WINEPREFIX=$folder/wine WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="
export HF_HUB_DISABLE_SYMLINKS=1 # Wine only pretends to make them.
unset PYTHONPATH PYTHONHOME
export PYTHONSAFEPATH=1 # The installed cbir is tested, also in subprocesses.

if [ ! -e "$folder/ready" ]; then
    rm -rf "$folder"
    mkdir -p "$folder"
    # Python 3.12 aborts under Wine 8.
    micromamba create --yes --quiet --prefix "$folder/python" --platform win-64 \
        --override-channels --channel conda-forge python=3.11
    "${PYTHON:-python3}" -m venv "$folder/tools"
    "$folder/tools/bin/python" -m pip install --quiet uv
    wine winecfg -v win10
    touch "$folder/ready"
fi
rm -rf build/lib # setuptools would pack the files of an earlier build too.
"$folder/tools/bin/uv" pip install --quiet --python "$folder/tools" --python-version 3.11 \
    --python-platform x86_64-pc-windows-msvc --target "$folder/python/Lib/site-packages" \
    --reinstall-package cbir ".[dev]"

# Windows' clock ticks 64 times a second. Dask never starts with Wine's finer one, as it waits for
# five equal readings.
echo "import time; time.time = lambda exact=time.time: exact() * 64 // 1 / 64" \
    >"$folder/python/Lib/site-packages/coarse_clock.pth"

# watchfiles and the mock of S3 need bcryptprimitives.dll, which Wine 8 lacks.
[ -e "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" ] ||
    set -- --ignore tests/indexer/test_watching.py --ignore tests/indexer/test_buckets.py "$@"

# Python starts under Wine only if its streams are pipes or a terminal.
: | wine "$folder/python/python.exe" -m pytest -p no:cacheprovider "$@" 2>&1 | cat
