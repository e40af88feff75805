PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS ?= detection

.PHONY: demo test test-all test-windows lint site bench

demo: .venv/has-core
	$(BIN)/hitmiss detection examples/truth.json examples/predictions.json \
		--images examples/images --html build/report.html

# Many tests start a process, which would otherwise compile the source, and spin BLAS threads.
test: SELECTION := -m "not slow"
test test-all: .venv/has-test
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --dist worksteal $(SELECTION)

test-windows:
	PYTHON=$(PYTHON) tests/windows/run

lint: .venv/has-lint node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

site: .venv/has-docs
	$(BIN)/zensical build --strict --clean

bench: .venv/has-bench
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

node_modules: package.json
	npm install --no-audit --no-fund
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
