PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/dev.installed

.PHONY: demo test lint benchmark

.venv/%.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

demo: .venv/demo.installed
	$(BIN)/python examples/demo.py $(if $(PROFILE),--profile $(PROFILE)) $(if $(IMAGES),"$(IMAGES)")

test: $(INSTALLED)
	$(BIN)/python -m pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks "$(or $(DATA),$(error Name the benchmark sets: make benchmark DATA=folder))" $(SUITES)
