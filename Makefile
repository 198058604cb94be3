PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/dev.installed
OLDEST := build/oldest
WINDOWS_TESTS := tests/indexer tests/search tests/test_collection.py tests/test_windows.py

.PHONY: demo test test-oldest test-windows lint reference benchmark

.venv/%.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --prefer-binary --editable ".[$*]"
	touch $@

demo: .venv/demo.installed
	$(BIN)/python examples/demo.py $(if $(PROFILE),--profile $(PROFILE)) $(if $(IMAGES),"$(IMAGES)")

test: $(INSTALLED)
	$(BIN)/python -m compileall -q cbir indexer web
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Needs Python 3.11 or 3.12: old releases have no wheels for new Pythons.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --editable ".[dev]"
	$(OLDEST)/bin/python -m pytest

# Needs wine and micromamba.
test-windows:
	PYTHON=$(PYTHON) tests/wine.sh $(or $(TESTS),$(WINDOWS_TESTS))

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reference: $(INSTALLED)
	$(BIN)/python docs/make_reference.py

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks "$(or $(DATA),$(error Name the benchmark sets: make benchmark DATA=folder))" $(SUITES)
