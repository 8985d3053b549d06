PYTHON ?= python3
BIN := .venv/bin
# Installation builds the web app, so a change to its sources triggers a reinstallation.
SOURCES := pyproject.toml constraints.txt hatch_build.py web/package-lock.json \
	$(shell find web/src -type f ! -name schema.d.ts)
# The test directories whose tests use a site's database.
STORE_TESTS := $(addprefix tests/,analytics api auth battles datasets review runs runtime server votes)

.PHONY: benchmarks demo test test-postgres test-slow lint

demo: .venv/has-demo
	$(BIN)/leitai demo $(if $(PORT),--port $(PORT))

test: .venv/has-dev
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow"

test-postgres: .venv/has-dev
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow" --postgres $(STORE_TESTS)

test-slow: .venv/has-dev
	$(BIN)/pytest -m slow

benchmarks: .venv/has-dev
	$(BIN)/python -m benchmarks

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd web && npm ci && npm run lint && npm run typecheck

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Leitai needs Python 3.15 or newer. Try: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/has-%: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[$*]'
	@touch $@
