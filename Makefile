PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt

.PHONY: demo test lint constraints

demo: .venv/demo-ready
	$(BIN)/acon demo $(DIR) $(if $(SEED),--seed $(SEED))

test: lint
	$(BIN)/pytest -q -n 2

lint: .venv/test-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/demo-ready: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[local]'
	touch $@

.venv/test-ready: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable . --all-extras --requirements pyproject.toml
	touch $@
