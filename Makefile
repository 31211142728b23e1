PYTHON ?= python3
BIN := .venv/bin
# More than two cores need, because many tests wait.
JOBS ?= 3

# Tests start the commands hundreds of times, and compiling them anew would double that time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: conform test lint bench

# Judge the reference. ARGS takes flags, such as ARGS='--backend "node adapter.js"'.
conform: .venv/installed
	$(BIN)/ingot-conform $(ARGS)

test: .venv/installed tests/node_modules
	$(BIN)/pytest -n $(JOBS) --dist loadfile -m 'not slow' $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

bench: .venv/installed
	PYTHONPATH=tools $(BIN)/python -m bench $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

# Without npm, the tests that need these packages are skipped.
tests/node_modules: tests/package.json
	if command -v npm >/dev/null; then npm install --prefix tests --no-package-lock --silent && touch $@; fi
