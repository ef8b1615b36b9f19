# Not the newest Python: onnxruntime, which runs the built-in embedder, has no build for 3.15.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
# The folder that holds the public data sets which the benchmarks read (docs/benchmarks.md).
DATA ?= ../shared/data
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-all lint bench chaos schemas lock

demo: $(INSTALLED)
	$(BIN)/storymark demo

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-all: test
	$(BIN)/pytest -m heavy

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks --data $(DATA) $(ONLY)

chaos: $(INSTALLED)
	$(BIN)/python -m benchmarks.chaos

schemas: $(INSTALLED)
	$(BIN)/python -m storymark_api.describe schemas

# Needs uv.
lock:
	uv pip compile -q pyproject.toml --extra local --group dev --universal \
		--python-version $(PYTHON_VERSION) --no-header --no-annotate -o requirements.lock

$(INSTALLED): pyproject.toml requirements.lock .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --requirement requirements.lock --editable .
	touch $@
